"""Resilient backpropagation, in the iRprop- form (Igel and Hüsken 2000)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Float, PyTree

from jnn.core.registry import built_in
from jnn.core.settings import Setting, check_number
from jnn.optim.rule import Rule


class RpropState(NamedTuple):
    """Each weight's step size, and the sign of the slope it last followed (0 after a turn)."""

    size: PyTree
    sign: PyTree


@built_in("Rprop")
class Rprop(Rule):
    """The rule behind `rprop`."""

    first_step: Setting
    increase: Setting
    decrease: Setting
    min_step: Setting
    max_step: Setting

    def init(self, params: PyTree) -> RpropState:
        """Every weight starts with the same step size."""
        size = optax.tree.full_like(params, self.first_step)
        return RpropState(size, optax.tree.zeros_like(params))

    def update(
        self, updates: PyTree, state: RpropState, params: PyTree = None
    ) -> tuple[PyTree, RpropState]:
        """Step against the slope's sign, or rest for one update where the sign has turned."""
        size = jax.tree.map(self._resize, updates, state.sign, state.size)
        sign = jax.tree.map(lambda g, s: jnp.where(g * s < 0, 0, jnp.sign(g)), updates, state.sign)
        return jax.tree.map(lambda sign, size: -sign * size, sign, size), RpropState(size, sign)

    def _resize(
        self, slope: Float[Array, "..."], sign: Float[Array, "..."], size: Float[Array, "..."]
    ) -> Float[Array, "..."]:
        grown = jnp.minimum(size * self.increase, self.max_step)
        shrunk = jnp.maximum(size * self.decrease, self.min_step)
        return jnp.where(slope * sign > 0, grown, jnp.where(slope * sign < 0, shrunk, size))


def rprop(
    first_step: Setting = 0.07,
    increase: Setting = 1.2,
    decrease: Setting = 0.5,
    min_step: Setting = 1e-9,
    max_step: Setting = 50.0,
) -> optax.GradientTransformation:
    """iRprop-, for full-batch gradients. Only the gradient's sign is used.

    A weight's step grows by `increase` while its slope keeps its sign. When the sign turns, the
    step shrinks by `decrease` and the weight rests for one update. `optax.rprop` differs: it
    applies each step one update late.

    >>> optimizer = rprop(0.1)
    >>> step, state = optimizer.update(jnp.array(5.0), optimizer.init(jnp.array(1.0)))
    >>> print(step)
    -0.1

    Igel and Hüsken, "Improving the Rprop learning algorithm", 2000.
    """
    check_number("first_step", first_step, strict=True)
    check_number("increase", increase, 1)
    check_number("decrease", decrease, 0, 1, strict=True)
    check_number("min_step", min_step)
    check_number("max_step", max_step, strict=True)
    return Rprop(first_step, increase, decrease, min_step, max_step).transformation()
