"""The named recipes."""

import dataclasses
from collections.abc import Callable
from typing import Literal

from jnn.cascade.criteria import Pruning
from jnn.cascade.outputs import Direct, Searched
from jnn.cascade.recipe import Recipe, Variety
from jnn.cascade.scores import covariance, projected
from jnn.cascade.units import Units
from jnn.core.activations import Activations
from jnn.core.settings import Setting, check_choice, check_count
from jnn.optim import Genetic, Gradient, Polished, quickprop, rprop


def default(
    activations: Activations | None = None,
    *,
    pool: int = 8,
    epochs: Setting = 20,
    ridge: Setting = 10.0,
    decay: Setting = 0.5,
    siblings: bool = True,
) -> Recipe:
    """The best recipe we know: the projected score, iRprop- and direct output fits.

    Its units are tanh unless `activations` says otherwise. In a committee it takes its `Variety`,
    which adds smooth ReLU units to those.
    """
    check_count("pool", pool)
    return Recipe(
        # A recurrent unit latches only once its feedback is above 1, so some start there.
        units=Units(
            "tanh" if activations is None else activations,
            spread=0.3,
            whiten=True,
            decay=decay,
            siblings=siblings,
            feedback_spread=3.0,
        ),
        score=projected,
        search=Gradient(rprop(0.1), pool, epochs, patience=8, threshold=0.03),
        outputs=Direct(ridge),
        variety=Variety("smooth_relu" if activations is None and pool > 1 else ()),
    )


def outright() -> Recipe:
    """`default()` for getting every row of a table right: bolder candidates, in fewer epochs.

    Timid starts keep units smooth, which helps on noisy rows. On parity they find no slope at all.
    """
    base = default()
    return base.replace(
        units=dataclasses.replace(base.units, spread=1.0), search=Gradient(rprop(0.5), epochs=12)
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
        outputs=Searched(
            Gradient(quickprop(1.0), 1, epochs, patience=12, threshold=0.01), flat_spot=0.1
        ),
    )


def pruned(
    base: Recipe | None = None, *, criterion: str | None = None, patience: Setting = 4
) -> Recipe:
    """`base`, by default `default()`, with weights removed and growth ended by a criterion.

    See `Pruning` for the settings.
    """
    return _checked(base, default).replace(pruning=Pruning(criterion, patience))


def recurrent(base: Recipe | None = None, *, delay: int = 1) -> Recipe:
    """`base`, by default `default()`, with units that also receive their own earlier output.

    Fahlman, "The recurrent cascade-correlation architecture", 1991.
    """
    check_count("delay", delay)
    base = _checked(base, default)
    return base.replace(units=dataclasses.replace(base.units, delay=delay))


def genetic(
    base: Recipe | None = None,
    *,
    activations: Activations | None = None,
    population: int = 100,
    generations: Setting = 500,
    mutation: Setting = 0.5,
    outputs: Literal["genetic", "direct"] = "genetic",
    polish: bool = False,
) -> Recipe:
    """`base`, by default `classic()`, with a genetic algorithm in both phases, after Potter.

    Args:
        base: The recipe whose units, score and pruning are kept.
        activations: Other activations for the units. They need no gradient, so "step" works.
        population: Half of it holds candidates' input weights, and half output weights.
        generations: The most that a phase may take.
        mutation: The chance that a child has one of its weights changed.
        outputs: "direct" evolves only the candidates, and fits the outputs by Newton's method.
        polish: Let the fittest genomes of each phase climb their gradient as well.
    """
    check_count("population", population, 4)
    check_choice("outputs", outputs, ("genetic", "direct"))
    check_choice("polish", polish, (True, False))
    base = _checked(base, classic)
    units = base.units
    if activations is not None:
        units = dataclasses.replace(units, activations=activations)

    def search(size: int, climbers: int) -> Genetic | Polished:
        evolution = Genetic(size, generations, mutation)
        climb = Gradient(rprop(), min(climbers, size))
        return Polished(evolution, climb) if polish else evolution  # pyright: ignore

    direct = base.outputs if isinstance(base.outputs, Direct) else Direct()
    return base.replace(
        units=units,
        search=search(population - population // 2, 8),
        outputs=direct if outputs == "direct" else Searched(search(population // 2, 1)),
    )


def _checked(base: Recipe | None, fallback: Callable[[], Recipe]) -> Recipe:
    if not isinstance(base, Recipe | None):
        raise ValueError(f"base must be a Recipe, such as jnn.cascade.classic(), not {base!r}.")
    return fallback() if base is None else base
