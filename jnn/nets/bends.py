"""Weighted sums of ramps, read from a table.

One input's ramps add up to a broken line, so two entries of a table stand for all of them.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from jnn.data.padding import round_up
from jnn.nets.ramps import Ramps

RAMPS_A_LOOK_UP = 10  # A matrix product does about this many in the time of one look-up.


class Bends(NamedTuple):
    """For each input that has ramps: its knots in order, and the sums at each."""

    inputs: Int[np.ndarray, "*members bent"]
    knots: Float[np.ndarray, "*members bent knots"]  # The last one repeats, to fill the row.
    sums: Float[np.ndarray, "*members groups bent knots sums"]

    @staticmethod
    def of(ramps: Ramps, weights: Float[np.ndarray, "members groups sums ramps"]) -> "Bends | None":
        """`weights @ ramps(x)` for a stack of members, or None where that product is quicker."""
        inputs, low, high, height, mean = map(np.asarray, ramps)
        bent = np.unique(inputs[(height != 0) | (mean != 0)])
        if not 0 < RAMPS_A_LOOK_UP * len(bent) <= inputs.shape[1]:
            return None
        owned = inputs[:, None] == bent[:, None]
        ends = [
            np.unique([low[m, own], high[m, own]]) if own.any() else np.zeros(1)
            for m, member in enumerate(owned & (height != 0)[:, None])
            for own in member
        ]
        size = round_up(max(map(len, ends)), 16)  # Coarse, so that folds share a shape.
        knots = np.array([own.take(np.arange(size), mode="clip") for own in ends], float)
        knots = knots.reshape(len(weights), len(bent), size)
        low, high, height, mean = (part[:, None, None] for part in (low, high, height, mean))
        values = height * ((knots[..., None] - low) / (high - low)).clip(0, 1) - mean
        sums = (values * owned[:, :, None])[:, None] @ weights.mT[:, :, None]
        stacked = np.tile(bent, (len(weights), 1))
        return Bends(stacked, knots.astype(weights.dtype), sums.astype(weights.dtype))

    def at(self, x: Float[Array, "inputs rows"]) -> Callable[[Any], Float[Array, "sums rows"]]:
        """One member's sums, as a function of the group."""
        knots, x = jnp.asarray(self.knots), x[self.inputs]
        below = jnp.sum(x[:, None] > knots[:, 1:-1, None], axis=1, dtype=jnp.int32)
        low, high = (
            jnp.take_along_axis(knots, below + step, 1, mode="promise_in_bounds") for step in (0, 1)
        )
        shares = jnp.clip((x - low) / jnp.where(high > low, high - low, 1), 0, 1)
        # With the barriers, and a row's sums side by side, XLA copies them in vectors.
        below, shares = lax.optimization_barrier((below, shares))

        def of_group(group: Any) -> Float[Array, "sums rows"]:
            total, table = 0, jnp.asarray(self.sums).at
            for column, (index, share) in enumerate(zip(below, shares, strict=True)):
                first, second = (
                    table[group, column, index + step].get(
                        mode="promise_in_bounds", wrap_negative_indices=False
                    )
                    for step in (0, 1)
                )
                total += first + share[:, None] * (second - first)
            return lax.optimization_barrier(total).T

        return of_group
