"""Growing a committee's members side by side, a chunk of units at a time."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt32

from jnn.cascade import Growth, Recipe, Stopping, advance, begin
from jnn.cascade.state import at_size, nearest_size
from jnn.core.data import Data
from jnn.core.keys import as_key
from jnn.core.status import Status
from jnn.data.padding import end_to_end
from jnn.nets.cascade import Cascade
from jnn.nets.committee import Committee
from jnn.nets.wiring import without_dead_units
from jnn.workflow.fit import Fit
from jnn.workflow.growth_records import growth_records
from jnn.workflow.job import Job
from jnn.workflow.running import Pace, each, serial_blas
from jnn.workflow.sizing import OutOfFold, Sizing

STAGES = 16  # The most sizes whose validation outputs are fetched at once.

_begin = jax.jit(begin, static_argnames="slots")
_enlarged = jax.jit(Growth.enlarged, static_argnames="slots")


@jax.jit
def _advance(
    growth: Growth, seed: UInt32[Array, " 2"], recipe: Recipe, stopping: Stopping, pause_at: int
) -> Growth:
    return advance(growth, recipe, as_key(seed), stopping, pause_at)


@jax.jit
def _validation_outputs(
    growth: Growth, first: int, stride: int
) -> Float[Array, "sizes outputs rows"]:
    assert growth.validation is not None
    wanted = first + stride * jnp.arange(STAGES)
    sizes = jax.vmap(lambda size: nearest_size(size, growth.history, growth.best_size))(wanted)
    net = jnp.matmul(growth.history.output[sizes], growth.validation.features, precision="highest")
    return growth.latest.output_activation(net.mT).mT


class Grower:
    """One call of `jnn.grow`. Chunks and capacity steps are its business, not the kernel's."""

    def __init__(
        self, job: Job, recipe: Recipe, stopping: Stopping, networks: list[Cascade]
    ) -> None:
        self.job, self.recipe, self.networks = job, recipe, networks
        self.first_sizes = [int(network.n_units) for network in networks]
        kinds = np.array([network.ramps is not None for network in networks])
        self.out_of_fold = OutOfFold(job, kinds) if job.validates and len(networks) > 1 else None
        self.sizing = None
        if self.out_of_fold and recipe.pruning is None:  # Pruned members size themselves.
            self.sizing = Sizing(min(self.first_sizes), stopping.patience, recipe.stride)
        # A lone network watches its own validation error, inside the kernel.
        watches = job.validates and self.sizing is None
        self.stopping = stopping if watches else stopping._replace(patience=None)
        self.growths: list[Growth] = []

    def run(self, progress: bool | None, start: Fit | None, method: Recipe) -> Fit:
        """Grow until a stop or Ctrl-C, and return the best network so far."""
        try:
            with serial_blas:
                status = self._grow(progress)
        except KeyboardInterrupt:
            if not self.growths:
                raise
            status = Status.INTERRUPTED
        return self._result(status, start, method)

    def _grow(self, progress: bool | None) -> Status:
        job, max_units, size = self.job, self.stopping.max_units, min(self.first_sizes)
        slots = max(self._slots(max(self.first_sizes)), self.networks[0].slots)
        training, stride = end_to_end(job.training), self.recipe.stride
        growths = each(
            lambda network, data, held_out: _begin(
                network, data, self.recipe, held_out, slots=slots
            ),
            self.networks,
            training,
            job.validation,
        )
        with Pace(progress, "unit", max_units, self._first_chunk(training[0], slots)) as pace:
            while True:
                if slots < min(size + stride, max_units):
                    slots = self._slots(size)
                    growths = each(functools.partial(_enlarged, slots=slots), growths)
                rounds = -(-pace.chunk // stride)
                if slots < max_units:
                    rounds = min(rounds, (slots - size) // stride)
                if self.sizing is not None:
                    rounds = min(rounds, (self.sizing.horizon - size) // stride, STAGES - 1)
                size = min(size + rounds * stride, max_units)
                growths, status = self._chunk(growths, size)
                reached = size if status == Status.RUNNING else self._reached()
                pace.report(reached, self._note)
                if status != Status.RUNNING:
                    return status

    def _chunk(self, growths: list[Growth], size: int) -> tuple[list[Growth], Status]:
        """Bring every member up to `size` units."""
        growths = each(
            lambda growth, seed: _advance(growth, seed, self.recipe, self.stopping, size),
            growths,
            self.job.seeds,
        )
        statuses = [Status.of(growth.status) for growth in growths]
        self.growths = growths
        if self.out_of_fold and self.sizing:
            sizes = self.sizing.sizes_up_to(size)
            outputs = [output[: len(sizes)] for output in self._outputs_from(sizes[0])]
            self.sizing.add(sizes, self.out_of_fold.committee_errors(outputs))
        return growths, self._status(statuses)

    def _outputs_from(self, size: int) -> list[Float[np.ndarray, "sizes outputs rows"]]:
        stride = self.recipe.stride
        return jax.device_get([_validation_outputs(g, size, stride) for g in self.growths])

    def _status(self, members: list[Status]) -> Status:
        """The committee's reason to stop, from its members' reasons."""
        stalled = self.sizing is not None and self.sizing.stalled
        if Status.RUNNING in members and not stalled:
            return Status.RUNNING
        if Status.DIVERGED in members:
            return Status.DIVERGED
        if Status.MAX_UNITS in members and not stalled:
            return Status.MAX_UNITS
        if self.sizing is not None and self.sizing.best_size < self._reached():
            return Status.VALIDATION
        return max(members, key=members.count)

    def _slots(self, size: int) -> int:
        """The room to grow on from `size`. Empty slots cost time, and each new room a compile."""
        fixed = 1 + self.networks[0].n_inputs
        # Problems that are solved outright need few units.
        slots = 20 if self.job.goal.margin > 0 else 48
        while slots < size + self.recipe.stride:
            slots = 2 * slots + 4
        slots = min(slots, self.stopping.max_units)
        return slots and slots + -(fixed + slots) % 8

    def _first_chunk(self, data: Data, slots: int) -> int:
        """About a tenth of a second's worth of units."""
        cells = np.size(data.weight) * (self.networks[0].n_inputs + slots)  # pyright: ignore
        return int(
            4e7 * self.recipe.stride / (cells * self.recipe.search.size * len(self.networks))
        )

    def _reached(self) -> int:
        return max(int(growth.latest.n_units) for growth in self.growths)

    def _note(self) -> str:
        errors = [np.asarray(g.history.training_error)[int(g.best_size)] for g in self.growths]
        return f"training error {np.mean(errors, axis=0) @ self.job.error_scale:.4g}"

    def _result(self, status: Status, start: Fit | None, method: Recipe) -> Fit:
        parts = [(growth.latest, growth.history, growth.best_size) for growth in self.growths]
        latest, histories, sizes = zip(*jax.tree.map(np.asarray, parts), strict=True)
        if self.sizing is not None:
            sizes = list(
                map(functools.partial(nearest_size, self.sizing.best_size), histories, sizes)
            )
        members = list(map(at_size, latest, histories, sizes))
        if self.recipe.pruning is not None:
            members = list(map(without_dead_units, members))
        scale = self.job.error_scale
        records = growth_records(latest, histories, self.first_sizes, sizes, scale, start)
        error = held_out = shares = None
        if self.out_of_fold is not None:
            held_out, shares = self.out_of_fold.held_out(self._outputs_from(int(max(sizes))))
            error = self.job.encoding.targets.error(*held_out[:3])
        elif self.job.validates:
            error = float(histories[0].validation_error[sizes[0]] @ scale)
        model = members[0] if len(members) == 1 else Committee.of(members, shares)
        return self.job.result(model, status, records, error, method, held_out=held_out)
