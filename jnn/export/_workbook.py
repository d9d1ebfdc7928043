"""An Excel workbook whose formulas calculate a fit's predictions."""

import io
from numbers import Real
from typing import Any

import numpy as np

from jnn.core.settings import check_count
from jnn.data.blocks import Table
from jnn.data.columns import DAY, Columns
from jnn.data.inputs import in_order
from jnn.data.kinds import OTHER, TIME, Kind
from jnn.export._formulas import CONSTANTS, EPOCH, ROW, Formulas
from jnn.export._members import columns_of, members_of
from jnn.storage.file import PathLike, write_atomically
from jnn.workflow.fit import Fit

MAX_COLUMNS, MAX_TEXT = 16_384, 32_767  # Excel's limits.
MAX_FORMULAS = 2_000_000


def to_workbook(fit: Fit, path: PathLike, x: Any = None, *, spare_rows: int = 10) -> None:
    """Write an .xlsx file in which each row of inputs gets a prediction, by live formulas.

    Args:
        fit: A cascade, an MLP or a committee of them, fitted on a table.
        path: The file to write.
        x: Rows to fill in. By default, one typical row.
        spare_rows: Further rows with formulas and no inputs. Copying a row down makes more.
    """
    from xlsxwriter import Workbook

    columns = columns_of(fit)
    check_count("spare_rows", spare_rows, 0)
    formulas = Formulas(columns, members_of(fit), fit.encoding.targets)
    table = _typical_row(columns) if x is None else columns.read(x)[0]
    _check_size(formulas, len(columns.kinds), len(table) + spare_rows)
    rows = _rows(columns, table, x) + [[]] * spare_rows
    content = io.BytesIO()
    with Workbook(content, {"in_memory": True}) as book:
        _write_predictions(book, columns, formulas, rows)
        sheet = book.add_worksheet(CONSTANTS)
        sheet.set_column(0, 0, 44)
        for row, values in enumerate(formulas.constants):
            _write_row(sheet, row, values)
    write_atomically(path, content.getvalue())


def _check_size(formulas: Formulas, inputs: int, rows: int) -> None:
    steps = len(formulas.results) + len(formulas.working)
    if inputs + steps > MAX_COLUMNS:
        raise ValueError(
            f"This fit needs {inputs + steps:,} columns, and a workbook has {MAX_COLUMNS:,}. "
            "Export it to NumPy, or fit fewer members."
        )
    if rows * steps > MAX_FORMULAS:
        raise ValueError(
            f"{rows:,} rows of {steps:,} formulas are over the limit of {MAX_FORMULAS:,} "
            "formulas in a workbook. Fill in fewer rows."
        )


def _typical_row(columns: Columns) -> Table:
    codes = np.array([0 if kind.levels else np.nan for kind in columns.kinds], float)
    codes[columns.measured] = columns.typical
    return codes[None]


def _rows(columns: Columns, table: Table, x: Any) -> list[list[Any]]:
    """The cells to show for `x`, which was read as `table`."""
    rows = [list(map(_shown, columns.kinds, codes)) for codes in table]
    categories = np.array([kind.name == "category" for kind in columns.kinds])
    if len(unknown := np.argwhere((table == OTHER) & categories)):  # Their codes have no text.
        cells = np.asarray(in_order(x, columns.names), object)
        for row, column in unknown:
            rows[row][column] = str(cells[row, column])
    return rows


def _shown(kind: Kind, code: float) -> Any:
    """What a person would type for a cell that was read as `code`."""
    if np.isnan(code):
        return None
    if kind.name == "category":
        return None if code == OTHER else kind.levels[int(code)]
    return code / DAY + EPOCH if kind == TIME else code


def _write_predictions(
    book: Any, columns: Columns, formulas: Formulas, rows: list[list[Any]]
) -> None:
    sheet, first = book.add_worksheet("Predict"), len(columns.kinds)
    steps, working = formulas.results + formulas.working, first + len(formulas.results)
    # As text, a category such as 007 or 1-2 stays what was typed.
    styles = {"number": "General", "time": "yyyy-mm-dd hh:mm:ss", "category": "@"}
    for column, kind in enumerate(columns.kinds):
        style = book.add_format({"num_format": styles[kind.name], "font_color": "blue"})
        sheet.set_column(column, column, 20 if kind == TIME else 14, style)
    sheet.set_column(first, working - 1, 16, book.add_format({"bg_color": "#FFF2CC"}))
    grey = book.add_format({"font_color": "gray"})
    sheet.set_column(working, first + len(steps) - 1, 14, grey, {"level": 1})
    sheet.set_row(0, 32, book.add_format({"bold": True, "text_wrap": True, "bottom": 1}))
    sheet.freeze_panes(1, 0)
    _write_row(sheet, 0, [*map(str, columns.labels), *(step.title for step in steps)])
    for row, values in enumerate(rows, 1):
        _write_row(sheet, row, values)
        for column, step in enumerate(steps, first):
            # With no stored result, every program calculates the cell when it opens the file.
            sheet.write_formula(row, column, step.formula.replace(ROW, str(row + 1)), None, "")


def _write_row(sheet: Any, row: int, values: list[Any]) -> None:
    """Each by its type: `sheet.write` would take some text for a formula or a link."""
    for column, value in enumerate(values):
        if isinstance(value, bool | np.bool_):
            sheet.write_boolean(row, column, bool(value))
        elif isinstance(value, Real):
            sheet.write_number(row, column, float(value))
        elif value is not None:
            _write_text(sheet, row, column, str(value))


def _write_text(sheet: Any, row: int, column: int, text: str) -> None:
    if len(text) > MAX_TEXT:
        raise ValueError(f"{text[:40]!r}... is longer than a cell's {MAX_TEXT:,} characters.")
    if text.startswith("<r>"):  # XlsxWriter would pass it on as XML.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text)
