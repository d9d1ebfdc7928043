"""Names for the functions and classes that a model file may refer to."""

from collections.abc import Callable
from typing import Any

REGISTERED: dict[str, Any] = {}
_BUILT_IN: set[str] = set()


def register[T](name: str, part: T) -> T:
    """Name your own activation, score or module class, so that it saves and loads.

    A module itself, whatever its weights, names all the classes and functions inside it.
    Registering a name again replaces the earlier entry, as re-running a notebook cell needs.
    """
    if name in _BUILT_IN:
        raise ValueError(f"The name {name!r} belongs to a built-in part. Choose another.")
    REGISTERED[name] = part
    return part


def built_in[T](name: str) -> Callable[[T], T]:
    """Register one of jnn's own parts. The name is part of the file format: never change it."""

    def decorate(part: T) -> T:
        _BUILT_IN.add(name)
        REGISTERED[name] = part
        return part

    return decorate


def is_built_in(part: Any) -> bool:
    """Whether `part` is one of jnn's own."""
    return any(REGISTERED[name] is part for name in _BUILT_IN)


class Saveable:
    """The base of the results that `jnn.save` takes: dataclasses with a `built_in` name."""
