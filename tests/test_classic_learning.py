"""The layer, error correction, Hebbian and competitive learning."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from sklearn.decomposition import PCA
from sklearn.linear_model import Perceptron
from sklearn.metrics import adjusted_rand_score

import jnn
from benchmarks import classic_loops as loops
from jnn import classic
from jnn.classic import Competition, Layer, NotSettledWarning, _epochs, _host

pytestmark = pytest.mark.filterwarnings("error::jnn.classic.NotSettledWarning")

ORANGE, APPLE = [1, -1, -1], [1, 1, -1]
SQUARE, XOR = np.array([[0, 0], [0, 1], [1, 0], [1, 1]]), np.array([0, 1, 1, 0])
seeds = st.integers(0, 2**32 - 1)


def four_places(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=0, atol=5.1e-5)


def close(actual, expected, tolerance=1e-9):
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


def noisy(rows=50, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, 3))
    return x, x @ [1, -2, 0.5] + 0.7 + 0.5 * random.normal(size=rows)


def test_a_layer_is_its_transfer_function_of_the_net_input():
    x, _ = noisy()
    layer = Layer(x[:2], [1, -1], "logsig")
    close(layer.predict(x), 1 / (1 + np.exp(-x @ x[:2].T - [1, -1])))
    close(layer(x[5]), layer.predict(x[5]), 1e-6)
    assert layer.predict(x[:0]).shape == (0, 2)
    assert Layer([1, 1], -2, "hardlim").predict(SQUARE).ravel().tolist() == [0, 0, 0, 1]


def test_the_boundary_is_where_the_decision_changes():
    normal, point = Layer([3, 4], -10, "hardlim").boundary()
    close(normal, [[0.6, 0.8]])
    close(point, [[1.2, 1.6]])
    layer = Layer([[1, 0], [0, 2], [-1, -1]], [0, 1, 3], "compet")
    net = layer.boundary().point @ layer.weights.T + layer.bias
    close(net[[0, 1, 2], [0, 0, 1]], net[[0, 1, 2], [1, 2, 2]])


def test_worked_perceptron():
    start = layer = Layer([0.5, -1, -0.5], 0.5, "hardlim")
    weights, biases = [[-0.5, 0, 0.5], [0.5, 1, -0.5], [-0.5, 2, 0.5]], [-0.5, 0.5, -0.5]
    for step, (p, t) in enumerate([(ORANGE, 0), (APPLE, 1), (ORANGE, 0)]):
        layer = classic.perceptron_step(layer, p, t)
        four_places(layer.weights, [weights[step]])
        four_places(layer.bias, [biases[step]])
    fit = classic.perceptron([ORANGE, APPLE], [0, 1], start=start, trajectory=True)
    four_places(fit.trajectory.weights[:4, 0], [[0.5, -1, -0.5], *weights])
    four_places(fit.trajectory.bias[1:4, 0], biases)
    four_places(fit.weights[0], weights[-1])
    assert (fit.converged, fit.epochs) == (True, 2)


@given(seeds, st.integers(2, 4), st.sampled_from([0, 1e3, 1e9]), st.sampled_from([1e-6, 1, 1e6]))
def test_the_perceptron_separates_any_separable_set(seed, classes, offset, scale):
    random = np.random.default_rng(seed)
    x = random.normal(size=(60, 3))
    labels = (x @ random.normal(size=(3, classes))).argmax(axis=1)
    x = (x + offset) * [scale, 1, 1 / scale]
    assert (classic.perceptron(x, labels).predict(x) == labels).all()


def test_rows_exactly_on_the_boundary_do_not_stall_it():
    for seed in range(100):
        random = np.random.default_rng(seed)
        grid = random.integers(-3, 4, (30, 3))
        labels = grid @ [2, -1, 1] >= 0
        fit = classic.perceptron(0.1 * grid, labels, rate=0.1)
        assert (fit.predict(0.1 * grid) == labels).all()


def test_the_perceptron_takes_the_steps_of_a_loop_and_of_scikit_learn():
    x, y = noisy(300)
    with pytest.warns(NotSettledWarning, match="did not converge in 5 epochs"):
        fit = classic.perceptron(x, y > 0, epochs=5, trajectory=True)
    path = np.column_stack([fit.trajectory.weights[:, 0], fit.trajectory.bias])
    close(path[-1], loops.perceptron(x, 1 * (y > 0), 5))
    # The two break the tie at zero weights alike if the first row is of the first class.
    labels = (y > 0) != (y[0] > 0)
    peer = Perceptron(max_iter=1, tol=None, shuffle=False).fit(x, labels)
    with pytest.warns(NotSettledWarning):
        close(classic.perceptron(x, labels, epochs=1).weights, peer.coef_)
    errors = [((x @ w[:3] + w[3] >= 0) != (y > 0)).sum() for w in path[300::300]]
    assert fit.errors == min(errors) == (fit.predict(x) != (y > 0)).sum()


@pytest.mark.parametrize("x", [SQUARE, 2 * SQUARE - 1, 0.3 * SQUARE + 1000])
def test_xor_stops_says_so_and_keeps_the_best_weights(x):
    with pytest.warns(
        NotSettledWarning, match="did not converge.*not linearly separable"
    ) as caught:
        fit = classic.perceptron(x, XOR)
    assert caught[0].filename == __file__
    assert not fit.converged
    assert fit.errors == (fit.predict(x) != XOR).sum() == 1
    assert fit.epochs < 1000


def test_the_perceptron_takes_frames_any_labels_and_several_neurons():
    frame = pd.DataFrame(SQUARE, columns=["a", "b"])
    for labels in (["no", "no", "yes", "yes"], [-1, -1, 1, 1], list("wxyz"), np.eye(4), SQUARE):
        fit = classic.perceptron(frame, labels)
        np.testing.assert_array_equal(fit.predict(frame[["b", "a"]]), labels)
        np.testing.assert_array_equal(fit.predict(frame[["b", "a"]].iloc[1]), labels[1])
    fit = classic.perceptron(SQUARE, [0, 0, 0, 1], start=Layer([0, 0], 0, "hardlims"))
    assert fit.layer.predict(SQUARE).ravel().tolist() == [-1, -1, -1, 1]


def test_worked_lms():
    steps = [[-0.4, 0.4, 0.4], [0.16, 0.96, -0.16], [0.016, 1.104, -0.016]]
    start, x, t = Layer([0, 0, 0]), [ORANGE, APPLE, ORANGE], [-1, 1, -1]
    four_places(classic.lms_step(start, ORANGE, -1, 0.2).weights, steps[:1])
    four_places(classic.lms_run(start, x, t, 0.2, trajectory=True).trajectory.weights[1:, 0], steps)
    fit = classic.lms(x, t, start=start, rate=0.2, epochs=1, trajectory=True)
    four_places(fit.trajectory.weights[1:, 0], steps)
    assert fit.bias is None


def test_worked_backpropagation():
    network = jnn.MLP((1, 2, 1), "logsig", key=0).replace(
        weights=[np.array([[-0.27], [-0.41]]), np.array([[0.09, -0.17]])],
        biases=[np.array([-0.48, -0.13]), np.array([0.48])],
    )
    network, target = jax.tree.map(jnp.asarray, network), 1 + np.sin(np.pi / 4)
    four_places(network(jnp.ones(1)), [0.4463])
    slope = jax.jit(jax.grad(lambda net: (target - net(jnp.ones(1))[0]) ** 2))(network)
    after = [
        np.ravel(w) - 0.1 * np.ravel(g)
        for w, g in zip(*map(jax.tree.leaves, (network, slope)), strict=True)
    ]
    four_places(np.concatenate(after), [-0.2651, -0.42, 0.1709, -0.0772, -0.4751, -0.14, 0.7322])


def test_lms_takes_the_steps_of_a_loop():
    x, y = noisy()
    fit = classic.lms(x, y, rate=0.01, epochs=7)
    close(np.append(fit.weights, fit.bias), loops.lms(x, y, 0.01, 7))
    z, w = np.column_stack([x, np.ones(50)]), np.zeros(4)
    for _ in range(7):
        w += 2 * 0.1 * z.T @ (y - z @ w) / 50
    fit = classic.lms(x, y, rate=0.1, epochs=7, batch=True, trajectory=True)
    close(np.append(fit.weights, fit.bias), w)
    assert fit.trajectory.weights.shape == (8, 1, 3)


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("offset", [0, 1e7])
def test_lms_finds_the_least_squares_in_any_units(batch, offset):
    x, y = noisy()
    z = np.column_stack([x, np.ones(50)])
    best = z @ np.linalg.lstsq(z, y)[0]
    x = (x + offset) * ([1e-5, 1, 1e5] if offset else 1)
    fit = classic.lms(x, y + offset, batch=batch)
    np.testing.assert_allclose(fit.predict(x) - offset, best, atol=0.01)
    assert fit.error == pytest.approx(np.mean((best - y) ** 2), rel=1e-3)


def test_the_stable_limit_is_where_batch_lms_starts_to_diverge():
    x, y = noisy()
    limit, start = classic.max_stable_rate(x), Layer([0, 0, 0], 0)
    assert classic.lms(x, y, rate=0.99 * limit, batch=True, epochs=1000).error < 0.3
    assert (
        np.abs(classic.lms_batch_run(start, x, y, 1.01 * limit, epochs=1000).state.weights).max()
        > 1e3
    )
    with pytest.raises(ValueError, match=r"rate=.* past the stable limit.*1/λmax"):
        classic.lms(x, y, rate=1.01 * limit, batch=True)


@given(seeds, st.floats(0.1, 0.99))
def test_incremental_lms_is_refused_when_an_epoch_amplifies_errors(seed, share):
    x, y = noisy(12, seed)
    rate, epoch = share * classic.max_stable_rate(x), np.eye(4)
    for z in np.column_stack([x, np.ones(12)]):
        epoch -= 2 * rate * np.outer(z, z @ epoch)
    if np.abs(np.linalg.eigvals(epoch)).max() < 1:
        assert np.isfinite(classic.lms(x, y, rate=rate).error)
    else:
        with pytest.raises(ValueError, match=r"rate=.* past the stable limit"):
            classic.lms(x, y, rate=rate)


def test_worked_associators():
    x, y = [[0.5, -0.5, 0.5, -0.5], [0.5, 0.5, -0.5, -0.5]], [[1, -1], [1, 1]]
    four_places(classic.hebb(x, y), [[1, 0, 0, -1], [0, 1, -1, 0]])
    four_places(classic.hebb_run(Layer(np.zeros((2, 4))), x, t=y).state.weights, classic.hebb(x, y))
    unit = np.array([ORANGE, APPLE]) / 3**0.5
    four_places(classic.hebb(unit, [-1, 1]), [[0, 1.1547, 0]])
    four_places(Layer(classic.hebb(unit, [-1, 1])).predict(unit), [[-0.6667], [0.6667]])
    four_places(classic.pseudoinverse([ORANGE, APPLE], [-1, 1]), [[0, 1, 0]])


@given(seeds, st.integers(1, 8))
def test_hebb_recalls_orthonormal_patterns_exactly(seed, count):
    random = np.random.default_rng(seed)
    x, y = np.linalg.qr(random.normal(size=(8, count)))[0].T, random.normal(size=(count, 3))
    close(x @ classic.hebb(x, y).T, y, 1e-12)


@given(seeds, st.integers(1, 9), st.integers(1, 6))
def test_the_pseudoinverse_is_numpys_and_holds_on_odd_scales(seed, rows, rank):
    random = np.random.default_rng(seed)
    x = random.integers(-3, 4, (rows, rank)) @ random.integers(-3, 4, (rank, 6))
    y = random.normal(size=(rows, 2))
    close(classic.pseudoinverse(x, y), (np.linalg.pinv(x, 1e-10) @ y).T, 1e-7)
    x = random.normal(size=(rows, 6))
    scaled = x * 10.0 ** random.permutation([-9, -6, 0, 3, 6, 9])
    close(scaled @ classic.pseudoinverse(scaled, y).T, x @ np.linalg.pinv(x) @ y, 1e-6)


@pytest.mark.parametrize("rule", [classic.hebb, classic.pseudoinverse])
def test_the_associators_work_under_vmap(rule):
    x, y = noisy()
    weights = jax.jit(jax.vmap(rule))(x.reshape(2, 25, 3), y.reshape(2, 25))
    close(weights[1], rule(x[25:], y[25:]), 1e-4)


def test_autoassociation_repairs_patterns():
    patterns = np.random.default_rng(0).integers(2, size=(3, 60))
    probes = np.where(np.arange(60) < 6, 1 - patterns, patterns)
    np.testing.assert_array_equal(classic.autoassociator(patterns).recall(probes), patterns)
    many = np.random.default_rng(0).choice([-1, 1], (30, 60))
    assert (classic.autoassociator(many).recall(many) != many).any()
    assert (classic.autoassociator(many, rule="pseudoinverse").recall(many) == many).all()


def test_unsupervised_hebb_follows_a_loop_and_decay_bounds_it():
    x, _ = noisy()
    fit = classic.unsupervised_hebb(x, Layer(x[:2], None, "hardlim"), rate=0.3, epochs=2)
    close(fit.weights, loops.hebb(x, x[:2], 0.3, 0.1, 2))
    own = Layer([0], 0, lambda net: 1.0 * (net >= 0))
    close(classic.unsupervised_hebb([[1]], own, rate=1, decay=0.1, epochs=400).weights, [[10]])


@given(seeds, st.sampled_from([1e-8, 1, 1e8]))
def test_oja_finds_the_first_principal_component(seed, scale):
    random = np.random.default_rng(seed)
    axes = np.linalg.qr(random.normal(size=(4, 4)))[0]
    x = scale * ((random.normal(size=(120, 4)) * [3, 2, 1, 0.5]) @ axes + 1e6)
    (w,) = classic.oja(x, key=seed).weights
    assert abs(w @ PCA(1, svd_solver="full").fit(x).components_[0]) == pytest.approx(1, abs=2e-3)


def test_oja_follows_a_loop_and_several_units_find_several_components():
    x = load_iris().data
    close(
        classic.oja(x, start=Layer(x[0] / 9), rate=0.01, epochs=3).weights[0],
        loops.oja(x, x[0] / 9, 0.01, 3),
    )
    fit, peer = classic.oja(x, 2), PCA(2).fit(x)
    np.testing.assert_allclose(np.abs(fit.weights @ peer.components_.T), np.eye(2), atol=0.02)
    close(fit.predict(x), (x - x.mean(axis=0)) @ fit.weights.T)


def test_a_default_run_that_falls_short_says_so():
    x, y = noisy()
    with pytest.warns(NotSettledWarning, match="component 2"):
        classic.oja(x * [1e4, 1, 1e-4], 2)
    with pytest.warns(NotSettledWarning, match="least squares"):
        classic.lms(x[:, :1] + 1e-3 * x, y)


def test_worked_competition():
    rows, p = [[0.7071, -0.7071], [0.7071, 0.7071], [-1, 0]], [0.1961, 0.9806]
    # The second entry is 0.84385, between two fourth places.
    after = [rows[0], [0.4516, 0.8438], rows[2]]
    four_places(classic.competitive_step(Competition.of(rows), p, 0.5).weights, after)
    four_places(classic.competitive([p], start=rows, rate=0.5, epochs=1).weights, after)


def blobs(seed=0):
    random = np.random.default_rng(seed)
    truth = random.permutation(np.repeat(np.arange(4), 30))
    return 10.0 * SQUARE[truth] + random.normal(size=(len(truth), 2)), truth


@pytest.mark.parametrize("far", [1e2, 1e9])
def test_a_conscience_wakes_dead_units(far):
    x, truth = blobs()
    start = [[5, 5], [far, far], [-far, far], [far, -far]]
    assert classic.competitive(x, start=start, conscience=0).wins.tolist() == [6000, 0, 0, 0]
    assert adjusted_rand_score(truth, classic.competitive(x, start=start).predict(x)) == 1


def test_competition_takes_the_steps_of_a_loop():
    x, _ = noisy()
    fit = classic.competitive(x, start=9 * x[:4], rate=0.1, conscience=1, epochs=2)
    close(fit.weights, loops.competitive(x, 9 * x[:4], 0.1, 1, 2))


@given(seeds, st.booleans())
def test_competition_finds_the_clusters_far_from_zero(seed, in_order):
    x, truth = blobs(seed)
    order = truth.argsort() if in_order else slice(None)
    fit = classic.competitive(x[order] + 1e9, 4, key=seed)
    assert adjusted_rand_score(truth, fit.predict(x + 1e9)) == 1


def test_runs_vmap_over_settings_and_starts():
    x, y = noisy()
    rates, start = jnp.array([0.01, 0.02]), Layer([0, 0, 0], 0)
    run = jax.vmap(lambda r: classic.lms_run(start, x, y, r, epochs=2, trajectory=True))(rates)
    assert run.trajectory.weights.shape == (2, 101, 1, 3)
    close(run.state.weights[1, 0], loops.lms(x, y, 0.02, 2)[:3], 1e-4)
    gates, neuron = jnp.array([[0, 0, 0, 1], [0, 1, 1, 1], XOR]), Layer([0, 0], 0, "hardlim")
    pockets = jax.vmap(lambda t: classic.perceptron_run(neuron, SQUARE, t).state)(gates)
    assert (pockets.errors == 0).tolist() == (~pockets.cycle).tolist() == [True, True, False]
    centred = x - x.mean(axis=0)
    run = jax.vmap(lambda w: classic.oja_run(Layer(w), centred, 0.01))(x[:2])
    close(run.state.weights[1, 0], loops.oja(x, x[1], 0.01, 1), 1e-4)
    run = jax.vmap(lambda r: classic.competitive_run(Competition.of(x[:3]), x, r, 1))(rates)
    close(run.state.weights[1], loops.competitive(x, x[:3], 0.02, 1, 1), 1e-4)


def test_new_row_counts_and_settings_compile_nothing(compiles):
    def fit(rows, rate, epochs):
        x, y = noisy(rows)
        classic.lms(x, y, rate=rate, epochs=epochs).predict(x)
        classic.perceptron(x, x[:, 0] > 0, rate=rate, epochs=100 * epochs).predict(x)
        classic.competitive(x, 3, rate=rate, epochs=epochs).predict(x)

    x64 = jax.config.jax_enable_x64
    fit(40, 0.01, 3)
    compiles.clear()
    fit(57, 0.02, 9)
    assert not compiles
    assert jax.config.jax_enable_x64 == x64
    assert not _epochs._chunk.refused  # Else the rules run at a fraction of their speed.


def test_a_single_unit_compiles_though_it_needs_no_conscience():
    assert classic.competitive([[1], [3]], 1).weights == pytest.approx(2, abs=0.05)


def test_chunks_and_trajectories_do_not_change_the_result(monkeypatch):
    x, y = noisy()
    whole = classic.lms(x, y, epochs=23)
    close(classic.lms(x, y, epochs=23, trajectory=True).trajectory.weights[23 * 50], whole.weights)
    monkeypatch.setattr(_epochs, "CHUNK_WORK", 1)
    close(classic.lms(x, y, epochs=23).weights, whole.weights)
    monkeypatch.setattr(_host, "TRAJECTORY_BYTES", 10_000)
    with pytest.raises(ValueError, match="trajectory would take over"):
        classic.lms(x, y, trajectory=True)


def test_results_save_and_load(tmp_path):
    x, y = noisy()
    for result in (
        Layer(classic.hebb(x, y), 1, "tansig"),
        classic.perceptron(x, np.where(x[:, 0] > 0, "up", "down")),
        classic.lms(x, y, epochs=2, trajectory=True),
        classic.oja(x),
        classic.competitive(x, 3),
    ):
        jnn.save(tmp_path / "rule.jnn", result)
        loaded = jnn.load(tmp_path / "rule.jnn")
        assert type(loaded) is type(result)
        np.testing.assert_array_equal(loaded.predict(x), result.predict(x))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Layer([[1, 2]], [1, 2]), "bias has shape"),
        (lambda: Layer([1, np.nan]), "weights has a missing value"),
        (lambda: Layer([1, 2], 0, "hardlimit"), "Unknown activation"),
        (lambda: Layer([1, 2])([1, 2, 3]), "p must have 2 entries"),
        (lambda: Layer([1, 2]).predict([[1, 2, 3]]), "2 input columns"),
        (lambda: classic.perceptron([[0, np.inf], [1, 1]], [0, 1]), "column 1, row 0"),
        (lambda: classic.perceptron(SQUARE, [0, 1]), "x has 4 rows"),
        (lambda: classic.perceptron([], []), "x is empty"),
        (lambda: classic.perceptron(SQUARE, XOR, epochs=0), "epochs"),
        (lambda: classic.perceptron(SQUARE, XOR, start=Layer([0, 0])), "transfer function linear"),
        (lambda: classic.perceptron(SQUARE, XOR, start=[0, 0]), "start must be a Layer"),
        (lambda: classic.lms(SQUARE, XOR, rate=-1), "rate must be"),
        (lambda: classic.lms(SQUARE, XOR, rate=jnp.array(-0.1)), "rate must be"),
        (lambda: classic.lms([1, 2], [1, 2]), r"x must be \(rows, inputs\)"),
        (lambda: classic.lms(SQUARE, XOR, scale="yes"), "scale must be"),
        (lambda: classic.lms(SQUARE, XOR, start=Layer([0, 0, 0])), "start has weights of shape"),
        (lambda: classic.lms_run(Layer([0, 0]), SQUARE, XOR[:3], 0.1), "differ in rows"),
        (lambda: classic.hebb(SQUARE, list("abcd")), "not a number"),
        (lambda: classic.autoassociator([[1, 0, -1]]), "patterns has 0"),
        (lambda: classic.oja(SQUARE, 3), "units can be at most 2"),
        (lambda: classic.oja(np.ones((3, 2))), "all the same"),
        (lambda: classic.oja(9 * SQUARE, rate=1), "overflowed at rate=1"),
        (lambda: classic.competitive(SQUARE, 5), "units can be at most 4"),
        (lambda: classic.competitive(SQUARE, 2, rate=2), "rate must be"),
        (lambda: classic.competitive(SQUARE, 2, start=SQUARE), r"start must be \(2, 2\)"),
    ],
)
def test_bad_input_is_refused_by_name(call, message):
    with pytest.raises(ValueError, match=message):
        call()
