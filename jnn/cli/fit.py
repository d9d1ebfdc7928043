"""`jnn fit`."""

import sys
from argparse import Namespace

import numpy as np
import pandas as pd

import jnn
from jnn.cli.csv_file import read_csv
from jnn.storage.file import check_writable


def run(arguments: Namespace) -> int:
    """Grow the default committee, and save it."""
    file, target, out = arguments.file, arguments.target, arguments.out
    check_writable(out)
    if out.exists() and out.samefile(file):
        raise ValueError(f"--out {out} is the data file itself. Choose another name.")
    table = read_csv(file, as_text=target)
    for name in (target, *arguments.ignore):
        if name not in table.columns:
            raise ValueError(f"{file} has no column {name!r}. Its columns are {list(table)}.")
    x = table.drop(columns=[target, *arguments.ignore])
    y = _targets(np.strings.strip(table[target].fillna("").to_numpy(str)), arguments.task)
    print(
        f"Read {len(x)} rows, with {x.shape[1]} inputs and the target {target!r}.", file=sys.stderr
    )
    fit = jnn.grow(x, y, key=arguments.seed, task=arguments.task)
    if fit.status in (jnn.Status.INTERRUPTED, jnn.Status.DIVERGED) and out.exists():
        out = out.with_name(f"{out.stem}.unfinished{out.suffix}")
    jnn.save(out, fit)
    print(_summary(fit), f"Wrote {out}.", sep="\n", file=sys.stderr)
    return {jnn.Status.INTERRUPTED: 130, jnn.Status.DIVERGED: 1}.get(fit.status, 0)


def _targets(cells: np.ndarray, task: str | None) -> np.ndarray:
    """Labels stay as typed, so that 007 and NA come back as they were."""
    blank = cells == ""
    numbers = np.asarray(pd.to_numeric(cells, errors="coerce"), float)
    is_number = ~np.isnan(numbers)
    if task == "regression" or (task is None and is_number.any()):
        if (text := ~is_number & ~blank).any():
            raise ValueError(
                f"The target has the text {str(cells[text][0])!r} in row {text.argmax()}. "
                "Fix the cell, or pass --task classification."
            )
        return numbers
    return np.where(blank, None, cells)  # pyright: ignore[reportCallIssue, reportArgumentType]


def _summary(fit: jnn.Fit) -> str:
    size = f"{len(fit.members)} networks, {fit.n_units} hidden units in all: {fit.status.message}."
    if fit.validation_error is None:
        return size
    if fit.encoding.task == "regression":
        return f"{size}\nHeld-out RMSE: {fit.validation_error**0.5:.4g}"
    return f"{size}\nHeld-out log loss: {fit.validation_error:.4g}"
