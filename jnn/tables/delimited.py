"""Text files: comma, semicolon, tab or aligned columns."""

import codecs
import csv
import re
from collections.abc import Collection
from itertools import accumulate

import numpy as np

from jnn.core.words import counted
from jnn.tables.content import Content, as_text, line_count, single_spaced
from jnn.tables.grid import Grid, trimmed
from jnn.tables.header import HEAD_ROWS, Header, Row, filled_width, find_header
from jnn.tables.irregular import split_any
from jnn.tables.limits import MAX_COLUMNS, check_limit, check_shape
from jnn.tables.options import Options
from jnn.tables.regular import split_regular
from jnn.tables.remarks import cut_remarks, noted
from jnn.tables.separators import find_separator, named_separator, usual_width

_HEAD_BYTES = 2_000_000  # Also the longest line that a file may start with.


def read_delimited(content: Content, options: Options, known: Collection[str]) -> Grid:
    """Find the separator and the header in the first lines of UTF-8 text, and split the rest."""
    options.refuse("a text file", "sheet")
    head = _first_lines(content)
    lines = list(map(as_text, head))
    mark = len(codecs.BOM_UTF8) * (content[:3] == codecs.BOM_UTF8)
    offsets = [mark, *accumulate(map(len, head))]
    name = options.separator
    if lines and (stated := re.fullmatch(r'"?sep=(.)"?\s*', lines[0])):  # As Excel takes it.
        name, lines[0] = name or stated[1], "\n"
    separator = find_separator(lines, options.decimal) if name is None else named_separator(name)
    try:
        rows = separator.rows(lines)
    except csv.Error as error:
        raise ValueError(f"Its first lines cannot be split into cells: {error}.") from None
    check_limit(max((len(row.cells) for row in rows), default=0), MAX_COLUMNS, "columns")
    header = find_header(rows, options.header, known, options.missing, "line")
    first = [row for row in rows if row.line >= header.start]
    above = next((cells for line, cells in rows if line == header.start - 1), [])
    suspect = separator.gap is None and filled_width(above) > 1 and len(above) != usual_width(first)
    names = _names(header, first, above if suspect else None)
    start, tail = offsets[header.start - 1], content[-_HEAD_BYTES:]
    span = slice(start, len(content) - len(tail) + len(tail.rstrip(b"\r\n")))
    body = memoryview(content)[span]
    check_shape(count := line_count(body), len(names))
    rest, remarks = cut_remarks(content, span, separator, names, header.start)
    numbers = header.start + np.delete(np.arange(count), [r.line - header.start for r in remarks])
    columns, shape = None, (len(numbers), len(names))
    if separator.gap is None:  # Arrow would keep a quote that follows a space.
        if content.find(b'"', start) < 0 or content.find(f'{separator.character} "'.encode()) < 0:
            columns = split_regular(rest, separator.character, shape, first, options)
    elif all(content.find(sign, start) < 0 for sign in (b'"', b"\t", b"\xa0")):
        columns = split_regular(single_spaced(rest), " ", shape, first, options)
    if columns is None:
        columns, numbers, remarks = split_any(as_text(body), separator, names, header.start)
    grid = Grid(
        separator.name,
        names,
        columns,
        numbers,
        header.notes + noted(remarks),
        separator=separator.character,
        numbered=header.names is None,
    )
    return trimmed(grid)


def _first_lines(content: Content) -> list[bytes]:
    lines = content[:_HEAD_BYTES].splitlines(keepends=True)
    if len(content) > _HEAD_BYTES:
        lines.pop()  # It may be cut short.
        if not lines:
            raise ValueError(f"Line 1 is over the limit of {_HEAD_BYTES:,} bytes.")
    return lines[:HEAD_ROWS]


def _names(header: Header, data: list[Row], above: list[str] | None) -> list[str]:
    """A name, perhaps an empty one, for each cell of a data row.

    Cells `above` a table without a header are more likely a header that does not fit than a title.
    """
    width, names = max(usual_width(data), 1), header.names or above
    if names is None:
        return [""] * width
    named = filled_width(names)
    sizes = [(len(cells), filled_width(cells)) for _, cells in data]
    agree = any(filled <= len(names) and named <= size for size, filled in sizes)
    if data and not (agree and header.names):
        raise ValueError(
            f"Its header has {counted(named, 'name')}, but line {data[0].line} has "
            f"{counted(sizes[0][0], 'cell')}. Give each column a name, put quotes around cells "
            "that hold the separator, or say where the names are with --header."
        )
    trailing = width == len(names) + 1 and all(filled < width for _, filled in sizes)
    return [*names, ""] if trailing else names[: max(named, width)]
