"""An epoch of mini-batch updates."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array, PRNGKeyArray, PyTree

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
    ranks = jax.random.bits(order_key, (rows,), jnp.uint32) >> 1 if shuffle else jnp.uint32(0)
    # Padding goes last, where no batch reaches it, or pads the last batch with rows of weight 0.
    order = jnp.argsort(jnp.where(used, ranks, jnp.uint32(2**31)))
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
