"""Gradient descent: plain, with momentum, with an adaptive rate, and Adam."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import PyTree

from jnn.core.registry import built_in
from jnn.core.settings import Setting, check_number
from jnn.optim.rule import Rule
from jnn.optim.solver import Point, Scalar, Solver, Step, Surface


def _momentum_step(previous: PyTree, gradient: PyTree, rate: Setting, momentum: Setting) -> PyTree:
    return jax.tree.map(lambda d, g: momentum * d - rate * (1 - momentum) * g, previous, gradient)


@built_in("Momentum")
class Momentum(Rule):
    """The rule behind `gd` and `gdm`. Its state is the previous step."""

    learning_rate: Setting
    momentum: Setting

    def init(self, params: PyTree) -> PyTree:
        """At rest."""
        return optax.tree.zeros_like(params)

    def update(
        self, updates: PyTree, state: PyTree, params: PyTree = None
    ) -> tuple[PyTree, PyTree]:
        """Blend the previous step with a step downhill."""
        step = _momentum_step(state, updates, self.learning_rate, self.momentum)
        return step, step


def gd(learning_rate: Setting = 0.01) -> optax.GradientTransformation:
    """Gradient descent, MATLAB's `traingd`: step = -learning_rate · gradient."""
    return gdm(learning_rate, 0.0)


def gdm(learning_rate: Setting = 0.01, momentum: Setting = 0.9) -> optax.GradientTransformation:
    """`traingdm`: step = momentum · previous step - learning_rate (1 - momentum) · gradient."""
    _check(learning_rate, momentum)
    return Momentum(learning_rate, momentum).transformation()


@built_in("Adam")
class Adam(Rule):
    """The rule behind `adam`."""

    learning_rate: Setting

    def init(self, params: PyTree) -> Any:
        """Optax's state."""
        return optax.adam(self.learning_rate).init(params)

    def update(self, updates: PyTree, state: Any, params: PyTree = None) -> tuple[PyTree, Any]:
        """Optax's update."""
        return optax.adam(self.learning_rate).update(updates, state)


def adam(learning_rate: Setting = 1e-3) -> optax.GradientTransformation:
    """`optax.adam` as a pytree: it saves with a fit, and a new one does not recompile."""
    check_number("learning_rate", learning_rate, strict=True)
    return Adam(learning_rate).transformation()


class AdaptiveRateState(NamedTuple):
    """The present rate, and the previous step."""

    rate: Scalar
    step: PyTree


@built_in("AdaptiveRate")
class AdaptiveRate(Solver):
    """The solver behind `gdx`."""

    min_grad: ClassVar[float] = 1e-5

    learning_rate: Setting
    momentum: Setting
    increase: Setting
    decrease: Setting
    max_rise: Setting

    def init(self, weights: PyTree) -> AdaptiveRateState:
        """At rest, at the first rate."""
        rate = jnp.asarray(self.learning_rate, optax.tree.dtype(weights))
        return AdaptiveRateState(rate, optax.tree.zeros_like(weights))

    def step(self, surface: Surface, point: Point, state: AdaptiveRateState) -> Step:
        """Try a step, and judge the rate by it."""
        step = _momentum_step(state.step, point.gradient, state.rate, self.momentum)
        loss = surface(optax.apply_updates(point.weights, step))
        taken = loss <= self.max_rise * point.loss
        factor = jnp.where(taken, jnp.where(loss < point.loss, self.increase, 1), self.decrease)
        step = optax.tree.where(taken, step, optax.tree.zeros_like(step))
        state = AdaptiveRateState(state.rate * factor, step)
        return Step(optax.apply_updates(point.weights, step), state)

    def report(self, state: AdaptiveRateState) -> dict[str, Scalar]:
        """The rate."""
        return {"learning_rate": state.rate}


def gdx(
    learning_rate: Setting = 0.01,
    momentum: Setting = 0.9,
    increase: Setting = 1.05,
    decrease: Setting = 0.7,
    max_rise: Setting = 1.04,
) -> AdaptiveRate:
    """`gdm` with an adaptive rate: `traingdx`, or with `momentum=0.0`, `traingda`.

    A step that lowers the loss multiplies the rate by `increase`. One that takes the loss above
    `max_rise` times its value is undone, momentum and all, and multiplies the rate by `decrease`.
    """
    _check(learning_rate, momentum)
    check_number("increase", increase, 1)
    check_number("decrease", decrease, 0, 1, strict=True)
    check_number("max_rise", max_rise, 1)
    return AdaptiveRate(learning_rate, momentum, increase, decrease, max_rise)


def _check(learning_rate: Setting, momentum: Setting) -> None:
    check_number("learning_rate", learning_rate, strict=True)
    check_number("momentum", momentum, 0, 0.9999)
