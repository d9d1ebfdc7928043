import os
import socket
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jnn
from jnn.core.blocks import over_blocks
from jnn.runtime import devices
from tests.fits_on_devices import predictions

TOLERANCE = {"rtol": 1e-3, "atol": 1e-3}  # Sums are taken in another order.


@pytest.fixture(scope="module")
def on_one_device():
    with jax.default_device(jax.devices("cpu")[0]):
        return predictions(None)


def start(count, *arguments):
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": str(count), "JAX_PLATFORMS": "cpu"}
    command = [sys.executable, "-m", "tests.fits_on_devices", *map(str, arguments)]
    return subprocess.Popen(command, env=environment, cwd=Path(__file__).parents[1])


def check(processes, out, expected, count):
    try:
        assert [process.wait(600) for process in processes] == [0] * len(processes)
    finally:
        for process in processes:
            process.kill()
    for number in range(len(processes)):
        results = np.load(f"{out}{number}.npz")
        divided = {
            "batches": False,
            "jobs": True,
            "population": False,
            "rows": True,
            "trials": False,
        }
        assert list(results["layouts"]) == [
            f"{n} on {count}, split={s}" for n, s in divided.items()
        ]
        for name, values in expected.items():
            np.testing.assert_allclose(results[name], values, err_msg=name, **TOLERANCE)


def test_four_devices_give_what_one_does(on_one_device, tmp_path):
    check([start(4, tmp_path / "out")], tmp_path / "out", on_one_device, 4)


def test_two_processes_give_what_one_does(on_one_device, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    processes = [start(1, tmp_path / "out", port, number) for number in range(2)]
    check(processes, tmp_path / "out", on_one_device, 2)


def test_the_accelerators_way_gives_what_threads_do(table, monkeypatch):
    def results():
        recipes = {n: jnn.cascade.default(epochs=n).replace(variety=None) for n in (3, 6)}
        grid = {"recipe": recipes, "max_units": [1, 2]}
        return np.stack(jnn.experiment(*table[:2], grid, members=2, seeds=2)["values"])

    by_threads = results()
    monkeypatch.setattr(devices, "has_accelerator", lambda: True)
    np.testing.assert_allclose(results(), by_threads, **TOLERANCE)


@pytest.mark.parametrize("rows", [5, 64, 67])
def test_sums_over_blocks_take_each_row_once(rows, monkeypatch):
    monkeypatch.setattr("jnn.core.blocks._block_rows", lambda *_: 8)
    values, lengths = np.random.default_rng(rows).normal(size=(3, rows)).astype("f"), []

    def squares(block):
        lengths.append(block.shape[1])
        return jnp.sum(block**2, axis=1)

    total = over_blocks(squares, jnp.asarray(values), 1, axis=1)
    np.testing.assert_allclose(total, (values**2).sum(axis=1), rtol=1e-5)
    assert max(lengths) <= 8


def test_a_mesh_shards_a_searchs_population():
    def search(start):
        problem = jnn.optim.Problem(lambda p: -(p**2).sum(axis=1), start, jnp.ones(3, bool))
        return jnn.optim.Genetic(8)(problem, jax.random.key(0))

    def is_sharded():
        return "sharding_constraint" in str(jax.make_jaxpr(search)(np.ones((8, 3))))

    assert not is_sharded()
    with jax.set_mesh(jax.sharding.Mesh(jax.devices()[:1], ("population",))):
        assert is_sharded()
