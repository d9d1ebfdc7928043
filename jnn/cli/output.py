"""What commands write: messages, CSV, JSON and pictures."""

import json
import math
import re
import sys
from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

import jnn
from jnn.storage.file import write_atomically

_FORMULA = re.compile(r"\s*[=@]|\s*[+-](?![\d.]*$)|[\t\r]")


def say(*lines: object) -> None:
    """Write to standard error."""
    print(*lines, sep="\n", file=sys.stderr, flush=True)


def titled(title: str, values: np.ndarray, names: Any) -> dict[str, np.ndarray]:
    """Columns of a result: `title` for a lone one, and otherwise `title_NAME`."""
    if values.shape[1] == 1:
        return {title: values[:, 0]}
    names = names if len(names) == values.shape[1] else range(1, values.shape[1] + 1)
    return {f"{title}_{name}": column for name, column in zip(names, values.T, strict=True)}


def as_csv(frame: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets a leading quote."""
    safe = frame.copy()
    for name, cells in frame.items():
        if cells.dtype.kind == "O":
            safe[name] = cells.map(_as_text)
    return safe.rename(columns=_as_text).to_csv(index=False, lineterminator="\n")


def as_json(value: Any) -> str:
    """Strict JSON, in which a frame is a list of rows and NaN is null."""
    return json.dumps(_plain(value), allow_nan=False) + "\n"


def as_columns(frame: pd.DataFrame) -> str:
    """A table to read on a terminal."""
    return frame.to_string(index=False, float_format="{:.5g}".format, na_rep="")


def write(text: str, path: Any = None) -> None:
    """Write a result to a file, atomically, or else to standard output."""
    if path is None:
        sys.stdout.write(text)
    else:
        write_atomically(path, text.encode())


def answer(arguments: Namespace, facts: Any, text: str = "") -> None:
    """Write a command's result, for a script or for a person."""
    write(as_json(facts) if arguments.json else text)


def draw(arguments: Namespace, result: Any, x: Any = None, y: Any = None) -> list[str]:
    """Draw the pictures that --plots asks for, and return their paths."""
    if arguments.plots is None:
        return []
    paths = jnn.plot.report(result, arguments.plots.expanduser(), x, y)
    say(f"Drew {', '.join(path.name for path in paths)} in {arguments.plots}.")
    return list(map(str, paths))


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _plain(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        return _plain(value.to_dict("records"))
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, int | str | None) else str(value)
