"""How good a fit is: errors by split, cross-validation and learning curves."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from sklearn.utils import _safe_indexing as take

from jnn.cascade import Direct, Recipe, default
from jnn.core.keys import generator
from jnn.core.settings import check_count
from jnn.data.examples import Examples, Output, as_split, choose_task
from jnn.data.splits import Role, Roles, Split
from jnn.data.targets import Labels, Task
from jnn.data.tokens import Tokens
from jnn.workflow.fit import Fit
from jnn.workflow.growing import grow
from jnn.workflow.job import UnusedGroupsError

Fitter = Callable[..., Fit]
Scores = list[dict[str, Any]]


class Answers(NamedTuple):
    """Predictions and the truth as flat tables: values in the user's units, or probabilities."""

    predicted: Float[np.ndarray, "targets columns"]
    truth: Float[np.ndarray, "targets columns"]
    weight: Float[np.ndarray, " targets"]
    rows: Int[np.ndarray, " targets"]  # The row or sequence that each target belongs to.
    labels: Labels | None

    @staticmethod
    def of(fit: Fit, x: Any, examples: Examples, mask: Any = None) -> "Answers":
        """Run `fit` on `x`, whose checked form is `examples`."""
        targets, layout = fit.encoding.targets, examples.labelled
        outputs = fit.outputs(x, mask)[0].astype(float)
        encoded = targets.encode(examples.y, layout.place)
        rows = np.arange(layout.rows) if layout.mask is None else np.nonzero(layout.mask)[0]
        if isinstance(targets, Labels):
            return Answers(outputs, encoded, examples.weight, rows, targets)
        truth = examples.y.astype(float).reshape(outputs.shape)
        return Answers(
            targets.decode(outputs).reshape(truth.shape), truth, examples.weight, rows, None
        )

    def among(self, chosen: Bool[np.ndarray, " rows"]) -> "Answers":
        """Only the chosen rows or sequences."""
        return Answers(*(part[chosen[self.rows]] for part in self[:4]), self.labels)  # pyright: ignore

    @staticmethod
    def joined(parts: list["Answers"]) -> "Answers":
        """Several sets of answers as one."""
        columns = (np.concatenate(column) for column in zip(*(p[:4] for p in parts), strict=True))
        return Answers(*columns, parts[0].labels)  # pyright: ignore

    def scores(self) -> Scores:
        """Error rate and log loss; or RMSE, MAE and R for each output."""
        weight = self.weight / self.weight.sum()
        if self.labels is not None:
            wrong = self.labels.decode(self.predicted) != self.labels.decode(self.truth)
            rate = weight @ wrong.reshape(len(weight), -1).any(axis=1)
            return [{"error_rate": rate, "log_loss": self.labels.error(*self[:3])}]
        miss = self.predicted - self.truth
        a, b = (values - weight @ values for values in self[:2])
        spreads = np.sqrt(weight @ a**2) * np.sqrt(weight @ b**2)
        r = weight @ (a * b) / np.where(spreads > 0, spreads, np.nan)
        columns = zip(np.sqrt(weight @ miss**2), weight @ np.abs(miss), r, strict=True)
        scores: Scores = [{"rmse": rmse, "mae": mae, "r": r} for rmse, mae, r in columns]
        return scores if len(scores) == 1 else [{"output": k, **s} for k, s in enumerate(scores)]


Splits = dict[str, Answers]


def evaluate(
    fit: Fit,
    x: Any,
    y: Any,
    *,
    test: tuple[Any, Any] | None = None,
    sample_weight: Any = None,
    mask: Any = None,
) -> pd.DataFrame:
    """RMSE, MAE and R, or error rate and log loss, for each split, beside a linear model's.

    `x` and `y` are the rows that `fit` was made from, and `test` may add others as (x, y). The
    linear model is fitted to the same training rows. A committee's validation figures are out of
    fold. If `x` is not what `fit` was made from, the result is one row, "new", with no baseline.
    Tokens have none either.
    """
    examples = read_for(fit, x, y, sample_weight, mask)
    own = answers_by_split(fit, x, examples, mask)
    if "new" in own:
        if test is not None:
            raise ValueError("With test=, x and y must be the rows that the fit was made from.")
        return pd.DataFrame(_rows({"split": "new"}, own["new"]))

    def linear(training: Bool[np.ndarray, " rows"]) -> Fit:
        return _linear_like(fit, x, y, Split(0.0, training=training), sample_weight, mask)

    def linear_answers(member: int) -> Answers:
        return Answers.of(linear(fit.roles[member] == Role.TRAINING), x, examples, mask)

    fits, splits = [fit], [own]
    if not isinstance(fit.encoding.inputs, Tokens):
        fits.append(baseline := linear((fit.roles == Role.TRAINING).any(axis=0)))
        answers, shares = Answers.of(baseline, x, examples, mask), np.ones(len(fit.roles))
        splits.append(_by_split(fit.roles, answers, linear_answers, shares))
    parts = {name: [each[name] for each in splits] for name in own}
    if test is not None:
        parts["new"] = [Answers.of(each, test[0], read_for(fit, *test)) for each in fits]
    return pd.DataFrame(
        [row for name, pair in parts.items() for row in _rows({"split": name}, *pair)]
    )


def cross_validate(
    fitter: Fitter,
    x: Any,
    y: Any,
    *,
    folds: Any = 5,
    key: Any = 0,
    task: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
) -> pd.DataFrame:
    """Test figures for each fold, and for all folds pooled, beside a linear model's.

    `fitter(x, y)` returns a `Fit`: `jnn.grow`, `jnn.sweep`, or `partial(jnn.train, network)`. It
    also gets `task`, `groups` and `sample_weight` if they are given. `folds` is a number, a
    `jnn.Split` or a scikit-learn splitter.
    """
    trial = _Trial(fitter, x, y, folds, key, task, groups, sample_weight)
    pairs = []
    for training, held_out in trial.folds():
        fit, (x_part, y_part, weights) = trial.fit(training), trial.part(training)
        baseline = _linear_like(fit, x_part, y_part, None, weights, None)
        pairs.append([trial.answers(each, held_out) for each in (fit, baseline)])
    rows = [row for fold, pair in enumerate(pairs) for row in _rows({"fold": fold}, *pair)]
    pooled = (Answers.joined(list(parts)) for parts in zip(*pairs, strict=True))
    return pd.DataFrame(rows + _rows({"fold": "all"}, *pooled))


def learning_curve(
    fitter: Fitter,
    x: Any,
    y: Any,
    *,
    sizes: Iterable[int] | None = None,
    folds: Any = 5,
    key: Any = 0,
    task: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
) -> pd.DataFrame:
    """Training and test figures, pooled over the folds, against the number of rows fitted on.

    The default `sizes` double up to all the rows that a fold leaves. The other arguments are those
    of `cross_validate`. A test error that still falls at the last size asks for more rows.
    """
    trial = _Trial(fitter, x, y, folds, key, task, groups, sample_weight)
    pairs = list(trial.folds())
    most = min(len(training) for training, _ in pairs)
    if sizes is None:
        sizes = [most >> step for step in range(4, -1, -1) if most >> step >= min(most, 20)]
    sizes = list(sizes)
    for size in sizes:
        check_count("Each of sizes", size, 2, most)
    orders = [trial.shuffled(training) for training, _ in pairs]
    rows = []
    for size in sizes:
        seen, unseen = [], []
        for order, (_, held_out) in zip(orders, pairs, strict=True):
            fit = trial.fit(np.sort(order[:size]))
            seen.append(trial.answers(fit, order[:size]))
            unseen.append(trial.answers(fit, held_out))
        for name, parts in {"training": seen, "test": unseen}.items():
            rows += _rows({"size": size, "split": name}, Answers.joined(parts))
    return pd.DataFrame(rows)


class _Trial:
    """Fitting on some rows and answering on others."""

    def __init__(
        self,
        fitter: Fitter,
        x: Any,
        y: Any,
        folds: Any,
        key: Any,
        task: Any,
        groups: Any,
        weight: Any,
    ) -> None:
        if not callable(fitter):
            raise ValueError(
                "The first argument must be a function such as jnn.grow, to refit with."
            )
        self._fitter, self._data, self._given = fitter, (x, y, weight), (task, groups)
        self._examples = examples = Examples.read(x, y, weight, groups, None, _output_of(x, y))
        self._task: Task = choose_task(task, examples)
        self._random = generator(key)
        if isinstance(folds, int | np.integer):
            most = examples.layout.rows if examples.groups is None else examples.groups.max() + 1
            check_count("folds", folds, 2, most)
            folds = 1 / int(folds)
        split, count = as_split(folds), None
        if isinstance(split, Split) and split.is_drawn and split.validation:
            count = round(1 / split.validation)
        self._roles = examples.roles(split, count, int(self._random.integers(2**63)), self._task)
        if not (self._roles == Role.VALIDATION).any():
            raise ValueError("folds holds no rows out.")

    def folds(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for roles in self._roles:
            yield np.flatnonzero(roles == Role.TRAINING), np.flatnonzero(roles == Role.VALIDATION)

    def shuffled(self, rows: np.ndarray) -> np.ndarray:
        """The rows in a random order that starts with one of each class."""
        rows = self._random.permutation(rows)
        if self._task != "classification" or self._examples.labelled.mask is not None:
            return rows
        _, first = np.unique(self._examples.strata(self._task)[rows], return_index=True)
        return np.concatenate([rows[first], np.delete(rows, first)])

    def part(self, rows: np.ndarray) -> list[Any]:
        return [None if data is None else take(data, rows) for data in self._data]

    def fit(self, rows: np.ndarray) -> Fit:
        (x, y, weight), (task, groups) = self.part(rows), self._given
        given = {"task": task, "sample_weight": weight}
        given = {name: value for name, value in given.items() if value is not None}
        if groups is not None:
            with contextlib.suppress(UnusedGroupsError):  # The fitter holds no rows out itself.
                return self._fitter(x, y, groups=take(groups, rows), **given)
        return self._fitter(x, y, **given)

    def answers(self, fit: Fit, rows: np.ndarray) -> Answers:
        x, y, weight = self.part(rows)
        answers = Answers.of(fit, x, read_for(fit, x, y, weight))
        # Reading rescales weights, but folds must keep theirs in proportion to be pooled.
        total = self._examples.row_weight[rows].sum()
        return answers._replace(weight=answers.weight * total / answers.weight.sum())


def read_for(fit: Fit, x: Any, y: Any, sample_weight: Any = None, mask: Any = None) -> Examples:
    """Check data against the columns that `fit` knows."""
    return Examples.read(x, y, sample_weight, None, mask, fit.encoding.output, fit.encoding.inputs)


def _output_of(x: Any, y: Any) -> Output | None:
    """ "sequence" if x holds sequences and y has one target for each."""
    if hasattr(x, "columns") or not len(x) or np.ndim(x[0]) != 2:
        return None
    return None if np.shape(next(iter(y)))[:1] == (len(x[0]),) else "sequence"


@cache
def _linear_recipe() -> Recipe:
    return default().replace(outputs=Direct(ridge=0.01, steps=30, threshold=1e-5))


def _linear_like(fit: Fit, x: Any, y: Any, split: Any, sample_weight: Any, mask: Any) -> Fit:
    """Linear or logistic regression: a cascade with no hidden unit."""
    return grow(
        x,
        y,
        recipe=_linear_recipe(),
        members=1,
        max_units=0,
        task=fit.encoding.task,
        validation=split,
        sample_weight=sample_weight,
        mask=mask,
        output=fit.encoding.output,
        log_target=getattr(fit.encoding.targets, "log", None),
    )


def answers_by_split(fit: Fit, x: Any, examples: Examples, mask: Any = None) -> Splits:
    """The fit's answers on each split of the rows it was made from; on any others, "new"."""
    answers = Answers.of(fit, x, examples, mask)
    if examples.fingerprint != fit.fingerprint or examples.layout.rows != fit.roles.shape[1]:
        return {"new": answers}
    shares = np.asarray(fit.model.shares if len(fit.roles) > 1 else [1], float)
    return _by_split(
        fit.roles, answers, lambda member: Answers.of(fit.alone(member), x, examples, mask), shares
    )


def _by_split(
    roles: Roles,
    answers: Answers,
    of_member: Callable[[int], Answers],
    shares: Float[np.ndarray, " members"],
) -> Splits:
    """Divide `answers`. A committee's validation rows get those of the members that held them."""
    splits = {}
    for role in (Role.TRAINING, Role.VALIDATION, Role.TEST):
        chosen, own = roles == role, answers
        if not chosen.any():
            continue
        if role == Role.VALIDATION and len(roles) > 1:
            holds = (shares[:, None] * chosen)[:, answers.rows, None]
            total = np.sum([of_member(m).predicted for m in range(len(roles))] * holds, axis=0)
            own = answers._replace(predicted=total / np.maximum(holds.sum(axis=0), 1e-30))
        splits[role.name.lower()] = own.among(chosen.any(axis=0))
    return splits


def _rows(label: dict[str, Any], answers: Answers, linear: Answers | None = None) -> Scores:
    rows = [label | {"targets": len(answers.rows)} | scores for scores in answers.scores()]
    for row, scores in zip(rows, linear.scores() if linear else (), strict=False):
        row |= {f"linear_{name}": score for name, score in scores.items() if name != "output"}
    return rows
