"""The checks that the user's data passes on its way to a rule."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from jnn.core.registry import built_in
from jnn.data.inputs import Inputs, column_names
from jnn.data.layout import Layout, as_array
from jnn.data.numbers import finite_numbers
from jnn.data.scaling import Scaler, Table
from jnn.data.targets import Cells

place = Layout(0).place


def traced(*values: Any) -> bool:
    """Whether any value is abstract, under `jit` or `vmap`, and so cannot be checked."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(values))  # pyright: ignore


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
    return table, Inputs(names, Scaler.learn(table, None))


def unnamed(inputs: int) -> Inputs:
    """The columns of a network that was given its weights."""
    return Inputs(None, Scaler.learn(np.empty((0, inputs)), None))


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


@built_in("Bits")
class Bits(NamedTuple):
    """The columns of two-valued patterns, and whether off is written as -1 or as 0."""

    columns: Inputs
    off: int

    @staticmethod
    def learn(patterns: Any) -> tuple[Table, "Bits"]:
        """The patterns as ±1, and how they were written."""
        table, columns = read_table(patterns, "patterns")
        bits = Bits(columns, 0 if table.min() == 0 else -1)
        return bits._bipolar("patterns", table, (bits.off, 1)), bits

    def read(self, probes: Any) -> tuple[Table, Any]:
        """Probes as ±1, like `read_rows`. Among ±1, a 0 stands for an unknown bit."""
        table, which = read_rows(self.columns, probes)
        # With no -1 in sight, zeros more likely mean that the two notations were mixed up.
        unknown = (0,) if self.off and (table == -1).any() else ()
        return self._bipolar("probes", table, (self.off, 1, *unknown)), which

    def write(self, bipolar: Float[np.ndarray, "..."]) -> Float[np.ndarray, "..."]:
        """From ±1 to the patterns' own notation."""
        return bipolar if self.off else (bipolar + 1) / 2

    def _bipolar(self, name: str, table: Table, allowed: tuple[int, ...]) -> Table:
        wrong = np.logical_and.reduce([table != value for value in allowed])
        if wrong.any():
            row, column = np.argwhere(wrong)[0]
            raise ValueError(
                f"{name} has {table[row, column]:g} in column {column}, row {row}, but the "
                f"patterns are written in {self.off} and 1. Use only -1 and 1, or only 0 and 1."
            )
        return table.copy() if self.off else 2 * table - 1
