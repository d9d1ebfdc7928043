"""Predicting: the same numbers by every route, from a few compiled programs."""

import dataclasses
import gc
import pickle
import weakref

import equinox as eqx
import jax
import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

import jnn
from jnn.core.activations import smooth_relu, tanh
from jnn.estimators import CascadeRegressor
from jnn.nets.cascade import Cascade
from jnn.nets.committee import Committee
from jnn.nets.finished import InTeams, finished
from jnn.nets.ramps import Ramps
from jnn.runtime.threads import in_parallel
from jnn.workflow.predicting import Predictor, table_outputs
from tests.helpers import numpy_cascade

SMALL = {"members": 2, "max_units": 8}


def cascade(units, team, seed=0, slots=21, inputs=3):
    """Random weights, in teams of 8 or with every unit reading all the earlier ones."""
    random, slot = np.random.default_rng(seed), np.arange(slots)
    reads = np.hstack([np.ones((slots, 1 + inputs)), slot // team < slot[:, None] // team])
    live = np.arange(-1 - inputs, slots) < units
    return dataclasses.replace(
        Cascade.empty(inputs, 2, slots),
        hidden=np.float32(0.3 * random.normal(size=reads.shape) * reads * (slot < units)[:, None]),
        output=np.float32(random.normal(size=(2, len(live))) * live),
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
    committee, x = Committee.of(members), np.random.default_rng(0).normal(size=(40, 3))
    assert [isinstance(stack, InTeams) for stack in finished(committee).stacks] == [teams]
    expected = np.mean([numpy_cascade(member, x) for member in members], axis=0)
    for rows in (1, 40):
        outputs = table_outputs(committee, np.float32(x[:rows]))
        np.testing.assert_allclose(outputs, expected[:rows], atol=1e-4)


@pytest.mark.parametrize(("each", "looked_up"), [(3, False), (17, True)])
def test_ramps_match_numpy_between_on_and_beyond_their_knots(each, looked_up):
    random = np.random.default_rng(0)
    x, members, expected = np.float32(2 * random.normal(size=(40, 3))), [], []
    for seed, columns in enumerate([(0, 2), (2, 2)]):  # The second member's ramps overlap.
        x[1, 2] = np.nextafter(x[0, 2], np.float32(9))  # A ramp that is all but a step.
        knots = np.sort(x[: each + 1, columns] + np.float32([seed, 0]), axis=0).T
        inputs, low, high = np.repeat(columns, each), knots[:, :-1].ravel(), knots[:, 1:].ravel()
        height, mean = np.float32(random.uniform(size=(2, 2 * each)))
        height[-1] = mean[-1] = 0  # Padding.
        values = height * ((np.float64(x)[:, inputs] - low) / (high - low)).clip(0, 1) - mean
        plain = cascade(21 - 13 * seed, 8, seed, inputs=3 + 2 * each)
        expected.append(numpy_cascade(plain, np.hstack([x, values])))
        ramps = Ramps(np.int32(inputs), low, high, height, mean)
        members.append(dataclasses.replace(plain, ramps=ramps))
    committee = Committee.of(members, [1, 3])
    assert (finished(committee).stacks[0].bends is not None) == looked_up
    for rows in (1, 40):
        wanted = np.average(expected, axis=0, weights=[1, 3])[:rows]
        np.testing.assert_allclose(table_outputs(committee, x[:rows]), wanted, atol=1e-4)


def test_a_predictor_follows_a_change_of_precision():
    network = cascade(3, 1, slots=4)
    network = dataclasses.replace(
        network, hidden=np.float64(network.hidden) / 3, output=np.float64(network.output) / 3
    )
    predictor, x = Predictor(network), np.ones((1, 3))
    for x64, tolerance in ((False, 1e-5), (True, 1e-12), (False, 1e-5)):
        with jax.enable_x64(x64):
            np.testing.assert_allclose(predictor(x), numpy_cascade(network, x), atol=tolerance)


def test_a_hundred_batch_sizes_and_any_kept_size_compile_three_programs(compiles):
    x = np.random.default_rng(0).normal(size=(13_000, 3)).astype(np.float32)
    networks = [cascade(units, 1, slots=5) for units in range(6)]
    for number, rows in enumerate(np.linspace(1, len(x) ** 0.5, 100) ** 2):
        network, rows = networks[number % 6], round(rows)
        outputs, some = table_outputs(network, x[:rows]), slice(rows - 1, None, -500)
        np.testing.assert_allclose(outputs[some], numpy_cascade(network, x[some]), atol=1e-4)
    assert len(compiles) == 3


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


@pytest.mark.parametrize(
    "use",
    [
        lambda x, y: jnn.grow(x, y).predict(x),
        lambda x, y: jnn.train(jnn.MLP((3, 4, 1), key=0), x, y > 0, epochs=2).predict(x),
        lambda x, y: jnn.sweep(x, y, hidden=[3, 4], restarts=1, epochs=2).predict(x),
        lambda x, y: jnn.classic.oja(x, epochs=2, rate=0.01).predict(x),
        lambda x, y: jnn.RNN("gru", 3, 2, 1, key=0).replace(output="sequence"),
    ],
    ids=["grow", "train", "sweep", "oja", "rnn"],
)
def test_a_dropped_fit_leaves_no_network_and_no_array_behind(use, table):
    def left():
        use(*table[:2])
        gc.collect()
        networks = sum(issubclass(type(thing), eqx.Module) for thing in gc.get_objects())
        return networks, len(jax.live_arrays())

    assert left() == left()
