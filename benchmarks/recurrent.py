"""Recurrent cascade-correlation against Fahlman's results and NumPy."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import jnn
from benchmarks.cascade import solve, solved
from benchmarks.measure import Row, timed
from benchmarks.numpy_recurrent import Network
from jnn.cascade import Recipe, classic, recurrent
from jnn.datasets import MORSE, Sequences, morse, reber

MAX_UNITS = 30
LESSONS = ("ET", "AIN", "DGHKRUW", "BFLOV", "CJPQXYZ", "".join(MORSE))


def padded(x: Sequences, y: Sequences) -> tuple[np.ndarray, ...]:
    """Inputs, targets and the mask of real steps, as rectangular arrays."""
    time = max(map(len, x))
    arrays = [np.stack([np.pad(s, ((0, time - len(s)), (0, 0))) for s in part]) for part in (x, y)]
    return *arrays, np.arange(time) < np.array([len(s) for s in x])[:, None]


def _trials(
    task: str, draws: list[tuple[Sequences, ...]], test: tuple[Sequences, ...]
) -> Iterator[Row]:
    """A trial on each draw. It is perfect if every test output is on the right side of 0.5."""
    trials = [(seed, *padded(*draw)) for seed, draw in enumerate(draws)]
    x_test, y_test, real = padded(*test)

    def with_jnn(trial: tuple[Any, ...], recipe: Recipe) -> jnn.Fit:
        seed, x, y, mask = trial
        return solve(x, y, seed, mask=mask, recipe=recipe, max_units=MAX_UNITS)

    def with_numpy(trial: tuple[Any, ...]) -> tuple[bool, int]:
        network = Network(*trial[1:], trial[0])
        return network.grow(MAX_UNITS), network.n_units

    for system, recipe in {
        "recurrent(classic())": recurrent(classic()),
        "recurrent()": recurrent(),
    }.items():
        runs = timed(partial(with_jnn, recipe=recipe), trials)
        perfect = sum((f.predict(x_test, mask=real) == y_test)[real].all() for f in runs.results)
        quality = f"{perfect}/{len(trials)} perfect; {solved(runs.results)}"
        yield Row(task, system, quality, runs.warm, runs.compile)
    runs = timed(with_numpy, trials, compiles=False)
    successes, units = np.sum(runs.results, axis=0)
    quality = f"{successes}/{len(trials)} solved, {units / len(trials):.1f} units"
    yield Row(task, "recurrent(classic()) in NumPy", quality, runs.warm, peer=True)


def grammars(directory: Path | None) -> Iterator[Row]:
    """Predicting the symbols that may come next, tested on 256 new strings."""
    yield from _trials("Reber", [reber(128, 0)] * 10, reber(256, 1))
    yield Row("Reber", "Fahlman 1991", "10/10 perfect, 2.1 units")
    # Success hangs on how many long strings a training set has, so each of four has five trials.
    draws = [reber(256, seed, True) for seed in (0, 2, 3, 4)] * 5
    yield from _trials("Embedded Reber", draws, reber(256, 1, True))
    yield Row("Embedded Reber", "Fahlman 1991", "3/6 perfect, 7 to 9 units")


def morse_code(directory: Path | None) -> Iterator[Row]:
    """Recognising the 26 letters, all at once and in lessons."""
    yield from _trials("Morse", [morse()] * 10, morse())
    yield Row("Morse", "Fahlman 1991", "10/10 solved, 10.5 units")

    def in_lessons(seed: int) -> jnn.Fit:
        fit = solve(*morse(LESSONS[0]), seed)
        for letters in LESSONS[1:]:
            fit = jnn.grow(*morse(letters), key=seed, start=fit)
        return fit

    runs = timed(in_lessons, range(10))
    yield Row("Morse in lessons", "recurrent()", solved(runs.results), runs.warm, runs.compile)
    yield Row("Morse in lessons", "Fahlman 1991", "9.6 units")


BENCHMARKS = [grammars, morse_code]
