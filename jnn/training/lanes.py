"""Sharing a batch among the devices of a `shard_map` in which all hold the same arrays.

Each device, a lane, takes some of the rows. `axis` names the mesh axis; None is one lane.
"""

import functools

import jax
from jax import lax
from jaxtyping import PyTree


def share(axis: str | None, rows: PyTree) -> PyTree:
    """This lane's part of the arrays' first axis."""
    if axis is None:
        return rows

    def own(array: jax.Array) -> jax.Array:
        size, left_over = divmod(len(array), lax.axis_size(axis))
        if left_over:
            raise ValueError(f"{len(array)} rows do not divide among the devices of {axis!r}.")
        return lax.dynamic_slice_in_dim(array, lax.axis_index(axis) * size, size)

    return jax.tree.map(own, rows)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _total(axis: str, parts: PyTree) -> PyTree:
    return lax.psum(parts, axis)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _common(axis: str, weights: PyTree) -> PyTree:
    return weights


_common.defvjp(lambda _, weights: (weights, None), lambda axis, _, d: (lax.psum(d, axis),))
_total.defvjp(lambda axis, parts: (lax.psum(parts, axis), None), lambda _, __, d: (d,))


def common(axis: str | None, weights: PyTree) -> PyTree:
    """Weights that every lane uses, so that their gradient is the sum of all the lanes'."""
    return weights if axis is None else _common(axis, weights)


def total(axis: str | None, parts: PyTree) -> PyTree:
    """The sum over the lanes. Each lane's gradient reaches only its own part."""
    return parts if axis is None else _total(axis, parts)


def largest(axis: str | None, value: jax.Array) -> jax.Array:
    """The maximum over the lanes."""
    return value if axis is None else lax.pmax(value, axis)
