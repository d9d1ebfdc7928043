"""A forecast, and the backtest behind it."""

from typing import Any

import numpy as np
import pandas as pd

from jnn.core.settings import check_count
from jnn.data.inputs import in_order
from jnn.data.series import read_series
from jnn.plot._axes import BLUE, GREY, ORANGE, Axes, axes, expect, legend, literal, whole_ticks
from jnn.workflow.forecaster import Forecaster


def forecast(
    forecaster: Forecaster,
    past: Any,
    horizon: int = 12,
    *,
    truth: Any = None,
    level: float = 0.9,
    inputs: Any = None,
    series: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """The end of `past`, the forecast after it with its interval, and any `truth` that followed."""
    name = _name("forecast", forecaster, series) or literal(getattr(past, "name", None) or "value")
    middle = forecaster.predict(past, horizon, inputs=inputs)
    bounds = forecaster.interval(past, horizon, level=level, inputs=inputs)
    middle, low, high = (part.reshape(horizon, -1)[:, series] for part in (middle, *bounds))

    def column(label: str, values: Any) -> np.ndarray:
        return read_series(label, in_order(values, forecaster.series.names))[:, series]

    before, after = (
        column("past", past),
        None if truth is None else column("truth", truth)[:horizon],
    )
    times, dated = _times(past, horizon)
    first, future = max(len(before) - max(5 * horizon, 50), 0), times[len(before) :]
    ax = axes(ax, (7.5, 4), xlabel="" if dated else "step", ylabel=name, title="Forecast")
    ax.plot(times[first : len(before)], before[first:], color="black", linewidth=1, label="past")
    if after is not None:
        ax.plot(future[: len(after)], after, "k.", markersize=5, zorder=3, label="what followed")
    ax.plot(future, middle, color=BLUE, marker="." if horizon < 4 else "", label="forecast")
    ax.plot(times[len(before) - 1 :][:2], [before[-1], middle[0]], color=BLUE, linestyle=":")
    label = f"{100 * level:g}% interval"
    if horizon > 1:
        ax.fill_between(future, low, high, color=BLUE, alpha=0.2, linewidth=0, label=label)
    else:
        ax.vlines(future, low, high, BLUE, alpha=0.2, linewidth=6, label=label)
    if dated:
        from matplotlib.dates import ConciseDateFormatter

        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    legend(ax)
    return ax


def backtest(forecaster: Forecaster, *, series: int = 0, ax: Axes | None = None) -> Axes:
    """The RMSE by horizon on steps that nothing had seen, beside the two baselines'."""
    name, table = _name("backtest", forecaster, series), forecaster.backtest
    horizon = table["horizon"].max()
    rows = table.iloc[series * horizon :][:horizon]
    title = f"Backtest: {name}" if name else "Backtest"
    ax = axes(ax, xlabel="steps ahead", ylabel="RMSE", title=title)
    # Where no network is kept, the linear forecast's dashes lie on the forecaster's line.
    ax.plot(rows["horizon"], rows["forecaster"], "o-", color=BLUE, label="forecaster")
    ax.plot(rows["horizon"], rows["linear"], ".--", color=ORANGE, label="linear")
    ax.plot(rows["horizon"], rows["persistence"], ".:", color=GREY, label="the last value")
    ax.set_ylim(bottom=0)
    whole_ticks(ax)
    legend(ax)
    return ax


def _name(picture: str, forecaster: Forecaster, series: int) -> str:
    columns = expect(forecaster, Forecaster, picture, "the result of jnn.forecast").series
    count = len(columns.scaler.offset)
    check_count("series", series, 0, count - 1)
    return literal(columns.names[series]) if columns.names else f"series {series}" * (count > 1)


def _times(past: Any, horizon: int) -> tuple[np.ndarray, bool]:
    """A place for each past and future step: dates if the past has regular ones."""
    index = getattr(past, "index", None)
    if isinstance(index, pd.DatetimeIndex) and (step := pd.DatetimeIndex(index, freq="infer").freq):
        dates = pd.date_range(index[0], periods=len(index) + horizon, freq=step)
        return dates.tz_localize(None).to_numpy(), True
    return np.arange(len(past) + horizon), False
