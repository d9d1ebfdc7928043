"""Patterns of two values, written as ±1 or as 0 and 1."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jnn.core.registry import built_in
from jnn.data.blocks import Table
from jnn.data.inputs import Inputs
from jnn.data.plain import read_rows, read_table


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
