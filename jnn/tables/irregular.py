"""The slow way to split text, a line at a time, which follows any file."""

import csv
import re
from array import array
from collections.abc import Iterator

import numpy as np

from jnn.core.words import counted, quoted
from jnn.tables.cells import Cells, transposed
from jnn.tables.header import Row, filled_width
from jnn.tables.limits import check_shape
from jnn.tables.remarks import fits, is_comment, is_prose
from jnn.tables.separators import Separator


def split_any(
    body: str, separator: Separator, names: list[str], start: int
) -> tuple[list[Cells], np.ndarray, list[Row]]:
    """Follow cells that span lines, pass over remarks, and name any line of the wrong width."""
    check_shape(body.count("\n") + 1, len(names))
    width, numbers, remarks = len(names), array("q"), []
    least = filled_width(names) or width

    def rows() -> Iterator[list[str]]:
        reader = separator.reader(found[0] for found in re.finditer(r".*\n|.+", body))
        line, footer = start, None
        try:
            for cells in reader:
                if len(cells) == width or fits(cells, least, width):
                    if footer and (len(cells) == width or filled_width(cells)):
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
