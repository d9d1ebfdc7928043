"""Lines among the data that are not data: comments, and closing lines of prose."""

import re
from collections.abc import Iterator
from itertools import islice

from jnn.core.words import counted
from jnn.tables.content import Content, line_count
from jnn.tables.header import Row, filled_width
from jnn.tables.looks import Look, look_of
from jnn.tables.separators import Separator

MOST_CUT = 10_000  # With more remarks than this, cutting them out gains little.

_COMMENT = "#(?![A-Z])"  # Not #N/A.


def fits(cells: list[str], least: int, width: int) -> bool:
    """Whether a line is blank, or a row of a table that has `least` names and `width` columns."""
    filled = filled_width(cells)
    return not filled or (least <= len(cells) and filled <= width)


def is_comment(cells: list[str]) -> bool:
    """Whether a line that does not fit the table starts with #."""
    return re.match(_COMMENT, cells[0]) is not None


def is_prose(cells: list[str]) -> bool:
    """Whether such a line is one cell of text, which only the foot of a table may have."""
    return len(cells) == 1 and look_of(cells[0].strip()) == Look.TEXT


def noted(remarks: list[Row]) -> list[str]:
    """What the user is told of them."""
    return [
        f"Skipped {counted(len(remarks), 'remark')}, from line {row.line}: {row.shown}."
        for row in remarks[:1]
    ]


def cut_remarks(
    content: Content, span: slice, separator: Separator, names: list[str], line: int
) -> tuple[memoryview, list[Row]]:
    """The text in `span`, which starts on `line`, less the remarks that a quick search finds."""
    least, view = filled_width(names) or len(names), memoryview(content)

    def line_at(start: int) -> tuple[int, list[str] | None]:
        """Its end, and its cells: none if it is blank, and None if it may be part of the table."""
        end = content.find(b"\n", start, span.stop) + 1 or span.stop
        text = str(view[start:end], "utf-8").rstrip("\r\n")
        if not text.strip():
            return end, []
        if '"' in text or "\r" in text or len(text) > 10_000:
            return end, None
        cells = next(separator.reader([text]))
        return end, None if fits(cells, least, len(names)) else cells

    found = {start: line_at(start) for start in _comment_starts(content, span)}
    for start in islice(_starts_from_last(content, span), MOST_CUT):
        end, cells = line_at(start)
        if cells is None or (cells and not (is_comment(cells) or is_prose(cells))):
            break
        found[start] = end, cells
    remarks, parts, done = [], [], span.start
    for start, (end, cells) in sorted(found.items()):
        if cells:
            parts.append(view[done:start])
            line += line_count(parts[-1]) - 1
            remarks.append(Row(line, cells))
            line, done = line + 1, end
    parts = [part for part in (*parts, view[done : span.stop]) if len(part)]
    return parts[0] if len(parts) == 1 else memoryview(b"".join(parts)), remarks


def _comment_starts(content: Content, span: slice) -> list[int]:
    if content.find(b"#", span.start) < 0:
        return []
    found = re.compile(f"\n *{_COMMENT}".encode()).finditer(content, span.start - 1, span.stop)
    return [match.start() + 1 for match in islice(found, MOST_CUT)]


def _starts_from_last(content: Content, span: slice) -> Iterator[int]:
    end = span.stop
    while (end := content.rfind(b"\n", span.start, end)) >= 0:
        yield end + 1
