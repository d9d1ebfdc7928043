"""Lines among the data that are not data: comments, and closing lines of prose."""

import re

import numpy as np

from jnn.core.words import counted
from jnn.tables.header import Row
from jnn.tables.looks import Look, look_of
from jnn.tables.separators import Separator

MOST_CUT = 10_000  # With more short lines than this, cutting them out gains little.


def is_comment(cells: list[str]) -> bool:
    """Whether a line that does not fit the table starts with #, but not as #N/A does."""
    return re.match("#(?![A-Z])", cells[0]) is not None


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
    body: memoryview, separator: Separator, width: int, start: int
) -> tuple[memoryview, list[Row]]:
    """Text without quotes, less its remarks; or all of it, if some other line is too short."""
    text = np.frombuffer(body, np.uint8)
    edges = np.concatenate([[0], np.flatnonzero(text == ord("\n")) + 1, [len(text)]])
    widths = 1 + np.diff(np.flatnonzero(text == ord(separator.character)).searchsorted(edges))
    if len(short := np.flatnonzero(widths < width)) > MOST_CUT:
        return body, []
    last_row = np.flatnonzero(widths >= width).max(initial=-1)
    remarks, parts, end = [], [], 0
    for line in short.tolist():
        if not (typed := str(body[edges[line] : edges[line + 1]], "utf-8").rstrip("\r\n")):
            continue
        cells = [cell.lstrip(" ") for cell in typed.split(separator.character)]
        if "\r" in typed or not (is_comment(cells) or (line > last_row and is_prose(cells))):
            return body, []
        remarks.append(Row(start + line, cells))
        parts.append(body[end : edges[line]])
        end = edges[line + 1]
    return memoryview(b"".join([*parts, body[end:]])), remarks
