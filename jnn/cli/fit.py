"""`jnn fit`."""

from argparse import Namespace
from typing import Any

import numpy as np
import pandas as pd

import jnn
from jnn.cli.examples import inputs_of, refuse_rows, targets_of, with_targets
from jnn.cli.fitters import choose_fitter
from jnn.cli.model_file import exit_code, save_model
from jnn.cli.options import check_outputs, given, open_table, refuse
from jnn.cli.output import answer, draw, say
from jnn.cli.scores import by_name, score_table, size_in_words, verdict
from jnn.core.words import named, quoted
from jnn.data.splits import Role
from jnn.tables.reading import Source, Table
from jnn.tables.schema import Rule, Schema

_TARGET_RULES = {None: Rule(), "regression": Rule("number"), "classification": Rule("category")}
_FEW_CLASSES = 10


def run(arguments: Namespace) -> int:
    """Fit, save, and compare with a linear model on held-out rows."""
    check_outputs(arguments)
    fitter, source = choose_fitter(arguments), open_table(arguments)
    table, schema, group = _read(arguments, source)
    say(table)
    _check_targets(arguments, table, schema)
    frame = with_targets(table.frame, schema, bool(arguments.log_target))
    schema = _settled(schema, frame)
    say(*_warnings(arguments, frame, schema), f"Fitting {named(schema.targets)}...")
    keywords = given(arguments, "log_target", "checkpoint") | _split(arguments, source, frame)
    if group is not None:
        refuse_rows(frame, group, frame[group].isna(), "but --group needs one for each row")
        keywords["groups"] = frame[group].cat.codes.to_numpy()
    x, y = inputs_of(frame, schema), targets_of(frame, schema)
    fit = fitter(x, y, key=arguments.seed, **keywords)
    say(size_in_words(fit))
    finished = False
    try:
        if code := exit_code(fit):
            return code
        scores = by_name(jnn.evaluate(fit, x, y), schema.targets)
        plots, finished = draw(arguments, fit, x, y), True
    finally:  # Whatever happens now, neither this fit nor an earlier one is lost.
        path = save_model(arguments.out, fit, schema, finished)
    better, words = verdict(fit, scores)
    say(score_table(scores), words)
    facts = {
        "model": path,
        "task": fit.encoding.task,
        "targets": schema.targets,
        "inputs": {name: schema.rules[name].kind for name in schema.inputs},
        "rows": len(frame),
        "rows_without_target": len(table.frame) - len(frame),
        "notes": table.notes,
        "status": fit.status.value,
        "units": fit.n_units,
        "weights": fit.n_weights,
        "scores": scores,
        "better_than_linear": better,
        "plots": plots,
    }
    answer(arguments, facts)
    return 0


def _read(arguments: Namespace, source: Source) -> tuple[Table, Schema, str | None]:
    """The table, the schema of the columns that the model will need, and the groups' column."""
    targets = source.names(arguments.target or source.grid.targets)
    if not targets:
        raise ValueError(f"Name the column to predict with --target: {named(source.grid.names)}.")
    rules = {name: rule for name, rule in source.unsettled().items() if name not in targets}
    for name in source.grid.targets:  # A file's other outputs are no inputs.
        rules.pop(name, None)
    group, sequence = (name and source.name(name) for name in (arguments.group, arguments.sequence))
    if sequence is not None:
        refuse(arguments, "sequences, which are held out whole", "group")
        rules = dict.fromkeys(rules, Rule("number"))
    if (divider := group or sequence) in targets:
        raise ValueError(
            f"Column {quoted(divider)} is the target, and cannot also divide the rows."
        )
    rules |= {divider: Rule("category")} if divider else {}
    table = source.table(rules | dict.fromkeys(targets, _TARGET_RULES[arguments.task]))
    needed = {name: rule for name, rule in table.schema.rules.items() if name != group}
    if sequence is not None:
        needed[sequence] = Rule("category")  # New sequences have new names.
    schema = table.schema._replace(rules=needed, targets=tuple(targets), sequence=sequence)
    return table, schema, group


def _check_targets(arguments: Namespace, table: Table, schema: Schema) -> None:
    for name in schema.targets:
        if table.kinds[name] == "time":
            raise ValueError(f"The target {quoted(name)} holds times. Choose numbers or labels.")
        if table.kinds[name] == "category":
            refuse(arguments, f"labels such as those in {quoted(name)}", "log_target")
            if len(schema.targets) > 1:
                raise ValueError(f"{quoted(name)} holds labels, so it must be the only --target.")
            labels = table.frame[name].dropna()
            if len(labels) > 20 and labels.nunique() > len(labels) / 2:
                raise ValueError(
                    f"The target {quoted(name)} has {labels.nunique():,} different labels in "
                    f"{len(labels):,} rows, too many for classes. For numbers, pass "
                    "--task regression."
                )


def _settled(schema: Schema, frame: pd.DataFrame) -> Schema:
    """`schema` without the empty columns, and with every class of the target."""
    rules = dict(schema.rules)
    if empty := [name for name in schema.inputs if frame[name].isna().all()]:
        say(f"  Left out the columns without values: {named(empty)}.")
        rules = schema.among([name for name in rules if name not in empty])
    if not rules.keys() - {*schema.targets, schema.sequence}:
        raise ValueError("No column is left to predict from. For a lone series, use jnn forecast.")
    for name in schema.targets:
        if rules[name].kind == "category":
            rules[name] = rules[name]._replace(levels=tuple(sorted(frame[name].unique())))
    return schema._replace(rules=rules)


def _warnings(arguments: Namespace, frame: pd.DataFrame, schema: Schema) -> list[str]:
    """What is allowed, but seldom meant."""
    lines = []
    numbers = [name for name, rule in schema.rules.items() if rule.kind == "number"]
    for target in (name for name in schema.targets if name in numbers):
        y = frame[target].to_numpy()
        copies = [n for n in numbers if n != target and np.mean(frame[n].to_numpy() == y) > 0.99]
        if copies:
            lines.append(f"  {named(copies)} is a copy of the target; --ignore leaves it out.")
        count = len(np.unique(y))
        if arguments.task is None and 1 < count <= min(_FEW_CLASSES, len(y) / 5) and not any(y % 1):
            lines.append(
                f"  {quoted(target)} has only {count} values. If they are classes, pass "
                "--task classification."
            )
    return lines


def _split(arguments: Namespace, source: Source, frame: pd.DataFrame) -> dict[str, Any]:
    """The `validation` keyword, if the user or the file has a say."""
    if arguments.validation is not None or arguments.test is not None:
        usual = 0.2 if arguments.model == "cascade" else 0.15
        share = usual if arguments.validation is None else arguments.validation
        return {"validation": jnn.Split(share, arguments.test or 0.0)}
    if source.grid.roles is None or arguments.group or arguments.sequence:
        return {}
    roles = source.grid.roles[np.isin(source.grid.lines, frame.index)]
    parts = (np.flatnonzero(roles == role) for role in (Role.VALIDATION, Role.TEST))
    say("  The file's own validation and test rows are held out.")
    validation, test = (rows if len(rows) else 0.0 for rows in parts)
    return {"validation": jnn.Split(validation, test)}
