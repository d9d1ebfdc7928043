"""The sequential rules as plain NumPy loops: the peer in benchmarks, and the oracle in tests."""

import numpy as np


def perceptron(x: np.ndarray, t: np.ndarray, epochs: int) -> np.ndarray:
    """One neuron's weights, then its bias. A row that is right costs only its product."""
    w, b = np.zeros(x.shape[1]), 0.0
    for _ in range(epochs):
        for p, target in zip(x, t.tolist(), strict=True):
            if error := target - int(w.dot(p) + b >= 0):
                w += error * p
                b += error
    return np.append(w, b)


def lms(x: np.ndarray, t: np.ndarray, rate: float, epochs: int) -> np.ndarray:
    """One neuron's weights, then its bias."""
    w, b = np.zeros(x.shape[1]), 0.0
    for _ in range(epochs):
        for p, target in zip(x, t.tolist(), strict=True):
            signal = 2 * rate * (target - w.dot(p) - b)
            w += signal * p
            b += signal
    return np.append(w, b)


def hebb(x: np.ndarray, w: np.ndarray, rate: float, decay: float, epochs: int) -> np.ndarray:
    """Unsupervised, for a hardlim layer with no bias."""
    for _ in range(epochs):
        for p in x:
            w = (1 - decay) * w + (rate * (w.dot(p) >= 0))[:, None] * p
    return w


def oja(x: np.ndarray, w: np.ndarray, rate: float, epochs: int) -> np.ndarray:
    """One neuron, on centred rows."""
    x = x - x.mean(axis=0)
    for _ in range(epochs):
        for p in x:
            a = w.dot(p)
            w = w + rate * a * (p - a * w)
    return w


def competitive(
    x: np.ndarray, w: np.ndarray, rate: float, conscience: float, epochs: int
) -> np.ndarray:
    """The prototypes."""
    w, wins, seen = w.copy(), np.zeros(len(w)), 0
    for _ in range(epochs):
        for p in x:
            distance = ((p - w) ** 2).sum(axis=1)
            handicap = conscience * distance.max() * len(w) / max(seen, 1) * wins
            winner = (distance + handicap).argmin()
            w[winner] += rate * (p - w[winner])
            wins[winner] += 1
            seen += 1
    return w


def hopfield(weights: np.ndarray, probes: np.ndarray) -> np.ndarray:
    """Asynchronous recall, from the first unit to the last, until a sweep changes nothing."""
    states = probes.astype(float)
    for y in states:
        changed = True
        while changed:
            changed = False
            for unit, row in enumerate(weights):
                if row.dot(y) * y[unit] < 0:
                    y[unit], changed = -y[unit], True
    return states
