"""A rule's epochs in chunks, so that a rate can cool and Ctrl-C is seen."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jnn.classic._host import aligned, check_trajectory, to_numpy
from jnn.classic._one_loop import OneLoop
from jnn.core.settings import check_choice, check_count, check_number
from jnn.data.padding import bucket

CHUNK_WORK = 2e8  # Weight updates between two looks at Ctrl-C: about a tenth of a second.
STAGES = 10  # Of a rate that cools.


@OneLoop
def _chunk(static: Any, state: Any, examples: Any, epochs: Any, rows: Any, settings: Any) -> Any:
    run, trajectory = static
    epochs = 1 if trajectory else epochs
    return run(state, *examples, epochs=epochs, rows=rows, trajectory=trajectory, **settings)


def learn[T](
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


def joined[T](paths: list[T]) -> T:
    """Trajectories end to end, where each starts with the last entry of the one before."""
    return jax.tree.map(lambda a, *rest: np.concatenate([a, *(b[1:] for b in rest)]), *paths)
