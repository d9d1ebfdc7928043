"""Scores, gradients and output fits, against NumPy, autodiff and scikit-learn."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression, Ridge

import jnn
from jnn.cascade import Direct, Searched, classic, covariance, default, projected
from jnn.cascade.cache import Cache
from jnn.cascade.pool import candidate_problem
from jnn.core.activations import ACTIVATIONS, sigmoid
from jnn.core.linalg import Matrix, solved, whitening
from jnn.core.precision import for_cpu
from jnn.optim import Gradient, rprop
from tests.helpers import NUMPY

KEY = jax.random.key(0)


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64():
        yield


def weighted_rows(outputs=2, rows=40):
    random = np.random.default_rng(1)
    x = random.normal(size=(rows, 3))
    y = np.sin(2 * x @ random.normal(size=(3, outputs)))
    return jnn.Data(x, y, random.uniform(0.2, 2, rows))


def pool_after(units, recipe, slots=4):
    """The growth so far, and a way to compute `measure(pool, problem)` of the next pool."""
    empty, stop = jnn.Cascade.empty(3, 2, slots), jnn.cascade.Stopping(max_units=units)
    growth = jax.jit(jnn.cascade.grow)(empty, weighted_rows(), recipe, KEY, stop)

    def set_up(growth):
        objective = recipe.outputs.objective(growth.latest.output_activation, growth.training)
        return candidate_problem(growth.latest, objective, recipe, recipe.stride, KEY)

    # One program, where running it eagerly would compile hundreds.
    return growth, lambda measure: jax.jit(lambda growth: measure(*set_up(growth)))(growth)


def values_and_fitness(pool, problem):
    return pool.values(problem.start), problem.fitness(problem.start)


def slope(_, problem):
    return jax.grad(lambda genomes: problem.fitness(genomes).sum())(problem.start)


@pytest.mark.parametrize("name", NUMPY)
def test_activations_match_their_formulas(name):
    net = np.linspace(-6, 6, 13)
    np.testing.assert_allclose(ACTIVATIONS[name](jnp.asarray(net)), NUMPY[name](net), atol=1e-12)


def test_the_covariance_score_and_its_gradient_are_the_papers():
    growth, of_pool = pool_after(2, classic())
    features, (_, y, w, *_) = np.asarray(growth.training.features), weighted_rows()
    error = y.T - np.asarray(growth.latest.output) @ features
    centred = error - np.average(error, 1, w, keepdims=True)
    divisor = (w * error**2).sum() * w.sum() * 6
    values = NUMPY["symmetric_sigmoid"](np.asarray(of_pool(lambda _, p: p.start)) @ features)
    correlation = (w * (values - np.average(values, 1, w, keepdims=True))) @ centred.T
    found = of_pool(values_and_fitness)
    np.testing.assert_allclose(found[0], values, atol=1e-12)
    np.testing.assert_allclose(found[1], abs(correlation).sum(1) / divisor)
    # dS/dw = sum over p, o of sign_o (E_po - mean E_o) f'_p I_p
    expected = (np.sign(correlation) @ centred * w * (0.25 - values**2)) @ features.T / divisor
    np.testing.assert_allclose(of_pool(slope), expected, atol=1e-12)


def test_the_projected_score_is_the_fall_in_loss_after_a_refit():
    growth, of_pool = pool_after(2, default(ridge=0.0, decay=0.0))
    features, (_, y, w, *_) = np.asarray(growth.training.features)[:6], weighted_rows()

    def loss(features):
        root = np.sqrt(w)[:, None]
        return np.linalg.lstsq(root * features.T, root * y)[1].sum() / 2

    values, fitness = of_pool(values_and_fitness)
    falls = [loss(features) - loss(np.vstack([features, v])) for v in np.asarray(values)]
    np.testing.assert_allclose(fitness, falls, rtol=1e-6)


@pytest.mark.parametrize("score", [covariance, projected])
def test_candidate_gradients_agree_with_finite_differences_and_plain_autodiff(score, monkeypatch):
    kinds = ("tanh", "gaussian", "sine", "smooth_relu")
    _, of_pool = pool_after(2, default(kinds, siblings=True).replace(score=score))
    gradient = of_pool(slope)
    step = 1e-6 * np.random.default_rng(0).normal(size=gradient.shape)
    change = of_pool(lambda _, p: p.fitness(p.start + step) - p.fitness(p.start - step)).sum()
    assert np.vdot(gradient, step) == pytest.approx(float(change) / 2, rel=1e-5)
    monkeypatch.setattr("jnn.core.linalg._product", lambda vector, matrix: vector @ matrix.plain)
    plain = of_pool(lambda _, p: jax.jacfwd(lambda genomes: p.fitness(genomes).sum())(p.start))
    np.testing.assert_allclose(gradient, plain, atol=1e-10)


def test_whitened_genomes_become_weights_with_the_same_outputs():
    growth, of_pool = pool_after(2, default(ridge=1.0))
    weights, values = of_pool(lambda pool, p: (pool.weights(p.start), pool.values(p.start)))
    np.testing.assert_allclose(values, np.tanh(weights @ growth.training.features), atol=1e-9)


def fitted_outputs(fit, data, activation):
    network = jnn.Cascade.empty(3, data.y.shape[1], 0, activation)
    objective = fit.objective(network.output_activation, Cache.of(network, data))
    weights = jnp.asarray(network.output)
    step = jax.jit(lambda weights: fit(objective, weights, jnp.ones((1, 4), bool), KEY))
    for _ in range(3):
        weights, _ = step(weights)
    return weights, float(fit.penalty(objective, weights @ objective.cache.features))


class FixedRidge(Direct):
    def penalty(self, objective, net):
        return jnp.asarray(self.ridge)


def test_direct_linear_outputs_are_ridge_regression():
    data = weighted_rows()
    weights, _ = fitted_outputs(FixedRidge(2.0), data, "linear")
    oracle = Ridge(2.0).fit(data.x, data.y, data.weight)
    np.testing.assert_allclose(weights, np.c_[oracle.intercept_, oracle.coef_], atol=1e-9)


@pytest.mark.parametrize("classes", [2, 4])
def test_direct_class_outputs_are_logistic_regression(classes):
    x, y, weight, *_ = weighted_rows(classes, 120)
    labels = y.argmax(axis=1)
    target = np.eye(classes)[labels][:, classes == 2 :]
    activation = "sigmoid" if classes == 2 else "softmax"
    fit = FixedRidge(2.0, threshold=1e-12)
    weights, _ = fitted_outputs(fit, jnn.Data(x, target, weight), activation)
    oracle = LogisticRegression(alpha=2.0, tol=1e-10).fit(x, labels, weight)
    np.testing.assert_allclose(weights[:, 1:], oracle.coef_, atol=1e-5)


def test_searched_outputs_reach_the_least_squares_weights():
    data = weighted_rows()
    fit = Searched(Gradient(rprop(), 1, 200, threshold=0.0), decay=0.0)
    root = np.sqrt(data.weight)[:, None]
    oracle = np.linalg.lstsq(root * np.c_[np.ones(40), data.x], root * data.y)[0]
    np.testing.assert_allclose(fitted_outputs(fit, data, "linear")[0], oracle.T, atol=1e-5)


def test_the_papers_residual_has_the_flat_spot_offset():
    x, y, weight, *_ = weighted_rows()
    cache = Cache.of(jnn.Cascade.empty(3, 2), jnn.Data(x, 1.0 * (y > 0), weight))
    net = 5 * y.T
    out = NUMPY["sigmoid"](net)
    expected = weight * ((y.T > 0) - out) * (out * (1 - out) + 0.1)
    residual = classic().outputs.objective(sigmoid, cache).residual(jnp.asarray(net))
    np.testing.assert_allclose(residual, expected, atol=1e-12)


@given(st.integers(0, 999), st.integers(1, 12))
def test_whitening_survives_dependent_features_in_float32(seed, rank):
    random = np.random.default_rng(seed)
    features = (random.normal(size=(12, rank)) @ random.normal(size=(rank, 300))).astype("f")
    features[-1] = 0
    basis = np.asarray(jax.jit(whitening)(jnp.asarray(features @ features.T))) @ features
    assert np.linalg.eigvalsh(basis @ basis.T).max() < 1.05
    np.testing.assert_allclose(features @ basis.T @ basis, features, atol=0.05 * features.max())


@given(st.integers(0, 999), st.sampled_from([1, 3, 8]))
def test_a_small_system_is_solved_as_by_lapack(seed, size):
    random = np.random.default_rng(seed)
    root, right = random.normal(size=(size, size + 1)), random.normal(size=(size, 2))
    expected = np.linalg.solve(root @ root.T, right)
    np.testing.assert_allclose(jax.jit(solved)(root @ root.T, right), expected, rtol=1e-7)


def team(**settings):
    recipe = default(ridge=0.0, decay=0.0, siblings=False, pool=3)
    return recipe.replace(units=dataclasses.replace(recipe.units, team=True, **settings))


@pytest.mark.parametrize("slots", [3, 70])  # With the basis multiplied out, and without.
def test_a_teams_score_and_slope_are_those_of_a_refit_with_all_its_units(slots):
    (growth, of_pool), (_, y, w, *_) = pool_after(0, team(), slots), weighted_rows()

    def loss(features):
        weights = jnp.linalg.solve(features * w[None] @ features.T, features * w[None] @ y)
        return jnp.sum(w @ (features.T @ weights - y) ** 2) / 2

    def both(pool, problem):
        def fall(genomes):
            features = growth.training.features[:4]
            return loss(features) - loss(jnp.vstack([features, pool.values(genomes)]))

        ways = (lambda genomes: problem.fitness(genomes)[0], fall)
        return [jax.value_and_grad(way)(problem.start) for way in ways]

    for ours, expected in zip(*of_pool(both), strict=True):
        np.testing.assert_allclose(ours, expected, rtol=1e-5, atol=1e-8)


def test_teams_on_sampled_rows_keep_the_cache_true():
    data = weighted_rows(rows=200)
    growth = jax.jit(jnn.cascade.grow)(jnn.Cascade.empty(3, 2, 8), data, team(sample=100), KEY)
    features = np.asarray(growth.latest.features(jnp.asarray(data.x)))
    assert growth.latest.layers.tolist() == [1, 1, 1, 2, 2, 2, 3, 3]
    np.testing.assert_allclose(growth.training.features, features, atol=1e-10)
    np.testing.assert_allclose(growth.training.gram, features * data.weight @ features.T, atol=1e-9)
    assert growth.history.training_error[8].sum() < 0.85 * growth.history.training_error[0].sum()


class Probe(jnn.optim.Search):
    """Gives, as its genome, the slope of the fitness less its finite differences."""

    size: int = 1

    def __call__(self, problem, key):
        steps = 1e-6 * np.eye(problem.start.size)
        change = problem.fitness(problem.start + steps) - problem.fitness(problem.start - steps)
        return jnn.optim.Found(slope(None, problem) - change[None] / 2e-6, jnp.zeros(1), 0)


def test_the_papers_outputs_are_judged_by_the_loss_whose_slope_they_follow():
    x, y, weight, *_ = weighted_rows()
    fit, start = Searched(Probe(), flat_spot=0.1), 9 * x[:8, 0].reshape(2, 4)
    cache = Cache.of(jnn.Cascade.empty(3, 2), jnn.Data(x, 1.0 * (y > 0), weight))
    misfit, _ = jax.jit(lambda: fit(fit.objective(sigmoid, cache), start, jnp.ones(4, bool), KEY))()
    np.testing.assert_allclose(misfit, 0, atol=1e-8)


@pytest.mark.parametrize(("count", "shape"), [(3, (5, 9)), (8, (9, 5)), (9, (5, 9)), (3, (99, 99))])
def test_products_and_their_slopes_are_numpys_however_they_are_batched(count, shape):
    random = np.random.default_rng(0)
    vectors, arrays = random.normal(size=(2, count, shape[0])), random.normal(size=(2, *shape))

    def both(vectors, array):
        ways = (lambda v: v @ Matrix.of(array), jax.vmap(lambda v: v @ Matrix.of(array)))
        return [(way(vectors), jax.grad(lambda v, w=way: w(v).sum())(vectors)) for way in ways]

    with for_cpu(True):
        alone, stacked = (
            jax.jit(both)(vectors[0], arrays[0]),
            jax.jit(jax.vmap(both))(vectors, arrays),
        )
    slopes = np.broadcast_to(arrays.sum(axis=2)[:, None], vectors.shape)
    for first, every in zip(alone, stacked, strict=True):
        for one, each, expected in zip(first, every, (vectors @ arrays, slopes), strict=True):
            np.testing.assert_allclose(one, expected[0], atol=1e-12)
            np.testing.assert_allclose(each, expected, atol=1e-12)


@pytest.mark.parametrize("rows", [9, 2000])
def test_a_search_may_take_second_derivatives_of_a_product(rows):
    random = np.random.default_rng(0)
    vectors, array = random.normal(size=(3, 5)), jnp.asarray(random.normal(size=(5, rows)))

    def derivatives(vectors, matrix):
        def total(vectors):
            each = jax.vmap(lambda vector: jnp.tanh(vector @ matrix))(vectors)
            return jnp.sum(each * jnp.sin(vectors @ matrix))

        steepness = jax.grad(lambda vectors: jnp.sum(jax.grad(total)(vectors) ** 2))
        return jax.hessian(total)(vectors), steepness(vectors)

    with for_cpu(True):
        found, expected = (jax.jit(derivatives)(vectors, m) for m in (Matrix.of(array), array))
    for ours, plain in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, plain, rtol=1e-8, atol=1e-8)
