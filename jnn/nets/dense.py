"""The affine map that recurrent cells are made of."""

import math
from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jnn.core.keys import Draws
from jnn.core.registry import built_in
from jnn.nets.weights import as_weights


@built_in("Dense")
class Dense(eqx.Module):
    """`[a, b, ...] @ weight + bias`, for vectors of the given `sizes`, in one product.

    Inside a cell, its weights get the tuned backward pass. They start as Glorot's.

    Args:
        sizes: The length of each vector that it is called with.
        units: The length of the result, or of each of its `blocks`.
        key: A JAX key, or a whole number as the seed.
        blocks: How many results stand side by side, such as an LSTM's four.
        recurrent: The first vector is the cell's own output, and each block of its weights
            starts orthogonal, so that it neither shrinks nor swells the state.
        bias: The first biases. By default zeros.
    """

    weight: Float[Array, "inputs outputs"]
    bias: Float[Array, " outputs"]
    sizes: tuple[int, ...] = eqx.field(static=True)

    def __init__(
        self,
        sizes: Sequence[int],
        units: int,
        *,
        key: Any,
        blocks: int = 1,
        recurrent: bool = False,
        bias: Sequence[Any] | None = None,
    ) -> None:
        draw, self.sizes = Draws(key), tuple(map(int, sizes))
        xp = jnp if isinstance(key, jax.core.Tracer) else np  # pyright: ignore
        parts = [draw(size, blocks * units) * math.sqrt(6 / (size + units)) for size in sizes]
        if recurrent:
            parts[0] = xp.hstack([_orthogonal(xp, block) for block in xp.hsplit(parts[0], blocks)])
        self.weight = as_weights(xp.vstack(parts))
        starts = [0.0] * blocks if bias is None else bias
        self.bias = as_weights(xp.concatenate([xp.broadcast_to(b, (units,)) for b in starts]))

    def __call__(self, *vectors: Float[Array, " _"]) -> Float[Array, " outputs"]:
        """The net input."""
        return jnp.concatenate(vectors) @ self.weight + self.bias


def _orthogonal(xp: Any, square: Any) -> Any:
    q, r = xp.linalg.qr(square)
    return q * xp.sign(xp.diagonal(r))[None, :]  # Without the signs, the diagonal leans negative.
