"""Each solver's first steps against NumPy, in float64, on a 2-3-1 network."""

import jax
import numpy as np
import optax
import pytest
from jax.flatten_util import ravel_pytree
from scipy.optimize import least_squares

import jnn
from jnn import optim

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(-2, 2, (64, 2))
TEACHER = np.array([2, 1, 1, -2, -1, 0.3, 1, -1, 0.8, 0.5, -0.5, 1, 0.2])
STEPS = 8


def outputs(w):
    return np.tanh(X @ w[:6].reshape(3, 2).T + w[9:12]) @ w[6:9] + w[12]


Y = outputs(TEACHER) + 0.05 * RANDOM.normal(size=64)


def errors(w):
    return outputs(w) - Y


def jacobian(w):  # By complex steps, which are exact to rounding.
    return np.stack([errors(w + 1e-30j * unit).imag / 1e-30 for unit in np.eye(13)], axis=1)


def loss(w):
    return np.mean(errors(w) ** 2)


def gradient(w):
    return 2 * errors(w) @ jacobian(w) / len(X)


def descent(w, rate, momentum):
    step = 0
    while True:
        step = momentum * step - rate * (1 - momentum) * gradient(w)
        yield (w := w + step)


def adaptive(w, rate, momentum):
    step = 0
    while True:
        step = momentum * step - rate * (1 - momentum) * gradient(w)
        if loss(w + step) > 1.04 * loss(w):
            rate, step = 0.7 * rate, 0
        elif loss(w + step) < loss(w):
            rate *= 1.05
        yield (w := w + step)


def rprop(w):
    size, last = np.full(13, 0.07), np.zeros(13)
    while True:
        g = gradient(w)
        size = size * np.select([g * last > 0, g * last < 0], [1.2, 0.5], 1)
        last = np.where(g * last < 0, 0, g)
        yield (w := w - np.sign(last) * size)


def quickprop(w):
    step, last = np.zeros(13), np.zeros(13)
    while True:
        g = gradient(w)
        for i, (s, p, d) in enumerate(zip(g, last, step.copy(), strict=True)):
            if d:
                too_far = np.sign(d) * s <= np.sign(d) * p * 2 / 3
                step[i] = 2 * d if too_far else d * s / (p - s)
            if not d or s * d < 0:
                step[i] -= 0.35 * s
        last = g
        yield (w := w + step)


def adam(w):
    m = v = t = 0
    while True:
        g, t = gradient(w), t + 1
        m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
        yield (w := w - 0.05 * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-8))


def moller(w):
    """The paper's steps 1 to 9, with its finite difference."""
    damping, raised, success, k = 5e-7, 0.0, True, 1
    p = r = -gradient(w)
    while True:
        if success:
            sigma = 1e-7 / np.linalg.norm(p)
            delta = p @ (gradient(w + sigma * p) - gradient(w)) / sigma
        delta += (damping - raised) * (p @ p)
        if delta <= 0:
            raised = 2 * (damping - delta / (p @ p))
            delta, damping = -delta + damping * (p @ p), raised
        mu, length = p @ r, p @ p
        trust = 2 * delta * (loss(w) - loss(w + mu / delta * p)) / mu**2
        if success := trust >= 0:
            w, raised = w + mu / delta * p, 0.0
            new = -gradient(w)
            p, r, k = new if k % 13 == 0 else new + (new @ new - new @ r) / mu * p, new, k + 1
            damping /= 4 if trust >= 0.75 else 1
        else:
            raised = damping
        if trust < 0.25:
            damping += delta * (1 - trust) / length
        yield w


def marquardt(w, mu, bayesian=False):
    decay = 0.01 * bayesian
    while True:
        j, e = jacobian(w), errors(w)
        if bayesian:
            gamma = 13 - decay * np.trace(np.linalg.inv(j.T @ j + decay * np.eye(13)))
            decay = min(gamma / (w @ w) * (e @ e) / (len(e) - gamma), 2 * decay)
        while True:
            new = w - np.linalg.solve(j.T @ j + (mu + decay) * np.eye(13), e @ j + decay * w)
            if np.sum(errors(new) ** 2) + decay * new @ new < e @ e + decay * w @ w:
                break
            mu *= 10
        mu /= 10
        yield (w := new)


def trained(solver, epochs, start=None):
    with jax.enable_x64():
        network = jnn.MLP((2, 3, 1), key=3)
        network = network if start is None else ravel_pytree(network)[1](start)
        fit = jnn.train(network, X, Y, solver=solver, epochs=epochs, scale=None, validation=None)
        return fit, *(np.asarray(ravel_pytree(each)[0]) for each in (network, fit.model))


@pytest.mark.parametrize(
    ("solver", "oracle"),
    [
        pytest.param(optim.gd(0.1), lambda w: descent(w, 0.1, 0), id="gd"),
        pytest.param(optim.gdm(0.3), lambda w: descent(w, 0.3, 0.9), id="gdm"),
        pytest.param(optim.gdx(1.5, 0.3), lambda w: adaptive(w, 1.5, 0.3), id="gdx"),
        pytest.param(optim.rprop(), rprop, id="rprop"),
        pytest.param(optim.quickprop(), quickprop, id="quickprop"),
        pytest.param(optim.adam(0.05), adam, id="adam"),
        pytest.param(optax.adam(0.05), adam, id="optax"),
        pytest.param(optim.scg(), moller, id="scg"),
        pytest.param(optim.lm(), lambda w: marquardt(w, 1e-3), id="lm"),
        pytest.param(optim.br(), lambda w: marquardt(w, 5e-3, True), id="br"),
    ],
)
def test_the_first_steps_agree_with_numpy(solver, oracle):
    fit, first, last = trained(solver, STEPS)
    path = [first, *(w for w, _ in zip(oracle(first), range(STEPS), strict=False))]
    np.testing.assert_allclose(last, path[-1], atol=1e-4)
    np.testing.assert_allclose(fit.history.training_error, list(map(loss, path)), rtol=1e-4)
    norms = [np.linalg.norm(gradient(w)) for w in path]
    np.testing.assert_allclose(fit.history.gradient_norm, norms, rtol=1e-3)


@pytest.mark.parametrize("solver", [optim.lm(), optim.scg(), optax.lbfgs()])
def test_the_minimum_is_scipys(solver):
    _, first, last = trained(solver, 3000, TEACHER + np.random.default_rng(0).normal(0, 0.3, 13))
    expected = least_squares(errors, first, jacobian, method="lm").x
    assert loss(last) == pytest.approx(loss(expected), rel=1e-5)
    np.testing.assert_allclose(last, expected, atol=5e-3)


def test_bayesian_regularisation_counts_only_the_weights_that_the_data_supports():
    random = np.random.default_rng(1)
    x = random.uniform(-1, 1, (60, 1))
    y, grid = np.sin(3 * x[:, 0]) + 0.2 * random.normal(size=60), np.linspace(-0.9, 0.9, 99)
    fit = jnn.train(jnn.MLP((1, 20, 1), key=0), x, y, solver=optim.br())
    assert fit.validation_error is None
    assert 3 < fit.history.effective_weights.iloc[-1] < 10 < fit.n_weights
    assert np.std(fit.predict(grid[:, None]) - np.sin(3 * grid)) < 0.1
