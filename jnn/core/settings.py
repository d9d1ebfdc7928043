"""Checks that refuse an impossible setting by name."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import jax
from jax.core import Tracer

# A setting is a pytree leaf: a Python number, or an array under `jit` and `vmap`.
type Setting = Any


def check_number(
    name: str, value: Setting, low: float = 0.0, high: float = math.inf, *, strict: bool = False
) -> None:
    """Require a finite number from `low` to `high`; `strict` leaves out both ends."""
    if _varies(value):
        return
    value = _plain(value)
    number = float(value) if isinstance(value, Real) else math.nan
    if math.isfinite(number) and (low < number < high if strict else low <= number <= high):
        return
    limits = f"above {low:g}" if strict else f"at least {low:g}"
    if high < math.inf:
        limits += f" and {'below' if strict else 'at most'} {high:g}"
    raise ValueError(f"{name} must be a number {limits}, not {value!r}.")


def check_count(name: str, value: Setting, low: int = 1, high: int = 2**31 - 1) -> None:
    """Require a whole number from `low` to `high`."""
    if _varies(value):
        return
    value = _plain(value)
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < low:
        raise ValueError(f"{name} must be a whole number of at least {low}, not {value!r}.")
    if int(value) > high:
        raise ValueError(f"{name} can be at most {high:,}, not {value:,}.")


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    """Require one of `choices`."""
    if not isinstance(value, str | bool | None) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def _varies(value: Setting) -> bool:
    """Whether it is traced, or an array of settings to `vmap` over."""
    return isinstance(value, Tracer) or (isinstance(value, jax.Array) and value.ndim > 0)


def _plain(value: Setting) -> Setting:
    return value.item() if isinstance(value, jax.Array) else value
