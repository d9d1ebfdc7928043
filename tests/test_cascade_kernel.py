"""The growth loop as a pure function."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jnn
from jnn.cascade import Stopping, Units, advance, begin, classic, default, grow
from jnn.optim import Gradient
from tests.helpers import assert_same, numpy_cascade

KEY = jax.random.key(0)
X = np.random.default_rng(0).normal(size=(48, 2)).astype("f")
DATA = jnn.Data(X, np.sin(2 * X[:, :1]) * X[:, 1:], np.ones(48, "f"))
EMPTY = jnn.Cascade.empty(2, 1, 6)
MIXED = default(("sigmoid", "gaussian", "sine", "smooth_relu"), siblings=True)

jit_advance, jit_begin, jit_grow = jax.jit(advance), jax.jit(begin), jax.jit(grow)


@pytest.mark.parametrize("recipe", [MIXED, classic()], ids=["default", "classic"])
def test_installed_weights_never_change_and_pausing_changes_nothing(recipe):
    growth, installed = jit_begin(EMPTY, DATA, recipe), []
    for size in range(1, 7):
        growth = jit_advance(growth, recipe, KEY, Stopping(), size)
        installed.append(np.asarray(growth.latest.hidden[size - 1]))
        np.testing.assert_array_equal(growth.latest.hidden[:size], installed)
        assert np.count_nonzero(installed[-1]) >= 3
        assert not installed[-1][2 + size :].any()
    assert_same(growth, jit_advance(jit_begin(EMPTY, DATA, recipe), recipe, KEY, Stopping(), 6))


def test_the_network_the_cache_and_the_history_agree_with_numpy():
    growth = jit_grow(EMPTY, DATA, MIXED, KEY)
    network = growth.network
    expected = np.array([numpy_cascade(network, row) for row in X])
    assert jnn.Status.of(growth.status) == "max_units"
    assert len(set(network.kinds.tolist())) > 1
    np.testing.assert_allclose(network.batch(X), expected, atol=1e-4)
    np.testing.assert_allclose(jax.vmap(network)(X), expected, atol=1e-4)
    np.testing.assert_allclose(network.output @ growth.training.features, expected.T, atol=1e-4)
    error = np.mean((expected - DATA.y) ** 2)
    assert growth.history.training_error[6, 0] == pytest.approx(error, rel=1e-3)


def test_siblings_are_not_connected_and_descendants_are():
    networks = [jit_grow(EMPTY, DATA, MIXED, jax.random.key(seed)).network for seed in range(4)]
    for network in networks:
        layers = np.asarray(network.layers)
        np.testing.assert_array_equal(network.hidden[:, 3:] != 0, layers[:, None] > layers)
    assert any(1 < network.layers.max() < 6 for network in networks)


def test_rows_of_weight_zero_may_hold_nan():
    def with_tail(value):
        x, y = (np.concatenate([part[:40], np.full_like(part[40:], value)]) for part in DATA[:2])
        return jit_grow(EMPTY, jnn.Data(x, y, np.float32(np.arange(48) < 40)), MIXED, KEY).network

    assert with_tail(np.nan).n_units == 6
    assert_same(with_tail(np.nan), with_tail(7.0))


def test_vmap_over_seeds_and_settings_equals_separate_runs():
    def network(key, ridge):
        return grow(jnn.Cascade.empty(2, 1, 2), DATA, default(ridge=ridge, epochs=6), key).network

    with jax.enable_x64():
        keys, ridges = jax.random.split(KEY, 3), jnp.array([0.1, 1.0, 100.0])
        together, alone = jax.jit(jax.vmap(network))(keys, ridges), jax.jit(network)
        for index in range(3):
            expected = alone(keys[index], ridges[index]).output
            np.testing.assert_allclose(together.output[index], expected, rtol=1e-6, atol=1e-9)
    assert not np.allclose(together.output[0], together.output[1])


def test_new_numbers_in_a_recipe_do_not_recompile(compiles):
    first = jit_grow(EMPTY, DATA, classic(epochs=50), KEY)
    compiles.clear()
    second = jit_grow(EMPTY, DATA, classic(epochs=3), KEY)
    assert not compiles
    assert second.history.candidate_epochs.max() == 3 < first.history.candidate_epochs.max()
    assert classic() == classic() != classic(epochs=3)


def test_a_score_activation_and_optimiser_from_outside_the_package():
    def squared_correlation(residual):
        return lambda values: jnp.sum((residual.error @ values) ** 2) / (values @ values)

    recipe = default().replace(
        units=Units(lambda net: net / (1 + abs(net))),
        score=squared_correlation,
        search=Gradient(optax.adam(0.2), 8, 60),
    )
    errors = jit_grow(EMPTY, DATA, recipe, KEY).history.training_error[:, 0]
    assert errors[6] < 0.5 * errors[0]


def test_validation_stops_growth_and_keeps_the_best_size():
    noise = DATA._replace(y=np.random.default_rng(1).normal(size=(48, 1)).astype("f"))
    growth = jit_grow(EMPTY, DATA, default(), KEY, Stopping(patience=2), noise._replace(y=-DATA.y))
    assert jnn.Status.of(growth.status) == "validation"
    assert (growth.network.n_units, growth.latest.n_units) == (0, 2)
    assert not growth.network.hidden.any()
    error = np.mean((growth.network.batch(X) + DATA.y) ** 2)
    assert growth.history.validation_error[0, 0] == pytest.approx(float(error), rel=1e-4)


def test_a_grown_network_can_be_differentiated():
    network = jit_grow(EMPTY, DATA, MIXED, KEY).network
    step = np.array([1e-4, 0])
    slope = (numpy_cascade(network, X[0] + step) - numpy_cascade(network, X[0] - step)) / 2e-4
    assert jax.grad(lambda x: network(x)[0])(X[0])[0] == pytest.approx(slope[0], rel=1e-2)
    assert eqx.filter_grad(lambda n: n(X[0])[0])(network).output[0, 0] == 1


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: default("tahn"), "Unknown activation 'tahn'"),
        (lambda: default(()), "activations is empty"),
        (lambda: default("softmax"), "acts on a layer"),
        (lambda: default("step"), "no gradient"),
        (lambda: default(pool=0), "pool"),
        (lambda: default(("tanh", "sine"), pool=1), "cannot hold 4 kinds"),
        (lambda: default(ridge=-1), "ridge"),
        (lambda: classic(epochs=2.5), "epochs"),
    ],
)
def test_impossible_recipes_are_refused_by_name(make, cause):
    with pytest.raises(ValueError, match=cause):
        make()
