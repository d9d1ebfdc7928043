"""The recurrent layer: start from y(0) = x, and feed the output back until it settles."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jnn.classic._host import blockwise, check_trajectory, in_float64, warn
from jnn.classic._layer import Layer, Vector, vector
from jnn.classic._one_loop import OneLoop
from jnn.classic._runs import either, jitted, prepended
from jnn.core.activations import Activation
from jnn.core.registry import Saveable, built_in
from jnn.core.settings import Setting, check_choice, check_count, check_number
from jnn.data.plain import read_rows, unnamed
from jnn.data.scaling import Table


class Settling(NamedTuple):
    """Where a feedback network ended, and why. With none of the three flags, it never settled.

    Entry t of `trajectory` is y(t); past `steps` it repeats the output.
    """

    output: Float[Array, "*rows units"]
    steps: Int[Array, "*rows"]
    settled: Bool[Array, "*rows"]
    cycle: Bool[Array, "*rows"]  # It alternates between two states.
    tie: Bool[Array, "*rows"]  # Of a Hamming network.
    trajectory: Float[Array, "*rows time units"] | None = None


def settle(
    step: Callable[[Array, Array], Array],
    y: Float[Array, " units"],
    max_steps: Setting,
    trajectory: bool,
    tolerance: Setting = 0.0,
    decided: Callable[[Array], Array] | None = None,
) -> Settling:
    """Repeat y = step(y, t) until y stops changing or is `decided`, alternates, or overflows."""
    size, no = jnp.abs(y).max(), jnp.array(False)

    def running(carry: tuple[Settling, Array]) -> Array:
        now = carry[0]
        return ~now.settled & ~now.cycle & (now.steps < max_steps) & jnp.isfinite(now.output).all()

    def advance(carry: tuple[Settling, Array]) -> tuple[Settling, Array]:
        now, before = carry
        new = step(now.output, now.steps).astype(y.dtype)
        change = jnp.abs(new - now.output).max()
        still = change <= tolerance * jnp.maximum(size, jnp.abs(now.output).max())
        settled = still if decided is None else decided(new)
        # Relative to the swing, or an oscillation that is dying away would pass for a cycle.
        cycle = (
            ~settled & jnp.isfinite(change) & (jnp.abs(new - before).max() <= tolerance * change)
        )
        return Settling(new, now.steps + 1, settled, cycle, no), now.output

    first = Settling(y, jnp.int32(0), no if decided is None else decided(y), no, no), y
    if not trajectory:
        return lax.while_loop(running, advance, first)[0]

    def record(carry: tuple[Settling, Array], _: None) -> tuple[tuple[Settling, Array], Array]:
        carry = either(running(carry), advance(carry), carry)
        return carry, carry[0].output

    (last, _), states = lax.scan(record, first, length=max_steps)
    return last._replace(trajectory=prepended(y, states))


@jitted
def recurrent_run(
    layer: Layer,
    x: Vector,
    tolerance: Setting = 1e-6,
    *,
    max_steps: Setting = 1000,
    trajectory: bool = False,
) -> Settling:
    """y(t + 1) = f(W y(t) + b), from y(0) = x. The one-step update is the layer itself.

    It has settled when no output changes by more than `tolerance` of the largest, or of x's.
    """
    y = vector("x", x, len(layer.weights), layer.weights)
    return settle(lambda y, _: layer(y), y, max_steps, trajectory, tolerance)


@OneLoop
def _each(static: Any, network: tuple[Any, ...], max_steps: Setting, x: Array) -> Settling:
    run, serial, length = static

    def one(row: Array) -> Settling:
        steps = length or max_steps
        return run(network[0], row, *network[1:], max_steps=steps, trajectory=length > 0)

    return lax.map(one, x) if serial else jax.vmap(one)(x)


@in_float64
def settle_rows(
    run: Callable[..., Settling],
    network: tuple[Any, ...],
    x: Table,
    max_steps: int,
    trajectory: bool,
    serial: bool = False,
) -> Any:
    """`run(network[0], row, *network[1:])` for each row: together, or if `serial` one by one."""
    check_count("max_steps", max_steps)
    check_choice("trajectory", trajectory, (False, True))

    def results(length: int) -> Any:
        each = partial(_each, (run, serial, length), network, int(max_steps), fuse=serial)
        return blockwise(each, x, 16 if serial and x.shape[1] > 128 else 64)

    result = results(0)
    if not trajectory:
        return result
    # Run again, now that the length is known: `max_steps` is usually far more.
    longest = int(result.steps.max(initial=1))
    length = 1 << (longest - 1).bit_length()
    check_trajectory(result.output.nbytes * length, "max_steps")
    return result._replace(trajectory=results(length).trajectory[:, : longest + 1])


def select(result: Settling, which: Any) -> Any:
    """The rows `which` of every part."""
    return jax.tree.map(lambda part: part[which], result)


def report(result: Settling, depth: int = 2) -> None:
    """Warn of the rows that did not settle, for the methods that return only outputs."""
    for problem, rows in {
        "ended in a tie, and got the first of the tied patterns": result.tie,
        "fell into a two-cycle": result.cycle,
        "overflowed or reached max_steps": ~(result.settled | result.cycle | result.tie),
    }.items():
        if rows.any():
            warn(
                f"{rows.sum():,} of {rows.size:,} rows {problem}; the first is row "
                f"{rows.argmax()}. settle() tells which.",
                depth,
            )


@built_in("RecurrentLayer")
@dataclasses.dataclass(frozen=True, eq=False)
class Recurrent(Saveable):
    """A layer whose output is its next input."""

    layer: Layer

    def settle(
        self, x: Any, *, max_steps: int = 1000, tolerance: float = 1e-6, trajectory: bool = False
    ) -> Settling:
        """Run from each row of `x`; see `recurrent_run`."""
        check_number("tolerance", tolerance, 0, 0.5)
        table, which = read_rows(unnamed(len(self.layer.weights)), x)
        network = (self.layer, float(tolerance))
        return select(settle_rows(recurrent_run, network, table, max_steps, trajectory), which)

    def recall(self, x: Any, *, max_steps: int = 1000, tolerance: float = 1e-6) -> Table:
        """The last outputs, with a warning if any did not settle."""
        result = self.settle(x, max_steps=max_steps, tolerance=tolerance)
        report(result)
        return np.asarray(result.output)


def recurrent(
    weights: Any,
    bias: Vector = None,
    transfer: str | Activation = "satlins",
    *,
    self_feedback: bool = True,
) -> Recurrent:
    """A recurrent layer with given weights. Without `self_feedback`, their diagonal is zeroed."""
    check_choice("self_feedback", self_feedback, (False, True))
    layer = Layer(weights, bias, transfer)
    units, inputs = layer.weights.shape
    if units != inputs:
        raise ValueError(f"weights must be square to feed back, but has shape {(units, inputs)}.")
    if not self_feedback:
        layer = layer.replace(weights=layer.weights * (1 - np.eye(units)))
    return Recurrent(layer)
