"""Optax transformations that are also pytrees of their settings."""

from abc import abstractmethod
from typing import Any

import equinox as eqx
import optax
from jax.tree_util import Partial
from jaxtyping import PyTree

from jnn.core.registry import built_in

built_in("GradientTransformation")(optax.GradientTransformation)


class Rule(eqx.Module):
    """An update rule whose numbers are leaves, so that new settings do not recompile."""

    @abstractmethod
    def init(self, params: PyTree) -> Any:
        """The state before the first step."""

    @abstractmethod
    def update(self, updates: PyTree, state: Any, params: PyTree = None) -> tuple[PyTree, Any]:
        """The step to add to the weights, given their gradient, and the next state."""

    def transformation(self) -> optax.GradientTransformation:
        """This rule as Optax knows it. A module's bound methods are pytrees too."""
        return optax.GradientTransformation(self.init, self.update)


def as_pytree(optimizer: optax.GradientTransformation) -> optax.GradientTransformation:
    """Let any Optax optimiser pass through `jit`. A raw one is static: each new one compiles."""
    if not isinstance(optimizer, optax.GradientTransformation):
        raise ValueError(
            f"Expected an Optax optimiser such as jnn.optim.rprop(), not {optimizer!r}."
        )
    if isinstance(optimizer.update, eqx.Module | Partial):
        return optimizer
    return type(optimizer)(Partial(optimizer.init), Partial(optimizer.update))
