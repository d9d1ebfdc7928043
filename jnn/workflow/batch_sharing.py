"""When one network's training gains from several devices, or from two cores.

A recurrent step's products are too small for XLA's own threads, so on a CPU two devices share its
batches.
"""

import jax
import numpy as np
from jaxtyping import PyTree

from jnn.core.data import Data
from jnn.nets.foreign import Foreign
from jnn.nets.rnn import RNN
from jnn.runtime import devices
from jnn.runtime.fleet import Layout
from jnn.runtime.threads import cores_are_taken
from jnn.training import Plan, Run

# Below this many multiplications for each device and update, waiting costs what sharing saves.
LEAST_WORK, LEAST_ACCELERATOR_WORK = 1e6, 1e9
# Every device reads all the weights at every step, so a larger cell needs this many rows on each.
MOST_WEIGHTS, ROWS_FOR_MORE = 500_000, 16


def training_layout(run: Run, plan: Plan, data: Data) -> Layout:
    """Divide the rows of a large fit, or else each batch, if it is large and divides evenly."""
    rows, steps = len(np.asarray(data.x)), np.size(data.weight)  # pyright: ignore
    if plan.batch_size is None:
        return Layout.by_rows(steps)
    # A module of the user's draws one dropout mask for the whole batch.
    if isinstance(run.rest, Foreign) and run.rest.stochastic:
        return Layout()
    batch, time = min(rows, plan.batch_size), min(steps // rows, plan.truncate or steps)
    layers = run.weights.cells if isinstance(run.rest, RNN) else [[run.weights]]
    on_cores = devices.on_one_cpu() and isinstance(run.rest, RNN) and devices.core_count() > 1
    on_cores = on_cores and not cores_are_taken()
    count = 2 if on_cores else len(devices.devices())
    least = LEAST_ACCELERATOR_WORK if devices.has_accelerator() else LEAST_WORK
    small = max(_size(cell) for layer in layers for cell in layer) <= MOST_WEIGHTS
    gains = batch * time * _size(run.weights) >= least * count
    if count == 1 or batch % count or not (gains and (small or batch >= ROWS_FOR_MORE * count)):
        return Layout()
    mesh = devices.two_cores() if on_cores else devices.mesh()
    return Layout() if mesh is None else Layout(mesh, "batches")


def _size(arrays: PyTree) -> int:
    return sum(leaf.size for leaf in jax.tree.leaves(arrays))
