"""Activation functions, under their usual names and MATLAB's."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jnn.core.registry import REGISTERED, built_in

Activation = Callable[[Float[Array, "..."]], Float[Array, "..."]]

ACTIVATIONS: dict[str, Activation] = {}


def _activation(*aliases: str) -> Callable[[Activation], Activation]:
    def decorate(function: Activation) -> Activation:
        ACTIVATIONS.update(dict.fromkeys((function.__name__, *aliases), function))
        return built_in(function.__name__)(function)

    return decorate


@_activation("purelin")
def linear(net: Float[Array, "..."]) -> Float[Array, "..."]:
    """The net input itself."""
    return net


@_activation("logsig", "logistic")
def sigmoid(net: Float[Array, "..."]) -> Float[Array, "..."]:
    """1 / (1 + exp(-n)), from 0 to 1."""
    return jax.nn.sigmoid(net)


@_activation()
def symmetric_sigmoid(net: Float[Array, "..."]) -> Float[Array, "..."]:
    """Fahlman's sigmoid, from -0.5 to 0.5."""
    return 0.5 * jnp.tanh(0.5 * net)


@_activation("tansig")
def tanh(net: Float[Array, "..."]) -> Float[Array, "..."]:
    """The hyperbolic tangent, from -1 to 1."""
    return jnp.tanh(net)


@_activation()
def gaussian(net: Float[Array, "..."]) -> Float[Array, "..."]:
    """exp(-n² / 2)."""
    return jnp.exp(-0.5 * net * net)


@_activation("sin")
def sine(net: Float[Array, "..."]) -> Float[Array, "..."]:
    """sin(n)."""
    return jnp.sin(net)


@_activation()
def smooth_relu(net: Float[Array, "..."]) -> Float[Array, "..."]:
    """(n + sqrt(n² + 1)) / 2: the shape of softplus, without an exponential."""
    return jax.nn.squareplus(net, 1.0)


@_activation("hardlim")
def step(net: Float[Array, "..."]) -> Float[Array, "..."]:
    """1 where n ≥ 0, else 0."""
    return (net >= 0).astype(net.dtype)


@_activation()
def softmax(net: Float[Array, "... units"]) -> Float[Array, "... units"]:
    """Positive values that sum to 1 over a layer."""
    return jax.nn.softmax(net)


WITHOUT_GRADIENT = frozenset({step})
WHOLE_LAYER = frozenset({softmax})


def as_activation(activation: str | Activation) -> Activation:
    """Look up a built-in or registered name. A function is returned as it is."""
    if callable(activation):
        return activation
    found = ACTIVATIONS.get(activation, REGISTERED.get(activation))
    if not callable(found) or isinstance(found, type):
        raise ValueError(
            f"Unknown activation {activation!r}. Pass a function, or one of: "
            f"{', '.join(ACTIVATIONS)}."
        )
    return found


def name_of(activation: Activation) -> str:
    """The name to show for an activation."""
    registered = (name for name, part in REGISTERED.items() if part is activation)
    return next(registered, getattr(activation, "__name__", type(activation).__name__))
