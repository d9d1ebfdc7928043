"""Drawing in heavy tails, which would otherwise crowd most rows into one point of the scale."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from jnn.core.registry import built_in
from jnn.data.blocks import Table
from jnn.data.scaling import Scaler

Rows = Callable[[Int[np.ndarray, " some"]], Table]  # Fetches some rows, as numbers.

HEAVY = 8  # A tail that reaches this many times as far as four rows in five do.
SAMPLE = 20_000  # Rows that are enough to judge a column by.


@built_in("Tails")
class Tails(NamedTuple):
    """Some columns become asinh((x - centre) / width): straight near the centre, then a log."""

    columns: Int[np.ndarray, " heavy"]
    centre: Float[np.ndarray, " heavy"]
    width: Float[np.ndarray, " heavy"]

    @staticmethod
    def learn(
        count: int, values: Rows, limits: Float[np.ndarray, "2 columns"], targets: Rows | None
    ) -> "Tails":
        """Find the heavy columns, except those that `targets` follow better as they are."""
        none = Tails(np.zeros(0, int), np.zeros(0), np.zeros(0))
        if targets is None or count < 30:
            return none
        rows = np.linspace(0, count - 1, SAMPLE).astype(int) if count > SAMPLE else np.arange(count)
        sample = values(rows)
        ordered = np.sort(sample.T, axis=1)
        low, middle, high = (ordered[:, int(share * len(rows))] for share in (0.05, 0.5, 0.95))
        reach = np.maximum(limits[1] - middle, middle - limits[0])
        found = []
        for column in np.flatnonzero(reach > HEAVY / 4 * (high - low)):
            if reach[column] > HEAVY * _distance(ordered[column], middle[column], 0.8):
                skewed = high[column] - middle[column] > 4 * (middle[column] - low[column])
                centre, share = (low[column], 0.2) if skewed else (middle[column], 0.9)
                found.append((column, centre, _distance(ordered[column], centre, share)))
        if not found:
            return none
        tails = Tails(*map(np.array, zip(*found, strict=True)))
        keep = tails._helps(sample, targets(rows))
        return Tails(*(part[keep] for part in tails))

    def apply(self, values: Table) -> Table:
        """The table with these columns drawn in."""
        if not len(self.columns):
            return values
        values = values.copy()
        values[:, self.columns] = np.arcsinh((values[:, self.columns] - self.centre) / self.width)
        return values

    def _helps(self, values: Table, targets: Table) -> np.ndarray:
        """Offer a linear model both forms of each column, and see which it leans on."""
        both = np.hstack([values, self.apply(values)[:, self.columns]])
        both, targets = (Scaler.learn(part).apply(part) for part in (both, targets))
        gram = both.T @ both + 1e-6 * len(both) * np.eye(both.shape[1])
        weights = np.linalg.norm(np.linalg.solve(gram, both.T @ targets), axis=1)
        return 2 * weights[values.shape[1] :] >= weights[self.columns]


def _distance(values: Float[np.ndarray, " rows"], centre: float, share: float) -> float:
    """A quantile of the distances from `centre`, among the rows that lie off it."""
    distances = np.abs(values[values != centre] - centre)
    return float(np.quantile(distances, share, method="lower")) if len(distances) else np.inf
