"""Choosing a committee's size as a committee.

Averaging cancels much of its members' overfitting, so a size that is best for one network alone
is far too small. Rows that several members hold out show how much it cancels.
"""

import numpy as np
from jaxtyping import Float

from jnn.core.stopping import improves
from jnn.data.splits import Role
from jnn.workflow.job import Job
from jnn.workflow.uncertainty import HeldOut

Outputs = Float[np.ndarray, "sizes outputs padded"]


class OutOfFold:
    """Errors on the validation rows, with the members that hold a row out averaged."""

    def __init__(self, job: Job) -> None:
        held_out = job.roles == Role.VALIDATION
        y, weight = np.asarray(job.data.y), np.asarray(job.data.weight)
        # A cell is a row, or one step of a sequence.
        self._cells = np.arange(weight.size).reshape(len(weight), -1)
        self._rows = [np.flatnonzero(rows) for rows in held_out]
        self._target = y.reshape(weight.size, -1).T
        holders = np.repeat(held_out.sum(axis=0), self._cells.shape[1])
        self._weight = weight.ravel() * (holders > 0)
        self._holders = seen = np.maximum(holders, 1).astype(y.dtype)
        # With R holders, a mean's error has 1/R of the members' variance; the committee's, 1/M.
        self._discount = np.where(seen > 1, (1 - seen / len(held_out)) / np.maximum(seen - 1, 1), 0)

    def held_out(self, outputs: list[Outputs]) -> HeldOut:
        """The out-of-fold outputs at the first size."""
        (miss,), (scatter,) = self._misses([output[:1] for output in outputs])
        squares = miss * miss @ self._weight
        cancelled = (self._discount * scatter) @ self._weight / np.maximum(squares, 1e-30)
        narrowing = np.sqrt(np.maximum(1 - cancelled, 0.25))
        return HeldOut((miss + self._target).T, self._target.T, self._weight, narrowing)

    def committee_errors(self, outputs: list[Outputs]) -> Float[np.ndarray, " sizes"]:
        """An estimate of the whole committee's summed squared error at each size."""
        miss, scatter = self._misses(outputs)
        return (miss * miss - self._discount * scatter).sum(axis=1) @ self._weight

    def _misses(self, outputs: list[Outputs]) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the variance of the holders' misses, as (sizes, outputs, cells)."""
        total = np.zeros((len(outputs[0]), *self._target.shape), self._target.dtype)
        squares = np.zeros_like(total)
        for rows, output in zip(self._rows, outputs, strict=True):
            cells = self._cells[rows].T.ravel()
            output = output.reshape(*output.shape[:2], self._cells.shape[1], -1)[..., : len(rows)]
            miss = output.reshape(*output.shape[:2], -1) - self._target[:, cells]
            total[..., cells] += miss
            squares[..., cells] += miss * miss
        mean = total / self._holders
        return mean, squares / self._holders - mean * mean


class Sizing:
    """The best size so far, and whether `patience` further sizes have failed to beat it."""

    def __init__(self, first_size: int, patience: int) -> None:
        self.next_size = self.best_size = first_size
        self._best_error: float | None = None
        self._patience = patience

    @property
    def horizon(self) -> int:
        """The size up to which growth is sure to be needed."""
        return self.best_size + self._patience

    @property
    def stalled(self) -> bool:
        """Whether growth should stop."""
        return self.next_size > self.horizon

    def add(self, errors: Float[np.ndarray, " sizes"]) -> None:
        """Take the errors at the sizes from `next_size` on."""
        for error in errors:
            if self._best_error is None or improves(error, self._best_error):
                self.best_size, self._best_error = self.next_size, error
            self.next_size += 1
