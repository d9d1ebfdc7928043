"""Recurrent networks through `jnn.train`."""

import tracemalloc

import jax
import numpy as np
import optax
import pytest

import jnn
from jnn.datasets import adding
from jnn.runtime import devices
from jnn.workflow import batch_sharing, trainer
from tests.cells import Minimal, assert_close, jiggled
from tests.helpers import assert_same, rmse

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(64, 10, 2))
Y = np.roll(X[..., 0], 1, axis=1) * (np.arange(10) > 0)  # The input one step earlier.


@pytest.fixture(scope="module")
def fit():
    return jnn.train(jnn.RNN("lstm", 2, 8, 1, key=0), X, Y, batch_size=32, epochs=150)


def test_the_default_settings_learn_a_delay(fit):
    assert rmse(fit.predict(X), Y) < 0.2
    assert fit.method.clip == 1
    held_out = fit.roles[0] == 2
    assert fit.validation_error == pytest.approx(
        rmse(fit.predict(X)[held_out], Y[held_out]) ** 2, rel=1e-3
    )
    assert fit.history["training_error"][0] == pytest.approx(Y.var(), rel=0.3)


def test_a_fit_on_batches_streams_one_row_and_one_step_at_a_time(fit):
    state, steps = None, []
    for step in range(10):
        outputs, state = fit.stream(X[3:4, step : step + 1], state)
        steps.append(outputs[0, 0])
    assert_close(np.array(steps), fit.predict(X)[3])
    outputs, same = fit.stream(X[:1, :0], state)
    assert outputs.shape == (1, 0)
    assert_same(same, state)


def test_going_on_from_a_file_equals_one_run_and_compiles_nothing(fit, tmp_path, compiles):
    network = jnn.RNN("lstm", 2, 8, 1, key=0)
    whole, half = (jnn.train(network, X, Y, batch_size=32, epochs=n) for n in (6, 3))
    jnn.save(tmp_path / "rnn.jnn", half)
    assert_same(
        jnn.train(None, X, Y, start=jnn.load(tmp_path / "rnn.jnn"), epochs=3).model, whole.model
    )
    assert "jit(_advance)" not in compiles


def test_masked_nans_change_nothing():
    mask, network = RANDOM.random((64, 10)) < 0.7, jnn.RNN(Minimal, 2, 4, 1, key=0)
    mask[5] = False
    x, y = np.where(mask[..., None], X, np.nan), np.where(mask, Y, np.nan)
    masked = jnn.train(network, x, y, mask=mask, epochs=2, validation=None)
    lists = ([row[real] for row, real in zip(part, mask, strict=True)] for part in (X, Y))
    assert_same(masked.model, jnn.train(network, *lists, epochs=2, validation=None).model)
    assert np.isfinite(masked.history["gradient_norm"][1:]).all()


def test_clipped_truncated_updates_are_pytorchs():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    module, head = torch.nn.RNN(2, 4, batch_first=True), torch.nn.Linear(4, 1)
    settings = {"batch_size": 4, "shuffle": False, "scale": None, "validation": None}
    start, solver = jnn.from_torch(module, head), optax.sgd(0.5)
    fit = jnn.train(start, X[:8], Y[:8], solver=solver, clip=0.3, truncate=4, epochs=1, **settings)

    module.bias_hh_l0.requires_grad_(False)  # Two biases would move twice as far as one.
    weights = [w for w in (*module.parameters(), *head.parameters()) if w.requires_grad]
    optimizer, norms, squares = torch.optim.SGD(weights, 0.5), [], 0.0
    for batch in zip(*(torch.tensor(a[:8]).float().split(4) for a in (X, Y)), strict=True):
        state = None
        for x, y in zip(*(part.split(4, dim=1) for part in batch), strict=True):
            outputs, state = module(x, state)
            errors, state = (head(outputs)[..., 0] - y) ** 2, state.detach()
            optimizer.zero_grad()
            errors.mean().backward()
            norms.append(float(torch.nn.utils.clip_grad_norm_(weights, 0.3)))
            optimizer.step()
            squares += errors.sum().item()
    assert max(norms) > 0.3
    assert_close(fit.model, jnn.from_torch(module, head))
    assert fit.history["training_error"][1] == pytest.approx(squares / 80, rel=1e-4)
    assert fit.history["gradient_norm"][1] == pytest.approx(rmse(norms, 0), rel=1e-4)


def test_two_cores_give_what_one_does(monkeypatch):
    network = jnn.RNN("gru", 2, 4, 1, key=0, dropout=0.3)
    solver = jnn.optim.adam(jax.numpy.float32(0.01))  # An array of JAX's own client.
    fits, shared = [], []
    monkeypatch.setattr(batch_sharing, "LEAST_WORK", 0)
    monkeypatch.setattr(trainer, "Fleet", spying(trainer.Fleet, shared))
    for cores in (1, 2):
        monkeypatch.setattr(devices, "core_count", lambda cores=cores: cores)
        fits.append(jnn.train(network, X, Y, solver=solver, batch_size=16, truncate=6, epochs=2))
    assert shared == [False, True]
    assert_close(
        *((fit.model, fit.records["training_error"], fit.validation_error) for fit in fits)
    )


def spying(fleet, shared):
    def spy(rows, kinds, layout):
        shared.append(layout.mesh is not None)
        return fleet(rows, kinds, layout)

    return spy


@pytest.mark.parametrize("solver", ["lm", "scg"])
def test_second_order_solvers_recover_a_small_network(solver):
    teacher = jiggled(jnn.RNN("simple", 2, 2, 1, key=5))
    y = np.asarray(jax.jit(jnn.RNN.batch)(teacher, X))
    student = jiggled(teacher, seed=1)
    settings = {"solver": getattr(jnn.optim, solver)(), "validation": None, "scale": None}
    assert rmse(jnn.train(student, X, y, epochs=300, **settings).predict(X), y) < 1e-3


def test_levenberg_marquardt_trains_gates_on_whole_sequences_of_unequal_length():
    x = [row[: 3 + number % 8] for number, row in enumerate(X)]
    y = np.array([row[0, 0] - row[-1, 1] for row in x])
    network = jnn.RNN("lstm", 2, 2, 1, key=0, bidirectional=True, output="sequence")
    fit = jnn.train(network, x, y, solver=jnn.optim.lm(), validation=None, epochs=60)
    assert rmse(fit.predict(x), y) < 0.03
    with pytest.raises(ValueError, match="cannot stream"):
        fit.stream(x, fit.stream(x)[1])


def test_the_adding_problem_falls_within_600_steps():
    (x, y), (x_test, y_test) = adding(3200), adding(64, seed=1)
    network = jnn.RNN("lstm", 2, 16, 1, key=0)
    fit = jnn.train(network, x, y, output="sequence", epochs=4, validation=None)
    assert rmse(fit.predict(x_test), y_test) ** 2 < 0.01


def test_a_goal_holds_for_the_weights_that_are_returned():
    words = RANDOM.integers(6, size=(64, 5))
    labels = np.where((words == 3).any(axis=1), "has", "lacks")
    network = jnn.RNN("gru", 4, 8, 1, key=0, vocabulary=6, output="sequence")
    fit = jnn.train(network, words, labels, validation=None)
    assert fit.status == "goal"
    assert np.abs(fit.predict_proba(words)[:, 0] - (labels == "has")).max() < 0.4
    with pytest.raises(ValueError, match="x has 6 in sequence 0, step 1"):
        fit.predict([[1, 6]])


def test_a_large_vocabulary_needs_no_one_hot_rows():
    tokens, size = RANDOM.integers(2000, size=(256, 17)), 2000
    network = jnn.RNN("simple", 2, 2, size, key=0, vocabulary=size)
    x, y = tokens[:, :-1], tokens[:, 1:]

    def trained():
        fit = jnn.train(network, x, y, epochs=0, validation=None)
        return fit, fit.predict(x)

    trained()
    tracemalloc.start()
    (fit, likeliest), peak = trained(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < y.size * size / 4
    chances = fit.predict_proba(x)
    assert_close(
        np.take_along_axis(chances, likeliest[..., None], -1)[..., 0], chances.max(-1), 1e-9
    )
    loss = -np.log(np.take_along_axis(chances, y[..., None], -1)).mean()
    assert fit.history["training_error"][0] == pytest.approx(loss, rel=1e-5)
    assert jnn.evaluate(fit, x, y)["log_loss"][0] == pytest.approx(loss, rel=1e-5)


def test_divergence_keeps_finite_weights():
    network, solver = jnn.RNN("simple", 2, 4, 1, key=0), jnn.optim.gd(1e6)
    with pytest.warns(RuntimeWarning, match="blew up"):
        fit = jnn.train(network, X, Y, solver=solver, batch_size=8, clip=None, validation=None)
    assert_same(fit.model, network)


@pytest.mark.parametrize(
    ("built", "settings", "message"),
    [
        ({}, {"x": X[:, 0], "y": Y[:, 0]}, "x is a table"),
        ({}, {"x": X[..., :1]}, "takes 2 inputs, but x has 1"),
        ({}, {"clip": 0}, "clip must be"),
        ({}, {"truncate": 0}, "truncate must be"),
        ({}, {"solver": jnn.optim.lm(), "truncate": 5}, "clip and truncate are for"),
        ({"dropout": 0.1}, {"solver": jnn.optim.lm()}, "Dropout"),
        ({"bidirectional": True}, {"truncate": 5}, "needs whole sequences"),
        ({"output": "sequence"}, {"output": "step"}, "built with"),
        ({"vocabulary": 5}, {}, "one token at each step"),
        ({"vocabulary": 5}, {"x": np.full((64, 10), 1.5)}, "x has 1.5 in sequence 0, step 0"),
    ],
)
def test_bad_input_is_refused(built, settings, message):
    with pytest.raises(ValueError, match=message):
        jnn.train(jnn.RNN("gru", 2, 4, 1, key=0, **built), **{"x": X, "y": Y, **settings})


def test_truncate_is_not_ignored_on_a_table():
    with pytest.raises(ValueError, match="truncate"):
        jnn.train(jnn.MLP((2, 3, 1), key=0), X[:, 0], Y[:, 1], truncate=5)
