"""How the user's rows or sequences map to one flat table of real steps, and back."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Bool, Int, Shaped


class Layout(NamedTuple):
    """The arrangement of `x`. Checks and scaling see only the flat table, never the padding."""

    rows: int  # A table's rows, or the number of sequences.
    mask: Bool[np.ndarray, "rows time"] | None = None  # None for a table.
    ragged: bool = False  # The sequences came as a list of unequal lengths.

    @property
    def lengths(self) -> Int[np.ndarray, " rows"] | None:
        """Each sequence's real steps."""
        return None if self.mask is None else self.mask.sum(axis=1, dtype=np.int32)

    def place(self, index: int) -> str:
        """Where a row of the flat table came from, for a message."""
        if self.mask is None:
            return f"row {index}"
        return "sequence {}, step {}".format(*np.argwhere(self.mask)[index])

    def flatten(self, name: str, values: Any) -> Shaped[np.ndarray, "steps ..."]:
        """Keep the entry of `values` for each row, or for each real step."""
        if self.mask is not None and is_ragged(values):
            return self._flatten_ragged(name, values, self.mask.sum(axis=1))
        array = as_array(name, values)
        shape = (self.rows,) if self.mask is None else self.mask.shape
        if array.shape[: len(shape)] == shape:
            return array if self.mask is None else array[self.mask]
        if self.mask is None:
            raise ValueError(f"x has {self.rows} rows, but {name} has shape {array.shape}.")
        raise ValueError(
            f"x has {self.rows} sequences of {shape[-1]} steps, but {name} has shape "
            f'{array.shape}. For one target a sequence, pass output="sequence".'
        )

    def _flatten_ragged(
        self, name: str, values: Any, lengths: Int[np.ndarray, " rows"]
    ) -> Shaped[np.ndarray, "steps ..."]:
        if len(values) != self.rows:
            raise ValueError(f"x has {self.rows} sequences, but {name} has {len(values)}.")
        parts = [as_array(name, part) for part in values]
        first = next(part for part in parts if len(part))
        for index, (part, length) in enumerate(zip(parts, lengths, strict=True)):
            if len(part) != length or (length and part.shape[1:] != first.shape[1:]):
                raise ValueError(
                    f"Sequence {index} of {name} has shape {part.shape}, "
                    f"not {(int(length), *first.shape[1:])}."
                )
        return np.concatenate([part for part in parts if len(part)])

    def packed(
        self, flat: Shaped[np.ndarray, "steps ..."], time: int
    ) -> Shaped[np.ndarray, "rows time ..."]:
        """Sequences of `time` steps, with the real ones first and zeros after."""
        packed = np.zeros((self.rows, time, *flat.shape[1:]), flat.dtype)
        packed[self._packed_mask(time)] = flat
        return packed

    def unpacked(
        self, packed: Shaped[np.ndarray, "rows time ..."]
    ) -> Shaped[np.ndarray, "steps ..."]:
        """The inverse of `packed`."""
        return packed[self._packed_mask(packed.shape[1])]

    def _packed_mask(self, time: int) -> Bool[np.ndarray, "rows time"]:
        return np.arange(time) < np.reshape(self.lengths, (-1, 1))  # pyright: ignore

    def restore(self, flat: Shaped[np.ndarray, "steps ..."], filler: np.ndarray) -> Any:
        """The inverse of `flatten`, with `filler` at the masked steps."""
        if self.mask is None:
            return flat
        if self.ragged:
            return np.split(flat, np.cumsum(self.mask.sum(axis=1))[:-1])
        whole = np.full((*self.mask.shape, *flat.shape[1:]), filler, flat.dtype)
        whole[self.mask] = flat
        return whole


def is_ragged(values: Any) -> bool:
    """Whether `values` is a list of lists or arrays that differ in length."""
    if not isinstance(values, list | tuple) or not values:
        return False
    sized = all(isinstance(part, list | tuple) or np.ndim(part) for part in values)
    return sized and len({len(part) for part in values}) > 1


def as_array(name: str, values: Any) -> np.ndarray:
    """Any array, list or frame as a NumPy array. Masked entries become missing values."""
    if hasattr(values, "toarray"):
        raise ValueError(f"{name} is a sparse matrix. Pass {name}.toarray().")
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        return np.where(values.mask, None, values.data)  # pyright: ignore
    try:
        return np.asarray(values)
    except ValueError as error:
        raise ValueError(f"The rows of {name} differ in length.") from error


def read_layout(x: Any, mask: Any = None) -> tuple[Shaped[np.ndarray, "steps inputs"], Layout]:
    """Split `x` into a flat table and its layout."""
    if is_ragged(x) and any(np.ndim(part) == 2 for part in x):
        if mask is not None:
            raise ValueError("mask is for padded arrays: a list of sequences needs none.")
        lengths = np.array([len(part) for part in x])
        layout = Layout(len(x), np.arange(lengths.max()) < lengths[:, None], ragged=True)
        return layout.flatten("x", x), layout
    array = as_array("x", x)
    if array.ndim not in (2, 3) or array.shape[-1] == 0:
        hint = " For a single input use x.reshape(-1, 1); for a single row, x.reshape(1, -1)."
        raise ValueError(
            f"x must be (rows, inputs) or (sequences, time, inputs), but has shape {array.shape}."
            + (hint if array.ndim == 1 and array.size else "")
        )
    if array.ndim == 2:
        if mask is not None:
            raise ValueError(
                "mask marks the real steps of sequences, but x is a table. "
                "To leave rows out, give them a sample_weight of 0."
            )
        return array, Layout(len(array))
    mask = np.ones(array.shape[:2], bool) if mask is None else as_array("mask", mask)
    if mask.shape != array.shape[:2] or not np.isin(mask, (0, 1)).all():
        raise ValueError(
            f"mask must hold True or False for each step, in shape {array.shape[:2]}; "
            f"it has shape {mask.shape} and type {mask.dtype}."
        )
    layout = Layout(len(array), mask.astype(bool))
    return layout.flatten("x", array), layout
