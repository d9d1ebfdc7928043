"""Taking fits to their end in chunks, between which come progress, checkpoints and Ctrl-C."""

import functools
import inspect
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from jnn.core.status import Status
from jnn.runtime import devices
from jnn.runtime.checkpoint import Checkpoint
from jnn.runtime.pace import Pace
from jnn.runtime.threads import in_parallel, serial_blas
from jnn.workflow import memory
from jnn.workflow.fit import Fit
from jnn.workflow.job import Job

MAX_RUNS = 100_000
WAVE = 256  # The most networks on a device at once.


class Work(ABC):
    """A fit that is set up and can be advanced: a `Grower` or a `Trainer`.

    Attributes:
        status: `RUNNING` until it has ended.
        need: The bytes that it takes on a device.
        progress: All that it has achieved, replaced whole after each chunk; None before the first.
    """

    job: Job
    checkpoint: Checkpoint
    need: int
    progress: Any = None

    @property
    def status(self) -> Status:
        """`RUNNING`, until it has ended."""
        return Status.RUNNING if self.progress is None else self.progress.status

    @classmethod
    @abstractmethod
    def together(cls, works: list[Any], pace: Pace) -> Iterator[None]:
        """Advance fits of this kind until they end, pausing after each chunk."""

    @abstractmethod
    def pace(self, show: bool | None) -> Pace:
        """The pace to start at."""

    @abstractmethod
    def report(self, pace: Pace) -> None:
        """Tell `pace` how far it has come."""

    @abstractmethod
    def saved(self) -> Any:
        """`progress`, as plain containers of arrays."""

    @abstractmethod
    def restore(self, saved: Any) -> None:
        """The inverse of `saved`."""

    @abstractmethod
    def result(self) -> Fit:
        """The best network so far."""


def finishing[**P](set_up: Callable[P, Work]) -> Callable[P, Fit]:
    """Make a function that sets up a fit also run it. `__wrapped__` still only sets it up."""

    @functools.wraps(set_up)
    def fit(*arguments: P.args, **keywords: P.kwargs) -> Fit:
        work = set_up(*arguments, **keywords)
        _finish(work)
        return work.result()

    fit.__signature__ = inspect.signature(set_up).replace(return_annotation=Fit)  # pyright: ignore
    return fit


def _finish(work: Work) -> None:
    if (saved := work.checkpoint.read()) is not None:
        work.restore(saved)
    try:
        with serial_blas, work.pace(work.job.show_progress) as pace:
            for _ in work.together([work], pace):
                work.checkpoint.offer(work.saved)
                work.report(pace)
    except KeyboardInterrupt:
        if work.progress is None:
            raise
    work.checkpoint.write(work.saved)
    if work.status == Status.RUNNING:
        work.progress = work.progress._replace(status=Status.INTERRUPTED)


def finish_all[T](
    set_ups: Sequence[Callable[[], Work]],
    summary: Callable[[int, Any, float], T],
    checkpoint: Checkpoint,
    show: bool | None,
) -> dict[int, T]:
    """Run many fits, and keep the `summary(number, work, seconds)` of each, in order.

    The summaries are what the checkpoint holds. After Ctrl-C, some are missing.
    """
    done: dict[int, T] = checkpoint.read() or {}
    left = {number: set_up for number, set_up in enumerate(set_ups) if number not in done}
    try:
        with serial_blas, Pace(show, "run", len(set_ups), 1) as pace:
            for number, result in _summaries(left, summary):
                done[number] = result
                checkpoint.offer(lambda: done)
                pace.report(len(done), lambda: "")
    except KeyboardInterrupt:
        if not done:
            raise
    checkpoint.write(lambda: done)
    return dict(sorted(done.items()))


def _summaries[T](
    set_ups: Mapping[int, Callable[[], Work]], summary: Callable[[int, Any, float], T]
) -> Iterator[tuple[int, T]]:
    def of_wave(wave: dict[int, Work]) -> Iterator[tuple[int, T]]:
        started, first = time.perf_counter(), next(iter(wave.values()))
        pace = first.pace(False)
        for _ in first.together(list(wave.values()), pace):
            first.report(pace)
            for number in [n for n, work in wave.items() if work.status != Status.RUNNING]:
                yield number, summary(number, wave.pop(number), time.perf_counter() - started)

    if not set_ups:
        return
    if not devices.on_one_cpu():
        for wave in _waves(set_ups):
            yield from of_wave(wave)
        return
    # Runs go to the cores, unless there are more cores for the members of one, or too little room.
    (first, set_up), cores = next(iter(set_ups.items())), devices.core_count()
    work = set_up()
    few = len(set_ups) < min(cores, len(work.job.roles))
    spread = map if few or not memory.fits(2 * cores * work.need) else in_parallel
    ready = {first: work}
    del work
    for results in spread(
        lambda n: list(of_wave({n: ready.pop(n, None) or set_ups[n]()})), set_ups
    ):
        yield from results


def _waves(set_ups: Mapping[int, Callable[[], Work]]) -> Iterator[dict[int, Work]]:
    """As many fits at a time as the devices have room for."""
    wave: dict[int, Work] = {}
    need = networks = 0
    for number, set_up in set_ups.items():
        work = set_up()
        need, networks = need + work.need, networks + len(work.job.roles)
        full = networks > WAVE * len(devices.devices()) or not memory.fits(2 * need)
        if devices.agreed(full) and wave:
            yield wave
            wave, need, networks = {}, work.need, len(work.job.roles)
        wave[number] = work
    yield wave
