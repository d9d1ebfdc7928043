"""Files that version 0.1.0 saved, with its predictions."""

import json
from pathlib import Path

import numpy as np
import pytest

import jnn

FOLDER = Path(__file__).with_name("format_1")
PREDICTIONS = json.loads((FOLDER / "predictions.json").read_text())
X = np.sin(np.arange(180.0).reshape(60, 3) ** 2)


@pytest.mark.parametrize("name", PREDICTIONS)
def test_a_released_file_predicts_as_it_did(name):
    fit = jnn.load(FOLDER / f"{name}.model")
    found = np.ravel(fit.predict(X.reshape(6, 10, 3) if name == "rnn" else X))
    np.testing.assert_allclose(found[:5], PREDICTIONS[name], atol=1e-5)


def test_a_released_run_trains_on():
    start = jnn.load(FOLDER / "mlp.model")
    fit = jnn.train(None, X, X[:, 0] * X[:, 1] + X[:, 2], start=start, epochs=2)
    assert fit.history.epoch.tolist() == list(range(6))
    assert fit.history.training_error.is_monotonic_decreasing
