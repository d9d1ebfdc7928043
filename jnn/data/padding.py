"""Padding to a few sizes, so that a new row count rarely compiles."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from jaxtyping import Int, Shaped

from jnn.core.data import Data

_shared: ContextVar[tuple[int, list[int]] | None] = ContextVar("shared sizes", default=None)


def round_up(size: int, step: int) -> int:
    """The least multiple of `step` that holds `size`."""
    return -(-size // step) * step


def bucket(size: int, least: int = 16) -> int:
    """Round up to a multiple of `least`, and on large sizes by up to an eighth."""
    size = round_up(max(size, 1), max(least, 1 << max(size.bit_length() - 4, 0)))
    # Features that lie a round number of rows apart crowd into the same few lines of a cache.
    return size + 16 * (size % 256 == 0 and size >= 1024)


@contextmanager
def shared_sizes(spare: int) -> Iterator[None]:
    """Pad the fits inside alike, though they have up to `spare` more rows than the first.

    Padding changes rounding, and so the networks. Outside, it depends on nothing but the fit.
    """
    token = _shared.set((spare, []))
    try:
        yield
    finally:
        _shared.reset(token)


def _room(rows: int, least: int) -> int:
    spare, sizes = _shared.get() or (0, [])
    if not any(rows <= size <= bucket(rows + spare + rows // 4, least) for size in sizes):
        sizes.append(bucket(rows + spare, least))
    return min(size for size in sizes if size >= rows)


def padded(array: Shaped[np.ndarray, "rows ..."], rows: int) -> Shaped[np.ndarray, "more ..."]:
    """Append zero rows, to make `rows` in all."""
    result = np.zeros((rows, *array.shape[1:]), array.dtype)
    result[: len(array)] = array
    return result


def subsets(data: Data, indices: list[Int[np.ndarray, " _"]]) -> list[Data]:
    """Take each set of rows, all padded to one size with rows of weight 0."""
    rows = _room(max(map(len, indices)), 16 if data.lengths is None else 4)

    def taken(part: Any, index: np.ndarray) -> Any:
        if part is None:
            return None
        result = np.zeros((rows, *part.shape[1:]), part.dtype)
        part.take(index, axis=0, out=result[: len(index)], mode="clip")  # "raise" would copy.
        return result

    return [Data(*(taken(part, index) for part in data)) for index in indices]
