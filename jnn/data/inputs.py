"""From the user's columns to a network's inputs."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from jnn.core.registry import built_in
from jnn.data.layout import Layout, read_layout
from jnn.data.numbers import finite_numbers
from jnn.data.scaling import Scaler, Table

# Far outside any training range, and small enough that its square is finite in float32.
FARTHEST = 1e15


@built_in("Inputs")
class Inputs(NamedTuple):
    """The columns that a network was fitted on, and their scaling."""

    names: tuple[str, ...] | None
    scaler: Scaler

    def read(self, x: Any, mask: Any = None) -> tuple[Table, Layout]:
        """Check new data against these columns. A frame's columns are matched by name."""
        given = column_names(x)
        if self.names is not None and given is not None and given != self.names:
            x = x[[x.columns[index] for index in _positions(self.names, given)]]
        table, layout = read_inputs(x, mask)
        if table.shape[1] != len(self.scaler.offset):
            raise ValueError(
                f"The network was fitted on {len(self.scaler.offset)} input columns, "
                f"but x has {table.shape[1]}."
            )
        return table, layout

    def encode(self, table: Table) -> Float[np.ndarray, "rows inputs"]:
        """Scale in float64, and only then round to JAX's float type."""
        return as_jax_float(self.scaler.apply(table))


def as_jax_float(values: Float[np.ndarray, "..."]) -> Float[np.ndarray, "..."]:
    """Round to float32, or to float64 where JAX has it turned on."""
    return values.clip(-FARTHEST, FARTHEST).astype(jax.dtypes.canonicalize_dtype(float))


def column_names(frame: Any) -> tuple[str, ...] | None:
    """A pandas or Polars frame's column names."""
    return tuple(map(str, frame.columns)) if hasattr(frame, "columns") else None


def read_inputs(x: Any, mask: Any = None) -> tuple[Table, Layout]:
    """Check `x`, and return it as a flat table of numbers with its layout."""
    cells, layout = read_layout(x, mask)
    return finite_numbers("x", cells, layout.place, column_names(x)), layout


def _positions(wanted: tuple[str, ...], given: tuple[str, ...]) -> list[int]:
    absent = [name for name in wanted if name not in given]
    if absent:
        raise ValueError(f"The data lacks columns that the network was fitted on: {absent}.")
    repeated = sorted({name for name in wanted if given.count(name) + wanted.count(name) > 2})
    if repeated:
        raise ValueError(f"Several columns are named {repeated}, so they cannot be matched.")
    return [given.index(name) for name in wanted]
