"""Forecasting, against processes whose best forecast is known."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

import jnn
from jnn.series import autoregression
from jnn.series.diagnosis import _dickey_fuller, longest_season, wanders
from jnn.series.support import supported_share
from tests.helpers import rmse

linear = partial(jnn.forecast, cell=None)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def logistic_map(steps):
    """Chaos that no linear forecast can follow."""
    x = [0.3]
    while len(x) < steps:
        x.append(3.9 * x[-1] * (1 - x[-1]))
    return np.array(x)


CHAOS = logistic_map(700)
CYCLE = lfilter([1], [1, -1.3, 0.6], noise(3000))


@pytest.fixture(scope="module")
def hybrid():
    return jnn.forecast(CHAOS[:600], window=4, hidden=8, horizon=2, epochs=40)


def test_a_network_is_kept_where_it_helps(hybrid):
    assert hybrid.network_share > 0.8
    first = hybrid.backtest.iloc[0]
    assert first["forecaster"] < 0.3 * min(first["linear"], first["persistence"])
    assert rmse(hybrid.rolling(CHAOS, start=600)[:-1, 0], CHAOS[600:]) < 0.3 * first["linear"]


def test_a_network_is_dropped_where_it_does_not():
    walk = noise(600).cumsum() - 1000  # Negative throughout.
    forecaster = jnn.forecast(walk, window=4, hidden=8, epochs=40)
    assert forecaster.network_share == 0
    np.testing.assert_allclose(forecaster.predict(walk, 12), walk[-1], atol=0.3)


def test_each_step_of_a_forecast_is_read_back_as_the_truth_would_be():
    alone = jnn.forecast(CHAOS[:600], window=4, hidden=8, horizon=2, epochs=40, linear=False)
    assert alone.network_share == 1
    forecast = alone.predict(CHAOS[:650], 2)
    np.testing.assert_allclose(forecast, CHAOS[650:652], atol=0.15)
    assert alone.predict([*CHAOS[:650], forecast[0]])[0] == pytest.approx(forecast[1], abs=0.02)


def test_the_recurrent_cascade_forecasts_too():
    forecaster = jnn.forecast(CHAOS, cell="cascade", window=3, horizon=1, members=1, max_units=8)
    assert forecaster.backtest["forecaster"][0] < 0.5 * forecaster.backtest["linear"][0]


@given(st.integers(20, 59), st.sets(st.integers(1, 59), max_size=10))
def test_changing_the_future_never_changes_an_earlier_forecast(hybrid, origin, gaps):
    series = CHAOS[:60].copy()
    series[list(gaps)] = np.nan
    changed = np.where(np.arange(60) < origin, series, 5.0)
    before, after = (hybrid.rolling(s, 3, start=20)[: origin - 19] for s in (series, changed))
    np.testing.assert_array_equal(before, after)
    np.testing.assert_allclose(before[-1], hybrid.predict(series[:origin], 3), atol=1e-4)


def test_the_backtests_steps_reach_nothing_that_it_judges(hybrid):
    changed = np.where(np.arange(600) < 560, CHAOS[:600], 1e6)
    other = jnn.forecast(changed, window=4, hidden=8, horizon=2, epochs=40)
    np.testing.assert_array_equal(*(f.errors["forecaster"][:49] for f in (hybrid, other)))
    persistence = hybrid.backtest["persistence"][0]
    assert persistence == pytest.approx(rmse(CHAOS[510:600], CHAOS[509:599]))


def test_a_forecaster_saves(hybrid, tmp_path):
    jnn.save(tmp_path / "forecaster.jnn", hybrid)
    loaded = jnn.load(tmp_path / "forecaster.jnn")
    np.testing.assert_array_equal(loaded.interval(CHAOS, 5), hybrid.interval(CHAOS, 5))


def test_an_autoregression_is_recovered():
    model = autoregression.fit(CYCLE[:, None], np.array([False]), 10)
    np.testing.assert_allclose(model.weights[::-1, 0, 0][:2], [1.3, -0.6], atol=0.04)
    impulse = lfilter([1], [1, -1.3, 0.6], np.arange(20) == 0)
    np.testing.assert_allclose(model.growth(20)[:, 0], np.sqrt(np.cumsum(impulse**2)), rtol=0.06)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_the_unit_root_statistic_is_statsmodels():
    tools = pytest.importorskip("statsmodels.tsa.stattools")
    expected = tools.adfuller(CYCLE[:200], maxlag=3, autolag=None)[0]
    assert _dickey_fuller(CYCLE[:200, None], 4) == pytest.approx(expected)


@pytest.mark.parametrize("period", [7, 52.2, 100])
def test_trend_and_season_are_continued_across_gaps(period):
    steps = np.arange(2100)
    truth = 1e9 + 0.05 * steps + 3 * np.sin(2 * np.pi * steps / period) ** 3
    series = truth + 0.2 * noise(2100)
    assert longest_season(series) == pytest.approx(period, rel=0.15)
    series[:3] = series[900:930] = series[1998:2000] = series[5::37] = np.nan
    assert rmse(linear(series[:2000]).predict(series[:2000], 100), truth[2000:]) < 0.35


def test_a_gap_at_every_other_step_does_not_run_away():
    series = np.where(np.arange(900) % 2, np.nan, CYCLE[:900])
    forecasts = linear(series[:700]).rolling(series, 4, start=700)[:-4]
    assert rmse(forecasts[:, 3], CYCLE[703:900]) < 1.1 * CYCLE.std()


@pytest.mark.parametrize("series", [np.full(60, 7.0), np.arange(60.0), np.arange(60.0) % 4])
def test_exact_patterns_are_continued_exactly(series):
    forecaster = linear(series[:54])
    for bound in forecaster.interval(series[:54], 6):
        np.testing.assert_allclose(bound, series[54:], atol=1e-4)


def test_intervals_hold_their_share_also_beyond_the_backtest():
    walk = noise(9000, seed=1).cumsum()
    forecaster, origins = linear(walk[:5000], horizon=4), np.arange(5000, 8980, 10)
    low, high = np.swapaxes([forecaster.interval(walk[:t], 16, level=0.8) for t in origins], 0, 1)
    truth = walk[origins[:, None] + np.arange(16)]
    np.testing.assert_allclose(((low < truth) & (truth < high)).mean(axis=0), 0.8, atol=0.08)


def test_several_series_use_each_other_and_the_extra_inputs():
    price, shocks = noise(503), noise(503, 2, seed=1)
    frame = pd.DataFrame({"sales": 2 * price + 0.01 * shocks[:, 0]})
    frame["returns"] = 0.5 * frame["sales"].shift() + 0.01 * shocks[:, 1]
    forecaster = jnn.forecast(frame[:500], inputs=price[:500], hidden=2, epochs=1)
    forecast = forecaster.predict(frame[["returns", "sales"]][:500], 3, inputs=price)
    np.testing.assert_allclose(forecast, frame[500:], atol=0.05)
    assert forecaster.backtest["series"].unique().tolist() == ["sales", "returns"]
    for inputs, message in ((None, "fitted with inputs"), (price[:500], "must cover")):
        with pytest.raises(ValueError, match=message):
            forecaster.predict(frame[:500], 3, inputs=inputs)


def test_a_correction_counts_as_far_as_it_is_right():
    signal, rest = noise(4000, 1, 3), noise(4000, 1, 3, seed=1)
    error = signal * [1, 0.5, 0] + 0.3 * rest
    np.testing.assert_allclose(supported_share(error, error - signal), [1, 0.5, 0], atol=0.03)


DATED = pd.Series(CYCLE[:100], pd.date_range("2020", periods=100))


@pytest.mark.parametrize(
    ("series", "settings", "message"),
    [
        (CYCLE[:10], {}, "series is too short"),
        (CYCLE[:100], {"window": 50}, "too short for a window of 50"),
        (CYCLE[:100], {"horizon": 40}, "too short.*horizon of 40"),
        (CYCLE, {"window": 1}, "window must be"),
        (DATED[::-1], {}, "dates of series must rise"),
        (DATED.reset_index(), {}, "not a number"),
        ([*CYCLE, np.inf], {}, "infinite value in step 3000"),
        (np.full(100, np.nan), {}, "no values"),
        (CYCLE[None], {}, "Time runs down the rows"),
        (CYCLE, {"inputs": CYCLE[1:]}, "inputs has 2999"),
        (CYCLE, {"validation": 0.5, "test": 0.5}, "no steps to train"),
        (CYCLE, {"cell": "arima"}, "cell must be"),
        (CYCLE, {"cell": None, "epochs": 5}, "does not take.*epochs"),
        (CYCLE, {"cell": "cascade", "hidden": 5}, "hidden"),
    ],
)
def test_bad_input_is_refused(series, settings, message):
    with pytest.raises(ValueError, match=message):
        jnn.forecast(series, **settings)


def test_a_past_shorter_than_the_window_is_refused(hybrid):
    assert np.isfinite(hybrid.predict(CHAOS[: hybrid.window])).all()
    with pytest.raises(ValueError, match=f"past is too short.*window is {hybrid.window}"):
        hybrid.predict(CHAOS[: hybrid.window - 1])


def test_no_long_random_walk_is_taken_to_depend_on_its_level():
    assert all(wanders(noise(600, seed=seed).cumsum(), 8) for seed in range(400))
    returning = lfilter([1], [1, -0.8], noise(600))
    assert not wanders(returning, 8)
