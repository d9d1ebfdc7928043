"""What each column of a table holds, and its cells as numbers: values, codes or seconds."""

import datetime
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Real, Shaped

from jnn.core.registry import built_in
from jnn.data.blocks import CELLS, View, spans
from jnn.data.layout import as_array

MAX_LEVELS = 200
OTHER = -1.0  # The code of a category that is rare or new.

Cells = Shaped[np.ndarray, " rows"]


@built_in("Kind")
class Kind(NamedTuple):
    """A "number", a "time" or a "category". A category's code is its place in `levels`."""

    name: str
    levels: tuple[str, ...] = ()


NUMBER, TIME = Kind("number"), Kind("time")


def is_table(x: Any) -> bool:
    """Whether `x` is a frame, or rows of single cells rather than sequences."""
    if hasattr(x, "columns") or not isinstance(x, list | tuple):
        return hasattr(x, "columns") or np.ndim(x) == 2
    first = next((row for row in x if hasattr(row, "__len__") and len(row)), None)
    return first is not None and not isinstance(first, str) and np.ndim(next(iter(first))) == 0


def read_table(
    x: Any, names: tuple[str, ...] | None, known: tuple[Kind, ...] | None = None
) -> tuple[View, tuple[Kind, ...]]:
    """The table with NaN where a cell is missing, and its kinds: as `known`, or else as found."""
    frame = hasattr(type(x), "dtypes")  # Asking x itself would build them.
    types = [_type_name(kind) for kind in x.dtypes] if frame else []
    plain = all(kind.startswith(("float", "int", "uint", "bool")) for kind in types)
    # Joining a frame's columns is quicker than fetching each, but copies them.
    joined = plain and not (frame and len(x) * len(types) > 16 * CELLS)
    cells = as_array("x", x) if joined else None
    rows, width = x.shape if cells is None else cells.shape
    if not width:
        raise ValueError(f"x has no columns: it has shape {(rows, width)}.")
    if known is not None and width != len(known):
        raise ValueError(
            f"The network was fitted on {len(known)} input columns, but x has {width}."
        )
    labels = names or range(width)
    if cells is not None and cells.dtype.kind in "biuf" and set(known or ()) <= {NUMBER}:
        table, kinds = View(cells), (NUMBER,) * width
    else:
        read = [
            _read_column(
                _column(x, j) if frame else cells[:, j],  # pyright: ignore[reportOptionalSubscript]
                label,
                known and known[j],
                declared=frame and types[j].startswith(("categor", "enum")),
            )
            for j, label in enumerate(labels)
        ]
        table, kinds = View([column for column, _ in read]), tuple(kind for _, kind in read)
    for span in spans(table):
        if (infinite := np.isinf(table[span])).any():
            row, j = np.argwhere(infinite)[0].tolist()
            raise ValueError(
                f"x has an infinite value in column {labels[j]!r}, row {span.start + row}. "
                "Fix it, or make it NaN."
            )
    return table, kinds


def _type_name(dtype: Any) -> str:
    """NumPy takes microseconds to name a type, which adds up over a frame's columns."""
    native = isinstance(dtype, np.dtype) and dtype.kind in "biuf"
    return "float" if native else str(dtype).lower()


def _column(frame: Any, index: int) -> Cells:
    return (frame.iloc[:, index] if hasattr(frame, "iloc") else frame[:, index]).to_numpy()


def _read_column(
    cells: Cells, label: Any, known: Any, declared: bool
) -> tuple[Real[np.ndarray, " rows"], Kind]:
    import pandas as pd  # Slow to import.

    if cells.dtype.kind in "cV":
        raise ValueError(f"x must hold real numbers, not {cells.dtype}.")
    if not declared and (kind := _NATIVE.get(cells.dtype.kind)) and known in (None, kind):
        return (_seconds(cells) if cells.dtype.kind in "mM" else cells), kind
    try:  # Each different cell is looked at once. A missing one gets the code -1.
        codes, values = pd.factorize(cells.astype(object) if cells.dtype.kind in "US" else cells)
    except TypeError:
        raise TypeError(
            f"x has a list or a dict in column {label!r}; each argument must be a string, a "
            "number or a time."
        ) from None
    values = list(pd.Index(values, dtype=values.dtype))
    counts = np.bincount(codes + 1, minlength=len(values) + 1)[1:]
    kind = known or _kind_of(values, counts, declared)
    numbers: list[Any]
    if kind.name == "category":
        places = {level: code for code, level in enumerate(kind.levels)}
        numbers = [
            places.get(text, OTHER) if (text := _text(value)) else np.nan for value in values
        ]
    else:
        numbers = list(map(_time if kind == TIME else _number, values))
    if None in numbers:
        code = numbers.index(None)
        advice = "" if known else ' If the column holds categories, give it the type "category".'
        raise ValueError(
            f"x has {str(values[code])!r}, which is not a {kind.name}, in column {label!r}, "
            f"row {np.argmax(codes == code)}. Fix the cell, or leave the column out.{advice}"
        )
    return np.array([*numbers, np.nan], float)[codes], kind


_NATIVE = {**dict.fromkeys("biufm", NUMBER), "M": TIME}


def _kind_of(values: list[Any], counts: np.ndarray, declared: bool) -> Kind:
    """What most cells are. The odd ones out are then mistakes, and not further categories."""
    texts = list(map(_text, values))
    counts = np.where([bool(text) for text in texts], counts, 0)
    if not declared:
        sample = np.linspace(0, len(values) - 1, min(len(values), 1000)).astype(int)
        for kind, read in ((NUMBER, _number), (TIME, _time)):
            fits = [read(values[index]) is not None for index in sample]
            if 2 * counts[sample] @ fits >= counts[sample].sum():
                return kind
    totals: dict[str, int] = {}
    for text, count in zip(texts, counts.tolist(), strict=True):
        totals[text] = totals.get(text, 0) + count
    # A value seen once, such as a name, can teach nothing and need not be kept in a model file.
    common = sorted((-count, text) for text, count in totals.items() if count > 1)
    return Kind("category", tuple(sorted(text for _, text in common[:MAX_LEVELS])))


def _text(value: Any) -> str:
    """A category's name. A missing value turns a column's 3 into 3.0, so those are the same."""
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if whole else value).strip()


def _number(value: Any) -> float | None:
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, str):
        value = {"": np.nan, "True": 1, "False": 0}.get(value.strip(), value)
    try:
        return None if isinstance(value, np.datetime64) else float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def _time(value: Any) -> float | None:
    """Seconds since 1970, from a time or from ISO 8601 text. One without a zone counts as UTC."""
    if isinstance(value, np.datetime64):
        return float(_seconds(np.asarray(value)))
    if isinstance(value, str):
        try:
            value = datetime.datetime.fromisoformat(value.strip())
        except ValueError:
            return None if value.strip() else np.nan
    if isinstance(value, datetime.datetime):
        return value.replace(tzinfo=value.tzinfo or datetime.UTC).timestamp()
    return _time(value.isoformat()) if isinstance(value, datetime.date) else None


def _seconds(times: np.ndarray) -> np.ndarray:
    spans = times - np.datetime64(0, "s") if times.dtype.kind == "M" else times
    return spans / np.timedelta64(1, "s")
