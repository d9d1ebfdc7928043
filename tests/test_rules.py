"""Quickprop, iRprop- and the gradient search, against rules written out in plain Python."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jnn.optim import Gradient, Problem, quickprop, rprop

slopes = st.lists(st.integers(-40, 40).map(lambda n: n / 8), min_size=1, max_size=10)


def steps_of(optimizer, gradients, weight=0.0):
    weight = jnp.asarray(weight)
    state, steps = optimizer.init(weight), []
    for gradient in gradients:
        step, state = optimizer.update(jnp.asarray(float(gradient)), state, weight)
        weight = optax.apply_updates(weight, step)
        steps.append(float(step))
    return steps


def test_rprop_takes_each_step_on_time():
    steps = steps_of(rprop(0.1), [1, 1, 1, -1, -1, -1, 0])
    np.testing.assert_allclose(steps, [-0.1, -0.12, -0.144, 0, 0.072, 0.0864, 0], atol=1e-7)


@given(slopes)
def test_rprop_ignores_the_size_of_the_gradient(gradients):
    assert steps_of(rprop(), gradients) == steps_of(rprop(), [1e-30 * g for g in gradients])


def test_rprop_steps_stay_within_their_limits():
    assert steps_of(rprop(1.0, max_step=1.3), [1] * 4) == pytest.approx([-1, -1.2, -1.3, -1.3])


@given(slopes, st.sampled_from([None, 0.25]))
def test_quickprop_follows_fahlmans_rule(gradients, decay):
    rate, mu, weight, p, d, expected = 0.5, 1.75, 1.0, 0.0, 0.0, []
    for gradient in gradients:
        s = gradient + (decay or 0) * weight
        if d == 0:
            step = -rate * s
        else:
            capped = np.sign(d) * s <= np.sign(d) * p * mu / (1 + mu)
            step = mu * d if capped else d * s / (p - s)
            step -= rate * s * (s * d < 0)
        p, d, weight = s, step, weight + step
        expected.append(step)
    steps = steps_of(quickprop(rate, mu, decay), gradients, 1.0)
    np.testing.assert_allclose(steps, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("make", [quickprop, rprop])
def test_rules_are_optax_transformations_and_pytrees(make):
    assert isinstance(make(), optax.GradientTransformation)
    chained = optax.chain(optax.clip(1.0), make(0.1))
    assert steps_of(chained, [5.0]) == pytest.approx([-0.1])

    @jax.jit
    @chex.assert_max_traces(n=1)
    def first_step(optimizer, weights):
        return optimizer.update(weights, optimizer.init(weights), weights)[0]

    chex.clear_trace_counter()
    for rate in (0.1, 0.2):
        assert first_step(make(rate), {"w": jnp.ones(2)})["w"] == pytest.approx([-rate] * 2)


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: rprop(0), "first_step"),
        (lambda: rprop(decrease=1.5), "decrease"),
        (lambda: quickprop(float("nan")), "learning_rate"),
        (lambda: Gradient(rprop(), size=0), "size"),
        (lambda: Gradient(optax.adam), "Optax optimiser"),
    ],
)
def test_impossible_settings_are_refused_by_name(make, name):
    with pytest.raises(ValueError, match=name):
        make()


def bowl(genomes):
    return 1 - jnp.sum((genomes - 3) ** 2, axis=1)


@pytest.mark.parametrize("optimizer", [rprop(), quickprop(0.1), optax.adam(0.3)])
def test_a_gradient_search_finds_the_top_and_stops_on_stagnation(optimizer):
    problem = Problem(bowl, jnp.zeros((2, 4)), jnp.ones(4, bool))
    search = Gradient(optimizer, 2, epochs=1000, patience=20, threshold=1e-4)
    found = jax.jit(lambda search: search(problem, jax.random.key(0)))(search)
    np.testing.assert_allclose(found.population, 3, atol=0.01)
    np.testing.assert_allclose(found.fitness, bowl(found.population), atol=1e-6)
    assert 20 < found.epochs < 300


def test_a_genome_that_turns_nan_never_wins():
    start = jnp.array([[jnp.nan], [0.0]])
    found = Gradient(rprop(), 2, epochs=5)(Problem(bowl, start, jnp.ones(1, bool)), None)
    assert (found.best, found.epochs) == (1, 5)
