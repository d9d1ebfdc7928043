"""Columns of text in Arrow arrays, which are searched and converted without a Python loop."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from importlib import import_module
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from jaxtyping import Bool, Float, Int

pc: Any = import_module("pyarrow.compute")  # Its functions are made at import, and have no types.

Text = Any  # An Arrow array of strings, in which null stands for a cell that is passed over.
Mask = Bool[np.ndarray, " rows"]
Numbers = Float[np.ndarray, " rows"]

SAMPLE = 1000
_BATCH = 200_000  # Cells held as Python strings at a time.


class Cells(NamedTuple):
    """A column as typed. Numbers that the file `stored` as such have no spelling to doubt."""

    text: Text
    stored: Numbers | None = None

    def among(self, rows: Mask) -> "Cells":
        """Only these rows."""
        return Cells(self.text.filter(rows), None if self.stored is None else self.stored[rows])


class Parsed(NamedTuple):
    """A column of plain numbers, with NaN in its gaps. Its text is fetched only on demand.

    A row that has nothing else but such gaps is blank: it is not one of words such as NA.
    """

    numbers: Numbers
    mark: str | None
    spell: Callable[[], Text]

    def among(self, rows: Mask) -> "Parsed":
        """Only these rows."""
        return Parsed(self.numbers[rows], self.mark, cache(lambda: self.spell().filter(rows)))


def as_typed(column: Cells | Parsed) -> Cells:
    """A column's cells, whether or not it was parsed."""
    return Cells(column.spell()) if isinstance(column, Parsed) else column


class CellError(ValueError):
    """A cell that cannot be read. Whoever knows its line and column adds them."""

    def __init__(self, wrong: Mask, problem: str) -> None:
        super().__init__(problem)
        self.row = int(wrong.argmax())


def as_mask(flags: Any) -> Mask:
    """Arrow's booleans as NumPy's, with null as False."""
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def matches(text: Text, pattern: str) -> Mask:
    """Which cells are, as a whole and in any letter case, of this pattern."""
    return as_mask(pc.match_substring_regex(text, f"^(?:{pattern})$", ignore_case=True))


def contains(text: Text, part: str) -> Mask:
    """Which cells have `part` in them."""
    return as_mask(pc.match_substring(text, part))


def is_one_of(text: Text, words: Iterable[str]) -> Mask:
    """Which cells are one of `words` exactly."""
    return as_mask(pc.is_in(text, pa.array(list(words), pa.string())))


def is_present(text: Text) -> Mask:
    """Which cells are not passed over."""
    return as_mask(text.is_valid())


def without(text: Text, rows: Mask) -> Text:
    """`text` with these rows passed over."""
    return pc.if_else(rows, None, text) if rows.any() else text


def sample(text: Text) -> Text:
    """Some of the cells that are present, evenly spread."""
    if len(text) - text.null_count <= SAMPLE:
        return text.drop_null()
    rows = np.flatnonzero(is_present(text)) if text.null_count else np.arange(len(text))
    return text.take(rows[np.linspace(0, len(rows) - 1, SAMPLE).astype(int)])


def distinct(text: Text) -> tuple[list[str], Int[np.ndarray, " rows"]]:
    """The different cells, and each row's place among them, or -1."""
    encoded = text.dictionary_encode()
    return encoded.dictionary.to_pylist(), encoded.indices.fill_null(-1).to_numpy()


def each_distinct(text: Text, read: Callable[[str], float]) -> Numbers:
    """`read` of each cell, called once for each different one."""
    values, places = distinct(text)
    return np.array([*map(read, values), np.nan])[places]


def transposed(rows: Iterable[Sequence[str]], width: int) -> list[Text]:
    """The columns of rows that all have this width."""
    rows, chunks = iter(rows), [[pa.array([], pa.string())] for _ in range(width)]
    while batch := list(islice(rows, max(_BATCH // width, 100))):
        for column, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            column.append(pa.array(cells, pa.string()))
    return list(map(pa.concat_arrays, chunks))
