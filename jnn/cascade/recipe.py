"""A recipe: the parts that the growth loop is made of."""

import dataclasses
from typing import Any

import equinox as eqx

from jnn.cascade.criteria import Pruning
from jnn.cascade.outputs import OutputFit
from jnn.cascade.scores import Score, projected
from jnn.cascade.units import Units
from jnn.core.activations import WITHOUT_GRADIENT, Activation, as_activations, name_of
from jnn.core.registry import built_in
from jnn.core.settings import Setting
from jnn.optim.search import Gradient, Search


@built_in("Variety")
class Variety(eqx.Module):
    """How `jnn.grow` adapts a recipe for a committee with held-out rows, on a table.

    The members grow in teams, with `activations` added to the pool, and with this `relevance` and
    `damping` (see `Units`). With `ramps`, half of them also see piecewise-linear ramps of the
    inputs, and the held-out rows decide how much each half counts.
    """

    activations: tuple[Activation, ...] = eqx.field(
        static=True, converter=as_activations, default=()
    )
    ramps: bool = eqx.field(static=True, default=True)
    relevance: Setting = 0.7
    damping: Setting = 1500.0


@built_in("Recipe")
class Recipe(eqx.Module):
    """How to grow a cascade. The parts combine freely.

    Its numbers are pytree leaves: changing one does not recompile, and `vmap` can range over it.
    """

    units: Units
    score: Score = eqx.field(static=True)
    search: Search
    outputs: OutputFit
    pruning: Pruning | None = None
    variety: Variety | None = None

    def __check_init__(self) -> None:
        for name, kind in {"units": Units, "search": Search, "outputs": OutputFit}.items():
            if not isinstance(getattr(self, name), kind):
                raise ValueError(f"{name} must be a {kind.__name__}, not {getattr(self, name)!r}.")
        if not isinstance(self.pruning, Pruning | None):
            raise ValueError(f"pruning must be a Pruning or None, not {self.pruning!r}.")
        if not callable(self.score):
            raise ValueError(f"score must be a function of the residual, not {self.score!r}.")
        kinds = len(self.units.activations) * (2 if self.units.siblings else 1)
        if self.search.size < kinds:
            raise ValueError(
                f"A pool of {self.search.size} cannot hold {kinds} kinds of candidate. "
                "Enlarge the pool, use fewer activations, or pass siblings=False."
            )
        if self.units.team and (self.units.siblings or not self.suits_teams):
            raise ValueError(
                "team=True needs the projected score and a Gradient search, and neither pruning "
                "nor siblings."
            )
        if isinstance(self.search, Gradient):
            for activation in WITHOUT_GRADIENT.intersection(self.units.activations):
                raise ValueError(
                    f"{name_of(activation)} units have no gradient to follow. "
                    "Train them with jnn.cascade.genetic(activations=...)."
                )

    @property
    def suits_teams(self) -> bool:
        """Whether the other parts allow a pool to be trained and installed whole."""
        gradient = isinstance(self.search, Gradient)
        return gradient and self.score is projected and self.pruning is None

    @property
    def stride(self) -> int:
        """The units that a round adds."""
        return self.search.size if self.units.team else 1

    def replace(self, **parts: Any) -> "Recipe":
        """A copy with some parts changed."""
        return dataclasses.replace(self, **parts)
