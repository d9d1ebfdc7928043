"""A file's data rows under their names, before anything is known of what the cells hold."""

import dataclasses
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property, reduce

import numpy as np
from jaxtyping import Int

from jnn.core.words import counted, listed, named, quoted
from jnn.tables.cells import Cells, Mask, Parsed, Text, as_mask, as_typed, pc
from jnn.tables.spelling import name_key, tidy


@dataclasses.dataclass(frozen=True)
class Grid:
    """What every form of file is split into.

    Attributes:
        form: The kind of file, in words.
        names: The columns' names.
        columns: Their cells.
        lines: Each row's number in the file, from 1.
        notes: What was skipped or assumed.
        unit: What the file's user calls a row.
        separator: That of a text file.
        sheet: That of a workbook.
        numbered: Whether the file has no header, so that the names are numbers.
        categories: The columns that the file itself declares to hold labels.
        targets: The columns that it declares to be outputs.
        roles: The `Role` that it gives each row.
    """

    form: str
    names: list[str]
    columns: Sequence[Cells | Parsed]
    lines: Int[np.ndarray, " rows"]
    notes: list[str] = dataclasses.field(default_factory=list)
    unit: str = "line"
    separator: str | None = None
    sheet: str | None = None
    numbered: bool = False
    categories: tuple[str, ...] = ()
    targets: tuple[str, ...] = ()
    roles: Int[np.ndarray, " rows"] | None = None

    def place(self, row: int) -> str:
        """Where the user finds a row."""
        return f"{self.unit} {self.lines[row]}"

    def text(self, name: str) -> Text:
        """A column's cells as typed."""
        return as_typed(self.columns[self.find(name)]).text

    def has(self, name: str) -> bool:
        """Whether some column goes by this name."""
        return name_key(name) in self._by_key

    def find(self, name: str) -> int:
        """The column of this name. Letter case and spacing count only where they must."""
        alike = self._by_key.get(name_key(name), [])
        found = [column for column in alike if self.names[column] == tidy(name)] or alike
        if len(found) > 1:
            places = listed(column + 1 for column in found)
            raise ValueError(f"It has several columns named {quoted(name)}: {places}. Rename one.")
        if not found:
            advice = " If it has a header, give its line with --header." if self.numbered else ""
            problem = f"It has no column {quoted(name)}. Its columns are {named(self.names)}."
            raise ValueError(" ".join([problem, *self.notes]) + advice)
        return found[0]

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for column, name in enumerate(self.names):
            places[name_key(name)].append(column)
        return places


def trimmed(grid: Grid) -> Grid:
    """`grid` without padding, blank rows and nameless empty columns, and with a name for each."""
    columns = list(map(_unpadded, grid.columns))
    filled = list(map(_filled, columns))
    kept = [j for j, name in enumerate(grid.names) if name or filled[j].any()]
    used, notes = reduce(np.logical_or, filled), list(grid.notes)
    if not used.any():
        raise ValueError("It has no rows of data.")
    end = len(used) - used[::-1].argmax()
    if len(kept) == 1:  # A spreadsheet has no other way to save a lone column's empty cell.
        used[used.argmax() : end] = True
    if len(blank := grid.lines[:end][~used[:end]]):
        notes.append(f"Skipped {counted(len(blank), 'blank row')}, from {grid.unit} {blank[0]}.")
    columns = [columns[j] if used.all() else columns[j].among(used) for j in kept]
    names = [grid.names[j] for j in kept]
    if grid.numbered:
        notes.append("Found no header, so the columns are numbered from 1.")
    elif not names[0] and len(names) > 1 and _holds_row_numbers(columns[0]):
        notes.append("Skipped the first column, which has no name and numbers the rows.")
        names, columns = names[1:], columns[1:]
    if not grid.numbered and "" in names:
        notes.append(f"Column {names.index('') + 1} has values but no name, so it is numbered.")
    blank_name = "{}" if grid.numbered else "column {}"
    names = [name or blank_name.format(j + 1) for j, name in enumerate(names)]
    return dataclasses.replace(
        grid, names=names, columns=columns, lines=grid.lines[used], notes=notes
    )


def _unpadded(column: Cells | Parsed) -> Cells | Parsed:
    if isinstance(column, Parsed):
        return column
    return column._replace(text=pc.utf8_trim_whitespace(column.text))


def _filled(column: Cells | Parsed) -> Mask:
    if isinstance(column, Parsed):
        return ~np.isnan(column.numbers)
    return as_mask(pc.not_equal(column.text, ""))


def _holds_row_numbers(column: Cells | Parsed) -> bool:
    """pandas and R write their index so, and it need not be in order."""
    if isinstance(column, Parsed) and (np.diff(column.numbers) == 1).all():
        return True
    text = as_typed(column).text
    return bool(as_mask(pc.ascii_is_decimal(text)).all()) and len(text.unique()) == len(text)
