import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree

import jnn
from jnn.core import blocks, linalg
from jnn.training.loop import begin, surface_of
from jnn.workflow import memory

KEY = jax.random.key(0)


def working_bytes(kernel, rows):
    data = jnn.Data(*(jax.ShapeDtypeStruct((rows, n), jnp.result_type(float)) for n in (32, 1)))
    with jax.default_device(jax.devices("cpu")[0]):
        return jax.jit(kernel).lower(data).compile().memory_analysis().temp_size_in_bytes


def test_growth_takes_a_few_copies_of_the_features_whatever_the_pool():
    empty, recipe = jnn.Cascade.empty(32, 1, 47), jnn.cascade.default(pool=16)
    need = working_bytes(lambda data: jnn.cascade.grow(empty, data, recipe, KEY).network, 10**6)
    assert need < 4 * 80 * 10**6 * empty.output.itemsize


def test_levenberg_marquardt_holds_no_jacobian_and_no_hidden_layer():
    network, plan = jnn.MLP((32, 100, 1), key=0), jnn.training.Plan(jnn.optim.lm())
    need = working_bytes(lambda data: jnn.training.train(network, data, plan, KEY)[0], 4 * 10**6)
    assert need < 80 * 4 * 10**6 * network.weights[0].itemsize


def test_blocks_give_the_loss_and_its_derivatives(monkeypatch):
    random = np.random.default_rng(0)
    data = jnn.Data(
        random.normal(size=(2500, 3)), random.normal(size=(2500, 2)), random.random(2500)
    )
    plan = jnn.training.Plan(jnn.optim.scg())
    run = begin(jnn.MLP((3, 4, 2), key=0), plan)
    flat, unravel = ravel_pytree(run.weights)

    def everything(flat):
        surface = surface_of(run, plan, data)
        slope, bend = jax.jvp(jax.grad(lambda w: surface(unravel(w))), (flat,), (flat,))
        return (
            surface.measure(unravel(flat)),
            slope,
            bend,
            surface.gauss_newton(unravel(flat)) / 2500,
        )

    def traced():
        with jax.default_matmul_precision("highest"):
            program = jax.jit(lambda flat: everything(flat)).trace(flat)
            return "scan" in str(program.jaxpr), ravel_pytree(program.lower().compile()(flat))[0]

    whole = traced()
    monkeypatch.setattr(blocks, "_block_rows", lambda *_: 333)
    blocked = traced()
    assert (whole[0], blocked[0]) == (False, True)
    np.testing.assert_allclose(blocked[1], whole[1], rtol=1e-4, atol=1e-6)


def test_a_matrix_in_one_layout_multiplies_and_differentiates(monkeypatch):
    monkeypatch.setattr(linalg, "BOTH_LAYOUTS", 0)
    monkeypatch.setattr(blocks, "_block_rows", lambda *_: 7)
    array, weight = (np.random.default_rng(0).normal(size=s).astype("f") for s in ((3, 50), 50))
    matrix = linalg.Matrix.of(jnp.asarray(array))
    assert matrix.transposed is None
    with jax.default_matmul_precision("highest"):
        slope = jax.grad(lambda v: (v @ matrix @ matrix.T).sum())(jnp.ones(3, "f"))
    np.testing.assert_allclose(slope, (array @ array.T).sum(axis=1), rtol=1e-4)
    np.testing.assert_allclose(matrix.gram(weight), array * weight[None] @ array.T, 1e-4, 1e-5)


def test_a_job_that_cannot_fit_is_refused_with_its_need(monkeypatch, compiles):
    x = np.random.default_rng(0).normal(size=(100_000, 4))
    monkeypatch.setattr(memory, "capacity", lambda: 2 * 10**8)
    with pytest.raises(MemoryError, match=r"needs about \d\.\d GB, and 0.2 GB.*fewer members"):
        jnn.grow(x, x[:, 0])
    assert not compiles
    with pytest.raises(MemoryError, match=r"needs about \d\.\d GB.*a smaller network"):
        jnn.train(jnn.MLP((4, 1500, 1), key=0), x, x[:, 0], solver=jnn.optim.lm())


def test_growth_ends_where_further_room_would_not_fit(table, monkeypatch):
    monkeypatch.setattr(memory, "to_grow", lambda *job: 10**18 * (job[-1] > 100))
    with pytest.warns(RuntimeWarning, match="ended at 100 units, as more would not fit"):
        fit = jnn.grow(*table[:2], members=1, validation=None, max_units=300)
    assert (fit.status, fit.n_units) == ("max_units", 100)
