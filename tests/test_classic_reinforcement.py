"""Learning from a grade alone."""

import math

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jnn
from jnn import classic
from jnn.classic import Episode, Layer, Pole


def steps_up(push_right, state):
    """The cart and pole in plain Python, with accelerations solved from Lagrange's equations."""
    x, speed, angle, turn = map(float, state)
    for step in range(500):
        force = (
            10
            if push_right(np.array([x / 2.4, speed / 2, angle / math.radians(12), turn / 1.5]))
            else -10
        )
        coupling, inertia = 0.05 * math.cos(angle), 0.1 / 3
        along, about = force + 0.05 * turn**2 * math.sin(angle), 0.49 * math.sin(angle)
        determinant = 1.1 * inertia - coupling**2
        x, angle = x + 0.02 * speed, angle + 0.02 * turn
        speed += 0.02 * (inertia * along - coupling * about) / determinant
        turn += 0.02 * (1.1 * about - coupling * along) / determinant
        if abs(x) > 2.4 or abs(angle) > math.radians(12):
            return step
    return 500


def holds(push_right, seed):
    starts = np.random.default_rng(seed).uniform(-0.05, 0.05, (3, 4))
    return all(steps_up(push_right, start) == 500 for start in starts)


@pytest.fixture
def optimised():
    """Millions of simulated steps are worth optimising, unlike the rest of the suite."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", before)


def test_the_pole_falls_as_the_equations_say():
    layer, keys = Layer([0, 0, 1, 0], None, "logsig"), jax.random.split(jax.random.key(0), 8)
    played = jax.jit(jax.vmap(lambda key: Pole().play(layer, key)))(keys)
    expected = [steps_up(lambda p: p[2] > 0, start) for start in np.asarray(played.states)[:, 0]]
    assert played.grade.tolist() == expected
    assert 10 < min(expected) < max(expected) < 100
    np.testing.assert_array_equal(played.alive.sum(axis=1), played.grade + 1)


def test_the_reward_step_is_the_policy_gradient():
    random = np.random.default_rng(0)
    layer, grades = Layer(random.normal(size=(2, 3)), [0.1, -0.2]), np.array([1.0, 2, 6])
    inputs, actions = random.normal(size=(3, 5, 3)), random.random((3, 5, 2)) < 0.5
    alive, advantage = np.arange(5) < [[2], [5], [4]], (grades - 3) / grades.std()

    def objective(layer):
        net = inputs @ layer.weights.T + layer.bias[None, None]
        log_chance = jax.nn.log_sigmoid(jnp.where(actions, net, -net)).sum(axis=2)
        return advantage @ (log_chance * alive).sum(axis=1) / 33**0.5

    slope = jax.jit(jax.grad(objective))(layer)
    after = jax.jit(classic.reward_step)(layer, Episode(grades, None, inputs, actions, alive), 0.5)
    np.testing.assert_allclose(after.weights, layer.weights + 0.5 * slope.weights, atol=1e-5)
    np.testing.assert_allclose(after.bias, layer.bias + 0.5 * slope.bias, atol=1e-5)


def test_the_reward_rule_balances_the_pole_in_9_of_10_seeds(optimised, tmp_path):
    fits = [classic.reinforce(Pole(), key=seed) for seed in range(10)]
    held = [holds(lambda p, f=f: f.weights[0] @ p + f.bias[0] >= 0, n) for n, f in enumerate(fits)]
    assert sum(held) >= 9
    assert fits[0].grades[0] < 40
    jnn.save(tmp_path / "pole.jnn", fits[0])
    probes = np.eye(4)
    np.testing.assert_array_equal(
        jnn.load(tmp_path / "pole.jnn").predict(probes), fits[0].predict(probes)
    )


def test_the_genetic_search_balances_the_pole_in_9_of_10_seeds(optimised, tmp_path):
    held, search = 0, jnn.optim.Genetic(30, patience=10)
    for seed in range(10):
        result = classic.evolve(jnn.MLP((4, 4, 1), key=seed), Pole(), key=seed, search=search)
        jnn.save(tmp_path / "pole.jnn", result)
        network = jnn.load(tmp_path / "pole.jnn").network
        (w1, w2), (b1, b2) = network.weights, network.biases
        held += holds(lambda p: w2[0] @ np.tanh(w1 @ p + b1) + b2[0] > 0, seed)  # noqa: B023
    assert held >= 9


class Mirror(classic.Environment):
    """Copy the first input's sign, and invert the second's."""

    steps: int = eqx.field(static=True, default=1)
    actions: int = eqx.field(static=True, default=2)

    def reset(self, key):
        return jax.random.rademacher(key, (2,), float)

    def observe(self, state):
        return state

    def step(self, state, action):
        return state, jnp.sum(action == (state * jnp.array([1, -1]) > 0)), jnp.array(True)


def test_your_own_environment_with_several_actions():
    fit = classic.reinforce(Mirror(), key=0, rounds=30, trajectory=True)
    assert fit.predict([[1, 1], [-1, 1], [1, -1]]).tolist() == [[1, 0], [0, 0], [1, 1]]
    assert fit.trajectory.weights.shape == (31, 2, 2)
    again = classic.reinforce(Mirror(), key=jax.random.key(0), rounds=30, trajectory=True)
    np.testing.assert_array_equal(again.weights, fit.weights)


def test_any_module_evolves_on_any_grade_and_settings_do_not_recompile(compiles):
    x, xor = jnp.array([[0.0, 0], [0, 1], [1, 0], [1, 1]]), jnp.array([False, True, True, False])
    network = eqx.nn.MLP(2, "scalar", 4, 1, jnp.sign, key=jax.random.key(0))

    def right(network, key):
        return jnp.sum((jax.vmap(network)(x) > 0) == xor)

    result = classic.evolve(network, right, key=0, search=jnn.optim.Genetic(100, patience=60))
    assert result.grade == right(result.network, None) == 4
    compiles.clear()
    search = jnn.optim.Genetic(100, generations=3)
    assert classic.evolve(network, right, key=1, search=search, spread=2).generations == 3
    assert not compiles


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Pole(steps=0), "steps must be"),
        (lambda: classic.reinforce("pole", key=0), "task must be"),
        (lambda: classic.reinforce(Pole(), key=0, episodes=1), "episodes must be"),
        (lambda: classic.reinforce(Pole(), key=0, start=Layer([0, 0])), "start has weights"),
        (lambda: classic.evolve(Layer(np.eye(4)), Pole(), key=0), "4 outputs, not 1"),
        (lambda: classic.evolve({}, Pole(), key=0), "no weights"),
        (lambda: classic.evolve(np.ones(2), lambda w, key: w, key=0), "one number"),
        (lambda: classic.evolve(np.ones(2), lambda w, key: jnp.nan, key=0), "finite grade"),
    ],
)
def test_bad_input_is_refused_by_name(call, message):
    with pytest.raises(ValueError, match=message):
        call()
