"""`jnn predict`."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

import jnn
from jnn.cli.examples import by_row, inputs_of
from jnn.cli.model_file import load_fit
from jnn.cli.options import check_outputs, open_table, refuse
from jnn.cli.output import as_csv, as_json, say, titled, write
from jnn.core.words import counted, named, quoted
from jnn.tables.schema import Schema


def run(arguments: Namespace) -> int:
    """Write a prediction for each row. Columns are matched by name, and others are not read."""
    check_outputs(arguments)
    fit, schema = load_fit(arguments.model)
    if fit.encoding.task == "regression":
        refuse(arguments, "a model of numbers", "probabilities")
    else:
        refuse(arguments, "classes, which have --probabilities", "interval")
    source = open_table(arguments, schema)
    kept = source.names(arguments.keep or ())
    table = source.table(schema.among(schema.inputs))
    say(table)
    x = inputs_of(table.frame, schema)
    outputs = {"prediction": fit.predict(x)}
    if arguments.interval is not None:
        outputs["lower"], outputs["upper"] = fit.predict_interval(x, arguments.interval)
    columns: dict[str, Any] = {}
    for title, values in outputs.items():
        columns |= titled(title, by_row(values, table.frame, schema), schema.targets)
    if arguments.probabilities:
        chances = by_row(fit.predict_proba(x), table.frame, schema)
        columns |= titled("probability", chances, fit.classes.tolist())
    if taken := [name for name in kept if name in columns]:
        raise ValueError(f"--keep {quoted(taken[0])} has the name of a column of the output.")
    copies = {name: source.grid.text(name).to_pylist() for name in kept}
    if schema.sequence is None:
        _warn_of_guesses(fit, table.frame, schema)
    write((as_json if arguments.json else as_csv)(pd.DataFrame(copies | columns)), arguments.out)
    return 0


def _warn_of_guesses(fit: "jnn.Fit", frame: pd.DataFrame, schema: Schema) -> None:
    outside = fit.outside(frame, by_column=True)
    if rows := np.flatnonzero(outside.any(axis=1)).tolist():
        names = np.array(schema.inputs)[outside.any(axis=0)].tolist()
        say(
            f"  Less sure: {counted(len(rows), 'row')}, from {frame.index.name} "
            f"{frame.index[rows[0]]}, with a gap, a label or a range unlike the training rows' "
            f"in {named(names)}."
        )
