"""Padding to a few sizes, so that a new row count rarely compiles."""

import jax
import numpy as np
from jaxtyping import Int, Shaped

from jnn.core.data import Data


def bucket(size: int, least: int = 16) -> int:
    """Round up to a multiple of `least`, and on large sizes by up to an eighth."""
    step = max(least, 1 << max(size.bit_length() - 4, 0))
    return max(-(-size // step), 1) * step


def padded(array: Shaped[np.ndarray, "rows ..."], rows: int) -> Shaped[np.ndarray, "more ..."]:
    """Append zero rows, to make `rows` in all."""
    result = np.zeros((rows, *array.shape[1:]), array.dtype)
    result[: len(array)] = array
    return result


def subsets(data: Data, indices: list[Int[np.ndarray, " _"]]) -> list[Data]:
    """Take each set of rows, all padded to one size with rows of weight 0."""
    rows = bucket(max(map(len, indices)), 16 if data.lengths is None else 4)
    return [
        jax.tree.map(lambda part, index=index: padded(part[index], rows), data) for index in indices
    ]
