"""What the checked calls share: float64, few shapes, and warnings."""

import functools
import math
import warnings
from collections.abc import Callable

import jax
import numpy as np
from jaxtyping import PyTree

from jnn.core.precision import default_platform, for_cpu

TRAJECTORY_BYTES = 2**30
CHECKED = 500  # Up to this many rows or inputs, the exact answer costs less than a default run.


class NotSettledWarning(UserWarning):
    """A rule did not converge, a network cycled, or a competition ended in a tie."""


def warn(message: str, depth: int = 1) -> None:
    """Warn at the user's line, which is `depth` frames above the caller."""
    warnings.warn(message, NotSettledWarning, stacklevel=depth + 2)


def in_float64[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Turn float64 on for the call, in this thread only, and say where its kernels will run.

    The rules work in the user's units, where float32 would round small differences away.
    """

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        with jax.enable_x64(True), for_cpu(default_platform() == "cpu"):
            return function(*args, **kwargs)

    return call


def to_numpy[T](tree: T) -> T:
    """Every array of a pytree as NumPy's own."""
    return jax.tree.map(np.array, tree)


def aligned(array: np.ndarray, rows: int) -> np.ndarray:
    """`array` padded with zeros to `rows`, at an address that the CPU back end takes uncopied."""
    shape = (rows, *array.shape[1:])
    size = math.prod(shape) * array.itemsize
    memory = np.empty(size + 64, np.uint8)
    result = memory[-memory.ctypes.data % 64 :][:size].view(array.dtype).reshape(shape)
    result[: len(array)], result[len(array) :] = array, 0
    return result


def blockwise(function: Callable[[np.ndarray], PyTree], x: np.ndarray, largest: int) -> PyTree:
    """Apply a function of rows to `x`, in blocks of a power of 4 rows, up to `largest`."""
    block = 1
    while block < len(x) and 4 * block <= largest:
        block *= 4
    parts = (x[start : start + block] for start in range(0, max(len(x), 1), block))
    # Repeated rows fill the last block, as rows of zeros could take far longer to settle.
    shape = (block, *x.shape[1:])
    blocks = [function(part if len(part) == block else np.resize(part, shape)) for part in parts]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[: len(x)], *blocks)


def check_trajectory(size: int, setting: str) -> None:
    """Refuse a trajectory of more than `TRAJECTORY_BYTES`."""
    if size > TRAJECTORY_BYTES:
        raise ValueError(
            f"The trajectory would take over {TRAJECTORY_BYTES / 2**30:g} GiB. "
            f"Lower {setting}, pass fewer rows, or leave out trajectory=True."
        )
