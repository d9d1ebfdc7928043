"""`jnn evaluate`."""

from argparse import Namespace

import numpy as np

import jnn
from jnn.cli.examples import inputs_of, refuse_rows, targets_of, with_targets
from jnn.cli.model_file import load_fit
from jnn.cli.options import check_outputs, open_table
from jnn.cli.output import answer, draw, say
from jnn.cli.scores import by_name, score_table, verdict
from jnn.core.words import counted, named
from jnn.tables.schema import Rule, Schema


def run(arguments: Namespace) -> int:
    """Score a model. On the table it was fitted to, each split is scored apart."""
    check_outputs(arguments)
    fit, schema = load_fit(arguments.model)
    schema = _with_target_rules(fit, schema, arguments.target)
    table = open_table(arguments, schema).table(schema.rules)
    say(table)
    frame = with_targets(table.frame, schema, getattr(fit.encoding.targets, "log", False))
    for name in schema.targets:
        if classes := schema.rules[name].levels:
            reason = f"which is not one of the model's classes, {named(classes)}"
            refuse_rows(frame, name, ~frame[name].isin(classes), reason)
    x, y = inputs_of(frame, schema), targets_of(frame, schema)
    if fit.encoding.task == "classification" and fit.classes.dtype.kind != "U":
        labels = dict(zip(map(str, fit.classes), fit.classes, strict=True))
        y = np.vectorize(labels.get, [fit.classes.dtype])(y)
    scores = by_name(jnn.evaluate(fit, x, y), schema.targets)
    better, words = verdict(fit, scores)
    facts = {
        "rows": len(frame),
        "rows_without_target": len(table.frame) - len(frame),
        "scores": scores,
        "better_than_linear": better,
        "plots": draw(arguments, fit, x, y),
    }
    answer(arguments, facts, score_table(scores) + ("\n" if better is None else f"\n{words}\n"))
    return 0


def _with_target_rules(fit: "jnn.Fit", schema: Schema, names: list[str] | None) -> Schema:
    """`schema`, with its targets under the names that this file has for them."""
    if names is None and schema.targets:
        return schema
    count = int(np.prod(fit.encoding.targets.shape))
    if names is None or len(set(names)) != count:
        raise ValueError(f"Name the {counted(count, 'column')} of answers with --target.")
    rules = list(schema.among(list(schema.targets)).values())
    if not rules:  # The model was saved from Python.
        labels = fit.encoding.task == "classification"
        rules = [Rule("category", tuple(map(str, fit.classes))) if labels else Rule("number")]
        rules *= count
        schema = schema._replace(numbered=schema.numbered and schema.numbered + count)
    if inputs := [name for name in names if name in schema.inputs]:
        raise ValueError(f"{named(inputs)} is an input of the model, and cannot be its target.")
    rules = schema.among(schema.inputs) | dict(zip(names, rules, strict=True))
    return schema._replace(rules=rules, targets=tuple(names))
