"""Recurrent cascade-correlation against Fahlman's results and NumPy."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import jnn
from benchmarks.cascade import keys, solve, solved
from benchmarks.measure import Row, timed
from benchmarks.numpy_recurrent import Network
from jnn.cascade import classic, recurrent
from jnn.datasets import MORSE, Sequences, morse, reber

MAX_UNITS = 30
LESSONS = ("ET", "AIN", "DGHKRUW", "BFLOV", "CJPQXYZ", "".join(MORSE))


def padded(x: Sequences, y: Sequences) -> tuple[np.ndarray, ...]:
    """Inputs, targets and the mask of real steps, as rectangular arrays."""
    time = max(map(len, x))
    arrays = [np.stack([np.pad(s, ((0, time - len(s)), (0, 0))) for s in part]) for part in (x, y)]
    return *arrays, np.arange(time) < np.array([len(s) for s in x])[:, None]


def _trials(
    task: str, train: tuple[Sequences, ...], test: tuple[Sequences, ...], seeds: int
) -> Iterator[Row]:
    """A trial is perfect if every output of every test step is on the right side of 0.5."""
    (x, y, mask), (x_test, y_test, real) = padded(*train), padded(*test)
    for system, recipe in {
        "recurrent(classic())": recurrent(classic()),
        "recurrent()": recurrent(),
    }.items():
        grow = partial(solve, x, y, mask=mask, recipe=recipe, max_units=MAX_UNITS)
        runs = timed(grow, keys(seeds))
        perfect = sum((f.predict(x_test, mask=real) == y_test)[real].all() for f in runs.results)
        quality = f"{perfect}/{seeds} perfect; {solved(runs.results)}"
        yield Row(task, system, quality, runs.warm, runs.compile)

    def with_numpy(seed: int) -> tuple[bool, int]:
        network = Network(x, y, mask, seed)
        return network.grow(MAX_UNITS), network.n_units

    runs = timed(with_numpy, range(seeds), compiles=False)
    successes, units = np.sum(runs.results, axis=0)
    quality = f"{successes}/{seeds} solved, {units / seeds:.1f} units"
    yield Row(task, "recurrent(classic()) in NumPy", quality, runs.warm)


def grammars(directory: Path | None) -> Iterator[Row]:
    """Predicting the symbols that may come next, tested on 256 new strings."""
    yield from _trials("Reber", reber(128, 0), reber(256, 1), 10)
    yield Row("Reber", "Fahlman 1991", "10/10 perfect, 2.1 units")
    yield from _trials("Embedded Reber", reber(256, 0, True), reber(256, 1, True), 20)
    yield Row("Embedded Reber", "Fahlman 1991", "3/6 perfect, 7 to 9 units")


def morse_code(directory: Path | None) -> Iterator[Row]:
    """Recognising the 26 letters, all at once and in lessons."""
    yield from _trials("Morse", morse(), morse(), 10)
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
