"""A user's script: `python -m tests.fits_on_devices OUT [PORT PROCESS]`."""

import sys

import jax
import numpy as np

import jnn
from jnn.core import blocks
from jnn.runtime import fleet
from jnn.workflow import batch_sharing

SMALL_LIMITS = [
    (fleet, "SHARD_ROWS", 32),
    (batch_sharing, "LEAST_WORK", 0),
    (blocks, "CACHED_CELLS", 64),
]


def predictions(checkpoint):
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (11_000, 3))
    y = np.sin(3 * x[:, 0]) + x[:, 1] * x[:, 2] + 0.05 * random.normal(size=len(x))
    few, network = (x[:160], y[:160]), jnn.MLP((3, 4, 1), key=0)
    plain = jnn.cascade.default(epochs=6).replace(variety=None)
    genetic = jnn.cascade.genetic(population=32, generations=3, outputs="direct")
    alone = {"members": 1, "validation": None}
    fits = {
        "members": jnn.grow(*few, recipe=plain, members=3, max_units=3, checkpoint=checkpoint),
        "sweep": jnn.sweep(*few, hidden=[3, 4], restarts=3, epochs=4),
        "rows of a cascade": jnn.grow(x, y > 0, recipe=plain, members=1, max_units=2),
        "population": jnn.grow(x[:24], y[:24], recipe=genetic, max_units=1, **alone),
        "rows of an MLP": jnn.train(network, x, y, solver=jnn.optim.lm(1e3), epochs=4),
        "batches": jnn.train(network, *few, batch_size=32, epochs=3),
    }
    results = {name: fit.outputs(x[:50])[0] for name, fit in fits.items()}
    table = jnn.experiment(*few, {"epochs": [2, 4]}, model=network, seeds=3)
    return results | {"experiment": np.stack(table["values"])}


if __name__ == "__main__":
    out, *cluster = sys.argv[1:]
    if cluster:
        address = f"127.0.0.1:{cluster[0]}"
        jax.distributed.initialize(address, 2, int(cluster[1]), coordinator_bind_address=address)
    for limit in SMALL_LIMITS:
        setattr(*limit)
    layouts, run = set(), fleet._Group.run

    def noting(group, *arguments):
        results = run(group, *arguments)
        part = jax.tree.leaves(group._rows)[0]
        split = not part.sharding.is_fully_replicated
        layouts.add(f"{group.layout.divides} on {len(part.sharding.device_set)}, split={split}")
        return results

    fleet._Group.run = noting
    results = predictions(f"{out}.checkpoint")
    np.savez(f"{out}{jax.process_index()}.npz", layouts=sorted(layouts), **results)
