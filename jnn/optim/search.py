"""Searches: ways to raise the fitness of a population of weight vectors."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jnn.core.registry import built_in
from jnn.core.settings import Setting, check_count, check_number
from jnn.optim.rule import as_pytree

Population = Float[Array, "size genes"]
Fitness = Float[Array, " size"]


class Problem(NamedTuple):
    """What a search is given.

    `fitness` scores a whole population, of any size; higher is better. It ignores the genes that
    are not `free`. A genome's meaning may depend on its position (a pool gives each stretch of the
    population its own activation), so a fitness holds only for the position it was measured at.
    """

    fitness: Callable[[Population], Fitness]
    start: Population
    free: Bool[Array, " genes"]


class Found(NamedTuple):
    """What a search returns: genomes, their fitness, and the epochs or generations it took."""

    population: Population
    fitness: Fitness
    epochs: Int[Array, ""]

    @property
    def best(self) -> Int[Array, ""]:
        """The position of the fittest genome."""
        return jnp.argmax(comparable(self.fitness))


class Search(eqx.Module):
    """The interface of a search. `size` is the population that it wants to start from."""

    size: eqx.AbstractVar[int]

    @abstractmethod
    def __call__(self, problem: Problem, key: PRNGKeyArray) -> Found:
        """Search, as a pure function."""


def comparable(fitness: Fitness) -> Fitness:
    """Turn NaN and infinite fitness into the worst, so that it never wins."""
    return jnp.where(jnp.isfinite(fitness), fitness, -jnp.inf)


class Progress(NamedTuple):
    """Fahlman's test for stagnation: the last notable fitness, and the epochs since."""

    epoch: Int[Array, ""]
    mark: Float[Array, ""]
    idle: Int[Array, ""]

    @staticmethod
    def start(like: Array) -> "Progress":
        """Before the first epoch."""
        return Progress(jnp.int32(0), jnp.zeros((), like.dtype), jnp.int32(0))

    def after(self, best: Float[Array, ""], threshold: Setting) -> "Progress":
        """Count an epoch. A change by more than `threshold` of the mark is notable."""
        notable = jnp.abs(best - self.mark) > threshold * jnp.abs(self.mark)
        mark = jnp.where(notable & jnp.isfinite(best), best, self.mark)
        return Progress(self.epoch + 1, mark, jnp.where(notable, 0, self.idle + 1))

    def continues(self, epochs: Setting, patience: Setting) -> Bool[Array, ""]:
        """Whether neither the epoch limit nor stagnation has ended the phase."""
        return (self.epoch < epochs) & (self.idle < patience)


@built_in("Gradient")
class Gradient(Search):
    """Each genome climbs its own gradient, with any Optax optimiser.

    The phase ends after `epochs`, or once the best fitness has changed by less than `threshold`
    of itself for `patience` epochs. Each genome is returned as it was at its best.
    """

    optimizer: optax.GradientTransformation
    size: int = eqx.field(static=True)
    epochs: Setting
    patience: Setting
    threshold: Setting

    def __init__(
        self,
        optimizer: optax.GradientTransformation,
        size: int = 8,
        epochs: Setting = 100,
        patience: Setting = 8,
        threshold: Setting = 0.03,
    ) -> None:
        check_count("size", size)
        check_count("epochs", epochs)
        check_count("patience", patience)
        check_number("threshold", threshold)
        self.optimizer, self.size = as_pytree(optimizer), size
        self.epochs, self.patience, self.threshold = epochs, patience, threshold

    def __call__(self, problem: Problem, key: PRNGKeyArray) -> Found:
        """Climb from `problem.start`. The key is not needed."""

        def epoch(carry: tuple[Any, ...]) -> tuple[Any, ...]:
            progress, genomes, state, best, best_fitness = carry
            fitness, pull_back = jax.vjp(problem.fitness, genomes)
            (slope,) = pull_back(-jnp.ones_like(fitness))  # Optimisers minimise.
            # One optimiser for each genome, so that a rule that looks at norms does not mix them.
            step, state = jax.vmap(self.optimizer.update)(slope, state, genomes)
            fitness = comparable(fitness)
            best = jnp.where((fitness > best_fitness)[:, None], genomes, best)
            progress = progress.after(fitness.max(), self.threshold)
            return progress, genomes + step, state, best, jnp.maximum(fitness, best_fitness)

        start = problem.start
        state = jax.vmap(self.optimizer.init)(start)
        unmeasured = jnp.full(len(start), -jnp.inf, start.dtype)
        progress, _, _, best, best_fitness = lax.while_loop(
            lambda carry: carry[0].continues(self.epochs, self.patience),
            epoch,
            (Progress.start(start), start, state, start, unmeasured),
        )
        return Found(best, best_fitness, progress.epoch)
