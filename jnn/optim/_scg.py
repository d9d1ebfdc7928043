"""Scaled conjugate gradient (Møller 1993)."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, Bool, Float, Int, PyTree

from jnn.core.registry import built_in
from jnn.core.settings import Setting, check_number
from jnn.optim.solver import Point, Scalar, Solver, Step, Surface

Vector = Float[Array, " weights"]


class ScgState(NamedTuple):
    """What the last epoch left: Møller's p, r, μ = p·r and λ."""

    direction: Vector
    downhill: Vector
    slope: Scalar
    damping: Scalar
    moved: Bool[Array, ""]
    moves: Int[Array, ""]


@built_in("ScaledConjugateGradient")
class ScaledConjugateGradient(Solver):
    """The solver behind `scg`."""

    damping: Setting

    def init(self, weights: PyTree) -> ScgState:
        """The first direction is straight downhill."""
        zero = jnp.zeros_like(ravel_pytree(weights)[0])
        damping = jnp.asarray(self.damping, zero.dtype)
        return ScgState(zero, zero, jnp.ones_like(damping), damping, jnp.bool(True), jnp.int32(0))

    def step(self, surface: Surface, point: Point, state: ScgState) -> Step:
        """Step to the minimum of a damped parabola along a conjugate direction."""
        weights, unravel = ravel_pytree(point.weights)
        downhill = -ravel_pytree(point.gradient)[0]
        beta = downhill @ (downhill - state.downhill) / state.slope
        restart = (state.moves % len(weights) == 0) | ~jnp.isfinite(beta)
        conjugate = jnp.where(restart, downhill, downhill + beta * state.direction)
        direction = jnp.where(state.moved, conjugate, state.direction)
        slope, length = direction @ downhill, direction @ direction

        _, bend = jax.jvp(jax.grad(lambda w: surface(unravel(w))), (weights,), (direction,))
        curvature = direction @ bend
        # Where the loss curves down, damp enough to mirror the parabola.
        concave = curvature + state.damping * length <= 0
        damping = jnp.where(concave, -2 * curvature / length, state.damping)
        curvature += damping * length

        trial = weights + slope / curvature * direction
        fall = point.loss - surface(unravel(trial))
        trust = jnp.nan_to_num(2 * curvature * fall / slope**2, nan=-1, neginf=-1)
        damping = jnp.where(trust >= 0.75, damping / 4, damping)
        damping = jnp.where(trust < 0.25, damping + curvature * (1 - trust) / length, damping)
        moved = trust >= 0
        state = ScgState(direction, downhill, slope, damping, moved, state.moves + moved)
        return Step(unravel(jnp.where(moved, trial, weights)), state, ~(damping < 1e20))

    def report(self, state: ScgState) -> dict[str, Scalar]:
        """λ."""
        return {"damping": state.damping}


def scg(damping: Setting = 5e-7) -> ScaledConjugateGradient:
    """Scaled conjugate gradient, MATLAB's `trainscg`. Its memory is linear in the weights.

    `damping` is the first λ. The curvature along a direction is exact, so there is no `sigma`:
    the paper's finite difference would be mostly rounding error in float32.

    Møller, "A scaled conjugate gradient algorithm for fast supervised learning", 1993.
    """
    check_number("damping", damping, strict=True)
    return ScaledConjugateGradient(damping)
