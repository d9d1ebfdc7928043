"""Short sequences laid end to end, so that kernels spend less of their time on padding."""

from collections import deque

import numpy as np
from jaxtyping import Int

from jnn.core.data import Data
from jnn.data.padding import bucket


def end_to_end(sets: list[Data]) -> list[Data]:
    """Let short sequences share rows, where that saves much of the padding."""
    if sets[0].lengths is None:
        return sets
    time = np.shape(sets[0].x)[1]
    places = [_places(np.asarray(data.lengths), time) for data in sets]
    rows = bucket(max(int(place.max()) for place in places) // time + 1, 8)
    if rows > 0.8 * len(places[0]):
        return sets

    def moved(data: Data, place: Int[np.ndarray, " sequences"]) -> Data:
        sequence, age = np.nonzero(np.arange(time) < np.asarray(data.lengths)[:, None])

        def scatter(steps: np.ndarray) -> np.ndarray:
            flat = np.zeros((rows * time, *steps.shape[1:]), steps.dtype)
            flat[place[sequence] + age] = steps
            return flat.reshape(rows, time, *steps.shape[1:])

        x, y, weight = (scatter(np.asarray(part)[sequence, age]) for part in data[:3])
        return Data(x, y, weight, ages=scatter(age.astype(np.int32)))

    return list(map(moved, sets, places))


def _places(lengths: Int[np.ndarray, " sequences"], time: int) -> Int[np.ndarray, " sequences"]:
    """Where each sequence starts. A row takes the longest left, then the shortest that fit."""
    waiting = deque(np.argsort(lengths, kind="stable").tolist())
    places, row = np.zeros(len(lengths), int), 0
    while waiting:
        longest = waiting.pop()
        places[longest], used = row * time, lengths[longest]
        while waiting and used + lengths[waiting[0]] <= time:
            places[waiting[0]] = row * time + min(used, time - 1)
            used += lengths[waiting.popleft()]
        row += 1
    return places
