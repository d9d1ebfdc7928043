"""Frozen units' outputs, computed once and kept."""

import dataclasses

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jnn.core.blocks import evenly_taken
from jnn.core.data import Data, cleaned
from jnn.core.linalg import Matrix, put
from jnn.nets.cascade import Cascade, Memory


class Cache(eqx.Module):
    """A data set as the growth loop sees it: feature-major, with sequences laid out by time.

    Unused slots stay zero, so the buffer keeps one shape and the loop compiles once.
    """

    features: Float[Array, "width rows"]
    target: Float[Array, "outputs rows"]
    weight: Float[Array, " rows"]
    memory: Memory
    gram: Float[Array, "width width"] | None  # Kept where the curvature is `weight` for good.
    shape: tuple[int, ...] = eqx.field(static=True)  # (rows,), or (time, sequences).

    @staticmethod
    def of(network: Cascade, data: Data, keep_gram: bool = False) -> "Cache":
        """Run `network` over `data`."""
        x, y, weight = cleaned(data)
        linked = None if data.ages is None else network.delay <= jnp.asarray(data.ages).T
        memory = Memory(linked=None if linked is None else linked.astype(network.hidden.dtype))
        if y.shape[-1] != len(network.output):
            raise ValueError(f"The network has {len(network.output)} outputs, y {y.shape[-1]}.")
        fixed = _without_units(network).features(x).reshape(network.n_fixed, -1)
        features, shape = jnp.pad(fixed, ((0, network.slots), (0, 0))), weight.T.shape
        weight = weight.T.ravel().astype(features.dtype)
        target = y.T.reshape(y.shape[-1], -1).astype(features.dtype)
        cache = Cache(features, target, weight, memory, None, shape)
        if network.slots and network.activations:
            # As growth computes them, so that a resumed run goes on bit for bit.
            cache = cache.with_units(network, jnp.int32(0), most=None)
        if keep_gram:
            cache = dataclasses.replace(cache, gram=Matrix.of(cache.features).gram(weight))
        return cache

    def with_units(self, network: Cascade, first: Int[Array, ""], most: int | None = 1) -> "Cache":
        """Compute the outputs of `network`'s newest units: from `first`, and `most` at most."""

        def add(unit: Array, features: Array) -> Array:
            values = network.respond(unit, features.reshape(-1, *self.shape), self.memory)
            return put(features, network.column(unit), values.ravel())

        if most == 1:
            features = add(first, self.features)
        else:
            features = lax.fori_loop(first, network.n_units, add, self.features)
        gram = self.gram
        if gram is not None:
            # Near the end, all three slices shift back alike.
            start, count = network.column(first), min(most or network.slots, len(features))
            new = lax.dynamic_slice_in_dim(features, start, count)
            products = (new * self.weight[None, :]) @ Matrix(None, features)
            gram = lax.dynamic_update_slice_in_dim(gram, products, start, 0)
            gram = lax.dynamic_update_slice_in_dim(gram, products.T, start, 1)
        return dataclasses.replace(self, features=features, gram=gram)

    def sample(self, size: int, key: PRNGKeyArray) -> "Cache":
        """One random row from each of `size` equal stretches of a table."""
        stretch = len(self.weight) / size
        places = (jnp.arange(size) + jax.random.uniform(key, (size,))) * stretch
        rows = jnp.minimum(places.astype(jnp.int32), len(self.weight) - 1)
        parts = (evenly_taken(part, rows) for part in (self.features, self.target, self.weight))
        return Cache(*parts, self.memory, None, (size,))  # pyright: ignore[reportCallIssue]


def _without_units(network: Cascade) -> Cascade:
    fixed = slice(network.n_fixed)
    return dataclasses.replace(
        network,
        hidden=network.hidden[:0, fixed],
        output=network.output[:, fixed],
        kinds=network.kinds[:0],
        layers=network.layers[:0],
    )
