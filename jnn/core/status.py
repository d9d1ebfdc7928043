"""Why a fit ended."""

from enum import StrEnum

import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Bool, Int

from jnn.core.registry import built_in


@built_in("Status")
class Status(StrEnum):
    """A stop reason. It equals its own text, and kernels carry it as the integer `code`."""

    RUNNING = "running"
    GOAL = "goal"
    MAX_UNITS = "max_units"
    VALIDATION = "validation"
    CRITERION = "criterion"
    DIVERGED = "diverged"
    INTERRUPTED = "interrupted"
    EPOCHS = "epochs"
    MIN_GRAD = "min_grad"
    TIME = "time"
    MU = "mu"
    FINISHED = "finished"

    @property
    def code(self) -> int:
        """The integer that stands for this reason inside a kernel."""
        return _ORDER.index(self)

    @property
    def message(self) -> str:
        """The reason in words."""
        return _MESSAGES[self]

    @staticmethod
    def of(code: Int[ArrayLike, ""]) -> "Status":
        """The reason that a kernel's code stands for."""
        return _ORDER[int(code)]  # pyright: ignore[reportArgumentType]


_ORDER = list(Status)
_MESSAGES = {
    Status.RUNNING: "still running",
    Status.GOAL: "the goal was reached",
    Status.MAX_UNITS: "the limit on hidden units was reached",
    Status.VALIDATION: "the validation error stopped falling",
    Status.CRITERION: "the pruning criterion stopped improving",
    Status.DIVERGED: "training blew up or turned non-finite, so the last good network was kept",
    Status.INTERRUPTED: "interrupted, so the network so far was kept",
    Status.EPOCHS: "the limit on epochs was reached",
    Status.MIN_GRAD: "the gradient fell below min_grad",
    Status.TIME: "the time limit was reached",
    Status.MU: "no step lowered the error, however much it was damped",
    Status.FINISHED: "every run finished",
}


def first_reason(reasons: dict[Status, Bool[ArrayLike, ""]]) -> Int[Array, ""]:
    """The code of the first reason that holds, or of `RUNNING`."""
    code = jnp.int32(Status.RUNNING.code)
    for status, holds in reversed(reasons.items()):
        code = jnp.where(holds, status.code, code)
    return code
