"""The genetic algorithm, and searches built around a population."""

import inspect
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from jnn.core.registry import built_in
from jnn.core.settings import Setting, check_count, check_number
from jnn.optim.search import (
    Fitness,
    Found,
    Gradient,
    Population,
    Problem,
    Progress,
    Search,
    comparable,
)

POPULATION = "population"


@built_in("Genetic")
class Genetic(Search):
    """Tournaments, two-point crossover and rare mutation. It needs no gradient.

    Each generation breeds one child for each position. Each parent is the fitter of two genomes
    drawn at random. With chance `mutation`, one of the child's genes then moves by Cauchy noise
    of scale `step`. The child takes the position only if it is at least as fit as the holder, so
    the best always survive. `generations`, `patience` and `threshold` end the search as they do
    a `Gradient` one.
    """

    size: int = eqx.field(static=True, default=50)
    generations: Setting = 500
    mutation: Setting = 0.5
    step: Setting = 0.5
    patience: Setting = 50
    threshold: Setting = 0.01

    def __check_init__(self) -> None:
        check_count("The population size", self.size, 2)
        check_count("generations", self.generations)
        check_number("mutation", self.mutation, 0, 1)
        check_number("step", self.step, strict=True)
        check_count("patience", self.patience)
        check_number("threshold", self.threshold)

    def __call__(self, problem: Problem, key: PRNGKeyArray) -> Found:
        """Evolve `problem.start`."""
        problem = _sharded(problem)

        def generation(carry: tuple[Progress, Population, Fitness]) -> tuple[Any, ...]:
            progress, population, fitness = carry
            key_now = jax.random.fold_in(key, progress.epoch)
            children = self.breed(population, fitness, problem.free, key_now)
            population, fitness = _survivors(
                population, fitness, children, problem.fitness(children)
            )
            return progress.after(fitness.max(), self.threshold), population, fitness

        start = problem.start
        progress, population, fitness = lax.while_loop(
            lambda carry: carry[0].continues(self.generations, self.patience),
            generation,
            (Progress.start(start), start, comparable(problem.fitness(start))),
        )
        return Found(population, fitness, progress.epoch)

    def breed(
        self,
        population: Population,
        fitness: Fitness,
        free: Bool[Array, " genes"],
        key: PRNGKeyArray,
    ) -> Population:
        """One generation's children."""
        # Nine random numbers a child, not one a gene: drawing them is the costliest part.
        draws = jax.random.uniform(key, (9, len(population)), population.dtype)
        rivals, cuts, (chance, site, noise) = draws[:4], draws[4:6], draws[6:]
        place, length = (jnp.cumsum(free) - 1)[None, :], free.sum()

        def pick(draw: Float[Array, "..."], count: Array | int) -> Array:
            return jnp.minimum((draw * count).astype(jnp.int32), count - 1)

        first, second = pick(rivals, len(population)).reshape(2, 2, -1)
        mother, father = population[jnp.where(fitness[first] >= fitness[second], first, second)]
        start, end = pick(cuts, length + 1)[..., None]
        children = jnp.where((place >= start) != (place >= end), father, mother)
        change = jnp.where(chance < self.mutation, self.step * jnp.tan(3.1 * (noise - 0.5)), 0)
        mutated = free[None, :] & (place == pick(site, length)[:, None])
        return children + jnp.where(mutated, change[:, None], 0)


def _sharded(problem: Problem) -> Problem:
    """Under a mesh with a `POPULATION` axis, each device scores a part of the population."""
    if POPULATION not in jax.sharding.get_abstract_mesh().auto_axes:
        return problem

    def fitness(population: Population) -> Fitness:
        return problem.fitness(lax.with_sharding_constraint(population, jax.P(POPULATION)))

    return problem._replace(fitness=fitness)


def _survivors(
    holders: Population, held: Fitness, challengers: Population, fitness: Fitness
) -> tuple[Population, Fitness]:
    # A tie goes to the challenger, so that a population drifts across a step unit's plateaus.
    wins = jnp.isfinite(fitness) & (fitness >= held)
    return jnp.where(wins[:, None], challengers, holders), jnp.where(wins, fitness, held)


@built_in("Polished")
class Polished(Search):
    """`search`, then a gradient climb from the fittest.

    The population is cut into `polish.size` stretches and the fittest of each climbs, so that
    every kind of candidate in a mixed pool takes part.
    """

    search: Search
    polish: Gradient

    def __check_init__(self) -> None:
        if self.polish.size > self.search.size:
            raise ValueError(f"Cannot polish {self.polish.size} of a population of {self.size}.")

    @property
    def size(self) -> int:  # pyright: ignore[reportIncompatibleVariableOverride]
        """The first search's population."""
        return self.search.size

    def __call__(self, problem: Problem, key: PRNGKeyArray) -> Found:
        """Search, then climb."""
        found = self.search(problem, key)
        size, climbers = len(found.population), self.polish.size
        stretches = np.arange(size) * climbers // size == np.arange(climbers)[:, None]
        fittest = jnp.where(stretches, comparable(found.fitness)[None, :], -jnp.inf).argmax(axis=1)
        climbed = self.polish(problem._replace(start=found.population[fittest]), key)
        return climbed._replace(epochs=found.epochs + climbed.epochs)


class Evosax(Search):
    """Any strategy of the evosax library, such as `Evosax(evosax.algorithms.CMA_ES, 32)`.

    `strategy` is called with `population_size` and `solution`, and runs at its default
    parameters. One that adapts a distribution starts from the first genome.
    """

    strategy: Callable[..., Any] = eqx.field(static=True)
    size: int = eqx.field(static=True, default=50)
    generations: Setting = 200

    def __check_init__(self) -> None:
        check_count("The population size", self.size, 2)
        check_count("generations", self.generations)

    def __call__(self, problem: Problem, key: PRNGKeyArray) -> Found:
        """Ask, evaluate and tell, keeping the best genome seen at each position."""
        problem = _sharded(problem)
        start, fitness = problem.start, comparable(problem.fitness(problem.start))
        strategy = self.strategy(population_size=len(start), solution=start[0])
        params = strategy.default_params

        def cost(fitness: Fitness) -> Fitness:  # evosax minimises, and does sums on the costs.
            return -jnp.maximum(comparable(fitness), -1e15)

        def generation(index: Array, carry: tuple[Any, ...]) -> tuple[Any, ...]:
            state, best, best_fitness = carry
            ask, tell = jax.random.split(jax.random.fold_in(key, index))
            population, state = strategy.ask(ask, state, params)
            fitness = problem.fitness(population)
            state, _ = strategy.tell(tell, population, cost(fitness), state, params)
            return state, *_survivors(best, best_fitness, population, fitness)

        keeps_population = "population" in inspect.signature(strategy.init).parameters
        origin = (start, cost(fitness)) if keeps_population else (start[0],)
        state = strategy.init(key, *origin, params)
        _, best, fitness = lax.fori_loop(0, self.generations, generation, (state, start, fitness))
        return Found(best, fitness, jnp.asarray(self.generations, jnp.int32))
