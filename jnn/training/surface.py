"""A network's loss on some rows, as a function of its weights."""

import dataclasses
from typing import Any, Literal, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Bool, Float, PRNGKeyArray, PyTree

from jnn.core.activations import softmax
from jnn.core.blocks import is_blocked, over_blocks
from jnn.core.losses import absolute, cross_entropy, reported, squared
from jnn.core.precision import full
from jnn.nets.mlp import MLP
from jnn.nets.rnn import RNN
from jnn.optim.solver import Scalar
from jnn.training import lanes
from jnn.training.backpropagation import jacobian

LossName = Literal["mse", "sse", "mae", "cross_entropy"]
LOSSES = {"mse": squared, "sse": squared, "mae": absolute, "cross_entropy": cross_entropy}

_ROWS = ("x", "y", "weight", "real")


def split_weights(network: Any) -> tuple[PyTree, PyTree]:
    """The arrays that training changes, and the rest."""
    return eqx.partition(network, eqx.is_inexact_array)


class Figures(NamedTuple):
    """Each output's part of the loss, and the worst miss of any output."""

    errors: Float[Array, " outputs"]
    miss: Scalar


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class LossSurface:
    """The `Surface` that solvers see. `rest` is the network without its weights."""

    rest: PyTree
    loss: LossName = dataclasses.field(metadata={"static": True})
    x: Float[Array, "rows *time inputs"]
    y: Float[Array, "rows *time outputs"]
    weight: Float[Array, "rows *time"]
    total_weight: Scalar  # What a mean divides by.
    key: PRNGKeyArray | None = None  # For dropout.
    real: Bool[Array, "rows time"] | None = None  # The steps that are not padding.
    memory: PyTree = None  # A recurrent network's state before the first step, for this lane.
    axis: str | None = dataclasses.field(default=None, metadata={"static": True})  # See `lanes`.

    def __call__(self, weights: PyTree) -> Scalar:
        """The loss."""
        return self.measure(weights)[0]

    def measure(self, weights: PyTree) -> tuple[Scalar, Figures]:
        """The loss, and its figures."""
        return _measure(weights, self)

    def among(self, rows: tuple[Any, ...]) -> "LossSurface":
        """The part of the loss that a block of `self.rows` makes."""
        return dataclasses.replace(self, **dict(zip(_ROWS, rows, strict=True)))

    @property
    def rows(self) -> tuple[Any, ...]:
        """The arrays that have an entry for each row."""
        return tuple(getattr(self, name) for name in _ROWS)

    def follow(self, weights: PyTree) -> tuple[Scalar, tuple[Figures, PyTree]]:
        """The loss; then its figures, with this lane's miss, and the state after the last step."""
        network, loss = eqx.combine(lanes.common(self.axis, weights), self.rest), LOSSES[self.loss]
        x, y, weight, real = lanes.share(self.axis, self.rows)
        activation, memory = network.output_activation, None
        if isinstance(network, RNN):
            # A key for each row, so that the number of lanes does not change what is dropped.
            keys = None if self.key is None else jax.random.split(self.key, len(self.x))
            net, memory = network.net(x, real, self.memory, lanes.share(self.axis, keys), True)
            y, weight = _targets(network, y, weight)
        else:
            net = network.net(x, self.key)
        if net.shape == y.shape:
            terms, miss = loss(net, y, activation), abs(activation(net) - y)
        elif (loss, activation, y.shape) == (cross_entropy, softmax, (*net.shape[:-1], 1)):
            terms = _token_loss(net, y.astype(jnp.int32))
            miss = 1 - jnp.exp(-terms)
        else:
            raise ValueError(f"The network gives {net.shape}, for targets {y.shape}.")
        counts = weight[..., None] > 0
        sums = weight.ravel() @ jnp.where(counts, terms, 0).reshape(-1, y.shape[-1])
        sums = lanes.total(self.axis, sums)
        errors = 2 * sums if self.loss == "sse" else reported(loss, sums) / self.total_weight
        return errors.sum(), (Figures(errors, jnp.where(counts, miss, 0).max()), memory)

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
        errors = self.y[0].size

        def product(block: tuple[Any, ...]) -> Array:
            factor = self._jacobian(weights, *block)
            return jnp.matmul(factor, factor.T, precision=full())

        # Narrow blocks would spend their time adding up results.
        width, least = errors * len(ravel_pytree(weights)[0]) // 2 + 1, -(-512 // errors)
        return over_blocks(product, (self.x, self.weight, self.real), width, least=least)

    def _jacobian(
        self, weights: PyTree, x: Array, weight: Array, real: Array | None
    ) -> Float[Array, "weights errors"]:
        network = eqx.combine(weights, self.rest)
        if isinstance(network, MLP):  # From the layers' sensitivities: twice autodiff's speed.
            layers = network.forward(x.T)
            roots = self._roots(network, layers.nets[-1].T, weight)
            parts = jax.vmap(lambda root: jacobian(network, layers, root.T), 1, 1)(roots)
            return parts.reshape(len(parts), -1)

        flat, unravel = ravel_pytree(weights)
        differentiate = jax.jacrev
        if isinstance(network, RNN):
            _, weight = _targets(network, weight[..., None], weight)
            # Going back once for each step of a long sequence would take quadratic time.
            differentiate = (
                jax.jacfwd if weight[0].size * network.outputs > len(flat) else jax.jacrev
            )

        def one_row(x: Array, weight: Array, real: Any) -> Array:
            def net(flat: Array) -> Array:
                own = eqx.combine(unravel(flat), self.rest)
                net = own.net(x[None], real[None])[0] if isinstance(own, RNN) else own.net(x[None])
                return net.reshape(weight.size, -1)

            return self._roots(network, net(flat), weight.ravel()) @ differentiate(net)(flat)

        return jax.vmap(one_row)(x, weight, real).reshape(-1, len(flat)).T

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


def _measure(weights: PyTree, surface: LossSurface) -> tuple[Scalar, Figures]:
    whole = any(part is not None for part in (surface.key, surface.memory, surface.axis))
    if whole or not is_blocked(surface.x, _width(weights, surface), least=_least(surface)):
        loss, (figures, _) = surface.follow(weights)
        return loss, figures
    return _measure_in_blocks(weights, surface)


def _width(weights: PyTree, surface: LossSurface) -> int:
    """About the numbers that one row's forward pass makes."""
    units = sum(len(leaf) for leaf in jax.tree.leaves(weights) if leaf.ndim == 1)
    return (units + surface.x.shape[-1]) * surface.weight[0].size


def _least(surface: LossSurface) -> int:
    """The rows that keep a block's products efficient."""
    return 512 if surface.x.ndim == 2 else 64


def _in_blocks(function: Any, weights: PyTree, surface: LossSurface) -> tuple[Any, Figures]:
    """Add up `function`'s results and figures over blocks of the rows."""

    def merge(total: Any, part: Any) -> Any:
        errors, miss = total[1].errors + part[1].errors, jnp.maximum(total[1].miss, part[1].miss)
        return jax.tree.map(jnp.add, total[0], part[0]), Figures(errors, miss)

    def of_block(rows: tuple[Any, ...]) -> Any:
        def loss(weights: PyTree) -> tuple[Scalar, Figures]:
            loss, (figures, _) = surface.among(rows).follow(weights)
            return loss, figures

        return function(loss)(weights)

    width = _width(weights, surface)
    return over_blocks(of_block, surface.rows, width, least=_least(surface), merge=merge)


@jax.custom_jvp
def _measure_in_blocks(weights: PyTree, surface: LossSurface) -> tuple[Scalar, Figures]:
    return _in_blocks(lambda loss: loss, weights, surface)


@_measure_in_blocks.defjvp
def _measure_with_gradient(primals: Any, tangents: Any) -> Any:
    """Each block's gradient is taken at once; autodiff would keep every block's forward pass."""
    gradient, figures = _in_blocks(lambda loss: jax.grad(loss, has_aux=True), *primals)
    slope = jnp.vdot(ravel_pytree(gradient)[0], ravel_pytree(tangents[0])[0])
    return (figures.errors.sum(), figures), (slope, jax.tree.map(jnp.zeros_like, figures))


def _targets(network: RNN, y: Array, weight: Array) -> tuple[Array, Array]:
    """Targets and weights for each of the outputs: a sequence's one target is at its last step."""
    if network.output == "step":
        return y, weight
    return jnp.where(weight[..., None] > 0, y, 0).sum(axis=1), weight.sum(axis=1)


def _token_loss(net: Float[Array, "... tokens"], token: Array) -> Float[Array, "... 1"]:
    """Cross-entropy for a target that is one class's number."""
    return jax.nn.logsumexp(net, -1, keepdims=True) - jnp.take_along_axis(net, token, -1)
