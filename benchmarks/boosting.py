"""The default committee against CatBoost, both at their defaults."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import datasets
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold

from benchmarks.data import Problem, proben1, uci
from benchmarks.measure import Row, Timed, clock, peer, rmse
from jnn.estimators import CascadeClassifier, CascadeRegressor

UCI = ("yacht", "energy", "concrete", "wine", "kin8nm", "power", "naval", "protein")
PROBEN1 = (
    "cancer1",
    "card1",
    "diabetes1",
    "gene1",
    "glass1",
    "heart1",
    "horse1",
    "soybean1",
    "thyroid1",
)
BUNDLED = ("iris", "wine", "breast_cancer", "digits")


def default_catboost(kind: str) -> Any:
    """A "Regressor" or a "Classifier" that writes nothing."""
    import catboost

    return getattr(catboost, f"CatBoost{kind}")(verbose=0, allow_writing_files=False)


def _fits(
    make: Callable[[], Any], problems: list[Problem], score: Callable[..., Any], compiles: bool
) -> Timed:
    """Fit to each problem, and take the median time: a new shape on a later one is not warm."""
    cold = clock(lambda: make().fit(*problems[0][:2]))[1] if compiles else None
    models, seconds = zip(*(clock(lambda p=p: make().fit(p.x, p.y)) for p in problems), strict=True)
    scores = [score(model, problem) for model, problem in zip(models, problems, strict=True)]
    return Timed(scores, float(np.median(seconds)), cold and max(cold - seconds[0], 0))


def _regression_row(task: str, problems: list[Problem], **settings: Any) -> Row:
    def score(model: Any, problem: Problem) -> tuple[float, float]:
        low, high = model.predict_interval(problem.x_test)
        inside = (low <= problem.y_test) & (problem.y_test <= high)
        return rmse(model.predict(problem.x_test), problem.y_test), inside.mean()

    runs = _fits(partial(CascadeRegressor, **settings), problems, score, True)
    system = ", ".join(["jnn", *(f"{name}={value}" for name, value in settings.items())])
    quality = "RMSE {:.3g}, 90% intervals cover {:.1%}".format(*np.mean(runs.results, axis=0))
    return Row(task, system, quality, runs.warm, runs.compile)


def _catboost_regression(problems: list[Problem]) -> tuple[str, Timed]:
    def score(model: Any, problem: Problem) -> float:
        return rmse(model.predict(problem.x_test), problem.y_test)

    runs = _fits(partial(default_catboost, "Regressor"), problems, score, False)
    return f"RMSE {np.mean(runs.results):.3g}", runs


def uci_regression(directory: Path | None) -> Iterator[Row]:
    """Mean test RMSE over the 20 standard splits, or protein's 5."""
    for name in UCI:
        problems = uci(directory, name, 5 if name == "protein" else 20)
        yield _regression_row(name, problems)
        yield peer(name, "CatBoost", partial(_catboost_regression, problems))


def accuracy_and_time(directory: Path | None) -> Iterator[Row]:
    """What `members` buys, on the first splits."""
    for name, splits in {"concrete": 10, "kin8nm": 1}.items():
        problems = uci(directory, name, splits)
        yield peer(name, "CatBoost", partial(_catboost_regression, problems))
        for members in (1, 2, 4, 10, 20, 40):
            yield _regression_row(name, problems, members=members)


def _class_scores(model: Any, problem: Problem) -> tuple[float, float]:
    loss = log_loss(problem.y_test, model.predict_proba(problem.x_test), labels=model.classes_)
    return loss, np.mean(model.predict(problem.x_test).ravel() != problem.y_test)


def classification(directory: Path | None) -> Iterator[Row]:
    """PROBEN1's test rows, and three folds of each set that ships with scikit-learn."""
    sets = {name: [proben1(directory, name)[0]] for name in PROBEN1}
    for name in BUNDLED:
        x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        folds = StratifiedKFold(3, shuffle=True, random_state=0).split(x, y)
        sets[name] = [Problem(x[seen], y[seen], x[unseen], y[unseen]) for seen, unseen in folds]
    systems = {"jnn": CascadeClassifier, "CatBoost": partial(default_catboost, "Classifier")}
    rates: dict[str, list[float]] = {}

    def run(system: str, problems: list[Problem]) -> tuple[str, Timed]:
        runs = _fits(systems[system], problems, _class_scores, system == "jnn")
        loss, rate = np.mean(runs.results, axis=0)
        rates.setdefault(system, []).append(rate)
        return f"log loss {loss:.3f}, {rate:.1%} wrong", runs

    for name, problems in sets.items():
        for system in systems:
            yield peer(name, system, partial(run, system, problems))
    for system, each in rates.items():
        yield Row("Mean", system, f"{np.mean(each):.2%} wrong")


BENCHMARKS = [uci_regression, accuracy_and_time, classification]
