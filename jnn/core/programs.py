"""The host layer's compiled programs, kept within what the system allows."""

import functools
import gc
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax

from jnn.core.precision import default_platform, for_cpu

# XLA maps memory for each compiled CPU kernel, some thousands of times for a committee, and
# crashes at Linux's usual limit of 65,530 maps.
MOST_MAPS = 40_000

_MAPS = Path("/proc/self/maps")
_next_check = 0.0

Program = Callable[..., Any]

# What makes a program of a function and `jax.jit`'s options. The command line puts in its own.
build: Callable[..., Program] = jax.jit


def make_room() -> None:
    """Drop JAX's compiled programs if they near the limit. It looks at most once a second."""
    global _next_check
    if time.monotonic() < _next_check:
        return
    _next_check = time.monotonic() + 1
    if _MAPS.exists() and _MAPS.read_bytes().count(b"\n") > MOST_MAPS:
        jax.clear_caches()
        gc.collect()


def compiled(function: Program, **options: Any) -> Program:
    """`jax.jit`, for the host layer's own programs."""
    made: list[Program] = []

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if not made:
            made.append(build(function, **options))
        with for_cpu(default_platform() == "cpu"):
            return made[0](*arguments, **keywords)  # Threads that came at once all take the first.

    return call
