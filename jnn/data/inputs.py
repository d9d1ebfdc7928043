"""From the user's columns to a network's inputs."""

from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Shaped

from jnn.core.registry import built_in
from jnn.data.blocks import Table, by_blocks
from jnn.data.layout import Layout, read_layout
from jnn.data.numbers import finite_numbers
from jnn.data.scaling import Scaler

# Far outside any training range, and small enough that its square is finite in float32.
FARTHEST = 1e15


@built_in("Inputs")
class Inputs(NamedTuple):
    """Columns of plain numbers without gaps, such as those of sequences, and their scaling."""

    names: tuple[str, ...] | None
    scaler: Scaler

    def read(self, x: Any, mask: Any = None) -> tuple[Table, Layout]:
        """Check new data against these columns. A frame's columns are matched by name."""
        table, layout = read_inputs(in_order(x, self.names), mask)
        if table.shape[1] != len(self.scaler.offset):
            raise ValueError(
                f"The network was fitted on {len(self.scaler.offset)} input columns, "
                f"but x has {table.shape[1]}."
            )
        return table, layout

    def encode(self, table: Table) -> Float[np.ndarray, "rows inputs"]:
        """Scale in float64, and only then round to JAX's float type."""
        return by_blocks(lambda block: as_jax_float(self.scaler.apply(block)), table)


def as_jax_float(
    values: Shaped[np.ndarray, "..."], reach: float = FARTHEST
) -> Float[np.ndarray, "..."]:
    """Round to float32, or to float64 where JAX has it turned on."""
    reach = min(reach, FARTHEST)
    dtype = jax.dtypes.canonicalize_dtype(float)
    return (values if values.dtype == bool else values.clip(-reach, reach)).astype(dtype)


def column_names(frame: Any) -> tuple[str, ...] | None:
    """A pandas or Polars frame's column names."""
    return tuple(map(str, frame.columns)) if hasattr(frame, "columns") else None


def read_inputs(x: Any, mask: Any = None) -> tuple[Table, Layout]:
    """Check `x`, and return it as a flat table of numbers with its layout."""
    cells, layout = read_layout(x, mask)
    return finite_numbers("x", cells, layout.place, column_names(x)), layout


def in_order(x: Any, wanted: tuple[str, ...] | None) -> Any:
    """A frame's `wanted` columns, in that order. Without names on both sides, `x` itself."""
    given = column_names(x)
    if wanted is None or given is None or given == wanted:
        return x
    absent = [name for name in wanted if name not in given]
    if absent:
        raise ValueError(f"The data lacks columns that the network was fitted on: {absent}.")
    repeated = sorted({name for name in wanted if given.count(name) + wanted.count(name) > 2})
    if repeated:
        raise ValueError(f"Several columns are named {repeated}, so they cannot be matched.")
    return x[[x.columns[given.index(name)] for name in wanted]]
