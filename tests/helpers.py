import jax
import numpy as np

import jnn


def rmse(a, b):
    return np.sqrt(np.mean((np.asarray(a) - np.asarray(b)) ** 2))


def solve(x, y, **settings):
    return jnn.grow(x, y, task="classification", members=1, validation=None, **settings)


def assert_same(a, b):
    for left, right in zip(jax.tree.leaves(a), jax.tree.leaves(b), strict=True):
        np.testing.assert_array_equal(left, right)


def numpy_cascade(network, x):
    """One row or one sequence through a cascade, a unit and a step at a time, in float64."""
    hidden, inputs = np.asarray(network.hidden, float), network.n_inputs
    steps = np.atleast_2d(x)
    features = np.zeros((len(steps), hidden.shape[1]))
    features[:, 0], features[:, 1 : 1 + inputs] = 1, steps
    for t in range(len(steps)):
        for unit in range(int(network.n_units)):
            column = 1 + inputs + unit
            net = hidden[unit, :column] @ features[t, :column]
            if network.delay and t >= network.delay:
                net += hidden[unit, column] * features[t - network.delay, column]
            features[t, column] = NUMPY[network.activations[network.kinds[unit]].__name__](net)
    net = features @ np.asarray(network.output, float).T
    return NUMPY[network.output_activation.__name__](net).reshape(*np.shape(x)[:-1], -1)


NUMPY = {
    "linear": lambda n: n,
    "sigmoid": lambda n: np.exp(-np.logaddexp(0, -n)),
    "symmetric_sigmoid": lambda n: np.exp(-np.logaddexp(0, -n)) - 0.5,
    "tanh": np.tanh,
    "gaussian": lambda n: np.exp(-n * n / 2),
    "sine": np.sin,
    "smooth_relu": lambda n: (n + np.sqrt(n * n + 1)) / 2,
    "step": lambda n: 1.0 * (n >= 0),
    "softmax": lambda n: np.exp(n - np.logaddexp.reduce(n, axis=-1, keepdims=True)),
}
