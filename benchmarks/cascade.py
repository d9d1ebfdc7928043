"""Cascade-correlation against FANN and the paper."""

import dataclasses
from collections.abc import Callable, Iterator
from functools import partial
from itertools import zip_longest
from pathlib import Path
from typing import Any

import jax
import numpy as np

import jnn
from benchmarks import fann
from benchmarks.data import Problem, uci
from benchmarks.measure import Row, Timed, in_turns, peer, rmse, timed

PAPER_PARITY = {2: "1", 3: "1", 4: "2", 5: "2-3", 6: "3", 7: "4-5", 8: "4-5"}


def solve(x: np.ndarray, y: np.ndarray, key: Any, **settings: object) -> jnn.Fit:
    """Grow one network until it classifies every row."""
    return jnn.grow(x, y, key=key, task="classification", members=1, validation=None, **settings)


def solved(fits: list[jnn.Fit]) -> str:
    """How many reached the goal, and with how many units."""
    units = [fit.n_units for fit in fits]
    count = sum(fit.status == "goal" for fit in fits)
    return f"{count}/{len(fits)} solved, {np.mean(units):.1f} units ({min(units)}-{max(units)})"


def keys(count: int) -> list[jax.Array]:
    """The keys of the first seeds."""
    return [jax.random.key(seed) for seed in range(count)]


def spirals(directory: Path | None) -> Iterator[Row]:
    """Two spirals, and the share of the points in between that come out right."""
    task = "Two spirals"
    (x, y), (between, _) = jnn.datasets.two_spirals(), jnn.datasets.two_spirals(0.5)
    rows, again = [], []

    def repeatable(function: Callable[[Any], Any], cases: Any, compiles: bool = True) -> Timed:
        again.append(lambda: timed(function, cases, compiles=False).warm)
        return timed(function, cases, compiles)

    def with_fann() -> tuple[str, Timed]:
        data = fann.training_data(x, 2 * y - 1)
        runs = repeatable(partial(fann.solve, data, 2), range(20), compiles=False)
        networks, successes = zip(*runs.results, strict=True)
        right = np.mean([(network.predict(between) > 0) == y for network in networks])
        units = np.mean([network.n_units for network in networks])
        return f"{sum(successes)}/20 solved, {units:.1f} units, {right:.0%} between", runs

    for system, recipe in {"jnn.grow": None, "jnn.grow, classic()": jnn.cascade.classic()}.items():
        runs = repeatable(partial(solve, x, y, recipe=recipe), range(100))
        right = np.mean([fit.predict(between) == y for fit in runs.results])
        quality = f"{solved(runs.results)}, {right:.0%} between"
        rows.append(Row(task, system, quality, runs.warm, runs.compile))
    rows.append(peer(task, "FANN, fastest tanh setting", with_fann))
    for row, seconds in zip_longest(rows, in_turns(again, 30)):
        yield dataclasses.replace(row, warm=seconds)
    yield Row(task, "Fahlman and Lebiere 1990", "100/100 solved, 15.2 units (12-19)")


def parity(directory: Path | None) -> Iterator[Row]:
    """The paper's parity table, with Gaussian units."""
    for bits, published in PAPER_PARITY.items():
        x, y = jnn.datasets.parity(bits)
        fits = [solve(x, y, key, recipe=jnn.cascade.classic("gaussian")) for key in keys(20)]
        yield Row(f"Parity-{bits}", "classic('gaussian')", f"{solved(fits)}; paper {published}")


def regression(directory: Path | None) -> Iterator[Row]:
    """One network of at most 40 units, on the first standard split."""
    for name, fann_seeds in {"concrete": 3, "kin8nm": 1}.items():
        (problem,), task = uci(directory, name), f"{name}, 40 units"
        for system, settings in {
            "jnn.grow": {},
            "jnn.grow, validation=None": {"validation": None},
        }.items():
            grow = partial(jnn.grow, problem.x, problem.y, members=1, max_units=40, **settings)
            runs = timed(lambda key, grow=grow: grow(key=key), keys(10))
            errors = [rmse(fit.predict(problem.x_test), problem.y_test) for fit in runs.results]
            yield Row(task, system, _error_text(errors), runs.warm, runs.compile)
        yield peer(task, "FANN", partial(_fann_regression, problem, fann_seeds))


def _fann_regression(problem: Problem, seeds: int) -> tuple[str, Timed]:
    x, y, x_test, y_test = problem
    data = fann.training_data((x - x.mean(0)) / x.std(0), (y - y.mean()) / y.std())
    runs = timed(
        lambda seed: fann.regress(data, x.shape[1], seed, 40), range(seeds), compiles=False
    )
    outputs = [network.predict((x_test - x.mean(0)) / x.std(0)) for network in runs.results]
    return _error_text([rmse(output * y.std() + y.mean(), y_test) for output in outputs]), runs


def _error_text(errors: list[float]) -> str:
    spread = f" ({min(errors):.3g}-{max(errors):.3g})" if len(errors) > 1 else ""
    return f"test RMSE {np.mean(errors):.3g}{spread}"


BENCHMARKS = [spirals, parity, regression]
