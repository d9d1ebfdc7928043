"""The named recipes."""

from jnn.cascade.outputs import Direct, Searched
from jnn.cascade.recipe import Recipe
from jnn.cascade.scores import covariance, projected
from jnn.cascade.units import Activations, Units
from jnn.core.settings import Setting, check_count
from jnn.optim import Gradient, quickprop, rprop


def default(
    activations: Activations = "tanh",
    *,
    pool: int = 8,
    epochs: Setting = 20,
    ridge: Setting = 10.0,
    decay: Setting = 0.5,
    siblings: bool = True,
) -> Recipe:
    """The best recipe we know: the projected score, iRprop- and direct output fits."""
    check_count("pool", pool)
    return Recipe(
        units=Units(activations, spread=0.3, whiten=True, decay=decay, siblings=siblings),
        score=projected,
        search=Gradient(rprop(0.1), pool, epochs, patience=8, threshold=0.03),
        outputs=Direct(ridge),
    )


def classic(
    activations: Activations = "symmetric_sigmoid",
    *,
    pool: int = 8,
    epochs: Setting = 100,
    siblings: bool = False,
) -> Recipe:
    """Fahlman and Lebiere's algorithm: the covariance score, and quickprop in both phases.

    The learning rates and patience are those of their two-spirals runs.
    """
    check_count("pool", pool)
    return Recipe(
        units=Units(activations, siblings=siblings),
        score=covariance,
        search=Gradient(quickprop(100.0), pool, epochs, patience=8, threshold=0.03),
        outputs=Searched(Gradient(quickprop(1.0), 1, epochs, patience=12, threshold=0.01)),
    )
