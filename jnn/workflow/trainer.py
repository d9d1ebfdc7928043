"""Running the training loop in chunks, and going on from an earlier run."""

import sys
import time
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, UInt32

from jnn.core.data import Data
from jnn.core.keys import as_key, is_key
from jnn.core.programs import compiled
from jnn.core.status import Status
from jnn.runtime import devices
from jnn.runtime.fleet import Fleet
from jnn.runtime.pace import CHUNK_SECONDS, Pace
from jnn.training import History, Plan, Run, Stopping, advance, begin
from jnn.training.loop import measured, surface_of
from jnn.workflow import memory
from jnn.workflow.batch_sharing import training_layout
from jnn.workflow.fit import Fit
from jnn.workflow.job import Job
from jnn.workflow.paused import Paused
from jnn.workflow.running import Work

Records = dict[str, np.ndarray]

ROOM = 256  # The most epochs in a chunk.
ERRORS = ("training_error", "validation_error", "test_error")
# After these, the solver was on its way. After the others, it starts afresh from the kept weights.
_RESUMABLE = (Status.EPOCHS, Status.TIME, Status.INTERRUPTED, Status.GOAL)

_begin = compiled(begin)


def _advance(
    sets: Any,
    run: Run,
    plan: Plan,
    seed: UInt32[Array, " 2"],
    stopping: Stopping,
    count: int,
    axis: str | None = None,
) -> tuple[None, tuple[Run, History]]:
    return None, advance(run, sets, plan, as_key(seed), stopping, count, ROOM, axis)


@compiled
def _best_error(run: Run, plan: Plan, data: Data) -> Array:
    return measured(plan, surface_of(run, plan, data), run.best_weights).errors.sum()


class Progress(NamedTuple):
    """A run so far."""

    run: Run
    status: Status
    chunks: list[Records]
    seconds: float  # Without the first chunk's, which are mostly compilation.


class Outcome(NamedTuple):
    """A finished run."""

    network: Any
    status: Status
    records: Records
    best_error: float  # In scaled units.

    def kept(self, column: str) -> float:
        """A column of the history at the epoch that was kept."""
        return float(self.records[column][self.records["kept"]][-1])


def plan_settings(plan: Plan, stopping: Stopping) -> dict[str, Any]:
    """The keywords behind a plan and its stopping rules, by which a checkpoint knows its run."""
    names = ("loss", "batch_size", "shuffle", "clip", "truncate", "solver")
    rules = ("epochs", "min_grad", "patience")
    return {n: getattr(plan, n) for n in names} | {n: getattr(stopping, n) for n in rules}


class Trainer(Work):
    """The training of one network on a job's rows. With `start`, its solver's state goes on."""

    progress: Progress | None

    def __init__(
        self,
        job: Job,
        network: Any,
        plan: Plan,
        stopping: Stopping,
        seed: UInt32[np.ndarray, " 2"],
        start: Fit | None = None,
        max_time: float | None = None,
        show: int | None = None,
    ) -> None:
        self.job, self._plan, self._seed = job, plan, seed
        self._max_time, self._show, self._epochs = max_time, show, stopping.epochs
        self._start = start if start is not None and "epoch" in start.records else None
        self.checkpoint = job.checkpoint.of(
            function="train", model=network, **plan_settings(plan, stopping), max_time=max_time
        )
        fresh = _begin(network, plan)
        self.need = memory.to_train(job, network, plan)
        memory.require(self.need, "fewer rows, a smaller network, or adam with a small batch_size")
        self._first = self._resumed(fresh, stopping)
        self._first_epoch = int(self._first.epoch)
        last_epoch = min(self._first_epoch + stopping.epochs, 2**31 - 1)
        self._stopping = stopping._replace(epochs=last_epoch)

    @classmethod
    def together(cls, works: list[Self], pace: Pace) -> Iterator[None]:
        """Train until each stops or is out of time."""
        settings = [[w._plan for w in works], [w._seed for w in works]]
        settings.append([work._stopping for work in works])
        kinds = list(zip([work._first for work in works], *settings, strict=True))
        first = works[0]
        layout = training_layout(first._first, first._plan, first.job.training[0])
        fleet, clock = Fleet([work.job.sets for work in works], kinds, layout), None
        while any(going := [work.status == Status.RUNNING for work in works]):
            runs = [work._first if work.progress is None else work.progress.run for work in works]
            counts = [min(pace.chunk, ROOM) * goes for goes in going]
            results = jax.block_until_ready(fleet.run(_advance, runs, *settings, counts))
            seconds, clock = time.perf_counter() - clock if clock else 0.0, time.perf_counter()
            for work, goes, (run, history) in zip(works, going, results, strict=True):
                if goes:
                    work._take(run, history, seconds)
            yield

    def pace(self, show: bool | None) -> Pace:
        """A first chunk of at most about a tenth of a second, whatever the solver."""
        weights = sum(leaf.size for leaf in jax.tree.leaves(self._first.weights))
        chunk = int(5e9 / (np.size(self.job.training[0].y) * weights * max(weights, 100)))
        # Each call touches its working memory anew, and a recurrent network's is large.
        seconds = CHUNK_SECONDS * (1 if self._first.seen is None or self._max_time else 4)
        return Pace(show, "epoch", self._epochs + 1, 1 if self._max_time else chunk, seconds)

    def report(self, pace: Pace) -> None:
        """Show the latest epochs."""
        assert self.progress is not None
        records = self.progress.chunks[-1]
        pace.report(int(records["epoch"][-1]) - self._first_epoch + 1, lambda: _line(records, -1))
        for row in np.flatnonzero(records["epoch"] % self._show == 0) if self._show else ():
            print(f"Epoch {records['epoch'][row]}: {_line(records, row)}", file=sys.stderr)

    def saved(self) -> Any:
        """The run's arrays, and its history."""
        assert self.progress is not None
        run, status, chunks, seconds = self.progress
        return [_bare(leaf) for leaf in jax.tree.leaves(run)], status, [_whole(chunks)], seconds

    def restore(self, saved: Any) -> None:
        """Put the arrays back into the structure of a fresh run."""
        leaves, structure = jax.tree.flatten(self._first)
        arrays = [_like(leaf, array) for leaf, array in zip(leaves, saved[0], strict=True)]
        self.progress = Progress(structure.unflatten(arrays), *saved[1:])

    def outcome(self) -> Outcome:
        """The network to keep, and this call's history."""
        assert self.progress is not None
        run, status = jax.device_get(self.progress.run), self.progress.status
        records = _whole(self.progress.chunks)
        # A pause leaves the latest weights unmeasured, so it keeps the best too.
        best = run.watches or status in (Status.DIVERGED, Status.TIME, Status.INTERRUPTED)
        records["kept"] = records["epoch"] == (run.best_epoch if best else run.epoch)
        if status == Status.GOAL and not records["kept"][-1]:
            status = Status.VALIDATION
        network = eqx.combine(run.best_weights if best else run.weights, run.rest)
        return Outcome(network, status, records, float(run.best_error))

    def result(self) -> Fit:
        """The outcome as a `Fit`, with the history of `start` before its own."""
        assert self.progress is not None
        outcome = self.outcome()
        if self._start is not None:
            outcome = outcome._replace(records=_joined(self._start.records, outcome.records))
        error = outcome.kept("validation_error") if self.job.validates else None
        return self.job.result(*outcome[:3], error, self._plan, Paused.of(self.progress.run))

    def _resumed(self, run: Run, stopping: Stopping) -> Run:
        if (start := self._start) is None:
            return run
        resumed = start.paused.resumed(run) if start.status in _RESUMABLE else None
        if resumed is None:
            epoch = np.int32(start.records["epoch"][-1])
            return run._replace(epoch=epoch, best_epoch=epoch)
        # The rows may be new, so the error to beat is measured again.
        resumed = resumed._replace(seen=run.seen)
        watches = self.job.validates and stopping.patience is not None
        error = _best_error(resumed, self._plan, self.job.sets[watches])
        same = np.isclose(error, resumed.best_error, rtol=1e-4, atol=0)
        return resumed if same else resumed._replace(best_error=error, best_epoch=resumed.epoch)

    def _take(self, run: Run, history: History, seconds: float) -> None:
        first, count, errors, figures = jax.device_get(history)
        with np.errstate(over="ignore", invalid="ignore"):
            errors = errors[:count] @ self.job.error_scale
        records = {
            "epoch": first + np.arange(count),
            **dict(zip(ERRORS, errors.T, strict=True)),
            **{name: column[:count] for name, column in figures.items()},
        }
        chunks, spent = ([], 0.0) if self.progress is None else self.progress[2:]
        status, spent = Status.of(run.status), spent + seconds
        if status == Status.RUNNING and self._max_time and devices.agreed(spent > self._max_time):
            status = Status.TIME
        self.progress = Progress(run, status, [*chunks, records], spent)


def _bare(array: Any) -> np.ndarray:
    """An array's bytes: an optimiser's state may hold keys and types that a file has not."""
    return np.ravel(jax.random.key_data(array) if is_key(array) else np.asarray(array)).view("u1")


def _like(template: Any, bare: np.ndarray) -> Any:
    if is_key(template):
        words = _like(jax.random.key_data(template), bare)
        return jax.random.wrap_key_data(words, impl=jax.random.key_impl(template))
    return bare.view(template.dtype).reshape(template.shape)


def _whole(chunks: list[Records]) -> Records:
    return {name: np.concatenate([part[name] for part in chunks]) for name in chunks[0]}


def _joined(earlier: Records, later: Records) -> Records:
    """One history. The epoch at the seam was measured twice, and solvers' columns may differ."""
    before = earlier["epoch"] < later["epoch"][0]
    earlier = earlier | {"kept": earlier["kept"] & ~later["kept"].any()}

    def column(records: Records, name: str) -> np.ndarray:
        return records.get(name, np.full(len(records["epoch"]), np.nan))

    return {
        name: np.concatenate([column(earlier, name)[before], column(later, name)])
        for name in earlier | later
    }


def _line(records: Records, row: Any) -> str:
    figures = {name: records[name][row] for name in (*ERRORS, "gradient_norm")}
    known = {name: figure for name, figure in figures.items() if not np.isnan(figure)}
    return ", ".join(f"{name.replace('_', ' ')} {figure:.4g}" for name, figure in known.items())
