"""Awkward tables, at default settings."""

import numpy as np
import pytest
from sklearn.metrics import log_loss, r2_score

import jnn
from jnn.estimators import CascadeClassifier, CascadeRegressor, MLPClassifier, MLPRegressor
from tests.helpers import assert_same, rmse

regressors = pytest.mark.parametrize("make", [CascadeRegressor, MLPRegressor])
classifiers = pytest.mark.parametrize("make", [CascadeClassifier, MLPClassifier])


def predicted(make, x, y, x_test):
    return make().fit(x, y).predict(x_test)


@regressors
@pytest.mark.parametrize("factor", [1e-6, 1e9])
def test_the_targets_scale_does_not_matter(make, factor, table):
    x, y, x_test, y_test = table
    assert r2_score(factor * y_test, predicted(make, x, factor * y, x_test)) > 0.98


@regressors
def test_two_targets_a_million_apart_both_fit(make, table):
    x, y, x_test, y_test = table
    found = predicted(make, x, np.c_[y, 1e6 * x[:, 2] ** 2], x_test)
    scores = r2_score(np.c_[y_test, 1e6 * x_test[:, 2] ** 2], found, multioutput="raw_values")
    assert scores.min() > 0.95


@regressors
def test_a_signal_survives_a_large_offset_and_mixed_scales(make, table):
    x, y, x_test, y_test = table
    moved = [part * [3, 1e-9, 1e9] + [1.7e9, 0, 0] for part in (x, x_test)]
    assert r2_score(y_test, predicted(make, moved[0], y, moved[1])) > 0.98


@regressors
@pytest.mark.parametrize("seed", range(3))
def test_noise_is_not_fitted(make, seed, table):
    y = np.random.default_rng(seed).normal(size=700)
    assert r2_score(y[200:], predicted(make, table[0], y[:200], table[2])) > -0.1


@regressors
@pytest.mark.parametrize(
    "spread", [lambda x: x, lambda x: np.exp(3 * x) ** 2], ids=["even", "tail"]
)
def test_a_plane_is_found(make, spread, table):
    x, x_test, slopes = spread(table[0]), spread(table[2]), [3, -2, 0.5]
    assert r2_score(x_test @ slopes, predicted(make, x, x @ slopes, x_test)) > 0.999


@regressors
def test_a_constant_is_that_constant(make, table):
    assert (predicted(make, table[0], np.full(200, 4.2), 100 * table[2]) == 4.2).all()


@regressors
def test_five_rows_on_a_line_give_that_line(make):
    x, between = np.arange(5.0)[:, None], np.linspace(0, 4, 17)[:, None]
    found = predicted(make, x, 2 * x[:, 0] + 1, between)
    np.testing.assert_allclose(found, 2 * between[:, 0] + 1, atol=0.05)


@regressors
def test_one_wild_cell_does_not_spoil_its_column(make, table):
    x, y, x_test, y_test = table
    x = x.copy()
    x[5, 0] = 1e8
    assert r2_score(y_test, predicted(make, x, y, x_test)) > 0.9


@regressors
def test_far_off_inputs_get_finite_answers(make, table):
    far = np.array([[1e300, -1e300, 1e300], [-1e30, 0, 0]])
    assert np.isfinite(predicted(make, *table[:2], far)).all()


@classifiers
def test_a_class_with_one_member_and_a_rare_one_fit(make, table):
    x = table[2]
    y = np.where(x[:, 0] > 0.96, "rare", np.where(x[:, 1] > 0, "up", "down"))
    y[0] = "only"
    model = make().fit(x, y)
    assert model.classes_.tolist() == ["down", "only", "rare", "up"]
    assert model.score(x, y) > 0.96
    assert model.predict_proba(x)[y == "rare", 2].mean() > 0.2


def test_more_columns_than_rows_fit():
    x = np.random.default_rng(0).normal(size=(400, 150))
    assert r2_score(x[100:, 0], jnn.grow(x[:100], x[:100, 0]).predict(x[100:])) > 0.9


def test_the_data_chooses_between_ramps_and_raw_inputs(table):
    x, x_test = table[2], table[0]

    def stairs(x):
        return np.floor(2 * x[:, 0]) % 2 + np.floor(2.5 * x[:, 1]) % 2

    stepped, smooth = jnn.grow(x, stairs(x)), jnn.grow(x, table[3])
    assert stepped.model.shares[5:].sum() > 0.7 > 0.3 > smooth.model.shares[5:].sum()
    raw = jnn.cascade.default().replace(variety=jnn.cascade.Variety(ramps=False))
    errors = [
        rmse(f.predict(x_test), stairs(x_test))
        for f in (stepped, jnn.grow(x, stairs(x), recipe=raw))
    ]
    assert errors[0] < 0.8 * errors[1]


@pytest.mark.parametrize(
    "fitter", [jnn.grow, lambda x, y: jnn.train(jnn.MLP((3, 8, 2), key=0), x, y)]
)
def test_intervals_cover_what_they_promise(fitter):
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (6000, 3))
    y = np.c_[np.sin(3 * x[:, 0]), 1e4 * x[:, 1]] + [0.2, 500] * random.laplace(size=(6000, 2))
    fit = fitter(x[:2000], y[:2000])
    for level in (0.5, 0.9):
        low, high = fit.predict_interval(x[2000:], level)
        inside = (low <= y[2000:]) & (y[2000:] <= high)
        np.testing.assert_allclose(inside.mean(axis=0), level, atol=0.06)
    with pytest.raises(ValueError, match="needs more held-out rows"):
        fit.predict_interval(x, 0.9999)


def test_intervals_need_held_out_rows_and_follow_a_log_target(table):
    x, y = table[0], np.exp(table[1])
    with pytest.raises(ValueError, match="validation rows"):
        jnn.grow(x, y, members=1, validation=None, max_units=1).predict_interval(x)
    fit = jnn.grow(x, y, log_target=True)
    low, high = fit.predict_interval(x)
    np.testing.assert_allclose(low * high, fit.predict(x) ** 2, rtol=1e-5)


def test_probabilities_are_close_to_the_true_ones():
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (5000, 3))
    chance = 1 / (1 + np.exp(-6 * x[:, 0] * x[:, 1]))
    y = random.random(5000) < chance
    found = jnn.grow(x[:1000], y[:1000]).predict_proba(x[1000:])[:, 1]
    assert log_loss(y[1000:], found) < 1.05 * log_loss(y[1000:], chance[1000:])


def test_calibration_undoes_overconfidence():
    from jnn.data.targets import Labels
    from jnn.workflow.uncertainty import HeldOut, calibrated

    random = np.random.default_rng(0)
    odds = np.exp(random.normal(size=(20_000, 1)))
    on = 1.0 * (random.random(odds.shape) < odds / (1 + odds))
    held_out = HeldOut(odds**2 / (1 + odds**2), on, np.ones(len(on)))
    assert calibrated(Labels((), np.arange(2), False), held_out).sharpness == pytest.approx(
        0.5, 0.1
    )


@pytest.mark.parametrize("max_units", [0, 3, 21])
def test_teams_stop_at_max_units_and_grow_on(table, max_units, tmp_path):
    x, y = table[2:]
    jnn.save(tmp_path / "fit.jnn", jnn.grow(x, y, max_units=max_units))
    fit = jnn.load(tmp_path / "fit.jnn")
    assert (fit.status, fit.n_units) == ("max_units", 10 * max_units)
    assert fit.history.units.tolist() == list(range(max_units + 1)) * 10
    assert fit.history.training_error.notna().all()
    more = jnn.grow(x, y, start=fit, max_units=30)
    assert more.validation_error < fit.validation_error
    for old, new in zip(fit.members, more.members, strict=True):
        used = old.n_fixed + max_units
        assert_same(old.hidden[:max_units, :used], new.hidden[:max_units, :used])
    assert len(more.connections.query("not removed")) == more.n_weights
