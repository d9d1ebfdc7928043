"""Saving and loading fits."""

import contextlib
import dataclasses
import sys
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import jnn.cascade  # noqa: F401  Importing a part registers its name.
from jnn.core.registry import Saveable
from jnn.storage.file import PathLike, read, write
from jnn.storage.tree import UnnamedPartError, describe
from jnn.workflow.fit import Fit

# The homes of the other parts, most used first. They are imported only for a file that needs them.
_HOMES = ("workflow.sweeping", "workflow.forecaster", "workflow.language_model", "classic")


def save(path: PathLike, fit: Saveable, *, custom: Mapping[str, Any] | None = None) -> None:
    """Write a `Fit`, or another of jnn's trained results, to one file, atomically.

    Your own activations and modules need names: from `jnn.register`, or in `custom`. A recipe or
    solver with unnamed parts is left out, as predicting does not need it; pass it again to go on.
    """
    if not isinstance(fit, Saveable):
        raise ValueError(f"save takes a path and then a Fit, not a {type(fit).__name__}.")
    write(path, _with_saveable_methods(fit, custom or {}), custom or {})


def _with_saveable_methods(result: Any, custom: Mapping[str, Any]) -> Any:
    """`result` and the fits inside it, less any recipe or solver that could not be loaded."""
    changes = {
        name: _with_saveable_methods(part, custom)
        for name, part in vars(result).items()
        if isinstance(part, Fit)
    }
    if isinstance(result, Fit):
        try:
            describe(result.method, custom)
        except UnnamedPartError:
            changes["method"] = None
    return dataclasses.replace(result, **changes) if changes else result


def load(path: PathLike, *, custom: Mapping[str, Any] | None = None) -> Any:
    """Read a file that `save` wrote. No code in it is run; `custom` supplies your own parts."""
    fit = _read_with_parts(path, custom or {})
    if isinstance(fit, dict) and "progress" in fit:
        raise ValueError(f"{path} is a checkpoint, not a model. Repeat its run to finish it.")
    if not isinstance(fit, Saveable):
        raise ValueError(f"{path} holds a {type(fit).__name__}, not a fitted model.")
    return fit


def _read_with_parts(path: PathLike, custom: Mapping[str, Any]) -> Any:
    for home in (f"jnn.{name}" for name in _HOMES):
        if home not in sys.modules:
            with contextlib.suppress(UnnamedPartError):
                return read(path, custom)
        import_module(home)
    return read(path, custom)
