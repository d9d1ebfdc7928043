"""Saving and loading fits."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jnn.cascade  # noqa: F401  Importing a part registers its name.
from jnn.storage.file import PathLike, read, write
from jnn.storage.tree import UnnamedPartError, describe
from jnn.workflow.fit import Fit


def save(path: PathLike, fit: Fit, *, custom: Mapping[str, Any] | None = None) -> None:
    """Write `fit` to one file, atomically.

    Your own activations and modules need names: from `jnn.register`, or in `custom`. A recipe with
    unnamed parts is left out, since predicting does not need it; pass it again to grow further.
    """
    if not isinstance(fit, Fit):
        raise ValueError(f"save takes a path and then a Fit, not a {type(fit).__name__}.")
    try:
        describe(fit.method, custom or {})
    except UnnamedPartError:
        fit = dataclasses.replace(fit, method=None)
    write(path, fit, custom or {})


def load(path: PathLike, *, custom: Mapping[str, Any] | None = None) -> Fit:
    """Read a file that `save` wrote. No code in it is run; `custom` supplies your own parts."""
    fit = read(path, custom or {})
    if not isinstance(fit, Fit):
        raise ValueError(f"{path} holds a {type(fit).__name__}, not a fitted model.")
    return fit
