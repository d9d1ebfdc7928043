"""From parsed options to keywords, and checks that can be made before any work."""

import dataclasses
import os
from argparse import Namespace
from pathlib import Path
from typing import Any

from jnn.storage.file import check_writable
from jnn.tables.options import Options
from jnn.tables.reading import Source
from jnn.tables.schema import Schema

READING = tuple(field.name for field in dataclasses.fields(Options))


def given(arguments: Namespace, *names: str) -> dict[str, Any]:
    """Those of these options that the user gave. The library supplies the others' defaults."""
    return {name: value for name in names if (value := getattr(arguments, name, None)) is not None}


def refuse(arguments: Namespace, situation: str, *names: str) -> None:
    """Refuse options that would have no effect."""
    for name in given(arguments, *names):
        raise ValueError(f"--{name.replace('_', '-')} does not apply to {situation}. Leave it out.")


def open_table(arguments: Namespace, like: Schema | None = None) -> Source:
    """The command's FILE, split into columns."""
    return Source(arguments.file, Options(**given(arguments, *READING)), like or Schema({}))


def check_outputs(arguments: Namespace) -> None:
    """Refuse a place for results that could not be written, or that another file has."""
    inputs = {"the data file": "file", "the model file": "model"}
    taken = {
        what: path.expanduser()
        for what, name in inputs.items()
        if isinstance(path := getattr(arguments, name, None), Path)
    }
    for name, typed in given(arguments, "out", "checkpoint").items():
        path = check_writable(typed)
        for what, other in taken.items():
            if path == other or (path.exists() and other.exists() and path.samefile(other)):
                raise ValueError(f"--{name} {typed} is {what} itself. Choose another.")
        taken[f"the file of --{name}"] = path
    if (plots := getattr(arguments, "plots", None)) is not None:
        folder = plots.expanduser().resolve()
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK) or folder in taken.values():
            raise ValueError(f"--plots {plots} is not a folder that can be written to.")
