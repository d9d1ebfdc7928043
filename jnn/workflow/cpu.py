"""Compiling a recurrent network's training for the CPU: quickly, and for two cores.

A step's products are too small for XLA's own threads, and JAX fixes its number of CPU devices when
it starts. So batches are shared by two devices of a second CPU client, which changes no setting.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import PyTree

from jnn.core.data import Data
from jnn.training import Plan, Run
from jnn.workflow.running import core_count

# Below this many multiplications an update, waiting for the other core costs what it saves.
LEAST_WORK = 2e6
# Both cores read all the weights at every step, so a larger cell needs this many rows to gain.
MOST_WEIGHTS, ROWS_FOR_MORE = 500_000, 32


class Kernel(NamedTuple):
    """A compiled function. With a `sharding`, its arguments and results are whole on both cores."""

    call: Callable[..., Any]
    sharding: NamedSharding | None = None

    def place(self, arrays: PyTree) -> PyTree:
        """Put arguments where the function runs."""
        return jax.device_put(jax.device_get(arrays), self.sharding) if self.sharding else arrays


def recurrent_kernel(
    function: Callable[..., Any], run: Run, plan: Plan, data: Data
) -> Kernel | None:
    """`function(..., axis=)` compiled for this run, if it is of an RNN in batches on the CPU."""
    if run.seen is None or any(d.platform != "cpu" for d in data.x.devices()):  # pyright: ignore
        return None
    rows, time = np.shape(data.x)[:2]
    rows, time = min(rows, plan.batch_size or rows), min(time, plan.truncate or time)
    largest = max(_size(cell) for layer in run.weights.cells for cell in layer)
    gains = rows * time * _size(run.weights) >= LEAST_WORK
    gains = gains and (largest <= MOST_WEIGHTS or rows >= ROWS_FOR_MORE)
    return _compiled(function, gains and rows % 2 == 0 and core_count() > 1)


@functools.cache
def _compiled(function: Callable[..., Any], shared: bool) -> Kernel:
    # Together these halve the time to compile, and the code runs as fast.
    options: dict[str, Any] = {}
    if not jax.config.values.get("jax_disable_most_optimizations"):
        options["xla_backend_optimization_level"] = 2
    if jax.__version_info__ < (0, 11):
        options["xla_cpu_use_fusion_emitters"] = False
    mesh = _two_devices() if shared else None
    if mesh is None:
        return Kernel(jax.jit(function, compiler_options=options))
    whole = PartitionSpec()
    function = functools.partial(function, axis="cores")
    function = jax.shard_map(function, mesh=mesh, in_specs=whole, out_specs=whole, check_vma=False)
    return Kernel(jax.jit(function, compiler_options=options), NamedSharding(mesh, whole))


def _two_devices() -> Mesh | None:
    try:  # jaxlib does not promise this function, and one core gives the same results.
        from jaxlib.xla_client import make_cpu_client

        return Mesh(make_cpu_client(num_devices=2).devices(), ("cores",))
    except (ImportError, TypeError):
        return None


def _size(arrays: PyTree) -> int:
    return sum(leaf.size for leaf in jax.tree.leaves(arrays))
