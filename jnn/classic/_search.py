"""Exact nearest rows, at the speed of float32 and in bounded memory.

A float32 screen shortlists a few groups of stored rows for each query, and these are measured in
float64. A query for which the screen's rounding could have hidden a nearer row is screened
again in float64, and if still in doubt measured against every row. So the answers are always
those of float64 differences.
"""

from functools import partial
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float, Int

from jnn.classic._host import aligned, blockwise, in_float64
from jnn.classic._screen import TILE, Rough, Screen, distances, rounded, shortlist
from jnn.classic._similarity import Similarity, euclidean, manhattan
from jnn.data.padding import bucket
from jnn.data.scaling import Table

CELLS = 2**22  # The most numbers that a block of queries may hold at once.


class Nearest(NamedTuple):
    """Distances and row numbers. Cosine's is 1 − cos, and your own similarity's is its negative."""

    distance: Float[np.ndarray, "queries k"]
    row: Int[np.ndarray, "queries k"]


class Index:
    """Stored rows, made ready to search."""

    @in_float64
    def __init__(self, x: Table, similarity: str | Similarity) -> None:
        self.rows, self.own, self.angles = len(x), callable(similarity), similarity == "cosine"
        built_in = manhattan if similarity == "manhattan" else euclidean
        self.measure = similarity if callable(similarity) else built_in
        x = _directions(x, 0) if self.angles else x
        sample = np.sort(x[:: self.rows // 32 + 1], axis=0)
        self.unit = 1.0 if self.own else _unit(x, sample)
        # Ranking single rows would cost more than scoring them, unless they are long or few.
        self.group = 2 if x.shape[1] > 128 else 16 if self.rows > 4 * TILE else 8
        step = TILE if self.rows > TILE else 256
        self.memory = jax.device_put(aligned(x, step * bucket(-(-self.rows // step), 1)))
        # The median, since one outlier would drag a mean away from all the other rows.
        self.centre = sample[len(sample) // 2]
        large = self.measure is euclidean and self.rows > TILE
        self.far_flung = large and _far_flung(x[:: self.rows // 32 + 1], self.centre, self.unit)
        self._copies: dict[str, Rough] = {}

    @in_float64
    def search(self, queries: Table, k: int) -> Nearest:
        """The k nearest stored rows to each query."""
        queries = _directions(queries, 1) if self.angles else queries
        distance, index = np.empty((len(queries), k)), np.empty((len(queries), k), int)
        left = np.arange(len(queries))
        # The second screen settles most ties, and clusters too far apart for float32.
        few = k + 2 + queries.shape[1] // 100  # The bound on rounding grows with the inputs.
        first = (few, "float64" if self.far_flung else "float32")
        for groups, dtype in (first, (4 * few, "float64")):
            listed = groups * self.group
            if len(left) and not self.own and 2 * listed <= self.rows:
                width = max(len(self.memory) // self.group, listed, queries.shape[1])
                screened = partial(
                    self._screened, Screen(self.measure, self.group, groups, dtype), k
                )
                found = blockwise(screened, queries[left], min(CELLS // width, 256))
                distance[left], index[left], sure = found
                left = left[~sure]
        if len(left):
            block = CELLS // max(len(self.memory), TILE * queries.shape[1] // 4)
            distance[left], index[left] = blockwise(partial(self._whole, k=k), queries[left], block)
        if (bad := distance[:, -1] == np.inf).any():
            raise ValueError(
                f"Row {bad.argmax()} of x has a finite similarity to fewer than {k} stored rows."
            )
        distance = distance * self.unit
        return Nearest(distance**2 / 2 if self.angles else distance, index)

    def _screened(self, screen: Screen, k: int, queries: Table) -> tuple[np.ndarray, ...]:
        if screen.dtype not in self._copies:
            self._copies[screen.dtype] = rounded(self.memory, self.centre, self.unit, screen.dtype)
        stored = (self.memory, self._copies[screen.dtype], self.rows, self.centre, self.unit)
        distance, chosen, floor = map(np.asarray, shortlist(screen, queries, *stored))
        distance, column = _smallest(distance, k)
        group, member = np.divmod(column, screen.group)
        index = np.take_along_axis(chosen, group, axis=1) * screen.group + member
        return distance, index, distance[:, -1] < floor

    def _whole(self, queries: Table, k: int) -> tuple[np.ndarray, np.ndarray]:
        distance = distances(self.measure, self.memory, queries, self.unit)
        return _smallest(np.asarray(distance)[:, : self.rows], k)


def _unit(x: Table, sample: Table) -> float:
    """A power of 2 near the largest entry. Dividing by it is exact, and keeps squares in range."""
    largest, sizes = max(x.max(), -x.min()), np.sort(np.abs(sample).max(axis=1))
    if 0 < sizes[(len(sizes) - 1) // 2] < 1e-140 * largest:
        raise ValueError(
            f"x has an entry of size {largest:g}, beside which the distances between its other "
            "rows vanish. If it stands for a missing value, fill it in or leave the row out."
        )
    return 2.0 ** (int(np.frexp(largest)[1]) - 1)


def _far_flung(sample: Table, centre: Float[np.ndarray, " inputs"], unit: float) -> bool:
    """Whether most rows are so much nearer each other than the centre that float32 would fail."""
    rows = sample / unit - centre / unit
    products = np.einsum("ai,bi->ab", rows, rows)
    squares = products.diagonal()
    nearest = np.sort(squares[:, None] + squares - 2 * products, axis=1)[:, 1]
    return bool(np.mean(nearest < 1e-5 * rows.shape[1] * squares) > 0.5)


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
    values = np.take_along_axis(distance, column, axis=1)
    order = values.argsort(axis=1, kind="stable")
    return np.take_along_axis(values, order, axis=1), np.take_along_axis(column, order, axis=1)
