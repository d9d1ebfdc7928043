"""The genetic search, and genetic cascade-correlation."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from evosax.algorithms import CMA_ES, DifferentialEvolution
from hypothesis import given
from hypothesis import strategies as st

import jnn
from jnn.cascade import genetic
from jnn.datasets import parity
from jnn.optim import Evosax, Found, Genetic, Gradient, Polished, Problem, Search, rprop
from tests.helpers import assert_same, solve

KEY = jax.random.key(0)
breed = jax.jit(Genetic.breed)


@given(st.integers(0, 999))
def test_a_child_is_two_parents_joined_at_two_points(seed):
    population = jnp.tile(jnp.arange(40.0)[:, None], (1, 12))
    children = breed(
        Genetic(40, mutation=0.0),
        population,
        jnp.zeros(40),
        jnp.ones(12, bool),
        jax.random.key(seed),
    )
    runs = [[gene for gene, _ in itertools.groupby(child)] for child in children.tolist()]
    assert all(len(run) <= 3 and len(set(run)) <= 2 for run in runs)
    assert any(len(run) == 3 for run in runs)


def test_mutation_is_rare_and_spares_fixed_genes_and_tournaments_favour_the_fit():
    free, fitness = jnp.arange(10) % 2 == 1, jnp.arange(4000.0)
    changed = (
        np.asarray(breed(Genetic(4000, mutation=0.2), jnp.zeros((4000, 10)), fitness, free, KEY))
        != 0
    )
    assert changed.sum(axis=1).max() == 1
    np.testing.assert_allclose(changed.mean(axis=0), 0.04 * free, rtol=0.25)
    population = jnp.tile(fitness[:, None] / 4000, (1, 10))
    # The larger of two uniform draws averages 2/3.
    assert (
        abs(breed(Genetic(4000, mutation=0.0), population, fitness, free, KEY).mean() - 2 / 3)
        < 0.02
    )


def bowl_beside_a_swamp(genomes):
    height = -jnp.sum((genomes - 1) ** 2, axis=1)
    return jnp.where(genomes[:, 0] < -0.5, jnp.nan, jnp.where(genomes[:, 0] > 2, jnp.inf, height))


PROBLEM = Problem(
    bowl_beside_a_swamp,
    np.random.default_rng(0).uniform(-2, 3, (32, 4)).astype("f"),
    np.ones(4, bool),
)


@jax.jit
def run(search):
    return search(PROBLEM._replace(start=jnp.asarray(PROBLEM.start, float)), KEY)


@pytest.mark.parametrize(
    "search",
    [
        Genetic(32),
        Polished(Genetic(32, generations=2), Gradient(rprop(), 4)),
        Evosax(CMA_ES, 32),
        Evosax(DifferentialEvolution, 32),
    ],
    ids=["genetic", "polished", "cma", "differential"],
)
def test_each_search_finds_the_top_and_a_nan_never_wins(search):
    with jax.numpy_rank_promotion("allow" if isinstance(search, Evosax) else "raise"):
        found = run(search)
    np.testing.assert_allclose(found.population[found.best], 1, atol=0.02)
    assert found.fitness[found.best] == pytest.approx(
        float(PROBLEM.fitness(found.population)[found.best]), abs=1e-6
    )


def test_the_best_survive():
    fitness = np.array(
        [run(Genetic(32, generations=n, mutation=1.0)).fitness for n in range(1, 20)]
    )
    assert (fitness[1:] >= fitness[:-1]).all()
    assert fitness[-1].max() > fitness[0].max()


def test_step_units_solve_parity_and_save(tmp_path):
    x, y = parity(4)
    fit = solve(x, y, recipe=genetic(activations="step"))
    assert set(fit.history.activation[1:]) == {"step"}
    jnn.save(tmp_path / "model", fit)
    loaded = jnn.load(tmp_path / "model")
    assert loaded.method == genetic(activations="step")
    assert_same(loaded.predict(x), y)


def test_a_strategy_from_evosax_plugs_in():
    search = Evosax(CMA_ES, 16, 50)
    with jax.numpy_rank_promotion("allow"):
        fit = solve(*parity(3), recipe=genetic(outputs="direct").replace(search=search))
    assert fit.status == "goal"


def test_a_search_of_the_users_own_plugs_in():
    class RandomSearch(Search):
        size = 8

        def __call__(self, problem, key):
            genomes = 3 * jax.random.normal(key, (500, problem.start.shape[1]))
            return Found(genomes, problem.fitness(genomes), jnp.int32(1))

    fit = solve(*parity(3), recipe=jnn.cascade.classic().replace(search=RandomSearch()))
    assert fit.status == "goal"


@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda: genetic(population=1), "population"),
        (lambda: Genetic(1), "population"),
        (lambda: genetic(generations=0), "generations"),
        (lambda: genetic(mutation=1.5), "mutation"),
        (lambda: genetic(outputs="newton"), "outputs"),
        (lambda: Polished(Genetic(4), Gradient(rprop(), 8)), "Cannot polish 8"),
    ],
)
def test_impossible_settings_are_refused_by_name(make, name):
    with pytest.raises(ValueError, match=name):
        make()
