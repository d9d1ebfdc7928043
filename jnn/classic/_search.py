"""Exact nearest rows, at the speed of float32 and in bounded memory.

A float32 screen shortlists a few groups of stored rows for each query, and these are measured in
float64. A query for which the screen's rounding could have hidden a nearer row is measured
against every row. So the answers are always those of float64 differences.
"""

import functools
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jnn.classic._host import blockwise, in_float64, on_device
from jnn.classic._similarity import Similarity, euclidean, manhattan
from jnn.data.padding import bucket
from jnn.data.scaling import Table

GROUP = (
    16  # Stored rows that are shortlisted together. Ranking single rows costs more than all else.
)
TILE = 2048  # Stored rows that are screened at once, so that their scores stay in the cache.
CELLS = 2**22  # The most numbers that a block of queries may hold at once.


class Nearest(NamedTuple):
    """Distances and row numbers. Cosine's is 1 − cos, and your own similarity's is its negative."""

    distance: Float[np.ndarray, "queries k"]
    index: Int[np.ndarray, "queries k"]


class Index:
    """Stored rows, made ready to search."""

    @in_float64
    def __init__(self, x: Table, similarity: str | Similarity) -> None:
        self.rows, self.own, self.angles = len(x), callable(similarity), similarity == "cosine"
        built_in = manhattan if similarity == "manhattan" else euclidean
        self.measure = similarity if callable(similarity) else built_in
        x = _directions(x, 0) if self.angles else x
        # Dividing by a power of 2 is exact, and keeps the squares in range.
        self.unit = 1.0 if self.own else 2.0 ** (int(np.frexp(max(x.max(), -x.min()))[1]) - 1)
        self.memory = on_device(x, bucket(self.rows, TILE if self.rows > TILE else 256))

    @in_float64
    def search(self, queries: Table, k: int) -> Nearest:
        """The k nearest stored rows to each query."""
        queries = _directions(queries, 1) if self.angles else queries
        distance, index = np.empty((len(queries), k)), np.empty((len(queries), k), int)
        left = np.arange(len(queries))
        # Many equal distances leave a short list in doubt, so a longer one gets a turn.
        for groups in (k + 2, 8 * (k + 2)):
            if len(left) and not self.own and 2 * groups * GROUP <= self.rows:
                width = max(len(self.memory) // GROUP, groups * GROUP * queries.shape[1] // 2)
                screened = partial(self._screened, k=k, groups=groups)
                found = blockwise(screened, queries[left], min(CELLS // width, 256))
                distance[left], index[left], sure = found
                left = left[~sure]
        if len(left):
            block = CELLS // max(len(self.memory), TILE * queries.shape[1] // 4)
            distance[left], index[left] = blockwise(partial(self._whole, k=k), queries[left], block)
        if (bad := ~np.isfinite(distance).all(axis=1)).any():
            raise ValueError(
                f"Row {bad.argmax()} of x has a finite similarity to fewer than {k} stored rows."
            )
        distance = distance * self.unit
        return Nearest(distance**2 / 2 if self.angles else distance, index)

    @functools.cached_property
    def _screen(self) -> tuple[Table, Array]:
        # The median, since one outlier would drag a mean away from all the other rows.
        centre = np.median(np.asarray(self.memory)[: self.rows : self.rows // 64 + 1], axis=0)
        return centre, _rounded(self.memory, centre, self.unit)

    def _screened(self, queries: Table, k: int, groups: int) -> tuple[np.ndarray, ...]:
        arrays = (self.memory, *self._screen, queries, self.rows, self.unit)
        distance, chosen, reach = map(np.asarray, _shortlist(self.measure, groups, *arrays))
        distance, column = _smallest(distance, k)
        index = np.take_along_axis(chosen, column // GROUP, axis=1) * GROUP + column % GROUP
        return distance, index, distance[:, -1] < reach

    def _whole(self, queries: Table, k: int) -> tuple[np.ndarray, np.ndarray]:
        distance = _distances(self.measure, self.memory, queries, self.unit)
        return _smallest(np.asarray(distance)[:, : self.rows], k)


def _directions(x: Table, spare: int) -> Table:
    """Rows of length 1, whose distances rank as their angles do.

    A row of zeros points along one of two added axes, and so is at right angles to all others.
    """
    size = np.abs(x).max(axis=1, keepdims=True)
    x = np.hstack([x / np.where(size > 0, size, 1), (size == 0) * np.eye(2)[spare]])
    return x / np.sqrt(np.einsum("ri,ri->r", x, x))[:, None]


def _smallest(distance: Table, k: int) -> tuple[Table, Int[np.ndarray, "queries k"]]:
    """Each row's k smallest entries in order, and their columns. Of equals, the first wins."""
    kth = np.partition(distance, k - 1, axis=1)[:, k - 1, None]
    taken = distance <= kth
    if np.count_nonzero(taken) > k * len(distance):
        tied = distance == kth
        room = k - np.count_nonzero(distance < kth, axis=1, keepdims=True)
        taken &= ~tied | (tied.cumsum(axis=1, dtype=np.int32) <= room)
    column = np.flatnonzero(taken).reshape(-1, k) % distance.shape[1]
    column = np.take_along_axis(column, _order(distance, column), axis=1)
    return np.take_along_axis(distance, column, axis=1), column


def _order(distance: Table, column: np.ndarray) -> np.ndarray:
    return np.take_along_axis(distance, column, axis=1).argsort(axis=1, kind="stable")


def _against(measure: Similarity, rows: Array, query: Array) -> Float[Array, " rows"]:
    """One query's distances, with NaN as the farthest."""
    distance = -jax.vmap(lambda row: measure(query, row).astype(query.dtype))(rows)
    return jnp.where(jnp.isnan(distance), jnp.inf, distance)


def _tiles(rows: Array) -> Array:
    return rows.reshape(-1, min(len(rows), TILE), *rows.shape[1:])


@partial(jax.jit, static_argnums=0)
def _distances(measure: Similarity, memory: Array, queries: Array, unit: float) -> Array:
    def tile(rows: Array) -> Array:
        return jax.vmap(partial(_against, measure, rows / unit))(queries / unit)

    return lax.map(tile, _tiles(memory)).swapaxes(0, 1).reshape(len(queries), -1)


@jax.jit
def _rounded(x: Array, centre: Array, unit: float) -> Array:
    return (x / unit - centre[None, :] / unit).astype(jnp.float32)


@partial(jax.jit, static_argnums=(0, 1))
def _shortlist(
    measure: Similarity,
    groups: int,
    memory: Float[Array, "rows inputs"],
    centre: Float[Array, " inputs"],
    rounded: Float[Array, "rows inputs"],
    queries: Float[Array, "queries inputs"],
    rows: int,
    unit: float,
) -> tuple[Array, Array, Array]:
    """The distances to the best groups' rows, those groups, and a floor under all the others."""
    near = _rounded(queries, centre, unit)
    real: Bool[Array, " rows"] = jnp.arange(len(memory)) < rows

    def group_minima(tile: tuple[Array, Array]) -> Array:
        stored, real = tile
        if measure is manhattan:
            offset = jnp.zeros(len(stored), jnp.float32)
            score = -jax.vmap(lambda row: jax.vmap(manhattan, (1, None))(near.T, row))(stored)
        else:  # |m − q|² − |q|², by one matrix product.
            offset = jnp.sum(stored * stored, axis=1)
            score = jnp.matmul(stored, -2 * near.T, precision="highest")
        score += jnp.where(real, offset, jnp.inf)[:, None]
        return score.reshape(-1, GROUP, len(near)).min(axis=1)

    minima = lax.map(group_minima, (_tiles(rounded), _tiles(real))).reshape(-1, len(near))
    best, chosen = lax.top_k(-minima.T, groups)
    chosen = chosen.sort(axis=1)  # So that the earlier of two equal rows wins.
    listed = memory.reshape(-1, GROUP, memory.shape[1])[chosen].reshape(
        len(near), groups * GROUP, -1
    )
    distance = jax.vmap(partial(_against, measure))(listed / unit, queries / unit)
    distance = jnp.where(real.reshape(-1, GROUP)[chosen].reshape(distance.shape), distance, jnp.inf)

    # Every row left out scored at least `cut`. A row at distance r has |m| ≤ |q| + r, so rounding
    # moved its score by less than ε(2|q| + r) to the power of the measure.
    power = 1 if measure is manhattan else 2
    size = jnp.linalg.norm(near.astype(distance.dtype), power, axis=1)
    cut = jnp.maximum(-best.min(axis=1) + (power - 1) * size**2, 0)
    error = (memory.shape[1] + 8) * 2.0**-24 * (2 * size + cut ** (1 / power)) ** power + 1e-30
    return distance, chosen, jnp.maximum(cut - error, 0) ** (1 / power)
