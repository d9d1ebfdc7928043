"""`recurrent(classic())` in NumPy, in float32, vectorised over sequences and candidates."""

from collections.abc import Callable

import numpy as np

Array = np.ndarray


def climb(
    measure: Callable[[Array], tuple[Array, Array]],
    weights: Array,
    rate: float,
    patience: int,
    threshold: float,
) -> tuple[Array, int]:
    """Quickprop on each row of `weights` until stagnation; return the best row and the epochs."""
    step, previous = np.zeros_like(weights), np.zeros_like(weights)
    best, best_fitness, mark, idle, epoch = weights[0], -np.inf, 0.0, 0, 0
    while epoch < 100 and idle < patience:
        fitness, slope = measure(weights)
        top = fitness.max()
        if top > best_fitness:
            best, best_fitness = weights[fitness.argmax()], top
        mark, idle = (top, 0) if abs(top - mark) > threshold * abs(mark) else (mark, idle + 1)
        heading, change = np.sign(step), previous - slope
        too_far = heading * slope <= heading * previous * (2 / 3)
        descent = np.where((step == 0) | (heading * slope < 0), -rate * slope, 0)
        parabola = step * slope / np.where(change == 0, np.inf, change)
        step, previous = np.where(too_far, 2 * step, parabola) + descent, slope
        weights, epoch = weights + step, epoch + 1
    return best, epoch


def respond(weights: Array, features: Array, shape: tuple[int, ...]) -> Array:
    """Candidates' outputs as (time, candidates, sequences). The last weight is the self-loop."""
    net = (weights[:, :-1] @ features).reshape(-1, *shape).transpose(1, 0, 2).copy()
    for t in range(len(net)):
        if t:
            net[t] += weights[:, -1:] * net[t - 1]
        net[t] = 0.5 * np.tanh(0.5 * net[t])
    return net


class Network:
    """A recurrent cascade on padded (sequences, time, columns) arrays."""

    def __init__(self, x: Array, y: Array, mask: Array, seed: int) -> None:
        self.random, self.shape = np.random.default_rng(seed), mask.T.shape
        self.weight = mask.T.ravel().astype(np.float32)
        self.target = y.T.reshape(y.shape[-1], -1).astype(np.float32)
        x = (x - x[mask].mean(0)) / np.maximum(x[mask].std(0), 1e-9)
        self.features = np.vstack([self.weight, x.T.reshape(x.shape[-1], -1)], dtype=np.float32)
        self.output = np.zeros((len(self.target), len(self.features)), np.float32)
        self.n_units = self.epochs = 0

    def grow(self, max_units: int) -> bool:
        """Add units until every output is within 0.4 of its target; return whether it is."""
        while True:
            best, epochs = climb(self._output_slope, self.output.reshape(1, -1), 1.0, 12, 0.01)
            self.output, self.epochs = best.reshape(self.output.shape), self.epochs + epochs
            miss, residual = self._errors(self.output)
            if (solved := np.abs(miss).max() < 0.4) or self.n_units == max_units:
                return bool(solved)
            self._add_unit(-residual)

    def _errors(self, output: Array) -> tuple[Array, Array]:
        out = 0.5 + 0.5 * np.tanh(0.5 * (output @ self.features))
        miss = (out - self.target) * self.weight
        return miss, miss * (out * (1 - out) + 0.1)

    def _output_slope(self, weights: Array) -> tuple[Array, Array]:
        miss, error = self._errors(weights.reshape(self.output.shape))
        slope = (error @ self.features.T).reshape(1, -1) + 1e-4 * weights
        return -np.array([0.5 * np.vdot(miss, miss)]), slope / self.weight.sum()

    def _add_unit(self, error: Array) -> None:
        rows, features = self.weight.sum(), self.features
        centred = error - self.weight * error.sum(axis=1, keepdims=True) / rows
        centred /= np.vdot(error, error) * rows * len(features)

        def flat(steps: Array) -> Array:
            return steps.transpose(1, 0, 2).reshape(steps.shape[1], -1)

        def score_and_slope(weights: Array) -> tuple[Array, Array]:
            values = respond(weights, features, self.shape)
            covariance = flat(values) @ centred.T
            back = (np.sign(covariance) @ centred).reshape(-1, *self.shape).transpose(1, 0, 2)
            prime = 0.25 - values * values
            back, through = back * prime, prime * weights[:, -1:]
            for t in range(len(back) - 2, -1, -1):
                back[t] += through[t] * back[t + 1]
            own = np.einsum("tcs,tcs->c", back[1:], values[:-1])
            return np.abs(covariance).sum(axis=1), -np.c_[flat(back) @ features.T, own]

        start = self.random.uniform(-1, 1, (8, len(features) + 1)).astype(np.float32)
        best, epochs = climb(score_and_slope, start, 100.0, 8, 0.03)
        self.features = np.vstack([features, flat(respond(best[None], features, self.shape))])
        self.output = np.pad(self.output, ((0, 0), (0, 1)))
        self.n_units, self.epochs = self.n_units + 1, self.epochs + epochs
