"""A network's loss on some rows, as a function of its weights."""

import dataclasses
from typing import Any, Literal

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from jnn.core.activations import softmax
from jnn.core.losses import absolute, cross_entropy, reported, squared
from jnn.nets.mlp import MLP
from jnn.optim.solver import Scalar
from jnn.training.backpropagation import jacobian

LossName = Literal["mse", "sse", "mae", "cross_entropy"]
LOSSES = {"mse": squared, "sse": squared, "mae": absolute, "cross_entropy": cross_entropy}

JACOBIAN_CELLS = 2**19  # The size of a block of the Jacobian. Larger ones are no faster.


def split_weights(network: Any) -> tuple[PyTree, PyTree]:
    """The arrays that training changes, and the rest."""
    return eqx.partition(network, eqx.is_inexact_array)


@dataclasses.dataclass(frozen=True)
class LossSurface:
    """The `Surface` that solvers see. `rest` is the network without its weights."""

    rest: PyTree
    loss: LossName
    x: Float[Array, "rows *time inputs"]
    y: Float[Array, "rows *time outputs"]
    weight: Float[Array, "rows *time"]
    total_weight: Scalar  # What a mean divides by.
    key: PRNGKeyArray | None = None  # For dropout.

    def __call__(self, weights: PyTree) -> Scalar:
        """The loss."""
        return self.measure(weights)[0]

    def measure(self, weights: PyTree) -> tuple[Scalar, tuple[Float[Array, " outputs"], Scalar]]:
        """The loss; then each output's part of it, and the worst miss of any output."""
        network, loss = eqx.combine(weights, self.rest), LOSSES[self.loss]
        net, activation = network.net(self.x, self.key), network.output_activation
        if net.shape != self.y.shape:
            raise ValueError(f"The network gives {net.shape}, for targets {self.y.shape}.")
        counts = self.weight[..., None] > 0
        terms = jnp.where(counts, loss(net, self.y, activation), 0).reshape(-1, net.shape[-1])
        sums = self.weight.ravel() @ terms
        errors = 2 * sums if self.loss == "sse" else reported(loss, sums) / self.total_weight
        return errors.sum(), (errors, jnp.where(counts, abs(activation(net) - self.y), 0).max())

    @property
    def to_sum(self) -> Scalar:
        """What turns the loss into half the summed squared error, or the summed log loss."""
        if self.loss == "sse":
            return jnp.full_like(self.total_weight, 0.5)
        return self.total_weight * (self.y.shape[-1] / 2 if self.loss == "mse" else 1)

    @property
    def measurements(self) -> Scalar | None:
        """The number of squared errors in the sum; None for a log loss."""
        return None if self.loss == "cross_entropy" else self.total_weight * self.y.shape[-1]

    def gauss_newton(self, weights: PyTree) -> Float[Array, "weights weights"]:
        """JᵀJ, summed over blocks of rows, so that the whole Jacobian never exists."""
        count, rows = len(ravel_pytree(weights)[0]), len(self.x)
        # Narrow blocks would spend their time adding up results.
        columns = max(JACOBIAN_CELLS // count, 512)
        blocks = -(-rows * self.y[0].size // columns)
        size = -(-rows // min(blocks, rows))

        def product(block: tuple[Array, Array]) -> Array:
            factor = self._jacobian(weights, *block)
            return jnp.matmul(factor, factor.T, precision="highest")

        def blocked(array: Array) -> Array:
            padding = [(0, -rows % size)] + [(0, 0)] * (array.ndim - 1)
            return jnp.pad(array, padding).reshape(-1, size, *array.shape[1:])

        if size == rows:
            return product((self.x, self.weight))
        start = jnp.zeros((count, count), self.x.dtype)
        parts = (blocked(self.x), blocked(self.weight))
        return lax.scan(lambda total, block: (total + product(block), None), start, parts)[0]

    def _jacobian(self, weights: PyTree, x: Array, weight: Array) -> Float[Array, "weights errors"]:
        network = eqx.combine(weights, self.rest)
        if isinstance(network, MLP):  # From the layers' sensitivities: twice autodiff's speed.
            layers = network.forward(x.T)
            roots = self._roots(network, layers.nets[-1].T, weight)
            parts = jax.vmap(lambda root: jacobian(network, layers, root.T), 1, 1)(roots)
            return parts.reshape(len(parts), -1)

        flat, unravel = ravel_pytree(weights)

        def one_row(x: Array, weight: Array) -> Array:
            def net(flat: Array) -> Array:
                return eqx.combine(unravel(flat), self.rest).net(x[None]).reshape(weight.size, -1)

            return self._roots(network, net(flat), weight.ravel()) @ jax.jacrev(net)(flat)

        return jax.vmap(one_row)(x, weight).reshape(-1, len(flat)).T

    def _roots(
        self, network: Any, net: Float[Array, "rows outputs"], weight: Float[Array, " rows"]
    ) -> Float[Array, "rows outputs outputs"]:
        """For each row an R such that RᵀR is the loss's curvature in the net inputs."""
        activation, identity = network.output_activation, jnp.eye(net.shape[1], dtype=net.dtype)

        def root(net: Array) -> Array:
            if self.loss != "cross_entropy":
                return jax.jacfwd(activation)(net)
            p = activation(net)
            if activation is softmax:
                return jnp.sqrt(p)[:, None] * (identity - p[None, :])
            return identity * jnp.sqrt(p * (1 - p))[None, :]

        return jax.vmap(root)(net) * jnp.sqrt(weight)[:, None, None]
