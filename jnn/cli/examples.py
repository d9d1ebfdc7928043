"""From a table's rows to the x and y that the library takes."""

from typing import Any

import numpy as np
import pandas as pd

from jnn.cli.output import say
from jnn.core.words import counted, named, quoted
from jnn.tables.schema import Schema


def refuse_rows(frame: pd.DataFrame, name: str, wrong: Any, reason: str) -> None:
    """Name the first of the `wrong` cells in a column, if there is one."""
    if np.any(wrong):
        row = int(np.argmax(wrong))
        cell: Any = frame[name].iloc[row]
        what = "no value" if pd.isna(cell) else quoted(str(cell))
        place = f"{frame.index.name} {frame.index[row]}"
        raise ValueError(f"Column {quoted(name)} has {what} in {place}, {reason}.")


def with_targets(frame: pd.DataFrame, schema: Schema, log: bool) -> pd.DataFrame:
    """The rows that have every target. The others are counted."""
    for name in schema.targets:
        if schema.sequence is not None:
            refuse_rows(frame, name, frame[name].isna(), "but a sequence cannot skip a step")
        if log:
            refuse_rows(frame, name, frame[name] <= 0, "but --log-target needs values above 0")
    known = frame.dropna(subset=list(schema.targets))
    if not len(known):
        raise ValueError(f"No row has a value for {named(schema.targets)}.")
    if len(known) < len(frame):
        say(f"  Left out {counted(len(frame) - len(known), 'row')} without a target.")
    return known


def inputs_of(frame: pd.DataFrame, schema: Schema) -> Any:
    """A frame of the input columns, or a list of sequences."""
    if schema.sequence is None:
        return frame[schema.inputs]
    for name in schema.inputs:
        refuse_rows(frame, name, frame[name].isna(), "but sequences may have no gaps")
    values = frame[[name for name in schema.inputs if name != schema.sequence]].to_numpy()
    return [values[rows] for rows in _sequences(frame, schema.sequence)]


def targets_of(frame: pd.DataFrame, schema: Schema) -> Any:
    """The targets, arranged as `inputs_of` arranges the inputs."""
    y = frame[list(schema.targets)].to_numpy()
    y = y.astype(str) if y.dtype == object else y
    y = y[:, 0] if len(schema.targets) == 1 else y
    return (
        y if schema.sequence is None else [y[rows] for rows in _sequences(frame, schema.sequence)]
    )


def by_row(outputs: Any, frame: pd.DataFrame, schema: Schema) -> np.ndarray:
    """Outputs for `inputs_of(frame)`, as a table in the order of the file."""
    if schema.sequence is not None:
        order = np.concatenate(_sequences(frame, schema.sequence))
        outputs = np.concatenate(list(outputs))[order.argsort()]
    return np.reshape(outputs, (len(frame), -1))


def _sequences(frame: pd.DataFrame, name: str) -> list[np.ndarray]:
    codes = pd.factorize(frame[name])[0]
    return np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])
