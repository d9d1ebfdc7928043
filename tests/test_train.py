"""`jnn.train`."""

import equinox as eqx
import jax
import numpy as np
import optax
import pytest
from sklearn.model_selection import GroupShuffleSplit

import jnn
from jnn import optim
from jnn.data.scaling import Scaler
from jnn.training.batches import _order
from tests.helpers import assert_same, rmse

NETWORK = jnn.MLP((3, 8, 1), key=0)
close = np.testing.assert_allclose


def train(table, network=NETWORK, **settings):
    return jnn.train(network, *table[:2], **settings)


def test_the_default_fits_and_keeps_its_best_validation_epoch(table):
    fit = train(table, validation=jnn.Split(0.15, 0.15))
    assert rmse(fit.predict(table[2]), table[3]) < 0.06
    history = fit.history
    (kept,) = history[history.kept].itertuples()
    assert (fit.status, len(history)) == ("validation", kept.epoch + 7)
    assert fit.validation_error == kept.validation_error == history.validation_error.min()
    for role, name in enumerate(("training", "validation", "test"), 1):
        x, y = (part[fit.roles[0] == role] for part in table[:2])
        close(getattr(kept, f"{name}_error"), rmse(fit.predict(x), y) ** 2, rtol=1e-3)


@pytest.mark.parametrize(
    ("settings", "status"),
    [
        ({"epochs": 3}, "epochs"),
        ({"epochs": 0}, "epochs"),
        ({"goal": 0.05}, "goal"),
        ({"min_grad": 0.05}, "min_grad"),
        ({"max_time": 1e-4}, "time"),
        ({"solver": optim.lm(mu_max=0.01)}, "mu"),
    ],
)
def test_each_stop_is_named_and_the_history_marks_what_was_kept(table, settings, status):
    fit = train(table, validation=None, **settings)
    history = fit.history
    assert fit.status == status
    (error,) = history.training_error[history.kept]
    close(error, rmse(fit.predict(table[0]), table[1]) ** 2, rtol=1e-3)
    if status == "goal":
        assert error <= 0.05 < history.training_error.iloc[-2]
    if status == "min_grad":
        assert history.gradient_norm.iloc[-1] < 0.05 <= history.gradient_norm.iloc[-2]


@pytest.mark.parametrize(
    ("loss", "measure"),
    [("mse", np.square), ("sse", lambda e: 200 * e**2), ("mae", np.abs)],
)
def test_the_history_is_in_the_users_units(table, loss, measure):
    x, y = table[0], 50 * table[1]
    fit = jnn.train(NETWORK, x, y, loss=loss, epochs=5, validation=None)
    close(fit.history.training_error.iloc[-1], measure(fit.predict(x) - y).mean(), rtol=1e-4)


def test_incremental_training_is_the_row_by_row_delta_rule(table):
    x, y, weight = table[0][:21], table[1][:21], np.linspace(0.5, 1.5, 21)
    network = jnn.MLP((3, 1), key=0, bias=False)
    w = np.array(network.weights[0][0], float)
    for row in [*range(21)] * 2:
        w += 2 * 0.05 * weight[row] * (y[row] - w @ x[row]) * x[row]
    settings = {"batch_size": 1, "shuffle": False, "epochs": 2, "scale": None, "validation": None}
    fit = jnn.train(network, x, y, solver=optim.gd(0.05), sample_weight=weight, **settings)
    close(fit.model.weights[0][0], w, atol=1e-5)


def test_mini_batches_see_each_row_once_an_epoch():
    network = jnn.MLP((21, 1), key=0, bias=False).replace(weights=[np.zeros((1, 21), "f")])
    settings = {"batch_size": 8, "epochs": 1, "scale": None, "validation": None}
    fit = jnn.train(network, np.eye(21), np.ones(21), solver=optim.gd(0.5), **settings)
    close(np.sort(fit.model.weights[0][0]), [1 / 8] * 16 + [1 / 5] * 5, rtol=1e-6)


def test_a_weight_counts_as_copies_of_a_row(table):
    x, y, copies = table[0][:60], table[1][:60], np.arange(60) % 3
    settings = {"solver": optim.gdx(0.1), "epochs": 20, "validation": None, "scale": None}
    weighted = jnn.train(NETWORK, x, y, sample_weight=copies, **settings)
    repeated = jnn.train(NETWORK, x.repeat(copies, 0), y.repeat(copies), **settings)
    close(weighted.predict(x), repeated.predict(x), atol=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {"solver": optim.lm(), "validation": None},
        {"solver": optim.br()},
        {"solver": optim.scg(), "patience": 200},
        {"solver": optim.adam(0.01), "batch_size": 16, "patience": 200},
        {"solver": optax.lbfgs(), "validation": None},
    ],
    ids=["lm", "br", "scg", "adam", "lbfgs"],
)
def test_50_epochs_and_50_more_equal_100_even_through_a_file(table, settings, tmp_path):
    whole = train(table, epochs=100, **settings)
    jnn.save(tmp_path / "half.jnn", train(table, epochs=50, **settings))
    half = jnn.load(tmp_path / "half.jnn")
    resumed = train(table, half.model, epochs=50, start=half, **settings)
    assert_same(resumed.model, whole.model)
    assert resumed.history.equals(whole.history)


def test_going_on_takes_the_solver_and_its_batches_from_start(table):
    settings = {"solver": optim.adam(0.01), "batch_size": 16, "validation": None}
    half = train(table, epochs=3, **settings)
    assert_same(train(table, epochs=3, start=half).model, train(table, epochs=6, **settings).model)


def test_going_on_with_another_solver_or_other_rows_starts_from_the_kept_weights(table):
    first = train(table, solver=optim.rprop(), epochs=10)
    better = train(table, start=first, solver=optim.lm())
    assert better.validation_error < first.validation_error / 2
    assert better.history.epoch.tolist() == list(range(len(better.history)))
    moved = jnn.train(better.model, table[2], table[3] + 1, start=better)
    assert rmse(moved.predict(table[2]), table[3] + 1) < 0.05


@pytest.mark.parametrize(("classes", "outputs"), [("ab", 1), ("ab", 2), ("abc", 3)])
def test_classes_get_probabilities(table, classes, outputs):
    def labels(x):
        return np.array(list(classes))[np.digitize(x[:, 0] * x[:, 1], [0, 0.2][: len(classes) - 1])]

    fit = jnn.train(jnn.MLP((3, 6, outputs), key=0), table[2], labels(table[2]))
    assert np.mean(fit.predict(table[0]) == labels(table[0])) > 0.9
    close(fit.predict_proba(table[0]).sum(axis=1), 1, rtol=1e-5)


def test_any_equinox_module_trains_and_saves_with_a_template(table, tmp_path):
    def module(seed):
        return eqx.nn.MLP(3, "scalar", 8, 1, jax.nn.tanh, key=jax.random.key(seed))

    fit, path = train(table, module(0)), tmp_path / "own.jnn"
    assert isinstance(fit.model, eqx.nn.MLP)
    assert rmse(fit.predict(table[2]), table[3]) < 0.1
    with pytest.raises(ValueError, match="could not be loaded again"):
        jnn.save(path, fit)
    jnn.save(path, fit, custom={"mine": module(1)})
    with pytest.raises(ValueError, match=r"register\('mine'"):
        jnn.load(path)
    assert_same(jnn.load(path, custom={"mine": module(2)}).predict(table[2]), fit.predict(table[2]))


def test_dropout_acts_in_training_only(table):
    def fitted(rate):
        first, second = jax.random.split(jax.random.key(0))
        layers = [eqx.nn.Linear(3, 16, key=first), eqx.nn.Dropout(rate)]
        return train(
            table, eqx.nn.Sequential([*layers, eqx.nn.Linear(16, 1, key=second)]), epochs=5
        )

    fit = fitted(0.5)
    assert_same(fit.predict(table[2]), fit.predict(table[2]))
    assert not np.allclose(fit.predict(table[2]), fitted(0.0).predict(table[2]), atol=1e-3)


def test_groups_are_held_out_whole(table):
    groups = np.arange(200) // 20
    for validation in ("auto", jnn.Split(0.2, 0.2), GroupShuffleSplit(1, random_state=0)):
        roles = train(table, groups=groups, validation=validation, epochs=0).roles[0]
        assert (roles.reshape(10, 20).std(axis=1) == 0).all()
        assert (roles == 2).any()


def test_scaling_is_matlabs():
    values = np.array([[1.0], [2.0], [4.0]])
    close(Scaler.learn(values).apply(values)[:, 0], [-0.8729, -0.2182, 1.0911], atol=5e-5)
    close(Scaler.learn(values, "range").apply(values)[:, 0], [-1, -1 / 3, 1])


def test_show_prints_every_so_many_epochs(table, capsys):
    train(table, epochs=10, show=4, validation=None)
    printed = capsys.readouterr()
    assert [line.split(":")[0] for line in printed.err.splitlines()] == [
        f"Epoch {epoch}" for epoch in (0, 4, 8)
    ]
    assert not printed.out


def test_new_settings_seeds_and_row_counts_do_not_recompile(table, compiles):
    train(table, solver=optim.lm())
    compiles.clear()
    network = jnn.MLP((3, 8, 1), key=5)
    jnn.train(network, table[0][:197], table[1][:197], key=4, solver=optim.lm(0.1), epochs=7)
    assert compiles == []


@pytest.mark.parametrize("solver", [optim.lm(), optim.br(), optim.scg()], ids=["lm", "br", "scg"])
def test_a_singular_system_trains(solver):
    x = np.arange(5.0)
    table = np.c_[x, x, np.ones(5)]
    fit = jnn.train(jnn.MLP((3, 20, 1), key=0), table, x**2, solver=solver, validation=None)
    close(fit.predict(table), x**2, atol=0.5)


def test_five_rows_train_at_default_settings():
    x = np.arange(5.0)
    table = np.c_[x, x, np.ones(5)]
    fit = jnn.train(jnn.MLP((3, 20, 1), key=0), table, x**2)
    assert rmse(fit.predict(table), x**2) < 0.5 * np.std(x**2)


@pytest.mark.parametrize("factor", [1e-6, 1e9])
def test_the_targets_scale_does_not_matter(table, factor):
    fit = jnn.train(NETWORK, table[0], factor * table[1])
    assert rmse(fit.predict(table[2]) / factor, table[3]) < 0.06


@pytest.mark.parametrize("constant", [0.0, 3e-7, 1e9])
def test_a_constant_target_fits(table, constant):
    fit = jnn.train(NETWORK, table[0], np.full(200, constant))
    assert (fit.predict(table[2]) == constant).all()


def test_a_constant_target_may_vary_later(table):
    fit = train(table, start=jnn.train(NETWORK, table[0], np.zeros(200)))
    assert rmse(fit.predict(table[2]), table[3]) < 0.15


@pytest.mark.parametrize("last", ["logsig", "tansig", "poslin"])
def test_targets_are_scaled_into_the_outputs_range_or_refused(table, last):
    network, y = jnn.MLP((3, 8, 1), ("tansig", last), key=0), 100 * table[1]
    assert rmse(jnn.train(network, table[0], y).predict(table[2]), 100 * table[3]) < 15
    with pytest.raises(ValueError, match="outputs lie between"):
        jnn.train(network, table[0], y, scale=None)


def test_a_log_target_fits_several_decades(table):
    fit = jnn.train(NETWORK, table[0], np.exp(4 * table[1]), log_target=True)
    assert rmse(np.log(fit.predict(table[2])), 4 * table[3]) < 0.25


@pytest.mark.parametrize("batch_size", [None, 16])
@pytest.mark.parametrize("validation", [None, 0.15])
def test_divergence_is_named_and_keeps_good_weights(table, batch_size, validation):
    settings = {"solver": optim.gd(50.0), "batch_size": batch_size, "validation": validation}
    with pytest.warns(RuntimeWarning, match="last good network"):
        fit = train(table, **settings)
    assert fit.status == "diverged"
    assert_same(fit.model, NETWORK)


def test_ctrl_c_returns_the_network_so_far(table, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("jnn.runtime.pace.Pace.report", interrupt)
    fit = train(table, solver=optim.gd(), validation=None)
    assert fit.status == "interrupted"
    assert fit.history.training_error[fit.history.kept].item() < fit.history.training_error[0]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"network": jnn.MLP((3, 200, 200, 1), key=0), "solver": optim.lm()}, r"optim\.scg"),
        ({"network": jnn.MLP((4, 2, 1), key=0)}, "takes 4 inputs"),
        ({"network": jnn.MLP((3, 2, 2), key=0)}, "2 outputs"),
        ({"network": jnn.MLP((3, 2, 1), "hardlim", key=0)}, "no gradient"),
        ({"network": "mlp"}, "must be a network"),
        ({"solver": "trainlm"}, "solver must be"),
        ({"solver": optim.lm}, "solver must be"),
        ({"solver": optim.lm(), "batch_size": 8}, "all rows at once"),
        ({"solver": optim.lm(), "loss": "mae"}, "no curvature"),
        ({"loss": "cross_entropy"}, "for classes"),
        ({"loss": "l2"}, "loss must be"),
        ({"shuffle": False}, "no batch_size"),
        ({"batch_size": 0}, "batch_size"),
        ({"epochs": -1}, "epochs"),
        ({"validation": None, "patience": 3}, "no rows are held out"),
        ({"validation": jnn.Split([])}, "no validation rows"),
        ({"validation": jnn.Split(np.arange(200))}, "no training rows"),
    ],
)
def test_bad_settings_are_refused_before_any_compile(table, settings, cause, compiles):
    with pytest.raises(ValueError, match=cause):
        train(table, **settings)
    assert compiles == []


@pytest.mark.parametrize("rows", [1, 2, 1000, 300_000])
def test_a_shuffle_is_an_even_permutation_with_the_padding_last(rows):
    used = np.arange(rows) % 7 != 3
    order = np.asarray(_order(used, jax.random.key(0)))
    assert_same(np.sort(order), np.arange(rows))
    assert used[order[: used.sum()]].all()
    rising = np.diff(order[: used.sum()]) > 0
    assert rows < 1000 or abs(rising.mean() - 0.5) < 0.06
