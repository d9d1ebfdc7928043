"""Recurrent networks as kernels, against NumPy, plain autodiff and PyTorch."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jnn
from jnn.nets import recurrence
from tests.cells import KINDS, Minimal, assert_close, jiggled, numpy_rnn, sigmoid

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(4, 6, 3)).astype("f")
MASK = np.array([[1] * 6, [0, 0, 1, 1, 1, 0], [1, 0, 1, 0, 0, 1], [0] * 6], bool)
net = jax.jit(jnn.RNN.net, static_argnames="tuned")


def deep(kind, **settings):
    cell, options = KINDS.get(kind, (Minimal, {}))
    settings = {"layers": 2, "bidirectional": True, **options, **settings}
    return jiggled(jnn.RNN(cell, 3, 4, 2, key=1, **settings))


@pytest.mark.parametrize("kind", KINDS)
def test_outputs_follow_the_papers_and_skip_masked_steps(kind):
    network = deep(kind)
    outputs, _ = net(network, np.where(MASK[..., None], X, np.nan), MASK)
    for own, x, real in zip(np.asarray(outputs)[:3], X, MASK, strict=False):
        assert_close(own[real], numpy_rnn(kind, network, x[real]))


@pytest.mark.parametrize("kind", [*KINDS, "a user's"])
def test_the_tuned_gradient_is_autodiffs_and_finite_under_masked_nans(kind):
    network = deep(kind)
    state = jiggled(jax.device_get(net(network, X, MASK)[1]))

    def loss(network, x, state, tuned):
        outputs, last = network.net(x, MASK, state, tuned=tuned)
        return jnp.sin(outputs).sum() + sum((leaf**2).sum() for leaf in jax.tree.leaves(last))

    both = jax.jit(jax.value_and_grad(loss, (0, 1, 2)), static_argnums=3)
    x = np.where(MASK[..., None], X, np.nan)
    tuned, plain = both(network, x, state, True), both(network, x, state, False)
    assert all(np.isfinite(leaf).all() and np.any(leaf) for leaf in jax.tree.leaves(tuned))
    assert_close(tuned, plain)


def test_large_weights_take_another_route_to_the_same_gradient(monkeypatch):
    def gradient(tuned):
        return jax.jit(jax.grad(lambda n: n.net(X, MASK, tuned=tuned)[0].var()))(deep("cho"))

    monkeypatch.setattr(recurrence, "LARGE_MATRIX", 0)
    assert_close(gradient(True), gradient(False))


@pytest.mark.parametrize(("name", "bias"), [("RNN", False), ("LSTM", True), ("GRU", True)])
def test_outputs_and_gradients_are_pytorchs(name, bias):
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    module = getattr(torch.nn, name)(3, 4, 2, bias=bias, bidirectional=True)
    head, embedding = torch.nn.Linear(8, 2), torch.nn.Embedding(9, 3)
    network = jnn.from_torch(module, head, embedding)
    tokens, lengths = RANDOM.integers(9, size=(3, 6)), np.array([6, 2, 4])
    real = np.arange(6) < lengths[:, None]

    rnn = torch.nn.utils.rnn
    packed = rnn.pack_padded_sequence(embedding(torch.tensor(tokens)), lengths, True, False)
    theirs = head(rnn.pad_packed_sequence(module(packed)[0], True)[0])[torch.tensor(real)]
    theirs.sin().sum().backward()

    def loss(network):
        outputs = network.net(tokens, real, tuned=True)[0][real]
        return jnp.sin(outputs).sum(), outputs

    gradient, ours = jax.jit(jax.grad(loss, has_aux=True))(network)
    assert_close(ours, theirs.detach().numpy())
    for part in (module, head, embedding):
        for label, weight in part.named_parameters():
            weight.data = weight.grad
            # Two biases that PyTorch adds up have the same gradient, and are one here.
            if label.startswith("bias_hh") and name != "GRU":
                weight.data[:] = 0
    expected = jnn.from_torch(module, head, embedding)
    if not bias:
        gradient = eqx.tree_at(
            lambda n: [cell.net.bias for layer in n.cells for cell in layer],
            gradient,
            replace_fn=np.zeros_like,
        )
    assert_close(gradient, expected)


def test_pytorch_layers_import_alone_or_are_refused():
    torch = pytest.importorskip("torch")
    module = torch.nn.GRU(3, 4, batch_first=True)
    assert_close(net(jnn.from_torch(module), X)[0], module(torch.tensor(X))[0].detach().numpy())
    for other in (torch.nn.RNN(3, 4, nonlinearity="relu"), torch.nn.LSTM(3, 4, proj_size=2), {}):
        with pytest.raises(ValueError, match="from_torch takes"):
            jnn.from_torch(other)


def test_padding_in_front_changes_no_state_in_either_direction():
    network = jiggled(jnn.RNN("lstm", 3, 4, 2, key=0, vocabulary=3, bidirectional=True))
    padded = np.array([[0, 0, 1, 2]])
    short, long = net(network, np.array([[1, 2]])), net(network, padded, padded > 0)
    assert_close(short, (long[0][:, 2:], long[1]), 1e-6)


@pytest.mark.parametrize("tuned", [False, True])
def test_an_empty_sequence_returns_its_initial_state(tuned):
    network = deep("lstm", layers=1)
    state = jiggled(jax.device_get(network.initial_state(4)))
    outputs, last = net(network, X[:, :0], None, state, tuned=tuned)
    assert outputs.shape == (4, 0, 2)
    assert_close(last, state, 0)
    assert_close(net(network, X, MASK & False, state, tuned=tuned)[1], state, 0)


STACK = deep("peephole", bidirectional=False)


@given(st.lists(st.integers(0, 2), min_size=6, max_size=6).map(np.sort))
def test_chunks_equal_the_whole_run(chunk_of):
    (whole, end), state = net(STACK, X, MASK | True), STACK.initial_state(4)
    for chunk in range(3):
        outputs, state = net(STACK, X, np.tile(chunk_of == chunk, (4, 1)), state)
        assert_close(*(np.asarray(o)[:, chunk_of == chunk] for o in (outputs, whole)))
    assert_close(state, end)


def test_a_sequences_output_reads_both_directions_to_their_ends():
    network = deep("gru", layers=1, output="sequence")
    plain = network.replace(output="step", weight=np.eye(8, dtype="f"), bias=np.zeros(8, "f"))
    steps = numpy_rnn("gru", plain, X[1][MASK[1]])
    expected = np.concatenate([steps[-1, :4], steps[0, 4:]]) @ network.weight + network.bias
    assert_close(jax.jit(jnn.RNN.__call__)(network, X[1], MASK[1]), expected)


def test_gates_can_be_inspected():
    network = deep("lstm")
    gates = jax.jit(jnn.RNN.gates)(network, X[0])
    assert [sorted(layer) for layer in gates] == [["candidate", "forget", "input", "output"]] * 2
    for direction, step in ((0, 0), (1, -1)):  # Where each cell starts, its state is zero.
        dense = network.cells[0][direction].net
        forget = sigmoid(X[0, step] @ dense.weight[4:] + dense.bias)[4:8]
        assert_close(np.asarray(gates[0]["forget"])[step].reshape(2, 4)[direction], forget)


def test_dropout_needs_keys_and_keeps_the_mean():
    network = jiggled(jnn.RNN("simple", 3, 4, 2, key=0, dropout=0.25))
    x, keys = np.repeat(X[:1], 4000, axis=0), jax.random.split(jax.random.key(0), 4000)
    dropped, whole = np.asarray(net(network, x, keys=keys)[0]), numpy_rnn("simple", network, X[0])
    assert dropped.std(axis=0).min() > 0.05
    assert_close(dropped.mean(axis=0), whole, 0.05)
    assert_close(net(network, X[:1])[0][0], whole)


def test_networks_can_be_drawn_under_vmap_and_differentiated_forward():
    def slope(key):
        network = jnn.RNN("coupled", 3, 4, 1, key=key)
        forward = jax.jvp(lambda x: network(x).sum(), (X[0],), (X[1],))[1]
        return forward, jnp.vdot(jax.grad(lambda x: network(x).sum())(X[0]), X[1])

    forward, backward = jax.jit(jax.vmap(slope))(jax.random.split(jax.random.key(0), 2))
    assert forward[0] != forward[1]
    assert_close(forward, backward)


def test_a_token_out_of_range_is_never_taken_for_another():
    network = jnn.RNN("simple", 3, 4, 2, key=0, vocabulary=5)
    outputs = np.asarray(net(network, np.array([[4], [5], [-1]]))[0])
    assert np.isnan(outputs[:, 0, 0]).tolist() == [False, True, True]


def test_the_gradient_by_lag_of_a_linear_cell_is_a_power():
    class Leak(jnn.Cell):
        def __init__(self, inputs, hidden, *, key):
            pass

        def __call__(self, x, h):
            return 0.5 * h + x, {}

    network = jnn.RNN(Leak, 2, 2, 3, key=0)
    expected = np.linalg.norm(network.weight) * 0.5 ** np.arange(100)
    np.testing.assert_allclose(jnn.gradient_by_lag(network), expected, rtol=1e-5)
    ragged = jnn.gradient_by_lag(network, [np.ones((2, 2)), np.ones((5, 2))])
    np.testing.assert_allclose(ragged, expected[:5], rtol=1e-5)


def test_the_gradient_outlives_a_hundred_steps_only_with_gates():
    simple, lstm = (
        jnn.gradient_by_lag(jnn.RNN(cell, 8, 32, 1, key=0)) for cell in ("simple", "lstm")
    )
    assert simple[-1] < 1e-6 * simple[0]
    assert lstm[-1] > 1e-3 * lstm[0]


@pytest.mark.parametrize(
    ("cell", "settings", "message"),
    [
        ("lstn", {}, "cell.* must be one of"),
        ("lstm", {"layers": 0}, "layers"),
        ("lstm", {"dropout": 1.0}, "dropout"),
        ("lstm", {"reset": "before"}, "not a setting.*reset"),
        ("simple", {"memory": 5}, "not a setting.*memory"),
        ("gru", {"reset": "never"}, "reset must be"),
        ("gru", {"tied": True}, "tied=True needs"),
        ("gru", {"hidden": 10**6}, "over the limit"),
        (eqx.nn.GRUCell, {}, "subclass of jnn.Cell"),
    ],
)
def test_bad_settings_are_refused(cell, settings, message):
    with pytest.raises(ValueError, match=message):
        jnn.RNN(cell, **{"inputs": 3, "hidden": 4, "outputs": 2, "key": 0, **settings})
