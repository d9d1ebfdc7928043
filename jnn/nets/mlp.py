"""The multilayer perceptron."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from jnn.core.activations import ACTIVE_INPUTS, Activation, as_activation, linear
from jnn.core.keys import Draws
from jnn.core.precision import full
from jnn.core.registry import built_in
from jnn.core.settings import check_choice, check_count
from jnn.nets.weights import MAX_WEIGHTS, as_weights, count_weights, with_fields

Init = Literal["nguyen_widrow", "glorot"]


class Layers(NamedTuple):
    """A forward pass. `outputs[0]` is the input, and `outputs[k + 1]` is f(`nets[k]`)."""

    nets: tuple[Float[Array, "units *rows"], ...]
    outputs: tuple[Float[Array, "units *rows"], ...]


@built_in("MLP")
class MLP(eqx.Module):
    """Fully connected layers, each with its own transfer function.

    Args:
        sizes: The inputs, then each layer's units, such as (1, 10, 6, 2).
        activations: One for each layer, or one for all hidden layers under a linear output.
        key: A JAX key, or a whole number as the seed.
        bias: Whether the layers have biases; one flag, or one for each layer.
        init: "nguyen_widrow" spreads saturating hidden units' active regions over inputs from -1
            to 1, and starts a linear output above them small. All other layers, and all with
            "glorot", get Glorot's uniform weights.
    """

    weights: tuple[Float[Array, "units inputs"], ...]
    biases: tuple[Float[Array, " units"] | None, ...]
    live: tuple[Bool[Array, " units"], ...] | None  # Set by `widened`.
    activations: tuple[Activation, ...] = eqx.field(static=True)
    init: Init = eqx.field(static=True)

    def __init__(
        self,
        sizes: Sequence[int],
        activations: str | Activation | Sequence[str | Activation] = "tanh",
        *,
        key: Any,
        bias: bool | Sequence[bool] = True,
        init: Init = "nguyen_widrow",
    ) -> None:
        if not isinstance(sizes, Sequence | np.ndarray) or len(sizes) < 2:
            raise ValueError(f"sizes must list the inputs and at least one layer, not {sizes!r}.")
        for size in sizes:
            check_count("Each of sizes", size)
        if sum(int(a) * int(b) for a, b in pairwise(sizes)) > MAX_WEIGHTS:
            raise ValueError(f"sizes={sizes} is over the limit of {MAX_WEIGHTS:,} weights.")
        check_choice("init", init, ("nguyen_widrow", "glorot"))
        depth = len(sizes) - 1
        if isinstance(activations, str) or callable(activations):
            activations = [*[as_activation(activations)] * (depth - 1), "linear"]
        biased = [bias] * depth if isinstance(bias, bool) else bias
        for name, values in {"activations": activations, "bias": biased}.items():
            if len(values) != depth:
                raise ValueError(f"{name} has {len(values)} entries, for {depth} layers.")
        self.activations, self.init, self.live = tuple(map(as_activation, activations)), init, None

        draw, layers = Draws(key), []
        for layer, (inputs, units) in enumerate(pairwise(sizes)):
            active = ACTIVE_INPUTS.get(self.activations[layer])
            spreads = active and init == "nguyen_widrow" and layer < depth - 1
            start = _nguyen_widrow(draw, units, inputs, *active) if spreads else None  # pyright: ignore
            layers.append(start or _glorot(draw, units, inputs))
        if init == "nguyen_widrow" and depth > 1 and self.activations[-1] is linear:
            # Starting near the mean lets early stopping return it where there is nothing to learn.
            layers[-1] = (0.05 * layers[-1][0], layers[-1][1])
        self.weights = tuple(as_weights(weight) for weight, _ in layers)
        self.biases = tuple(
            as_weights(b) if wanted else None for (_, b), wanted in zip(layers, biased, strict=True)
        )

    @property
    def sizes(self) -> tuple[int, ...]:
        """The inputs, then each layer's units."""
        return (self.weights[0].shape[-1], *(weight.shape[-2] for weight in self.weights))

    @property
    def n_units(self) -> int:
        """The hidden units."""
        return sum(self.sizes[1:-1])

    @property
    def n_weights(self) -> int:
        """The weights and biases."""
        return count_weights(self)

    @property
    def output_activation(self) -> Activation:
        """The last layer's transfer function."""
        return self.activations[-1]

    def __call__(self, x: Float[Array, " inputs"]) -> Float[Array, " outputs"]:
        """The outputs for one row."""
        return self.forward(x).outputs[-1]

    def batch(self, x: Float[Array, "rows inputs"]) -> Float[Array, "rows outputs"]:
        """The outputs for many rows."""
        return self.forward(x.T).outputs[-1].T

    def net(self, x: Float[Array, "rows inputs"], key: Any = None) -> Float[Array, "rows outputs"]:
        """The last layer's net input for many rows. The key is not needed."""
        return self.forward(x.T).nets[-1].T

    def forward(self, x: Float[Array, "inputs *rows"]) -> Layers:
        """Every layer's net input and output, for one row or, as in MATLAB, a column for each."""
        nets, outputs = [], [jnp.asarray(x, self.weights[0].dtype)]
        if len(outputs[0]) != self.sizes[0]:
            raise ValueError(f"The network takes {self.sizes[0]} inputs, not {len(outputs[0])}.")
        for layer, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            net = jnp.matmul(weight, outputs[-1], precision=full())
            nets.append(net if bias is None else net + _column(bias, net))
            outputs.append(self.transfer(layer, nets[-1]))
        return Layers(tuple(nets), tuple(outputs))

    def transfer(self, layer: int, net: Float[Array, "units *rows"]) -> Float[Array, "units *rows"]:
        """One layer's transfer function."""
        output = self.activations[layer](net.T).T
        return output if self.live is None else jnp.where(_column(self.live[layer], net), output, 0)

    def replace(self, **fields: Any) -> "MLP":
        """A copy with other `weights`, `biases` or `activations`, each a tuple over the layers."""
        tuples = {name: None if value is None else tuple(value) for name, value in fields.items()}
        return with_fields(self, **tuples)

    def reinitialised(self, key: Any) -> "MLP":
        """The same structure with fresh weights, as MATLAB's `init` gives."""
        bias = [bias is not None for bias in self.biases]
        return MLP(self.sizes, self.activations, key=key, bias=bias, init=self.init)

    def widened(self, sizes: Sequence[int]) -> "MLP":
        """The same function in larger arrays. The added units stay silent, also in training."""
        shapes = [(units, inputs) for inputs, units in pairwise(sizes)]
        return self.replace(
            weights=map(_resized, self.weights, shapes),
            biases=(_resized(b, shape[:1]) for b, shape in zip(self.biases, shapes, strict=True)),
            live=(np.arange(new) < old for old, new in zip(self.sizes[1:], sizes[1:], strict=True)),
        )

    def narrowed(self) -> "MLP":
        """The inverse of `widened`."""
        live = self.live or ()
        return self.widened([self.sizes[0], *(int(np.sum(on)) for on in live)]).replace(live=None)


def _column(vector: Array, like: Array) -> Array:
    return vector[:, None] if like.ndim == 2 else vector


def _resized(array: Any, shape: tuple[int, ...]) -> Any:
    if array is None:
        return None
    shared, result = tuple(map(slice, map(min, array.shape, shape))), np.zeros(shape, array.dtype)
    result[shared] = np.asarray(array)[shared]
    return result


def _glorot(draw: Draws, units: int, inputs: int) -> tuple[Any, Any]:
    return draw(units, inputs) * math.sqrt(6 / (units + inputs)), np.zeros(units)


def _nguyen_widrow(
    draw: Draws, units: int, inputs: int, low: float, high: float
) -> tuple[Any, Any]:
    """Rows of norm 0.7 S^(1/R) and evenly spaced biases for tanh; others are stretched to match."""
    norm = 0.7 * units ** (1 / inputs) * (high - low) / 4
    weights = draw(units, inputs)
    weights = weights * norm / (weights**2).sum(axis=1, keepdims=True) ** 0.5
    spacing = np.linspace(-1, 1, units) if units > 1 else np.zeros(1)
    return weights, (2 * (weights[:, 0] > 0) - 1) * spacing * norm + (high + low) / 2
