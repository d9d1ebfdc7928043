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

# These split tiny operations off into kernels of their own, which on a CPU take a fifth of the time
# to compile and gain nothing. Long sums stay exact, as XLA hands them to a library either way.
NEEDLESS_PASSES = "tree_reduction_rewriter,while-loop-invariant-code-motion"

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
    """`jax.jit`, for the host layer's own programs. They cannot be called inside another `jit`."""
    made: dict[bool, Program] = {}

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        cpu = default_platform() == "cpu"
        if cpu not in made:  # Threads that come at once all take the first.
            passes = {"xla_disable_hlo_passes": NEEDLESS_PASSES} if cpu else None
            made.setdefault(cpu, build(function, compiler_options=passes, **options))
        with for_cpu(cpu):
            return made[cpu](*arguments, **keywords)

    return call
