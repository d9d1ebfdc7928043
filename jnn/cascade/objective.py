"""The network's error on cached rows, and its derivatives with respect to the outputs."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jnn.cascade.cache import Cache
from jnn.core.activations import Activation, linear
from jnn.core.linalg import Matrix
from jnn.core.losses import Loss, reported, squared

Net = Float[Array, "outputs rows"]

# Without a floor, a confidently wrong row has a large slope, no curvature, and an endless step.
CURVATURE_FLOOR = 1e-3
FEW_ROWS = 100
UNVALIDATED = 0.02


class Objective(NamedTuple):
    """A loss, the outputs' activation and the rows to measure on."""

    loss: Loss
    activation: Activation
    cache: Cache
    held_out_error: Float[Array, ""] | None = None  # The least so far; NaN before the first.
    scales: Float[Array, " width"] | float = 1.0  # A weight's penalty is divided by the square.

    def terms(self, net: Net) -> Float[Array, " outputs"]:
        """Each output's loss, summed over the rows."""
        each_row = jax.vmap(lambda net, y: self.loss(net, y, self.activation), 1, 1)
        weight = self.cache.weight[None, :]
        return jnp.where(weight > 0, each_row(net, self.cache.target) * weight, 0).sum(axis=1)

    def total(self, net: Net) -> Float[Array, ""]:
        """The loss, summed over rows and outputs."""
        return self.terms(net).sum()

    def errors(self, net: Net) -> Float[Array, " outputs"]:
        """Each output's part of the mean squared error, or of the log loss."""
        return reported(self.loss, self.terms(net)) / self.cache.weight.sum()

    def outputs(self, net: Net) -> Net:
        """The network's outputs."""
        return self.activation(net.T).T

    def worst_miss(self, net: Net) -> Float[Array, ""]:
        """The largest distance of any output from its target."""
        miss = jnp.abs(self.outputs(net) - self.cache.target)
        return jnp.where(self.cache.weight[None, :] > 0, miss, 0).max()

    def residual(self, net: Net) -> Net:
        """The loss's downhill slope at each output and row, row weights included."""
        return -jax.grad(self.total)(net)

    def curvature(self, net: Net) -> Float[Array, " rows"]:
        """Each row's second derivative, averaged over the outputs, row weights included."""
        if self.activation is linear:
            return self.cache.weight
        chance = self.outputs(net)
        return self.cache.weight * (jnp.mean(chance * (1 - chance), axis=0) + CURVATURE_FLOOR)

    def gram(self, features: Matrix, net: Net) -> Float[Array, "width width"]:
        """The features' inner products under the curvature."""
        return features.gram(self.curvature(net)) if self.cache.gram is None else self.cache.gram

    def ridges(self, ridge: Float[Array, ""]) -> Float[Array, " width"]:
        """The curvature of a penalty on every weight but the bias."""
        return jnp.where(jnp.arange(len(self.cache.features)) > 0, ridge / self.scales**2, 0)

    def noise(self, net: Net) -> Float[Array, ""]:
        """The scale of penalties: an output's loss on new rows, as far as it is known.

        Penalties thus fade on exact data. They also fade on very few rows, which they would
        otherwise outweigh, and for classes without validation, where the aim is to get every
        training row right.
        """
        error, held_out = self.errors(net).sum(), self.held_out_error
        if self.loss is squared:
            noise = (error if held_out is None else jnp.fmax(error, held_out)) / 2
        elif held_out is None:
            noise = UNVALIDATED * error / len(net)
        else:  # Separable training rows say nothing of new ones, so start from a coin's loss.
            noise = jnp.nan_to_num(held_out, nan=0.7) / len(net)
        return noise * jnp.minimum(self.cache.weight.sum() / FEW_ROWS, 1) ** 2
