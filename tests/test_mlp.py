"""The multilayer perceptron and backpropagation."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.flatten_util import ravel_pytree

import jnn
from jnn.core.activations import as_activation
from jnn.training import backpropagate
from jnn.training.loop import begin, surface_of
from tests.helpers import assert_same

close = np.testing.assert_allclose


@pytest.fixture
def textbook():
    """Hagan, Demuth and Beale's 1-2-1 network."""
    return jnn.MLP((1, 2, 1), ("logsig", "purelin"), key=0).replace(
        weights=[jnp.array([[-0.27], [-0.41]]), jnp.array([[0.09, -0.17]])],
        biases=[jnp.array([-0.48, -0.13]), jnp.array([0.48])],
    )


AFTER_ONE_STEP = [-0.2651, -0.4200, 0.1709, -0.0772, -0.4751, -0.1400, 0.7322]
TARGET = 1 + np.sin(np.pi / 4)


def test_the_worked_example_by_hand(textbook):
    result = backpropagate(textbook, jnp.ones(1), jnp.array([TARGET]))
    close(result.layers.outputs[-1], [0.4463], atol=5e-5)
    close(result.sensitivities[1], -2 * (TARGET - 0.4463), atol=2e-4)
    moved = ravel_pytree(textbook)[0] - 0.1 * ravel_pytree(result.gradient)[0]
    close(moved, AFTER_ONE_STEP, atol=5e-5)


@pytest.mark.parametrize("batch_size", [None, 1])
def test_the_worked_example_through_train(textbook, batch_size):
    fit = jnn.train(
        textbook,
        [[1.0]],
        [TARGET],
        solver=jnn.optim.gd(0.1),
        epochs=1,
        batch_size=batch_size,
        scale=None,
        validation=None,
    )
    close(ravel_pytree(fit.model)[0], AFTER_ONE_STEP, atol=5e-5)


N = np.array([-2.0, -0.5, 0.0, 0.5, 2.0])


@pytest.mark.parametrize(
    ("name", "expected"),
    {
        "hardlim": [0, 0, 1, 1, 1],
        "hardlims": [-1, -1, 1, 1, 1],
        "purelin": N,
        "satlin": [0, 0, 0, 0.5, 1],
        "satlins": [-1, -0.5, 0, 0.5, 1],
        "poslin": [0, 0, 0, 0.5, 2],
        "logsig": 1 / (1 + np.exp(-N)),
        "tansig": 2 / (1 + np.exp(-2 * N)) - 1,
        "radbas": np.exp(-(N**2)),
        "softmax": np.exp(N) / np.exp(N).sum(),
        "compet": [0, 0, 0, 0, 1],
    }.items(),
)
def test_transfer_functions(name, expected):
    close(as_activation(name)(jnp.asarray(N)), expected, atol=1e-6)


SMOOTH = st.sampled_from(["tansig", "logsig", "purelin", "radbas", "softmax"])


@given(st.lists(st.tuples(SMOOTH, st.booleans()), min_size=1, max_size=3), st.integers(0, 99))
def test_backpropagation_agrees_with_autodiff(layers, seed):
    names, bias = zip(*layers, strict=True)
    network = jnn.MLP([3] * (len(names) + 1), names, key=seed, bias=bias)
    x, target = np.random.default_rng(seed).normal(size=(2, 3, 5))
    expected = jax.grad(lambda n: jnp.sum((target - jax.vmap(n, 1, 1)(x)) ** 2))(network)
    found = backpropagate(network, x, target).gradient
    close(ravel_pytree(found)[0], ravel_pytree(expected)[0], rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    ("last", "loss"),
    [
        ("linear", "mse"),
        ("logsig", "sse"),
        ("softmax", "cross_entropy"),
        ("logsig", "cross_entropy"),
    ],
)
@pytest.mark.parametrize("rows", [7, 9001])  # One block, and several with padding.
def test_the_gauss_newton_matrix_agrees_with_autodiff(last, loss, rows):
    network = jnn.MLP((2, 4, 3, 3), ("tansig", "logsig", last), key=1, bias=(True, False, True))
    random = np.random.default_rng(0)
    x, weight = random.normal(size=(rows, 2)), random.uniform(0, 2, rows)
    plan = jnn.training.Plan(jnn.optim.lm(), loss)
    run = begin(network, plan)
    surface = surface_of(run, plan, jnn.Data(x, np.eye(3)[np.arange(rows) % 3], weight))

    flat, unravel = ravel_pytree(network)
    forward = jnn.MLP.net if loss == "cross_entropy" else jnn.MLP.batch
    jacobian = np.asarray(jax.jacfwd(lambda w: forward(unravel(w), x))(flat), float)
    p, curvature = np.asarray(network.batch(x))[:, :, None], np.tile(np.eye(3), (rows, 1, 1))
    if loss == "cross_entropy":
        curvature = p * curvature - (p * p.mT if last == "softmax" else p * p * curvature)
    expected = np.einsum("r,rai,rab,rbj->ij", weight, jacobian, curvature, jacobian, optimize=True)
    close(jax.jit(surface.gauss_newton)(run.weights), expected, atol=2e-5 * abs(expected).max())


def test_nguyen_widrow_rows_have_the_published_norm():
    network = jnn.MLP((3, 10, 1), key=0)
    close(np.linalg.norm(network.weights[0], axis=1), 0.7 * 10 ** (1 / 3), rtol=1e-6)
    assert np.abs(network.biases[0]).max() == pytest.approx(0.7 * 10 ** (1 / 3))


def test_glorot_weights_have_the_published_variance():
    weights = jnn.MLP((100, 300, 1), key=0, init="glorot").weights[0]
    assert weights.var() == pytest.approx(2 / 400, rel=0.03)


def test_reinitialising_keeps_the_structure_and_follows_the_key():
    def network(key):
        return jnn.MLP((1, 10, 6, 2), ("tansig", "logsig", "purelin"), key=key, bias=(1, 0, 1))

    assert_same(network(0).reinitialised(jax.random.key(1)), network(1))
    assert not np.allclose(network(0).weights[0], network(1).weights[0])
    assert (network(0).n_units, network(0).n_weights) == (16, 20 + 60 + 14)


def test_networks_are_built_and_trained_under_vmap():
    x = jnp.linspace(-1, 1, 32)[:, None]
    data, plan = jnn.Data(x, jnp.sin(3 * x)), jnn.training.Plan(jnn.optim.lm())

    def trained(key):
        network = jnn.MLP((1, 5, 1), key=key)
        return jnn.training.train(network, data, plan, key, jnn.training.Stopping(40))[0]

    runs = jax.jit(jax.vmap(trained))(jax.random.split(jax.random.key(0), 3))
    assert len(set(runs.best_error.tolist())) == 3
    assert runs.best_error.max() < 1e-3


def test_silent_units_change_neither_the_function_nor_its_training():
    x = jnp.linspace(-1, 1, 32)[:, None]
    data, plan = jnn.Data(x, jnp.sin(3 * x)), jnn.training.Plan(jnn.optim.lm(1.0))
    small = jnn.MLP((1, 3, 2, 1), "logsig", key=0)
    plain, wide = (
        jnn.training.train(network, data, plan, None, jnn.training.Stopping(3))[0].network
        for network in (small, small.widened((1, 6, 5, 1)))
    )
    close(ravel_pytree(wide.narrowed())[0], ravel_pytree(plain)[0], atol=2e-3)


@pytest.mark.parametrize(
    ("arguments", "settings", "cause"),
    [
        (((3,),), {}, "at least one layer"),
        (((3, 0, 1),), {}, "sizes"),
        (((3, 2.5, 1),), {}, "whole number"),
        (((10**5, 10**5),), {}, "limit"),
        (((3, 2, 1), ["tansig"]), {}, "activations has 1 entries"),
        (((3, 2, 1), "tanhh"), {}, "Unknown activation"),
        (((3, 2, 1),), {"bias": [True]}, "bias has 1 entries"),
        (((3, 2, 1),), {"init": "he"}, "init"),
    ],
)
def test_an_impossible_network_is_refused(arguments, settings, cause):
    with pytest.raises(ValueError, match=cause):
        jnn.MLP(*arguments, key=0, **settings)
