"""Losses for one row, one term for each output, as functions of the outputs' net input."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jnn.core.activations import Activation, sigmoid, softmax
from jnn.core.registry import built_in

Outputs = Float[Array, " outputs"]
Loss = Callable[[Outputs, Outputs, Activation], Outputs]


@built_in("squared")
def squared(net: Outputs, target: Outputs, activation: Activation) -> Outputs:
    """Half the squared error, so that the slope is the error itself."""
    return 0.5 * (activation(net) - target) ** 2


@built_in("absolute")
def absolute(net: Outputs, target: Outputs, activation: Activation) -> Outputs:
    """The absolute error."""
    return jnp.abs(activation(net) - target)


@built_in("cross_entropy")
def cross_entropy(net: Outputs, target: Outputs, activation: Activation) -> Outputs:
    """Negative log likelihood of softmax outputs, or of independent sigmoid outputs."""
    if activation is softmax:
        return -target * jax.nn.log_softmax(net)
    return _softplus(net) - target * net


@jax.custom_jvp
def _softplus(net: Outputs) -> Outputs:
    # Half the time of jax.nn.softplus, whose log1p buys digits that a sum over rows drops.
    return jnp.maximum(net, 0) + jnp.log(1 + jnp.exp(-jnp.abs(net)))


_softplus.defjvps(lambda tangent, _, net: tangent * sigmoid(net))


def reported(loss: Loss, terms: Float[Array, "... outputs"]) -> Float[Array, "... outputs"]:
    """Rescale a loss's terms so that they sum to the usual figure: MSE, MAE or log loss."""
    if loss is cross_entropy:
        return terms
    return terms * ((2 if loss is squared else 1) / terms.shape[-1])


def flat_spot_sigmoid(offset: Float[Array, ""] | float) -> Activation:
    """A sigmoid with `offset` added to its derivative, so that a stuck output still learns."""

    return lambda net: _offset_sigmoid(net, offset)


@jax.custom_jvp
def _offset_sigmoid(net: Float[Array, "..."], offset: Float[Array, ""] | float) -> Array:
    return sigmoid(net)


_offset_sigmoid.defjvps(lambda tangent, out, _, offset: tangent * (out * (1 - out) + offset), None)
