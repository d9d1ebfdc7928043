"""The public data sets, read from the directory given with `--data`."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.measure import MissingError


class Problem(NamedTuple):
    """Training and test rows."""

    x: np.ndarray
    y: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray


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
    y = y.argmax(axis=1) if counts["bool_out"] else y
    known = counts["training_examples"] + counts["validation_examples"]
    return Problem(x[:known], y[:known], x[known:], y[known:]), counts["training_examples"]
