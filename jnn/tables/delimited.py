"""Text files: comma, semicolon, tab or aligned columns."""

import csv
import io
import re
from array import array
from collections.abc import Collection, Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from jnn.tables.cells import Cells, Text, transposed
from jnn.tables.grid import Grid, trimmed
from jnn.tables.header import HEAD_ROWS, Header, Row, find_header
from jnn.tables.limits import MAX_COLUMNS, check_limit, check_shape
from jnn.tables.looks import Look, look_of
from jnn.tables.options import Options
from jnn.tables.separators import Separator, find_separator, named_separator, usual_width
from jnn.tables.words import counted, quoted

_HEAD_CHARACTERS = 2_000_000  # Also the longest line that a file may start with.

Body = tuple[list[Text], np.ndarray, list[str]]  # Columns, line numbers and notes.


def decoded(content: bytes, encoding: str | None) -> str:
    """The text of a file, with one kind of line end."""
    name = encoding or "UTF-8"
    advice = "Name its encoding, as in --encoding cp1252 or --encoding utf-16."
    try:
        text = io.TextIOWrapper(io.BytesIO(content), name).read()
    except LookupError:
        raise ValueError(f"--encoding {name} is not an encoding of text.") from None
    except UnicodeError:
        raise ValueError(f"It is not text in the {name} encoding. {advice}") from None
    if (nul := text.find("\0")) >= 0:
        line = text.count("\n", 0, nul) + 1
        raise ValueError(f"Line {line} has a NUL character, so it is not {name} text. {advice}")
    return text.removeprefix("\ufeff")


def read_delimited(text: str, options: Options, known: Collection[str]) -> Grid:
    """Find the separator and the header in the first lines, and split the rest."""
    options.refuse("a text file", "sheet")
    lines = _first_lines(text)
    offsets = np.cumsum([0, *map(len, lines)])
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
    names = _names(header, rows)
    body = text[offsets[header.start - 1] :]
    count = body.count("\n") + (not body.endswith("\n"))
    check_shape(count, len(names))
    split = _split_regular(body, separator, len(names), header.start, count)
    columns, numbers, notes = split or _split_any(body, separator, names, header.start)
    grid = Grid(
        separator.name,
        names,
        list(map(Cells, columns)),
        numbers,
        header.notes + notes,
        separator=separator.character,
        numbered=header.names is None,
    )
    return trimmed(grid)


def _first_lines(text: str) -> list[str]:
    lines = list(islice(io.StringIO(text[:_HEAD_CHARACTERS]), HEAD_ROWS))
    if sum(map(len, lines)) == _HEAD_CHARACTERS:
        lines.pop()  # It may be cut short.
        if not lines:
            raise ValueError(f"Line 1 is over the limit of {_HEAD_CHARACTERS:,} characters.")
    return lines


def _names(header: Header, rows: list[Row]) -> list[str]:
    """A name, perhaps an empty one, for each cell of a data row."""
    data = [row for row in rows if row.line >= header.start]
    width, names = usual_width(data), header.names or []
    named = _filled_width(names)
    if data and header.names is not None:
        sizes = [(len(cells), _filled_width(cells)) for _, cells in data]
        if not any(filled <= len(names) and named <= size for size, filled in sizes):
            raise ValueError(
                f"Its header has {counted(named, 'name')}, but line {data[0].line} has "
                f"{counted(sizes[0][0], 'cell')}. Give each column a name, put quotes around cells "
                "that hold the separator, or say where the names are with --header."
            )
    return (names + [""] * width)[
        : max(named, width if width <= len(names) + 1 or not names else 0)
    ]


def _filled_width(cells: list[str]) -> int:
    return max((place + 1 for place, cell in enumerate(cells) if cell.strip()), default=0)


def _split_regular(
    body: str, separator: Separator, width: int, start: int, count: int
) -> Body | None:
    """The fast way, for a file whose every line is one whole row."""
    if separator.gap is not None or ('"' in body and f'{separator.character} "' in body):
        return None
    names = list(map(str, range(width)))
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader(body.encode()),
            arrow_csv.ReadOptions(column_names=names, block_size=1 << 22),
            arrow_csv.ParseOptions(
                delimiter=separator.character,
                newlines_in_values='"' in body,
                ignore_empty_lines=False,
            ),
            arrow_csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(names, pa.string())
            ),
        )
    except pa.ArrowInvalid:
        return None
    if len(table) != count:
        return None
    return [column.combine_chunks() for column in table.columns], start + np.arange(count), []


def _split_any(body: str, separator: Separator, names: list[str], start: int) -> Body:
    """Follow cells that span lines, pass over remarks, and name any line of the wrong width."""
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
                elif re.match("#(?![A-Z])", cells[0]):
                    remarks.append(Row(line, cells))
                elif len(cells) == 1 and look_of(cells[0].strip()) == Look.TEXT:
                    footer = footer or Row(line, cells)
                    remarks.append(Row(line, cells))
                else:
                    raise _wrong_width(Row(line, cells), width)
                line = start + reader.line_num  # pyright: ignore[reportAttributeAccessIssue]
        except csv.Error as error:
            raise ValueError(f"Line {line} cannot be split ({error}). Check its quotes.") from None

    columns = transposed(rows(), width)
    notes = [
        f"Skipped {counted(len(remarks), 'remark')}, from line {row.line}: {row.shown}."
        for row in remarks[:1]
    ]
    return columns, np.array(numbers), notes


def _wrong_width(row: Row, width: int) -> ValueError:
    return ValueError(
        f"The table has {counted(width, 'column')}, but line {row.line} has "
        f"{counted(len(row.cells), 'cell')}: {quoted(' | '.join(row.cells))}. Mend or delete it."
    )
