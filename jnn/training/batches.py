"""An epoch of mini-batch updates."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array, Bool, Int, PRNGKeyArray, PyTree

from jnn.optim.solver import Point, Scalar, Solver, Step
from jnn.training.surface import LossSurface


def epoch_in_batches(
    solver: Solver,
    surface: LossSurface,
    weights: PyTree,
    state: Any,
    size: int,
    shuffle: bool,
    key: PRNGKeyArray,
) -> tuple[Step, Scalar]:
    """Pass once over the rows; also return the root mean square of the batches' gradient norms."""
    rows = len(surface.x)
    size = min(size, rows)
    used = (surface.weight > 0).reshape(rows, -1).any(axis=1)
    order_key, dropout_key = jax.random.split(key)
    # Padding goes last, where no batch reaches it, or pads the last batch with rows of weight 0.
    order = _order(used, order_key if shuffle else None)
    order = jnp.pad(order, (0, -rows % size), constant_values=rows).reshape(-1, size)
    mean_weight = surface.total_weight / jnp.sum(surface.weight > 0, dtype=surface.weight.dtype)
    stochastic = getattr(surface.rest, "stochastic", False)

    def update(index: Array, carry: tuple[Any, ...]) -> tuple[Any, ...]:
        weights, state, squares = carry
        taken = order[index]
        weight = surface.weight.at[taken].get(mode="fill", fill_value=0)
        batch = dataclasses.replace(
            surface,
            x=surface.x.at[taken].get(mode="clip"),
            y=surface.y.at[taken].get(mode="clip"),
            weight=weight,
            # Not the batch's own sum, which would cancel the weight of a lone row.
            total_weight=mean_weight * jnp.sum(weight > 0, dtype=weight.dtype),
            key=jax.random.fold_in(dropout_key, index) if stochastic else None,
        )
        point = Point(weights, *jax.value_and_grad(batch)(weights))
        weights, state, _ = solver.step(batch, point, state)
        return weights, state, squares + optax.tree.vdot(point.gradient, point.gradient)

    count = -(-used.sum() // size)
    start = (weights, state, jnp.zeros_like(mean_weight))
    weights, state, squares = lax.fori_loop(0, count, update, start)
    return Step(weights, state), jnp.sqrt(squares / count.astype(squares.dtype))


def _order(used: Bool[Array, " rows"], key: PRNGKeyArray | None) -> Int[Array, " rows"]:
    """The used rows, shuffled if there is a key, and then the others.

    XLA sorts bare integers five times as fast as it does an argsort, so each integer holds a flag,
    random bits and the place. Many rows leave few random bits, and take several passes.
    """
    place_bits = max(len(used) - 1, 1).bit_length()
    order = places = jnp.arange(len(used), dtype=jnp.uint32)
    for number in range(1 if key is None else -(-place_bits // (31 - place_bits))):
        ranks = jnp.uint32(0)
        if key is not None:
            ranks = jax.random.bits(jax.random.fold_in(key, number), used.shape, jnp.uint32)
        ranks = jnp.where(used[order], ranks >> place_bits + 1 << place_bits, jnp.uint32(2**31))
        order = order[lax.sort(ranks | places, is_stable=False) & 2**place_bits - 1]
    return order.astype(jnp.int32)
