"""Scaling of columns, with exact inverses."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float

from jnn.core.registry import built_in
from jnn.data.blocks import Table, by_column, extremes, spans

Scale = Literal["auto", "standard", "range"] | None
Weight = Float[np.ndarray, " rows"]


@built_in("Scaler")
class Scaler(NamedTuple):
    """The map (value - offset) / spread, column by column."""

    offset: Float[np.ndarray, " columns"]
    spread: Float[np.ndarray, " columns"]

    @staticmethod
    def learn(values: Table, scale: Scale = "standard", weight: Weight | None = None) -> "Scaler":
        """Scale to mean 0 and deviation 1, or to the range -1 to 1. A constant becomes 0."""
        if scale is None:
            return Scaler.identity(values.shape[1])
        blocks = ((span, values[span]) for span in spans(values))
        weight = np.ones(len(values)) if weight is None else weight
        return Scaler.of_blocks(blocks, extremes(values), scale, weight)

    @staticmethod
    def identity(columns: int) -> "Scaler":
        """The scaling that changes nothing."""
        return Scaler(np.zeros(columns), np.ones(columns))

    @staticmethod
    def of_blocks(
        blocks: Iterable[tuple[slice, Table]],
        limits: Float[np.ndarray, "2 columns"],
        scale: Scale,
        weight: Weight,
    ) -> "Scaler":
        """`learn`, in one pass over values whose `limits` are known."""
        if scale is None:
            return Scaler.identity(limits.shape[1])
        low, high = limits / 2  # Halved, lest they overflow.
        middle, reach = low + high, high - low
        # A column that differs only in its last bits is a constant with rounding errors.
        varies = reach > 2 * np.spacing(np.abs(middle))
        reach = np.where(varies, reach, np.maximum(np.abs(middle), 1))
        if scale == "range":
            return Scaler(middle, reach)
        rows, shares = len(weight), weight / weight.sum()
        mean, variance = _moments(
            ((by_column(block) - middle[:, None]) / reach[:, None], shares[span])
            for span, block in blocks
        )
        deviation = np.sqrt(variance * (rows / max(rows - 1, 1)))
        return Scaler(middle + reach * mean, reach * np.where(varies, deviation, 1))

    def apply(self, values: Table) -> Table:
        """From the user's units to the network's."""
        return (values - self.offset) / self.spread

    def invert(self, scaled: Table) -> Table:
        """From the network's units to the user's."""
        return scaled * self.spread + self.offset


def _moments(
    blocks: Iterable[tuple[Float[np.ndarray, "columns rows"], Weight]],
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the variance under weights that sum to 1, joined by Chan's formula."""
    seen, mean, variance = 0.0, np.zeros(()), np.zeros(())
    for columns, shares in blocks:
        if not (share := shares.sum()):
            continue
        own = columns @ shares / share
        columns -= own[:, None]
        squares = np.square(columns, out=columns) @ shares
        if seen:
            shift, part = own - mean, share / (seen + share)
            own, squares = mean + shift * part, variance + squares + shift**2 * seen * part
        seen, mean, variance = seen + share, own, squares
    return mean, variance
