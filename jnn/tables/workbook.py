"""Excel workbooks."""

import datetime
import io
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from jnn.core.words import named, quoted
from jnn.tables.cells import Cells, transposed
from jnn.tables.grid import Grid, trimmed
from jnn.tables.header import HEAD_ROWS, Row, find_header
from jnn.tables.limits import MAX_BYTES, MAX_SHEET_CELLS, check_limit, check_shape
from jnn.tables.looks import Look, look_of
from jnn.tables.options import Options
from jnn.tables.spelling import folded

_FILLED_CELL = re.compile(rb"""[<:]c\s[^<>]*?\br=["']([A-Z]{1,7})(\d{1,10})["'][^<>]*(?<!/)>""")
_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^<>]*t="str")[^<>]*><f[^<]*</f>(?:<v ?/>|(?:<v>)?</)')


def read_workbook(content: bytes, options: Options, known: list[str], usual: str | None) -> Grid:
    """The sheet asked for; or else the `usual` one; or else the first that holds a table."""
    options.refuse("a workbook", "encoding", "separator")
    try:
        notes = _surveyed(content) if content.startswith(b"PK") else []
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheet, choice = _chosen_sheet(book, options.sheet, usual)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(f"It is not a workbook that can be read ({error}).") from None
    check_shape(sheet.height, sheet.width)
    header = find_header(_head(sheet), options.header, known, options.missing, "row")
    count = max(sheet.end[0] + 2 - header.start, 0)
    stored = np.full((count, sheet.width), np.nan)

    def rows() -> Iterator[list[str]]:
        for numbers, row in zip(stored, _data_rows(sheet, header.start - 1), strict=True):
            numbers[:] = [cell if type(cell) in (float, int) else np.nan for cell in row]
            yield list(map(_as_typed, row))

    grid = Grid(
        f"sheet {quoted(sheet.name)} of a workbook",
        header.names or [""] * sheet.width,
        list(map(Cells, transposed(rows(), sheet.width), stored.T)),
        header.start + np.arange(count),
        notes + choice + header.notes,
        unit="row",
        sheet=sheet.name,
        numbered=header.names is None,
    )
    return trimmed(grid)


def _surveyed(content: bytes) -> list[str]:
    """Refuse what would exhaust the memory, and note formulas that have no result.

    A sheet is loaded as one block, so a stray cell in a far corner costs as much as a full sheet.
    """
    notes = []
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = archive.infolist()
        check_limit(sum(part.file_size for part in parts), MAX_BYTES, "bytes when unpacked")
        if not any(part.filename.lower().endswith("workbook.xml") for part in parts):
            raise ValueError("It is an archive, but not an .xlsx workbook. Save it as one, or CSV.")
        for part in parts:
            rows, columns, tail = 0, 0, b""
            with archive.open(part) as file:
                while chunk := file.read(1 << 22):
                    chunk, tail = tail + chunk, chunk[-1000:]
                    if cells := _FILLED_CELL.findall(chunk):
                        letters, numbers = map(set, zip(*cells, strict=True))
                        rows = max(rows, *map(int, numbers))
                        columns = max(columns, *map(_column_number, letters))
                    span = f"cells in a sheet, which reaches row {rows:,} and column {columns:,}"
                    check_limit(rows * columns, MAX_SHEET_CELLS, span)
                    if b"</f>" in chunk and not notes and (found := _UNCALCULATED.search(chunk)):
                        notes.append(
                            f"Formulas such as that in {found[1].decode()} have no saved result, "
                            "and count as empty. Open the workbook and save it again."
                        )
    return notes


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _chosen_sheet(book: Any, wanted: str | None, usual: str | None) -> tuple[Any, list[str]]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    names = [sheet.name for sheet in sheets]
    load = partial(book.get_sheet_by_name, load_merged_cells=True)
    if wanted is not None:
        found = [name for name in names if folded(name) == folded(wanted)]
        if not found:
            raise ValueError(f"It has no sheet {quoted(wanted)}. Its sheets are {named(names)}.")
        return load(found[0]), []
    shown = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    if not shown:
        raise ValueError("It has no visible sheet of cells.")
    name = usual if usual in shown else shown[0]
    if len(shown) > 1 and usual not in shown:
        sizes = {name: _values_in(load(name)) for name in shown}
        name = next(name for name in shown if sizes[name] >= min(max(sizes.values()) / 2, 50))
    others = named(other for other in names if other != name)
    notes = [f"Its other sheets are {others}; --sheet chooses one."] if others else []
    return load(name), notes


def _values_in(sheet: Any) -> int:
    return sum(look_of(cell) == Look.VALUE for row in _head(sheet) for cell in row.cells)


def _rows(sheet: Any) -> Iterator[list[Any]]:
    """Every row from the sheet's first, each with the columns in use."""
    return sheet.iter_rows() if sheet.height else iter(())


def _data_rows(sheet: Any, first: int) -> Iterator[list[Any]]:
    """The rows from `first` on. A cell that is merged down several rows belongs to each."""
    starting, merged = defaultdict(list), {}
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        if sheet.start[1] <= left <= sheet.end[1]:
            starting[top].append((left - sheet.start[1], bottom))
    for number, row in islice(enumerate(_rows(sheet)), first, None):
        merged = {column: span for column, span in merged.items() if span[0] >= number}
        merged |= {column: (bottom, row[column]) for column, bottom in starting.get(number, ())}
        for column, (_, cell) in merged.items():
            row[column] = cell
        yield row


def _head(sheet: Any) -> list[Row]:
    rows = (
        Row(number, [_as_typed(cell).strip() for cell in row])
        for number, row in enumerate(_rows(sheet), 1)
    )
    return list(islice((row for row in rows if any(row.cells)), HEAD_ROWS))


def _as_typed(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return str(cell)
