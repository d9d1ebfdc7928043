"""Layers of recurrent cells under a linear read-out."""

import functools
import math
from collections.abc import Callable
from typing import Any, Literal

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree, Shaped

from jnn.core.activations import Activation, linear
from jnn.core.data import real_steps
from jnn.core.keys import Draws
from jnn.core.registry import built_in
from jnn.core.settings import check_choice, check_count, check_number
from jnn.data.tokens import MAX_VOCABULARY
from jnn.nets import recurrence
from jnn.nets.cells import CELLS, Cell
from jnn.nets.recurrence import Steps
from jnn.nets.weights import MAX_WEIGHTS, as_weights, count_weights, with_fields

Sequences = Shaped[Array, "rows time *inputs"]  # Numbers, or with a vocabulary, tokens.
Real = Bool[Array, "rows time"] | None
# For each layer, the forward cell's state and any backward cell's. Arrays lead with the rows.
State = tuple[tuple[PyTree, ...], ...]

MAX_LAYERS = 64


@built_in("RNN")
class RNN(eqx.Module):
    """A recurrent network.

    Args:
        cell: "simple", "lstm", "peephole", "coupled", "gru", or your own subclass of `jnn.Cell`.
        inputs: The inputs at each step. With a vocabulary, the length of a token's embedding.
        hidden: The units in each layer and direction.
        outputs: The outputs at each step, or for each sequence.
        key: A JAX key, or a whole number as the seed.
        layers: How many layers are stacked.
        bidirectional: Each layer has a second cell, which reads from the end.
        vocabulary: The inputs are tokens: whole numbers from 0 to one less than this.
        tied: The read-out shares the embedding's weights, to predict tokens with fewer of them.
        dropout: The share of each layer's outputs, and of the embedding, that training drops.
            A sequence loses the same ones at every step.
        output: "sequence" reads out only the last states, for one output a sequence.
        options: For the cell. The gated ones take `memory`, the longest time scale that a unit
            starts with (100 steps); "gru" takes `reset="before"`, for Cho's original form.
    """

    embedding: Float[Array, "vocabulary inputs"] | None
    cells: tuple[tuple[Cell, ...], ...]  # For each layer: forward, and perhaps backward.
    weight: Float[Array, "width outputs"] | None  # None when tied.
    bias: Float[Array, " outputs"]
    inputs: int = eqx.field(static=True)
    hidden: int = eqx.field(static=True)
    dropout: float = eqx.field(static=True)
    output: Literal["step", "sequence"] = eqx.field(static=True)
    output_activation: Activation = eqx.field(static=True)

    def __init__(
        self,
        cell: str | Callable[..., Cell],
        inputs: int,
        hidden: int,
        outputs: int,
        *,
        key: Any,
        layers: int = 1,
        bidirectional: bool = False,
        vocabulary: int | None = None,
        tied: bool = False,
        dropout: float = 0.0,
        output: Literal["step", "sequence"] = "step",
        **options: Any,
    ) -> None:
        for name, size in {"inputs": inputs, "hidden": hidden, "outputs": outputs}.items():
            check_count(name, size)
        check_count("layers", layers, 1, MAX_LAYERS)
        check_choice("bidirectional", bidirectional, (True, False))
        check_choice("tied", tied, (True, False))
        check_choice("output", output, ("step", "sequence"))
        check_number("dropout", dropout, 0, 0.99)
        if vocabulary is not None:
            check_count("vocabulary", vocabulary, 2, MAX_VOCABULARY)
        inputs, hidden, outputs = int(inputs), int(hidden), int(outputs)
        directions = 1 + bidirectional
        width = directions * hidden
        if tied and (vocabulary, inputs) != (outputs, width):
            raise ValueError(f"tied=True needs vocabulary={outputs} and inputs={width}.")
        fan_ins = [inputs, *[width] * (layers - 1)]
        in_cells = sum(4 * width * (fan_in + hidden) for fan_in in fan_ins)
        if in_cells + int(vocabulary or 0) * inputs + width * outputs > MAX_WEIGHTS:
            raise ValueError(
                f"A network of this size is over the limit of {MAX_WEIGHTS:,} weights."
            )

        draw, build = Draws(key), functools.partial(_build, cell, options)
        self.cells = tuple(
            tuple(build(fan_in, hidden, draw.key()) for _ in range(directions))
            for fan_in in fan_ins
        )
        self.embedding = self.weight = None
        if vocabulary is not None:
            self.embedding = as_weights(draw(vocabulary, inputs) * math.sqrt(3 / inputs))
        if not tied:
            self.weight = as_weights(draw(width, outputs) * math.sqrt(6 / (width + outputs)))
        self.bias = as_weights(np.zeros(outputs))
        self.inputs, self.hidden, self.dropout = inputs, hidden, float(dropout)
        self.output, self.output_activation = output, linear

    @property
    def outputs(self) -> int:
        """The number of outputs."""
        return self.bias.shape[-1]

    @property
    def vocabulary(self) -> int | None:
        """The number of different tokens, if the inputs are tokens."""
        return None if self.embedding is None else self.embedding.shape[-2]

    @property
    def bidirectional(self) -> bool:
        """Whether outputs depend on later steps too."""
        return len(self.cells[0]) == 2

    @property
    def stochastic(self) -> bool:
        """Whether training differs from predicting."""
        return self.dropout > 0

    @property
    def n_units(self) -> int:
        """The hidden units."""
        return self.hidden * sum(map(len, self.cells))

    @property
    def n_weights(self) -> int:
        """The weights and biases."""
        return count_weights(self)

    def replace(self, **fields: Any) -> "RNN":
        """A copy with other values in these fields."""
        return with_fields(self, **fields)

    def __call__(
        self, x: Shaped[Array, "time *inputs"], mask: Bool[Array, " time"] | None = None
    ) -> Float[Array, "*time outputs"]:
        """The outputs for one sequence. `mask` marks its real steps."""
        return self.batch(*_as_batch(x, mask))[0]

    def batch(self, x: Sequences, mask: Real = None) -> Float[Array, "rows *time outputs"]:
        """The outputs for many sequences."""
        return self.output_activation(self.net(x, mask)[0])

    def net(
        self,
        x: Sequences,
        mask: Real = None,
        state: State | None = None,
        keys: PRNGKeyArray | None = None,
        tuned: bool = False,
    ) -> tuple[Float[Array, "rows *time outputs"], State]:
        """Go on from `state`; return the outputs' net input, and the last state.

        A masked step leaves the state as it is, whatever it holds. `keys`, one for each sequence,
        turn dropout on. `tuned` makes gradients faster, but rules out `jax.jvp`.
        """
        steps, state = self.features(x, mask, state, keys, tuned)
        if self.output == "sequence":
            last = jnp.concatenate([recurrence.output_of(own) for own in state[-1]], axis=-1)
            net = self.read_out(self._dropped(last[None], keys, len(self.cells))[0])
        elif self.outputs < steps.shape[-1]:  # Transpose whichever is smaller.
            net = self.read_out(steps).swapaxes(0, 1)
        else:
            net = self.read_out(steps.swapaxes(0, 1))
        return net, state

    def stream(
        self, x: Sequences, lengths: Int[Array, " rows"], state: State | None = None
    ) -> tuple[Float[Array, "rows time outputs"], State]:
        """Go on from `state`; return the outputs, and the state after each `lengths` steps."""
        if state is not None and self.bidirectional:
            raise ValueError("A bidirectional network reads from the end, so it cannot stream.")
        net, state = self.net(x, real_steps(lengths, x.shape[1]), state)
        outputs = self.output_activation(net)
        if self.output == "sequence":
            outputs = jnp.broadcast_to(outputs[:, None], (*x.shape[:2], outputs.shape[-1]))
        return outputs, state

    def gates(
        self, x: Shaped[Array, "time *inputs"], mask: Bool[Array, " time"] | None = None
    ) -> list[dict[str, Float[Array, "time width"]]]:
        """For each layer, its gates along one sequence, by name; backward units come second."""
        found = []

        def watched(*arguments: Any) -> tuple[Steps, PyTree]:
            last, (states, gates) = recurrence.traced(*arguments)
            found.append(gates)
            return recurrence.output_of(states), last

        self._through_layers(watched, *_as_batch(x, mask), None, None)
        count = len(self.cells[0])
        layers = [found[first : first + count] for first in range(0, len(found), count)]
        return [jax.tree.map(lambda *own: jnp.concatenate(own, -1)[:, 0], *x) for x in layers]

    def initial_state(self, rows: int) -> State:
        """The state of `rows` sequences before their first step."""
        one = tuple(tuple(cell.initial(self.hidden) for cell in layer) for layer in self.cells)
        dtype = self.bias.dtype
        return jax.tree.map(lambda a: jnp.broadcast_to(a.astype(dtype), (rows, *a.shape)), one)

    def features(
        self,
        x: Sequences,
        mask: Real = None,
        state: State | None = None,
        keys: PRNGKeyArray | None = None,
        tuned: bool = False,
    ) -> tuple[Steps, State]:
        """The top layer's outputs, with time first, and the last state. See `net`."""
        scan = recurrence.tuned if tuned and np.size(x) else recurrence.plain
        return self._through_layers(scan, x, mask, state, keys)

    def read_out(self, features: Float[Array, "... width"]) -> Float[Array, "... outputs"]:
        """The outputs' net input."""
        net = features @ (self.embedding.T if self.weight is None else self.weight)  # pyright: ignore
        return net + jnp.broadcast_to(self.bias, net.shape)

    def _through_layers(
        self, scan: Any, x: Sequences, mask: Real, state: State | None, keys: PRNGKeyArray | None
    ) -> tuple[Steps, State]:
        steps, real = self._time_first(jnp.asarray(x), mask)
        if self.embedding is not None:
            steps = self._dropped(steps, keys, 0)
        state, last = state or self.initial_state(len(x)), []
        for depth, (layer, starts) in enumerate(zip(self.cells, state, strict=True), 1):
            runs = [
                scan(direction == 1, cell, steps, real, start)
                for direction, (cell, start) in enumerate(zip(layer, starts, strict=True))
            ]
            outputs, ends = zip(*runs, strict=True)
            steps = self._dropped(jnp.concatenate(outputs, axis=-1), keys, depth)
            last.append(ends)
        return steps, tuple(last)

    def _time_first(self, x: Sequences, mask: Real) -> tuple[Steps, recurrence.Mask]:
        """The first layer's inputs, with zeros at the masked steps, and the mask."""
        shapes = [(self.inputs,)] if self.embedding is None else [(), (1,)]
        if x.ndim < 2 or x.shape[2:] not in shapes:
            wanted = f"{self.inputs} inputs" if self.embedding is None else "a token"
            raise ValueError(
                f"The network takes {wanted} at each step, but a sequence has shape {x.shape[1:]}."
            )
        real = jnp.ones(x.shape[:2], bool) if mask is None else jnp.asarray(mask, bool)
        if real.shape != x.shape[:2]:
            raise ValueError(f"mask must have shape {x.shape[:2]}, not {real.shape}.")
        # `where`, not a product: 0 * NaN is NaN.
        steps = jnp.where(real.T[..., None], jnp.atleast_3d(x).swapaxes(0, 1), 0)
        if self.embedding is None:
            return steps.astype(self.bias.dtype), real.T
        # A kernel cannot raise, so a token out of range gives NaN rather than another's vector.
        tokens = jnp.asarray(self.embedding).at[steps[..., 0].astype(jnp.int32)]
        return tokens.get(mode="fill", wrap_negative_indices=False), real.T

    def _dropped(self, steps: Steps, keys: PRNGKeyArray | None, depth: int) -> Steps:
        if keys is None or not self.dropout:
            return steps

        def kept(key: PRNGKeyArray) -> Array:
            return jax.random.bernoulli(jax.random.fold_in(key, depth), share, steps.shape[-1:])

        share = 1 - self.dropout
        return steps * (jax.vmap(kept)(keys).astype(steps.dtype) / share)[None]


def _as_batch(x: Any, mask: Any) -> tuple[Sequences, Real]:
    return jnp.asarray(x)[None], None if mask is None else jnp.asarray(mask)[None]


def _build(cell: Any, options: dict[str, Any], inputs: int, hidden: int, key: Any) -> Cell:
    if isinstance(cell, Cell) or not callable(cell):
        check_choice("cell, if not a subclass of jnn.Cell,", cell, CELLS)
        cell = CELLS[str(cell)]
    try:
        built = cell(inputs, hidden, key=key, **options)
    except TypeError as error:
        if not any(repr(name) in str(error) for name in options):
            raise
        raise ValueError(f"That is not a setting of jnn.RNN or of its cell: {error}.") from None
    if not isinstance(built, Cell):
        raise ValueError(f"A cell must be a subclass of jnn.Cell, not {type(built).__name__}.")
    for path, leaf in jax.tree.leaves_with_path(built):
        if not eqx.is_array(leaf):
            raise ValueError(
                f"{type(built).__name__}{jax.tree_util.keystr(path)} is not an array. "
                "Declare it with eqx.field(static=True)."
            )
    return built
