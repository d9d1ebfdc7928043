"""The neuron and the single layer: a = f(Wp + b)."""

import dataclasses
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jnn.classic._host import blockwise, in_float64
from jnn.classic._runs import traced
from jnn.core.activations import ACTIVATIONS, Activation, as_activation, compet
from jnn.core.precision import full
from jnn.core.registry import Saveable, built_in
from jnn.data.inputs import Inputs
from jnn.data.plain import read_numbers, read_rows, unnamed
from jnn.data.scaling import Table
from jnn.nets.weights import with_fields

Vector = Any  # An array, a list, or a number where there is one entry.


class Boundary(NamedTuple):
    """Hyperplanes: each one's unit normal, and its point nearest the origin."""

    normal: Float[np.ndarray, "planes inputs"]
    point: Float[np.ndarray, "planes inputs"]


@built_in("Layer")
class Layer(eqx.Module, Saveable):
    """Neurons side by side. A single neuron is a layer of one.

    Args:
        weights: A row for each neuron, or a vector for one neuron.
        bias: One for each neuron, or one for all. With None there is none, and none is learnt.
        transfer: A function or its name, such as "hardlim" or "satlins".

    >>> Layer([3, 2], -1.5, "hardlim").predict([[1, -1], [1, 0]]).tolist()
    [[0.0], [1.0]]
    """

    weights: Float[Array, "units inputs"]
    bias: Float[Array, " units"] | None
    transfer: Activation = eqx.field(static=True)

    def __init__(
        self, weights: Any, bias: Vector = None, transfer: str | Activation = "linear"
    ) -> None:
        matrix = _floats("weights", weights)
        if matrix.ndim > 2:
            raise ValueError(f"weights must be (units, inputs), but has shape {matrix.shape}.")
        self.weights = matrix if matrix.ndim == 2 else matrix.reshape(1, -1)
        if isinstance(bias, bool):
            raise ValueError(f"bias must be numbers, or None for no bias, not {bias}.")
        if bias is not None:
            bias, units = _floats("bias", bias), len(self.weights)
            if bias.shape not in ((), (1,), (units,), (units, 1)):
                raise ValueError(f"bias has shape {bias.shape}, for {units} rows of weights.")
            bias = bias.reshape(-1) + np.zeros(units, bias.dtype)
        self.bias, self.transfer = bias, as_activation(transfer)

    @property
    def output_activation(self) -> Activation:
        """The transfer function, by the name that jnn's other networks give it."""
        return self.transfer

    def net(self, p: Vector) -> Float[Array, " units"]:
        """The net input for one row: n = Wp + b."""
        p = vector("p", p, self.weights.shape[-1], self.weights)
        net = jnp.matmul(self.weights, p, precision=full())
        return net if self.bias is None else net + self.bias

    def __call__(self, p: Vector) -> Float[Array, " units"]:
        """The outputs for one row: a = f(n)."""
        return self.transfer(self.net(p))

    def error(self, p: Vector, t: Vector) -> Float[Array, " units"]:
        """The error for one row and its targets: e = t − a."""
        return vector("t", t, len(self.weights), self.weights) - self(p)

    def corrected(self, signal: Float[Array, " units"], p: Vector) -> "Layer":
        """The layer after W += signal pᵀ and b += signal."""
        return self.moved(jnp.outer(signal, jnp.asarray(p)), signal)

    def moved(self, change: Float[Array, "units inputs"], bias_change: Any = 0.0) -> "Layer":
        """The layer after W += change and, if there is a bias, b += bias_change."""
        dtype = jnp.result_type(self.weights)
        bias = None if self.bias is None else self.bias + jnp.asarray(bias_change, dtype)
        return self.replace(weights=self.weights + change.astype(dtype), bias=bias)

    def replace(self, **fields: Any) -> "Layer":
        """A copy with other `weights`, `bias` or `transfer`, unchecked."""
        return with_fields(self, **fields)

    def predict(self, x: Any) -> Table:
        """The outputs for each row of `x`, checked and in float64."""
        table, which = read_rows(unnamed(self.weights.shape[-1]), x)
        return outputs(self, table)[which]

    def boundary(self) -> Boundary:
        """The decision boundaries: where each neuron's net input is 0.

        Under `compet` they are where two neurons' net inputs are equal, for the pairs (0, 1),
        (0, 2), ..., (1, 2), ... A normal points to the side where the (first) neuron is on.
        Zero weights have no boundary, and give NaN.
        """
        weights = np.asarray(self.weights, float)
        bias = np.zeros(len(weights)) if self.bias is None else np.asarray(self.bias, float)
        if self.transfer is compet:
            first, second = np.triu_indices(len(weights), 1)
            weights, bias = weights[first] - weights[second], bias[first] - bias[second]
        length = np.hypot.reduce(np.abs(weights), axis=1, keepdims=True)
        length = np.where(length > 0, length, np.nan)
        return Boundary(weights / length, -bias[:, None] / length * (weights / length))


def _floats(name: str, values: Any) -> Any:
    if isinstance(values, np.ndarray) or not traced(values):
        return read_numbers(name, values)
    return 1.0 * jnp.asarray(values)


def vector(name: str, values: Vector, size: int, like: Array) -> Float[Array, " size"]:
    """`values` as a vector of `size` entries, in the float type of `like`."""
    array = jnp.asarray(values, jnp.result_type(like, 1.0))
    if array.size != size:
        raise ValueError(f"{name} must have {size} entries, but has shape {array.shape}.")
    return array.reshape(size)


def is_built_in(layer: Layer) -> bool:
    """Whether the transfer function is one of jnn's own."""
    return layer.transfer in ACTIVATIONS.values()


def check_start(start: Any, units: int | None, inputs: int) -> Layer:
    """`start` in float64, if it is a layer of this shape."""
    if not isinstance(start, Layer):
        raise ValueError(
            f"start must be a Layer, such as a result's .layer, not a {type(start).__name__}."
        )
    wanted = (units or len(start.weights), inputs)
    if start.weights.shape != wanted:
        raise ValueError(f"start has weights of shape {start.weights.shape}, not {wanted}.")
    return Layer(start.weights, start.bias, start.transfer)


@jax.jit
def _outputs(layer: Layer, x: Table) -> Array:
    return jax.vmap(layer)(x)


@in_float64
def outputs(layer: Layer, x: Table) -> Table:
    """A layer's outputs for checked rows."""
    return blockwise(lambda block: _outputs(layer, block), x, 1024)


@built_in("Learned")
@dataclasses.dataclass(frozen=True, eq=False)
class Learned(Saveable):
    """A trained layer. `trajectory` is a layer whose arrays have a leading axis over the steps."""

    layer: Layer
    columns: Inputs = dataclasses.field(repr=False)
    trajectory: Layer | None = dataclasses.field(repr=False)

    @property
    def weights(self) -> Float[np.ndarray, "units inputs"]:
        """The weights, in the user's units."""
        return np.asarray(self.layer.weights)

    @property
    def bias(self) -> Float[np.ndarray, " units"] | None:
        """The biases, if the layer has any."""
        return None if self.layer.bias is None else np.asarray(self.layer.bias)

    def predict(self, x: Any) -> np.ndarray:
        """The answer for each row of `x`."""
        table, which = read_rows(self.columns, x)
        return self._answers(table)[which]

    def _answers(self, x: Table) -> np.ndarray:
        return outputs(self.layer, x)
