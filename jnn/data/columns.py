"""From a table's real columns, with their categories, gaps, tails and times, to inputs."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jnn.core.registry import built_in
from jnn.data.blocks import Table, View, by_blocks, extremes, spans
from jnn.data.inputs import as_jax_float, column_names, in_order
from jnn.data.kinds import OTHER, TIME, Kind, is_table, read_table
from jnn.data.layout import Layout, read_layout
from jnn.data.scaling import Scale, Scaler
from jnn.data.tails import Rows, Tails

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

    def scaler(self, table: View, scale: Scale, weight: Float[np.ndarray, " rows"]) -> Scaler:
        """Centre the marks. Dividing by a rare one's deviation would make its rows outliers."""
        if scale is None or not len(self.columns):
            return Scaler.identity(len(self.columns))
        on = np.sum([weight[span] @ self.apply(table[span]) for span in spans(table)], axis=0)
        return Scaler(on / weight.sum(), np.full(len(self.columns), 0.5))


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
        table: View,
        weight: Float[np.ndarray, " rows"],
        targets: Rows,
        scale: Scale,
    ) -> "Columns":
        """Learn from training rows. Their `targets` only decide which tails are drawn in."""
        measured = np.flatnonzero([kind.name != "category" for kind in kinds])
        limits = extremes(table)
        gappy = np.isnan(limits[0])
        limits = _among(limits, measured)
        typical = _medians(_among(table[:: len(table) // 2000 + 1], measured))
        for index in np.flatnonzero(gappy[measured]):
            present = _present(table.column(int(measured[index])))
            present = present if len(present) else np.zeros(1)
            typical[index], limits[:, index] = np.median(present), (present.min(), present.max())

        def values(rows: Any) -> Table:
            return _filled(_among(table[rows], measured), typical)

        tails = Tails.learn(len(table), values, limits, targets if scale == "auto" else None)
        cycles, marks = _cycles(kinds, table), _marks(kinds, table, gappy)
        blocks = ((span, tails.apply(values(span))) for span in spans(table))
        scaler = Scaler.of_blocks(blocks, tails.apply(limits), scale, weight)
        waves = Scaler.identity(2 * len(cycles.columns))
        parts = zip(scaler, waves, marks.scaler(table, scale, weight), strict=True)
        scaler = Scaler(*map(np.concatenate, parts))
        if not len(scaler.offset):
            raise ValueError("x has nothing to learn from: no category occurs twice.")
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
        """`view`, as one array."""
        table, layout = self.view(x, mask)
        return table[:], layout

    def view(self, x: Any, mask: Any = None) -> tuple[View, Layout]:
        """Check new rows against these columns. A frame's columns are matched by name."""
        if mask is not None or not is_table(x):
            read_layout(x, mask)  # It names most mistakes.
            raise ValueError("The network was fitted on x of shape (rows, inputs), and needs that.")
        x = in_order(x, self.names)
        table, _ = read_table(x, self.names or column_names(x), self.kinds)
        return table, Layout(len(table))

    def encode(self, table: Table | View) -> Float[np.ndarray, "rows inputs"]:
        """Scale in float64, and only then round to JAX's float type."""
        return by_blocks(self._encode, table)

    def _encode(self, table: Table) -> Float[np.ndarray, "rows inputs"]:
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


def _present(column: Float[np.ndarray, " rows"]) -> Float[np.ndarray, " fewer"]:
    return column[~np.isnan(column)]


def _medians(values: Table) -> Float[np.ndarray, " columns"]:
    """`np.median`, whose overhead is a tenth of the time that a small table takes."""
    ordered = np.sort(values, axis=0)
    return ordered[(len(values) - 1) // 2] / 2 + ordered[len(values) // 2] / 2


def _pairs(found: list[tuple[Any, float]]) -> tuple[np.ndarray, np.ndarray]:
    return np.array([a for a, _ in found], int), np.array([b for _, b in found], float)


def _marks(kinds: tuple[Kind, ...], table: View, gappy: Bool[np.ndarray, " columns"]) -> Marks:
    found = []
    for column, kind in enumerate(kinds):
        codes = np.unique(table.column(column)) if kind.levels else [np.nan] * int(gappy[column])
        found += [(column, code) for code in codes if code != OTHER]
    return Marks(*_pairs(found))


def _cycles(kinds: tuple[Kind, ...], table: View) -> Cycles:
    """Those that the rows span well, and that their spacing can show."""
    found = []
    for column in (column for column, kind in enumerate(kinds) if kind == TIME):
        gaps = np.diff(np.unique(_present(table.column(column))))
        found += [
            (column, period)
            for period in CYCLES.values()
            if gaps.sum() > 1.5 * period and gaps.min() < period / 2
        ]
    return Cycles(*_pairs(found))
