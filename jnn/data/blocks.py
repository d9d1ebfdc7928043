"""Large tables, a block of rows at a time, so that no step copies one whole."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from jaxtyping import Bool, Float, Real

Table = Float[np.ndarray, "rows columns"]

CELLS = 2**16  # In a block. It stays in the processor's cache.


@dataclasses.dataclass(slots=True)
class View:
    """A table left where it lies, in its own types. `view[rows]` gives those rows in float64."""

    cells: Real[np.ndarray, "all columns"] | list[Real[np.ndarray, " all"]]  # Or its columns.
    rows: np.ndarray | None = None  # The rows in view, if not all.

    @property
    def shape(self) -> tuple[int, int]:
        """Rows and columns."""
        cells = self.cells
        rows, width = (len(cells[0]), len(cells)) if isinstance(cells, list) else cells.shape
        return rows if self.rows is None else len(self.rows), width

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> Table:
        rows = rows if self.rows is None else self.rows[rows]
        if isinstance(self.cells, list):
            return np.array([column[rows] for column in self.cells], np.float64).T
        return self.cells[rows].astype(np.float64, copy=False)

    def column(self, index: int) -> Float[np.ndarray, " rows"]:
        """One column, in float64."""
        cells = self.cells[index] if isinstance(self.cells, list) else self.cells[:, index]
        return (cells if self.rows is None else cells[self.rows]).astype(np.float64, copy=False)

    def where(self, wanted: Bool[np.ndarray, " all"]) -> "View":
        """The `wanted` rows alone."""
        return self if wanted.all() else View(self.cells, np.flatnonzero(wanted))


def spans(table: Table | View) -> Iterator[slice]:
    """The rows of each block. An empty table has one."""
    rows, width = table.shape
    step = max(CELLS // max(width, 1), 256)
    return (slice(start, start + step) for start in range(0, max(rows, 1), step))


def by_blocks(function: Callable[[Table], np.ndarray], table: Table | View) -> np.ndarray:
    """`function(table)`, for one that treats each row by itself."""
    first, *others = spans(table)
    start = function(table[first])
    if not others:
        return start
    result = np.empty((len(table), *start.shape[1:]), start.dtype)
    result[first] = start
    for span in others:
        result[span] = function(table[span])
    return result


def by_column(block: Table) -> Float[np.ndarray, "columns rows"]:
    """The block transposed, because reductions along a short last axis are slow in NumPy."""
    return np.ascontiguousarray(block.T)


def extremes(table: Table | View) -> Float[np.ndarray, "2 columns"]:
    """Each column's least and greatest value; NaN for a column with a gap."""
    limits = None
    for span in spans(table):
        columns = by_column(table[span])
        low, high = columns.min(axis=1), columns.max(axis=1)
        if limits is not None:
            low, high = np.minimum(low, limits[0]), np.maximum(high, limits[1])
        limits = low, high
    return np.array(limits)
