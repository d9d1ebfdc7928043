"""Frozen units' outputs, computed once and kept."""

import dataclasses

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jnn.core.data import Data, cleaned
from jnn.nets.cascade import Cascade


class Cache(eqx.Module):
    """A data set as the growth loop sees it: feature-major, with sequences laid out by time.

    Unused slots stay zero, so the buffer keeps one shape and the loop compiles once.
    """

    features: Float[Array, "width rows"]
    target: Float[Array, "outputs rows"]
    weight: Float[Array, " rows"]
    shape: tuple[int, ...] = eqx.field(static=True)  # (rows,), or (time, sequences).

    @staticmethod
    def of(network: Cascade, data: Data) -> "Cache":
        """Run `network` over `data`."""
        x, y, weight = cleaned(data)
        features = network.features(x)
        if y.shape[-1] != len(network.output):
            raise ValueError(f"The network has {len(network.output)} outputs, y {y.shape[-1]}.")
        return Cache(
            features.reshape(len(features), -1),
            y.T.reshape(y.shape[-1], -1).astype(features.dtype),
            weight.T.ravel().astype(features.dtype),
            weight.T.shape,
        )

    def with_unit(self, network: Cascade, unit: Int[Array, ""]) -> "Cache":
        """Add the outputs of `network`'s newest unit, whose row must still be zero."""
        values = network.respond(unit, self.features.reshape(-1, *self.shape)).ravel()
        features = lax.dynamic_update_index_in_dim(self.features, values, network.column(unit), 0)
        return dataclasses.replace(self, features=features)

    def widened(self, width: int) -> "Cache":
        """Add empty slots."""
        features = jnp.pad(self.features, ((0, width - len(self.features)), (0, 0)))
        return dataclasses.replace(self, features=features)

    def gram(self, weight: Float[Array, " rows"]) -> Float[Array, "width width"]:
        """The features' weighted inner products."""
        return (self.features * weight[None, :]) @ self.features.T


def ridge_matrix(ridge: Float[Array, ""], width: int) -> Float[Array, "width width"]:
    """The Hessian of a penalty on every weight but the bias."""
    return jnp.diag(jnp.where(jnp.arange(width) > 0, ridge, 0))
