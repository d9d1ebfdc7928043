"""Sums over many rows, a block at a time, so that what is computed on the way stays small."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Int, PyTree

from jnn.core.precision import default_platform

CACHED_CELLS = 2**18  # The numbers in a block that stays in a processor's cache.
ACCELERATOR_CELLS = 2**26  # An accelerator gains nothing from smaller ones.


def over_blocks[T](
    function: Callable[[PyTree], T],
    arrays: PyTree,
    width: int,
    *,
    axis: int = 0,
    least: int = 1,
    merge: Callable[[T, T], T] | None = None,
) -> T:
    """`function` of blocks of the arrays' rows, added up or else combined by `merge`.

    A row takes `width` numbers of working memory, and a block has at least `least` rows. The
    result for no rows must be zeros. Where the rows are sharded, each device takes its own.
    """
    first = jax.tree.leaves(arrays)[0]
    if not is_blocked(first, width, axis=axis, least=least):
        return function(arrays)
    shards, merge = _shards(first, axis), merge or _added
    own = first.shape[axis] // shards
    size = own // -(-own // _block_rows(width, least))

    def of_shard(arrays: PyTree) -> T:
        def block(start: Any, size: int) -> T:
            return function(
                jax.tree.map(lambda a: lax.dynamic_slice_in_dim(a, start, size, axis), arrays)
            )

        if left_over := own % size:
            total = block(own - left_over, left_over)
        else:
            total = jax.tree.map(jnp.zeros_like, jax.eval_shape(lambda: block(0, size)))
        return lax.fori_loop(0, own // size, lambda i, t: merge(t, block(i * size, size)), total)

    if shards == 1:
        return of_shard(arrays)

    def by_shard(array: Array) -> Array:
        return array.reshape(*array.shape[:axis], shards, own, *array.shape[axis + 1 :])

    parts = jax.vmap(of_shard, axis)(jax.tree.map(by_shard, arrays))
    return jax.tree.map(lambda part: part[-1], lax.associative_scan(merge, parts))


def evenly_taken(array: Array, rows: Int[Array, " size"]) -> Array:
    """`array[..., rows]`, for one row from each of equal stretches. Shards take their own."""
    shards = _shards(array, -1)
    if shards == 1 or len(rows) % shards:
        return array[..., rows]
    parts = array.reshape(*array.shape[:-1], shards, -1)
    own = parts.shape[-1]
    places = (rows.reshape(shards, -1) - own * jnp.arange(shards)[:, None]).clip(0, own - 1)
    taken = jax.vmap(lambda part, places: part[..., places], (-2, 0), -2)(parts, places)
    return taken.reshape(*array.shape[:-1], -1)


def is_blocked(array: Array, width: int, *, axis: int = 0, least: int = 1) -> bool:
    """Whether there are enough rows to repay the time that a loop takes to compile."""
    return array.shape[axis] // _shards(array, axis) >= 4 * _block_rows(width, least)


def _block_rows(width: int, least: int) -> int:
    return max((CACHED_CELLS if default_platform() == "cpu" else ACCELERATOR_CELLS) // width, least)


def _shards(array: Array, axis: int) -> int:
    mesh = jax.typeof(array).sharding.mesh
    count = 1 if mesh.empty or mesh.manual_axes else mesh.size
    return 1 if array.shape[axis] % count else count


def _added[T](total: T, part: T) -> T:
    return jax.tree.map(jnp.add, total, part)
