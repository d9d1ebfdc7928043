"""Levenberg-Marquardt, plain and with Bayesian regularisation."""

from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from jax import lax
from jax.flatten_util import ravel_pytree
from jax.scipy.linalg import cho_solve
from jaxtyping import Array, Float, PyTree

from jnn.core.linalg import whitening
from jnn.core.registry import built_in
from jnn.core.settings import Setting, check_number
from jnn.optim.solver import Point, Scalar, Solver, Step, Surface

Curvature = Float[Array, "weights weights"]

MAX_WEIGHTS = 10_000  # Each of its few square matrices then takes 400 MB.


@built_in("LevenbergMarquardt")
class LevenbergMarquardt(Solver):
    """The solver behind `lm`. Its state is μ."""

    min_grad: ClassVar[float] = 1e-7

    mu: Setting
    decrease: Setting
    increase: Setting
    mu_max: Setting

    def __check_init__(self) -> None:
        check_number("mu", self.mu, strict=True)
        check_number("decrease", self.decrease, 0, 1, strict=True)
        check_number("increase", self.increase, 1.01)
        check_number("mu_max", self.mu_max, 0, 1e30, strict=True)

    def init(self, weights: PyTree) -> Any:
        """The first μ."""
        flat = ravel_pytree(weights)[0]
        if len(flat) > MAX_WEIGHTS:
            raise ValueError(
                f"Levenberg-Marquardt on {len(flat):,} weights needs about "
                f"{16e-9 * len(flat) ** 2:,.0f} GB; its limit is {MAX_WEIGHTS:,} weights. "
                "Use jnn.optim.scg(), or jnn.optim.adam() with a batch_size."
            )
        return jnp.asarray(self.mu, flat.dtype)

    def step(self, surface: Surface, point: Point, state: Any) -> Step:
        """Solve (JᵀJ + μI) step = -Jᵀe, raising μ until the step lowers the loss."""
        return self.damped_step(surface, point, surface.gauss_newton(point.weights), state, 0.0)

    def damped_step(
        self, surface: Surface, point: Point, curvature: Curvature, mu: Scalar, decay: Setting
    ) -> Step:
        """The step for the summed loss plus `decay`|w|²/2."""
        weights, unravel = ravel_pytree(point.weights)
        gradient = surface.to_sum * ravel_pytree(point.gradient)[0] + decay * weights
        identity = jnp.eye(len(weights), dtype=weights.dtype)

        def attempt(carry: tuple[Array, ...]) -> tuple[Array, ...]:
            mu = carry[0]
            # A singular system factors to NaN, which fails the comparison like any bad step.
            factor = lax.linalg.cholesky(
                curvature + (mu + decay) * identity, symmetrize_input=False
            )
            trial = weights - cho_solve((factor, True), gradient)
            rise = surface.to_sum * (surface(unravel(trial)) - point.loss)
            lower = rise + decay / 2 * (trial @ trial - weights @ weights) < 0
            mu = jnp.maximum(mu * jnp.where(lower, self.decrease, self.increase), 1e-20)
            return mu, lower, jnp.where(lower, trial, weights)

        mu, lower, weights = lax.while_loop(
            lambda carry: ~carry[1] & (carry[0] <= self.mu_max),
            attempt,
            (mu, jnp.bool(False), weights),
        )
        return Step(unravel(weights), mu, ~lower)

    def report(self, state: Any) -> dict[str, Scalar]:
        """μ."""
        return {"mu": state}


class BayesianState(NamedTuple):
    """μ, the weight decay α/β, and the effective number of weights γ (NaN before any step)."""

    mu: Scalar
    decay: Scalar
    effective: Scalar


@built_in("BayesianRegularisation")
class BayesianRegularisation(LevenbergMarquardt):
    """The solver behind `br`."""

    stops_early: ClassVar[bool] = False

    def init(self, weights: PyTree) -> BayesianState:
        """Start with little decay: the evidence means nothing until the weights fit."""
        mu = super().init(weights)
        return BayesianState(mu, jnp.full_like(mu, 0.01), jnp.full_like(mu, jnp.nan))

    def step(self, surface: Surface, point: Point, state: BayesianState) -> Step:
        """Re-estimate the decay from the evidence, then take a damped step."""
        curvature, weights = surface.gauss_newton(point.weights), ravel_pytree(point.weights)[0]
        factor = whitening(curvature + state.decay * jnp.eye(len(weights), dtype=weights.dtype))
        effective = jnp.vdot(factor @ curvature, factor)  # The trace of (JᵀJ + decay)⁻¹ JᵀJ.
        noise = 1.0
        if surface.measurements is not None:
            spare = jnp.maximum(surface.measurements - effective, 1)
            noise = 2 * surface.to_sum * point.loss / spare
        estimate = noise * effective / jnp.maximum(weights @ weights, 1e-12)
        # Early errors are misfit, not noise. Believed at once, they would flatten the network.
        decay = jnp.clip(estimate, 1e-12, 2 * state.decay)
        weights, mu, stuck = self.damped_step(surface, point, curvature, state.mu, decay)
        return Step(weights, BayesianState(mu, decay, effective), stuck)

    def report(self, state: BayesianState) -> dict[str, Scalar]:
        """μ, the decay and γ."""
        return {"mu": state.mu, "decay": state.decay, "effective_weights": state.effective}


def lm(
    mu: Setting = 1e-3, decrease: Setting = 0.1, increase: Setting = 10.0, mu_max: Setting = 1e10
) -> LevenbergMarquardt:
    """Levenberg-Marquardt, MATLAB's `trainlm`: the fastest solver up to several hundred weights.

    Each epoch solves (JᵀJ + μI) step = -Jᵀe. A step that fails multiplies μ by `increase` and is
    tried again, up to `mu_max`; one that lowers the loss multiplies it by `decrease`. For
    cross-entropy, JᵀJ is the Gauss-Newton matrix of that loss.

    Hagan and Menhaj, "Training feedforward networks with the Marquardt algorithm", 1994.
    """
    return LevenbergMarquardt(mu, decrease, increase, mu_max)


def br(
    mu: Setting = 5e-3, decrease: Setting = 0.1, increase: Setting = 10.0, mu_max: Setting = 1e10
) -> BayesianRegularisation:
    """`lm` with a weight decay that the evidence sets: `trainbr`. It needs no validation rows.

    With n errors and γ = trace((JᵀJ + decay)⁻¹ JᵀJ) effective weights, each epoch sets the decay
    to γ/|w|² · SSE/(n - γ), but at most doubles it. The history holds γ as `effective_weights`.

    Foresee and Hagan, "Gauss-Newton approximation to Bayesian learning", 1997.
    """
    return BayesianRegularisation(mu, decrease, increase, mu_max)
