"""Running the training loop in chunks, and going on from an earlier run."""

import sys
import time
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array, UInt32

from jnn.core.data import Data
from jnn.core.keys import as_key
from jnn.core.registry import built_in
from jnn.core.status import Status
from jnn.data.examples import members_data
from jnn.data.splits import Role
from jnn.training import History, Plan, Run, Stopping, advance, begin
from jnn.training.loop import measured, surface_of
from jnn.workflow.cpu import Kernel, recurrent_kernel
from jnn.workflow.job import Job
from jnn.workflow.running import CHUNK_SECONDS, Pace

Records = dict[str, np.ndarray]

ROOM = 256  # The most epochs in a chunk.
ERRORS = ("training_error", "validation_error", "test_error")
# After these, the solver was on its way. After the others, it starts afresh from the kept weights.
_RESUMABLE = (Status.EPOCHS, Status.TIME, Status.INTERRUPTED, Status.GOAL)

_begin = jax.jit(begin)


def _chunk(
    run: Run,
    sets: Any,
    plan: Plan,
    seed: UInt32[Array, " 2"],
    stopping: Stopping,
    count: int,
    axis: str | None = None,
) -> tuple[Run, History]:
    return advance(run, sets, plan, as_key(seed), stopping, count, ROOM, axis)


_advance = jax.jit(_chunk)


@jax.jit
def _best_error(run: Run, plan: Plan, data: Data) -> Array:
    return measured(plan, surface_of(run, plan, data), run.best_weights).errors.sum()


@built_in("Paused")
class Paused(NamedTuple):
    """A run's arrays, without its structure: an Optax state has no names to be saved under."""

    arrays: list[np.ndarray]
    state_kind: str

    @staticmethod
    def of(run: Run) -> "Paused":
        """Take the arrays of `run`."""
        return Paused(jax.device_get(jax.tree.leaves(run)), _state_kind(run))

    def resumed(self, fresh: Run) -> Run | None:
        """The run again, if `fresh` has a solver of the same kind."""
        leaves, structure = jax.tree.flatten(fresh)
        if (self.state_kind, len(self.arrays)) != (_state_kind(fresh), len(leaves)):
            return None
        return structure.unflatten(self.arrays)._replace(status=fresh.status)


def _state_kind(run: Run) -> str:
    parts = jax.tree.leaves_with_path(run.state)
    return str([(jax.tree_util.keystr(path), leaf.shape, str(leaf.dtype)) for path, leaf in parts])


class Outcome(NamedTuple):
    """A finished run."""

    network: Any
    status: Status
    records: Records
    run: Run

    def kept(self, column: str) -> float:
        """A column of the history at the epoch that was kept."""
        return float(self.records[column][self.records["kept"]][-1])


class Trainer(NamedTuple):
    """Trains networks on one job's rows."""

    job: Job
    plan: Plan
    stopping: Stopping
    max_time: float | None
    sets: tuple[Any, Any, Any]

    @staticmethod
    def of(job: Job, plan: Plan, stopping: Stopping, max_time: float | None = None) -> "Trainer":
        """Move the rows to the device, once."""
        sets = (job.training[0], job.validation[0], members_data(job.data, job.roles, Role.TEST)[0])
        return Trainer(job, plan, stopping, max_time, jax.device_put(sets))

    def begin(self, network: Any, start: Any = None) -> Run:
        """A new run from `network`, or the run of the `Fit` `start` with its solver's state."""
        run = _begin(network, self.plan)
        if start is None or "epoch" not in start.records:
            return run
        resumed = start.paused.resumed(run) if start.status in _RESUMABLE else None
        if resumed is None:
            epoch = np.int32(start.records["epoch"][-1])
            return run._replace(epoch=epoch, best_epoch=epoch)
        # The rows may be new, so the error to beat is measured again.
        resumed = resumed._replace(seen=run.seen)
        watches = self.job.validates and self.stopping.patience is not None
        error = _best_error(resumed, self.plan, self.sets[watches])
        same = np.isclose(error, resumed.best_error, rtol=1e-4, atol=0)
        return resumed if same else resumed._replace(best_error=error, best_epoch=resumed.epoch)

    def run(
        self, run: Run, seed: np.ndarray, progress: bool | None = False, show: int | None = None
    ) -> Outcome:
        """Train until a stop, the time limit or Ctrl-C. The epoch limit counts from `run`."""
        first, total = int(run.epoch), self.stopping.epochs
        stopping = self.stopping._replace(epochs=min(first + total, 2**31 - 1))
        chunks: list[Records] = []
        reached = run
        status, deadline = Status.RUNNING, None
        kernel = recurrent_kernel(_chunk, run, self.plan, self.sets[0]) or Kernel(_advance)
        run, sets = kernel.place((run, self.sets))
        # Each call touches its working memory anew, and a recurrent network's is large.
        seconds = CHUNK_SECONDS * (1 if run.seen is None or self.max_time else 4)
        try:
            with Pace(progress, "epoch", total + 1, self._first_chunk(run), seconds) as pace:
                while status == Status.RUNNING:
                    count = min(pace.chunk, ROOM)
                    run, history = kernel.call(run, sets, self.plan, seed, stopping, count)
                    status, records = Status.of(run.status), self._records(history)
                    reached, chunks = run, [*chunks, records]  # Together, in case of Ctrl-C.
                    pace.report(
                        int(records["epoch"][-1]) - first + 1, lambda r=records: _line(r, -1)
                    )
                    for row in np.flatnonzero(records["epoch"] % show == 0) if show else ():
                        print(
                            f"Epoch {records['epoch'][row]}: {_line(records, row)}", file=sys.stderr
                        )
                    # The first chunk's time is mostly compilation, and is not counted.
                    deadline = deadline or time.perf_counter() + (self.max_time or np.inf)
                    if status == Status.RUNNING and time.perf_counter() > deadline:
                        status = Status.TIME
        except KeyboardInterrupt:
            if not chunks:
                raise
            status = Status.INTERRUPTED
        return self._outcome(jax.device_get(reached), status, chunks)

    def _first_chunk(self, run: Run) -> int:
        """At most about a tenth of a second's worth of epochs, whatever the solver."""
        if self.max_time is not None:
            return 1
        weights = sum(leaf.size for leaf in jax.tree.leaves(run.weights))
        return int(5e9 / (self.sets[0].y.size * weights * max(weights, 100)))

    def _records(self, history: History) -> Records:
        first, count, errors, figures = jax.device_get(history)
        with np.errstate(over="ignore", invalid="ignore"):
            errors = errors[:count] @ self.job.error_scale
        return {
            "epoch": first + np.arange(count),
            **dict(zip(ERRORS, errors.T, strict=True)),
            **{name: column[:count] for name, column in figures.items()},
        }

    def _outcome(self, run: Run, status: Status, chunks: list[Records]) -> Outcome:
        records = {name: np.concatenate([part[name] for part in chunks]) for name in chunks[0]}
        # A pause leaves the latest weights unmeasured, so it keeps the best too.
        latest = not run.watches and status not in (
            Status.DIVERGED,
            Status.TIME,
            Status.INTERRUPTED,
        )
        records["kept"] = records["epoch"] == (run.epoch if latest else run.best_epoch)
        if status == Status.GOAL and not records["kept"][-1]:
            status = Status.VALIDATION
        network = eqx.combine(run.weights if latest else run.best_weights, run.rest)
        return Outcome(network, status, records, run)


def _line(records: Records, row: Any) -> str:
    figures = {name: records[name][row] for name in (*ERRORS, "gradient_norm")}
    known = {name: figure for name, figure in figures.items() if not np.isnan(figure)}
    return ", ".join(f"{name.replace('_', ' ')} {figure:.4g}" for name, figure in known.items())
