"""A cell run along sequences: by plain autodiff, or with a tuned backward pass.

The tuned pass serves every cell. Going forward it keeps only the states and the results of the
cell's `Dense` products. Going back it replays each step from those, lets autodiff differentiate
the cheap elementwise rest, and leaves each weight gradient to one large product at the end.
"""

import functools
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, PyTree

from jnn.nets.cells import Cell
from jnn.nets.dense import Dense

Steps = Float[Array, "time rows width"]
Mask = Bool[Array, "time rows"]


def output_of(state: PyTree) -> Array:
    """A state's first array."""
    return jax.tree.leaves(state)[0]


def traced(
    reverse: bool, cell: Cell, x: Steps, mask: Mask, state: PyTree
) -> tuple[PyTree, tuple[PyTree, dict[str, Steps]]]:
    """The last state; then the state and the gates after each step."""

    def step(state: PyTree, now: tuple[Array, Array]) -> tuple[PyTree, Any]:
        new, gates = jax.vmap(cell)(now[0], state)
        new = _where(now[1], new, state)
        return new, (new, gates)

    return lax.scan(step, state, (x, mask), reverse=reverse)


def plain(reverse: bool, cell: Cell, x: Steps, mask: Mask, state: PyTree) -> tuple[Steps, PyTree]:
    """Each step's output, and the last state. A masked step leaves the state as it is."""
    state, (states, _) = traced(reverse, cell, x, mask, state)
    return output_of(states), state


def _forward(reverse: bool, cell: Cell, x: Steps, mask: Mask, state: PyTree) -> tuple[Any, Any]:
    def recording(x: Array, state: PyTree) -> tuple[PyTree, list[Array]]:
        products = []

        def product(_: int, dense: Dense, *vectors: Array) -> Array:
            products.append(dense(*vectors))
            return products[-1]

        return _rewired(cell, product)(x, state)[0], products

    def step(state: PyTree, now: tuple[Array, Array]) -> tuple[PyTree, Any]:
        new, products = jax.vmap(recording)(now[0], state)
        return _where(now[1], new, state), (state, products)

    last, (before, products) = lax.scan(step, state, (x, mask), reverse=reverse)
    inner, end = output_of(before), output_of(last)[None]
    outputs = jnp.concatenate([end, inner])[:-1] if reverse else jnp.concatenate([inner, end])[1:]
    return (outputs, last), (cell, x, mask, before, products)


def _backward(reverse: bool, saved: Any, cotangents: Any) -> tuple[Cell, Steps, None, PyTree]:
    (cell, x, mask, before, products), (d_outputs, d_last) = saved, cotangents
    denses = [leaf for leaf in jax.tree.leaves(cell, _is_dense) if _is_dense(leaf)]
    # XLA's CPU products are slow on a transposed operand, so transpose once, outside the loop.
    transposes = [jnp.split(d.weight.T, np.cumsum(d.sizes)[:-1], axis=1) for d in denses]
    # Peepholes and the like. Their gradients add up step by step.
    others = eqx.filter(
        cell, lambda leaf: not _is_dense(leaf) and eqx.is_inexact_array(leaf), is_leaf=_is_dense
    )
    called: list[int] = []

    def replay(others: Any, x: Array, state: PyTree, products: list[Array]) -> tuple[Any, Any]:
        operands = []
        called.clear()

        def product(number: int, _: Dense, *vectors: Array) -> Array:
            called.append(number)
            operands.append(jnp.concatenate([*vectors, jnp.ones(1, x.dtype)]))
            terms = map(functools.partial(jnp.einsum, "i,oi"), vectors, transposes[number])
            return _known(products[len(called) - 1], sum(terms))

        whole = eqx.combine(others, cell, is_leaf=_is_dense)
        return _rewired(whole, product)(x, state)[0], operands

    rows = jax.vmap(replay, (None, 0, 0, 0))

    def step(carry: tuple[PyTree, Any], now: Any) -> tuple[Any, Any]:
        (d_state, d_others), (real, d_output, *point) = carry, now
        _, pull_back = jax.vjp(
            lambda others, x, state, products: _where(
                real, rows(others, x, state, products)[0], state
            ),
            others,
            *point,
        )
        leaves, structure = jax.tree.flatten(d_state)
        more, d_x, d_state, d_products = pull_back(
            structure.unflatten([leaves[0] + d_output, *leaves[1:]])
        )
        return (d_state, jax.tree.map(jnp.add, d_others, more)), (d_x, d_products)

    start = (d_last, jax.tree.map(jnp.zeros_like, others))
    steps = (mask, d_outputs, x, before, products)
    (d_state, d_others), (d_x, d_products) = lax.scan(step, start, steps, reverse=not reverse)

    flat = jax.tree.map(lambda a: a.reshape(-1, *a.shape[2:]), (x, before, products, d_products))
    operands = rows(others, *flat[:3])[1]
    sums = [jnp.zeros((len(d.weight) + 1, len(d.bias)), d.bias.dtype) for d in denses]
    for number, operand, d_product in zip(called, operands, flat[3], strict=True):
        # The barrier keeps the transpose out of the product. The last row is the bias's.
        sums[number] += lax.optimization_barrier(operand.T) @ d_product
    d_denses = _each_dense(
        cell, lambda k, d: jax.tree.structure(d).unflatten([sums[k][:-1], sums[k][-1]]), None
    )
    return eqx.combine(d_denses, d_others, is_leaf=_is_dense), d_x, None, d_state


tuned = jax.custom_vjp(plain, nondiff_argnums=(0,))
"""`plain` with the tuned backward pass. It has no forward derivative."""
tuned.defvjp(_forward, _backward)


@jax.custom_jvp
def _known(value: Array, recomputed: Array) -> Array:
    """`value`, with the derivative of `recomputed` added to its own; that is never computed."""
    return value


_known.defjvp(lambda primals, tangents: (primals[0], tangents[0] + tangents[1]))


def _is_dense(node: Any) -> bool:
    return isinstance(node, Dense)


def _each_dense(cell: Cell, change: Callable[[int, Dense], Any], other: Any = ...) -> Any:
    leaves, structure = jax.tree.flatten(cell, _is_dense)
    numbers = np.cumsum([_is_dense(leaf) for leaf in leaves]) - 1
    return structure.unflatten(
        change(int(number), leaf) if _is_dense(leaf) else leaf if other is ... else other
        for number, leaf in zip(numbers, leaves, strict=True)
    )


def _rewired(cell: Cell, product: Callable[..., Array]) -> Any:
    """`cell`, calling `product(number, dense, *vectors)` in place of each of its `Dense`."""
    return _each_dense(cell, lambda number, dense: functools.partial(product, number, dense))


def _where(real: Bool[Array, " rows"], new: PyTree, old: PyTree) -> PyTree:
    return jax.tree.map(lambda n, o: jax.vmap(jnp.where)(real, n, o), new, old)
