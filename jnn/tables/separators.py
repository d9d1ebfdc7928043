"""What stands between the cells of a text file."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from jnn.tables.header import Row
from jnn.tables.looks import Look, look_of

_SPACE = r"(?:[ \t]|(?<!\d)\xa0|\xa0(?!\d))"  # Between digits, a no-break space groups thousands.
_COMMENT = re.compile(r"^\s*(?:#+\s+|#(?=[a-z]))(?![,;|\s])")


class Separator(NamedTuple):
    """A character between cells. With a `gap`, each match of that pattern counts as one."""

    name: str
    character: str
    gap: str | None = None

    def reader(self, lines: Iterable[str], strict: bool = True) -> Iterator[list[str]]:
        """A `csv.reader` of these lines."""
        if self.gap is not None:
            gap = re.compile(self.gap)
            lines = (gap.sub(self.character, line.strip()) + "\n" for line in lines)
        return csv.reader(lines, delimiter=self.character, skipinitialspace=True, strict=strict)

    def rows(self, lines: list[str]) -> list[Row]:
        """The first lines as rows. A header may be written as a comment."""
        bare = [_COMMENT.sub("", line) for line in lines]
        reader, rows = self.reader(bare, strict=False), []
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                rows.append(Row(reader.line_num, cells))  # pyright: ignore[reportAttributeAccessIssue]
        return rows


COMMA = Separator("comma-separated text", ",")
SPACES = Separator("aligned text", " ", f"{_SPACE}+")
NONE = Separator("one column of text", "\x1f")
_TAB = Separator("tab-separated text", "\t")
# Of two that do equally well, the earlier is less likely to be part of a cell.
_USUAL = (
    _TAB,
    Separator("semicolon-separated text", ";"),
    Separator("bar-separated text", "|"),
    COMMA,
    Separator("aligned text", "\t", rf"{_SPACE}{{2,}}|\t"),  # Its cells may have spaces in them.
    SPACES,
    NONE,
)
_BY_NAME = {each.character: each for each in _USUAL[:4]} | {"tab": _TAB, "\\t": _TAB}
_BY_NAME |= {"space": SPACES, " ": SPACES}


def named_separator(name: str) -> Separator:
    """The separator that the user or the file asks for."""
    if name not in _BY_NAME and (len(name) != 1 or not name.isascii() or name in '"\r\n\0'):
        raise ValueError(f"--separator must be one character, tab or space, not {name!r}.")
    return _BY_NAME.get(name) or Separator(f"text separated by {name!r}", name)


def find_separator(lines: list[str], decimal: str | None) -> Separator:
    """The one that gives the most rows of one width, and then the most numbers among cells."""

    def rank(separator: Separator) -> tuple[float, float]:
        try:
            rows = separator.rows(lines)
        except csv.Error:
            return -1, 0
        if separator == NONE:  # Values, and a name above them.
            count = sum(look_of(row.cells[0]) != Look.TEXT for row in rows)
            return min(count + 1, len(rows)), 2 if decimal == "," and count == len(rows) else -1
        if (width := usual_width(rows)) < 2:
            return -1, 0
        # A separator may end the data's lines and not the header's, or the other way round.
        alike = [c for _, c in rows if len(c) == width or (len(c) > 1 and _ends_apart(c, width))]
        looks = [look_of(cell) for cells in alike[-10:] for cell in cells if cell]
        values = 1 - looks.count(Look.TEXT) / len(looks)
        prose = separator.gap is not None and values < 0.5 and len(alike) < len(rows)
        return len(alike) / (4 if prose else 1), values

    signs = set("".join(lines))
    spaced = not signs.isdisjoint(" \t\xa0")
    present = [s for s in _USUAL if s == NONE or (spaced if s.gap else s.character in signs)]
    return max(present, key=rank)


def usual_width(rows: list[Row]) -> int:
    """The number of cells that most of the last rows have. The first ones may be titles."""
    late = rows[-9:][min(len(rows), 9) // 3 :]
    widths = Counter(len(row.cells) for row in late)
    return max(widths, key=lambda width: (widths[width], width), default=0)


def _ends_apart(cells: list[str], width: int) -> bool:
    return len(cells) == width - 1 or (len(cells) == width + 1 and not cells[-1])
