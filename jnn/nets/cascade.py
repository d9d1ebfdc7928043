"""The cascade network: each hidden unit sees the inputs and all earlier units."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from jnn.core.activations import Activation, as_activation, linear
from jnn.core.precision import full, in_full_precision
from jnn.core.registry import built_in
from jnn.nets.ramps import Ramps


class Memory(NamedTuple):
    """What a recurrent unit remembers."""

    past: Float[Array, "*slots delay rows"] | None = None  # Before the first step; else zeros.
    linked: Float[Array, "time rows"] | None = None  # 0 where a step's past is another sequence.


NO_MEMORY = Memory()


@built_in("Cascade")
class Cascade(eqx.Module):
    """A cascade of hidden units under a layer of outputs.

    The columns of both weight matrices are the *features*: the bias, the inputs, any ramps, then
    the hidden units in order. A unit's entry in its own column weighs its output from `delay`
    steps earlier. A weight of exactly 0 is no connection. The arrays have room for more units than
    `n_units`, so that growth changes no shape.
    """

    hidden: Float[Array, "slots width"]
    output: Float[Array, "outputs width"]
    kinds: Int[Array, " slots"]  # Each unit's index in `activations`.
    layers: Int[Array, " slots"]  # Each unit's depth, from 1. Siblings share one.
    n_units: Int[Array, ""]
    activations: tuple[Activation, ...] = eqx.field(static=True)
    output_activation: Activation = eqx.field(static=True)
    delay: int = eqx.field(static=True)  # 0 when no unit is recurrent.
    ramps: Ramps | None = None

    @staticmethod
    def empty(
        inputs: int, outputs: int, slots: int = 0, output_activation: str | Activation = linear
    ) -> "Cascade":
        """A network with no hidden unit and zero weights, with room for `slots` units."""
        dtype = jax.dtypes.canonicalize_dtype(float)
        width = 1 + inputs + slots
        return Cascade(
            hidden=np.zeros((slots, width), dtype),  # pyright: ignore[reportArgumentType]
            output=np.zeros((outputs, width), dtype),  # pyright: ignore[reportArgumentType]
            kinds=np.zeros(slots, np.int32),  # pyright: ignore[reportArgumentType]
            layers=np.zeros(slots, np.int32),  # pyright: ignore[reportArgumentType]
            n_units=np.zeros((), np.int32),  # pyright: ignore[reportArgumentType]
            activations=(),
            output_activation=as_activation(output_activation),
            delay=0,
        )

    @property
    def slots(self) -> int:
        """How many hidden units there is room for."""
        return self.hidden.shape[-2]

    @property
    def n_inputs(self) -> int:
        """The number of inputs."""
        return self.n_fixed - 1 - (0 if self.ramps is None else self.ramps.low.shape[-1])

    @property
    def n_fixed(self) -> int:
        """The features that come before the hidden units."""
        return self.hidden.shape[-1] - self.slots

    @property
    def n_weights(self) -> Int[Array, ""]:
        """The number of live connections, biases included."""
        return (self.hidden != 0).sum() + (self.output != 0).sum()

    def with_ramps(self, ramps: Ramps) -> "Cascade":
        """An empty network like this one, that also sees `ramps` of its inputs."""
        inputs = self.n_inputs + len(ramps.low)
        wider = Cascade.empty(inputs, len(self.output), self.slots, self.output_activation)
        return dataclasses.replace(wider, ramps=ramps)

    def with_room(
        self, slots: int, activations: Sequence[Activation] = (), delay: int = 0
    ) -> "Cascade":
        """The same function, able to take up to `slots` units with these activations and delay."""
        if self.delay and delay and delay != self.delay:
            raise ValueError(f"This network's units have delay={self.delay}, not {delay}.")
        extra = max(slots - self.slots, 0)
        return dataclasses.replace(
            self,
            hidden=jnp.pad(self.hidden, (0, extra)),
            output=jnp.pad(self.output, ((0, 0), (0, extra))),
            kinds=jnp.pad(self.kinds, (0, extra)),
            layers=jnp.pad(self.layers, (0, extra)),
            activations=tuple(dict.fromkeys((*self.activations, *activations))),
            delay=self.delay or delay,
        )

    def __call__(self, x: Float[Array, "*time inputs"]) -> Float[Array, "*time outputs"]:
        """The outputs for one row, or for each step of one sequence."""
        return self.batch(x[None])[0]

    def batch(self, x: Float[Array, "rows *time inputs"]) -> Float[Array, "rows *time outputs"]:
        """The outputs for many rows or sequences: the result of a `vmap`, but faster."""
        return in_full_precision(lambda: self.read_out(self.features(x)))

    def stream(
        self,
        x: Float[Array, "rows time inputs"],
        lengths: Int[Array, " rows"],
        state: Float[Array, "rows delay slots"] | None = None,
    ) -> tuple[Float[Array, "rows time outputs"], Float[Array, "rows delay slots"]]:
        """Go on from `state`; return the outputs, and the state after each `lengths` steps."""
        if state is None:
            state = jnp.zeros((len(x), self.delay, self.slots), x.dtype)
        features = self.features(x, Memory(state.T))
        outputs = jnp.concatenate([state, features[self.n_fixed :].T], axis=1)
        latest = jax.vmap(lambda past, end: lax.dynamic_slice_in_dim(past, end, self.delay))
        return self.read_out(features), latest(outputs, lengths)

    def features(
        self,
        x: Float[Array, "rows *time inputs"],
        memory: Memory = NO_MEMORY,
    ) -> Float[Array, "width *time rows"]:
        """The bias, the inputs and every unit's output. Unused slots are zero."""
        fixed, units = self.blank_features(x)
        if not (self.slots and self.activations):
            return jnp.concatenate([fixed, units])
        outer, inner = jnp.split(self.hidden, [self.n_fixed], axis=1)

        def add(units: Array, step: tuple[Array, Array, Array]) -> tuple[Array, None]:
            unit, weights, net = step
            own = memory if memory.past is None else memory._replace(past=memory.past[unit])

            def respond() -> Array:
                whole = net + jnp.tensordot(weights, units, 1, precision=full())
                return self.activate(unit, whole, weights[unit], own)

            values = lax.cond(unit < self.n_units, respond, lambda: jnp.zeros_like(net))
            return lax.dynamic_update_index_in_dim(units, values, unit, 0), None

        nets = jnp.tensordot(outer, fixed, 1, precision=full())
        steps = (jnp.arange(self.slots, dtype=jnp.int32), inner, nets)
        return jnp.concatenate([fixed, lax.scan(add, units, steps)[0]])

    def blank_features(
        self, x: Float[Array, "rows *time inputs"]
    ) -> tuple[Float[Array, "fixed *time rows"], Float[Array, "slots *time rows"]]:
        """The bias, the inputs and any ramps; and zeros for the units."""
        if x.shape[-1] != self.n_inputs:
            raise ValueError(f"The network takes {self.n_inputs} inputs, not {x.shape[-1]}.")
        shape = x.shape[-2::-1]
        x = jnp.asarray(x, self.hidden.dtype).T
        ramps = [] if self.ramps is None else [self.ramps(x)]
        fixed = jnp.concatenate([jnp.ones((1, *shape), x.dtype), x, *ramps])
        return fixed, jnp.zeros((self.slots, *shape), x.dtype)

    def column(self, unit: Int[Array, ""]) -> Int[Array, ""]:
        """A hidden unit's place among the features."""
        return self.n_fixed + unit

    def respond(
        self,
        unit: Int[Array, ""],
        features: Float[Array, "width *time rows"],
        memory: Memory = NO_MEMORY,
    ) -> Float[Array, "*time rows"]:
        """One unit's output, given the features before it."""
        weights, own = jnp.asarray(self.hidden)[unit], self.column(unit)
        forward = jnp.where(jnp.arange(len(weights)) == own, 0, weights)
        net = jnp.tensordot(forward, features, 1, precision=full())
        return self.activate(unit, net, weights[own], memory)

    def activate(
        self,
        unit: Int[Array, ""],
        net: Float[Array, "*time rows"],
        feedback: Float[Array, ""],
        memory: Memory = NO_MEMORY,
    ) -> Float[Array, "*time rows"]:
        """One unit's output, given its net input and the weight of its own past."""
        branches = [
            lambda net, f=f: unit_output(f, net, feedback, self.delay, memory)
            for f in self.activations
        ]
        return lax.switch(jnp.asarray(self.kinds)[unit], branches, net)

    def read_out(
        self, features: Float[Array, "width *time rows"]
    ) -> Float[Array, "rows *time outputs"]:
        """The outputs, given all the features."""
        net = jnp.tensordot(self.output, features, 1, precision=full())
        return self.output_activation(net.T)


def unit_output(
    activation: Activation,
    net: Float[Array, "*time rows"],
    feedback: Float[Array, ""],
    delay: int,
    memory: Memory = NO_MEMORY,
) -> Float[Array, "*time rows"]:
    """v(t) = f(net(t) + feedback * v(t - delay))."""
    if not delay or net.ndim == 1:
        return activation(net)
    time, rows = net.shape

    def blocks(steps: Float[Array, "time rows"]) -> Float[Array, "blocks delay rows"]:
        # Steps less than `delay` apart do not depend on each other, so they advance together.
        return jnp.pad(steps, ((0, -time % delay), (0, 0))).reshape(-1, delay, rows)

    linked = jnp.ones_like(net) if memory.linked is None else memory.linked
    # As a matrix product, because XLA's CPU code for this product's gradient is 50 times slower.
    gain = (feedback[None] @ linked.reshape(1, -1)).reshape(time, rows)
    past = jnp.zeros((delay, rows), net.dtype) if memory.past is None else memory.past
    return _recurrence(activation, blocks(net), blocks(gain), past).reshape(-1, rows)[:time]


@functools.partial(jax.custom_jvp, nondiff_argnums=(0,))
def _recurrence(activation: Activation, net: Array, gain: Array, past: Array) -> Array:
    def step(earlier: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        values = activation(now[0] + now[1] * earlier)
        return values, values

    return lax.scan(step, past, (net, gain))[1]


@_recurrence.defjvp
def _recurrence_jvp(activation: Activation, primals: Any, tangents: Any) -> tuple[Array, Array]:
    """Only a multiply-add has to go step by step; autodiff would put the rest in the loop too."""
    (net, gain, past), (d_net, d_gain, d_past) = primals, tangents
    values = _recurrence(activation, net, gain, past)
    earlier = jnp.concatenate([past[None], values[:-1]])
    _, slope = jax.jvp(activation, (net + gain * earlier,), (jnp.ones_like(net),))

    def step(d_earlier: Array, now: tuple[Array, Array]) -> tuple[Array, Array]:
        d_values = now[0] + now[1] * d_earlier
        return d_values, d_values

    return values, lax.scan(step, d_past, (slope * (d_net + d_gain * earlier), slope * gain))[1]
