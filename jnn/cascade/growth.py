"""The growth loop of cascade-correlation (Fahlman and Lebiere 1990), as pure functions."""

import dataclasses

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int, PRNGKeyArray

from jnn.cascade.cache import Cache
from jnn.cascade.objective import Objective
from jnn.cascade.pool import Recruits, recruit
from jnn.cascade.pruning import criterion_improved, prune
from jnn.cascade.recipe import Recipe
from jnn.cascade.relevance import weight_scales
from jnn.cascade.state import Growth, History, Stopping
from jnn.core.activations import linear
from jnn.core.data import Data
from jnn.core.precision import in_full_precision
from jnn.core.status import Status, first_reason
from jnn.core.stopping import improves
from jnn.nets.cascade import Cascade


def grow(
    network: Cascade,
    data: Data,
    recipe: Recipe,
    key: PRNGKeyArray,
    stopping: Stopping = Stopping(),  # noqa: B008
    validation: Data | None = None,
) -> Growth:
    """Add units to `network` until `stopping` says so or its slots are full.

    This is a kernel: it works under `jit` and `vmap`, and neither checks nor scales the data.
    """
    return advance(begin(network, data, recipe, validation), recipe, key, stopping)


def begin(
    network: Cascade, data: Data, recipe: Recipe, validation: Data | None = None, slots: int = 0
) -> Growth:
    """Start from `network`, empty or not, with room for at least `slots` units."""
    network = network.with_room(slots, recipe.units.activations, recipe.units.delay)
    if recipe.units.delay and jnp.ndim(data.x) != 3:
        raise ValueError("A recurrent recipe needs x as (sequences, time, inputs).")
    return Growth(
        latest=network,
        history=History.blank(network),
        # Relevance is read from the weights, so the first fit is repeated to settle it.
        best_size=jnp.int32(-1 if recipe.units.relevance is None else -4),
        status=jnp.int32(Status.RUNNING.code),
        training=Cache.of(network, data, keep_gram=network.output_activation is linear),
        validation=None if validation is None else Cache.of(network, validation),
    )


def advance(
    growth: Growth,
    recipe: Recipe,
    key: PRNGKeyArray,
    stopping: Stopping = Stopping(),  # noqa: B008
    pause_at: Int[Array, ""] | int | None = None,
) -> Growth:
    """Grow until a stop, or pause at `pause_at` units. Pausing never changes the result."""
    slots = growth.latest.slots
    if pause_at is None:
        stopping = stopping._replace(max_units=jnp.minimum(stopping.max_units, slots))
    limit = slots if pause_at is None else jnp.minimum(pause_at, slots)

    def goes_on(growth: Growth) -> Array:
        size = growth.latest.n_units
        fits = jnp.minimum(size + recipe.stride, stopping.max_units) <= slots
        has_work = ((size < limit) & fits) | (growth.best_size < 0)
        return (growth.status == Status.RUNNING.code) & has_work

    return in_full_precision(
        lambda: lax.while_loop(goes_on, lambda g: grow_one(g, recipe, key, stopping), growth)
    )


def grow_one(growth: Growth, recipe: Recipe, key: PRNGKeyArray, stopping: Stopping) -> Growth:
    """Train a pool on the residual, install and freeze its best, and retrain the outputs.

    The first round has no residual yet, and only trains the outputs.
    """
    started = growth.best_size >= 0
    key = jax.random.fold_in(key, growth.latest.n_units + started.astype(jnp.int32))

    def add_unit(growth: Growth) -> Growth:
        room = stopping.max_units - growth.latest.n_units
        return install(
            growth, recruit(growth.latest, _objective(growth, recipe), recipe, room, key)
        )

    if growth.latest.slots:
        growth = lax.cond(started, add_unit, lambda growth: growth, growth)
    growth = train_outputs(growth, recipe, jax.random.fold_in(key, 2))
    if recipe.pruning is not None:
        growth = prune(growth, recipe, newest_unit=started)
    return judge(growth, recipe, stopping)


def install(growth: Growth, recruits: Recruits) -> Growth:
    """Make the recruits the next hidden units, and cache their outputs."""
    old, most = growth.latest, len(recruits.weights)
    place = jnp.arange(old.slots) - old.n_units
    new, place = (place >= 0) & (place < recruits.taken), place.clip(0, most - 1)
    network = dataclasses.replace(
        old,
        hidden=jnp.where(new[:, None], recruits.weights[place], old.hidden),
        kinds=jnp.where(new, recruits.kinds[place], old.kinds),
        layers=jnp.where(new, recruits.layer, old.layers),
        n_units=old.n_units + recruits.taken,
    )
    history = growth.history.written(
        network.n_units, score=recruits.score, candidate_epochs=recruits.epochs
    )
    return growth.with_units(network, old.n_units, most)._replace(history=history)


def train_outputs(growth: Growth, recipe: Recipe, key: PRNGKeyArray) -> Growth:
    """Fit the output weights to the cached features."""
    network = growth.latest
    objective = _objective(growth, recipe)
    columns, end = jnp.arange(network.output.shape[1])[None, :], network.column(network.n_units)
    free = columns < end
    if recipe.pruning is not None:  # What was removed stays out.
        new = jnp.where(growth.best_size >= 0, columns == end - 1, ~network.output.any())
        free &= (network.output != 0) | new | (columns == 0)
    output, epochs = recipe.outputs(objective, network.output, free, key)
    return growth._replace(
        latest=dataclasses.replace(network, output=output),
        history=growth.history.written(network.n_units, output_epochs=epochs),
    )


def judge(growth: Growth, recipe: Recipe, stopping: Stopping) -> Growth:
    """Record the errors at this size, and decide whether to keep it and whether to go on."""
    network, size, best = growth.latest, growth.latest.n_units, growth.best_size
    objective, net = _objective(growth, recipe), network.output @ growth.training.features
    entries = {"training_error": objective.errors(net)}
    solved = stopping.goal.reached(entries["training_error"], objective.worst_miss(net))
    better, patience, stalled = True, None, Status.VALIDATION
    if growth.validation is not None:
        held_out = objective._replace(cache=growth.validation)
        entries["validation_error"] = held_out.errors(network.output @ growth.validation.features)
        if (patience := stopping.patience) is not None:
            least = growth.history.validation_error[best].sum()
            better = improves(entries["validation_error"].sum(), least)
    if recipe.pruning is not None:
        better = criterion_improved(growth, recipe)
        better |= solved & (growth.validation is None)
        patience, stalled = recipe.pruning.patience, Status.CRITERION

    score = jnp.where(best < 0, 0, growth.history.score[size])
    numbers = (network.hidden, network.output, score, *entries.values())
    sound = jnp.isfinite(sum(part.sum() for part in numbers))
    best = jnp.where((best < 0) | (sound & better), size, best)
    output = jnp.where(sound, network.output, growth.history.output[size])
    status = first_reason(
        {
            Status.DIVERGED: ~sound,
            Status.GOAL: solved & (best == size),
            stalled: solved | (patience is not None and size - best >= patience),
            Status.MAX_UNITS: size >= stopping.max_units,
        }
    )
    history = growth.history.written(size, output=output, **entries)
    repeats = sound & (growth.best_size < -1)
    best = jnp.where(repeats, growth.best_size + 1, best)
    status = jnp.where(repeats, Status.RUNNING.code, status)
    return growth._replace(history=history, best_size=best, status=status)


def _objective(growth: Growth, recipe: Recipe) -> Objective:
    objective = recipe.outputs.objective(growth.latest.output_activation, growth.training)
    if recipe.units.relevance is not None:
        objective = objective._replace(scales=weight_scales(growth.latest, recipe.units.relevance))
    if growth.validation is None:
        return objective
    least = jnp.nanmin(growth.history.validation_error.sum(axis=1))
    return objective._replace(held_out_error=least)
