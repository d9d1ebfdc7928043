"""Growing a committee's members side by side, a chunk of units at a time."""

import functools
import warnings
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from jnn.cascade import Recipe, Stopping
from jnn.cascade.state import History, at_size, nearest_size
from jnn.core.status import Status
from jnn.data.packing import end_to_end
from jnn.nets.cascade import Cascade
from jnn.nets.committee import Committee
from jnn.nets.wiring import without_dead_units
from jnn.optim import Gradient
from jnn.runtime.fleet import Fleet, Layout
from jnn.runtime.pace import Pace
from jnn.workflow import memory
from jnn.workflow.fit import Fit
from jnn.workflow.growth_records import growth_records
from jnn.workflow.job import Job
from jnn.workflow.members import STAGES, Member, grow_on, load
from jnn.workflow.running import Work
from jnn.workflow.sizing import OutOfFold, Outputs, Sizing

DEFAULT_UNITS = 100  # A fit that may grow further is only refused if these do not fit.
FEW_ROWS = 4096  # On so few, empty slots cost far less than a second compile.
ROOMS = SMALL_ROOM, USUAL_ROOM, TEAM_ROOM = 20, 48, DEFAULT_UNITS


class Progress(NamedTuple):
    """A committee so far."""

    members: list[Member]
    status: Status
    size: int  # Up to which the members have been let grow.
    sizing: Sizing | None
    held_out: list[Outputs] | None  # Each member's validation outputs, at the size to keep.


class Grower(Work):
    """The growth of one fit. Chunks and capacity steps are its business, not the kernel's.

    `method` is the user's recipe, and `recipe` what it becomes for this job's members.
    """

    progress: Progress | None

    def __init__(
        self,
        job: Job,
        method: Recipe,
        recipe: Recipe,
        stopping: Stopping,
        networks: list[Cascade],
        start: Fit | None,
    ) -> None:
        self.job, self._method, self._recipe = job, method, recipe
        self._networks, self._start = networks, start
        self._first_sizes = [int(network.n_units) for network in networks]
        self.checkpoint = job.checkpoint.of(
            function="grow", recipe=method, max_units=stopping.max_units, patience=stopping.patience
        )
        usual = min(stopping.max_units, max(self._first_sizes) + DEFAULT_UNITS)
        self.need = memory.to_grow(job, networks, recipe, usual)
        memory.require(self.need, "fewer members, a lower max_units, or fewer rows or columns")
        kinds = np.array([network.ramps is not None for network in networks])
        self._out_of_fold = OutOfFold(job, kinds) if job.validates and len(networks) > 1 else None
        self._first_sizing = None
        if self._out_of_fold and recipe.pruning is None:  # Pruned members size themselves.
            first = min(self._first_sizes)
            self._first_sizing = Sizing.start(first, stopping.patience, recipe.stride)
        # A lone network watches its own validation error, inside the kernel.
        watches = job.validates and self._first_sizing is None
        self._stopping = stopping if watches else stopping._replace(patience=None)

    @classmethod
    def together(cls, works: list[Self], pace: Pace) -> Iterator[None]:
        """Grow until each stops. Whenever one needs more room, the rows are loaded anew."""
        while works := [work for work in works if work.status == Status.RUNNING]:
            yield from cls._within(max(work._slots() for work in works), works, pace)

    @classmethod
    def _within(cls, slots: int, works: list[Self], pace: Pace) -> Iterator[None]:
        def for_members(values: Any) -> list[Any]:
            return [v for v, work in zip(values, works, strict=True) for _ in work._networks]

        rows = [pair for work in works for pair in work._rows()]
        members = [member for work in works for member in work._members()]
        seeds = [seed for work in works for seed in work.job.seeds]
        recipes = for_members(work._recipe for work in works)
        stoppings = for_members(work._stopping for work in works)
        judged = for_members(work._judged_from() for work in works)
        kinds = list(zip(members, recipes, stoppings, judged, strict=True))
        fleet = Fleet(rows, kinds, works[0]._layout())
        members = fleet.run(load, members, recipes, slots=slots)
        while going := [work for work in works if work.status == Status.RUNNING]:
            if max(work._slots() for work in going) > slots:
                return
            sizes = [work._pause(pace.chunk, slots) if work in going else 0 for work in works]
            judged = for_members(work._judged_from() for work in works)
            arguments = (members, seeds, recipes, stoppings, for_members(sizes), judged)
            results = fleet.run(grow_on, *arguments, donate=True)
            members, each = [member for member, _ in results], iter(results)
            for work, size in zip(works, sizes, strict=True):
                own = list(islice(each, len(work._networks)))
                if work in going:
                    work._take(size, *map(list, zip(*own, strict=True)))
            yield

    def pace(self, show: bool | None) -> Pace:
        """A first chunk of about a tenth of a second."""
        return Pace(show, "unit", self._stopping.max_units, self._first_chunk())

    def report(self, pace: Pace) -> None:
        """Show the size and the training error."""
        assert self.progress is not None
        members, status, size = self.progress[:3]

        def note() -> str:
            errors = [np.asarray(m.history.training_error)[int(m.best_size)] for m in members]
            return f"training error {np.mean(errors, axis=0) @ self.job.error_scale:.4g}"

        pace.report(size if status == Status.RUNNING else _reached(members), note)

    def saved(self) -> Any:
        """The members' arrays: a user's activation has no name to be saved under."""
        assert self.progress is not None
        members, status, size, sizing, held_out = self.progress
        arrays = [(jax.tree.leaves(m.latest), tuple(m.history), *m[2:]) for m in members]
        return arrays, status, size, sizing and tuple(sizing), held_out

    def restore(self, saved: Any) -> None:
        """Put the arrays back into networks."""
        arrays, status, size, sizing, held_out = saved
        units, members = self._recipe.units, []
        for network, (leaves, history, *rest) in zip(self._networks, arrays, strict=True):
            form = jax.tree.structure(network.with_room(0, units.activations, units.delay))
            members.append(Member(form.unflatten(leaves), History(*history), *rest))
        self.progress = Progress(members, status, size, sizing and Sizing(*sizing), held_out)

    def result(self) -> Fit:
        """The network or the committee, at its best size."""
        assert self.progress is not None
        members, status, _, sizing, outputs = self.progress
        parts = jax.tree.map(np.asarray, [member[:3] for member in members])
        latest, histories, sizes = zip(*parts, strict=True)
        if sizing is not None:
            sizes = list(map(functools.partial(nearest_size, sizing.best_size), histories, sizes))
        networks = list(map(at_size, latest, histories, sizes))
        if self._recipe.pruning is not None:
            networks = list(map(without_dead_units, networks))
        scale = self.job.error_scale
        records = growth_records(latest, histories, self._first_sizes, sizes, scale, self._start)
        error = held_out = shares = None
        if self._out_of_fold is not None and outputs is not None:
            held_out, shares = self._out_of_fold.held_out(outputs)
            error = self.job.encoding.targets.error(*held_out[:3])
        elif self.job.validates:
            error = float(histories[0].validation_error[sizes[0]] @ scale)
        model = networks[0] if len(networks) == 1 else Committee.of(networks, shares)
        return self.job.result(model, status, records, error, self._method, held_out=held_out)

    def _rows(self) -> list[tuple[Any, Any]]:
        return list(zip(end_to_end(self.job.training), self.job.validation, strict=True))

    def _layout(self) -> Layout:
        """How several devices would share a lone network."""
        cells, search = np.size(self.job.training[0].weight), self._recipe.search  # pyright: ignore
        layout = Layout() if self.job.encoding.output else Layout.by_rows(cells)
        if layout.mesh is None and not isinstance(search, Gradient):
            return Layout.by_population(search.size, cells)
        return layout

    def _members(self) -> list[Cascade] | list[Member]:
        return self._networks if self.progress is None else self.progress.members

    @property
    def _size(self) -> int:
        return min(self._first_sizes) if self.progress is None else self.progress.size

    @property
    def _sizing(self) -> Sizing | None:
        return self._first_sizing if self.progress is None else self.progress.sizing

    def _slots(self) -> int:
        """The room that the next round needs."""
        if self.progress is None:
            return max(self._room_after(max(self._first_sizes)), self._networks[0].slots)
        slots = self.progress.members[0].latest.slots
        enough = slots >= min(self._size + self._recipe.stride, self._stopping.max_units)
        return slots if enough else self._room_after(self._size)

    def _room_after(self, size: int) -> int:
        """Empty slots cost time, and each new room a compile."""
        few, most = len(self.job.roles[0]) <= FEW_ROWS, self._stopping.max_units
        if self.job.goal.margin > 0:  # Problems that are solved outright need few units.
            slots = SMALL_ROOM
        else:
            slots = TEAM_ROOM if few and self._recipe.units.team else USUAL_ROOM
        while slots < size + self._recipe.stride:
            slots = 2 * slots + 4
        if few and most:  # Nearby limits then share a program.
            most = next((room for room in ROOMS if room >= most), most)
        slots = min(slots, most)
        return slots and slots + -(1 + self._networks[0].n_inputs + slots) % 8

    def _first_chunk(self) -> int:
        width = self._networks[0].n_inputs + self._slots()
        cells = np.size(self.job.training[0].weight) * width * len(self._networks)  # pyright: ignore
        return int(4e7 * self._recipe.stride / (cells * self._recipe.search.size))

    def _pause(self, chunk: int, slots: int) -> int:
        """The size to grow to next."""
        size, stride, max_units = self._size, self._recipe.stride, self._stopping.max_units
        rounds = -(-chunk // stride)
        if slots < max_units:
            rounds = min(rounds, (slots - size) // stride)
        if self._sizing is not None:
            rounds = min(rounds, (self._sizing.horizon - size) // stride, STAGES - 1)
        return min(size + rounds * stride, max_units)

    def _judged_from(self) -> int | None:
        if self._out_of_fold is None:
            return None
        return self._stopping.max_units if self._sizing is None else self._sizing.next_size

    def _take(self, size: int, members: list[Member], outputs: list[Any]) -> None:
        """Judge the members, now that they have grown up to `size`."""
        sizing, held_out = self._sizing, self.progress and self.progress.held_out
        if self._out_of_fold is not None:
            outputs, best = [np.asarray(output) for output in outputs], 0
            if sizing is not None:
                sizes = sizing.sizes_up_to(size)
                errors = self._out_of_fold.committee_errors([o[: len(sizes)] for o in outputs])
                sizing = sizing.after(errors)
                best = (sizing.best_size - sizes[0]) // sizing.stride
            if best >= 0:
                held_out = [output[best : best + 1].copy() for output in outputs]
        self.progress = Progress(members, _status(members, sizing), size, sizing, held_out)
        if self.status == Status.RUNNING:
            self._stop_if_out_of_room()

    def _stop_if_out_of_room(self) -> None:
        assert self.progress is not None
        slots = self._slots()
        enlarges = slots > self.progress.members[0].latest.slots
        if enlarges and not memory.fits(
            memory.to_grow(self.job, self._networks, self._recipe, slots)
        ):
            message = f"jnn: growth ended at {self._size} units, as more would not fit in memory."
            warnings.warn(message, RuntimeWarning, stacklevel=2)
            self.progress = self.progress._replace(status=Status.MAX_UNITS)


def _status(members: list[Member], sizing: Sizing | None) -> Status:
    """The committee's reason to stop, from its members' reasons."""
    reasons = [Status.of(member.status) for member in members]
    stalled = sizing is not None and sizing.stalled
    if Status.RUNNING in reasons and not stalled:
        return Status.RUNNING
    if Status.DIVERGED in reasons:
        return Status.DIVERGED
    if Status.MAX_UNITS in reasons and not stalled:
        return Status.MAX_UNITS
    if sizing is not None and sizing.best_size < _reached(members):
        return Status.VALIDATION
    return max(reasons, key=reasons.count)


def _reached(members: list[Member]) -> int:
    return max(int(member.latest.n_units) for member in members)
