"""Refitting on some rows to be judged on the others: cross-validation and learning curves."""

import contextlib
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import _safe_indexing as take

from jnn.core.keys import generator
from jnn.core.settings import check_count
from jnn.data.examples import Examples, Output, as_split, choose_task
from jnn.data.padding import shared_sizes
from jnn.data.splits import Role, Split
from jnn.data.targets import Task
from jnn.studies.answers import Answers, read_for, score_rows
from jnn.studies.baseline import Linear, has_baseline
from jnn.workflow.fit import Fit
from jnn.workflow.job import UnusedGroupsError

Fitter = Callable[..., Fit]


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
    pairs, sizes = [], [len(training) for training, _ in trial.folds()]
    with shared_sizes(spare=max(sizes) - sizes[0] + 1):  # Shares round up or down.
        for training, held_out in trial.folds():
            fit = trial.fit(training)
            pairs.append([trial.answers(fit, held_out)])
            if has_baseline(fit.encoding):
                linear = Linear.fitted(fit.encoding, trial.examples(fit, training))
                pairs[-1].append(linear.answers(trial.examples(fit, held_out)))
    rows = [row for fold, pair in enumerate(pairs) for row in score_rows({"fold": fold}, *pair)]
    pooled = (Answers.joined(list(parts)) for parts in zip(*pairs, strict=True))
    return pd.DataFrame(rows + score_rows({"fold": "all"}, *pooled))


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
            rows += score_rows({"size": size, "split": name}, Answers.joined(parts))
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

    def _part(self, rows: np.ndarray) -> list[Any]:
        return [None if data is None else take(data, rows) for data in self._data]

    def fit(self, rows: np.ndarray) -> Fit:
        (x, y, weight), (task, groups) = self._part(rows), self._given
        given = {"task": task, "sample_weight": weight}
        given = {name: value for name, value in given.items() if value is not None}
        if groups is not None:
            with contextlib.suppress(UnusedGroupsError):  # The fitter holds no rows out itself.
                return self._fitter(x, y, groups=take(groups, rows), **given)
        return self._fitter(x, y, **given)

    def examples(self, fit: Fit, rows: np.ndarray) -> Examples:
        examples = read_for(fit, *self._part(rows))
        # Reading rescales weights, but folds must keep theirs in proportion to be pooled.
        total = self._examples.row_weight[rows].sum()
        return examples._replace(weight=examples.weight * total / examples.weight.sum())

    def answers(self, fit: Fit, rows: np.ndarray) -> Answers:
        return Answers.of(fit, self._part(rows)[0], self.examples(fit, rows))


def _output_of(x: Any, y: Any) -> Output | None:
    """ "sequence" if x holds sequences and y has one target for each."""
    if hasattr(x, "columns") or not len(x) or np.ndim(x[0]) != 2:
        return None
    return None if np.shape(next(iter(y)))[:1] == (len(x[0]),) else "sequence"
