"""Which of a file's first rows is the header, and where the data starts."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool

from jnn.core.words import counted, quoted
from jnn.tables.looks import Look, is_unit, look_of
from jnn.tables.spelling import name_key, tidy

HEAD_ROWS = 300  # The header is looked for among so many rows.


class Row(NamedTuple):
    """A row that is not blank, with its number in the file."""

    line: int
    cells: list[str]

    @property
    def shown(self) -> str:
        """The row in a message."""
        return quoted(" ".join(filter(None, self.cells)))


def filled_width(cells: list[str]) -> int:
    """The place of the last cell that is not blank, counted from 1."""
    return max((place + 1 for place, cell in enumerate(cells) if cell.strip()), default=0)


class Header(NamedTuple):
    """The names, or None if there are none, and the first line of data."""

    names: list[str] | None
    start: int
    notes: list[str]


class _Looks:
    """What the first rows' cells look like, and which columns hold numbers or times."""

    def __init__(self, rows: list[Row], missing: Collection[str]) -> None:
        looks = np.full((len(rows), max(len(row.cells) for row in rows)), Look.EMPTY)
        for looks_of_row, (_, cells) in zip(looks, rows, strict=True):
            looks_of_row[: len(cells)] = [Look.GAP if c in missing else look_of(c) for c in cells]
        self.rows = rows
        self.filled: Bool[np.ndarray, "rows columns"] = looks != Look.EMPTY
        self.text, self.value = looks == Look.TEXT, looks == Look.VALUE
        late = self.value.any(axis=1) & (np.arange(len(rows)) >= len(rows) // 2)
        self.measured = self.value[late].sum(axis=0) >= np.maximum(self.text[late].sum(axis=0), 1)
        # Text among measurements is what tells a header, a title or units from data.
        self.misfits = self.text[:, self.measured].sum(axis=1)
        self.values = self.value[:, self.measured].sum(axis=1)

    def header(self) -> int | None:
        """The row with the most different words, of those above the first full row of data."""
        fill = self.filled.sum(axis=1)
        if not self.measured.any():
            return int(fill.argmax())
        clean = fill * ((self.misfits == 0) & (self.values > 0))
        end = int(clean.argmax()) if clean.any() else len(fill)
        wide = 2 * (fill + ~self.filled[:, 0]) > clean.max()
        width = np.flatnonzero(self.filled[len(fill) // 2 :].any(axis=0))[-1] + 1
        ranks = {
            index: (len({*self._words(index, slice(width))}), self.filled[index, :width].sum())
            for index in range(end)
            if self.misfits[index] and wide[index]
        }
        if not ranks:
            return 0 if self._counts_columns() else None
        best = max(reversed(ranks), key=ranks.__getitem__)
        while ranks.get(best - 1) == ranks[best] and self._unit_share(best) >= 0.5:
            best -= 1
        return [row.cells for row in self.rows].index(self.rows[best].cells)

    def holds_units(self, index: int) -> bool:
        """Whether a row has, where measurements belong, units, several words, or only dashes."""
        words = self._words(index, self.measured)
        if sum(map(is_unit, words)) > self.values[index] or {*self.rows[index].cells} <= {"-", ""}:
            return True
        return len(words) > 1 and not self.values[index] and not any(w[0].isdigit() for w in words)

    def _unit_share(self, index: int) -> float:
        return float(np.mean(list(map(is_unit, self._words(index, self.measured)))))

    def _words(self, index: int, columns: slice | Bool[np.ndarray, " columns"]) -> list[str]:
        places = np.arange(len(self.measured))[columns]
        return [self.rows[index].cells[place] for place in places[self.text[index, places]]]

    def _counts_columns(self) -> bool:
        """Whether the first row is 0, 1, 2... above fractions, as pandas writes a bare array."""
        first, *others = (row.cells for row in self.rows)
        fractions = bool(others) and all("." in "".join(cells) for cells in others)
        return len(first) > 2 and first == list(map(str, range(len(first)))) and fractions


def find_header(
    rows: list[Row], line: int | None, known: Collection[str], missing: Collection[str], unit: str
) -> Header:
    """The header: on the `line` given, or the row with the `known` names, or the likeliest."""
    if not rows:
        raise ValueError("It is empty.")
    looks = _Looks(rows, missing)
    index = _naming(rows, known) if line is None else _on_line(rows, line, unit)
    if index is None and line is None:
        index = looks.header()
    if index is None:
        is_title = looks.text.any(axis=1) & (looks.misfits + (looks.values == 0) > 0)
        start = int(is_title.argmin()) if line is None else 0
        return Header(None, rows[start].line, _titles(rows[:start], unit))
    notes, start = _titles(rows[:index], unit), index + 1
    if line is None and looks.values[index]:
        notes.append(f"Took {unit} {rows[index].line} for the header, though it has numbers in it.")
    while start < min(len(rows), index + 3) and looks.holds_units(start):
        notes.append(f"Skipped the units in {unit} {rows[start].line}: {rows[start].shown}.")
        start += 1
    return Header(list(map(tidy, rows[index].cells)), rows[start - 1].line + 1, notes)


def _naming(rows: list[Row], known: Collection[str]) -> int | None:
    keys = set(map(name_key, known))
    named = (index for index, row in enumerate(rows) if keys <= set(map(name_key, row.cells)))
    return next(named, None) if keys else None


def _on_line(rows: list[Row], line: int, unit: str) -> int | None:
    lines = [row.line for row in rows]
    if line and line not in lines:
        raise ValueError(f"--header {line}: that {unit} is blank, or past the first {HEAD_ROWS}.")
    return lines.index(line) if line else None


def _titles(rows: list[Row], unit: str) -> list[str]:
    if not rows:
        return []
    return [f"Skipped {counted(len(rows), f'title {unit}')} above the table: {rows[0].shown}."]
