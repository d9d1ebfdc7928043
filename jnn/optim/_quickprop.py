"""Quickprop (Fahlman 1988)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PyTree

from jnn.core.registry import built_in
from jnn.core.settings import Setting, check_number
from jnn.optim.rule import Rule


class QuickpropState(NamedTuple):
    """Each weight's previous slope and previous step."""

    slope: PyTree
    step: PyTree


@built_in("Quickprop")
class Quickprop(Rule):
    """The rule behind `quickprop`."""

    learning_rate: Setting
    max_growth: Setting
    decay: Setting | None

    def init(self, params: PyTree) -> QuickpropState:
        """No slope and no step yet."""
        return QuickpropState(optax.tree.zeros_like(params), optax.tree.zeros_like(params))

    def update(
        self, updates: PyTree, state: QuickpropState, params: PyTree = None
    ) -> tuple[PyTree, QuickpropState]:
        """Jump to the minimum of each weight's own parabola."""
        slope = updates
        if self.decay is not None:
            if params is None:
                raise ValueError("quickprop with decay needs the weights: pass them to update().")
            slope = optax.tree.add_scale(updates, self.decay, params)
        step = jax.tree.map(self._step, slope, state.slope, state.step)
        return step, QuickpropState(slope, step)

    def _step(
        self, slope: Float[Array, "..."], previous: Float[Array, "..."], last: Float[Array, "..."]
    ) -> Float[Array, "..."]:
        heading, growth = jnp.sign(last), self.max_growth
        too_far = heading * slope <= heading * previous * (growth / (1 + growth))
        change = previous - slope
        parabola = last * slope / jnp.where(change == 0, jnp.inf, change)
        still_downhill = (last == 0) | (heading * slope < 0)
        descent = jnp.where(still_downhill, -self.learning_rate * slope, 0)
        return jnp.where(too_far, growth * last, parabola) + descent


def quickprop(
    learning_rate: Setting = 0.35, max_growth: Setting = 2.0, decay: Setting | None = None
) -> optax.GradientTransformation:
    """Quickprop, for full-batch gradients of a mean loss.

    With slope s (the gradient plus `decay` times the weight), previous slope p and previous step
    d, a weight moves by d·s / (p - s), but by no more than `max_growth` times d. On the first
    step, and while the slope still points the way of d, -`learning_rate`·s is added.

    >>> optimizer = quickprop(0.1)
    >>> step, state = optimizer.update(jnp.array(2.0), optimizer.init(jnp.array(1.0)))
    >>> print(step)
    -0.2

    Fahlman, "An empirical study of learning speed in back-propagation networks", 1988.
    """
    check_number("learning_rate", learning_rate, strict=True)
    check_number("max_growth", max_growth, strict=True)
    if decay is not None:
        check_number("decay", decay)
    return Quickprop(learning_rate, max_growth, decay).transformation()
