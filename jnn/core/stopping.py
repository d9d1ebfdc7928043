"""Stopping rules that the growth loop, the training loop and committees share."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from jnn.core.settings import Setting


class Goal(NamedTuple):
    """When a fit is good enough. The defaults are never met.

    `error` bounds the training error, with each output's part multiplied by `output_scale`.
    `margin` bounds every single output's distance from its target; Fahlman's is 0.4.
    """

    error: Setting = -1.0
    margin: Setting = -1.0
    output_scale: Setting = 1.0

    def reached(
        self, errors: Float[Array, " outputs"], worst_miss: Float[Array, ""]
    ) -> Bool[Array, ""]:
        """Whether either bound is met."""
        return (jnp.sum(errors * self.output_scale) <= self.error) | (worst_miss < self.margin)


def improves(error: Setting, best: Setting) -> Setting:
    """Whether a validation error is lower than the best by enough to justify a larger model."""
    return error < best - 1e-3 * abs(best)
