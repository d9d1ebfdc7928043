"""Training throughput of `jnn.train` against PyTorch, for each cell."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import optax

import jnn
from benchmarks.measure import Row, Timed, clock, peer, timed

# (batch, time, inputs, hidden), and the batches and epochs of one call. The first four are the
# reference sizes.
SIZES = {
    (1, 100, 1, 16): (100, 20),
    (32, 50, 8, 32): (40, 20),
    (64, 100, 32, 128): (4, 10),
    (64, 100, 128, 512): (1, 8),
    (8, 200, 4, 64): (10, 15),
    (128, 20, 16, 64): (10, 15),
}


Size = tuple[int, int, int, int]


def sequences(size: Size, batches: int) -> list[np.ndarray]:
    """Random inputs and targets."""
    (batch, time, inputs, _), random = size, np.random.default_rng(0)
    return [random.normal(size=(batch * batches, time, n)).astype("f") for n in (inputs, 1)]


def jnn_step(task: str, cell: str, size: Size, x: np.ndarray, y: np.ndarray, epochs: int) -> Row:
    """The whole call counts: checking and scaling the data, clipping, and the history."""
    batch, _, inputs, hidden = size
    network, adam = jnn.RNN(cell, inputs, hidden, 1, key=0), optax.adam(1e-3)
    train = partial(jnn.train, network, x, y, solver=adam, batch_size=batch, validation=None)
    compiling = timed(lambda count: train(epochs=count), [1]).compile
    seconds = clock(partial(train, epochs=epochs))[1] / (len(x) // batch * epochs)
    return Row(task, "jnn.train", "", seconds, compiling)


def torch_step(
    cell: str, size: Size, x: np.ndarray, y: np.ndarray, tf32: bool = False
) -> tuple[str, Timed]:
    """Only the steps count, with the data already on the device."""
    from benchmarks._torch import trainer

    train = trainer(cell, size[3], x, y, size[0], tf32)
    train(3)  # Any compiling happens here.
    steps = max(int(0.7 / clock(partial(train, 1))[1]), 3)
    return "", Timed([], clock(partial(train, steps))[1] / steps, None)


def _throughput(cell: str) -> Iterator[Row]:
    ratios = []
    for size, (batches, epochs) in SIZES.items():
        task, (x, y) = f"{cell} {size}", sequences(size, batches)
        yield (ours := jnn_step(task, cell, size, x, y, epochs))
        row = peer(task, "PyTorch", partial(torch_step, cell, size, x, y))
        yield row
        ratios += [row.warm / ours.warm] if row.warm else []
    for name, some in {"first four": ratios[:4], "all": ratios}.items() if ratios else ():
        mean = np.exp(np.mean(np.log(some)))
        yield Row(f"{cell}, {name}", "", f"geometric mean {mean:.2f}, least {min(some):.2f}")


def _benchmark(cell: str) -> Callable[[Path | None], Iterator[Row]]:
    def run(directory: Path | None) -> Iterator[Row]:
        return _throughput(cell)

    run.__name__ = f"{cell}_speed"
    run.__doc__ = "The time of one Adam step, at (batch, time, inputs, hidden)."
    return run


BENCHMARKS = [_benchmark(cell) for cell in ("lstm", "gru", "peephole", "coupled", "simple")]
