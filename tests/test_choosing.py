"""Sweeps, and judging a fit."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold, cross_val_predict

import jnn
from tests.helpers import assert_same, rmse

close = np.testing.assert_allclose
train = partial(jnn.train, jnn.MLP((3, 8, 1), key=0))
SETTINGS = {"hidden": [1, 4, 8], "restarts": 3, "members": 3, "validation": jnn.Split(0.15, 0.15)}


@pytest.fixture(scope="module")
def swept(table):
    return jnn.sweep(*table[:2], **SETTINGS)


def test_a_sweep_tabulates_every_run_and_predicts_with_the_best(swept, table):
    runs, x = swept.runs, table[2]
    assert runs.hidden.tolist() == [*"111444888"]
    assert runs.weights.tolist() == [6] * 3 + [21] * 3 + [41] * 3
    assert runs.validation_error.nunique() > 6
    assert set(runs.index[runs.kept]) == set(runs.validation_error.nsmallest(3).index)
    held_out = [part[swept.roles[0] == 2] for part in table[:2]]
    close(
        rmse(swept.best.predict(held_out[0]), held_out[1]) ** 2, runs.validation_error.min(), 1e-3
    )
    close(swept.predict(x), np.mean([swept.alone(m).predict(x) for m in range(3)], 0), atol=1e-5)
    assert rmse(swept.predict(x), table[3]) < 0.08


def test_a_sweep_follows_its_key_and_survives_a_file(swept, table, tmp_path):
    jnn.save(tmp_path / "sweep.jnn", swept)
    loaded = jnn.load(tmp_path / "sweep.jnn")
    assert loaded.runs.equals(swept.runs)
    assert_same(loaded.best.predict(table[2]), swept.best.predict(table[2]))
    assert_same(loaded.predict(table[2]), jnn.sweep(*table[:2], **SETTINGS).predict(table[2]))
    other = jnn.sweep(*table[:2], key=1, **SETTINGS)
    assert not np.allclose(other.predict(table[2]), swept.predict(table[2]))


def test_a_sweep_grows_by_more_runs_and_its_best_trains_on(swept, table):
    more = jnn.sweep(*table[:2], hidden=[8], restarts=4, members=3, start=swept)
    assert len(more.runs) == 13
    assert set(more.runs.index[more.runs.kept]) == set(more.runs.loss.nsmallest(3).index)
    fit = jnn.train(swept.best.model, *table[:2], start=swept.best, epochs=5)
    assert fit.validation_error <= swept.best.validation_error * 1.001
    with pytest.raises(ValueError, match="same rows"):
        jnn.sweep(table[2], table[3], start=swept)


def test_many_sizes_share_a_few_compilations(table, compiles):
    jnn.sweep(*table[:2], hidden=range(2, 21), restarts=1, epochs=2)
    assert 1 <= sum("advance" in name for name in compiles) <= 3


def test_a_sweep_takes_layers_functions_and_classes(table):
    x, y = table[2], np.where(table[3] > 0, "high", "low")
    fit = jnn.sweep(x, y, hidden=[4, (4, 3)], activations=["tansig", "logsig"], restarts=1)
    assert fit.runs[["hidden", "activation"]].values.tolist() == [
        [hidden, activation] for hidden in ("4", "4-3") for activation in ("tanh", "sigmoid")
    ]
    assert np.mean((fit.predict(table[0]) == "high") == (table[1] > 0)) > 0.9
    (_, figures), *_ = jnn.evaluate(fit, x[:99], y[:99]).iterrows()
    close(figures.log_loss, log_loss(y[:99], fit.predict_proba(x[:99])), rtol=1e-3)
    assert figures.error_rate == pytest.approx(np.mean(fit.predict(x[:99]) != y[:99]))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"hidden": []}, "empty"),
        ({"hidden": [0]}, "hidden"),
        ({"hidden": range(1, 10**9)}, "limit"),
        ({"restarts": 0}, "restarts"),
        ({"activations": "softmax"}, "elementwise"),
        ({"activations": "hardlim"}, "no gradient"),
        ({"validation": None}, "validation error"),
    ],
)
def test_an_impossible_sweep_is_refused(table, settings, cause):
    with pytest.raises(ValueError, match=cause):
        jnn.sweep(*table[:2], **settings)


def test_evaluate_agrees_with_numpy_and_scikit_learn(swept, table):
    report = jnn.evaluate(swept, *table[:2], test=table[2:]).set_index("split")
    parts = [[part[swept.roles[0] == role] for part in table[:2]] for role in (1, 2, 3)]
    linear = LinearRegression().fit(*parts[0])
    assert report.index.tolist() == ["training", "validation", "test", "new"]
    for (_, row), (x, y) in zip(report.iterrows(), [*parts, table[2:]], strict=True):
        for prefix, model in {"": swept, "linear_": linear}.items():
            p = model.predict(x)
            expected = [rmse(p, y), np.abs(p - y).mean(), np.corrcoef(p, y)[0, 1]]
            close([row[prefix + name] for name in ("rmse", "mae", "r")], expected, rtol=1e-3)


def test_a_committees_validation_figures_are_out_of_fold(table):
    fit = jnn.grow(*table[:2], max_units=40)
    report = jnn.evaluate(fit, *table[:2]).set_index("split")
    close(report.rmse["validation"] ** 2, fit.validation_error, rtol=1e-3)
    assert report.rmse["validation"] > report.rmse["training"]


def test_cross_validation_agrees_with_a_loop(table):
    (x, y), folds = table[:2], KFold(4)

    def fit(x, y):  # Briefly: the folds are padded alike, and long training magnifies rounding.
        return train(x, y, epochs=4)

    report = jnn.cross_validate(fit, x, y, folds=folds).set_index("fold")
    for fold, (seen, unseen) in enumerate(folds.split(x)):
        close(report.rmse[fold], rmse(fit(x[seen], y[seen]).predict(x[unseen]), y[unseen]), 1e-5)
    linear = cross_val_predict(LinearRegression(), x, y, cv=folds)
    close(report.linear_rmse["all"], rmse(linear, y), rtol=1e-3)


def test_cross_validation_leaves_groups_out(table):
    seen = []

    def fitter(x, y, groups):
        seen.append(set(groups))
        return train(x, y, groups=groups, epochs=1)

    jnn.cross_validate(fitter, *table[:2], groups=np.arange(200) % 4, folds=4)
    assert sorted(min({0, 1, 2, 3} - groups) for groups in seen) == [0, 1, 2, 3]


def test_cross_validation_takes_groups_with_a_fitter_that_holds_nothing_out(table):
    fitter = partial(train, validation=None, epochs=20)
    report = jnn.cross_validate(fitter, *table[:2], groups=np.arange(200) % 4, folds=4)
    assert report.targets.tolist() == [50] * 4 + [200]


def test_a_learning_curve_falls_with_more_rows(table):
    curve = jnn.learning_curve(train, *table[:2], sizes=[18, 150], folds=4)
    few, many = curve[curve.split == "test"].rmse
    assert many < few / 3
    with pytest.raises(ValueError, match="at most 150"):
        jnn.learning_curve(train, *table[:2], sizes=[151], folds=4)


def test_sensitivity_finds_known_slopes_in_the_users_units(table):
    x = pd.DataFrame(table[0] * [1, 1000, 1], columns=["a", "b", "unused"])
    fit = jnn.train(jnn.MLP((3, 1), key=0), x, 2 * x.a - 0.001 * x.b)
    report = jnn.sensitivity(fit, x).set_index("input")
    close(report.slope * [1, 1000, 1], [2, -1, 0], atol=2e-3)
    close(report.effect, [2 * x.a.std(), 0.001 * x.b.std(), 0], atol=2e-3)
    assert report.share["a"] > 0.7


def test_sweeps_with_other_winners_share_their_programs_and_predict_as_their_members(
    table, compiles
):
    x, y, x_test, _ = table
    settings = {"hidden": range(2, 7), "restarts": 1, "epochs": 5}
    first = jnn.sweep(x, y, **settings)
    first.predict(x_test)
    compiles.clear()
    second = jnn.sweep(x, x[:, 0], key=1, **settings)
    found = second.outputs(x_test)[0]
    assert not compiles
    assert [m.sizes for m in first.members] != [m.sizes for m in second.members]
    scaled = second.encoding.inputs.encode(x_test)
    each = [
        np.tanh(scaled @ m.weights[0].T + m.biases[0]) @ m.weights[1].T + m.biases[1]
        for m in second.members
    ]
    np.testing.assert_allclose(found, np.mean(each, axis=0), atol=1e-5)
