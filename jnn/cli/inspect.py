"""`jnn inspect`."""

from argparse import Namespace
from typing import Any

import pandas as pd

import jnn
from jnn.cli.model_file import is_model, load_model
from jnn.cli.options import READING, check_outputs, open_table, refuse
from jnn.cli.output import answer, as_columns, draw
from jnn.core.words import listed
from jnn.tables.schema import Schema


def run(arguments: Namespace) -> int:
    """Describe a model or a table, whichever the file is."""
    if is_model(arguments.file):
        refuse(arguments, "a model", *READING)
        _show_model(arguments)
    else:
        refuse(arguments, "a table", "plots")
        _show_table(arguments)
    return 0


def _show_table(arguments: Namespace) -> None:
    source = open_table(arguments)
    table = source.table(source.unsettled())
    columns = [_summary(name, kind, table.frame[name]) for name, kind in table.kinds.items()]
    facts = {"form": table.form, "rows": len(table.frame), "columns": columns, "notes": table.notes}
    answer(arguments, facts, f"{table}\n\n{as_columns(pd.DataFrame(columns, dtype=object))}\n")


def _summary(name: str, kind: str, cells: pd.Series) -> dict[str, Any]:
    present = cells.dropna()
    facts = {"name": name, "kind": kind, "missing": len(cells) - len(present)}
    facts["different"] = present.nunique()
    if kind == "category" or not len(present):
        return facts
    return facts | {"least": present.min(), "median": present.median(), "greatest": present.max()}


def _show_model(arguments: Namespace) -> None:
    check_outputs(arguments)
    model, schema = load_model(arguments.file, object)
    facts: dict[str, Any] = {"kind": type(model).__name__}
    if schema is not None:
        facts["targets"] = list(schema.targets)
    if isinstance(model, jnn.Fit):
        facts |= _fit_facts(model, schema)
    elif isinstance(model, jnn.Forecaster):
        facts |= {"window": model.window, "network_share": model.model.share.tolist()}
        facts["backtest"] = model.backtest
    else:
        refuse(arguments, f"a {facts['kind']}", "plots")
        facts["summary"] = repr(model).strip("<>")
    text = "".join(f"{name.replace('_', ' ')}: {_shown(value)}\n" for name, value in facts.items())
    answer(arguments, facts | {"plots": draw(arguments, model)}, text)


def _fit_facts(fit: "jnn.Fit", schema: Schema | None) -> dict[str, Any]:
    facts = {
        "task": fit.encoding.task,
        "inputs": schema.inputs if schema else fit.column_names,
        "network": type(fit.members[0]).__name__,
        "members": len(fit.members),
        "units": fit.n_units,
        "weights": fit.n_weights,
        "status": fit.status.value,
    }
    error = fit.validation_error
    if fit.encoding.task == "classification":
        return facts | {"classes": fit.classes.tolist(), "validation_log_loss": error}
    of = "_of_logarithm" if getattr(fit.encoding.targets, "log", False) else ""
    return facts | {f"validation_rmse{of}": error and error**0.5}


def _shown(value: Any) -> str:
    if isinstance(value, pd.DataFrame):
        return f"\n{as_columns(value)}"
    if isinstance(value, list):
        return listed(map(_shown, value), 100)
    return f"{value:.4g}" if isinstance(value, float) else "none" if value is None else str(value)
