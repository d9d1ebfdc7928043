"""The genetic search, applied to any network's weights."""

import dataclasses
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from jnn.classic._pole import Environment
from jnn.core.keys import Draws
from jnn.core.registry import Saveable, built_in
from jnn.core.settings import Setting, check_number
from jnn.optim import Found, Genetic, Problem, Search

Grade = Callable[[Any, PRNGKeyArray], Float[Array, ""]]


@eqx.filter_jit
def evolve_run(
    network: PyTree, grade: Grade, search: Search, key: PRNGKeyArray, spread: Setting = 1.0
) -> tuple[PyTree, Found]:
    """The fittest network, and the last population. A genome is the network's float arrays.

    The population starts as the network itself and copies with normal noise of size `spread`.
    All are graded with the same key, so that luck does not decide between them.
    """
    weights, rest = eqx.partition(network, eqx.is_inexact_array)
    genome, unravel = ravel_pytree(weights)
    if not genome.size:
        raise ValueError("network has no weights: it must be a pytree with float arrays.")
    scatter, trials, breeding = jax.random.split(key, 3)

    def fitness(genome: Float[Array, " genes"]) -> Float[Array, ""]:
        value = jnp.asarray(grade(eqx.combine(unravel(genome), rest), trials), genome.dtype)
        if value.shape:
            raise ValueError(f"The grade must be one number, but has shape {value.shape}.")
        return value

    noise = jax.random.normal(scatter, (search.size, genome.size), genome.dtype).at[0].set(0)
    start = genome[None, :] + spread * noise
    found = search(Problem(jax.vmap(fitness), start, jnp.ones(genome.size, bool)), breeding)
    return eqx.combine(unravel(found.population[found.best]), rest), found


@built_in("Evolved")
@dataclasses.dataclass(frozen=True, eq=False)
class Evolved(Saveable):
    """The fittest network, its grade on the trials that chose it, and the generations taken."""

    network: Any
    grade: float
    generations: int


def evolve(
    network: PyTree,
    task: Environment | Grade,
    *,
    key: Any,
    search: Search | None = None,
    spread: float = 1.0,
) -> Evolved:
    """Search for the weights that earn the highest grade. No gradient is needed.

    Args:
        network: A `Layer`, a `jnn.MLP`, any Equinox module, or any pytree of arrays.
        task: An `Environment`, or a JAX function `grade(network, key)`; higher is better.
        key: A JAX key or a seed.
        search: By default `jnn.optim.Genetic(patience=25)`.
        spread: The deviation of the first population around the network's weights.
    """
    check_number("spread", spread)
    search = Genetic(patience=25) if search is None else search
    if not isinstance(search, Search):
        raise ValueError(f"search must be a Search, such as jnn.optim.Genetic(), not {search!r}.")
    grade = task.grade if isinstance(task, Environment) else task
    if not callable(grade):
        raise ValueError(f"task must be an Environment or a function, not {task!r}.")
    # As arrays, other settings reuse the compiled search.
    traced, noise = jax.tree.map(_as_array, (search, float(spread)))
    best, found = evolve_run(network, grade, traced, Draws(key).key(), noise)
    fitness = np.asarray(found.fitness)
    if not np.isfinite(fitness).any():
        raise ValueError("The task gave no network a finite grade.")
    return Evolved(best, float(fitness[np.isfinite(fitness)].max()), int(found.epochs))


def _as_array(leaf: Any) -> Any:
    return np.asarray(leaf) if isinstance(leaf, int | float) else leaf
