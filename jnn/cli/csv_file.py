"""Reading and writing CSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TextIO

import pandas as pd

_FORMULA = re.compile(r"\s*[=@]|\s*[+-](?![\d.]*$)|[\t\r]")


def read_csv(path: Path, as_text: str | None = None) -> pd.DataFrame:
    """A comma-separated UTF-8 file with a header row. The column `as_text` is left as typed."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not in the UTF-8 encoding. Save it as CSV UTF-8.") from None
    try:
        rows = csv.reader(io.StringIO(text), skipinitialspace=True)
        names = [name.strip() for name in next((row for row in rows if any(row)), [])]
        first = next((row for row in rows if any(row)), None)
    except csv.Error as error:
        raise ValueError(f"{path} is not a CSV file: {error}.") from None
    if first is None:
        raise ValueError(f"{path} needs a header row and at least one row of data.")
    if len(first) > len(names):  # pandas would take the first column for an index.
        raise ValueError(
            f"{path} has {len(names)} comma-separated names in its header, {names}, "
            f"but {len(first)} cells in its first row."
        )
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"{path} has several columns named {repeated[0]!r}.")
    return pd.read_csv(
        io.StringIO(text.lstrip("\n")),
        header=0,
        names=names,
        dtype={as_text: str} if as_text in names else None,
        keep_default_na=False,
        na_values={name: [""] for name in names if name != as_text},
        skipinitialspace=True,
        low_memory=False,
    )


def write_column(stream: TextIO, name: str, cells: Iterable[Any]) -> None:
    """Write one column. Text that a spreadsheet would run as a formula gets a leading quote."""
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow([name])
    writer.writerows(
        [f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell] for cell in cells
    )
