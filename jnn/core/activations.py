"""Activation functions, under their usual names and MATLAB's."""

import math
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jnn.core.registry import REGISTERED, built_in

Activation = Callable[[Float[Array, "..."]], Float[Array, "..."]]
Activations = str | Activation | Sequence[str | Activation]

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
    return 0.5 * (net + jnp.sqrt(net * net + 1))  # jax.nn.squareplus adds a division.


@_activation("hardlim")
def step(net: Float[Array, "..."]) -> Float[Array, "..."]:
    """1 where n ≥ 0, else 0."""
    return (net >= 0).astype(net.dtype)


@_activation()
def hardlims(net: Float[Array, "..."]) -> Float[Array, "..."]:
    """1 where n ≥ 0, else -1."""
    return 2 * step(net) - 1


@_activation()
def satlin(net: Float[Array, "..."]) -> Float[Array, "..."]:
    """n, held between 0 and 1."""
    return jnp.clip(net, 0, 1)


@_activation()
def satlins(net: Float[Array, "..."]) -> Float[Array, "..."]:
    """n, held between -1 and 1."""
    return jnp.clip(net, -1, 1)


@_activation("poslin")
def relu(net: Float[Array, "..."]) -> Float[Array, "..."]:
    """max(n, 0)."""
    return jax.nn.relu(net)


@_activation()
def radbas(net: Float[Array, "..."]) -> Float[Array, "..."]:
    """exp(-n²)."""
    return jnp.exp(-net * net)


@_activation()
def softmax(net: Float[Array, "... units"]) -> Float[Array, "... units"]:
    """Positive values that sum to 1 over a layer."""
    return jax.nn.softmax(net)


@_activation()
def compet(net: Float[Array, "... units"]) -> Float[Array, "... units"]:
    """1 for the first of a layer's largest net inputs, and 0 for the others."""
    return jax.nn.one_hot(net.argmax(axis=-1), net.shape[-1], dtype=net.dtype)


WITHOUT_GRADIENT = frozenset({step, hardlims, compet})
WHOLE_LAYER = frozenset({softmax, compet})
OUTPUT_RANGES: dict[Activation, tuple[float, float]] = {
    **dict.fromkeys((sigmoid, gaussian, radbas, satlin, softmax), (0.0, 1.0)),
    **dict.fromkeys((tanh, satlins, sine), (-1.0, 1.0)),
    **dict.fromkeys((relu, smooth_relu), (0.0, math.inf)),
    symmetric_sigmoid: (-0.5, 0.5),
}
# The net inputs over which a saturating function still responds.
ACTIVE_INPUTS: dict[Activation, tuple[float, float]] = {
    **dict.fromkeys((tanh, gaussian, radbas), (-2.0, 2.0)),
    **dict.fromkeys((sigmoid, symmetric_sigmoid), (-4.0, 4.0)),
    satlin: (0.0, 1.0),
    satlins: (-1.0, 1.0),
}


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


def as_activations(activations: Activations) -> tuple[Activation, ...]:
    """One or several activations, as a tuple of functions."""
    if isinstance(activations, str) or callable(activations):
        return (as_activation(activations),)
    return tuple(map(as_activation, activations))


def name_of(activation: Activation) -> str:
    """The name to show for an activation."""
    registered = (name for name, part in REGISTERED.items() if part is activation)
    return next(registered, getattr(activation, "__name__", type(activation).__name__))
