"""Recurrent cascade-correlation, and sequences at the door."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jnn
from jnn.cascade import recurrent
from jnn.data.packing import end_to_end
from jnn.datasets import morse, reber
from jnn.nets.cascade import Memory, unit_output
from tests.helpers import assert_same, numpy_cascade, rmse, solve


def leaky_sums(count, delay=1, seed=0):
    """Sequences of unequal length, and y(t) = tanh(x(t) + 0.8 y(t - delay))."""
    random = np.random.default_rng(seed)
    xs = [random.normal(size=(length, 1)) for length in [16, *random.integers(1, 13, count - 1)]]
    ys = [np.zeros(len(x)) for x in xs]
    for x, y in zip(xs, ys, strict=True):
        for t in range(len(x)):
            y[t] = np.tanh(x[t, 0] + 0.8 * (y[t - delay] if t >= delay else 0))
    return xs, ys


def scattered(sequences, mask, filler):
    array = np.full((*mask.shape, *sequences[0].shape[1:]), filler)
    array[mask] = np.concatenate(sequences)
    return array


def grown(x, y, delay=1, **settings):
    return jnn.grow(x, y, members=2, max_units=3, recipe=recurrent(delay=delay), **settings)


@pytest.fixture(scope="module", params=[1, 3])
def fitted(request):
    x, y = leaky_sums(60, request.param)
    return request.param, x, y, grown(x, y, request.param)


def test_it_learns_the_recurrence_and_matches_a_plain_loop(fitted):
    delay, x, y, fit = fitted
    x_test, y_test = leaky_sums(20, delay, seed=1)
    assert rmse(np.concatenate(fit.predict(x_test)), np.concatenate(y_test)) < 0.03
    network, sequence = fit.members[0], np.float32(x[0])
    np.testing.assert_allclose(network(sequence), numpy_cascade(network, sequence), atol=1e-4)
    own = [i for i in range(60) if fit.roles[0, i] == 1]
    outputs = np.concatenate(
        [numpy_cascade(network, fit.encoding.inputs.encode(x[i])) for i in own]
    )
    error = rmse(fit.encoding.targets.decode(outputs), np.concatenate([y[i] for i in own])) ** 2
    assert fit.history.training_error[int(network.n_units)] == pytest.approx(error, rel=0.01)


@pytest.mark.parametrize("filler", [np.nan, 1e30])
def test_padding_anywhere_and_empty_sequences_never_change_a_result(fitted, filler):
    delay, x, y, fit = fitted
    random = np.random.default_rng(0)
    mask = np.array([random.permutation(25) < len(s) for s in [[], *x, []]])
    x_padded, y_padded = scattered(x, mask, filler), scattered(y, mask, filler)
    padded = grown(x_padded, y_padded, delay, mask=mask)
    assert_same(padded.model, fit.model)
    predicted = padded.predict(x_padded, mask=mask)
    assert np.isfinite(predicted).all()
    np.testing.assert_array_equal(predicted[mask], np.concatenate(fit.predict(x)))


@pytest.mark.parametrize("chunk", [1, 5])
def test_streaming_in_chunks_equals_the_whole_run(fitted, chunk):
    fit, random = fitted[3], np.random.default_rng(0)
    x, mask = random.normal(size=(3, 12, 1)), random.random((3, 12)) < 0.7
    state, parts = None, []
    for start in range(0, 12, chunk):
        steps = slice(start, start + chunk)
        part, state = fit.stream(x[:, steps], state, mask=mask[:, steps])
        parts.append(part)
    np.testing.assert_allclose(np.hstack(parts), fit.predict(x, mask=mask), atol=1e-4)
    with pytest.raises(ValueError, match="state is of 3 sequences, but x has 2"):
        fit.stream(x[:2], state)


def test_it_saves_and_loads(fitted, tmp_path):
    delay, x, _, fit = fitted
    jnn.save(tmp_path / "model", fit)
    loaded = jnn.load(tmp_path / "model")
    assert loaded.method == recurrent(delay=delay)
    assert_same(loaded.predict(x), fit.predict(x))


@pytest.mark.parametrize("delay", [1, 2])
def test_gradients_through_time_agree_with_plain_autodiff(delay):
    random = np.random.default_rng(0)
    net, past, weights = (jnp.asarray(random.normal(size=(n, 3)), "f") for n in (7, delay, 7))
    linked = jnp.asarray(random.random((7, 3)) < 0.8, "f")

    def fast(net, feedback, past):
        return jnp.vdot(weights, unit_output(jnp.tanh, net, feedback, delay, Memory(past, linked)))

    def plain(net, feedback, past):
        values = list(past)
        for t in range(7):
            values.append(jnp.tanh(net[t] + feedback * linked[t] * values[t]))
        return jnp.vdot(weights, jnp.stack(values[delay:]))

    ours, theirs = (jax.jit(jax.grad(f, (0, 1, 2)))(net, 0.9, past) for f in (fast, plain))
    for a, b in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(a, b, atol=1e-5)


@given(st.lists(st.integers(0, 12), min_size=30, max_size=60))
def test_sharing_rows_keeps_every_sequence_whole(lengths):
    lengths = np.array(lengths)
    real = np.arange(12) < lengths[:, None]
    x = (100.0 * np.arange(len(lengths))[:, None] + np.arange(12))[..., None]
    (shared,) = end_to_end([jnn.Data(x, -x, 1.0 * real, lengths)])
    steps = shared.weight > 0
    np.testing.assert_array_equal(np.sort(shared.x[steps], axis=0), x[real])
    np.testing.assert_array_equal(shared.y[steps], -shared.x[steps])
    if shared.ages is not None:
        np.testing.assert_array_equal(shared.ages[steps], shared.x[steps][:, 0] % 100)
        rows, times = np.nonzero(shared.ages)
        np.testing.assert_array_equal(shared.x[rows, times - 1], shared.x[rows, times] - 1)


def test_one_target_for_each_sequence():
    x, y = leaky_sums(80)
    labels = np.where([sequence[-1] > 0 for sequence in y], "up", "down")
    fit = solve([*x, np.empty((0, 1))], [*labels, "up"], output="sequence", max_units=10)
    np.testing.assert_array_equal(fit.predict(x), labels)
    assert fit.predict_proba([x[0], x[0][:0]]).shape == (2, 2)


def test_the_reber_grammar():
    x_test, y_test = reber(100, seed=1)
    fit = solve(*reber(128))
    assert fit.n_units <= 3
    assert_same(fit.predict(x_test), y_test)


def test_morse_in_lessons():
    first = solve(*morse("ETAIN"))
    fit = jnn.grow(*morse(), start=first)
    assert fit.status == "goal"
    assert_same(fit.predict(morse()[0]), morse()[1])
    np.testing.assert_array_equal(*(f.model.hidden[: first.n_units] for f in (first, fit)))


X = np.zeros((4, 5, 2))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: recurrent(delay=0), "delay must be"),
        (lambda: jnn.grow(X[0], X[0], recipe=recurrent()), "recurrent recipe needs"),
        (lambda: jnn.grow(X, X[:, 0, 0]), 'pass output="sequence"'),
        (lambda: jnn.grow(X, X, mask=np.ones((4, 4))), "mask must hold"),
        (lambda: jnn.grow(X, X, mask=np.zeros((4, 5))), "x is empty"),
        (lambda: jnn.grow(X + np.nan, X), "sequence 0, step 0"),
        (lambda: jnn.grow([X[0], X[0, :2]], [X[0], X[0, :3]]), "Sequence 1 of y has shape"),
        (lambda: jnn.grow([X[0], X[0, :2, :1]], [0, 1]), "Sequence 1 of x has shape"),
    ],
)
def test_bad_sequences_are_refused_by_name(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
