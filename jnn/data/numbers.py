"""Cells to finite numbers, or an error that names the cell."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Shaped


def missing(cells: Shaped[np.ndarray, "..."]) -> Bool[np.ndarray, "..."]:
    """Which cells hold NaN, None, or one of pandas' missing values."""
    if cells.dtype != object:
        return cells != cells
    from pandas import isna  # Slow to import, and only needed here.

    return isna(cells)


def finite_numbers(
    name: str,
    cells: Shaped[np.ndarray, "rows columns"],
    place: Callable[[int], str],
    columns: Sequence[Any] | None = None,
) -> Float[np.ndarray, "rows columns"]:
    """Convert to float64. `place` and `columns` put a row and a column into words."""

    def refuse(problem: str, row: int, column: int, advice: str) -> ValueError:
        label = f" in column {column if columns is None else columns[column]!r},"
        label = label if cells.shape[1] > 1 or columns else " in"
        return ValueError(f"{name} has {problem}{label} {place(row)}. {advice}")

    if cells.dtype.kind in "cmMV":
        raise ValueError(f"{name} must hold real numbers, not {cells.dtype}.")
    if cells.dtype == object:
        cells = np.where(missing(cells), np.nan, cells)
    try:
        numbers = cells.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        row, column = next(i for i, cell in np.ndenumerate(cells) if not _is_number(cell))
        problem = f"{str(cells[row, column])!r}, which is not a number,"
        raise refuse(problem, row, column, "Fix the cell, or leave the column out.") from None
    if not np.isfinite(numbers).all():
        row, column = np.argwhere(~np.isfinite(numbers))[0].tolist()
        problem = "a missing value (NaN)" if np.isnan(numbers[row, column]) else "an infinite value"
        raise refuse(problem, row, column, "Fill it in, or leave the row out.")
    return numbers


def _is_number(cell: Any) -> bool:
    try:
        float(cell)
    except (TypeError, ValueError, OverflowError):
        return False
    return True
