"""Running kernels in chunks: over the cores, with progress, and open to Ctrl-C."""

import functools
import os
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Any, TypeVar

import jax
from threadpoolctl import ThreadpoolController

T = TypeVar("T")

CHUNK_SECONDS = 0.25  # The longest that Ctrl-C and the progress bar should wait.
QUIET_SECONDS = 1.0


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(core_count(), "jnn")


class _SerialBlas:
    """Holds BLAS to one thread while any fit runs.

    JAX factors matrices with SciPy's BLAS, whose idle threads spin and halve a committee's speed.
    """

    def __init__(self) -> None:
        self._lock, self._fits = threading.Lock(), 0
        self._limits: Any = None

    @functools.cached_property
    def _controller(self) -> ThreadpoolController:
        import_module("scipy.linalg")  # Its library must be loaded to be found.
        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            if not self._fits:
                self._limits = self._controller.limit(limits=1)
            self._fits += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._fits -= 1
            if not self._fits:
                self._limits.restore_original_limits()


serial_blas = _SerialBlas()


def each(kernel: Callable[..., T], *arguments: Collection[Any]) -> list[T]:
    """Map a compiled function over independent jobs. It releases the GIL, so threads suffice."""
    if len(arguments[0]) == 1:
        return [kernel(*(only for (only,) in arguments))]
    return list(in_parallel(lambda *job: jax.block_until_ready(kernel(*job)), *arguments))


def in_parallel(function: Callable[..., T], *arguments: Iterable[Any]) -> Iterator[T]:
    """Like `map`, on all cores. Jobs not yet started are dropped if the caller stops reading."""
    # JAX keeps these two settings for each thread.
    x64, device = jax.config.read("jax_enable_x64"), jax.default_device.value  # pyright: ignore

    def run(*job: Any) -> T:
        with jax.enable_x64(x64), jax.default_device(device):
            return function(*job)

    return _threads().map(run, *arguments)


class Pace:
    """Sizes chunks of work by the time they take, and shows progress on standard error.

    With `show=None`, a bar appears on a terminal or in a notebook once the work proves long.
    """

    def __init__(
        self,
        show: bool | None,
        unit: str,
        total: int,
        first_chunk: int,
        seconds: float = CHUNK_SECONDS,
    ) -> None:
        self.chunk, self._seconds = max(first_chunk, 1), seconds
        self._show, self._unit, self._total = show, unit, total
        self._bar: Any = None
        self._started: float | None = None
        self._last = time.perf_counter()

    def __enter__(self) -> "Pace":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def report(self, done: int, note: Callable[[], str]) -> None:
        """Record that a chunk has ended, with `done` units of work finished in all."""
        now = time.perf_counter()
        if self._started is None:  # The first chunk's time is mostly compilation.
            self._started = now
        elif now - self._last < self._seconds / 2:
            self.chunk = min(2 * self.chunk, self._total)
        elif now - self._last > 2 * self._seconds:
            self.chunk = max(self.chunk // 2, 1)
        self._last = now
        if self._bar is None and self._wanted(now - self._started):
            from tqdm import tqdm

            self._bar = tqdm(total=self._total, initial=done, unit=self._unit, file=sys.stderr)
        if self._bar is not None:
            self._bar.set_postfix_str(note(), refresh=False)
            self._bar.update(done - self._bar.n)

    def _wanted(self, elapsed: float) -> bool:
        if self._show is not None:
            return self._show
        return elapsed > QUIET_SECONDS and ("ipykernel" in sys.modules or sys.stderr.isatty())
