"""Timing, and the table that results are printed in."""

import dataclasses
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import jax
import numpy as np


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
    peer: bool = False  # Whether the system is not jnn.


@dataclasses.dataclass
class Timed:
    """The results of several runs, their mean time, and the first call's extra time."""

    results: list[Any]
    warm: float
    compile: float | None


def clock[T](function: Callable[[], T]) -> tuple[T, float]:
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


def in_turns(calls: list[Callable[[], float]], seconds: float) -> list[float]:
    """The median of what each call returns, after its first. They take turns for `seconds`, as a
    shared machine's speed comes and goes."""
    rounds = [[call() for call in calls]]
    end = time.perf_counter() + seconds
    while len(rounds) < 4 or time.perf_counter() < end:
        rounds.append([call() for call in calls])
    return np.median(rounds[1:], axis=0).tolist()


def process_seconds(folder: str | Path, *arguments: str) -> float:
    """The time of `python ARGUMENTS`, with caches in `folder` and bytecode kept, as pip does."""
    unset = ("PYTHONDONTWRITEBYTECODE", "JAX_COMPILATION_CACHE_DIR")
    settings = {name: value for name, value in os.environ.items() if name not in unset}
    paths = filter(None, [str(Path(__file__).parents[1]), settings.get("PYTHONPATH")])
    settings |= {"PYTHONPATH": os.pathsep.join(paths), "XDG_CACHE_HOME": str(folder)}
    command = [sys.executable, *arguments]
    done, seconds = clock(lambda: subprocess.run(command, env=settings, capture_output=True))
    if done.returncode:
        message = done.stderr.decode(errors="replace")
        absent = "ModuleNotFoundError" in message
        raise MissingError(message.splitlines()[-1]) if absent else RuntimeError(message)
    return seconds


def peer(task: str, system: str, run: Callable[[], tuple[str, Timed]]) -> Row:
    """A peer's row, or one saying that it is missing."""
    try:
        quality, timing = run()
    except (MissingError, ModuleNotFoundError) as error:
        return Row(task, system, f"missing: {error}", peer=True)
    return Row(task, system, quality, timing.warm, timing.compile, peer=True)


def rmse(predicted: np.ndarray, measured: np.ndarray) -> float:
    """The root of the mean squared error."""
    return float(np.sqrt(np.mean((np.ravel(predicted) - np.ravel(measured)) ** 2)))


def seconds_text(seconds: float | None) -> str:
    """Three digits, in a unit that suits."""
    if seconds is None:
        return ""
    size, unit = next(u for u in ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (0, "")) if seconds >= u[0])
    return f"{float(f'{seconds / size:.3g}'):g} {unit}" if size else "0"


def markdown(rows: Iterable[Row], times: bool = True) -> Iterable[str]:
    """The lines of a table. The ratio is a system's warm time over that of the task's first."""
    columns = 6 if times else 3

    def line(*cells: str) -> str:
        return f"| {' | '.join(cells[:columns])} |"

    yield line("Task", "System", "Quality", "Warm", "Compile", "Ratio")
    yield "|---" * columns + "|"
    task, base = None, None
    for row in rows:
        if row.task != task:
            base = None
        ratio = f"{row.warm / base:.3g}" if base and row.warm else ""
        seconds = map(seconds_text, (row.warm, row.compile))
        yield line(row.task if row.task != task else "", row.system, row.quality, *seconds, ratio)
        task, base = row.task, base or row.warm
