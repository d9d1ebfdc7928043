"""`jnn forecast`."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

import jnn
from jnn.cli.examples import refuse_rows
from jnn.cli.model_file import exit_code, load_model, save_model
from jnn.cli.options import check_outputs, given, open_table, refuse
from jnn.cli.output import answer, as_csv, draw, say, titled
from jnn.cli.scores import MARGIN
from jnn.cli.steps import Steps, as_written, even_steps
from jnn.core.settings import check_count
from jnn.core.words import counted, named, quoted
from jnn.tables.reading import Source
from jnn.tables.schema import Rule, Schema
from jnn.workflow.forecaster import MAX_HORIZON
from jnn.workflow.forecasting import HORIZON


def run(arguments: Namespace) -> int:
    """Fit a forecaster or load one, and write the steps that follow the table's last value."""
    horizon = arguments.horizon or HORIZON
    check_count("--horizon", horizon, 1, MAX_HORIZON)
    forecaster, schema = None, None
    if arguments.model is not None:
        refuse(arguments, "a saved forecaster", "cell", "hidden", "window", "seed", "out")
        forecaster, schema = load_model(arguments.model, jnn.Forecaster)
    elif arguments.cell in ("cascade", "none"):
        refuse(arguments, f"--cell {arguments.cell}", "hidden")
    check_outputs(arguments)
    source = open_table(arguments, schema)
    targets, time, rules = _columns(arguments, source, schema)
    table = source.table(rules)
    say(table)
    past, steps = _in_steps(table.frame, targets, time)
    if forecaster is None:
        forecaster = _fitted(arguments, past)
    elif schema is not None:
        past = past.set_axis(schema.targets, axis=1)
    result = _ahead(forecaster, past, targets, steps, horizon, arguments.interval)
    plots = draw(arguments, forecaster, past)
    code = 0 if arguments.model else exit_code(forecaster.network)
    if arguments.out is not None:
        schema = table.schema._replace(targets=tuple(targets))
        save_model(arguments.out, forecaster, schema, finished=not code)
    say(*_backtest_in_words(forecaster.backtest))
    facts = {"forecast": result, "backtest": forecaster.backtest, "plots": plots}
    answer(arguments, facts, as_csv(result))
    return code


def _columns(
    arguments: Namespace, source: Source, schema: Schema | None
) -> tuple[list[str], str | None, dict[str, Rule]]:
    """The series, the column that orders them, and the rules for reading both."""
    targets = source.names(arguments.target or ())
    time = arguments.time and source.name(arguments.time)
    if schema is not None:
        if targets and len(targets) != len(schema.targets):
            raise ValueError(f"The model forecasts {named(schema.targets)}; --target must match.")
        targets, time = targets or list(schema.targets), time or next(iter(schema.inputs), None)
        rules = dict(zip(targets, schema.among(list(schema.targets)).values(), strict=True))
        return targets, time, rules | ({time: schema.rules.get(time, Rule())} if time else {})
    free = [name for name in source.unsettled() if name not in (*targets, time)]
    with source.blamed():
        kinds = {name: source.column(name, Rule()).kind for name in free}
    times, numbers = ([n for n in free if kinds[n] == kind] for kind in ("time", "number"))
    if time is None and len(times) > 1:
        raise ValueError(f"Choose the column that orders the rows with --time: {named(times)}.")
    if not targets and len(numbers) != 1:
        raise ValueError(f"Name the series with --target: {named(numbers or free)}.")
    targets, time = targets or numbers, time or next(iter(times), None)
    if time in targets:
        raise ValueError(f"{quoted(time)} cannot be both --time and --target.")
    return targets, time, dict.fromkeys(targets, Rule("number")) | ({time: Rule()} if time else {})


def _in_steps(
    frame: pd.DataFrame, targets: list[str], time: str | None
) -> tuple[pd.DataFrame, Steps | None]:
    """The series oldest first, up to their last value, with a gap for each step that has no row."""
    if time is not None:
        if frame[time].dtype.kind not in "Mf":
            raise ValueError(f"--time {quoted(time)} must hold dates, times or numbers.")
        refuse_rows(frame, time, frame[time].isna(), "so the row has no place in the series")
        refuse_rows(frame, time, frame[time].duplicated(), "and earlier too. Keep one such row")
        frame = frame.sort_values(time)
    known = np.flatnonzero(frame[targets].notna().any(axis=1))
    if not len(known):
        raise ValueError(f"No row has a value for {named(targets)}.")
    if later := len(frame) - 1 - int(known[-1]):
        say(f"  Left out {counted(later, 'row')} after the last value.")
    frame = frame.iloc[: known[-1] + 1]
    steps = None if time is None else even_steps(frame[time].to_numpy())
    if time is None:
        say("  No column holds times, so each row is a step, oldest first; --time names one.")
    elif steps is None:
        say(f"  {quoted(time)} is not evenly spaced, so it only orders the rows, a step each.")
    else:
        absent = steps.places[-1] + 1 - len(frame)
        gaps = f", with a gap for {counted(absent, 'step')} without a row" if absent else ""
        say(f"  Ordered by {quoted(time)}{gaps}.")
        return frame[targets].set_axis(steps.places).reindex(range(len(frame) + absent)), steps
    return frame[targets].reset_index(drop=True), None


def _fitted(arguments: Namespace, past: pd.DataFrame) -> "jnn.Forecaster":
    settings = given(arguments, "cell", "hidden", "window")
    if arguments.cell == "none":
        settings["cell"] = None
    if arguments.horizon is not None and arguments.horizon <= len(past.dropna()) // 20:
        settings["horizon"] = arguments.horizon  # A longer one leaves too few steps to judge by.
    return jnn.forecast(past, key=arguments.seed or 0, **settings)


def _ahead(
    forecaster: "jnn.Forecaster",
    past: pd.DataFrame,
    targets: list[str],
    steps: Steps | None,
    horizon: int,
    level: float | None,
) -> pd.DataFrame:
    """A row for each step to come."""
    outputs = {"prediction": forecaster.predict(past, horizon)}
    if level is not None:
        outputs["lower"], outputs["upper"] = forecaster.interval(past, horizon, level=level)
    columns: dict[str, Any] = {"step": np.arange(horizon) + 1}
    if steps is not None:
        columns["time"] = as_written(steps.time_of(len(past) + np.arange(horizon)))
    for title, values in outputs.items():
        columns |= titled(title, values.reshape(horizon, -1), targets)
    return pd.DataFrame(columns)


def _backtest_in_words(backtest: pd.DataFrame) -> list[str]:
    lines = []
    for name, part in backtest.groupby("series") if "series" in backtest else [("", backtest)]:
        own, linear, last = (part[key].mean() for key in ("forecaster", "linear", "persistence"))
        of = f" of {quoted(str(name))}" if name else ""
        line = (
            f"Backtest RMSE{of} over {counted(len(part), 'step')}: {own:.4g}, against "
            f"{linear:.4g} for a linear forecast and {last:.4g} for the last value."
        )
        if own >= (1 - MARGIN) * last:
            line += " The forecast is no better than repeating the last value."
        elif own >= (1 - MARGIN) * linear:
            line += " It is no better than the linear forecast."
        lines.append(line)
    return lines
