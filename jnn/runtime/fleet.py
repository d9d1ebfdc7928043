"""Independent jobs whose rows stay on the devices, and running one kernel for them all."""

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import jax
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import PyTree

from jnn.core.programs import compiled
from jnn.data.padding import padded
from jnn.optim.genetic import POPULATION
from jnn.runtime import devices
from jnn.runtime.devices import AXIS
from jnn.runtime.threads import cores_are_taken, in_parallel

Kernel = Callable[..., tuple[PyTree, PyTree]]

SHARD_ROWS = 8192  # With fewer on each device, waiting for the others costs what they save.

_WHOLE, _SPLIT = PartitionSpec(), PartitionSpec(AXIS)


class Layout(NamedTuple):
    """What the devices of `mesh` divide among them. Without a mesh, the default device does all.

    They divide one job's "rows", or its "population", or each of its "batches", whose kernel is
    told the `axis`; or "jobs" with rows of their own; or "trials": jobs on the same rows.
    """

    mesh: Mesh | None = None
    divides: Literal["rows", "population", "batches", "jobs", "trials"] = "rows"

    @staticmethod
    def by_rows(rows: int) -> "Layout":
        """The layout for one job that works on all its rows at once."""
        count = len(devices.devices())
        return Layout(devices.mesh()) if count > 1 and rows >= SHARD_ROWS * count else Layout()

    @staticmethod
    def by_population(size: int, rows: int) -> "Layout":
        """The layout for one job that scores `size` genomes on the same rows."""
        count = len(devices.devices())
        if count == 1 or size < count or size * rows < 4 * SHARD_ROWS * count:
            return Layout()
        return Layout(Mesh(devices.devices(), (POPULATION,)), "population")

    @property
    def stacks(self) -> bool:
        """Whether the arrays have a leading axis of jobs."""
        return self.divides in ("jobs", "trials")


class Fleet:
    """Jobs, run by threads on one CPU device, and otherwise sharded and vectorised.

    Args:
        rows: Each job's large arrays.
        kinds: For each job, the pytrees that will be its arguments. Jobs that agree in their
            structure and shapes share a program.
        alone: The layout, if there is only one job.
    """

    def __init__(self, rows: Sequence[PyTree], kinds: Sequence[PyTree], alone: Layout) -> None:
        self._count = len(rows)
        if self._count == 1 or devices.on_one_cpu():
            layout = alone if self._count == 1 else Layout()
            # Taken from both ends, the kinds of a committee's members compile side by side.
            order = sorted(range(self._count), key=lambda job: min(job, self._count - 1 - job))
            self._groups = [_Group([job], [rows[job]], layout) for job in order]
            return
        alike = defaultdict(list)
        for job, arrays in enumerate(zip(rows, kinds, strict=True)):
            leaves, structure = jax.tree.flatten(arrays)
            alike[structure, *map(np.shape, leaves)].append(job)
        divides = "trials" if all(own is rows[0] for own in rows) else "jobs"
        layout = Layout(devices.mesh(), divides)
        self._groups = [_Group(jobs, [rows[j] for j in jobs], layout) for jobs in alike.values()]

    def run(
        self, kernel: Kernel, *arguments: Sequence[PyTree], donate: bool = False, **static: Any
    ) -> list[PyTree]:
        """Each job's result of `rows, result = kernel(rows, *arguments, **static)`.

        New rows take the place of the old, unless they are None; with `donate`, in their memory.
        """

        def run(group: _Group) -> list[PyTree]:
            program = _program(kernel, tuple(static.items()), donate, group.layout)
            return group.run(program, [[each[job] for each in arguments] for job in group.jobs])

        # Devices that wait for each other must all take up programs in the same order.
        spread = in_parallel if len(self._groups) > 1 and len(devices.devices()) == 1 else map
        results = {}
        for group, own in zip(self._groups, spread(run, self._groups), strict=True):
            results.update(zip(group.jobs, own, strict=True))
        return [results[job] for job in range(self._count)]


class _Group:
    """The jobs of one program."""

    def __init__(self, jobs: list[int], rows: list[PyTree], layout: Layout) -> None:
        self.jobs, self.layout, self._reused = jobs, layout, False
        mesh, divides = layout
        if mesh is None:
            self._rows = rows[0]
            return
        whole = self._stacked(rows) if divides == "jobs" else rows[0]
        sharding = NamedSharding(mesh, _SPLIT if divides in ("rows", "jobs") else _WHOLE)

        def place(array: Any) -> jax.Array:
            array = np.asarray(array)
            if divides == "rows" and len(array) % mesh.size:
                array = padded(array, len(array) + -len(array) % mesh.size)
            return jax.make_array_from_callback(array.shape, sharding, array.__getitem__)

        self._rows = jax.tree.map(place, whole)

    def run(self, program: Kernel, arguments: list[list[PyTree]]) -> list[PyTree]:
        if self.layout.mesh is None:
            if self._reused:  # A call moves arrays more quickly, but each call would do so again.
                self._rows = jax.device_put(self._rows)
            rows, result = program(self._rows, *arguments[0])
            if cores_are_taken():  # Or each thread would start all its jobs at once.
                jax.block_until_ready(result)
        else:
            arguments = jax.device_get(arguments)
            joined = self._stacked(arguments) if self.layout.stacks else arguments[0]
            rows, result = program(self._rows, *joined)
            result = jax.device_get(result)
        self._rows, self._reused = self._rows if rows is None else rows, rows is None
        if not self.layout.stacks:
            return [result]
        return [jax.tree.map(lambda a, i=i: a[i, ...], result) for i in range(len(self.jobs))]

    def _stacked(self, parts: list[PyTree]) -> PyTree:
        assert self.layout.mesh is not None
        spare = parts[-1:] * (-len(parts) % self.layout.mesh.size)  # Each device needs as many.
        return jax.tree.map(lambda *leaves: np.stack(leaves), *parts, *spare)


@functools.cache
def _program(kernel: Kernel, static: tuple[Any, ...], donate: bool, layout: Layout) -> Kernel:
    mesh, divides = layout
    options: dict[str, Any] = {"donate_argnums": 0} if donate else {}
    keywords = dict(static, axis=AXIS) if divides == "batches" else dict(static)
    one = functools.partial(kernel, **keywords) if keywords else kernel
    if mesh is None:
        return compiled(one, **options)

    # Every process gets the whole result, and so takes the same decisions.
    whole = NamedSharding(mesh, _WHOLE)
    return compiled(
        functools.partial(_on_mesh, one, layout), out_shardings=(None, whole), **options
    )


def _on_mesh(
    one: Kernel, layout: Layout, rows: PyTree, *arguments: PyTree
) -> tuple[PyTree, PyTree]:
    mesh, divides = layout
    assert mesh is not None
    if divides == "rows":  # XLA divides the work as the rows are divided.
        return one(rows, *arguments)
    if divides == "population":
        with jax.sharding.use_abstract_mesh(mesh.abstract_mesh):
            return one(rows, *arguments)

    def on_device(rows: PyTree, arguments: tuple[PyTree, ...]) -> tuple[PyTree, PyTree]:
        if divides == "batches":
            return one(rows, *arguments)
        if divides == "jobs":
            return _each(lambda job: one(job[0], *job[1]), (rows, arguments))
        return _each(lambda own: one(rows, *own), arguments)

    specs = (_SPLIT if divides == "jobs" else _WHOLE, _SPLIT if layout.stacks else _WHOLE)
    sharded = jax.shard_map(on_device, mesh=mesh, in_specs=specs, out_specs=specs, check_vma=False)
    return sharded(rows, arguments)


def _each(function: Callable[[PyTree], PyTree], jobs: PyTree) -> PyTree:
    """Under `vmap` all jobs wait for the slowest, which pays only on an accelerator."""
    return jax.vmap(function)(jobs) if devices.has_accelerator() else lax.map(function, jobs)
