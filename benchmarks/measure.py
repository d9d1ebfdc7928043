"""Timing, and the table that results are printed in."""

import dataclasses
import time
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import jax
import numpy as np

T = TypeVar("T")


class MissingError(Exception):
    """A peer or a data set is not on this machine."""


@dataclasses.dataclass
class Row:
    """One system on one task. Ratios compare with the task's first timed row."""

    task: str
    system: str
    quality: str
    warm: float | None = None  # Seconds.
    compile: float | None = None


@dataclasses.dataclass
class Timed:
    """The results of several runs, their mean time, and the first call's extra time."""

    results: list[Any]
    warm: float
    compile: float | None


def clock(function: Callable[[], T]) -> tuple[T, float]:
    """Call once; return the result and the seconds taken."""
    start = time.perf_counter()
    result = jax.block_until_ready(function())
    return result, time.perf_counter() - start


def timed(function: Callable[[Any], Any], cases: Iterable[Any], compiles: bool = True) -> Timed:
    """Time `function` on each case. If it compiles, clear JAX's caches and run them all first."""
    cases, cold = list(cases), 0.0
    if compiles:
        jax.clear_caches()
        cold = sum(clock(lambda case=case: function(case))[1] for case in cases)
    results, seconds = zip(*(clock(lambda c=case: function(c)) for case in cases), strict=True)
    extra = max(cold - sum(seconds), 0.0) if compiles else None
    return Timed(list(results), float(np.mean(seconds)), extra)


def peer(task: str, system: str, run: Callable[[], tuple[str, Timed]]) -> Row:
    """A peer's row, or one saying that it is missing."""
    try:
        quality, timing = run()
    except (MissingError, ModuleNotFoundError) as error:
        return Row(task, system, f"missing: {error}")
    return Row(task, system, quality, timing.warm, timing.compile)


def rmse(predicted: np.ndarray, measured: np.ndarray) -> float:
    """The root of the mean squared error."""
    return float(np.sqrt(np.mean((np.ravel(predicted) - np.ravel(measured)) ** 2)))


def seconds_text(seconds: float | None) -> str:
    """Three digits, in a unit that suits."""
    if seconds is None:
        return ""
    size, unit = next(u for u in ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (0, "")) if seconds >= u[0])
    return f"{seconds / size:.3g} {unit}" if size else "0"


def markdown(rows: Iterable[Row]) -> Iterable[str]:
    """The lines of a table. The ratio is a system's warm time over that of the task's first."""
    yield "| Task | System | Quality | Warm | Compile | Ratio |"
    yield "|---|---|---|---|---|---|"
    task, base = None, None
    for row in rows:
        if row.task != task:
            base = None
        ratio = f"{row.warm / base:.3g}" if base and row.warm else ""
        times = f"{seconds_text(row.warm)} | {seconds_text(row.compile)} | {ratio}"
        yield f"| {row.task if row.task != task else ''} | {row.system} | {row.quality} | {times} |"
        task, base = row.task, base or row.warm
