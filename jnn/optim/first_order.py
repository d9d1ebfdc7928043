"""Any Optax optimiser as a solver."""

from typing import Any, ClassVar

import optax
from jaxtyping import PyTree

from jnn.core.registry import built_in
from jnn.optim.rule import as_pytree
from jnn.optim.solver import Point, Solver, Step, Surface


@built_in("FirstOrder")
class FirstOrder(Solver):
    """One update for each batch. Line searches, as in `optax.lbfgs`, get the loss they ask for."""

    min_grad: ClassVar[float] = 1e-7

    optimizer: optax.GradientTransformation

    def __init__(self, optimizer: optax.GradientTransformation) -> None:
        self.optimizer = as_pytree(optimizer)

    def init(self, weights: PyTree) -> Any:
        """The optimiser's own state."""
        return self.optimizer.init(weights)

    def step(self, surface: Surface, point: Point, state: Any) -> Step:
        """Apply the optimiser's update."""
        weights, loss, gradient = point
        updates, state = optax.with_extra_args_support(self.optimizer).update(
            gradient, state, weights, value=loss, grad=gradient, value_fn=lambda w: surface(w)
        )
        return Step(optax.apply_updates(weights, updates), state)


def as_solver(solver: Any) -> Solver:
    """A solver, from one of jnn's or from an Optax optimiser."""
    if isinstance(solver, Solver):
        return solver
    if not isinstance(solver, optax.GradientTransformation):
        raise ValueError(
            f"solver must be one such as jnn.optim.lm() or optax.adam(1e-3), not {solver!r}."
        )
    return FirstOrder(solver)
