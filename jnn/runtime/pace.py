"""The size of a chunk of work, and the progress bar."""

import sys
import time
from collections.abc import Callable
from typing import Any

from jnn.runtime.devices import agreed, leads

CHUNK_SECONDS = 0.25  # The longest that Ctrl-C and the progress bar should wait.
QUIET_SECONDS = 1.0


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
        self._show, self._unit, self._total = leads() and show, unit, min(total, 2**31 - 1)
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
        self.chunk, self._last = agreed(self.chunk), now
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
