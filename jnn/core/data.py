"""Weighted data, as kernels take it."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Float, Int


class Data(NamedTuple):
    """Scaled inputs and targets: a table's rows, or the steps of sequences.

    `weight` is each row's share of the error, and `None` means 1 for all. A sequence's real
    steps come first, and `lengths` counts them. Rows of weight 0 and steps past a sequence's
    length may hold anything, NaN included.

    For growing a cascade, short sequences may share a row, end to end. `ages` then gives each
    step's number within its own sequence.
    """

    x: Float[ArrayLike, "rows *time inputs"]
    y: Float[ArrayLike, "rows *time outputs"]
    weight: Float[ArrayLike, "rows *time"] | None = None
    lengths: Int[ArrayLike, " rows"] | None = None
    ages: Int[ArrayLike, "rows time"] | None = None


def real_steps(lengths: Int[ArrayLike, " rows"], time: int) -> Bool[Array, "rows time"]:
    """Which steps of each sequence are not padding."""
    return jnp.arange(time)[None, :] < jnp.asarray(lengths)[:, None]


def cleaned(
    data: Data,
) -> tuple[
    Float[Array, "rows *time inputs"],
    Float[Array, "rows *time outputs"],
    Float[Array, "rows *time"],
]:
    """Inputs, targets and weights, with zeros wherever a value is to be ignored."""
    x, y = jnp.asarray(data.x), jnp.asarray(data.y)
    if x.ndim not in (2, 3) or x.shape[:-1] != y.shape[:-1]:
        raise ValueError(
            "Data needs x as (rows, inputs) with y as (rows, outputs), or both with a time axis "
            f"second; got {x.shape} and {y.shape}."
        )
    dtype = x.dtype if jnp.issubdtype(x.dtype, jnp.floating) else jnp.result_type(float)
    weight = jnp.ones(x.shape[:-1], dtype) if data.weight is None else jnp.asarray(data.weight)
    if x.ndim == 2:
        real = weight > 0
    elif data.lengths is None:
        real = jnp.ones(weight.shape, bool)
    else:
        real = real_steps(data.lengths, x.shape[1])
    weight = jnp.where(real, weight, 0).astype(dtype)
    # `where`, not a product: 0 * NaN is NaN.
    x = jnp.where(real[..., None], x, 0).astype(dtype)
    y = jnp.where(weight[..., None] > 0, y, 0).astype(dtype)
    return x, y, weight
