"""The fast way to split text, for a file whose every line is one whole row."""

import re
from collections.abc import Sequence
from functools import cache, reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv as arrow_csv

from jnn.tables.cells import Cells, Parsed, Text, as_mask, is_one_of, pc
from jnn.tables.content import line_edges
from jnn.tables.gaps import WORDS
from jnn.tables.header import Row
from jnn.tables.numbers import shown_mark
from jnn.tables.options import Options

LARGE = 1_000_000  # Bytes. From here on, plain numbers are parsed without being kept as text.


def split_regular(
    body: memoryview, separator: str, shape: tuple[int, int], first: list[Row], options: Options
) -> list[Cells | Parsed] | None:
    """The columns, or None if the text is not of this shape. `first` has its first rows."""
    names, gaps = list(map(str, range(shape[1]))), [*WORDS, *options.missing]

    def parse(numeric: Sequence[str] = (), mark: str = ".") -> Any:
        types = dict.fromkeys(names, pa.string()) | dict.fromkeys(numeric, pa.float64())
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(pa.py_buffer(body)),
                arrow_csv.ReadOptions(column_names=names, block_size=1 << 21),
                arrow_csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(
                    check_utf8=False, column_types=types, null_values=gaps, decimal_point=mark
                ),
            )
        except pa.ArrowInvalid:
            return None
        return table if len(table) == shape[0] else None

    texts = cache(parse)
    mark, marks = _plain_columns(first, names, gaps, options) if len(body) > LARGE else (".", {})
    table = parse(list(marks), mark) if marks else None
    if table is None or _has_rows_of_gaps(body, separator, table):
        return None if texts() is None else [Cells(c.combine_chunks()) for c in texts().columns]

    def column(name: str) -> Cells | Parsed:
        def spell() -> Text:
            return pc.utf8_trim_whitespace(texts()[name].combine_chunks())

        if name not in marks:
            return Cells(table[name].combine_chunks())
        numbers = np.frombuffer(pa.allocate_buffer(8 * len(table)))  # Faster than NumPy's pages.
        np.concatenate([chunk.to_numpy(False) for chunk in table[name].chunks], out=numbers)
        return Parsed(numbers, marks[name], cache(spell))

    return list(map(column, names))


def _has_rows_of_gaps(body: memoryview, separator: str, table: pa.Table) -> bool:
    """Whether a row in which nothing was found may have words such as NA, and so not be blank."""
    numeric = [column for column in table.columns if column.type != pa.string()]
    if not all(column.null_count for column in numeric):
        return False
    rows = np.flatnonzero(reduce(np.logical_and, (as_mask(c.is_null()) for c in numeric)))
    for column in table.columns:
        if len(rows) and column.type == pa.string():
            rows = rows[is_one_of(pc.utf8_trim_whitespace(column.take(rows)), [""])]
    if not len(rows):
        return False
    edges, padding = line_edges(body), f"{separator} \r\n".encode()
    if len(edges) != len(table) + 1:
        return True
    return any(bytes(body[edges[row] : edges[row + 1]]).strip(padding) for row in rows)


def _plain_columns(
    first: list[Row], names: list[str], gaps: list[str], options: Options
) -> tuple[str, dict[str, str | None]]:
    """The file's decimal mark, and the columns that start with plain numbers and what they show."""
    plain, absent = re.compile(r"-?(?!0\d)\d*[.,]?\d+(?:[eE][-+]?\d+)?", re.ASCII), set(gaps)
    rows = [cells for _, cells in first if len(cells) == len(names)]
    marks = {}
    for name, column in zip(names, zip(*rows, strict=True), strict=False):
        cells = [cell for cell in column if cell not in absent]
        if cells and all(map(plain.fullmatch, cells)):
            mark, doubtful = shown_mark(pa.array(cells))
            marks[name] = mark if doubtful is None else "doubtful"
    shown = {options.decimal} if options.decimal else {*marks.values()} & {".", ","}
    if len(shown) != 1:  # Nothing tells what a later 1.234 would mean, so allow no mark at all.
        return "\x01", {name: None for name, mark in marks.items() if mark is None}
    (mark,) = shown
    return mark, {name: mark for name, own in marks.items() if own in (mark, None, "doubtful")}
