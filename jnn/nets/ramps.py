"""Piecewise-linear features, which let a smooth network follow thresholds in its inputs."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jnn.core.registry import built_in


@built_in("Ramps")
class Ramps(NamedTuple):
    """Each rises by `height` as one input goes from `low` to `high`, and is flat elsewhere."""

    inputs: Int[Any, " ramps"]
    low: Float[Any, " ramps"]
    high: Float[Any, " ramps"]
    height: Float[Any, " ramps"]
    mean: Float[Any, " ramps"]  # Taken off, so that each is centred on the training rows.

    def __call__(self, x: Float[Array, "inputs *rows"]) -> Float[Array, "ramps *rows"]:
        """The ramps' values."""
        low, high, height, mean = (
            jnp.expand_dims(part, range(1, x.ndim)) for part in map(jnp.asarray, self[1:])
        )
        return height * jnp.clip((x[self.inputs] - low) / (high - low), 0, 1) - mean
