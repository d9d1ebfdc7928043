"""From the user's values or labels to a network's targets, and back."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Float, Int, Shaped

from jnn.core.registry import built_in
from jnn.data.blocks import Table
from jnn.data.inputs import as_jax_float
from jnn.data.numbers import finite_numbers, missing
from jnn.data.scaling import Scale, Scaler

Task = Literal["regression", "classification"]
Cells = Shaped[np.ndarray, "rows *columns"]
Place = Callable[[int], str]

MAX_CLASSES = 1000


class Head(NamedTuple):
    """The outputs of a given network: how many, their activation's name, and its range."""

    outputs: int
    activation: str
    low: float
    high: float

    def reachable(self, numbers: Table, scale: Scale) -> Scaler | None:
        """A scaling of targets into the range, or None if they need none or the range is open."""
        if not np.isfinite(self.low):
            return None
        if scale is None:
            self.check(numbers)
            return None
        if self.activation == "softmax":
            raise ValueError('softmax outputs are for task="classification", or for scale=None.')
        # Stay clear of the ends, which a sigmoid never reaches.
        unit, high = Scaler.learn(numbers, "range"), min(self.high, self.low + 2)
        spread = unit.spread / (0.4 * (high - self.low))
        return Scaler(unit.offset - spread * (high + self.low) / 2, spread)

    def check(self, targets: Table) -> None:
        """Refuse targets that the outputs cannot reach."""
        if targets.min() < self.low or targets.max() > self.high:
            raise ValueError(
                f"{self.activation} outputs lie between {self.low:g} and {self.high:g}, but the "
                f"targets, as the network sees them, span {targets.min():g} to {targets.max():g}. "
                "Use a linear output, or let a new fit scale them."
            )


@built_in("Values")
class Values(NamedTuple):
    """Regression targets."""

    shape: tuple[int, ...]  # Of one row of y.
    scaler: Scaler
    log: bool
    constant: Float[np.ndarray, " outputs"]  # The one value seen in training, or else NaN.

    @staticmethod
    def read(cells: Cells, place: Place, log: bool) -> Table:
        """Check the targets, and take their logarithm if asked."""
        numbers = finite_numbers("y", cells.reshape(len(cells), -1), place)
        if log and (numbers <= 0).any():
            row = int(np.argmax((numbers <= 0).any(axis=1)))
            raise ValueError(f"log_target needs y above 0, but {place(row)} has {cells[row]}.")
        return np.log(numbers) if log else numbers

    @staticmethod
    def learn(
        cells: Cells,
        place: Place,
        training: np.ndarray | slice,
        weight: Float[np.ndarray, " rows"],
        scale: Scale,
        log: bool,
        head: Head | None,
    ) -> "Values":
        """Learn the scaling from the `training` rows."""
        numbers = Values.read(cells, place, log)[training]
        scaler = head and head.reachable(numbers, scale)
        scaler = scaler or Scaler.learn(numbers, scale, weight[training])
        return Values(cells.shape[1:], scaler, log, numbers[0]).having_seen(numbers)

    def having_seen(self, numbers: Table) -> "Values":
        """An output stays constant only while every training row agrees."""
        same = (numbers == self.constant).all(axis=0)
        return self._replace(constant=np.where(same, self.constant, np.nan))

    @property
    def n_outputs(self) -> int:
        """How many outputs a network needs."""
        return len(self.scaler.offset)

    @property
    def error_scale(self) -> Float[np.ndarray, " outputs"]:
        """What turns each output's squared error into the user's units."""
        with np.errstate(over="ignore"):
            return self.scaler.spread**2

    def encode(self, cells: Cells, place: Place) -> Float[np.ndarray, "rows outputs"]:
        """The network's targets."""
        numbers = Values.read(cells, place, self.log)
        if numbers.shape[1] != self.n_outputs:
            raise ValueError(f"y has {numbers.shape[1]} columns, the network {self.n_outputs}.")
        return as_jax_float(self.scaler.apply(numbers))

    def error(self, outputs: Table, encoded: Table, weight: Float[np.ndarray, " rows"]) -> float:
        """The mean squared error, in the user's units."""
        return float(np.mean(weight @ (outputs - encoded) ** 2 / weight.sum() * self.error_scale))

    def decode(self, outputs: Float[np.ndarray, "rows outputs"]) -> Cells:
        """Predictions in the user's units, shaped as y was."""
        numbers = np.where(np.isnan(self.constant), self.scaler.invert(outputs), self.constant)
        if self.log:
            numbers = np.exp(np.minimum(numbers, np.log(np.finfo(float).max) - 1))
        return numbers.reshape(len(outputs), *self.shape)


@built_in("Labels")
class Labels(NamedTuple):
    """Classification targets.

    One column of y holds a label. Several columns hold two values, off and on: either `one_hot`,
    with exactly one column on in each row, or each column a question of its own.
    """

    shape: tuple[int, ...]  # Of one row of y.
    classes: Shaped[np.ndarray, " classes"]
    one_hot: bool
    paired: bool = False  # Two classes have an output each, rather than one between them.
    sharpness: float = 1.0  # The power that calibrates the odds.

    @staticmethod
    def learn(cells: Cells, place: Place) -> "Labels":
        """Find the classes."""
        _refuse_missing(cells, place)
        try:
            classes = _distinct(cells)
        except TypeError:
            raise ValueError(
                "y mixes text and numbers. Make every label one or the other."
            ) from None
        if len(classes) < 2:
            raise ValueError(
                f"y has only one class, {classes.tolist()[0]!r}; it takes two or more."
            )
        measured = cells.dtype.kind == "f" and len(classes) > 20 and (classes % 1 != 0).any()
        if measured or len(classes) > MAX_CLASSES:
            raise ValueError(
                f"y has {len(classes):,} different values, which look like measurements, not "
                f'classes (the limit is {MAX_CLASSES:,}). For numbers, use task="regression".'
            )
        several = cells[0].size > 1 if cells.ndim > 1 else False
        if several and len(classes) > 2:
            raise ValueError(
                f"With several columns, y must hold only two values, such as 0 and 1; "
                f"it has {len(classes)}."
            )
        one_hot = several and bool(((cells == classes[1]).sum(axis=1) == 1).all())
        return Labels(cells.shape[1:], classes, one_hot)

    @property
    def columns(self) -> int:
        """The columns of y."""
        return self.shape[0] if self.shape else 1

    @property
    def exclusive(self) -> bool:
        """Whether there are several outputs, of which exactly one is on."""
        return self.one_hot or self._one_each

    @property
    def n_outputs(self) -> int:
        """How many outputs a network needs. Two classes share one."""
        return len(self.classes) if self._one_each else self.columns

    @property
    def _one_each(self) -> bool:
        return self.paired or len(self.classes) > 2

    @property
    def error_scale(self) -> Float[np.ndarray, " outputs"]:
        """Errors on classes have no units."""
        return np.ones(self.n_outputs)

    def encode(self, cells: Cells, place: Place) -> Float[np.ndarray, "rows outputs"]:
        """The network's targets: 0 or 1 for each output."""
        _refuse_missing(cells, place)
        cells = cells.reshape(len(cells), -1)
        if cells.shape[1] != self.columns:
            raise ValueError(f"y has {cells.shape[1]} columns, the network {self.columns}.")
        matches = cells[..., None] == self.classes
        if not (known := matches.any(axis=2)).all():
            row, column = np.argwhere(~known)[0].tolist()
            raise ValueError(
                f"y has the label {cells[row].tolist()[column]!r} in {place(row)}, "
                f"but the network's classes are {self.classes.tolist()}."
            )
        on = matches[:, 0] if self._one_each else matches[..., 1]
        if self.one_hot and (wrong := on.sum(axis=1) != 1).any():
            raise ValueError(
                f"y must have one column on, but {place(int(wrong.argmax()))} has not."
            )
        return as_jax_float(on)

    def sharpened(self, outputs: Table) -> Table:
        """A network's outputs, calibrated."""
        if self.sharpness == 1:
            return outputs
        raised = outputs.astype(np.float64) ** self.sharpness
        if self.exclusive:
            return raised / raised.sum(axis=1, keepdims=True)
        return raised / (raised + np.maximum(1 - outputs, 0) ** self.sharpness)

    def probabilities(
        self, outputs: Float[np.ndarray, "rows outputs"]
    ) -> Float[np.ndarray, "rows classes"]:
        """A column for each class, or for each column of y."""
        outputs = outputs.astype(np.float64)
        if self.exclusive:
            outputs = np.maximum(outputs, 1e-30)
            return outputs / outputs.sum(axis=1, keepdims=True)
        return np.concatenate([1 - outputs, outputs], axis=1) if self.columns == 1 else outputs

    def error(self, outputs: Table, encoded: Table, weight: Float[np.ndarray, " rows"]) -> float:
        """The log loss."""
        if self.exclusive:
            chance = (self.probabilities(outputs) * encoded).sum(axis=1, keepdims=True)
        else:
            chance = np.where(encoded > 0, outputs, 1 - outputs)
        return float(weight @ -np.log(np.maximum(chance, 1e-7)).sum(axis=1) / weight.sum())

    def decode(self, outputs: Float[np.ndarray, "rows outputs"]) -> Cells:
        """The likeliest labels, shaped as y was."""
        index: Int[np.ndarray, "rows ..."] = (
            outputs.argmax(axis=1) if self.exclusive else (outputs > 0.5).astype(int)
        )
        if self.one_hot:
            index = np.eye(self.columns, dtype=int)[index]
        return self.classes[index].reshape(len(outputs), *self.shape)


def _distinct(cells: Cells) -> Shaped[np.ndarray, " classes"]:
    """`np.unique`, without sorting every row's Python object."""
    return np.unique(np.fromiter(set(cells.flat), object) if cells.dtype == object else cells)


def guess_task(cells: Cells) -> Task:
    """Text and True/False are classes; numbers are values."""
    if cells.dtype == object:
        # A column of numbers with one mistyped cell is still numbers, and must be reported.
        labels = all(isinstance(cell, str | bool | np.bool_) for cell in cells[~missing(cells)])
    else:
        labels = cells.dtype.kind in "USb"
    return "classification" if labels else "regression"


def _refuse_missing(cells: Cells, place: Place) -> None:
    bad = ~np.isfinite(cells) if cells.dtype.kind == "f" else missing(cells)
    if bad.any():
        row = int(np.argwhere(bad)[0, 0])
        raise ValueError(f"y has a missing or infinite label in {place(row)}. Leave the row out.")
