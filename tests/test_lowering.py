"""Every public kernel lowers for GPUs and TPUs, which needs no such device and compiles nothing."""

import re
from functools import partial

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import jnn
from jnn import cascade, classic, optim, training
from jnn.nets.cells import CELLS

KEY = jax.ShapeDtypeStruct((), jax.eval_shape(jax.random.key, 0).dtype)
ROUNDS = pytest.mark.xfail(raises=AssertionError, reason="A product's precision is not pinned.")


def ones(*shape):
    return np.ones(shape, np.float32)


TABLE = jnn.Data(ones(12, 3), ones(12, 2), ones(12))
SEQUENCES = jnn.Data(ones(4, 5, 3), ones(4, 5, 2), lengths=np.full(4, 5, np.int32))


@pytest.fixture(autouse=True)
def float32():
    with jax.enable_x64(False):
        yield


def faults(kernel, *arguments):
    """What the kernel's lowered text has that an accelerator would run slowly or roughly."""
    traced, static = eqx.partition(arguments, lambda a: hasattr(a, "shape"))
    call = jax.jit(lambda traced: eqx.filter(kernel(*eqx.combine(traced, static)), eqx.is_array))
    # Exporting refuses host callbacks, and custom calls that a platform does not promise.
    text = jax.export.export(call, platforms=["cuda", "tpu"])(traced).mlir_module()
    products = re.findall(r"stablehlo\.(?:dot_general|convolution).*", text)
    found = {
        "float64": re.search(r"[<x]f64>", text),
        "rounded product": any("[HIGHEST, HIGHEST]" not in line for line in products),
    }
    return [fault for fault, present in found.items() if present]


def test_each_fault_is_noticed():
    assert faults(lambda a: a @ a, ones(2, 2)) == ["rounded product"]
    with jax.enable_x64(True):
        assert faults(lambda a: a.astype(float), ones(2)) == ["float64"]
    with pytest.raises(NotImplementedError, match="callback"):
        faults(lambda a: jax.pure_callback(np.sin, a, a), ones(2))


@pytest.mark.parametrize(
    ("recipe", "output", "data"),
    [
        pytest.param(cascade.default, "linear", TABLE, id="default"),
        pytest.param(cascade.default, "softmax", TABLE, id="default-classes"),
        pytest.param(cascade.classic, "sigmoid", TABLE, id="classic"),
        pytest.param(cascade.pruned, "linear", TABLE, id="pruned"),
        pytest.param(cascade.recurrent, "sigmoid", SEQUENCES, id="recurrent", marks=ROUNDS),
        pytest.param(partial(cascade.genetic, polish=True), "sigmoid", TABLE, id="genetic"),
    ],
)
def test_growth(recipe, output, data):
    network, stopping = jnn.Cascade.empty(3, 2, 4, output), cascade.Stopping()
    assert faults(cascade.grow, network, data, recipe(), KEY, stopping, data) == []


def test_growth_of_a_committees_member():
    recipe = cascade.default()
    units = cascade.Units(("tanh", "smooth_relu"), whiten=True, team=True, relevance=1.0, sample=8)
    network = jnn.Cascade.empty(3, 2, 16)
    assert faults(cascade.grow, network, TABLE, recipe.replace(units=units), KEY) == []


@pytest.mark.parametrize(
    "solver", ["gd", "gdm", "gdx", "adam", "rprop", "quickprop", "scg", "lm", "br"]
)
def test_training_an_mlp(solver):
    network, plan = jnn.MLP((3, 4, 2), key=0), training.Plan(getattr(optim, solver)())
    assert faults(training.train, network, TABLE, plan, KEY, training.Stopping(), TABLE) == []


@pytest.mark.parametrize("cell", CELLS)
def test_training_an_rnn_in_batches(cell):
    network = jnn.RNN(cell, 3, 4, 2, key=0, dropout=0.1)
    plan = training.Plan(optax.adam(1e-3), batch_size=2, clip=1.0, confirm=False)
    assert faults(training.train, network, SEQUENCES, plan, KEY) == []


@ROUNDS
def test_backpropagation():
    assert faults(training.backpropagate, jnn.MLP((3, 4, 2), key=0), ones(3, 5), ones(2, 5)) == []


@pytest.mark.parametrize("search", [optim.Genetic(6), optim.Gradient(optim.rprop(), 6)])
def test_searches(search):
    def run(start, key):
        return search(optim.Problem(lambda g: -(g**2).sum(1), start, jnp.ones(3, bool)), key)

    assert faults(run, ones(6, 3), KEY) == []


def grown(delay):
    return jnn.Cascade.empty(3, 2).with_room(4, [jnp.tanh, jnp.sin], delay)


@pytest.mark.parametrize(
    ("network", "data"),
    [
        pytest.param(partial(grown, 0), TABLE, id="cascade"),
        pytest.param(partial(grown, 1), SEQUENCES, id="recurrent-cascade", marks=ROUNDS),
        pytest.param(partial(jnn.MLP, (3, 4, 2), key=0), TABLE, id="mlp"),
        *(
            pytest.param(partial(jnn.RNN, c, 3, 4, 2, key=0), SEQUENCES, id=c, marks=ROUNDS)
            for c in CELLS
        ),
    ],
)
def test_forward_passes(network, data):
    def passes(models, data):
        streams = [] if data.lengths is None else [m.stream(data.x, data.lengths) for m in models]
        return streams, [(model(data.x[0]), model.batch(data.x)) for model in models]

    assert faults(passes, (network(), jnn.Committee.of([network()] * 2)), data) == []


def rules():
    x, t, p = TABLE.x, TABLE.y, ones(3)
    linear, square = classic.Layer(ones(2, 3), ones(2)), classic.Layer(ones(3, 3), ones(3))
    pole = classic.Pole(steps=5)
    return {
        "perceptron_run": (classic.Layer(ones(2, 3), ones(2), "hardlim"), x, t),
        "lms_run": (linear, x, t, 0.1),
        "lms_batch_run": (linear, x, t, 0.1),
        "hebb_run": (linear, x, t),
        "hebb": (x, t),
        "pseudoinverse": (x, t),
        "oja_run": (classic.Layer(ones(2, 3)), x, 0.1),
        "competitive_run": (classic.Competition.of(ones(2, 3)), x, 0.1, 1.0),
        "most_similar": (x, p, 2, "cosine"),
        "recurrent_run": (square, p),
        "hopfield_run": (square, p, np.arange(3, dtype=np.int32)),
        "hopfield_energy": (square, p),
        "hamming_run": (linear, p, 0.1),
        "reward_run": (classic.Layer(ones(1, 4), ones(1), "hardlim"), pole, KEY),
        "evolve_run": (jnn.MLP((4, 2, 1), key=0), pole.grade, optim.Genetic(4), KEY),
    }


OTHER_RULES = ["hebb", "pseudoinverse", "most_similar", "hopfield_energy"]


@pytest.mark.parametrize("name", [n for n in classic.__all__ if n.endswith("_run")] + OTHER_RULES)
def test_classic_rules(name, request):
    if name == "reward_run":
        request.applymarker(ROUNDS)
    assert faults(getattr(classic, name), *rules()[name]) == []
