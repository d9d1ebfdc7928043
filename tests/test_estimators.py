"""The scikit-learn estimators."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import jnn
from jnn.data import padding
from jnn.estimators import CascadeClassifier, CascadeRegressor, MLPClassifier, MLPRegressor
from tests.helpers import assert_same

# Each shape of table compiles once for each kind of member, so these committees have one kind.
ALIKE = {"members": 2, "recipe": jnn.cascade.default().replace(variety=None), "max_units": 40}
ESTIMATORS = [
    CascadeRegressor(**ALIKE),
    CascadeClassifier(**ALIKE),
    MLPRegressor(),
    MLPClassifier(),
]
EXEMPT = {
    "check_sample_weight_equivalence_on_dense_data": (
        "Copies of a row fall into different folds, and a weighted row into one."
    ),
}


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=lambda _: EXEMPT)
def test_scikit_learns_checks(estimator, check, monkeypatch):
    monkeypatch.setattr(padding, "bucket", lambda *_: 320)  # All their tables then share a size.
    check(estimator)


def test_an_estimator_is_the_function_under_another_name(table):
    x, y, x_test, _ = table
    weight = np.linspace(0.5, 1, len(x))
    for estimator, fit in (
        (CascadeRegressor(max_units=9), jnn.grow(x, y, key=3, max_units=9, sample_weight=weight)),
        (MLPRegressor(4), jnn.train(jnn.MLP((3, 4, 1), key=3), x, y, key=3, sample_weight=weight)),
    ):
        estimator.set_params(random_state=3).fit(x, y, weight)
        assert_same(estimator.predict(x_test), fit.predict(x_test))
        assert_same(estimator.predict_interval(x_test, 0.8), fit.predict_interval(x_test, 0.8))
        assert_same(estimator.outside(x_test), fit.outside(x_test))


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("estimator", [CascadeClassifier(), MLPClassifier()], ids=repr)
def test_frames_keep_their_names_through_pickle(frame, estimator, table):
    x, y = table[2], np.where(table[3] > 0, "up", "down")
    columns = {"a": x[:, 0], "b": x[:, 1], "side": np.where(x[:, 2] > 0, "left", "right")}
    fitted = clone(estimator).fit(frame(columns), frame({"y": y})["y"])
    loaded = pickle.loads(pickle.dumps(fitted))
    assert loaded.feature_names_in_.tolist() == [*columns]
    assert loaded.score(frame(dict(reversed(columns.items()))), y) > 0.88
    assert_same(loaded.predict_proba(frame(columns)), fitted.predict_proba(frame(columns)))


def test_a_grid_search_over_a_pipeline_runs_in_other_processes():
    x, y = load_wine(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), CascadeClassifier(members=1, max_units=4))
    grid = {"cascadeclassifier__recipe": [jnn.cascade.default(ridge=r) for r in (1e7, 10.0)]}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=2, n_jobs=2).fit(x, y)
    assert search.best_index_ == 1
    assert np.mean(search.predict(x) == y) > 0.95
