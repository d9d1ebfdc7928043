"""A linear forecast, and a recurrent network that forecasts its errors."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jnn.core.registry import built_in
from jnn.data.blocks import Table
from jnn.data.splits import Split
from jnn.series.autoregression import Autoregression, changes
from jnn.workflow.fit import Fit

Origins = Int[np.ndarray, " origins"]  # For each forecast, how many steps are known.
Forecasts = Float[np.ndarray, "origins horizon series"]

CELLS = 2**22  # The most numbers in the buffer of forecasts that are made together.
TAPS = 8  # Rows read at once. A network learns a delay from few steps much better this way.


@built_in("Correction")
class Correction(NamedTuple):
    """A network for a linear forecast's next error."""

    fit: Fit
    differenced: Bool[np.ndarray, " series"]
    context: int  # The steps that it reads before its first forecast.
    bounds: Float[np.ndarray, "2 features"]  # Of its inputs in training: it knows nothing beyond.


def _features(
    rows: np.ndarray, errors: np.ndarray, differenced: np.ndarray, window: int, steps: np.ndarray
) -> np.ndarray:
    """What the network reads at `steps`: the error, and a few rows across the linear window."""
    taps = max(min(TAPS, 4 * TAPS // rows.shape[-1], window - 1), 1)
    lagged = np.maximum(steps[:, None] - np.arange(taps) * ((window - 1) // taps), 1)
    read = changes(rows.take(np.stack([lagged - 1, lagged], axis=-1), axis=-2), differenced)
    return np.concatenate([read.reshape(*read.shape[:-3], -1), errors[..., steps, :]], axis=-1)


@built_in("Hybrid")
class Hybrid(NamedTuple):
    """Forecasts step by step, each from the forecasts before it."""

    linear: Autoregression
    correction: Correction | None = None

    @property
    def window(self) -> int:
        """The steps that a forecast needs."""
        return self.linear.window + (self.correction.context if self.correction else 0)

    def forecasts(self, table: Table, origins: Origins, horizon: int) -> Forecasts:
        """The forecasts from each origin. The table's later rows only supply the extra inputs."""
        series, steps = len(self.linear.intercept), np.arange(-self.window, horizon)
        whole = self.linear.filled(table)
        blocks = -(-len(origins) * len(steps) * table.shape[1] * TAPS // CELLS)
        parts = [
            self._continued(whole.take(some[:, None] + steps, axis=0, mode="clip"))
            for some in np.array_split(origins, min(blocks, len(origins)))
        ]
        return np.concatenate([part[:, self.window :, :series] for part in parts])

    def _continued(self, rows: Float[np.ndarray, "origins time columns"]) -> np.ndarray:
        series, network, state = len(self.linear.intercept), self.correction, None
        errors = np.zeros((*rows.shape[:2], series))
        errors[:, : self.window] = self.linear.errors(rows[:, : self.window])
        for step in range(self.window, rows.shape[1]):
            if network is not None:
                unread = np.arange(step - (network.context if state is None else 1), step)
                x = _features(rows, errors, network.differenced, self.linear.window, unread)
                forecasts, state = network.fit.stream(x.clip(*network.bounds), state)
                errors[:, step] = forecasts[:, -1]
            rows[:, step, :series] = self.linear(rows[:, :step]) + errors[:, step]
        return rows


def learn_correction(
    fitter: Callable[..., Fit],
    linear: Autoregression,
    differenced: Bool[np.ndarray, " series"],
    table: Table,
    training: int,
    context: int,
) -> Correction:
    """Fit to the errors in the first `training` steps of `table`, and validate on the others."""
    whole = linear.filled(table)
    errors = linear.errors(whole)
    step = np.arange(2, len(table))  # The step that each row of x and y is for.
    x, y = _features(whole, errors, differenced, linear.window, step - 1), errors[step]
    bounds = np.stack([x[: training - 2].min(axis=0), x[: training - 2].max(axis=0)])
    usable = (step >= linear.window) & ~np.isnan(table[2:, : len(differenced)]).any(axis=1)

    # Each window spends its first half on filling the network's memory.
    ends = [
        np.arange(last, first, -max(context // 2, 1))
        for first, last in ((context, training - 2), (training - 2, len(x)))
    ]
    index = np.concatenate(ends)[:, None] + np.arange(-2 * context, 0)
    validates = np.arange(len(index)) >= len(ends[0])
    own = (index >= training - 2) == validates[:, None]
    weight = usable[index] & own & (index >= context - 1) & (np.arange(2 * context) >= context - 1)
    fit = fitter(
        x.clip(*bounds)[index],
        y[index],
        mask=index >= 0,
        sample_weight=weight,
        validation=Split(validates),
        task="regression",
    )
    return Correction(fit, differenced, context, bounds)
