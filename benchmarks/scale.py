"""Large tables, and what a second core brings."""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import jnn
from benchmarks.measure import MissingError, Row, Timed, clock, in_turns, peer, rmse
from jnn.runtime.devices import core_count

COLUMNS, TEST_ROWS = 32, 10_000


def table(rows: int, seed: int = 0, columns: int = COLUMNS) -> tuple[np.ndarray, np.ndarray]:
    """Waves along eight oblique directions, a product and a step, with noise of deviation 0.3."""
    mixing = np.random.default_rng(0).normal(size=(columns, 8)) / columns**0.5
    random = np.random.default_rng([1, seed])
    x = random.normal(size=(rows, columns))
    y = np.sin(1.5 * (x @ mixing)).sum(axis=1) + x[:, 0] * x[:, 1] + (x[:, 2] > 0.5)
    return x, y + 0.3 * random.normal(size=rows)


def _new_process(cores: int | None = None) -> ProcessPoolExecutor:
    """Peak memory belongs to a process, and XLA counts its cores when it starts."""
    allowed = (0, sorted(os.sched_getaffinity(0))[:cores])
    spawn = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(1, spawn, initializer=os.sched_setaffinity, initargs=allowed)


def _in_new_process(function: Callable[[], Any]) -> Any:
    with _new_process() as process:
        return process.submit(function).result()


def _grow(x: np.ndarray, y: np.ndarray) -> Any:
    return jnn.grow(x, y, members=1, max_units=40, patience=40)


def _train(x: np.ndarray, y: np.ndarray) -> Any:
    network = jnn.MLP((COLUMNS, 16, 1), key=0)
    return jnn.train(network, x, y, solver=jnn.optim.lm(1e3), epochs=3)


def _boost(x: np.ndarray, y: np.ndarray) -> Any:
    from sklearn.ensemble import HistGradientBoostingRegressor

    return HistGradientBoostingRegressor(random_state=0).fit(x, y)


def _peak_gigabytes() -> float:
    """This process's own peak. `getrusage` would count that of the one that started it."""
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e9


def _fit_large(fitter: Callable[..., Any], rows: int) -> tuple[str, Timed]:
    (x, y), (x_test, y_test) = table(rows), table(TEST_ROWS, 1)
    first = clock(partial(fitter, x, y))[1]
    peak, (model, warm) = _peak_gigabytes(), clock(partial(fitter, x, y))
    quality = f"test RMSE {rmse(model.predict(x_test), y_test):.3f}, peak {peak:.2f} GB"
    return quality, Timed([], warm, None if fitter is _boost else max(first - warm, 0))


def _predict_large(rows: int) -> tuple[str, Timed]:
    fit, x = _grow(*table(2000, 1)), table(rows)[0]
    first, warm = (clock(partial(fit.predict, x))[1] for _ in range(2))
    return f"peak {_peak_gigabytes():.2f} GB", Timed([], warm, max(first - warm, 0))


def large_tables(directory: Path | None) -> Iterator[Row]:
    """Time and the whole process's peak memory, on 32 columns of float64."""
    for task, system, measure in (
        ("One network of 40 units", "jnn.grow", partial(_fit_large, _grow)),
        ("3 iterations of LM, 32-16-1", "jnn.train", partial(_fit_large, _train)),
        ("Predicting with 40 units", "Fit.predict", _predict_large),
    ):
        for rows in (100_000, 1_000_000):
            name, (quality, runs) = (
                f"{task}, {rows:,} rows",
                _in_new_process(partial(measure, rows)),
            )
            yield Row(name, system, quality, runs.warm, runs.compile)
            if system == "jnn.grow":
                boost = partial(_in_new_process, partial(_fit_large, _boost, rows))
                yield peer(name, "HistGradientBoosting", boost)


def _committee(rows: int, seed: int) -> Any:
    return jnn.grow(*table(rows, seed, 8), max_units=48, patience=48)


def _cascades(rows: int, seed: int) -> Any:
    return jnn.experiment(*table(rows, seed, 8), {"max_units": [20, 40]}, members=1, seeds=8)


def _solvers(rows: int, seed: int) -> Any:
    grid = {"solver": {"lm": jnn.optim.lm(), "scg": jnn.optim.scg()}}
    network = jnn.MLP((8, 16, 1), key=0)
    return jnn.experiment(*table(rows, seed, 8), grid, model=network, seeds=8)


def _seconds(run: Callable[[int], Any]) -> float:
    return clock(partial(run, 0))[1]


def two_cores(directory: Path | None) -> Iterator[Row]:
    """The same call in a process that has two cores, and in one that has one."""
    if core_count() < 2:
        raise MissingError("a second core")
    for task, run in {
        "Committee, 1,000 rows": partial(_committee, 1000),
        "Committee, 10,000 rows": partial(_committee, 10_000),
        "Experiment, 16 cascades on 2,000 rows": partial(_cascades, 2000),
        "Experiment, 16 MLPs on 2,000 rows": partial(_solvers, 2000),
    }.items():
        with _new_process(2) as two, _new_process(1) as one:
            calls = [lambda p=p, run=run: p.submit(_seconds, run).result() for p in (two, one)]
            seconds = in_turns(calls, 15)
        yield Row(task, "two cores", "", seconds[0])
        yield Row(task, "one core", "", seconds[1])


BENCHMARKS = [large_tables, two_cores]
