"""Candidate scores. A score takes the `Residual` and returns a function of one unit's outputs."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jnn.core.linalg import Matrix, Product, diagonal, solved
from jnn.core.registry import built_in


class Residual(NamedTuple):
    """What the network still gets wrong, and what its features already span."""

    error: Float[Array, "outputs rows"]  # The loss's downhill slope, times the row's weight.
    weight: Float[Array, " rows"]  # 0 on padding.
    curvature: Float[Array, " rows"]  # The loss's second derivative, times the row's weight.
    # (width, rows): the features, orthonormal under `curvature` and `ridge`. Use `vector @ basis`.
    basis: Matrix | Product
    ridge: Float[Array, ""]  # The penalty on output weights.
    fan_in: Int[Array, ""]  # The number of features in use, the bias included.


Scorer = Callable[[Float[Array, " rows"]], Float[Array, ""]]
Score = Callable[[Residual], Scorer]


@built_in("covariance")
def covariance(residual: Residual) -> Scorer:
    """Fahlman and Lebiere's S = Σₒ |Σₚ (Vₚ - V̄)(Eₚₒ - Ēₒ)|, over the summed squared error.

    It is also divided by rows times fan-in, which their program does to the learning rate.
    """
    error, weight = residual.error, residual.weight[None, :]
    rows = weight.sum()
    centred = error - weight * error.sum(axis=1, keepdims=True) / rows
    squares = jnp.sum(error * error / jnp.where(weight > 0, weight, 1))
    divisor = jnp.maximum(squares, 1e-20) * rows * residual.fan_in.astype(rows.dtype)
    scaled = Matrix.of(centred.T / divisor)
    return lambda values: jnp.abs(values @ scaled).sum()


@built_in("projected")
def projected(residual: Residual) -> Scorer:
    """The fall in loss that a unit would bring once all output weights were refitted.

    For outputs v, residual r and basis Q, that is (r·v)² / 2(|v|² - |Qv|² + λ): only the part of
    v that the installed features cannot supply counts. Given the outputs of several units, it
    scores them as a team.
    """
    basis, curvature = residual.basis, residual.curvature
    # Drop what the present features could still remove, lest a mere copy of one score for it.
    error = residual.error - curvature[None, :] * (residual.error @ basis.T @ basis)
    error = Matrix.of(error.T)
    # The difference of two large sums is only good to this share of them.
    rounding = 64 * jnp.finfo(curvature.dtype).eps

    def team_score(outputs: Float[Array, "units rows"]) -> Float[Array, ""]:
        values = lax.stop_gradient(outputs)
        weighted = values * curvature[None, :]
        known, products, overlap = weighted @ basis.T, weighted @ values.T, values @ error
        floor = 8 * rounding * diagonal(products) + residual.ridge + 1e-20
        weights = solved(products - known @ known.T + jnp.diag(floor), overlap)
        # At the best output weights, the slope needs only what those leave of the residual.
        left = (
            error.T.array - weights.T @ weighted + curvature[None, :] * (weights.T @ known @ basis)
        )
        return _with_slope(outputs, 0.5 * jnp.vdot(weights, overlap), weights @ left)

    def score(values: Float[Array, "*units rows"]) -> Float[Array, ""]:
        if values.ndim == 2:
            return team_score(values)
        weighted = values * curvature
        known = weighted @ basis.T
        size = jnp.sum(weighted * values)
        new = jnp.maximum(size - jnp.sum(known * known), rounding * size)
        return 0.5 * jnp.sum((values @ error) ** 2) / (new + residual.ridge + 1e-20)

    return score


@jax.custom_vjp
def _with_slope(argument: Array, value: Float[Array, ""], slope: Array) -> Float[Array, ""]:
    return value


_with_slope.defvjp(
    lambda argument, value, slope: (value, slope), lambda slope, scale: (scale * slope, None, None)
)
