"""A recipe: the parts that the growth loop is made of."""

import dataclasses
from typing import Any

import equinox as eqx

from jnn.cascade.criteria import Pruning
from jnn.cascade.outputs import OutputFit
from jnn.cascade.scores import Score
from jnn.cascade.units import Units
from jnn.core.activations import WITHOUT_GRADIENT, name_of
from jnn.core.registry import built_in
from jnn.optim.search import Gradient, Search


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
        if isinstance(self.search, Gradient):
            for activation in WITHOUT_GRADIENT.intersection(self.units.activations):
                raise ValueError(
                    f"{name_of(activation)} units have no gradient to follow. "
                    "Train them with jnn.cascade.genetic(activations=...)."
                )

    def replace(self, **parts: Any) -> "Recipe":
        """A copy with some parts changed."""
        return dataclasses.replace(self, **parts)
