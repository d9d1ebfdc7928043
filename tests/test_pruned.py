"""Pruned cascade-correlation."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jnn
from jnn.cascade import Stopping, advance, begin, default, pruned
from jnn.cascade.criteria import cmsep
from jnn.cascade.pruning import _remove_in_turn
from tests.helpers import assert_same, rmse


@pytest.fixture(scope="module")
def noisy():
    random = np.random.default_rng(0)
    x = pd.DataFrame(random.normal(size=(900, 8)), columns=["a", "b", *"stuvwx"])
    y = np.tanh(2 * x.a) + np.abs(x.b) + 0.3 * random.normal(size=900)
    return x[:400], y[:400], x[400:], y[400:]


@jax.jit
def removed(weights, features, target):
    def measure(net, _, count):
        return jnp.sum((net - target) ** 2) + count

    return _remove_in_turn(weights, features, measure, jnp.int32(weights.size))


@given(st.integers(0, 999))
def test_removals_match_a_plain_loop(seed):
    random = np.random.default_rng(seed)
    weights, features, target = (random.normal(size=s) for s in ((2, 6), (6, 20), (2, 20)))

    def value(weights):
        return np.sum((weights @ features - target) ** 2) + np.count_nonzero(weights)

    def without(weights, index):
        return np.where(np.arange(12).reshape(2, 6) == index, 0, weights)

    expected = weights
    for index in sorted(range(12), key=lambda index: value(without(weights, index))):
        promising = index % 6 and value(without(weights, index)) < value(weights)
        if promising and value(without(expected, index)) < value(expected):
            expected = without(expected, index)
    np.testing.assert_allclose(removed(weights, features, target), expected, rtol=1e-6)


@pytest.mark.parametrize("criterion", ["held_out", "sbc", "aic", "cmsep"])
def test_the_criterion_follows_its_formula_and_ends_growth(noisy, criterion, monkeypatch):
    # Weights into a unit that has been cut off count until growth is over.
    monkeypatch.setattr("jnn.workflow.grower.without_dead_units", lambda network: network)
    x, y, x_test, y_test = noisy
    fit = jnn.grow(x, y, members=1, scale=None, recipe=pruned(criterion=criterion, patience=1))
    squares, held_out = (fit.predict(x) - y.to_numpy()) ** 2, fit.roles[0] == 2
    sse, n, p = squares[~held_out].sum(), 320, fit.n_weights
    expected = {
        "held_out": squares[held_out].mean(),
        "sbc": n * np.log(sse / n) + p * np.log(n),
        "aic": n * np.log(sse / n) + 2 * p,
        "cmsep": sse / (n - 2 * p),
    }
    values = fit.history.criterion.to_numpy()
    assert (fit.status, len(values)) == ("criterion", fit.n_units + 2)
    assert values[-2] == pytest.approx(expected[criterion], rel=1e-4)
    assert (np.diff(values[:-1]) < 0).all()
    assert rmse(fit.predict(x_test), y_test) < 0.45


def test_cmsep_keeps_rising_with_more_weights_than_it_can_divide_by():
    assert (np.diff(cmsep(1.0, 10.0, jnp.arange(12.0))) > 0).all()


def test_the_cache_stays_true_and_removed_weights_stay_out(noisy):
    x, y = noisy[0].to_numpy("f"), noisy[1].to_numpy("f")[:, None]
    recipe, step = pruned(patience=99), jax.jit(advance)
    data, held_out = jnn.Data(x[:300], y[:300]), jnn.Data(x[300:], y[300:])
    growth = step(
        begin(jnn.Cascade.empty(8, 1, 5), data, recipe, held_out),
        recipe,
        jax.random.key(0),
        Stopping(),
        0,
    )
    for size in range(1, 6):
        before = growth.latest
        growth = step(growth, recipe, jax.random.key(0), Stopping(), size)
        after = growth.latest
        np.testing.assert_array_equal(after.hidden[: size - 1], before.hidden[: size - 1])
        assert not after.output[:, : 8 + size][before.output[:, : 8 + size] == 0].any()
    assert (after.hidden[:, 1:9] == 0).any()
    for cache, rows in ((growth.training, data), (growth.validation, held_out)):
        np.testing.assert_allclose(cache.features, after.features(rows.x), atol=1e-5)


def test_the_report_names_what_was_removed(noisy, tmp_path):
    x, y, _, _ = noisy
    fit = jnn.grow(x, y, members=1, validation=None, recipe=pruned())
    table = fit.connections
    assert (~table.removed).sum() == fit.n_weights
    assert table.removed[table.source.isin(list("stuvwx"))].mean() > 0.8
    assert fit.unused_inputs
    for name in x:
        unchanged = (fit.predict(x.assign(**{name: 9.0})) == fit.predict(x)).all()
        assert unchanged == (name in fit.unused_inputs)
    jnn.save(tmp_path / "model", fit)
    loaded = jnn.load(tmp_path / "model")
    assert loaded.method == pruned()
    assert_same(loaded.predict(x), fit.predict(x))


def test_a_pruned_committee_is_smaller_and_about_as_good(noisy):
    x, y, x_test, y_test = noisy
    plain = default().replace(variety=None)
    base, small = (jnn.grow(x, y, recipe=recipe, max_units=40) for recipe in (plain, pruned()))
    assert small.n_weights < base.n_weights
    assert small.connections.removed.mean() > 0.3
    assert rmse(small.predict(x_test), y_test) < 1.05 * rmse(base.predict(x_test), y_test)


def test_impossible_settings_are_refused_by_name(noisy):
    x, y, _, _ = noisy
    with pytest.raises(ValueError, match="criterion must be one of"):
        pruned(criterion="bic")
    with pytest.raises(ValueError, match="base must be a Recipe"):
        pruned("sbc")
    with pytest.raises(ValueError, match="needs validation rows"):
        jnn.grow(x, y, validation=None, recipe=pruned(criterion="held_out"))
    with pytest.raises(ValueError, match=r"pruned\(patience"):
        jnn.grow(x, y, patience=4, recipe=pruned())
