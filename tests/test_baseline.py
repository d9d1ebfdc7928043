"""The linear model that `jnn.evaluate` reports, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.preprocessing import StandardScaler

from jnn.data.examples import Examples
from jnn.studies.baseline import Linear


def predicted(x, y, task, weight=None, output=None, rows=100):
    examples = Examples.read(x, y, weight, output=output)
    roles = np.ones((1, len(x)), np.int8)
    inputs = examples.learn_inputs(roles, task, None, False)
    encoding = examples.learn_encoding(roles, task, None, False, None, inputs)
    return Linear.fitted(encoding, examples, np.arange(len(x)) < rows).answers(examples).predicted


@pytest.mark.parametrize("cuts", [[0], [-0.5, 0.5]])
def test_classes_get_weighted_logistic_regression(table, cuts):
    x, y, weight = table[0] * [1, 100, 1], np.digitize(table[1], cuts), np.tile([0.5, 1.5], 100)
    scaled = StandardScaler().fit(x[:100], sample_weight=weight[:100]).transform(x)
    oracle = LogisticRegression(tol=1e-8).fit(scaled[:100], y[:100], weight[:100])
    found = predicted(x, y, "classification", weight)
    np.testing.assert_allclose(found, oracle.predict_proba(scaled)[:, -found.shape[1] :], atol=5e-3)


def test_repeated_and_constant_columns_do_no_harm(table):
    x, y = table[:2]
    found = predicted(np.c_[x, x[:, 0], np.ones(200)], y, "regression")
    expected = LinearRegression().fit(x[:100], y[:100]).predict(x)
    np.testing.assert_allclose(found[:, 0], expected, atol=1e-5)


def test_on_sequences_it_sees_the_step_that_has_the_target(table):
    x, y = table[:2]
    cuts = np.cumsum([2, 3] * 40)
    sequences, ends = np.split(x, cuts[:-1]), cuts - 1
    found = predicted(sequences, np.split(y, cuts[:-1]), "regression", rows=40)
    expected = LinearRegression().fit(x[:100], y[:100]).predict(x)
    np.testing.assert_allclose(found[:, 0], expected, atol=1e-5)
    found = predicted(sequences, y[ends], "regression", output="sequence", rows=40)
    expected = LinearRegression().fit(x[ends[:40]], y[ends[:40]]).predict(x[ends])
    np.testing.assert_allclose(found[:, 0], expected, atol=1e-5)
