"""Plain numbers in the user's own units, as the textbook rules take them."""

from typing import Any

import numpy as np
from jaxtyping import Float

from jnn.data.blocks import Table
from jnn.data.inputs import Inputs, column_names
from jnn.data.layout import Layout, as_array
from jnn.data.numbers import finite_numbers
from jnn.data.scaling import Scaler
from jnn.data.targets import Cells

place = Layout(0).place


def read_table(x: Any, name: str = "x") -> tuple[Table, Inputs]:
    """Rows to learn from, in float64, and the columns that later rows must have."""
    cells = as_array(name, x)
    if not cells.size:
        raise ValueError(f"{name} is empty: there is nothing to learn from.")
    if cells.ndim != 2:
        raise ValueError(
            f"{name} must be (rows, inputs), but has shape {cells.shape}. Use "
            f"{name}.reshape(len({name}), -1), or for a single row {name}.reshape(1, -1)."
        )
    names = column_names(x)
    table = finite_numbers(name, cells, place, names)
    return table, Inputs(names, Scaler.identity(table.shape[1]))


def unnamed(inputs: int) -> Inputs:
    """The columns of a network that was given its weights."""
    return Inputs(None, Scaler.identity(inputs))


def read_rows(columns: Inputs, x: Any) -> tuple[Table, Any]:
    """New rows, and the index that shapes the answers: 0 for one bare row, else all."""
    cells = as_array("x", x)
    inputs = len(columns.scaler.offset)
    if cells.ndim != 2 and cells.shape != (inputs,):
        raise ValueError(f"x must be (rows, {inputs}) or ({inputs},), but has shape {cells.shape}.")
    if cells.ndim == 1:
        return columns.read(x.to_frame().T if _names_columns(x, columns) else cells[None])[0], 0
    return columns.read(x if hasattr(x, "columns") else cells)[0], slice(None)


def _names_columns(row: Any, columns: Inputs) -> bool:
    return hasattr(row, "iloc") and set(map(str, row.index)) == set(columns.names or ())


def read_targets(y: Any, rows: int) -> Cells:
    """One value or label for each row of x, or a row of them."""
    cells = Layout(rows).flatten("y", y)
    if cells.ndim > 2 or not cells.size:
        raise ValueError(f"y must be (rows,) or (rows, outputs), but has shape {cells.shape}.")
    return cells


def read_numbers(name: str, values: Any) -> Float[np.ndarray, "..."]:
    """A finite float64 copy of weights or biases."""
    cells = as_array(name, values)
    if not cells.size:
        raise ValueError(f"{name} is empty.")
    table = cells.reshape(-1, cells.shape[-1] if cells.ndim else 1)
    return finite_numbers(name, table, place).reshape(cells.shape).copy()
