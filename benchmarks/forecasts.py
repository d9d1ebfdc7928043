"""`jnn.forecast` at default settings against persistence and statsmodels' autoregression."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import jnn
from benchmarks.data import located
from benchmarks.measure import Row, clock, timed
from jnn.datasets import mackey_glass

HORIZON = 12
SHOWN = [0, 5, 11]


def _autoregression(past: np.ndarray, known: np.ndarray, origins: np.ndarray) -> np.ndarray:
    """Levels with a constant, of the order up to 60 that AIC picks."""
    from statsmodels.tsa.ar_model import ar_select_order

    order = ar_select_order(past, min(60, len(past) // 10), ic="aic")
    constant, *weights = order.model.fit().params
    rows = known[origins[:, None] + np.arange(-len(weights), 0)]
    for step in range(HORIZON):
        rows = np.column_stack([rows, constant + rows[:, step:] @ weights[::-1]])
    return rows[:, len(weights) :]


def _compared(task: str, series: np.ndarray, cut: int) -> Iterator[Row]:
    """Fit on the steps before `cut`, then forecast from every later origin without refitting."""
    origins, known = np.arange(cut, len(series) - HORIZON + 1), pd.Series(series).ffill().to_numpy()
    truth = series[origins[:, None] + np.arange(HORIZON)]

    def rmse(forecasts: np.ndarray) -> np.ndarray:
        return np.sqrt(np.nanmean((forecasts[: len(truth)] - truth) ** 2, axis=0))[SHOWN]

    def text(figures: np.ndarray) -> str:
        return ", ".join(f"{figure:.3g}" for figure in figures)

    runs = timed(jnn.forecast, [series[:cut]])
    linear, seconds = clock(partial(_autoregression, known[:cut], known, origins))
    baselines = [rmse(linear), rmse(known[origins - 1, None])]
    forecaster = runs.results[0]
    own = rmse(forecaster.rolling(series, HORIZON, start=cut))
    some = slice(None, None, -(-len(origins) // 100))
    low, high = np.swapaxes([forecaster.interval(series[:t], HORIZON) for t in origins[some]], 0, 1)
    held = ((low <= truth[some]) & (truth[some] <= high)).sum() / np.isfinite(truth[some]).sum()
    quality = (
        f"{text(own)}; over the better baseline {text(own / np.minimum(*baselines))}; "
        f"network's share {forecaster.network_share:.2f}; 90% intervals hold {held:.0%}"
    )
    yield Row(task, "jnn.forecast", quality, runs.warm, runs.compile)
    yield Row(task, "statsmodels AutoReg", text(baselines[0]), seconds, peer=True)
    yield Row(task, "persistence", text(baselines[1]))


def forecasts(directory: Path | None) -> Iterator[Row]:
    """RMSE 1, 6 and 12 steps ahead, on the last fifth of each series (sunspots: after 1920)."""
    from statsmodels.datasets import co2, sunspots

    def prices(name: str) -> np.ndarray:
        return pd.read_csv(located(directory, f"sequences/{name}-daily.csv"))["Price"].to_numpy()

    yield from _compared("Sunspots", sunspots.load_pandas().data["SUNACTIVITY"].to_numpy(), 221)
    for task, series in {
        "CO2": lambda: co2.load_pandas().data["co2"].to_numpy(),
        "Random walk": lambda: np.random.default_rng(0).normal(size=2000).cumsum(),
        "Mackey-Glass": lambda: mackey_glass(2000),
        "Mackey-Glass, every sixth step": lambda: mackey_glass(9000)[::6],
        "Brent": partial(prices, "brent"),
        "WTI": partial(prices, "wti"),
    }.items():
        values = series()
        yield from _compared(task, values, len(values) * 4 // 5)


BENCHMARKS = [forecasts]
