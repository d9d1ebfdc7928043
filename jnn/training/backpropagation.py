"""Backpropagation through an MLP, layer by layer. Several rows are the columns of a matrix."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jnn.nets.mlp import MLP, Layers

Signal = Float[Array, "units *rows"]


class Backpropagation(NamedTuple):
    """A forward and a backward pass for the summed squared error F."""

    layers: Layers
    sensitivities: tuple[Signal, ...]  # ∂F/∂n for each layer's net input n.
    gradient: MLP  # ∂F/∂W and ∂F/∂b, in the network's own structure.


def backpropagate(
    network: MLP, x: Float[Array, "inputs *rows"], target: Float[Array, "outputs *rows"]
) -> Backpropagation:
    """Run `x` forward, and the error back."""
    layers = network.forward(x)
    error = jnp.asarray(target) - layers.outputs[-1]
    signals = sensitivities(network, layers, _through(network, layers, -1, -2 * error))
    columns = [signal.reshape(len(signal), -1) for signal in signals]
    gradient = network.replace(
        weights=(
            s @ a.reshape(len(a), -1).T for s, a in zip(columns, layers.outputs, strict=False)
        ),
        biases=(b if b is None else s.sum(1) for s, b in zip(columns, network.biases, strict=True)),
    )
    return Backpropagation(layers, signals, gradient)


def sensitivities(network: MLP, layers: Layers, last: Signal) -> tuple[Signal, ...]:
    """Every layer's sensitivities from the last's: sᵐ = Ḟᵐ(nᵐ) (Wᵐ⁺¹)ᵀ sᵐ⁺¹."""
    signals = [last]
    for layer in reversed(range(len(network.weights) - 1)):
        signals.append(_through(network, layers, layer, network.weights[layer + 1].T @ signals[-1]))
    return tuple(reversed(signals))


def jacobian(
    network: MLP, layers: Layers, last: Float[Array, "outputs rows"]
) -> Float[Array, "weights rows"]:
    """Each row's own gradient, for those sensitivities, in the order of `ravel_pytree`."""
    signals = sensitivities(network, layers, last)
    weights = [
        (signal[:, None, :] * inputs[None, :, :]).reshape(-1, last.shape[1])
        for signal, inputs in zip(signals, layers.outputs, strict=False)
    ]
    biases = [s for s, bias in zip(signals, network.biases, strict=True) if bias is not None]
    return jnp.concatenate(weights + biases)


def _through(network: MLP, layers: Layers, layer: int, signal: Signal) -> Signal:
    _, pull_back = jax.vjp(partial(network.transfer, layer), layers.nets[layer])
    return pull_back(signal)[0]
