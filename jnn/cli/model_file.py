"""Model files that also remember how their table was read."""

import dataclasses
from pathlib import Path
from typing import Any

import jnn
from jnn.cli.output import say
from jnn.data.columns import Columns
from jnn.tables.gaps import far_codes
from jnn.tables.schema import Rule, Schema

_COMMANDS = {"Forecaster": "jnn forecast FILE --model MODEL", "LanguageModel": "jnn text"}
_EXIT_CODES = {"interrupted": 130, "diverged": 1}


def exit_code(fit: "jnn.Fit | None") -> int:
    """0 unless the fit was cut short."""
    return 0 if fit is None else _EXIT_CODES.get(fit.status, 0)


def save_model(path: Path, model: Any, schema: Schema | None, finished: bool) -> Path:
    """Save `model`, and return where. One from a run that has not `finished` replaces no file."""
    path = path.expanduser()
    if not finished and path.exists():
        path = path.with_name(f"{path.stem}.unfinished{path.suffix}")
    jnn.save(path, model if schema is None else dataclasses.replace(model, table=schema.to_json()))
    say(f"Wrote {path}.")
    return path


def is_model(path: Path) -> bool:
    """Whether a file starts as safetensors files do: a length in 8 bytes, and a JSON object."""
    if not path.expanduser().is_file():
        return False
    with path.expanduser().open("rb") as file:
        return file.read(10)[4:] == b'\0\0\0\0{"'


def load_model[T](path: Path, kind: type[T]) -> tuple[T, Schema | None]:
    """The model, which must be of this kind, and its table's schema if it has one."""
    model = jnn.load(path)
    if not isinstance(model, kind):
        name = type(model).__name__
        command = _COMMANDS.get(name, "jnn predict" if isinstance(model, jnn.Fit) else "Python")
        raise ValueError(f"{path} holds a {name}, not a {kind.__name__}. Use it with {command}.")
    table = getattr(model, "table", None)
    return model, None if table is None else Schema.from_json(table)


def load_fit(path: Path) -> tuple["jnn.Fit", Schema]:
    """A fit and its schema. One that was saved from Python gets the schema its columns imply."""
    fit, schema = load_model(path, jnn.Fit)
    if schema is not None:
        return fit, schema
    if not isinstance(columns := fit.encoding.inputs, Columns):
        raise ValueError(f"{path} was fitted on sequences in Python. Use it from there.")
    codes = dict(zip(columns.measured, map(far_codes, columns.limits.T), strict=True))
    names = columns.names or [str(place + 1) for place in range(len(columns.kinds))]
    rules = {
        name: Rule(kind.name, kind.levels, codes.get(place))  # pyright: ignore[reportArgumentType]
        for place, (name, kind) in enumerate(zip(names, columns.kinds, strict=True))
    }
    return fit, Schema(rules, numbered=0 if columns.names else len(names))
