"""The same calls on the accelerator and on its machine's CPU, and LSTM steps beside cuDNN."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import jax
import numpy as np

import jnn
from benchmarks import rnn_speed
from benchmarks.cascade import solve, solved
from benchmarks.measure import MissingError, Row, peer, rmse, timed
from benchmarks.mlp_speed import generated

TEST_ROWS = 2_000
# (batch, time, inputs, hidden), and the batches and epochs of one call.
LSTM_SIZES = {(32, 50, 8, 32): (40, 10), (64, 100, 32, 128): (8, 10), (256, 100, 128, 512): (2, 4)}


def _on_both(task: str, measure: Callable[[], Row]) -> Iterator[Row]:
    for device in (jax.devices()[0], jax.devices("cpu")[0]):
        with jax.default_device(device):
            row = measure()
        system = f"{row.system}, {device.platform.upper()}"
        yield Row(task, system, row.quality, row.warm, row.compile)


def _spirals() -> Row:
    runs = timed(partial(solve, *jnn.datasets.two_spirals()), range(10))
    return Row("", "jnn.grow", solved(runs.results), runs.warm, runs.compile)


def _regression(fitter: Callable[..., jnn.Fit], rows: int, inputs: int, **settings: object) -> Row:
    x, y = generated(rows + TEST_ROWS, inputs)
    runs = timed(lambda seed: fitter(x[:rows], y[:rows], key=seed, **settings), [0])
    (fit,) = runs.results
    quality = f"test RMSE {rmse(fit.predict(x[rows:]), y[rows:]):.3f}, {fit.n_units} units"
    return Row("", f"jnn.{fitter.__name__}", quality, runs.warm, runs.compile)


def train(x: np.ndarray, y: np.ndarray, key: int) -> jnn.Fit:
    """Twenty iterations of Levenberg-Marquardt."""
    network = jnn.MLP((x.shape[1], 32, 1), key=key)
    return jnn.train(network, x, y, solver=jnn.optim.lm(), epochs=20, validation=None)


def accelerator(directory: Path | None) -> Iterator[Row]:
    """Whole calls from NumPy arrays, in full float32 precision unless a row says TF32."""
    if jax.default_backend() == "cpu":
        raise MissingError("an accelerator")
    for task, measure in {
        "Two spirals": _spirals,
        "Default committee, 10,000 × 16": partial(_regression, jnn.grow, 10_000, 16),
        "Sweep of 2 to 20 units, 1,000 × 8": partial(_regression, jnn.sweep, 1_000, 8),
        "20 LM iterations, 16-32-1, 100,000 rows": partial(_regression, train, 100_000, 16),
    }.items():
        yield from _on_both(task, measure)
    for size, call in LSTM_SIZES.items():
        task, (x, y) = f"LSTM step {size}", rnn_speed.sequences(size, call[0])
        yield from _on_both(task, partial(rnn_speed.jnn_step, task, "lstm", size, x, y, call[1]))
        for system, tf32 in {"PyTorch, cuDNN": False, "PyTorch, cuDNN with TF32": True}.items():
            yield peer(task, system, partial(rnn_speed.torch_step, "lstm", size, x, y, tf32))
    one = partial(_regression, jnn.grow, 1_000_000, 32, members=1, max_units=40)
    yield from _on_both("One network of at most 40 units, 1,000,000 × 32", one)


BENCHMARKS = [accelerator]
