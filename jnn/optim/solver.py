"""The interface between the training loop and its solvers."""

from abc import abstractmethod
from typing import Any, ClassVar, NamedTuple, Protocol

import equinox as eqx
from jaxtyping import Array, Bool, Float, PyTree

Scalar = Float[Array, ""]


class Surface(Protocol):
    """The loss as a function of the weights, a pytree of arrays."""

    def __call__(self, weights: PyTree) -> Scalar:
        """The loss."""
        ...

    def gauss_newton(self, weights: PyTree) -> Float[Array, "weights weights"]:
        """JᵀJ: the curvature of the summed loss, in the order of `ravel_pytree`."""
        ...

    @property
    def to_sum(self) -> Scalar:
        """What turns the loss into half the summed squared error, or the summed log loss."""
        ...

    @property
    def measurements(self) -> Scalar | None:
        """The number of squared errors in the sum; None for a log loss."""
        ...


class Point(NamedTuple):
    """Weights, with the loss and its gradient there."""

    weights: PyTree
    loss: Scalar
    gradient: PyTree


class Step(NamedTuple):
    """The weights and the solver's state after an epoch."""

    weights: PyTree
    state: Any
    stuck: Bool[Array, ""] | bool = False  # No damping up to the limit lowered the loss.


class Solver(eqx.Module):
    """A way to lower a loss, an epoch at a time. Its numbers are leaves."""

    min_grad: ClassVar[float] = 1e-6  # The default gradient norm at which to stop.
    stops_early: ClassVar[bool] = True  # Whether it needs validation rows against overfitting.

    @abstractmethod
    def init(self, weights: PyTree) -> Any:
        """The state before the first epoch."""

    @abstractmethod
    def step(self, surface: Surface, point: Point, state: Any) -> Step:
        """Move on from `point`."""

    def report(self, state: Any) -> dict[str, Scalar]:
        """Numbers for the history."""
        return {}
