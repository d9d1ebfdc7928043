"""A model's errors in a table and in words."""

from collections.abc import Sequence

import pandas as pd

import jnn
from jnn.cli.output import as_columns
from jnn.core.words import counted, quoted

MARGIN = 0.02  # A smaller gain than this is within the luck of the split.

_TITLES = {
    "targets": "rows",
    "rmse": "RMSE",
    "mae": "MAE",
    "r": "R",
    "linear_rmse": "linear RMSE",
    "error_rate": "error rate",
    "log_loss": "log loss",
    "linear_error_rate": "linear error rate",
    "linear_log_loss": "linear log loss",
}


def size_in_words(fit: "jnn.Fit") -> str:
    """How large a fit is, and why it ended."""
    return (
        f"{counted(len(fit.members), 'network')}, with {counted(fit.n_units, 'hidden unit')} and "
        f"{counted(fit.n_weights, 'weight')} in all: {fit.status.message}."
    )


def by_name(scores: pd.DataFrame, targets: Sequence[str]) -> pd.DataFrame:
    """`jnn.evaluate`'s table, with the outputs' names for their numbers."""
    if "output" not in scores:
        return scores
    return scores.assign(output=scores["output"].map(dict(enumerate(targets))))


def score_table(scores: pd.DataFrame) -> str:
    """The main figures for each split."""
    shown = [name for name in ("split", "output", *_TITLES) if name in scores]
    return as_columns(scores[shown].rename(columns=_TITLES))


def verdict(fit: "jnn.Fit", scores: pd.DataFrame) -> tuple[bool | None, str]:
    """Whether the network beats the linear model on held-out rows, and that in words."""
    split = next((name for name in ("test", "validation") if name in set(scores["split"])), None)
    if split is None:
        return None, "No rows were held out, so nothing shows how well the model predicts new ones."
    measure = "rmse" if "rmse" in scores else "log_loss"
    linear_itself = "" if fit.n_units else "has no hidden unit, and so "
    wins, lines = [], []
    for row in scores[scores["split"] == split].to_dict("records"):
        own, linear = row[measure], row[f"linear_{measure}"]
        wins.append(fit.n_units > 0 and bool(own < (1 - MARGIN) * linear))
        outcome = (
            f"The network's is {1 - own / linear:.0%} lower."
            if wins[-1]
            else f"The network {linear_itself}is no better than a linear model."
        )
        of = f" of {quoted(row['output'])}" if "output" in row else ""
        lines.append(
            f"Held-out {_TITLES[measure]}{of}: {own:.4g}, against {linear:.4g} for a linear model. "
            + outcome
        )
    return all(wins), "\n".join(lines)
