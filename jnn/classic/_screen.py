"""The kernels of the nearest-row search. Rows come in whole tiles, and are measured in `unit`s."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jnn.classic._similarity import Similarity, manhattan
from jnn.core.precision import full

TILE = 2048  # Stored rows that are scored at once, so that their scores stay in the cache.
GATHERED = 2**16  # Numbers that are measured exactly at once.

Rows = Float[Array, "rows inputs"]
Rough = tuple[Rows, Float[Array, " rows"]]
Queries = Float[Array, "queries inputs"]


class Screen(NamedTuple):
    """Shortlist the `groups` best runs of `group` adjacent rows, by scores in `dtype`."""

    measure: Similarity
    group: int
    groups: int
    dtype: str


def _against(measure: Similarity, rows: Rows, query: Array) -> Float[Array, " rows"]:
    """One query's distances, with NaN as the farthest."""
    distance = -jax.vmap(lambda row: measure(query, row).astype(query.dtype))(rows)
    return jnp.where(jnp.isnan(distance), jnp.inf, distance)


def _tiles(rows: Array) -> Array:
    return rows.reshape(-1, min(len(rows), TILE), *rows.shape[1:])


@partial(jax.jit, static_argnums=0)
def distances(
    measure: Similarity, memory: Rows, queries: Queries, unit: float
) -> Float[Array, "queries rows"]:
    """Every query's distance to every row."""

    def tile(rows: Rows) -> Array:
        return jax.vmap(partial(_against, measure, rows / unit))(queries / unit)

    return lax.map(tile, _tiles(memory)).swapaxes(0, 1).reshape(len(queries), -1)


@partial(jax.jit, static_argnums=3)
def rounded(x: Rows, centre: Float[Array, " inputs"], unit: float, dtype: str) -> Rough:
    """Rows as a screen sees them, centred first and only then rounded, and their |x|²."""
    x = (x / unit - centre[None, :] / unit).astype(dtype)
    return x, jnp.sum(x * x, axis=1)


@partial(jax.jit, static_argnums=0)
def shortlist(
    screen: Screen,
    queries: Queries,
    memory: Rows,
    rough: Rough,
    rows: int,
    centre: Float[Array, " inputs"],
    unit: float,
) -> tuple[Float[Array, "queries listed"], Int[Array, "queries groups"], Float[Array, " queries"]]:
    """The distances to the best groups' rows, those groups, and a floor under all the others."""
    measure, group, groups, dtype = screen
    near, real = rounded(queries, centre, unit, dtype)[0], jnp.arange(len(memory)) < rows
    count, inputs = near.shape
    power = 1 if measure is manhattan else 2
    size = jnp.linalg.norm(near.astype(queries.dtype), power, axis=1)

    def group_minima(tile: tuple[Rows, Array]) -> Float[Array, "groups queries"]:
        stored, offset = tile
        if measure is manhattan:
            score = -jax.vmap(lambda row: jax.vmap(manhattan, (1, None))(near.T, row))(stored)
        else:  # |m − q|² = |m|² − 2 m·q + |q|², by one matrix product.
            score = jnp.matmul(stored, -2 * near.T, precision=full())
        least = (score + offset[:, None]).reshape(-1, group, count).min(axis=1)
        # XLA ranks only float32 quickly.
        return (least if measure is manhattan else least + size[None, :] ** 2).astype(jnp.float32)

    offset = jnp.where(real, 0 if measure is manhattan else rough[1], jnp.inf).astype(dtype)
    minima = lax.map(group_minima, (_tiles(rough[0]), _tiles(offset))).reshape(-1, count)
    best, chosen = lax.top_k(-minima.T, groups)
    chosen = chosen.sort(axis=1)  # So that the earlier of two equal rows wins.

    def measured(pair: tuple[Array, Array]) -> Float[Array, " listed"]:
        query, chosen = pair
        listed = memory.reshape(-1, group, inputs)[chosen].reshape(-1, inputs)
        distance = _against(measure, listed / unit, query / unit)
        return jnp.where(real.reshape(-1, group)[chosen].ravel(), distance, jnp.inf)

    # A few queries at a time, so that the gathered rows stay in the cache.
    batch = 1 << (max(GATHERED // (groups * group * inputs), 1).bit_length() - 1)
    distance = lax.map(measured, (queries, chosen), batch_size=min(batch, count))

    # Every row left out scored at least `cut`. A row at distance r has |m| ≤ |q| + r, so rounding
    # moved its score by less than ε(2|q| + r) to the power of the measure.
    cut = jnp.maximum(-best.min(axis=1).astype(size.dtype) * (1 - 2**-23), 0)
    epsilon = (inputs + 8) * float(jnp.finfo(dtype).eps) / 2
    error = epsilon * (2 * size + cut ** (1 / power)) ** power + 1e-30
    return distance, chosen, jnp.maximum(cut - error, 0) ** (1 / power)
