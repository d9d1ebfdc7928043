"""Text files: comma, semicolon, tab or aligned columns."""

import codecs
import csv
import re
from array import array
from collections.abc import Collection, Iterator
from itertools import accumulate

import numpy as np

from jnn.core.words import counted, quoted
from jnn.tables.cells import Cells, transposed
from jnn.tables.content import Content, as_text, line_count, single_spaced
from jnn.tables.grid import Grid, trimmed
from jnn.tables.header import HEAD_ROWS, Header, Row, find_header
from jnn.tables.limits import MAX_COLUMNS, check_limit, check_shape
from jnn.tables.options import Options
from jnn.tables.regular import split_regular
from jnn.tables.remarks import cut_remarks, is_comment, is_prose, noted
from jnn.tables.separators import Separator, find_separator, named_separator, usual_width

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
    suspect = (
        separator.gap is None and _filled_width(above) > 1 and len(above) != usual_width(first)
    )
    names = _names(header, first, above if suspect else None)
    start, tail = offsets[header.start - 1], content[-_HEAD_BYTES:]
    body = memoryview(content)[start : len(content) - len(tail) + len(tail.rstrip(b"\r\n"))]
    shape = line_count(body), len(names)
    check_shape(*shape)
    columns, numbers, remarks = None, header.start + np.arange(shape[0]), []
    if separator.gap is None:  # Arrow would keep a quote that follows a space.
        unquoted = content.find(b'"', start) < 0
        if unquoted or content.find(f'{separator.character} "'.encode()) < 0:
            columns = split_regular(body, separator.character, shape, first, options)
        if unquoted and columns is None:
            least = _filled_width(names) or len(names)
            rest, remarks = cut_remarks(body, separator, least, header.start)
            numbers = np.delete(numbers, [row.line - header.start for row in remarks])
            if remarks:
                shape = len(numbers), len(names)
                columns = split_regular(rest, separator.character, shape, first, options)
    elif all(content.find(sign, start) < 0 for sign in (b'"', b"\t", b"\xa0")):
        columns = split_regular(single_spaced(body), " ", shape, first, options)
    if columns is None:
        columns, numbers, remarks = _split_any(as_text(body), separator, names, header.start)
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
    named = _filled_width(names)
    sizes = [(len(cells), _filled_width(cells)) for _, cells in data]
    fits = any(filled <= len(names) and named <= size for size, filled in sizes)
    if data and not (fits and header.names):
        raise ValueError(
            f"Its header has {counted(named, 'name')}, but line {data[0].line} has "
            f"{counted(sizes[0][0], 'cell')}. Give each column a name, put quotes around cells "
            "that hold the separator, or say where the names are with --header."
        )
    trailing = width == len(names) + 1 and all(filled < width for _, filled in sizes)
    return [*names, ""] if trailing else names[: max(named, width)]


def _filled_width(cells: list[str]) -> int:
    return max((place + 1 for place, cell in enumerate(cells) if cell.strip()), default=0)


def _split_any(
    body: str, separator: Separator, names: list[str], start: int
) -> tuple[list[Cells], np.ndarray, list[Row]]:
    """Follow cells that span lines, pass over remarks, and name any line of the wrong width."""
    check_shape(body.count("\n") + 1, len(names))
    width, numbers, remarks = len(names), array("q"), []
    least = _filled_width(names) or width

    def rows() -> Iterator[list[str]]:
        reader = separator.reader(found[0] for found in re.finditer(r".*\n|.+", body))
        line, footer = start, None
        try:
            for cells in reader:
                filled = width if len(cells) == width else _filled_width(cells)
                if not filled or (least <= len(cells) and filled <= width):
                    if footer and filled:
                        raise _wrong_width(footer, width)
                    numbers.append(line)
                    yield cells if len(cells) == width else (cells + [""] * width)[:width]
                elif is_comment(cells):
                    remarks.append(Row(line, cells))
                elif is_prose(cells):
                    footer = footer or Row(line, cells)
                    remarks.append(Row(line, cells))
                else:
                    raise _wrong_width(Row(line, cells), width)
                line = start + reader.line_num  # pyright: ignore[reportAttributeAccessIssue]
        except csv.Error as error:
            raise ValueError(f"Line {line} cannot be split ({error}). Check its quotes.") from None

    columns = list(map(Cells, transposed(rows(), width)))
    return columns, np.array(numbers), remarks


def _wrong_width(row: Row, width: int) -> ValueError:
    return ValueError(
        f"The table has {counted(width, 'column')}, but line {row.line} has "
        f"{counted(len(row.cells), 'cell')}: {quoted(' | '.join(row.cells))}. Mend or delete it."
    )
