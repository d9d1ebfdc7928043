"""Oracles for recurrent networks, and a cell of a user's own."""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

import jnn

# Each kind of built-in cell, as jnn.RNN is asked for it.
KINDS = {
    **{name: (name, {}) for name in ("simple", "lstm", "peephole", "coupled", "gru")},
    "cho": ("gru", {"reset": "before"}),
}


class Minimal(jnn.Cell):
    """A minimal gated unit. It calls one Dense twice, and has weights outside any."""

    net: jnn.Dense
    skip: eqx.nn.Linear

    def __init__(self, inputs, hidden, *, key):
        self.net = jnn.Dense((hidden, inputs), hidden, key=key, recurrent=True)
        self.skip = eqx.nn.Linear(inputs, hidden, key=key)

    def __call__(self, x, h):
        f = jax.nn.sigmoid(self.net(h, x))
        return (1 - f) * h + f * jnp.tanh(self.net(f * h, x) + self.skip(x)), {"forget": f}


def jiggled(network, seed=0):
    """Every weight moved, so that no zero bias or peephole hides a mistake."""
    random = np.random.default_rng(seed)
    return jax.tree.map(lambda w: (w + 0.3 * random.normal(size=w.shape)).astype(w.dtype), network)


def sigmoid(net):
    return 1 / (1 + np.exp(-net))


def numpy_step(kind, cell, x, h, c):
    def affine(dense, *parts):
        return np.concatenate(parts) @ np.asarray(dense.weight, float) + dense.bias

    if kind == "simple":
        return np.tanh(affine(cell.net, h, x)), c
    if kind in ("gru", "cho"):
        own, past = (
            affine(cell.from_input, x).reshape(3, -1),
            affine(cell.from_state, h).reshape(-1, len(h)),
        )
        r, z = sigmoid(own[:2] + past[:2])
        past = r * past[2] if kind == "gru" else affine(cell.from_reset_state, r * h)
        return z * h + (1 - z) * np.tanh(own[2] + past), c
    net = affine(cell.net, h, x).reshape(-1, len(h))
    i, f, g, o = (-net[0], *net) if kind == "coupled" else net
    p_i, p_f, p_o = cell.peepholes if kind == "peephole" else (0, 0, 0)
    c = sigmoid(f + p_f * c) * c + sigmoid(i + p_i * c) * np.tanh(g)
    return sigmoid(o + p_o * c) * np.tanh(c), c


def numpy_rnn(kind, network, x):
    """One sequence without padding, a step at a time, in float64."""
    for layer in network.cells:
        directions = []
        for cell, order in zip(layer, (1, -1), strict=False):
            h, c, outputs = np.zeros(network.hidden), np.zeros(network.hidden), []
            for step in x[::order]:
                h, c = numpy_step(kind, cell, step, h, c)
                outputs.append(h)
            directions.append(outputs[::order])
        x = np.hstack(directions)
    return x @ network.weight + network.bias


def assert_close(a, b, tolerance=2e-5):
    for left, right in zip(jax.tree.leaves(a), jax.tree.leaves(b), strict=True):
        np.testing.assert_allclose(left, right, rtol=tolerance, atol=tolerance)
