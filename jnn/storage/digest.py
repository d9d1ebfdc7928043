"""A checksum of any setting, the same in every process."""

import functools
import hashlib
from collections.abc import Iterator, Mapping
from numbers import Number
from types import FunctionType, MethodType, ModuleType
from typing import Any

import jax
import numpy as np

from jnn.core.keys import is_key
from jnn.core.registry import is_built_in


def digest(value: Any) -> str:
    """It covers arrays, numbers, containers, objects' attributes and what functions enclose.

    So `optax.adam(0.1)` differs from `optax.adam(0.2)`. A function's global variables do not count.
    """
    checksum = hashlib.sha256()
    for piece in _pieces(value, ()):
        checksum.update(f"{piece};".encode() if isinstance(piece, str) else piece)
    return checksum.hexdigest()


def _pieces(value: Any, within: tuple[int, ...]) -> Iterator[Any]:
    if id(value) in within:
        return
    if isinstance(value, np.generic):
        value = value.item()
    if hasattr(type(value), "to_numpy"):  # A frame or a column.
        value = value.to_numpy()
    if is_key(value):
        value = jax.random.key_data(value)
    if isinstance(value, Number | str | bytes | None):
        yield repr(int(value) if isinstance(value, float) and value.is_integer() else value)
    elif isinstance(value, np.ndarray | jax.Array) and value.dtype != object:
        yield f"{value.dtype}{value.shape}"
        yield np.ascontiguousarray(value).reshape(-1).view(np.uint8).data
    else:
        yield getattr(value, "__qualname__", type(value).__qualname__)
        for part in _parts(value):
            yield from _pieces(part, (*within, id(value)))


def _parts(value: Any) -> Any:
    match value:
        case tuple() | list() | range():
            return value
        case np.ndarray():
            return value.ravel().astype(str)[None]
        case Mapping():
            return sorted(value.items(), key=lambda item: str(item[0]))
        case functools.partial():
            return value.func, value.args, value.keywords
        case MethodType():
            return (value.__self__,)
        case FunctionType() if not is_built_in(value):
            constants = [c for c in value.__code__.co_consts if c != value.__doc__]
            enclosed = [cell.cell_contents for cell in value.__closure__ or ()]
            return value.__code__.co_names, constants, value.__defaults__, enclosed
        case type() | ModuleType() | FunctionType():
            return ()
    if hasattr(value, "__wrapped__"):  # Compiled, or with a derivative of its own.
        return (value.__wrapped__,)
    return (getattr(value, "__dict__", None),)
