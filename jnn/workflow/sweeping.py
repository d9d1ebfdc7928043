"""`jnn.sweep`: many MLPs, a table of how each did, and a committee of the best."""

import dataclasses
import functools
import itertools
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import numpy as np

from jnn.core.activations import WHOLE_LAYER, Activation, as_activations, name_of
from jnn.core.registry import built_in
from jnn.core.settings import check_count
from jnn.core.status import Status
from jnn.data.targets import Task
from jnn.nets.committee import Committee
from jnn.nets.mlp import MLP
from jnn.runtime.checkpoint import Checkpoint
from jnn.storage.file import PathLike
from jnn.training import Plan, Stopping
from jnn.training.surface import LossName
from jnn.workflow.fit import Fit
from jnn.workflow.job import AUTO, Job, prepare
from jnn.workflow.paused import Paused
from jnn.workflow.planning import as_network, make_plan, make_stopping, with_class_outputs
from jnn.workflow.running import MAX_RUNS, finish_all
from jnn.workflow.trainer import ERRORS, Outcome, Records, Trainer, plan_settings
from jnn.workflow.training import DEFAULT_SPLIT

if TYPE_CHECKING:
    import pandas as pd


@built_in("Sweep")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Sweep(Fit):
    """What `jnn.sweep` returns: a `Fit` whose members are the best networks, best first.

    Attributes:
        best: The one network with the least validation error, as a `Fit` of its own.
    """

    best: Fit

    @property
    def runs(self) -> "pd.DataFrame":
        """A row for each network, with its errors and its cost. It is also the `history`."""
        return self.history


class Entry(NamedTuple):
    """One network to train."""

    network: MLP
    restart: int
    seed: np.ndarray


class Finished(NamedTuple):
    """One network, trained."""

    outcome: Outcome
    restart: int
    seconds: float


def sweep(
    x: Any,
    y: Any,
    *,
    key: Any = 0,
    hidden: Any = range(2, 21),
    activations: Any = "tanh",
    restarts: int = 5,
    members: int | None = None,
    solver: Any = None,
    loss: LossName | None = None,
    batch_size: int | None = None,
    epochs: int = 1000,
    min_grad: float | None = None,
    patience: int | None = None,
    task: Task | None = None,
    validation: Any = AUTO,
    goal: float | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    mask: Any = None,
    scale: Any = AUTO,
    log_target: bool | None = None,
    start: "Sweep | None" = None,
    checkpoint: PathLike | None = None,
    progress: bool | None = None,
) -> Sweep:
    """Train an MLP for every size, transfer function and restart, all on one split.

    The keywords from `solver` on mean what they do in `jnn.train`. Ctrl-C returns the runs so far.

    Args:
        x: (rows, inputs): an array, a list or a frame.
        y: A value, a row of values or a label, for each row.
        key: A JAX key or a whole number. It draws the split and the first weights.
        hidden: The sizes to try. Each is a number of units, or a tuple of them for several layers.
        activations: The hidden layers' transfer function, or a list of them to try.
        restarts: Networks for each size and function, from different random weights.
        members: How many of the best networks make up the committee that predicts; by default 10.
        start: An earlier sweep, on the same rows, to add these runs to.
    """
    shapes, functions = _shapes(hidden), _functions(activations)
    check_count("restarts", restarts)
    if len(shapes) * len(functions) * restarts > MAX_RUNS:
        raise ValueError(f"That is more than the limit of {MAX_RUNS:,} runs in a sweep.")
    if members is not None:
        check_count("members", members)
    if not isinstance(start, Sweep | None):
        raise ValueError("start must come from jnn.sweep.")
    if start is not None and start.method is not None:
        loss = loss or start.method.loss
    job = prepare(
        x,
        y,
        key=key,
        members=1,
        default_members=1,
        default_split=DEFAULT_SPLIT,
        task=task,
        validation=validation,
        goal=goal,
        sample_weight=sample_weight,
        groups=groups,
        mask=mask,
        output=None,
        scale=scale,
        log_target=log_target,
        start=start and start.best,
        checkpoint=checkpoint,
        progress=progress,
        absolute_errors=loss == "mae",
    )
    _check_job(job, start, loss)
    entries = _entries(job, shapes, functions, restarts, start)
    largest = max((entry.network for entry in entries), key=lambda network: network.n_weights)
    plan = make_plan(largest, job, solver, loss, batch_size, True)
    stopping = make_stopping(job, plan, epochs, min_grad, patience)
    tried = {"hidden": shapes, "activations": functions, "restarts": restarts}
    settings = {"function": "sweep", **tried, **plan_settings(plan, stopping)}
    runs = _train_all(job, plan, stopping, entries, job.checkpoint.of(**settings))
    status = Status.INTERRUPTED if len(runs) < len(entries) else Status.FINISHED
    outcomes = [run.outcome for run in runs]
    return _result(job, plan, outcomes, _table(runs), status, members or 10, start)


def _shapes(hidden: Any) -> list[tuple[int, ...]]:
    several = list(
        itertools.islice(hidden if isinstance(hidden, Iterable) else [hidden], MAX_RUNS + 1)
    )
    if not several:
        raise ValueError("hidden is empty: there is no size to try.")
    shapes = [tuple(size) if isinstance(size, Iterable) else (size,) for size in several]
    for size in itertools.chain(*shapes):
        check_count("Each size in hidden", size)
    return [tuple(map(int, shape)) for shape in shapes]


def _functions(activations: Any) -> Sequence[Activation]:
    functions = as_activations(activations)
    if not functions or WHOLE_LAYER.intersection(functions):
        raise ValueError("activations must name at least one elementwise transfer function.")
    return functions


def _check_job(job: Job, start: Sweep | None, loss: LossName | None) -> None:
    if job.encoding.output is not None:
        raise ValueError("A sweep takes a table, but x is (sequences, time, inputs).")
    if not job.validates:
        raise ValueError("A sweep ranks its networks by validation error, so it needs such rows.")
    if start is None:
        return
    same_rows = job.fingerprint == start.fingerprint and np.array_equal(job.roles, start.roles)
    if not same_rows or (start.method is not None and loss != start.method.loss):
        raise ValueError("To be ranked with start's, new runs need the same rows, split and loss.")


def _entries(
    job: Job,
    shapes: list[tuple[int, ...]],
    functions: Sequence[Activation],
    restarts: int,
    start: Sweep | None,
) -> list[Entry]:
    inputs, outputs = np.shape(job.data.x)[1], job.encoding.targets.n_outputs
    earlier = 0 if start is None else len(start.records["hidden"])
    random, entries = np.random.default_rng([*job.seeds[0], earlier]), []
    for shape, function, restart in itertools.product(shapes, functions, range(restarts)):
        network = MLP((inputs, *shape, outputs), function, key=int(random.integers(2**63)))
        seed = random.integers(2**32, size=2, dtype=np.uint32)
        entries.append(Entry(with_class_outputs(as_network(network), job), restart, seed))
    return entries


def _room(sizes: Sequence[int], rivals: list[Sequence[int]]) -> list[int]:
    """Each compiled size serves several: the widest network's, halved down to about 12 units."""
    widest = np.max([other for other in rivals if len(other) == len(sizes)], axis=0)
    room = widest.copy()
    while True:
        half = np.where(room >= 20, -(-room // 2), room)
        half[[0, -1]] = widest[[0, -1]]
        if (half == room).all() or (half < sizes).any():
            return room.tolist()
        room = half


def _train_all(
    job: Job, plan: Plan, stopping: Stopping, entries: list[Entry], checkpoint: Checkpoint
) -> list[Finished]:
    sizes = list({entry.network.sizes for entry in entries})
    rooms = {own: _room(own, sizes) for own in sizes}  # pyright: ignore[reportArgumentType]

    def set_up(entry: Entry) -> Trainer:
        network = entry.network.widened(rooms[entry.network.sizes])
        return Trainer(job, network, plan, stopping, entry.seed)

    def summary(number: int, trainer: Trainer, seconds: float) -> tuple[Any, ...]:
        network, *rest = trainer.outcome()  # A user's activation has no name to be saved under.
        return jax.tree.leaves(network.narrowed()), rest, seconds

    set_ups = [functools.partial(set_up, entry) for entry in entries]
    return [
        Finished(
            Outcome(jax.tree.structure(entries[n].network).unflatten(arrays), *rest),
            entries[n].restart,
            seconds,
        )
        for n, (arrays, rest, seconds) in finish_all(
            set_ups, summary, checkpoint, job.show_progress
        ).items()
    ]


def _table(runs: list[Finished]) -> Records:
    outcomes, restarts, seconds = zip(*runs, strict=True)
    networks = [outcome.network for outcome in outcomes]
    return {
        "hidden": np.array(["-".join(map(str, network.sizes[1:-1])) for network in networks]),
        "activation": np.array([name_of(network.activations[0]) for network in networks]),
        "restart": np.array(restarts),
        **{name: np.array([outcome.kept(name) for outcome in outcomes]) for name in ERRORS},
        "weights": np.array([network.n_weights for network in networks]),
        "epochs": np.array([outcome.records["epoch"][-1] for outcome in outcomes]),
        "seconds": np.array(seconds),
        "status": np.array([outcome.status.value for outcome in outcomes]),
        # Ranked in scaled units, so that no output outweighs another by its unit alone.
        "loss": np.array([outcome.best_error for outcome in outcomes], float),
    }


def _result(
    job: Job,
    plan: Plan,
    outcomes: list[Outcome],
    records: Records,
    status: Status,
    members: int,
    start: Sweep | None,
) -> Sweep:
    networks, earlier = {}, 0
    if start is not None:  # Of its networks, only those of its committee are still at hand.
        networks = dict(zip(_ranked(start.records), start.members, strict=False))
        earlier = len(start.records["loss"])
        records = {name: np.append(start.records[name], new) for name, new in records.items()}
    networks |= {run: outcome.network for run, outcome in enumerate(outcomes, earlier)}
    chosen = [run for run in _ranked(records) if run in networks][:members]
    records["kept"] = np.isin(np.arange(len(records["loss"])), chosen)

    if start is not None and chosen[0] < earlier:
        best = start.best
    else:
        winner = outcomes[chosen[0] - earlier]
        paused = Paused([], "")  # Its solver's state is of a widened network, so it starts afresh.
        best = job.result(
            winner.network,
            winner.status,
            winner.records,
            winner.kept("validation_error"),
            plan,
            paused,
            job.held_out(Committee.of([winner.network])),
        )
    committee = Committee.of([networks[run] for run in chosen])
    held_out = job.held_out(committee)
    error = job.encoding.targets.error(*held_out[:3])
    fit = job.result(committee, status, records, error, plan, held_out=held_out)
    return Sweep(**vars(fit), best=best)


def _ranked(records: Records) -> list[int]:
    return np.argsort(records["loss"], kind="stable").tolist()
