"""What `jnn.forecast` returns."""

import dataclasses
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jnn.core.registry import Saveable, built_in
from jnn.core.settings import check_count, check_number
from jnn.data.blocks import Table
from jnn.data.series import SeriesColumns, first_complete
from jnn.workflow.fit import Fit
from jnn.workflow.hybrid import Forecasts, Hybrid, Origins

if TYPE_CHECKING:
    import pandas as pd

MAX_HORIZON = 10_000


@built_in("Blend")
class Blend(NamedTuple):
    """The linear forecast, moved towards the hybrid one by each series' `share`."""

    linear: Hybrid
    hybrid: Hybrid
    share: Float[np.ndarray, " series"]

    @property
    def window(self) -> int:
        """The steps that a forecast needs."""
        return max(self.linear.window, self.hybrid.window if self.share.any() else 0)

    def forecasts(self, table: Table, origins: Origins, horizon: int) -> Forecasts:
        """The forecasts from each origin."""
        linear = self.linear.forecasts(table, origins, horizon)
        if not self.share.any():
            return linear
        return linear + self.share * (self.hybrid.forecasts(table, origins, horizon) - linear)


def joined(series: Table, inputs: Table) -> Table:
    """The table whose row t has the series at step t and the extra inputs for step t + 1."""
    table = np.full((max(len(series), len(inputs)), series.shape[1] + inputs.shape[1]), np.nan)
    table[: len(series), : series.shape[1]] = series
    table[: len(inputs) - 1, series.shape[1] :] = inputs[1:]
    return table


@built_in("Forecaster")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Forecaster(Saveable):
    """Forecasts for any horizon, in the user's units.

    Attributes:
        model: The linear forecast and the network, on scaled values.
        series: The series' names and scaling.
        inputs: Those of the extra inputs, if there are any.
        errors: For "forecaster", "linear" and "persistence", the scaled errors in the backtest:
            (origins, horizon, series), with NaN where the truth is unknown.
        table: For a model from the command line, how its table was read: a `Schema` as JSON.
    """

    model: Blend
    series: SeriesColumns
    inputs: SeriesColumns | None
    errors: dict[str, Forecasts]
    table: str | None = dataclasses.field(default=None, kw_only=True)

    @property
    def window(self) -> int:
        """The fewest steps of the past that a forecast needs."""
        return self.model.window

    @property
    def network(self) -> Fit | None:
        """The network's own fit, to the linear forecast's errors."""
        correction = self.model.hybrid.correction
        return correction and correction.fit

    @property
    def network_share(self) -> Any:
        """How much of the network's correction is kept, from 0 to 1, for each series."""
        return self.model.share.reshape(self.series.shape)[()]

    @property
    def backtest(self) -> "pd.DataFrame":
        """The RMSE at each horizon beside the two baselines', on steps that nothing had seen."""
        import pandas as pd  # Slow to import.

        spread = self.series.scaler.spread
        columns = {name: (_rms(errors) * spread).T.ravel() for name, errors in self.errors.items()}
        horizons = np.arange(self.errors["linear"].shape[1]) + 1
        table = pd.DataFrame({"horizon": np.tile(horizons, len(spread)), **columns})
        if self.series.shape:
            names = self.series.names or range(len(spread))
            table.insert(0, "series", np.repeat(names, len(horizons)))
        return table

    def predict(self, past: Any, horizon: int = 1, *, inputs: Any = None) -> np.ndarray:
        """The `horizon` steps after `past`. Extra `inputs` must cover both."""
        table, steps = self._table("past", past, inputs, horizon)
        return self.series.restored(self.model.forecasts(table, np.array([steps]), horizon)[0])

    def interval(
        self, past: Any, horizon: int = 1, *, level: float = 0.9, inputs: Any = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Bounds around `predict` that held this share of the backtest's values.

        Beyond the backtest's horizon they widen as the linear forecast's errors would.
        """
        check_number("level", level, 0, 1, strict=True)
        forecast, errors = self.predict(past, horizon, inputs=inputs), self.errors["forecaster"]
        spread = _rms(errors)
        # One horizon has too few errors to show a tail, so all are pooled in units of their own.
        sizes = np.abs(errors) / np.where(spread > 0, spread, 1)
        factor = np.nanquantile(sizes, min(level * (1 + 1 / len(errors)), 1), axis=(0, 1))
        growth = self.model.linear.linear.growth(max(horizon, len(spread)))[len(spread) - 1 :]
        spread = np.vstack([spread[:-1], spread[-1] * growth / growth[0]])[:horizon]
        reach = (factor * spread * self.series.scaler.spread).reshape(forecast.shape)
        return forecast - reach, forecast + reach

    def rolling(
        self, series: Any, horizon: int = 1, *, start: int, inputs: Any = None
    ) -> np.ndarray:
        """`predict(series[:t], horizon)` for each t from `start` to `len(series)`, at once."""
        table, steps = self._table("series", series, inputs, horizon)
        skipped = len(series) - steps
        check_count("start", start, skipped + self.window, len(series))
        origins = np.arange(start - skipped, steps + 1)
        return self.series.restored(self.model.forecasts(table, origins, horizon))

    def __repr__(self) -> str:
        ratios = {name: _rms(errors).mean() for name, errors in self.errors.items()}
        figures = ", ".join(f"{name} {error:.3g}" for name, error in ratios.items())
        return (
            f"<Forecaster: window {self.window}, network's share {self.model.share.mean():.2f}; "
            f"backtest RMSE in deviations: {figures}>"
        )

    def _table(self, name: str, past: Any, inputs: Any, horizon: int) -> tuple[Table, int]:
        """The scaled table from the first complete step on, and how many steps are the past's."""
        check_count("horizon", horizon, 1, MAX_HORIZON)
        if (inputs is None) != (self.inputs is None):
            kind = "without" if self.inputs is None else "with"
            raise ValueError(f"The forecaster was fitted {kind} inputs=, and needs the same here.")
        series = self.series.read(name, past)
        extra = np.empty((len(series), 0))
        if self.inputs is not None:
            extra = self.inputs.read("inputs", inputs)
            if len(extra) != len(series) + horizon:
                raise ValueError(
                    f"inputs must cover the {len(series)} steps of {name} and the {horizon} to "
                    f"come, but has {len(extra)}."
                )
        table = joined(series, extra)
        first = first_complete(table)
        if len(series) - first < self.window:
            raise ValueError(
                f"{name} is too short: it has {max(len(series) - first, 0)} steps, and the "
                f"forecaster's window is {self.window}."
            )
        return table[first:], len(series) - first


def _rms(errors: Forecasts) -> Float[np.ndarray, "horizon series"]:
    return np.sqrt(np.nanmean(errors**2, axis=0))
