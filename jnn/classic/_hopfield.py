"""The Hopfield network: stored patterns as the minima of an energy."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from jnn.classic._feedback import Settling, report, select, settle, settle_rows
from jnn.classic._hebb import hebb
from jnn.classic._host import aligned, blockwise, in_float64
from jnn.classic._layer import Layer, Vector, vector
from jnn.classic._runs import jitted
from jnn.core.keys import generator
from jnn.core.registry import Saveable, built_in
from jnn.core.settings import Setting, check_choice, check_count
from jnn.data.bits import Bits
from jnn.data.scaling import Table

State = Float[Array, " units"]


def hopfield_energy(layer: Layer, y: Vector) -> Float[Array, ""]:
    """E = −½ yᵀWy − bᵀy."""
    y = vector("y", y, len(layer.weights), layer.weights)
    return -0.5 * jnp.sum(y * (layer.net(y) + (0 if layer.bias is None else layer.bias)))


def hopfield_step(layer: Layer, y: Vector, unit: Setting = None) -> State:
    """y = sign(Wy + b), for one `unit` or for all at once. A net input of 0 changes nothing.

    If W is symmetric with no negative diagonal, a step of one unit never raises the energy.
    """
    y = vector("y", y, len(layer.weights), layer.weights)
    if unit is None:
        return _sign(layer.net(y), y)
    check_count("unit", unit, 0, len(y) - 1)
    neuron = jax.tree.map(lambda part: lax.dynamic_slice_in_dim(part, unit, 1), layer)
    return lax.dynamic_update_slice_in_dim(y, _sign(neuron.net(y), y[unit]), unit, 0)


def _sign(net: Array, held: Array) -> Array:
    return jnp.where(jnp.where(net == 0, held, net) >= 0, 1, -1).astype(net.dtype)


@jitted
def hopfield_run(
    layer: Layer,
    x: Vector,
    order: Int[Array, " units"] | None = None,
    *,
    max_steps: Setting = 1000,
    trajectory: bool = False,
) -> Settling:
    """Run from y(0) = x. A step updates all units at once, or one by one in `order`.

    With an `order`, W must be symmetric.
    """

    def step(y: State, _: Array) -> State:
        return hopfield_step(layer, y) if order is None else _sweep(layer, y, order)

    return settle(step, vector("x", x, len(layer.weights), layer.weights), max_steps, trajectory)


def _sweep(layer: Layer, y: State, order: Int[Array, " units"]) -> State:
    """`hopfield_step` for each unit in turn, with work only for the units that flip."""

    def next_flip(turn: Array, y: State, net: State) -> Array:
        def holds(turn: Array) -> Array:
            unit = order[turn]
            return (turn < len(order)) & (_sign(net[unit], y[unit]) == y[unit])

        return lax.while_loop(holds, lambda turn: turn + 1, turn)

    def flip(carry: tuple[Array, State, State]) -> tuple[Array, State, State]:
        turn, y, net = carry
        unit = order[turn]
        new = _sign(net[unit], y[unit])
        net += (new - y[unit]) * layer.weights[unit]
        y = jnp.where(jnp.arange(len(y)) == unit, new, y)
        return next_flip(turn + 1, y, net), y, net

    net = layer.net(y)
    start = (next_flip(jnp.int32(0), y, net), y, net)
    return lax.while_loop(lambda carry: carry[0] < len(order), flip, start)[1]


_energies = jax.jit(jax.vmap(hopfield_energy, (None, 0)))


@built_in("Hopfield")
@dataclasses.dataclass(frozen=True, eq=False)
class Hopfield(Saveable):
    """A Hopfield memory. Probes and answers are written as its patterns were."""

    layer: Layer
    bits: Bits = dataclasses.field(repr=False)

    @property
    def weights(self) -> Float[np.ndarray, "units units"]:
        """Σ ppᵀ, with a zero diagonal."""
        return np.asarray(self.layer.weights)

    @functools.cached_property
    def _compact(self) -> Layer:
        # Whole numbers are exact in float32 up to 2²⁴, and half the memory is twice the speed.
        weights = self.weights
        exact = np.abs(weights).sum(axis=1).max() < 2**23 and (weights == weights.round()).all()
        weights = weights.astype(np.float32) if exact else weights
        return self.layer.replace(weights=aligned(weights, len(weights)))

    def settle(
        self,
        probes: Any,
        *,
        synchronous: bool = False,
        key: PRNGKeyArray | int | None = None,
        max_steps: int = 1000,
        trajectory: bool = False,
    ) -> Settling:
        """Run from each probe.

        Args:
            probes: Rows, or one row.
            synchronous: Update all units at once, which can fall into a two-cycle. Otherwise a
                step updates each unit in turn, which always settles.
            key: Draws the order of those turns. By default it is first to last.
            max_steps: The most steps.
            trajectory: Keep the state after every step.
        """
        check_choice("synchronous", synchronous, (False, True))
        if synchronous and key is not None:
            raise ValueError("key orders asynchronous updates, so leave it out with synchronous.")
        table, which = self.bits.read(probes)
        units = table.shape[1]
        order = np.arange(units) if key is None else generator(key).permutation(units)
        network = (self._compact, None if synchronous else order)
        result = settle_rows(hopfield_run, network, table, max_steps, trajectory, not synchronous)
        output, path = jax.tree.map(
            lambda y: self.bits.write(y.astype(float)), (result.output, result.trajectory)
        )
        return select(result._replace(output=output, trajectory=path), which)

    def recall(
        self,
        probes: Any,
        *,
        synchronous: bool = False,
        key: PRNGKeyArray | int | None = None,
        max_steps: int = 1000,
    ) -> Table:
        """The state that each probe ends in, with a warning if any did not settle."""
        result = self.settle(probes, synchronous=synchronous, key=key, max_steps=max_steps)
        report(result)
        return np.asarray(result.output)

    @in_float64
    def energy(self, states: Any) -> Float[np.ndarray, " rows"]:
        """The energy of each row."""
        table, which = self.bits.read(states)
        return blockwise(lambda block: _energies(self.layer, block), table, 1024)[which]


def hopfield(patterns: Any) -> Hopfield:
    """Store rows of ±1, or of 0 and 1, by Hebb's rule. N units hold about 0.14 N random ones.

    >>> hopfield([[1, 1, 1, -1, -1, -1]]).recall([1, -1, 1, -1, -1, -1]).tolist()
    [1.0, 1.0, 1.0, -1.0, -1.0, -1.0]
    """
    table, bits = Bits.learn(patterns)
    # Not divided by N: in whole numbers, a net input of 0 is exactly 0.
    weights = hebb(table, table)
    np.fill_diagonal(weights, 0)
    return Hopfield(Layer(weights, None, "hardlims"), bits)
