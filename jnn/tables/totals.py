"""Rows at the foot of a table that sum up the others."""

import re

import numpy as np
import pandas as pd

from jnn.tables.cells import Cells, Text, is_one_of
from jnn.tables.grid import Grid

_LABEL = re.compile(
    r"(?i)(grand |sub)?(totals?|totale|sum|summe|gesamt|mean|average|avg|合计|合計|итого|جمع)\W*"
)


def refuse_totals(grid: Grid, frame: pd.DataFrame) -> None:
    """Refuse a table one of whose last rows holds the sums or the means of those above."""
    columns = [np.asarray(values) for _, values in frame.items() if values.dtype == float]
    texts = [column for column in grid.columns if isinstance(column, Cells)]
    for row in range(max(len(frame) - 3, 2), len(frame)):
        present = [numbers for numbers in columns if abs(numbers[row]) > 0]
        labelled = any(_is_label(cells.text, row) for cells in texts)
        if labelled:
            found = any(_sums_up(numbers, row, 5e-3, means=True) for numbers in present)
        else:  # Small whole numbers add up by chance, so ask for more evidence.
            enough = row * len(present) >= 8 and row > 2
            found = enough and all(_sums_up(numbers, row, 1e-4) for numbers in present)
        if found:
            raise ValueError(
                f"{grid.place(row).capitalize()} is not data: its values are the columns' "
                f"{'sums or means' if labelled else 'sums'}. Delete that row of totals."
            )


def _is_label(text: Text, row: int) -> bool:
    """A word that other rows have too, as among poor, average and good, is a category."""
    cell = text[row].as_py()
    return bool(_LABEL.fullmatch(cell)) and is_one_of(text, [cell]).sum() == 1


def _sums_up(numbers: np.ndarray, row: int, tolerance: float, means: bool = False) -> bool:
    above = numbers[:row][~np.isnan(numbers[:row])]
    if np.count_nonzero(above) < (2 if means else 3):
        return False
    with np.errstate(over="ignore", invalid="ignore"):
        summaries = [above.sum(), above.mean()] if means else [above.sum()]
        return bool(np.isclose(summaries, numbers[row], rtol=tolerance, atol=0).any())
