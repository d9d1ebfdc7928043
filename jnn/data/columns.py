"""From a table's real columns, with their categories, gaps, tails and times, to inputs."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jnn.core.registry import built_in
from jnn.data.inputs import as_jax_float, column_names, in_order
from jnn.data.kinds import OTHER, TIME, Kind, is_table, read_table
from jnn.data.layout import Layout, read_layout
from jnn.data.scaling import Scale, Scaler, Table
from jnn.data.tails import Tails, Targets

DAY = 86_400.0
CYCLES = {"day": DAY, "week": 7 * DAY, "year": 365.2425 * DAY}
REACH = 1e6  # Deviations. Farther inputs stop here, so that no unit overflows.


@built_in("Marks")
class Marks(NamedTuple):
    """Inputs that say whether a column holds a certain code; or, for the code NaN, nothing."""

    columns: Int[np.ndarray, " marks"]
    codes: Float[np.ndarray, " marks"]

    def apply(self, table: Table) -> Bool[np.ndarray, "rows marks"]:
        """Whether each mark is on."""
        cells = table[:, self.columns]
        return (cells == self.codes) | (np.isnan(cells) & np.isnan(self.codes))


@built_in("Cycles")
class Cycles(NamedTuple):
    """The sine and the cosine of times' places in the day, the week or the year."""

    columns: Int[np.ndarray, " cycles"]
    periods: Float[np.ndarray, " cycles"]

    def apply(self, table: Table) -> Float[np.ndarray, "rows waves"]:
        """All the sines, then all the cosines. A missing time has zeros."""
        angles = 2 * np.pi * (table[:, self.columns] / self.periods % 1)
        return np.nan_to_num(np.hstack([np.sin(angles), np.cos(angles)]))


@built_in("Columns")
class Columns(NamedTuple):
    """The columns of the table that a network was fitted on. It stands where `Inputs` does.

    The network's inputs are the columns of numbers and times in order, then the cycles, then
    the marks. So a table of numbers without gaps has one input for each column.
    """

    names: tuple[str, ...] | None
    kinds: tuple[Kind, ...]
    measured: Int[np.ndarray, " measured"]  # The columns of numbers and times.
    typical: Float[np.ndarray, " measured"]  # What stands in for a missing value.
    limits: Float[np.ndarray, "2 measured"]  # The least and the greatest in training.
    tails: Tails
    cycles: Cycles
    marks: Marks
    scaler: Scaler
    reach: float

    @staticmethod
    def learn(
        names: tuple[str, ...] | None,
        kinds: tuple[Kind, ...],
        table: Table,
        weight: Float[np.ndarray, " rows"],
        targets: Targets,
        scale: Scale,
    ) -> "Columns":
        """Learn from training rows. Their `targets` only decide which tails are drawn in."""
        measured = np.flatnonzero([kind.name != "category" for kind in kinds])
        gaps = np.isnan(table)
        whole = np.count_nonzero(gaps, axis=0)[measured] == 0
        values, typical = _among(table, measured), np.zeros(len(measured))
        for index in np.flatnonzero(~whole):
            present = values[~gaps[:, measured[index]], index]
            typical[index] = np.median(present) if len(present) else 0
        values = _filled(values, typical)
        typical[whole] = np.median(values[:: len(values) // 2000 + 1], axis=0)[whole]
        tails = Tails.learn(values, targets if scale == "auto" else None)
        cycles, marks = _cycles(kinds, table), _marks(kinds, table)
        scaler = Scaler.learn(tails.apply(values), scale, weight)
        # Dividing by a rare mark's deviation would make its few rows outliers.
        on = weight @ marks.apply(table) / weight.sum() * (scale is not None)
        waves, ones = np.zeros(2 * len(cycles.columns)), np.ones(len(on))
        scaler = Scaler(
            np.concatenate([scaler.offset, waves, on]),
            np.concatenate([scaler.spread, waves + 1, ones if scale is None else ones / 2]),
        )
        if not len(scaler.offset):
            raise ValueError("x has nothing to learn from: no category occurs twice.")
        limits = np.stack([values.min(axis=0), values.max(axis=0)])
        reach = REACH if scale else np.inf
        return Columns(names, kinds, measured, typical, limits, tails, cycles, marks, scaler, reach)

    @property
    def labels(self) -> list[Any]:
        """The columns' names, or their numbers if they had none."""
        return list(self.names or range(len(self.kinds)))

    @property
    def sources(self) -> Int[np.ndarray, " inputs"]:
        """The column that each of the network's inputs comes from."""
        return np.concatenate([self.measured, *[self.cycles.columns] * 2, self.marks.columns])

    @property
    def input_names(self) -> list[Any]:
        """A name for each of the network's inputs."""
        labels, periods = self.labels, {period: name for name, period in CYCLES.items()}
        waves = [
            f"{labels[column]}: {wave} of the {periods[period]}"
            for wave in ("sine", "cosine")
            for column, period in zip(*self.cycles, strict=True)
        ]
        marks = [
            f"{labels[j]}: {'missing' if np.isnan(code) else self.kinds[j].levels[int(code)]}"
            for j, code in zip(*self.marks, strict=True)
        ]
        return [*(labels[column] for column in self.measured), *waves, *marks]

    def read(self, x: Any, mask: Any = None) -> tuple[Table, Layout]:
        """Check new rows against these columns. A frame's columns are matched by name."""
        if mask is not None or not is_table(x):
            read_layout(x, mask)  # It names most mistakes.
            raise ValueError("The network was fitted on x of shape (rows, inputs), and needs that.")
        x = in_order(x, self.names)
        table, _ = read_table(x, self.names or column_names(x), self.kinds)
        return table, Layout(len(table))

    def encode(self, table: Table) -> Float[np.ndarray, "rows inputs"]:
        """Scale in float64, and only then round to JAX's float type."""
        inputs = self.tails.apply(_filled(_among(table, self.measured), self.typical))
        if len(self.scaler.offset) > len(self.measured):
            inputs = np.hstack([inputs, self.cycles.apply(table), self.marks.apply(table)])
        with np.errstate(over="ignore"):
            return as_jax_float(self.scaler.apply(inputs), self.reach)

    def outside(self, table: Table) -> Bool[np.ndarray, "rows columns"]:
        """Which cells are beyond the training range, of a rare or new category, or a new gap."""
        values, outside = table[:, self.measured], np.ones(table.shape, bool)
        outside[:, self.measured] = ~((values >= self.limits[0]) & (values <= self.limits[1]))
        for column, known in zip(self.marks.columns, self.marks.apply(table).T, strict=True):
            outside[:, column] &= ~known
        # Every value of a column of names is new, and the network ignores them all.
        return outside & np.isin(np.arange(len(self.kinds)), self.sources)


def _among(table: Table, columns: Int[np.ndarray, " some"]) -> Table:
    return table if len(columns) == table.shape[1] else table[:, columns]


def _filled(values: Table, typical: Float[np.ndarray, " columns"]) -> Table:
    gaps = np.isnan(values)
    return np.where(gaps, typical, values) if gaps.any() else values


def _marks(kinds: tuple[Kind, ...], table: Table) -> Marks:
    gaps = np.count_nonzero(np.isnan(table), axis=0) > 0
    found = [
        (column, code)
        for column, kind in enumerate(kinds)
        for code in (np.unique(table[:, column]) if kind.levels else [np.nan] * int(gaps[column]))
        if code != OTHER
    ]
    columns, codes = np.reshape(found, (-1, 2)).T
    return Marks(columns.astype(int), codes.astype(float))


def _cycles(kinds: tuple[Kind, ...], table: Table) -> Cycles:
    """Those that the rows span well, and that their spacing can show."""
    found = []
    for column in np.flatnonzero([kind == TIME for kind in kinds]):
        gaps = np.diff(np.unique(table[~np.isnan(table[:, column]), column]))
        found += [
            (column, period)
            for period in CYCLES.values()
            if gaps.sum() > 1.5 * period and gaps.min() < period / 2
        ]
    columns, periods = np.reshape(found, (-1, 2)).T
    return Cycles(columns.astype(int), periods.astype(float))
