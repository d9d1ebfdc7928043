"""FANN's and PROBEN1's files, which state their counts and then list numbers, inputs first."""

import dataclasses
import re

import numpy as np
import pyarrow as pa

from jnn.data.splits import Role
from jnn.tables.cells import Cells, is_one_of, pc
from jnn.tables.grid import Grid
from jnn.tables.limits import check_shape
from jnn.tables.numbers import plain_numbers
from jnn.tables.options import Options

_PARTS = {"training": Role.TRAINING, "validation": Role.VALIDATION, "test": Role.TEST}
_SETTING = re.compile(r"\s*(\w+) *= *(\d{1,18})[ \t]*\n")
_COUNTS = re.compile(r"\s*(\d{1,18})[ \t]+(\d{1,18})[ \t]+(\d{1,18})[ \t]*\n")


def is_proben(text: str) -> bool:
    """Whether the text starts as PROBEN1's files do."""
    first = _SETTING.match(text)
    return first is not None and first[1] == "bool_in"


def is_fann(text: str, suffix: str) -> bool:
    """Other files start with three whole numbers too, so the name must agree."""
    return suffix in (".train", ".test") and _COUNTS.match(text) is not None


def read_fann(text: str, options: Options) -> Grid:
    """A line with the counts of rows, inputs and outputs, and then the numbers."""
    counts = _COUNTS.match(text)
    assert counts is not None
    rows, inputs, outputs = map(int, counts.groups())
    return _grid("a FANN file", text, counts.end(), rows, inputs, outputs, options)


def read_proben(text: str, options: Options) -> Grid:
    """Seven `key=value` lines, and then the training, validation and test rows."""
    counts, end = {}, 0
    while setting := _SETTING.match(text, end):
        counts[setting[1]], end = int(setting[2]), setting.end()
    try:
        inputs, outputs = (counts[f"bool_{s}"] + counts[f"real_{s}"] for s in ("in", "out"))
        sizes = [counts[f"{part}_examples"] for part in _PARTS]
    except KeyError as error:
        raise ValueError(f"It starts as a PROBEN1 file, but has no line for {error}.") from None
    grid = _grid("a PROBEN1 file", text, end, sum(sizes), inputs, outputs, options)
    return dataclasses.replace(grid, roles=np.repeat(list(_PARTS.values()), sizes))


def _grid(
    form: str, text: str, start: int, rows: int, inputs: int, outputs: int, options: Options
) -> Grid:
    options.refuse(form, "separator", "header", "sheet")
    width = inputs + outputs
    check_shape(rows, width)
    check_shape(text.count("\n") // 2, 1)
    lines = pc.ascii_split_whitespace(pc.split_pattern(pa.array([text[start:]]), "\n").flatten())
    words = lines.flatten()
    real = ~is_one_of(words, [""])
    words, numbers = words.filter(real), lines.value_parent_indices().to_numpy()[real]
    if len(words) != rows * width or not rows * inputs * outputs:
        raise ValueError(
            f"It states {rows:,} rows of {inputs} inputs and {outputs} outputs, but holds "
            f"{len(words):,} numbers and not {rows * width:,}."
        )
    columns = [Cells(words[column::width]) for column in range(width)]
    names, notes = [f"x{k + 1}" for k in range(inputs)], []
    targets, categories = tuple(f"y{k + 1}" for k in range(outputs)), ()
    if (classes := _one_hot([cells.text for cells in columns[inputs:]])) is not None:
        columns[inputs:] = [Cells(pa.array(classes + 1).cast(pa.string()))]
        targets = categories = ("class",)
        notes.append(f"Each row has one of {outputs} outputs on; 'class' is that one's number.")
    first = text.count("\n", 0, start) + 1
    return Grid(
        form,
        [*names, *targets],
        columns,
        first + numbers[::width],
        notes,
        separator=" ",
        categories=categories,
        targets=targets,
    )


def _one_hot(outputs: list[pa.Array]) -> np.ndarray | None:
    """Which output is on in each row, if just one always is."""
    numbers = plain_numbers(pa.concat_arrays(outputs))
    if numbers is None or len(outputs) < 2 or not np.isin(numbers, (-1, 0, 1)).all():
        return None
    on = numbers.reshape(len(outputs), -1) == 1
    return on.argmax(axis=0) if (on.sum(axis=0) == 1).all() else None
