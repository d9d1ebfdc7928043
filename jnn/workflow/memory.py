"""What a fit will take, and refusing one that cannot fit."""

import functools
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jnn.cascade import Recipe
from jnn.core.blocks import ACCELERATOR_CELLS
from jnn.data.splits import Role
from jnn.nets.cascade import Cascade
from jnn.optim import LevenbergMarquardt
from jnn.runtime import devices
from jnn.training import Plan
from jnn.workflow.job import Job

SMALL = 2**27  # Bytes that any machine has, so that small fits need not ask.


def fits(need: int) -> bool:
    """Whether the devices have that many bytes between them."""
    return need <= SMALL or need <= capacity()


def require(need: int, advice: str) -> None:
    """Refuse a job that needs more bytes than there are."""
    if not fits(need):
        raise MemoryError(
            f"This fit needs about {need / 1e9:,.1f} GB, and {capacity() / 1e9:,.1f} GB is all "
            f"there is. Use {advice}."
        )


def capacity() -> int:
    """The accelerators' memory; on CPUs, what each process may use."""
    everywhere = devices.devices()
    own = next(device for device in everywhere if device.process_index == jax.process_index())
    if limit := (own.memory_stats() or {}).get("bytes_limit"):
        return limit * len(everywhere)
    return _host_bytes() * len({device.process_index for device in everywhere})


@functools.cache
def _host_bytes() -> int:
    import psutil

    limits, listing = [psutil.virtual_memory().total], Path("/proc/self/cgroup")
    # Containers and SLURM limit a process through its control group or one above it.
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controller, group = line.split(":", 2)
        name = "memory.limit_in_bytes" if controller else "memory.max"
        own = Path("/sys/fs/cgroup", controller, group.lstrip("/"))
        found = [folder / name for folder in (own, *own.parents) if (folder / name).exists()]
        limits += [int(text) for path in found if (text := path.read_text().strip()).isdecimal()]
    return min(limits)


def to_grow(job: Job, networks: list[Cascade], recipe: Recipe, units: int) -> int:
    """About the bytes that growing each of `networks` to `units` takes."""
    cells, columns = np.size(job.data.weight), np.shape(job.data.x)[-1]  # pyright: ignore
    outputs, pool = len(networks[0].output), recipe.search.size
    widths = [network.n_fixed + units for network in networks]
    kept = sum(cells * (columns + width + 2 * outputs) for width in widths)
    kept += (units + 1) * outputs * sum(widths)  # The output weights at every size.
    sample, widest = min(recipe.units.sample or cells, cells), max(widths)
    searched = getattr(getattr(recipe.outputs, "search", None), "size", 1)
    working = cells * (widest + outputs * (4 + 2 * searched)) + sample * 4 * pool + 8 * widest**2
    at_once = len(networks) if devices.has_accelerator() else devices.core_count()
    return _bytes(job, cells * columns + kept + working * min(at_once, len(networks)))


def to_train(job: Job, network: Any, plan: Plan) -> int:
    """About the bytes that training `network` takes."""
    x, rows = np.asarray(job.data.x), int(np.count_nonzero(job.roles[0] == Role.TRAINING))
    arrays = [leaf for leaf in jax.tree.leaves(network) if np.ndim(leaf)]
    weights, units = sum(map(np.size, arrays)), sum(len(a) for a in arrays if np.ndim(a) == 1)
    steps = 1 if x.ndim == 2 else min(x.shape[1], plan.truncate or x.shape[1])
    working = 4 * units * steps * min(rows, plan.batch_size or rows)
    if plan.batch_size is None and x.ndim == 2:
        working = min(working, 4 * ACCELERATOR_CELLS)
    squares = 4 * weights**2 if isinstance(plan.solver, LevenbergMarquardt) else 0
    return _bytes(job, 4 * (x.size + np.size(job.data.y)) + 10 * weights + working + squares)


def _bytes(job: Job, numbers: int) -> int:
    return int(numbers) * np.asarray(job.data.y).itemsize
