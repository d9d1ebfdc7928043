"""The public data sets, read from the directory given with `--data`."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.measure import MissingError, Row, rmse

# The mean test error of Prechelt's linear model, and of his two tuned MLPs.
PRECHELT = {
    "cancer1": (2.93, 1.47, 1.38),
    "card1": (13.37, 13.64, 14.05),
    "diabetes1": (25.83, 24.57, 24.10),
    "glass1": (46.04, 39.03, 32.70),
    "heart1": (20.65, 19.89, 19.72),
    "horse1": (26.70, 26.65, 29.19),
    "soybean1": (9.47, 9.06, 29.40),
    "thyroid1": (6.56, 2.32, 2.38),
    "building1": (0.78, 1.70, 1.36),
    "flare1": (0.52, 0.74, 0.54),
    "hearta1": (4.47, 4.76, 4.55),
}


class Problem(NamedTuple):
    """Training and test rows."""

    x: np.ndarray
    y: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray

    @property
    def task(self) -> str:
        """Whole numbers are classes."""
        return "classification" if self.y.dtype.kind == "i" else "regression"

    def proben1_error(self, model: Any) -> float:
        """Percent wrong, or 100 times the mean squared error, on the test rows."""
        predicted = model.predict(self.x_test)
        if self.task == "classification":
            return 100 * float(np.mean(predicted != self.y_test))
        return 100 * rmse(predicted, self.y_test) ** 2


def prechelt(name: str) -> Row:
    """The published figures for a PROBEN1 set."""
    return Row(name, "Prechelt 1994", "error {} linear; {} and {} MLPs".format(*PRECHELT[name]))


def located(directory: Path | None, name: str) -> Path:
    """The path of a data file that must exist."""
    if directory is None or not (directory / name).exists():
        raise MissingError(f"{name} (pass --data)")
    return directory / name


def uci(directory: Path | None, name: str, splits: int = 1) -> list[Problem]:
    """The first of Hernández-Lobato and Adams's 90/10 splits of a UCI set."""
    table = np.loadtxt(located(directory, f"uci/{name}.txt"))
    x, y = (table[:, :16], table[:, 16]) if name == "naval" else (table[:, :-1], table[:, -1])
    random, rows = np.random.RandomState(1), len(table)
    orders = [random.choice(rows, rows, replace=False) for _ in range(splits)]
    parts = [np.split(order, [round(0.9 * rows)]) for order in orders]
    return [Problem(x[train], y[train], x[test], y[test]) for train, test in parts]


def proben1(directory: Path | None, name: str) -> tuple[Problem, int]:
    """A PROBEN1 set, and how many of its first rows train; the rest of `x` validates.

    One-of-n targets become labels.
    """
    lines = located(directory, f"proben1/{name}.dt").read_text().splitlines()
    counts = {key: int(value) for key, value in (line.split("=") for line in lines[:7])}
    x, y = np.hsplit(np.loadtxt(lines[7:]), [counts["bool_in"] + counts["real_in"]])
    y = y.argmax(axis=1) if counts["bool_out"] > 1 else y
    known = counts["training_examples"] + counts["validation_examples"]
    return Problem(x[:known], y[:known], x[known:], y[known:]), counts["training_examples"]


def volve(directory: Path | None) -> tuple[pd.DataFrame, pd.Series, pd.Series]:
    """Well logs, log10 of the permeability of the nearest core plug, and that plug's core."""
    logs = pd.read_csv(located(directory, "volve/logs.csv"), skiprows=[1], na_values=[-999])
    plugs = pd.read_csv(located(directory, "volve/core.csv")).dropna(subset="CKHG")
    rows = pd.merge_asof(plugs, logs, on="DEPTH", direction="nearest")
    x = rows[["GR", "NPHI", "RHOB", "DT"]].assign(log_RT=np.log10(rows["RT"])).dropna()
    return x, np.log10(rows["CKHG"][x.index]), rows["CORE_NO"][x.index]
