"""A model's predictions beside the truth, divided by split, and their scores."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from jnn.data.examples import Examples
from jnn.data.scaling import Table
from jnn.data.splits import Role, Roles
from jnn.data.targets import Labels, Values
from jnn.workflow.fit import Fit

# On so few, running a whole committee for each member is quicker than compiling for one alone.
FEW_TARGETS = 4096

Scores = list[dict[str, Any]]


class Answers(NamedTuple):
    """Predictions and the truth as flat tables: values in the user's units, or probabilities."""

    predicted: Float[np.ndarray, "targets columns"]
    truth: Float[np.ndarray, "targets columns"]
    weight: Float[np.ndarray, " targets"]
    rows: Int[np.ndarray, " targets"]  # The row or sequence that each target belongs to.
    labels: Labels | None

    @staticmethod
    def of(fit: Fit, x: Any, examples: Examples, mask: Any = None) -> "Answers":
        """Run `fit` on `x`, whose checked form is `examples`."""
        return Answers.given(fit.outputs(x, mask)[0].astype(float), fit.encoding.targets, examples)

    @staticmethod
    def given(outputs: Table, targets: Values | Labels, examples: Examples) -> "Answers":
        """From a model's scaled outputs for `examples`."""
        layout = examples.labelled
        encoded = targets.encode(examples.y, layout.place)
        rows = np.arange(layout.rows) if layout.mask is None else np.nonzero(layout.mask)[0]
        if isinstance(targets, Labels):
            return Answers(outputs, encoded, examples.weight, rows, targets)
        truth = examples.y.astype(float).reshape(outputs.shape)
        return Answers(
            targets.decode(outputs).reshape(truth.shape), truth, examples.weight, rows, None
        )

    def among(self, chosen: Bool[np.ndarray, " rows"]) -> "Answers":
        """Only the chosen rows or sequences."""
        return Answers(*(part[chosen[self.rows]] for part in self[:4]), self.labels)  # pyright: ignore

    @staticmethod
    def joined(parts: list["Answers"]) -> "Answers":
        """Several sets of answers as one."""
        columns = (np.concatenate(column) for column in zip(*(p[:4] for p in parts), strict=True))
        return Answers(*columns, parts[0].labels)  # pyright: ignore

    def scores(self) -> Scores:
        """Error rate and log loss; or RMSE, MAE and R for each output."""
        weight = self.weight / self.weight.sum()
        if self.labels is not None:
            wrong = self.labels.decode(self.predicted) != self.labels.decode(self.truth)
            rate = weight @ wrong.reshape(len(weight), -1).any(axis=1)
            return [{"error_rate": rate, "log_loss": self.labels.error(*self[:3])}]
        miss = self.predicted - self.truth
        a, b = (values - weight @ values for values in self[:2])
        spreads = np.sqrt(weight @ a**2) * np.sqrt(weight @ b**2)
        r = weight @ (a * b) / np.where(spreads > 0, spreads, np.nan)
        columns = zip(np.sqrt(weight @ miss**2), weight @ np.abs(miss), r, strict=True)
        scores: Scores = [{"rmse": rmse, "mae": mae, "r": r} for rmse, mae, r in columns]
        return scores if len(scores) == 1 else [{"output": k, **s} for k, s in enumerate(scores)]


Splits = dict[str, Answers]


def read_for(fit: Fit, x: Any, y: Any, sample_weight: Any = None, mask: Any = None) -> Examples:
    """Check data against the columns that `fit` knows."""
    return Examples.read(x, y, sample_weight, None, mask, fit.encoding.output, fit.encoding.inputs)


def answers_by_split(fit: Fit, x: Any, examples: Examples, mask: Any = None) -> Splits:
    """The fit's answers on each split of the rows it was made from; on any others, "new"."""
    answers = Answers.of(fit, x, examples, mask)
    if examples.fingerprint != fit.fingerprint or examples.layout.rows != fit.roles.shape[1]:
        return {"new": answers}
    shares = np.asarray(fit.model.shares if len(fit.roles) > 1 else [1], float)

    def of_member(member: int) -> Answers:
        if len(answers.rows) > FEW_TARGETS:
            return Answers.of(fit.alone(member), x, examples, mask)
        only = np.eye(len(shares), dtype=fit.model.shares.dtype)[member]
        network = dataclasses.replace(fit.model, shares=only)
        return Answers.of(dataclasses.replace(fit, network=network), x, examples, mask)

    return by_split(fit.roles, answers, of_member, shares)


def by_split(
    roles: Roles,
    answers: Answers,
    of_member: Callable[[int], Answers],
    shares: Float[np.ndarray, " members"],
) -> Splits:
    """Divide `answers`. A committee's validation rows get those of the members that held them."""
    splits = {}
    for role in (Role.TRAINING, Role.VALIDATION, Role.TEST):
        chosen, own = roles == role, answers
        if not chosen.any():
            continue
        if role == Role.VALIDATION and len(roles) > 1:
            holds = (shares[:, None] * chosen)[:, answers.rows, None]
            total = np.sum([of_member(m).predicted for m in range(len(roles))] * holds, axis=0)
            own = answers._replace(predicted=total / np.maximum(holds.sum(axis=0), 1e-30))
        splits[role.name.lower()] = own.among(chosen.any(axis=0))
    return splits


def score_rows(label: dict[str, Any], answers: Answers, linear: Answers | None = None) -> Scores:
    """Rows of a report: the label, the scores, and the linear model's."""
    rows = [label | {"targets": len(answers.rows)} | scores for scores in answers.scores()]
    for row, scores in zip(rows, linear.scores() if linear else (), strict=False):
        row |= {f"linear_{name}": score for name, score in scores.items() if name != "output"}
    return rows
