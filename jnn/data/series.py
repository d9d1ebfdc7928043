"""Checking time series, which unlike other data may have gaps."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool

from jnn.core.registry import built_in
from jnn.data.blocks import Table
from jnn.data.inputs import column_names, in_order
from jnn.data.layout import as_array
from jnn.data.numbers import finite_numbers, missing
from jnn.data.scaling import Scaler

MAX_STEPS = 1_000_000
MAX_COLUMNS = 64


def read_series(name: str, series: Any) -> Table:
    """A column for each series, with NaN in its gaps."""
    index = getattr(series, "index", None)
    dated = index is not None and getattr(getattr(index, "dtype", None), "kind", None) == "M"
    if dated and not (index.is_monotonic_increasing and index.is_unique):  # pyright: ignore
        raise ValueError(f"The dates of {name} must rise. Sort it, and drop any repeated date.")
    cells = as_array(name, series)
    if cells.ndim not in (1, 2) or not cells.size:
        raise ValueError(f"{name} must be (time,) or (time, columns), not shape {cells.shape}.")
    cells = cells.reshape(len(cells), -1)
    if len(cells) > MAX_STEPS or cells.shape[1] > MAX_COLUMNS:
        raise ValueError(
            f"{name} has shape {cells.shape}, over the limit of {MAX_STEPS:,} steps and "
            f"{MAX_COLUMNS} columns. Time runs down the rows."
        )
    gaps: Bool[np.ndarray, "time columns"] = missing(cells)
    cells = cells.copy()
    cells[gaps] = 0
    numbers = finite_numbers(name, cells, "step {}".format, column_names(series))
    if (empty := gaps.all(axis=0)).any():
        column = (column_names(series) or range(gaps.shape[1]))[empty.argmax()]
        raise ValueError(f"{name} has no values in column {column!r}.")
    return np.where(gaps, np.nan, numbers)


def first_complete(table: Table) -> int:
    """The step by which every column has had a value."""
    return int((~np.isnan(table)).argmax(axis=0).max(initial=0))


def held(table: Table) -> Table:
    """Each gap filled with the last value before it."""
    steps = np.where(np.isnan(table), 0, np.arange(len(table))[:, None])
    return np.take_along_axis(table, np.maximum.accumulate(steps), axis=0)


@built_in("SeriesColumns")
class SeriesColumns(NamedTuple):
    """The names, the shape of one step, and the scaling of some series."""

    names: tuple[str, ...] | None
    shape: tuple[int, ...]
    scaler: Scaler

    @staticmethod
    def learn(series: Any, training: Table) -> "SeriesColumns":
        """Scale by the `training` steps of `series` alone."""
        return SeriesColumns(column_names(series), np.shape(series)[1:], Scaler.learn(training))

    def read(self, name: str, series: Any) -> Table:
        """Check and scale other steps of the same series."""
        table = read_series(name, in_order(series, self.names))
        if table.shape[1] != len(self.scaler.offset):
            raise ValueError(
                f"{name} has {table.shape[1]} columns, but the forecaster was fitted on "
                f"{len(self.scaler.offset)}."
            )
        return self.scaler.apply(table)

    def restored(self, scaled: np.ndarray) -> np.ndarray:
        """Values in the user's units, with each step shaped as the user's were."""
        return self.scaler.invert(scaled).reshape(*scaled.shape[:-1], *self.shape)
