"""Scaling of columns, with exact inverses."""

from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float

from jnn.core.registry import built_in

Scale = Literal["auto", "standard", "range"] | None
Table = Float[np.ndarray, "rows columns"]


@built_in("Scaler")
class Scaler(NamedTuple):
    """The map (value - offset) / spread, column by column."""

    offset: Float[np.ndarray, " columns"]
    spread: Float[np.ndarray, " columns"]

    @staticmethod
    def learn(
        values: Table, scale: Scale = "standard", weight: Float[np.ndarray, " rows"] | None = None
    ) -> "Scaler":
        """Scale to mean 0 and deviation 1, or to the range -1 to 1. A constant becomes 0."""
        if scale is None:
            return Scaler(np.zeros(values.shape[1]), np.ones(values.shape[1]))
        # Reductions along a short last axis are slow in NumPy.
        columns = np.ascontiguousarray(values.T)
        low, high = columns.min(axis=1) / 2, columns.max(axis=1) / 2  # Halved, lest they overflow.
        middle, reach = low + high, high - low
        # A column that differs only in its last bits is a constant with rounding errors.
        varies = reach > 2 * np.spacing(np.abs(middle))
        reach = np.where(varies, reach, np.maximum(np.abs(middle), 1))
        if scale == "range":
            return Scaler(middle, reach)
        rows = len(values)
        share = np.full(rows, 1 / rows) if weight is None else weight / weight.sum()
        unit = (columns - middle[:, None]) / reach[:, None]
        mean = unit @ share
        unit -= mean[:, None]
        deviation = np.sqrt(np.square(unit, out=unit) @ share * (rows / max(rows - 1, 1)))
        return Scaler(middle + reach * mean, reach * np.where(varies, deviation, 1))

    def apply(self, values: Table) -> Table:
        """From the user's units to the network's."""
        return (values - self.offset) / self.spread

    def invert(self, scaled: Table) -> Table:
        """From the network's units to the user's."""
        return scaled * self.spread + self.offset
