"""Running kernels for the host functions: in float64, in few shapes, and open to Ctrl-C."""

import functools
import math
import warnings
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import jax
import numpy as np
from jaxtyping import PyTree

from jnn.classic._one_loop import OneLoop
from jnn.core.settings import check_choice, check_count, check_number
from jnn.data.padding import bucket

P = ParamSpec("P")
T = TypeVar("T")

CHUNK_WORK = 2e8  # Weight updates between two looks at Ctrl-C: about a tenth of a second.
TRAJECTORY_BYTES = 2**30
CHECKED = 500  # Up to this many rows or inputs, the exact answer costs less than a default run.
STAGES = 10  # Of a rate that cools.


class NotSettledWarning(UserWarning):
    """A rule did not converge, a network cycled, or a competition ended in a tie."""


def warn(message: str, depth: int = 1) -> None:
    """Warn at the user's line, which is `depth` frames above the caller."""
    warnings.warn(message, NotSettledWarning, stacklevel=depth + 2)


def in_float64(function: Callable[P, T]) -> Callable[P, T]:
    """Turn float64 on for the call, in this thread only.

    The rules work in the user's units, where float32 would round small differences away.
    """

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        with jax.enable_x64(True):
            return function(*args, **kwargs)

    return call


def to_numpy(tree: T) -> T:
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


@OneLoop
def _chunk(static: Any, state: Any, examples: Any, epochs: Any, rows: Any, settings: Any) -> Any:
    run, trajectory = static
    epochs = 1 if trajectory else epochs
    return run(state, *examples, epochs=epochs, rows=rows, trajectory=trajectory, **settings)


def learn(
    run: Callable[..., Any],
    state: T,
    examples: tuple[np.ndarray, ...],
    settings: dict[str, float],
    epochs: int,
    trajectory: bool,
    *,
    cooling: dict[str, float] | None = None,
    finished: Callable[[T], Any] = lambda state: False,
    fuse: bool = True,
) -> tuple[T, Any]:
    """Call a rule's run in chunks of epochs; return the last state and the trajectory.

    A setting named in `cooling` falls, in stages, to that share of its first value.
    """
    check_count("epochs", epochs)
    check_choice("trajectory", trajectory, (False, True))
    for name, value in settings.items():  # Those given as JAX arrays have not been checked yet.
        check_number(name, float(value))
    rows, size = len(examples[0]), max(np.size(leaf) for leaf in jax.tree.leaves(state))
    arrays = tuple(aligned(part, bucket(rows, 64)) for part in examples)
    chunk = 1 if trajectory else max(int(CHUNK_WORK / (rows * (size + 32))), 1)
    stages = min(STAGES, epochs) if cooling else 1
    done, paths, recorded = 0, [], 0
    while done < epochs and not finished(state):
        stage = done * stages // epochs
        count = min(chunk, -(-(stage + 1) * epochs // stages) - done)
        cooled = {
            name: float(value) * (cooling or {}).get(name, 1) ** (stage / max(stages - 1, 1))
            for name, value in settings.items()
        }
        check_trajectory(trajectory * (recorded + 8 * size * rows), "epochs")
        result = _chunk((run, trajectory), state, arrays, int(count), rows, cooled, fuse=fuse)
        state, done = to_numpy(result.state), done + count
        if trajectory:
            paths.append(
                jax.tree.map(lambda a: np.asarray(a)[: rows + 1].copy(), result.trajectory)
            )
            recorded += sum(part.nbytes for part in jax.tree.leaves(paths[-1]))
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(state)):
        raise ValueError(
            f"The weights overflowed at rate={settings['rate']:g}. Lower rate, or scale x down."
        )
    return state, joined(paths) if trajectory else None


def joined(paths: list[T]) -> T:
    """Trajectories end to end, where each starts with the last entry of the one before."""
    return jax.tree.map(lambda a, *rest: np.concatenate([a, *(b[1:] for b in rest)]), *paths)
