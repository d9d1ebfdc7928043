"""Nearest neighbours and the feedback networks."""

import pickle

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import jnn
from benchmarks import classic_loops as loops
from jnn import classic
from jnn.classic import Layer, NotSettledWarning, _feedback, _screen

pytestmark = pytest.mark.filterwarnings("error::jnn.classic.NotSettledWarning")

ORANGE, APPLE = [1, -1, -1], [1, 1, -1]
METRICS = ["euclidean", "manhattan", "cosine"]
seeds = st.integers(0, 2**32 - 1)
equal = np.testing.assert_array_equal


def chebyshev(a, b):
    return -jnp.abs(a - b).max()


@pytest.mark.parametrize("metric", METRICS)
@given(seed=seeds, rows=st.integers(130, 250))
def test_k_nearest_agrees_with_scikit_learn(metric, seed, rows):
    random = np.random.default_rng(seed)
    x, queries = random.normal(size=(rows, 3)), random.normal(size=(40, 3))
    labels, values = random.choice(list("abc"), rows), random.normal(size=(rows, 2))
    fit = classic.neighbours(x, labels, 4, similarity=metric)
    peer = KNeighborsClassifier(4, metric=metric, algorithm="brute").fit(x, labels)
    equal(fit.predict(queries), peer.predict(queries))
    np.testing.assert_allclose(fit.predict_proba(queries), peer.predict_proba(queries), atol=1e-12)
    np.testing.assert_allclose(fit.nearest(queries), peer.kneighbors(queries), atol=1e-9)
    peer = KNeighborsRegressor(4, metric=metric, algorithm="brute").fit(x, values)
    fit = classic.neighbours(x, values, 4, similarity=metric)
    np.testing.assert_allclose(fit.predict(queries), peer.predict(queries))


HARD = {
    "offset": lambda x: x + 1e12,
    "scales": lambda x: np.round(x) * [1e9, 0, 0] + x * [0, 1, 1e-3],
    "clusters": lambda x: x + 1e5 * np.sign(x[:, :1]),
    "outlier": lambda x: x + 1e30 * (np.arange(len(x)) == 7)[:, None],
    "ties": np.round,
    "near ties": lambda x: np.round(3 * x) + 1e-9 * x,
}


@pytest.mark.parametrize("metric", ["euclidean", "cityblock"])
@pytest.mark.parametrize("case", HARD)
def test_neighbours_are_exact_where_float32_is_not(case, metric):
    data = HARD[case](np.random.default_rng(0).normal(size=(2560, 3)))
    x, queries = data[:2500], data[2500:]
    similarity = metric.replace("cityblock", "manhattan")
    found = classic.neighbours(x, x[:, 0], 4, similarity=similarity).nearest(queries)
    equal(found.row, cdist(queries, x, metric).argsort(axis=1, kind="stable")[:, :4])


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_neighbours_do_not_depend_on_the_unit(scale):
    x = np.random.default_rng(0).normal(size=(240, 3))
    found = classic.neighbours(scale * x[:200], x[:200, 0], 4).nearest(scale * x[200:])
    np.testing.assert_allclose(found.distance / scale, np.sort(cdist(x[200:], x[:200]))[:, :4])


def test_long_rows_many_queries_and_all_the_rows_as_neighbours():
    x = np.random.default_rng(0).normal(size=(400, 140))
    order = cdist(x[100:], x[:100]).argsort(axis=1)
    equal(classic.neighbours(x[:100], x[:100, 0], 3).nearest(x[100:]).row, order[:, :3])
    fit = classic.neighbours(x[:100], x[:100, 0], 100)
    assert fit.predict(x[0]) == pytest.approx(x[:100, 0].mean())
    assert fit.predict(x[:0]).shape == (0,)


def test_the_search_holds_far_less_than_a_table_of_distances():
    rows, shape = 2**18, jax.ShapeDtypeStruct
    screen = _screen.Screen(classic._similarity.euclidean, 16, 7, "float32")
    queries, memory = shape((256, 8), "float32"), shape((rows, 8), "float32")
    rough = (memory, shape((rows,), "float32"))
    compiled = _screen.shortlist.lower(
        screen, queries, memory, rough, rows, np.zeros(8), 1.0
    ).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 4 * 256 * rows / 5


def test_your_own_similarity_and_the_kernel():
    x = np.random.default_rng(0).normal(size=(60, 3))
    order = cdist(x[50:], x[:50], "chebyshev").argsort(axis=1)[:, :3]
    equal(classic.neighbours(x[:50], x[:50, 0], 3, similarity=chebyshev).nearest(x[50:]).row, order)
    equal(jax.vmap(lambda p: classic.most_similar(x[:50], p, 3, chebyshev)[1])(x[50:]), order)
    similarity, _ = classic.most_similar(x[:50], x[50], 2, "cosine")
    np.testing.assert_allclose(
        1 - similarity, np.sort(cdist(x[50:51], x[:50], "cosine")[0])[:2], atol=1e-6
    )


def test_a_row_of_zeros_is_at_right_angles_to_all():
    fit = classic.neighbours([[0, 0], [1, 0], [-1, 0]], [0, 1, 2], 3, similarity="cosine")
    np.testing.assert_allclose(fit.nearest([[2, 0], [0, 0]]).distance, [[0, 1, 2], [1, 1, 1]])


def test_neighbours_match_columns_by_name_and_keep_their_own_copy():
    x = np.array([[0.0, 9], [9, 0], [8, 1]])
    frame = pd.DataFrame(x, columns=["a", "b"], copy=False)
    fit = classic.neighbours(frame, [7, 3, 3], task="classification")
    probes = frame[["b", "a"]].copy()
    x[:] = 0
    equal(fit.predict(probes), [7, 3, 3])
    equal(pickle.loads(pickle.dumps(fit)).predict(probes), [7, 3, 3])


def test_worked_hamming():
    network = classic.hamming([ORANGE, APPLE], ["orange", "apple"], inhibition=0.5)
    equal(network.layer.bias, [3, 3])
    equal(classic.hamming_step([4, 2], 0.5), [3, 0])
    equal(network.settle([-1, -1, -1], trajectory=True).trajectory, [[4, 2], [3, 0]])
    assert network.predict([-1, -1, -1]) == "orange"
    equal(network.recall([[-1, -1, -1]]), [ORANGE])


def test_a_hamming_tie_is_reported():
    network = classic.hamming([[1, 1, 1, 1], [1, 1, -1, -1], [-1, -1, -1, -1]])
    result = network.settle([[1, 1, 1, 1], [1, 1, 1, -1]])
    assert result.tie.tolist() == (~result.settled).tolist() == [False, True]
    assert result.steps.max() < 5
    with pytest.warns(NotSettledWarning, match="1 of 2 rows ended in a tie.*row 1"):
        network.predict([[1, 1, 1, 1], [1, 1, 1, -1]])


@given(seeds, st.sampled_from([None, 1e-3, 0.11]))
def test_hamming_picks_the_pattern_with_the_fewest_different_bits(seed, inhibition):
    patterns, probes = np.split(np.random.default_rng(seed).integers(2, size=(40, 24)), [10])
    distance = cdist(probes, patterns, "hamming")
    nearest = distance == distance.min(axis=1, keepdims=True)
    result = classic.hamming(patterns, inhibition=inhibition).settle(probes)
    equal(result.output > 0, nearest)
    equal(result.tie, nearest.sum(axis=1) > 1)
    equal(result.settled, ~result.tie)
    clear = probes[~result.tie]
    equal(classic.hamming(patterns).predict(clear), distance.argmin(axis=1)[~result.tie])


def test_worked_hopfield():
    network = classic.recurrent(np.diag([0.2, 1.2, 0.2]), [0.9, 0, -0.9], "satlins")
    result = network.settle([-1, -1, -1], trajectory=True)
    steps = [[-1, -1, -1], [0.7, -1, -1], ORANGE, ORANGE]
    np.testing.assert_allclose(result.trajectory, steps, atol=5e-5)
    assert result.settled


def test_a_recurrent_layer_settles_with_or_without_self_feedback():
    weights, bias = np.array([[-0.9, 0.2], [0.1, 0.3]]), [1, 2]
    for feedback, used in ((True, weights), (False, weights * [[0, 1], [1, 0]])):
        network = classic.recurrent(weights, bias, "linear", self_feedback=feedback)
        fixed_point = np.linalg.solve(np.eye(2) - used, bias)
        np.testing.assert_allclose(network.recall([5, -5]), fixed_point, atol=1e-4)
    run = jax.vmap(lambda x: classic.recurrent_run(network.layer, x))(jnp.eye(2))
    np.testing.assert_allclose(run.output, [fixed_point] * 2, atol=1e-4)


@pytest.mark.parametrize("weights", [[[0, -1], [1, 0]], 1e10 * np.eye(2)])
def test_a_layer_that_never_settles_is_reported(weights):
    with pytest.warns(NotSettledWarning, match="overflowed or reached max_steps"):
        classic.recurrent(weights, None, "linear").recall([1, 0], max_steps=50)


def test_a_hopfield_two_cycle_is_reported():
    memory = classic.hopfield([[1, -1]])
    result = memory.settle([1, 1], synchronous=True, trajectory=True)
    assert (result.cycle, result.settled) == (True, False)
    equal(result.trajectory, [[1, 1], [-1, -1], [1, 1]])
    with pytest.warns(NotSettledWarning, match="two-cycle") as caught:
        memory.recall([[1, 1]], synchronous=True)
    assert caught[0].filename == __file__
    equal(memory.recall([[1, 1]]), [[-1, 1]])


@jax.jit
def unit_by_unit(layer, y, units):
    def turn(y, unit):
        y = classic.hopfield_step(layer, y, unit)
        return y, (y, classic.hopfield_energy(layer, y))

    return jax.lax.scan(turn, y, units)[1]


@given(seeds)
def test_the_energy_never_rises_under_asynchronous_updates(seed):
    random = np.random.default_rng(seed)
    memory, bias = classic.hopfield(random.choice([-1, 1], (6, 24))), random.integers(-3, 4, 24)
    layer, y = Layer(memory.weights, bias), random.choice([-1.0, 1.0], 24)
    order = random.permutation(24)
    states, energies = map(np.asarray, unit_by_unit(layer, y, np.tile(order, 3)))
    equal(energies, -0.5 * np.einsum("ti,ij,tj->t", states, memory.weights, states) - states @ bias)
    assert (np.diff(energies) <= 0).all()
    equal(classic.hopfield_run(layer, y, order, max_steps=3).output, states[-1])
    path = memory.settle(y, key=seed, trajectory=True).trajectory
    assert (np.diff(memory.energy(path))[:-1] < 0).all()


def test_hopfield_recall_fails_near_014_n_patterns():
    random, units, overlap = np.random.default_rng(0), 500, {}
    for load in (0.05, 0.1, 0.12, 0.18, 0.22):
        patterns = random.choice([-1, 1], (int(load * units), units))
        recalled = classic.hopfield(patterns).recall(patterns)
        overlap[load] = np.mean((recalled * patterns).mean(axis=1) > 0.95)
    assert min(overlap[0.05], overlap[0.1], overlap[0.12]) > 0.9
    assert overlap[0.18] < 0.5
    assert overlap[0.22] < 0.1


def test_hopfield_follows_a_loop_in_either_notation():
    patterns, probes = np.split(np.random.default_rng(0).choice([-1, 1], (76, 24)), [6])
    memory = classic.hopfield(patterns)
    equal(memory.weights, patterns.T @ patterns - 6 * np.eye(24))
    equal(memory.recall(probes), loops.hopfield(memory.weights, probes))
    equal(classic.hopfield(patterns > 0).recall(probes > 0), memory.recall(probes) > 0)
    assert (memory.recall(probes, key=1) != memory.recall(probes)).any()
    half_known = patterns[:2] * (np.arange(24) < 16)
    equal(classic.hopfield(patterns[:2]).recall(half_known), patterns[:2])
    assert not _feedback._each.refused  # Else recall runs at a fraction of its speed.


def test_memories_save_and_load(tmp_path):
    patterns, path = np.array([ORANGE, APPLE]), tmp_path / "memory.jnn"
    for result, method in (
        (classic.hopfield(patterns), "recall"),
        (classic.autoassociator(patterns), "recall"),
        (classic.recurrent(1.2 * np.eye(3)), "recall"),
        (classic.hamming(patterns, ["o", "a"]), "predict"),
        (classic.neighbours(patterns, ["o", "a"]), "predict"),
        (classic.neighbours(patterns, [1.5, 2], similarity=chebyshev), "predict"),
    ):
        expected = getattr(result, method)(patterns)
        jnn.save(path, result, custom={"chebyshev": chebyshev})
        equal(getattr(jnn.load(path, custom={"chebyshev": chebyshev}), method)(patterns), expected)


def with_similarity(similarity):
    return classic.neighbours([ORANGE, APPLE], [0, 1], similarity=similarity)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: classic.neighbours([ORANGE, APPLE], [0, 1], 3), "k=3 is more than the 2 rows"),
        (lambda: classic.neighbours([ORANGE, APPLE], [0, 1], 0), "k must be"),
        (lambda: classic.most_similar(np.eye(3), np.ones(3), 4), "k can be at most 3"),
        (lambda: classic.neighbours([[1], [2], [1e300]], [0, 1, 2]), "1e\\+300"),
        (lambda: classic.hopfield_step(Layer(np.eye(2)), [1, 1], 2), "unit can be at most 1"),
        (lambda: with_similarity("euclid"), "similarity must be one of"),
        (lambda: with_similarity(lambda a, b: a * b), "one number"),
        (lambda: with_similarity(lambda a, b: np.dot(a, b)), "jax.numpy"),
        (lambda: with_similarity(lambda a, b: -chebyshev(a, b)), "this is a distance"),
        (lambda: with_similarity(lambda a, b: jnp.sqrt(a @ b - 9)).predict([APPLE]), "finite"),
        (lambda: with_similarity("cosine").predict([[1, np.nan, 1]]), "missing value"),
        (lambda: with_similarity("cosine").predict_proba([APPLE]), "needs classes"),
        (lambda: classic.hopfield([[1, 0.5]]), "patterns has 0.5"),
        (lambda: classic.hopfield([ORANGE]).recall([[1, 0, 0]]), "probes has 0"),
        (lambda: classic.hopfield([ORANGE]).recall([[1, 1]]), "3 input columns"),
        (lambda: classic.hopfield([ORANGE]).recall([APPLE], synchronous=True, key=0), "key"),
        (lambda: classic.hamming([ORANGE, APPLE], inhibition=1), "inhibition must be"),
        (lambda: classic.recurrent([[1, 2]]), "square"),
        (lambda: classic.recurrent([[1]]).recall([[1]], max_steps=0), "max_steps"),
    ],
)
def test_bad_input_is_refused_by_name(call, message):
    with pytest.raises(ValueError, match=message):
        call()
