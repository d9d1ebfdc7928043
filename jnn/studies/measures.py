"""What an experiment measures of each fit, and the table of their means."""

from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy import stats

from jnn.core.status import Status
from jnn.data.splits import Role
from jnn.studies.answers import Answers, read_for
from jnn.workflow.fit import Fit

Measures = dict[str, float]

GOAL = "reached_goal"


def measures_of(fit: Fit, x: Any, y: Any, sample_weight: Any, mask: Any) -> Measures:
    """The scores on the test and training rows that `fit` was made from, and its size."""
    answers, measures = Answers.of(fit, x, read_for(fit, x, y, sample_weight, mask), mask), {}
    for role in (Role.TEST, Role.TRAINING):
        rows = (fit.roles == role).any(axis=0)
        for scores in answers.among(rows).scores() if rows.any() else ():
            output = f"_{scores.pop('output')}" if "output" in scores else ""
            measures |= {f"{role.name.lower()}_{name}{output}": s for name, s in scores.items()}
    if fit.validation_error is not None:
        measures["validation_error"] = fit.validation_error
    measures |= {"units": fit.n_units, "weights": fit.n_weights}
    if "epoch" in fit.records:
        measures["epochs"] = fit.records["epoch"][-1]
    measures[GOAL] = fit.status == Status.GOAL
    return {name: float(value) for name, value in measures.items()}


def summary_table(
    labels: list[dict[str, Any]], runs: list[list[Measures]], level: float
) -> pd.DataFrame:
    """A row for each combination and measure. A run that has not finished has no measures."""
    rows = []
    for label, own in zip(labels, runs, strict=True):
        for name in next(filter(None, own), {}):
            values = np.array([run[name] for run in own if run])
            low, high = (_share_interval if name == GOAL else _mean_interval)(values, level)
            figures = {"mean": values.mean(), "low": low, "high": high, "seeds": len(values)}
            every = [run.get(name, np.nan) for run in own]
            rows.append(label | {"measure": name} | figures | {"values": every})
    return pd.DataFrame(rows)


def _mean_interval(values: Float[np.ndarray, " seeds"], level: float) -> tuple[float, float]:
    """Student's."""
    if len(values) < 2:
        return np.nan, np.nan
    reach = stats.t.ppf((1 + level) / 2, len(values) - 1) * values.std(ddof=1) / len(values) ** 0.5
    return values.mean() - reach, values.mean() + reach


def _share_interval(values: Float[np.ndarray, " seeds"], level: float) -> tuple[float, float]:
    """Wilson's, which claims no certainty when all runs agree."""
    return stats.binomtest(int(values.sum()), len(values)).proportion_ci(level, "wilson")
