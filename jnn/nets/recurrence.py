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

LARGE_MATRIX = 50_000  # Repacking more weights costs more than transposing the vectors.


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
    multipliers = [_multiplier(dense.weight) for dense in _denses(cell)]

    def recording(x: Array, state: PyTree) -> tuple[PyTree, list[Array]]:
        products = []

        def product(number: int, dense: Dense, *vectors: Array) -> Array:
            products.append(multipliers[number](jnp.concatenate(vectors)) + dense.bias)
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
    replay = _Replay(cell)
    flat = functools.partial(jax.tree.map, lambda a: a.reshape(-1, *a.shape[2:]))
    operands = replay.operands(*flat((x, before, products)))

    def at(time: Array | int, arrays: list[Array]) -> list[Array]:
        return [lax.dynamic_index_in_dim(a, time, keepdims=False) for a in arrays]

    def step(carry: tuple[Any, ...], now: Any) -> tuple[Any, Array]:
        (d_state, d_others, results, kept), (time, real, d_output, x, state) = carry, now
        _, pull_back = jax.vjp(
            lambda *point: _where(real, replay.states(*point), point[2]),
            *(replay.others, x, state, results),
        )
        (d_h, *rest), structure = jax.tree.flatten(d_state)
        more, d_x, d_state, d_results = pull_back(structure.unflatten([d_h + d_output, *rest]))
        # A product's gradient takes its place, which spares the largest array of all. The next
        # is read only afterwards, or XLA would copy that whole array at every step.
        kept = jax.tree.map(
            lambda a, d: lax.dynamic_update_index_in_dim(a, d, time, 0), kept, d_results
        )
        results = at(time + 1 if reverse else jnp.maximum(time, 1) - 1, kept)
        return (d_state, jax.tree.map(jnp.add, d_others, more), results, kept), d_x

    first = at(0 if reverse else len(x) - 1, products)
    start = (d_last, jax.tree.map(jnp.zeros_like, replay.others), first, products)
    steps = (jnp.arange(len(x), dtype=jnp.uint32), mask, d_outputs, x, before)
    (d_state, d_others, _, d_products), d_x = lax.scan(step, start, steps, reverse=not reverse)

    sums = [jnp.zeros((len(d.weight) + 1, len(d.bias)), d.bias.dtype) for d in _denses(cell)]
    for (number, operand), d_product in zip(operands, flat(d_products), strict=True):
        # The barrier keeps the transpose out of the product. The last row is the bias's.
        sums[number] += lax.optimization_barrier(operand.T) @ d_product
    d_denses = _each_dense(
        cell, lambda k, d: jax.tree.structure(d).unflatten([sums[k][:-1], sums[k][-1]]), None
    )
    return eqx.combine(d_denses, d_others, is_leaf=_is_dense), d_x, None, d_state


tuned = jax.custom_vjp(plain, nondiff_argnums=(0,))
"""`plain` with the tuned backward pass. It has no forward derivative."""
tuned.defvjp(_forward, _backward)


class _Replay:
    """A cell's step for many rows of inputs and states, with the results of its products given."""

    def __init__(self, cell: Cell) -> None:
        self._cell, self._products = cell, [_given_product(dense) for dense in _denses(cell)]
        # Peepholes and the like. Their gradients add up step by step.
        self.others = eqx.filter(cell, eqx.is_inexact_array, is_leaf=_is_dense)

    def states(self, others: Any, *rows: Any) -> PyTree:
        """The next states, differentiable in all but the weights of the products."""
        cell = eqx.combine(others, self._cell, is_leaf=_is_dense)

        def one_row(x: Array, state: PyTree, results: list[Array]) -> PyTree:
            given = iter(results)
            rewired = _rewired(cell, lambda k, _, *vectors: self._products[k](next(given), vectors))
            return rewired(x, state)[0]

        return jax.vmap(one_row)(*rows)

    def operands(self, *rows: Any) -> list[tuple[int, Float[Array, "rows inputs"]]]:
        """For each product, the number of its `Dense` and its vectors, with a 1 for the bias."""
        numbers = []

        def one_row(x: Array, state: PyTree, results: list[Array]) -> list[Array]:
            operands = []

            def product(number: int, _: Dense, *vectors: Array) -> Array:
                numbers.append(number)
                operands.append(jnp.concatenate([*vectors, jnp.ones(1, x.dtype)]))
                return results[len(operands) - 1]

            _rewired(self._cell, product)(x, state)
            return operands

        return list(zip(numbers, jax.vmap(one_row)(*rows), strict=True))


def _given_product(dense: Dense) -> Callable[[Array, tuple[Array, ...]], Array]:
    """A function that returns `dense`'s result as given, and has its gradient in the vectors."""
    parts = jnp.split(dense.weight, np.cumsum(dense.sizes)[:-1])
    back = [_multiplier(part.T) for part in parts]

    def given(result: Array, vectors: tuple[Array, ...]) -> Array:
        return result

    product = jax.custom_vjp(given)
    product.defvjp(
        lambda result, _: (result, None), lambda _, d: (d, tuple(times(d) for times in back))
    )
    return product


def _multiplier(matrix: Float[Array, "m n"]) -> Callable[[Array], Array]:
    """`vector @ matrix`, to be batched inside a loop.

    XLA's CPU products repack their right operand every time, so a large matrix goes on the left.
    """
    if matrix.size < LARGE_MATRIX:
        return lambda vector: vector @ matrix
    flipped = lax.optimization_barrier(matrix.T)
    return lambda vector: lax.optimization_barrier(flipped @ vector)


def _denses(cell: Cell) -> list[Dense]:
    return [leaf for leaf in jax.tree.leaves(cell, _is_dense) if _is_dense(leaf)]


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
