"""Selection criteria: when a smaller network is the better one. Lower is better."""

from collections.abc import Callable

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Float

from jnn.core.registry import built_in
from jnn.core.settings import Setting, check_choice, check_count

Scalar = Float[Array, ""]


def sbc(sse: Scalar, rows: Scalar, weights: Scalar) -> Scalar:
    """Schwarz's Bayesian criterion."""
    return _misfit(sse, rows) + weights * jnp.log(rows)


def aic(sse: Scalar, rows: Scalar, weights: Scalar) -> Scalar:
    """Akaike's information criterion."""
    return _misfit(sse, rows) + 2 * weights


def cmsep(sse: Scalar, rows: Scalar, weights: Scalar) -> Scalar:
    """The conservative mean squared error of prediction, SSE / (n - 2p).

    Where that divisor falls below 1, the criterion goes on rising with each weight.
    """
    spare = rows - 2 * weights
    return sse * jnp.where(spare >= 1, 1 / spare, 2 - spare)


def _misfit(sse: Scalar, rows: Scalar) -> Scalar:
    return rows * jnp.log(jnp.maximum(sse / rows, 1e-12))  # An exact fit must stay finite.


FROM_TRAINING_ROWS: dict[str, Callable[[Scalar, Scalar, Scalar], Scalar]] = {
    "sbc": sbc,
    "aic": aic,
    "cmsep": cmsep,
}


@built_in("Pruning")
class Pruning(eqx.Module):
    """Remove weights, and stop growing, by a criterion.

    Attributes:
        criterion: "held_out" is the error on the validation rows. "sbc", "aic" and "cmsep" weigh
            the training rows' squared error against the number of weights. None means
            "held_out" if there are validation rows, and otherwise "sbc".
        patience: Growth ends once this many units in a row have not improved the criterion, and
            the best size is kept.
    """

    criterion: str | None = eqx.field(static=True, default=None)
    patience: Setting = 4

    def __check_init__(self) -> None:
        check_choice("criterion", self.criterion, ("held_out", *FROM_TRAINING_ROWS, None))
        check_count("patience", self.patience)

    def chosen(self, validates: bool) -> str:
        """The criterion to use, given whether there are validation rows."""
        if self.criterion == "held_out" and not validates:
            raise ValueError(
                'criterion="held_out" needs validation rows. Hold some out, or choose "sbc", '
                '"aic" or "cmsep".'
            )
        return self.criterion or ("held_out" if validates else "sbc")
