"""Choosing a committee's size as a committee.

Averaging cancels much of its members' overfitting, so a size that is best for one network alone
is far too small. Rows that several members hold out show how much it cancels.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jnn.core.stopping import improves
from jnn.data.splits import Role
from jnn.workflow.job import Job
from jnn.workflow.uncertainty import HeldOut

Outputs = Float[np.ndarray, "sizes outputs padded"]


class OutOfFold:
    """Errors on the validation rows, with the members that hold a row out averaged.

    Members are of two `kinds`, and each kind counts as far as lowers those errors.
    """

    def __init__(self, job: Job, kinds: Bool[np.ndarray, " members"]) -> None:
        held_out = job.roles == Role.VALIDATION
        y, weight = np.asarray(job.data.y), np.asarray(job.data.weight)
        # A cell is a row, or one step of a sequence.
        self._cells = np.arange(weight.size).reshape(len(weight), -1)
        self._rows, self._kinds = [np.flatnonzero(rows) for rows in held_out], kinds.astype(int)
        self._target = y.reshape(weight.size, -1).T
        holders = np.stack([held_out[self._kinds == kind].sum(axis=0) for kind in (0, 1)])
        self._holders = np.repeat(holders, self._cells.shape[1], axis=1).astype(y.dtype)
        self._weight = weight.ravel() * self._holders.any(axis=0)

    def held_out(self, outputs: list[Outputs]) -> tuple[HeldOut, Float[np.ndarray, " members"]]:
        """The out-of-fold outputs at the first size, and each member's share."""
        (miss,), (cancelled,), (shares,) = self._misses([output[:1] for output in outputs])
        kept = 1 - cancelled / np.maximum(miss * miss @ self._weight, 1e-30)
        outputs_by_row, narrowing = (miss + self._target).T, np.sqrt(kept.clip(0.25, 1))
        return HeldOut(outputs_by_row, self._target.T, self._weight, narrowing), shares[self._kinds]

    def committee_errors(self, outputs: list[Outputs]) -> Float[np.ndarray, " sizes"]:
        """An estimate of the whole committee's summed squared error at each size."""
        miss, cancelled, _ = self._misses(outputs)
        return (miss * miss @ self._weight - cancelled).sum(axis=1)

    def _misses(self, outputs: list[Outputs]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each size: the holders' mean miss, as (outputs, cells); how much of its summed square
        the other members would cancel; and the share of one member of each kind."""
        totals = np.zeros((2, len(outputs[0]), *self._target.shape), self._target.dtype)
        squares = np.zeros_like(totals)
        for rows, kind, output in zip(self._rows, self._kinds, outputs, strict=True):
            cells = self._cells[rows].T.ravel()
            output = output.reshape(*output.shape[:2], self._cells.shape[1], -1)[..., : len(rows)]
            miss = output.reshape(*output.shape[:2], -1) - self._target[:, cells]
            totals[kind][..., cells] += miss
            squares[kind][..., cells] += miss * miss
        shares, holders = self._shares(totals), self._holders.sum(axis=0)
        parts = shares[..., None] / np.maximum(shares.T @ self._holders, 1e-9)
        parts = parts[:, :, None].astype(totals.dtype)
        # What a holder's miss does not have in common with the others' is its own, and averages
        # out: R holders leave 1/R of it, and M members 1/M.
        own = holders * squares - totals * totals.sum(axis=0)
        discount = (1 - holders / len(self._kinds)) / np.maximum(holders - 1, 1)
        cancelled = (parts * parts * own).sum(axis=0) @ (discount * self._weight)
        return (parts * totals).sum(axis=0), cancelled, shares.T

    def _shares(self, totals: np.ndarray) -> Float[np.ndarray, "2 sizes"]:
        counts = np.bincount(self._kinds, minlength=2)
        if not counts.all():
            return np.ones(totals.shape[:2])
        means = totals / np.maximum(self._holders, 1)[:, None, None]
        weights = self._weight * (self._holders > 0)
        if paired := (both := weights[0] * (weights[1] > 0)).sum() >= weights.sum() / 8:
            weights = np.stack([both, both])
        first, second = (
            (m * m).sum(axis=1) @ w / w.sum() for m, w in zip(means, weights, strict=True)
        )
        # Few members hold out different rows, and then their errors' overlap is a guess.
        common = 0.8 * np.minimum(first, second)
        if paired:
            common = (means[0] * means[1]).sum(axis=1) @ both / both.sum()
        share = np.clip(
            (second - common + 1e-30) / (first + second - 2 * common + 2e-30), 1e-4, 1 - 1e-4
        )
        return np.stack([share, 1 - share]) / counts[:, None]


class Sizing(NamedTuple):
    """The best size so far, and whether `patience` further units have failed to beat it."""

    patience: int  # A whole number of strides.
    stride: int
    next_size: int
    best_size: int
    best_error: float | None = None

    @staticmethod
    def start(first_size: int, patience: int, stride: int) -> "Sizing":
        """Before any size is judged."""
        return Sizing(-(-patience // stride) * stride, stride, first_size, first_size)

    @property
    def horizon(self) -> int:
        """The size up to which growth is sure to be needed."""
        return self.best_size + self.patience

    @property
    def stalled(self) -> bool:
        """Whether growth should stop."""
        return self.next_size > self.horizon

    def sizes_up_to(self, size: int) -> range:
        """The sizes still to be judged. A last team that is cut short counts as a whole one."""
        return range(self.next_size, size + self.stride, self.stride)

    def after(self, errors: Float[np.ndarray, " sizes"]) -> "Sizing":
        """Take the errors at the next sizes."""
        sizing = self
        for error in errors.tolist():
            if sizing.best_error is None or improves(error, sizing.best_error):
                sizing = sizing._replace(best_size=sizing.next_size, best_error=error)
            sizing = sizing._replace(next_size=sizing.next_size + self.stride)
        return sizing
