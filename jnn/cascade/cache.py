"""Frozen units' outputs, computed once and kept."""

import dataclasses

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jnn.core.data import Data, cleaned
from jnn.nets.cascade import Cascade, Memory


class Cache(eqx.Module):
    """A data set as the growth loop sees it: feature-major, with sequences laid out by time.

    Unused slots stay zero, so the buffer keeps one shape and the loop compiles once.
    """

    features: Float[Array, "width rows"]
    target: Float[Array, "outputs rows"]
    weight: Float[Array, " rows"]
    memory: Memory
    shape: tuple[int, ...] = eqx.field(static=True)  # (rows,), or (time, sequences).

    @staticmethod
    def of(network: Cascade, data: Data) -> "Cache":
        """Run `network` over `data`."""
        x, y, weight = cleaned(data)
        linked = None if data.ages is None else network.delay <= jnp.asarray(data.ages).T
        memory = Memory(linked=None if linked is None else linked.astype(network.hidden.dtype))
        features = network.features(x, memory)
        if y.shape[-1] != len(network.output):
            raise ValueError(f"The network has {len(network.output)} outputs, y {y.shape[-1]}.")
        return Cache(
            features.reshape(len(features), -1),
            y.T.reshape(y.shape[-1], -1).astype(features.dtype),
            weight.T.ravel().astype(features.dtype),
            memory,
            weight.T.shape,
        )

    def with_unit(self, network: Cascade, unit: Int[Array, ""]) -> "Cache":
        """Compute the outputs of `network`'s newest unit."""
        features = self.features.at[network.column(unit)].set(0)
        values = network.respond(unit, features.reshape(-1, *self.shape), self.memory).ravel()
        return dataclasses.replace(self, features=features.at[network.column(unit)].set(values))

    def widened(self, width: int) -> "Cache":
        """Add empty slots."""
        features = jnp.pad(self.features, ((0, width - len(self.features)), (0, 0)))
        return dataclasses.replace(self, features=features)


def ridge_matrix(ridge: Float[Array, ""], width: int) -> Float[Array, "width width"]:
    """The Hessian of a penalty on every weight but the bias."""
    return jnp.diag(jnp.where(jnp.arange(width) > 0, ridge, 0))
