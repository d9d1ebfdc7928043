"""Choosing a committee's size as a committee.

Averaging cancels much of its members' overfitting, so a size that is best for one network alone
is far too small. Rows that several members hold out show how much it cancels.
"""

import numpy as np
from jaxtyping import Float

from jnn.core.stopping import improves
from jnn.data.splits import Role
from jnn.workflow.job import Job

Outputs = Float[np.ndarray, "sizes outputs padded"]


class Sizing:
    """The committee's estimated squared error at each size, and the best size so far."""

    def __init__(self, job: Job, first_size: int, patience: int) -> None:
        self.next_size = self.best_size = first_size
        self.stalled = False
        self.best_outputs: Float[np.ndarray, "outputs cells"] | None = None
        self._best_error, self._patience = np.inf, patience
        self._targets = job.encoding.targets
        held_out = job.roles == Role.VALIDATION
        y, weight = np.asarray(job.data.y), np.asarray(job.data.weight)
        # A cell is a row, or one step of a sequence.
        self._cells = np.arange(weight.size).reshape(len(weight), -1)
        self._rows = [np.flatnonzero(rows) for rows in held_out]
        self.target = y.reshape(weight.size, -1).T
        holders = np.repeat(held_out.sum(axis=0), self._cells.shape[1])
        self.weight = weight.ravel() * (holders > 0)
        self._holders = np.maximum(holders, 1).astype(y.dtype)
        # With R holders, a mean's error has 1/R of the members' variance; the committee's, 1/M.
        members, seen = len(held_out), self._holders
        self._discount = np.where(seen > 1, (1 - seen / members) / np.maximum(seen - 1, 1), 0)

    def add(self, outputs: list[Outputs]) -> None:
        """Take each member's outputs on its validation rows, at the sizes from `next_size` on."""
        sizes, time = len(outputs[0]), self._cells.shape[1]
        total = np.zeros((sizes, *self.target.shape), self.target.dtype)
        squares = np.zeros_like(total)
        for rows, output in zip(self._rows, outputs, strict=True):
            cells = self._cells[rows].T.ravel()
            output = output.reshape(*output.shape[:2], time, -1)[..., : len(rows)]
            miss = output.reshape(*output.shape[:2], -1) - self.target[:, cells]
            total[..., cells] += miss
            squares[..., cells] += miss * miss
        mean = total / self._holders
        scatter = squares / self._holders - mean * mean
        errors = (mean * mean - self._discount * scatter).sum(axis=1) @ self.weight
        for index, error in enumerate(errors):
            if self.stalled:
                return
            if self.best_outputs is None or improves(error, self._best_error):
                self.best_size, self._best_error = self.next_size, error
                self.best_outputs = mean[index] + self.target
            self.stalled = self.next_size - self.best_size >= self._patience
            self.next_size += 1

    def error(self) -> float | None:
        """The out-of-fold error at the best size, with each row's holders averaged."""
        if self.best_outputs is None:
            return None
        return self._targets.error(self.best_outputs.T, self.target.T, self.weight)

    @property
    def horizon(self) -> int:
        """The size up to which growth is sure to be needed."""
        return self.best_size + self._patience
