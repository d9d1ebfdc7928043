"""Genetic cascade-correlation, and the genetic search against PyGAD and evosax."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import jnn
from benchmarks.cascade import keys, solve, solved
from benchmarks.measure import Row, Timed, peer, timed
from jnn.cascade import default, genetic
from jnn.optim import Genetic, Problem

GENERATIONS = 100


def genetic_growth(directory: Path | None) -> Iterator[Row]:
    """Two spirals within 60 units, and parity-6 with step units."""
    spirals, parity = jnn.datasets.two_spirals(), jnn.datasets.parity(6)
    for task, data, system, recipe in (
        ("Two spirals", spirals, "genetic()", genetic()),
        ("Two spirals", spirals, 'genetic(outputs="direct")', genetic(outputs="direct")),
        ("Two spirals", spirals, "the same, polish=True", genetic(outputs="direct", polish=True)),
        (
            "Two spirals",
            spirals,
            'genetic(default(), outputs="direct")',
            genetic(default(), outputs="direct"),
        ),
        ("Parity-6", parity, 'genetic(activations="step")', genetic(activations="step")),
    ):
        runs = timed(partial(solve, *data, recipe=recipe, max_units=60), keys(20))
        yield Row(task, system, solved(runs.results), runs.warm, runs.compile)
    yield Row("Two spirals", "Mayer, genetic search with quickprop", "21.6 units")


def _spiral_fitness(xp: Any) -> tuple[Any, int]:
    """A tanh candidate's covariance with the residual, after 10 units on two spirals."""
    x, y = jnn.datasets.two_spirals()
    fit = solve(x, y, 0, recipe=jnn.cascade.classic(), max_units=10)
    features = xp.asarray(fit.model.features(jnp.asarray(fit.encoding.inputs.encode(x)))[:13])
    error = y - fit.predict_proba(x)[:, 1]
    error = xp.asarray(error - error.mean(), np.float32)
    return lambda genomes: xp.abs(xp.tanh(genomes @ features) @ error), len(features)


def genetic_search(directory: Path | None) -> Iterator[Row]:
    """100 generations on one fitness, which every system evaluates a population at a time."""
    (fitness, genes), (numpy_fitness, _) = _spiral_fitness(jnp), _spiral_fitness(np)
    for size in (100, 1000, 10_000):
        task = f"Population {size:,}"
        start = np.random.default_rng(0).uniform(-1, 1, (size, genes)).astype(np.float32)
        problem = Problem(fitness, jnp.asarray(start), jnp.ones(genes, bool))
        search = Genetic(size, GENERATIONS, patience=GENERATIONS + 1)
        runs = timed(jax.jit(lambda key, s=search, p=problem: s(p, key).fitness.max()), keys(10))
        yield Row(task, "jnn.optim.Genetic", _rate(runs, size), runs.warm, runs.compile)
        yield peer(task, "evosax SimpleGA", partial(_evosax, problem))
        yield peer(task, "PyGAD", partial(_pygad, numpy_fitness, start))


def _rate(runs: Timed, size: int) -> str:
    rate = size * GENERATIONS / runs.warm
    return f"{rate / 1e6:.3g} M evaluations/s, best fitness {np.mean(runs.results):.1f}"


def _evosax(problem: Problem) -> tuple[str, Timed]:
    from evosax.algorithms import SimpleGA

    strategy = SimpleGA(len(problem.start), problem.start[0])
    params = strategy.default_params

    def generation(state: Any, keys: jax.Array) -> tuple[Any, None]:
        population, state = strategy.ask(keys[0], state, params)
        return strategy.tell(keys[1], population, -problem.fitness(population), state, params)[
            0
        ], None

    @jax.jit
    def run(key: jax.Array) -> jax.Array:
        state = strategy.init(key, problem.start, -problem.fitness(problem.start), params)
        state, _ = jax.lax.scan(generation, state, jax.random.split(key, (GENERATIONS, 2)))
        return -state.best_fitness

    runs = timed(run, keys(10))
    return _rate(runs, len(problem.start)), runs


def _pygad(fitness: Any, start: np.ndarray) -> tuple[str, Timed]:
    import pygad

    def run(seed: int) -> float:
        search = pygad.GA(
            num_generations=GENERATIONS,
            num_parents_mating=len(start) // 2,
            fitness_func=lambda _, genomes, indices: fitness(np.asarray(genomes, np.float32)),
            fitness_batch_size=len(start),
            initial_population=start,
            crossover_type="two_points",
            mutation_num_genes=1,
            keep_parents=0,
            random_seed=seed,
            suppress_warnings=True,
        )
        search.run()
        return max(search.best_solutions_fitness)

    runs = timed(run, range(max(1000 // len(start), 1)), compiles=False)
    return _rate(runs, len(start)), runs


BENCHMARKS = [genetic_growth, genetic_search]
