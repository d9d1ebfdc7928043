"""One Python file: the code of `_standalone.py`, with a fit's numbers in place of its blanks."""

import math
import textwrap
from importlib import resources
from typing import Any

import numpy as np

from jnn.data.inputs import FARTHEST
from jnn.data.targets import Labels
from jnn.export._members import columns_of, members_of
from jnn.storage.file import PathLike, write_atomically
from jnn.workflow.fit import Fit

_BLANKS = "# The fitted model.\n"
_WIDTH = 96


def to_numpy(fit: Fit, path: PathLike) -> None:
    """Write a Python module with `predict(x)` and `predict_proba(x)`, that needs only NumPy."""
    columns, targets = columns_of(fit), fit.encoding.targets
    parts = ("measured", "typical", "tails", "cycles", "marks", "scaler")
    inputs = {part: getattr(columns, part) for part in parts}
    if isinstance(targets, Labels):
        outputs = {part: getattr(targets, part) for part in ("exclusive", "one_hot", "sharpness")}
    else:
        outputs = {**targets.scaler._asdict(), "log": targets.log, "constant": targets.constant}
    model = {
        "COLUMNS": columns.labels,
        "CLASSES": targets.classes if isinstance(targets, Labels) else None,
        "KINDS": columns.kinds,
        "INPUTS": {"named": bool(columns.names), "reach": min(columns.reach, FARTHEST), **inputs},
        "TARGETS": {"shape": targets.shape, **outputs},
        "MEMBERS": members_of(fit),
    }
    source = resources.files("jnn.export").joinpath("_standalone.py").read_text("utf-8")
    lines = (f"{name} = {_literal(value)}\n" for name, value in model.items())
    write_atomically(path, "".join([*source.partition(_BLANKS)[:2], *lines]).encode())


def _literal(value: Any) -> str:
    """Source for `value`. A user's text enters the file only here, quoted and escaped."""
    if isinstance(value, np.ndarray):
        return _array(value)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()  # pyright: ignore[reportAttributeAccessIssue]
    if isinstance(value, dict):
        return _enclosed("{", [f"{key!a}: {_literal(part)}" for key, part in value.items()], "}")
    if isinstance(value, list | tuple):
        return _enclosed("[", list(map(_literal, value)), "]")
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    for kind in (bool, int, float, str, bytes):
        if isinstance(value, kind):  # A subclass, such as an enum, would print its own name.
            return ascii(kind(value))  # pyright: ignore[reportArgumentType]
    if value is not None:
        raise ValueError(f"Cannot write the label {value!r}: it is not text or a number.")
    return "None"


def _array(array: np.ndarray) -> str:
    def numbers(part: np.ndarray) -> str:
        if part.ndim > 1:
            return _enclosed("[", list(map(numbers, part)), "]")
        # `str` gives the fewest digits that bring the same float32 back.
        lines = textwrap.wrap(", ".join(map(str, part)), _WIDTH - 24, break_on_hyphens=False)
        return _enclosed("[", [line.rstrip(",") for line in lines], "]")

    if array.dtype.kind in "mM":
        cells = _literal(array.astype(np.int64).tolist())
    elif array.dtype.kind in "iuf" and np.isfinite(array).all():
        cells = numbers(array)
    else:
        cells = _literal(array.tolist())
    return f"np.array({cells}, {str(array.dtype)!a})"


def _enclosed(opening: str, items: list[str], closing: str) -> str:
    line = ", ".join(items)
    if len(line) < _WIDTH - 24 and "\n" not in line:
        return opening + line + closing
    body = "".join(f"{item},\n" for item in items)
    return f"{opening}\n{textwrap.indent(body, '    ')}{closing}"
