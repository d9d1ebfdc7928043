"""What repeated use costs: predicting against CatBoost, cross-validating, and many fits."""

import gc
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, make_friedman1
from sklearn.model_selection import cross_validate

from benchmarks.boosting import default_catboost
from benchmarks.data import uci
from benchmarks.measure import MissingError, Row, Timed, peer, timed
from jnn.estimators import CascadeClassifier, CascadeRegressor, MLPClassifier, MLPRegressor

CALLS = {1: 200, 100_000: 5}  # For each number of rows.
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


def _timed(model: Any, batches: list[Any], compiles: bool = True) -> tuple[str, Timed]:
    size = f"{model.fit_.n_units} units" if compiles else f"{model.tree_count_} trees"
    return size, timed(model.predict, batches, compiles)


def predicting(directory: Path | None) -> Iterator[Row]:
    """The estimators' `predict` on rows drawn afresh from the table, as an array and as a frame."""
    for name, kind, x, y in _tables(directory):
        cascade, mlp = KINDS[kind]
        models = {"committee": cascade(), "one network": cascade(members=1), "MLP": mlp()}
        models = {system: model.fit(x, y) for system, model in models.items()}
        catboost = default_catboost(kind).fit(x, y)
        for rows, calls in CALLS.items():
            frames = [x.sample(rows, replace=True, random_state=call) for call in range(calls)]
            forms = {"array": [np.ascontiguousarray(frame) for frame in frames], "frame": frames}
            for form, batches in forms.items():
                task = f"{name}, {rows:,} row{'s' * (rows > 1)}, {form}"
                yield peer(task, "CatBoost", partial(_timed, catboost, batches, compiles=False))
                for system, model in models.items():
                    yield peer(task, f"jnn, {system}", partial(_timed, model, batches))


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


def ten_folds(directory: Path | None) -> Iterator[Row]:
    """The programs that scikit-learn's ten-fold cross-validation compiles, fold by fold."""
    for name in ("yacht", "energy", "concrete"):
        (problem,) = uci(directory, name)
        for estimator in KINDS["Regressor"]:
            jax.clear_caches()
            with _compilations() as compiled:

                def count(model: Any, x: Any, y: Any, compiled: Any = compiled) -> int:
                    model.predict(x)
                    return len(compiled)

                folds = cross_validate(estimator(), problem.x, problem.y, cv=10, scoring=count)
            first, total = folds["test_score"][[0, -1]].astype(int)
            seconds = folds["fit_time"] + folds["score_time"]
            warm = float(np.median(seconds))
            quality = f"{first} programs in the first fold, {total - first} later"
            yield Row(name, estimator.__name__, quality, warm, float(seconds[0] - warm))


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
