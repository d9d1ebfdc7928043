import numpy as np
import pytest
from scipy import stats

import jnn
from jnn.core.keys import generator
from tests.helpers import rmse

NETWORK = jnn.MLP((3, 5, 1), key=0)


def test_each_value_is_that_of_a_fit_on_its_own(table):
    x, y, _, _ = table
    results = jnn.experiment(x, y, {"max_units": [0, 6]}, members=1, seeds=3, level=0.9)
    assert list(results.columns) == [
        "max_units",
        "measure",
        "mean",
        "low",
        "high",
        "seeds",
        "values",
    ]
    keys = generator(0).integers(2**63, size=3).tolist()
    for row in results[results.measure == "test_rmse"].itertuples():
        settings = {"members": 1, "max_units": row.max_units, "validation": jnn.Split(0.2, 0.2)}
        fits = [jnn.grow(x, y, key=key, **settings) for key in keys]
        errors = [rmse(fit.predict(x)[fit.roles[0] == 3], y[fit.roles[0] == 3]) for fit in fits]
        np.testing.assert_allclose(row.values, errors, rtol=1e-3)
        interval = stats.ttest_1samp(errors, 0).confidence_interval(0.9)
        np.testing.assert_allclose(
            [row.mean, row.low, row.high], [np.mean(errors), *interval], 1e-2
        )


def test_solvers_are_compared_from_fresh_weights(table):
    solvers = {"lm": jnn.optim.lm(), "gd": jnn.optim.gd()}
    results = jnn.experiment(
        *table[:2],
        {"solver": solvers},
        model=NETWORK,
        seeds=4,
        epochs=15,
        test=None,
        validation=None,
    ).set_index(["measure", "solver"])
    errors = results.loc["training_rmse"]
    assert errors.high["lm"] < errors.low["gd"]
    assert len(set(errors["values"]["lm"])) == 4
    assert "test_rmse" not in results.index
    # Wilson's interval for 0 of 4.
    assert results.loc["reached_goal", "lm"]["high"] == pytest.approx(1.96**2 / (4 + 1.96**2), 1e-3)


def test_sequences_and_classes_leave_each_core_to_its_own_run(table, monkeypatch):
    monkeypatch.setattr("jnn.workflow.batch_sharing.LEAST_WORK", 0)
    monkeypatch.setattr("jnn.runtime.devices.two_cores", lambda: pytest.fail("A batch is shared."))
    x, y = table[0].reshape(20, 10, 3), table[1].reshape(20, 10) > 0
    results = jnn.experiment(
        x, y, model=lambda key: jnn.RNN("simple", 3, 4, 1, key=key), seeds=1, epochs=1
    )
    assert {"test_error_rate", "test_log_loss", "epochs"} <= set(results.measure)
    assert results.set_index("measure").low.isna()["test_log_loss"]


@pytest.mark.parametrize(
    ("grid", "settings", "cause"),
    [
        ({"solver": {"a": 1}}, {}, "solver is no setting of jnn.grow.*pass a model"),
        ({"members": 3}, {}, "list or a dictionary of values for members"),
        ({"members": []}, {}, "list or a dictionary of values for members"),
        ({"members": [1]}, {"members": 2}, "both in the grid and a keyword"),
        ({"members": [1, 0]}, {}, "members must be"),
        ({"recipe": [jnn.cascade.classic()]}, {}, "Label the values of recipe"),
        ({"max_units": range(10**12)}, {}, "limit of 100,000 runs"),
        (None, {"model": jnn.RNN("gru", 3, 2, 1, key=0)}, "weights of its own"),
        (None, {"test": 1.0}, "test must be"),
        ([1], {}, "grid must be like"),
    ],
)
def test_mistakes_are_named_before_anything_runs(table, compiles, grid, settings, cause):
    with pytest.raises(ValueError, match=cause):
        jnn.experiment(*table[:2], grid, **settings)
    assert not compiles
