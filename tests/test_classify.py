"""`jnn.grow` on classes, and the paper's problems."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.metrics import log_loss

import jnn
from jnn.cascade import classic
from jnn.datasets import parity, two_spirals
from tests.helpers import solve


@pytest.mark.parametrize(
    ("recipe", "most"), [(None, 14), (classic(), 17)], ids=["default", "classic"]
)
def test_two_spirals(recipe, most):
    x, y = two_spirals()
    fits = [solve(x, y, key=seed, recipe=recipe) for seed in range(20)]
    for fit in fits:
        assert fit.status == "goal"
        assert np.abs(fit.predict_proba(x)[:, 1] - y).max() < 0.4
    assert np.mean([fit.n_units for fit in fits]) <= most


@pytest.mark.parametrize(("bits", "published"), [(3, 1), (6, 3)])
def test_parity_needs_the_papers_units(bits, published):
    fits = [solve(*parity(bits), key=seed, recipe=classic("gaussian")) for seed in range(10)]
    assert all(fit.status == "goal" for fit in fits)
    assert abs(np.mean([fit.n_units for fit in fits]) - published) <= 1


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_xor_grows_a_unit_or_two_and_stops(task):
    x, y = parity(2)
    for seed in range(20):
        fit = jnn.grow(x, y, key=seed, task=task, members=1, validation=None, max_units=500)
        assert fit.status == "goal"
        assert 1 <= fit.n_units <= 2
        np.testing.assert_allclose(fit.predict(x), y, atol=1e-3)


@pytest.mark.parametrize(
    "labels",
    [["no", "yes"], [False, True], [-1, 1], [0.5, -0.5], np.array(["b", "a"], object)],
    ids=str,
)
def test_labels_come_back_as_they_were(labels):
    x, y = parity(2)
    y = np.asarray(labels)[y]
    fit = solve(x, y)
    assert fit.predict(x).dtype == y.dtype
    np.testing.assert_array_equal(fit.predict(x), y)
    np.testing.assert_array_equal(fit.classes[fit.predict_proba(x).argmax(axis=1)], y)
    np.testing.assert_array_equal(solve(x, y[:, None]).predict(x), y[:, None])


@pytest.mark.parametrize("recipe", [None, classic()], ids=["default", "classic"])
def test_three_classes_of_wine(recipe):
    x, y = load_wine(return_X_y=True)
    names = pd.Series(np.array(["a", "b", "c"])[y], dtype="category")
    fit = jnn.grow(x[::2], names[::2], recipe=recipe, max_units=8)
    chances = fit.predict_proba(x[1::2])
    np.testing.assert_allclose(chances.sum(axis=1), 1)
    assert np.mean(fit.predict(x[1::2]) == names[1::2]) > 0.92
    assert log_loss(y[1::2], chances) < 0.25


def test_the_training_error_is_the_log_loss():
    x, y = load_wine(return_X_y=True)
    fit = solve(x[:, :2], y, max_units=2)
    expected = log_loss(y, fit.predict_proba(x[:, :2]))
    assert fit.history.training_error.iloc[-1] == pytest.approx(expected, rel=1e-4)


def test_one_hot_and_multi_label_targets_keep_their_shape():
    x, odd = parity(3)
    for y in (np.eye(4, dtype=int)[x.sum(axis=1)], np.c_[odd, x[:, 0], x.all(axis=1)]):
        fit = solve(x, y)
        np.testing.assert_array_equal(fit.predict(x), y)
        assert np.abs(fit.predict_proba(x) - y).max() < 0.4


def test_a_class_with_one_member_fits():
    x = np.linspace(0, 1, 41)[:, None]
    y = np.array(["low"] * 20 + ["high"] * 20 + ["lone"])
    fit = jnn.grow(x, y, max_units=4)
    assert list(fit.classes) == ["high", "lone", "low"]
    assert np.mean(fit.predict(x) == y) > 0.9


def test_growing_further_refuses_a_new_class():
    x, y = parity(2)
    with pytest.raises(ValueError, match=r"label 2 in row 1.*\[0, 1\]"):
        jnn.grow(x, 2 * y, start=solve(x, y))


def test_parity_is_solved_with_few_units_by_default():
    x, y = jnn.datasets.parity(7)
    fits = [solve(x, y, key=key) for key in range(10)]
    assert {fit.status for fit in fits} == {"goal"}
    assert max(fit.n_units for fit in fits) <= 5  # Fahlman and Lebiere needed 4 or 5.
