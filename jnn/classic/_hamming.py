"""The Hamming network: score each stored pattern, then let the scores compete."""

import dataclasses
import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from jnn.classic._feedback import Settling, report, select, settle, settle_rows
from jnn.classic._layer import Layer, Vector
from jnn.classic._runs import jitted
from jnn.core.activations import relu as poslin
from jnn.core.registry import Saveable, built_in
from jnn.core.settings import Setting, check_number
from jnn.data.bits import Bits
from jnn.data.plain import read_targets
from jnn.data.scaling import Table
from jnn.data.targets import Cells


def hamming_step(a: Vector, inhibition: Setting) -> Float[Array, " patterns"]:
    """Each unit keeps its own output, less ε times the others': a = poslin(a − ε Σ others)."""
    a = jnp.asarray(a)
    return poslin(a - inhibition * (a.sum() - a))


@jitted
def hamming_run(
    layer: Layer,
    p: Vector,
    inhibition: Setting,
    *,
    max_steps: Setting = 1000,
    trajectory: bool = False,
) -> Settling:
    """Compete from the scores `layer(p)`, until only the leader is on.

    Equal leaders would wear each other down for ever, so they end the run as a `tie`.
    """

    def decided(a: Array) -> Array:
        return ((a == a.max()) | (a <= 0)).all()

    def step(a: Array, _: Array) -> Array:
        return hamming_step(a, inhibition)

    end = settle(step, layer(p), max_steps, trajectory, decided=decided)
    tie = (end.output == end.output.max()).sum() > 1
    return end._replace(settled=end.settled & ~tie, tie=tie)


@built_in("Hamming")
@dataclasses.dataclass(frozen=True, eq=False)
class Hamming(Saveable):
    """A Hamming network. `layer` scores a pattern at twice the bits it shares with a probe."""

    layer: Layer
    inhibition: float
    labels: Cells
    bits: Bits = dataclasses.field(repr=False)

    def settle(self, probes: Any, *, trajectory: bool = False) -> Settling:
        """The competition for each probe, with one output for each stored pattern."""
        table, which = self.bits.read(probes)
        # A lead starts at 1 or more, grows by 1 + ε a step, and cannot pass twice the inputs.
        enough = math.ceil(math.log(2 * table.shape[1]) / math.log1p(self.inhibition)) + 1
        network = (self.layer, self.inhibition)
        return select(settle_rows(hamming_run, network, table, enough, trajectory, True), which)

    def predict(self, probes: Any) -> Cells:
        """The label of the pattern nearest to each probe, with a warning if there is a tie."""
        return self.labels[self._winners(probes)]

    def recall(self, probes: Any) -> Table:
        """The pattern nearest to each probe, with a warning if there is a tie."""
        return self.bits.write(np.take(self.layer.weights, self._winners(probes), axis=0))

    def _winners(self, probes: Any) -> Int[np.ndarray, " *rows"]:
        """The highest score always wins, so the competition need not be run."""
        table, which = self.bits.read(probes)
        scores = np.asarray(self.layer.weights) @ table.T
        tie = np.count_nonzero(scores == scores.max(axis=0), axis=0) > 1
        report(Settling(scores, 0, ~tie, np.zeros_like(tie), tie), depth=3)  # pyright: ignore
        return scores.argmax(axis=0)[which]


def hamming(patterns: Any, labels: Any = None, *, inhibition: float | None = None) -> Hamming:
    """Store rows of ±1, or of 0 and 1.

    `labels` name the S patterns, by default 0 to S − 1. `inhibition` is ε, by default 1 / S. It
    must be below 1 / (S − 1), or the winner could be silenced too.
    """
    table, bits = Bits.learn(patterns)
    count, inputs = table.shape
    epsilon = 1 / count if inhibition is None else inhibition
    # Any weaker, and a competition would take millions of steps.
    check_number("inhibition", epsilon, 1e-4 / count, 1 / (count - 1 or 0.5), strict=True)
    names = np.arange(count) if labels is None else read_targets(labels, count).copy()
    return Hamming(Layer(table, inputs), float(epsilon), names, bits)
