"""`jnn.grow` on regressions."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import jnn
from jnn.workflow import grower
from tests.helpers import assert_same, rmse


@pytest.fixture(scope="module")
def committee(table):
    return jnn.grow(*table[:2], key=jax.random.key(0), max_units=40)


def one(x, y, **settings):
    return jnn.grow(x, y, **{"members": 1, "max_units": 40, **settings})


def test_the_committee_predicts_in_the_users_units_and_beats_its_members(table, committee):
    _, _, x, y = table
    predicted = committee.predict(x)
    scaled, targets = committee.encoding.inputs.encode(x), committee.encoding.targets
    members = [targets.decode(np.asarray(member.batch(scaled))) for member in committee.members]
    assert predicted.shape == y.shape
    np.testing.assert_allclose(predicted, committee.model.shares @ members, atol=1e-5)
    assert rmse(predicted, y) < min(0.1, *(rmse(member, y) for member in members))


def test_the_validation_error_is_out_of_fold(table, committee):
    x, y, _, _ = table
    scaled, targets = committee.encoding.inputs.encode(x), committee.encoding.targets
    members = [targets.decode(np.asarray(member.batch(scaled))) for member in committee.members]
    held_out = committee.roles == 2
    assert (held_out.sum(axis=0) == 2).all()
    out_of_fold = np.average(members, axis=0, weights=held_out * committee.model.shares[:, None])
    assert committee.validation_error == pytest.approx(rmse(out_of_fold, y) ** 2, rel=1e-3)


def test_the_history_describes_each_unit(table):
    x, y, _, _ = table
    fit = one(x, 100 * y)
    history, training = fit.history, fit.roles[0] == 1
    kept = history[history.kept].iloc[-1]
    assert list(history.units) == list(range(len(history)))
    assert kept.units == fit.n_units
    for column, rows in {"training_error": training, "validation_error": ~training}.items():
        assert kept[column] == pytest.approx(rmse(fit.predict(x[rows]), 100 * y[rows]) ** 2, 1e-3)
    assert kept.validation_error == fit.validation_error < 1.002 * history.validation_error.min()
    assert (history.candidate_epochs[1:] > 0).all()
    assert history.activation[1:].str.len().min() > 0
    layers = history.layer[1 : fit.n_units + 1].to_numpy()
    assert fit.n_weights == (layers[:, None] > layers).sum() + 5 * fit.n_units + 4


def test_the_seed_decides_the_result(table, committee):
    x, y, _, _ = table
    for same in (0, jax.random.PRNGKey(0)):
        assert_same(jnn.grow(x, y, key=same, max_units=40).model, committee.model)
    assert (jnn.grow(x, y, key=1, max_units=40).predict(x) != committee.predict(x)).any()


def test_chunk_sizes_do_not_change_the_result(table, committee, monkeypatch):
    monkeypatch.setattr(grower.Grower, "_first_chunk", lambda *_: 1)
    assert_same(jnn.grow(*table[:2], max_units=40).model, committee.model)


def test_validation_rows_take_no_part_in_scaling(table):
    x, y, _, _ = table
    split = jnn.Split(validation=np.arange(40))
    far = (np.arange(200) < 40) * 1e3
    fits = [one(x, y, validation=split), one(x + far[:, None], y + far, validation=split)]
    assert_same(*(fit.encoding[:2] for fit in fits))
    np.testing.assert_allclose(fits[1].encoding.inputs.scaler.offset, x[40:].mean(axis=0))


@pytest.mark.parametrize(("factor", "shift"), [(1e-6, 0), (1e9, 0), (1, 1.7e9), (1e150, 0)])
def test_units_of_measurement_do_not_matter(table, factor, shift):
    x, y, x_test, y_test = table
    fit = one(x * factor + shift, y * factor + shift)
    assert rmse((fit.predict(x_test * factor + shift) - shift) / factor, y_test) < 0.2


def test_several_outputs_on_different_scales(table):
    x, y, x_test, y_test = table
    fit = one(x, np.c_[1e6 * y, x[:, 0] ** 2], validation=None, max_units=12)
    predicted = fit.predict(x_test)
    assert rmse(predicted[:, 0] / 1e6, y_test) < 0.2
    assert rmse(predicted[:, 1], x_test[:, 0] ** 2) < 0.1


def test_predictions_are_shaped_as_y_was(table):
    x, y, _, _ = table
    fit = one(x.tolist(), y[:, None])
    for rows in (0, 1, 9, 5000):
        assert fit.predict(np.ones((rows, 3))).shape == (rows, 1)
    many = np.tile(x, (25, 1))
    np.testing.assert_allclose(fit.predict(many)[-200:], fit.predict(x), atol=1e-4)
    assert np.isfinite(fit.predict(np.full((1, 3), 1e300))).all()


def test_a_row_of_weight_zero_is_as_good_as_absent(table):
    x, y, _, _ = table
    more_x, more_y = np.r_[x, 50 + x[:9]], np.r_[y, np.full(9, 1e6)]
    fit = one(more_x, more_y, sample_weight=7.0 * (np.arange(209) < 200))
    assert_same(fit.model, one(x, y).model)


def test_row_weights_decide_between_conflicting_rows(table):
    x = np.tile(table[0][:100], (2, 1))
    fit = one(
        x,
        np.repeat([0, 4], 100),
        sample_weight=np.repeat([1, 3], 100),
        validation=None,
        max_units=12,
    )
    np.testing.assert_allclose(fit.predict(x), 3, atol=0.01)


def test_constant_and_duplicate_columns_just_work(table):
    x, y, x_test, y_test = table

    def widen(x, constant=0.1):
        return np.c_[x, x[:, 0], np.full(len(x), constant)]

    fit = one(widen(x), y)
    assert rmse(fit.predict(widen(x_test)), y_test) < 0.2
    assert_same(fit.predict(widen(x_test)), fit.predict(widen(x_test, 99.0)))
    nudged = widen(x_test) + np.eye(5)[3] * 0.01
    assert rmse(fit.predict(nudged), y_test) < 0.2


@pytest.mark.parametrize("slope", [2, 0])
def test_five_rows_on_a_line_give_that_line(slope):
    x = np.arange(5.0)[:, None]
    fit = jnn.grow(x, slope * x[:, 0] + 1)
    assert (fit.status, fit.n_units) == ("goal", 0)
    np.testing.assert_allclose(fit.predict([[2.5], [9]]), slope * np.array([2.5, 9]) + 1, atol=0.01)


def test_growth_does_not_pay_on_noise(table):
    x, _, x_test, _ = table
    fit = jnn.grow(x, np.random.default_rng(0).normal(size=200), max_units=40)
    assert fit.status == "validation"
    assert np.mean(fit.predict(x_test) ** 2) < 0.1


def test_the_goal_is_in_the_users_units(table):
    x, y, _, _ = table
    fit = one(x, 10 * y, validation=None, goal=2.0, max_units=12)
    errors = fit.history.training_error
    assert fit.status == "goal"
    assert errors.iloc[-1] <= 2.0 < errors.iloc[-2]


def test_max_units_zero_is_a_linear_model(table):
    x, y, _, _ = table
    fit = one(x, y, validation=None, max_units=0, recipe=jnn.cascade.default(ridge=0.0))
    design = np.c_[np.ones(200), x]
    np.testing.assert_allclose(fit.predict(x), design @ np.linalg.lstsq(design, y)[0], atol=1e-4)


def test_a_log_target(table):
    x, y, x_test, y_test = table
    fit = one(x, np.exp(5 * y), log_target=True)
    assert rmse(np.log(fit.predict(x_test)) / 5, y_test) < 0.2


def test_growing_further_keeps_the_units_and_the_scaling(table):
    x, y, x_test, y_test = table
    small = one(x, y, validation=None, max_units=3)
    larger = jnn.grow(x_test[:200], y_test[:200], start=small, max_units=12)
    np.testing.assert_array_equal(larger.model.hidden[:3, :7], small.model.hidden[:3, :7])
    assert larger.encoding.inputs is small.encoding.inputs
    assert (small.n_units, larger.n_units) == (3, 12)
    assert list(larger.history.units) == list(range(13))
    assert rmse(larger.predict(x), y) < 0.7 * rmse(small.predict(x), y)


def test_a_committee_grown_further_holds_out_the_same_rows(table):
    x, y, _, _ = table
    small = jnn.grow(x, y, max_units=2)
    larger = jnn.grow(x, y, key=5, start=small, max_units=40)
    np.testing.assert_array_equal(larger.roles, small.roles)
    assert larger.validation_error < 0.5 * small.validation_error
    with pytest.raises(ValueError, match="members=10"):
        jnn.grow(x, y, start=small, members=1)
    with pytest.raises(ValueError, match="max_units must be a whole number of at least 2"):
        jnn.grow(x, y, start=small, max_units=1)


def test_many_units_take_few_compilations(table, compiles):
    x, y, _, _ = table
    fit = one(x[:170], y[:170], validation=None, max_units=70)
    assert (fit.n_units, fit.status) == (70, "max_units")
    assert fit.history.training_error.iloc[-1] == pytest.approx(
        rmse(fit.predict(x[:170]), y[:170]) ** 2, rel=0.02
    )
    assert compiles.count("jit(grow_on)") == 2
    compiles.clear()
    one(x[:165], y[:165], validation=None, max_units=70, key=1)
    assert not compiles


def test_ctrl_c_returns_the_network_so_far(table, monkeypatch):
    x, y, _, _ = table

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(grower.Grower, "_first_chunk", lambda *_: 3)
    monkeypatch.setattr(grower.Grower, "report", interrupt)
    for members, units in ((1, 3), (10, 80)):
        fit = jnn.grow(x, y, members=members, max_units=40)
        assert (fit.status, fit.n_units) == ("interrupted", units)
        assert rmse(fit.predict(x), y) < 0.6 * y.std()


def test_divergence_stops_says_so_and_keeps_the_last_good_network(table):
    x, y, _, _ = table

    def sours(residual):
        score = jnn.cascade.projected(residual)
        return lambda values: score(values) * jnp.where(residual.fan_in < 6, 1, jnp.nan)

    with pytest.warns(RuntimeWarning, match="non-finite"):
        fit = one(x, y, validation=None, recipe=jnn.cascade.default().replace(score=sours))
    assert (fit.status, fit.n_units) == ("diverged", 2)
    assert rmse(fit.predict(x), y) ** 2 == pytest.approx(fit.history.training_error[2], rel=1e-3)


def test_progress_goes_to_standard_error_when_asked(table, capsys):
    one(*table[:2])
    assert capsys.readouterr() == ("", "")
    one(*table[:2], progress=True)
    out, err = capsys.readouterr()
    assert not out
    assert "training error" in err


def test_a_frames_columns_are_matched_by_name(table):
    x, y, _, _ = table
    frame = pd.DataFrame(x, columns=["a", "b", "c"])
    fit = one(frame, pd.Series(y))
    assert_same(fit.predict(frame.assign(note="text")[["note", "c", "a", "b"]]), fit.predict(x))
    with pytest.raises(ValueError, match=r"lacks columns .*\['b'\]"):
        fit.predict(frame[["a", "c"]])
    with pytest.raises(ValueError, match="fitted on 3 input columns, but x has 2"):
        fit.predict(x[:, :2])
    with pytest.raises(ValueError, match="This is a regression"):
        fit.predict_proba(x)
