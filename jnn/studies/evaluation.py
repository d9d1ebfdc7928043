"""`jnn.evaluate`: a fit's errors on each split, beside a linear model's."""

from typing import Any

import numpy as np
import pandas as pd

from jnn.data.splits import Role
from jnn.studies.answers import Answers, answers_by_split, by_split, read_for, score_rows
from jnn.studies.baseline import Linear, has_baseline
from jnn.workflow.fit import Fit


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
        return pd.DataFrame(score_rows({"split": "new"}, own["new"]))

    new = None if test is None else read_for(fit, *test)
    parts = {name: [answers] for name, answers in own.items()}
    if test is not None and new is not None:
        parts["new"] = [Answers.of(fit, test[0], new)]
    if has_baseline(fit.encoding):
        training = fit.roles == Role.TRAINING
        linear = Linear.fitted(fit.encoding, examples, training.any(axis=0))

        def of_member(member: int) -> Answers:
            return Linear.fitted(fit.encoding, examples, training[member]).answers(examples)

        splits = by_split(fit.roles, linear.answers(examples), of_member, np.ones(len(training)))
        if new is not None:
            splits["new"] = linear.answers(new)
        for name, answers in splits.items():
            parts[name].append(answers)
    return pd.DataFrame(
        [row for name, pair in parts.items() for row in score_rows({"split": name}, *pair)]
    )
