"""What repeated use costs: predicting against CatBoost, cross-validating, and many fits."""

import gc
import os
import time
from bisect import bisect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, make_friedman1
from sklearn.model_selection import KFold, cross_val_score

import jnn
from benchmarks.boosting import default_catboost
from benchmarks.data import Problem, uci
from benchmarks.measure import MissingError, Row, in_turns, timed
from jnn.estimators import CascadeClassifier, CascadeRegressor, MLPClassifier, MLPRegressor

CALLS = {1: 50, 100_000: 1}  # For each number of rows.
KINDS = {
    "Regressor": (CascadeRegressor, MLPRegressor),
    "Classifier": (CascadeClassifier, MLPClassifier),
}


def _tables(directory: Path | None) -> Iterator[tuple[str, str, pd.DataFrame, np.ndarray]]:
    x, y = load_breast_cancer(return_X_y=True, as_frame=True)
    yield "breast_cancer", "Classifier", x, np.asarray(y)  # pyright: ignore[reportReturnType]
    for name in ("concrete", "kin8nm"):
        (problem,) = uci(directory, name)
        yield name, "Regressor", pd.DataFrame(problem.x).add_prefix("x"), problem.y


def _seconds(model: Any, batches: list[Any]) -> float:
    return timed(model.predict, batches, compiles=False).warm


def _rows(task: str, models: dict[str, Any], batches: list[Any]) -> Iterator[Row]:
    warm = in_turns([partial(_seconds, model, batches) for model in models.values()], 2)
    for (system, model), seconds in zip(models.items(), warm, strict=True):
        if system == "CatBoost":
            yield Row(task, system, f"{model.tree_count_} trees", seconds, peer=True)
        else:
            compiling = timed(model.predict, batches[:1]).compile
            yield Row(task, f"jnn, {system}", f"{model.fit_.n_units} units", seconds, compiling)


def predicting(directory: Path | None) -> Iterator[Row]:
    """The estimators' `predict` on rows drawn afresh from the table, as an array and as a frame."""
    for name, kind, x, y in _tables(directory):
        cascade, mlp = KINDS[kind]
        models = {"committee": cascade(), "one network": cascade(members=1), "MLP": mlp()}
        models["CatBoost"] = default_catboost(kind)
        models = {system: model.fit(x, y) for system, model in models.items()}
        for rows, calls in CALLS.items():
            frames = [x.sample(rows, replace=True, random_state=call) for call in range(calls)]
            forms = {"array": [np.ascontiguousarray(frame) for frame in frames], "frame": frames}
            for form, batches in forms.items():
                task = f"{name}, {rows:,} row{'s' * (rows > 1)}, {form}"
                yield from _rows(task, models, batches)


@contextmanager
def _compilations() -> Iterator[list[float]]:
    """The times at which programs finish compiling."""
    times: list[float] = []

    def listen(event: str, duration: float, **details: Any) -> None:
        if event == "/jax/core/compile/backend_compile_duration":
            times.append(time.perf_counter())

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield times
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


def _by_scikit_learn(estimator: Any, problem: Problem, before_fold: Callable[[], None]) -> None:
    for fold in KFold(10).split(problem.x):
        before_fold()
        cross_val_score(estimator(), problem.x, problem.y, cv=[fold], error_score="raise")


def _by_jnn(problem: Problem, before_fold: Callable[[], None]) -> None:
    def fitter(x: np.ndarray, y: np.ndarray) -> jnn.Fit:
        before_fold()
        return jnn.grow(x, y)

    jnn.cross_validate(fitter, problem.x, problem.y, folds=10)


def ten_folds(directory: Path | None) -> Iterator[Row]:
    """The programs that ten-fold cross-validation compiles, and the time of its median fold."""
    systems = {cls.__name__: partial(_by_scikit_learn, cls) for cls in KINDS["Regressor"]}
    for name in ("yacht", "energy", "concrete"):
        (problem,) = uci(directory, name)
        for system, run in (systems | {"jnn.cross_validate": _by_jnn}).items():
            jax.clear_caches()
            starts: list[float] = []
            with _compilations() as times:
                run(problem, lambda starts=starts: starts.append(time.perf_counter()))
            seconds = np.diff([*starts, time.perf_counter()])
            first, warm = bisect(times, starts[1]), float(np.median(seconds))
            quality = f"{first} programs in the first fold, {len(times) - first} later"
            yield Row(name, system, quality, warm, float(seconds[0] - warm))


def _resident_megabytes() -> float:
    if not (status := Path("/proc/self/statm")).exists():
        raise MissingError(str(status))
    gc.collect()
    return int(status.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def many_fits(directory: Path | None) -> Iterator[Row]:
    """Resident memory over 200 fits and predictions, on fresh tables of 280 to 320 rows."""
    for estimator in KINDS["Regressor"]:
        sizes = []
        for number in range(1, 201):
            x, y = make_friedman1(280 + number % 41, 5, noise=1, random_state=number)
            estimator(random_state=number).fit(x, y).predict(x)
            if number % 50 == 0:
                sizes.append(f"{_resident_megabytes():.0f}")
        quality = f"{', '.join(sizes)} MB after 50, 100, 150 and 200 fits"
        yield Row("Friedman 1", estimator.__name__, quality)


BENCHMARKS = [predicting, ten_folds, many_fits]
