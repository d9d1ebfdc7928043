"""An epoch of mini-batch updates, and measuring in the same batches."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import lax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from jnn.optim.solver import Point, Scalar, Step
from jnn.training import lanes
from jnn.training.plan import Plan
from jnn.training.surface import Figures, LossSurface


class Epoch(NamedTuple):
    """Where an epoch of batches led, and what it saw on the way."""

    step: Step
    gradient_norm: Scalar  # The root mean square over the batches, before clipping.
    figures: Figures
    first: Float[Array, " outputs"]  # The errors before the epoch, as its first batch had them.


def epoch_in_batches(
    plan: Plan, surface: LossSurface, weights: PyTree, state: Any, key: PRNGKeyArray
) -> Epoch:
    """Pass once over the rows."""
    if getattr(surface.rest, "stochastic", False):
        surface = dataclasses.replace(surface, key=jax.random.fold_in(key, 2**31 - 1))

    def update(batch: LossSurface, carry: tuple[Any, ...]) -> tuple[Any, tuple[Figures, PyTree]]:
        (loss, seen), gradient = jax.value_and_grad(batch.follow, has_aux=True)(carry[0])

        def step(weights: PyTree, state: Any, squares: Scalar, count: Scalar, first: Array) -> Any:
            flat, taken = ravel_pytree(gradient)[0], gradient  # One sum compiles faster than many.
            square = flat @ flat
            if plan.clip is not None:
                taken = optax.tree.scale(jnp.minimum(plan.clip * lax.rsqrt(square), 1), gradient)
            weights, state, _ = plan.solver.step(batch, Point(weights, loss, taken), state)
            whole = surface.total_weight / batch.total_weight if plan.loss == "sse" else 1
            first = jnp.where(count == 0, whole * seen[0].errors, first)
            return weights, state, squares + square, count + 1, first

        if plan.truncate is None:
            return step(*carry), seen
        # Steps without a target only move the network's state on.
        return lax.cond(batch.weight.any(), step, lambda *same: same, *carry), seen

    # Padding goes last, where no batch reaches it, or pads the last batch with rows of weight 0.
    order = _order(_used(surface), key if plan.shuffle else None)
    errors, zero = _blank(surface)
    (weights, state, squares, count, first), figures = _over_batches(
        plan, surface, weights, order, update, (weights, state, zero, zero, errors)
    )
    return Epoch(Step(weights, state), jnp.sqrt(squares / count), figures, first)


def measure_in_batches(plan: Plan, surface: LossSurface, weights: PyTree) -> Figures:
    """The figures of `surface.measure`, in memory that does not grow with the rows."""

    def look(batch: LossSurface, _: None) -> tuple[None, tuple[Figures, PyTree]]:
        return None, batch.follow(weights)[1]

    return _over_batches(plan, surface, weights, jnp.arange(len(surface.x)), look, None)[1]


def _over_batches[T](
    plan: Plan,
    surface: LossSurface,
    weights: PyTree,
    order: Int[Array, " rows"],
    visit: Callable[[LossSurface, T], tuple[T, tuple[Figures, PyTree]]],
    carry: T,
) -> tuple[T, Figures]:
    """Take `carry` through each batch, or each window of its steps, and add up their figures."""
    rows = len(surface.x)
    size = min(plan.batch_size or rows, rows)
    batches = jnp.max(jnp.where(_used(surface)[order], np.arange(rows) // size + 1, 0))
    order = jnp.pad(order, (0, -rows % size), constant_values=rows).reshape(-1, size)
    mean_weight = surface.total_weight / jnp.sum(surface.weight > 0, dtype=surface.weight.dtype)

    def one(part: LossSurface, carry: tuple[T, Figures]) -> tuple[tuple[T, Figures], PyTree]:
        # Not the batch's own sum, which would cancel the weight of a lone row.
        total = mean_weight * jnp.maximum(jnp.sum(part.weight > 0, dtype=mean_weight.dtype), 1)
        own, (figures, memory) = visit(dataclasses.replace(part, total_weight=total), carry[0])
        share = 1 if surface.loss == "sse" else total / surface.total_weight
        errors, miss = carry[1].errors + share * figures.errors, carry[1].miss
        return (own, Figures(errors, jnp.maximum(miss, figures.miss))), memory

    def one_batch(index: Array, carry: tuple[T, Figures]) -> tuple[T, Figures]:
        batch = _part(surface, order[index], 0, index)
        if plan.truncate is None:
            return one(batch, carry)[0]
        window = min(plan.truncate, batch.x.shape[1])

        def one_window(number: Array, carry: tuple[Any, PyTree]) -> tuple[Any, PyTree]:
            part = _part(batch, number * window + jnp.arange(window), 1, number)
            return one(dataclasses.replace(part, memory=carry[1]), carry[0])

        memory = lanes.share(surface.axis, eqx.combine(weights, surface.rest).initial_state(size))
        longest = jnp.sum(jnp.any(batch.real, axis=0))  # pyright: ignore[reportArgumentType]
        return lax.fori_loop(0, -(-longest // window), one_window, (carry, memory))[0]

    carry, (errors, miss) = lax.fori_loop(0, batches, one_batch, (carry, _blank(surface)))
    return carry, Figures(errors, lanes.largest(surface.axis, miss))


def _used(surface: LossSurface) -> Bool[Array, " rows"]:
    return (surface.weight > 0).reshape(len(surface.x), -1).any(axis=1)


def _blank(surface: LossSurface) -> Figures:
    zero = jnp.zeros_like(surface.total_weight)
    return Figures(jnp.full(surface.y.shape[-1], zero), zero)


def _part(surface: LossSurface, taken: Int[Array, " _"], axis: int, number: Array) -> LossSurface:
    """Some of the rows or steps, with a key of their own. Those out of range count for nothing."""
    arrays = (surface.x, surface.y, surface.weight, surface.real)
    x, y, weight, real = jax.tree.map(lambda a: jnp.take(a, taken, axis, mode="clip"), arrays)
    inside = jnp.expand_dims(
        taken < surface.x.shape[axis], np.delete(range(weight.ndim), axis).tolist()
    )
    return dataclasses.replace(
        surface,
        x=x,
        y=y,
        weight=jnp.where(inside, weight, 0),
        real=None if real is None else real & inside,
        key=None if surface.key is None else jax.random.fold_in(surface.key, number),
    )


def _order(used: Bool[Array, " rows"], key: PRNGKeyArray | None) -> Int[Array, " rows"]:
    """The used rows, shuffled if there is a key, and then the others.

    XLA sorts bare integers five times as fast as it does an argsort, so each integer holds a flag,
    random bits and the place. Many rows leave few random bits, and take several passes.
    """
    place_bits = max(len(used) - 1, 1).bit_length()
    order = places = jnp.arange(len(used), dtype=jnp.uint32)
    shape = (-(-place_bits // (31 - place_bits)), len(used))
    # One draw for all the passes, as each use of a key adds to the time to compile.
    for ranks in [jnp.uint32(0)] if key is None else jax.random.bits(key, shape, jnp.uint32):
        ranks = jnp.where(used[order], ranks >> place_bits + 1 << place_bits, jnp.uint32(2**31))
        order = order[lax.sort(ranks | places, is_stable=False) & 2**place_bits - 1]
    return order.astype(jnp.int32)
