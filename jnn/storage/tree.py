"""Objects to and from JSON plus arrays. Code is never stored, only registered names."""

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from enum import Enum
from typing import Any

import jax
import numpy as np

from jnn.core.registry import REGISTERED

Arrays = dict[str, np.ndarray]


class UnnamedPartError(ValueError):
    """A function or class has no name under which it could be found again."""


def describe(value: Any, custom: Mapping[str, Any]) -> tuple[Any, Arrays]:
    """A JSON-ready description of `value`, and the arrays that it refers to."""
    names = {id(part): name for name, part in _named_parts(custom).items()}
    arrays: Arrays = {}

    def name_of(part: Any) -> str:
        if id(part) not in names:
            raise UnnamedPartError(
                f"{getattr(part, '__qualname__', part)} could not be loaded again, so nothing was "
                'saved. Name it with jnn.register("name", part), or pass custom={"name": part} to '
                "both save and load."
            )
        return names[id(part)]

    def walk(value: Any) -> Any:
        if isinstance(value, Enum):
            return {"enum": name_of(type(value)), "value": value.value}
        if isinstance(value, np.generic):
            return walk(value.item())
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.ndarray | jax.Array):
            return walk_array(np.asarray(value))
        if type(value) in (tuple, list):
            return {type(value).__name__: [walk(item) for item in value]}
        if type(value) is dict:
            return {"dict": [[walk(key), walk(item)] for key, item in value.items()]}
        if isinstance(value, np.dtype):
            return {"dtype": value.str}
        if id(value) in names:
            return {"part": name_of(value)}
        if dataclasses.is_dataclass(getattr(value, "__self__", None)):
            return {"method": value.__func__.__name__, "of": walk(value.__self__)}
        kind = type(value)
        fields = _field_names(kind)
        name = name_of(value if fields is None else kind)
        return {"class": name, "fields": {f: walk(getattr(value, f)) for f in fields or ()}}

    def walk_array(array: np.ndarray) -> Any:
        if array.dtype.kind in "biuf":
            arrays[str(len(arrays))] = np.asarray(array, order="C")
            return {"array": str(len(arrays) - 1)}
        cells = array if array.dtype == object else array.astype(str)
        return {
            "cells": walk(cells.ravel().tolist()),
            "dtype": array.dtype.str,
            "shape": array.shape,
        }

    return walk(value), arrays


def rebuild(description: Any, arrays: Arrays, custom: Mapping[str, Any]) -> Any:
    """The inverse of `describe`."""
    parts = _named_parts(custom)

    def find(name: str) -> Any:
        if name not in parts:
            whole = name.partition("/")[0]
            raise UnnamedPartError(
                f"The file needs a part named {name!r}. Call jnn.register({whole!r}, part) first, "
                f"or pass custom={{{whole!r}: part}}."
            )
        return parts[name]

    def walk(node: Any) -> Any:
        match node:
            case None | bool() | int() | float() | str():
                return node
            case {"array": name}:
                return arrays[name]
            case {"cells": cells, "dtype": dtype, "shape": shape}:
                return np.array(walk(cells), dtype).reshape(shape)
            case {"dtype": dtype}:
                return np.dtype(dtype)
            case {"tuple": items}:
                return tuple(map(walk, items))
            case {"list": items}:
                return list(map(walk, items))
            case {"dict": items}:
                return {walk(key): walk(item) for key, item in items}
            case {"enum": name, "value": value} if issubclass(find(name), Enum):
                return find(name)(value)
            case {"part": name}:
                return find(name)
            case {"method": "init" | "update" as name, "of": owner}:
                return getattr(walk(owner), name)
            case {"class": name, "fields": fields}:
                return _instance(find(name), {key: walk(item) for key, item in fields.items()})
        raise ValueError("it holds an entry of an unknown kind")

    return walk(description)


def _named_parts(custom: Mapping[str, Any]) -> dict[str, Any]:
    """Every name. A module given whole is a template: it names the classes and functions in it."""
    given = {**REGISTERED, **custom}
    templates = {name: part for name, part in given.items() if _is_instance(part)}
    inner = {path: part for item in templates.items() for path, part in _parts_within(*item)}
    return inner | {name: part for name, part in given.items() if name not in templates}


def _is_instance(value: Any) -> bool:
    return _field_names(type(value)) is not None


def _parts_within(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    children: Iterable[tuple[Any, Any]] = ()
    if _is_instance(value):
        yield f"{path}/", type(value)
        children = ((name, getattr(value, name)) for name in _field_names(type(value)) or ())
    elif isinstance(value, tuple | list | dict):
        children = value.items() if isinstance(value, dict) else enumerate(value)
    elif callable(value):
        yield path, value
    for name, child in children:
        yield from _parts_within(f"{path}/{name}", child)


def _field_names(kind: type) -> list[str] | None:
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    return list(getattr(kind, "_fields")) if hasattr(kind, "_fields") else None  # noqa: B009


def _instance(kind: type, fields: dict[str, Any]) -> Any:
    if sorted(fields) != sorted(_field_names(kind) or ()):
        raise ValueError(f"its {kind.__name__} has the fields {sorted(fields)}")
    if issubclass(kind, tuple):
        return kind(**fields)
    # A module's __init__ draws new weights, so it is bypassed, as in unflattening a pytree.
    instance = object.__new__(kind)
    for name, value in fields.items():
        object.__setattr__(instance, name, value)
    return instance
