"""Predicting: the same numbers by every route, from a few compiled programs."""

import dataclasses
import gc
import pickle
import weakref

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

import jnn
from jnn.core.activations import smooth_relu, tanh
from jnn.estimators import CascadeRegressor
from jnn.nets.cascade import Cascade
from jnn.nets.committee import Committee
from jnn.nets.finished import finished
from jnn.workflow.predicting import table_outputs
from jnn.workflow.threads import in_parallel
from tests.helpers import numpy_cascade

SMALL = {"members": 2, "max_units": 8}


def cascade(units, team, seed=0, slots=21):
    """Random weights, in teams of 8 or with every unit reading all the earlier ones."""
    random, slot = np.random.default_rng(seed), np.arange(slots)
    reads = np.hstack([np.ones((slots, 4)), slot // team < slot[:, None] // team])
    return dataclasses.replace(
        Cascade.empty(3, 2, slots),
        hidden=np.float32(0.3 * random.normal(size=reads.shape) * reads * (slot < units)[:, None]),
        output=np.float32(random.normal(size=(2, 4 + slots)) * (np.arange(-4, slots) < units)),
        kinds=np.int32(slot % 8 // 4 * (slot < units)),
        n_units=np.int32(units),
        activations=(tanh, smooth_relu),
    )


@pytest.mark.parametrize(
    ("members", "teams"),
    [
        ([cascade(21, 8), cascade(8, 8, 1), cascade(0, 8, 2)], True),
        ([cascade(21, 8), cascade(10, 1, 1)], False),
        (
            [cascade(9, 8), dataclasses.replace(cascade(9, 8), kinds=np.ones(21, np.int32))],
            False,
        ),
    ],
    ids=["teams", "a teammate is read", "other activations"],
)
def test_a_finished_committee_matches_numpy(members, teams):
    committee, x = Committee.of(members), np.random.default_rng(0).normal(size=(30, 3))
    assert [stack.teams for stack in finished(committee).stacks] == [teams]
    expected = np.mean([numpy_cascade(member, x) for member in members], axis=0)
    np.testing.assert_allclose(table_outputs(committee, np.float32(x)), expected, atol=1e-4)


def test_a_hundred_batch_sizes_and_any_kept_size_compile_four_programs(compiles):
    x = np.random.default_rng(0).normal(size=(13_000, 3)).astype(np.float32)
    networks = [cascade(units, 1, slots=5) for units in range(6)]
    for number, rows in enumerate(np.linspace(1, len(x) ** 0.5, 100) ** 2):
        network, rows = networks[number % 6], round(rows)
        outputs, some = table_outputs(network, x[:rows]), slice(rows - 1, None, -500)
        np.testing.assert_allclose(outputs[some], numpy_cascade(network, x[some]), atol=1e-4)
    assert len(compiles) == 4


def test_blocks_can_be_predicted_from_the_threads_that_run_them():
    network, x = cascade(3, 1, slots=5), np.ones((9000, 3), np.float32)
    for outputs in in_parallel(lambda _: table_outputs(network, x), range(8)):
        np.testing.assert_allclose(outputs[-1], numpy_cascade(network, x[0]), atol=1e-4)


def test_scikit_learns_ten_folds_compile_in_the_first_only(table, compiles):
    # The folds have 182 and 183 rows, and differ in how many values the last column takes.
    x, y = table[2][:203].copy(), table[3][:203]
    x[:, 2] = np.where(np.arange(203) < 4, np.arange(203) + 5, np.arange(203) % 3)
    counts = []

    def score(model, x, y):
        model.predict(x)
        counts.append(len(compiles))
        return 0.0

    cross_val_score(CascadeRegressor(**SMALL), x, y, cv=10, scoring=score, error_score="raise")
    assert counts == counts[:1] * 10


def test_ten_folds_on_both_sides_of_a_padded_size_compile_in_the_first_only(table, compiles):
    counts, rows = [], set()

    def fitter(x, y):
        counts.append(len(compiles))
        rows.add(len(x))
        return jnn.grow(x, y, members=1, max_units=0, validation=None)

    jnn.cross_validate(fitter, table[0][:107], table[1][:107], folds=10)
    assert rows == {96, 97}
    assert [*counts[1:], len(compiles)] == [counts[1]] * 10


def test_a_fit_that_has_predicted_pickles_as_before_and_is_freed(table):
    fit = jnn.grow(*table[:2], members=1, max_units=0, validation=None)
    size = len(pickle.dumps(fit))
    fit.predict(table[2])
    assert len(pickle.dumps(fit)) == size
    alive = weakref.ref(fit)
    del fit
    gc.collect()
    assert alive() is None
