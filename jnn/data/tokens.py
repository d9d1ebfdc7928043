"""Tokens as inputs and as targets. They stay numbers: one-hot rows would swamp the memory."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jnn.core.registry import built_in
from jnn.data.blocks import Table
from jnn.data.inputs import as_jax_float
from jnn.data.layout import Layout, as_array, is_ragged, read_layout
from jnn.data.numbers import finite_numbers
from jnn.data.scaling import Scaler
from jnn.data.targets import Cells, Labels, Place

MAX_VOCABULARY = 2**24  # Kernels carry tokens as float32, which counts exactly this far.


@built_in("Tokens")
class Tokens(NamedTuple):
    """Inputs that are one token at each step. It stands where `Inputs` does."""

    size: int
    names: None = None

    @property
    def scaler(self) -> Scaler:
        """Tokens are not scaled."""
        return Scaler.identity(1)

    def read(self, x: Any, mask: Any = None) -> tuple[Table, Layout]:
        """Check sequences of tokens, and return them as one column with its layout."""
        if is_ragged(x):
            x = [_with_column(as_array("x", part), 1) for part in x]
        else:
            x = _with_column(as_array("x", x), 2)
        cells, layout = read_layout(x, mask)
        return _checked("x", cells, layout.place, self.size), layout

    def encode(self, table: Table) -> Float[np.ndarray, "steps 1"]:
        """The tokens in JAX's float type."""
        return as_jax_float(table)

    def labels(self, y: Cells, outputs: int) -> "TokenLabels | None":
        """These tokens as targets, if that is what `y` holds and the network predicts."""
        if outputs != self.size or y.dtype.kind not in "iuf" or y.size != len(y):
            return None
        return TokenLabels(y.shape[1:], np.arange(self.size), one_hot=False, paired=True)


@built_in("TokenLabels")
class TokenLabels(Labels):
    """Classes that are the tokens of a vocabulary. A target is its token's number."""

    @property
    def error_scale(self) -> Float[np.ndarray, " 1"]:
        """There is one error, and it has no units."""
        return np.ones(1)

    def encode(self, cells: Cells, place: Place) -> Float[np.ndarray, "rows 1"]:
        """The tokens in JAX's float type."""
        return as_jax_float(_checked("y", cells.reshape(len(cells), -1), place, len(self.classes)))

    def error(self, outputs: Table, encoded: Table, weight: Float[np.ndarray, " rows"]) -> float:
        """The log loss."""
        chance = np.take_along_axis(outputs, encoded.astype(int), axis=1)
        return super().error(np.hstack([chance, 1 - chance]), np.array([[1, 0]]), weight)

    def decode(self, outputs: Float[np.ndarray, "rows columns"]) -> Cells:
        """The likeliest tokens, from probabilities or from one column that already names them."""
        if outputs.shape[1] > 1:
            return super().decode(outputs)
        return outputs.astype(int).reshape(len(outputs), *self.shape)


def _with_column(array: np.ndarray, axes: int) -> np.ndarray:
    if array.ndim < axes or array.shape[axes:] not in ((), (1,)):
        raise ValueError(
            "A network with a vocabulary takes x as (sequences, time), or as a list of "
            f"sequences, with one token at each step; got shape {array.shape}."
        )
    return array.reshape(*array.shape[:axes], 1)


def _checked(name: str, cells: Cells, place: Place, size: int) -> Table:
    if cells.shape[1] != 1:
        raise ValueError(f"{name} must have one token at each step, not {cells.shape[1]}.")
    tokens = finite_numbers(name, cells, place)
    if (wrong := (tokens < 0) | (tokens >= size) | (tokens % 1 != 0)).any():
        step = int(wrong.argmax())
        raise ValueError(
            f"{name} has {tokens[step, 0]:g} in {place(step)}, but the network's tokens are the "
            f"whole numbers from 0 to {size - 1}. To pad sequences, pass mask=."
        )
    return tokens
