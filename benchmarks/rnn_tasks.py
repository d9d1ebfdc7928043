"""What recurrent networks learn: the adding problem, a grammar, and Bach's chorales."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import jnn
from benchmarks.data import located
from benchmarks.measure import Row, clock, timed
from jnn.datasets import adding, reber
from jnn.nets.cells import CELLS


def adding_problem(directory: Path | None) -> Iterator[Row]:
    """T = 100 with 32 units and default settings: steps until the test MSE is below 0.01."""
    (x, y), (x_test, y_test) = adding(32 * 600), adding(1000, seed=1)

    def steps(cell: str, seed: int) -> tuple[float, float]:
        """Fresh sequences in every batch, and a test after every 50 batches."""
        network, fit = jnn.RNN(cell, 2, 32, 1, key=seed, output="sequence"), None
        for number, rows in enumerate(np.arange(len(x)).reshape(-1, 32 * 50), 1):
            fit = jnn.train(network, x[rows], y[rows], epochs=1, validation=None, start=fit)
            if (error := np.mean((fit.predict(x_test) - y_test) ** 2)) < 0.01:
                return 50 * number, error
        return np.inf, error

    for cell in reversed(CELLS):
        runs = timed(partial(steps, cell), range(3))
        counts, errors = np.transpose(runs.results)
        quality = f"{counts.min():.0f} to {counts.max():.0f} steps"
        if np.isinf(counts).any():
            quality = f"{np.isinf(counts).sum()}/3 unsolved after 600, MSE {errors.max():.3f}"
        yield Row("Adding", cell, quality, runs.warm, runs.compile)


def embedded_reber(directory: Path | None) -> Iterator[Row]:
    """16 units and 4,096 steps. A seed is perfect if every output on 256 new strings is right."""
    x_test, y_test = reber(256, 1, True)

    def perfect(cell: str, strings: int, seed: int) -> bool:
        network, data = jnn.RNN(cell, 7, 16, 7, key=seed), reber(strings, 0, True)
        stop = {"epochs": 4096 * 32 // strings, "goal": 0.0, "validation": None}
        fit = jnn.train(network, *data, key=seed, task="classification", **stop)
        return all(map(np.array_equal, fit.predict(x_test), y_test))

    for strings in (4096, 256):
        task = f"Embedded Reber, {strings} strings"
        for cell in ("lstm", "simple"):
            first = timed(partial(perfect, cell, strings), [0])
            count = first.results[0] + sum(perfect(cell, strings, seed) for seed in range(1, 10))
            yield Row(task, cell, f"{count}/10", first.warm, first.compile)
    yield Row(task, "Hochreiter and Schmidhuber 1997", "LSTM 97 to 100%, Elman 0%")


def piano_rolls(directory: Path | None) -> dict[str, list[np.ndarray]]:
    """For "train", "valid" and "test", each chorale as (time, 88) zeros and ones."""
    parts = json.loads(located(directory, "sequences/jsb-chorales-quarter.json").read_text())
    keys = np.arange(21, 109)
    return {
        name: [np.array([np.isin(keys, notes) for notes in piece], int) for piece in pieces]
        for name, pieces in parts.items()
    }


def chorales(directory: Path | None) -> Iterator[Row]:
    """JSB Chorales: the test NLL of each frame after the first, given those before it."""
    rolls = piano_rolls(directory)
    known = rolls["train"] + rolls["valid"]
    train = partial(
        jnn.train,
        x=[roll[:-1] for roll in known],
        y=[roll[1:] for roll in known],
        task="classification",
        validation=jnn.Split(np.arange(len(rolls["train"]), len(known))),
        batch_size=8,
    )
    truth = np.concatenate([roll[1:] for roll in rolls["test"]])
    for cell, published in {"lstm": 8.45, "gru": 8.43}.items():
        network = jnn.RNN(cell, 88, 128, 88, key=0, dropout=0.4)
        compiling = timed(lambda count, own=network: train(own, epochs=count), [1]).compile
        fit, seconds = clock(partial(train, network))
        chance = np.concatenate(fit.predict_proba([roll[:-1] for roll in rolls["test"]]))
        nll = -np.log(np.where(truth, chance, 1 - chance)).sum(axis=1).mean()
        quality = f"{nll:.3f} (validation {fit.validation_error:.3f})"
        yield Row(f"Chorales, {cell}", "jnn", quality, seconds, compiling)
        yield Row(f"Chorales, {cell}", "Bai et al. 2018", str(published))


def gradient_lags(directory: Path | None) -> Iterator[Row]:
    """Untrained, with 32 units: the gradient's norm at lags 10, 50 and 99, over that at lag 0."""
    for cell in CELLS:
        norms = jnn.gradient_by_lag(jnn.RNN(cell, 8, 32, 1, key=0))
        yield Row("Gradient", cell, ", ".join(f"{n:.1e}" for n in norms[[10, 50, 99]] / norms[0]))


BENCHMARKS = [adding_problem, embedded_reber, chorales, gradient_lags]
