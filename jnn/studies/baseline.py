"""The linear model that a network is compared with. It is fitted in NumPy, so nothing compiles."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from jnn.data.examples import Encoding, Examples
from jnn.data.scaling import Scaler, Table
from jnn.data.targets import Labels
from jnn.data.tokens import Tokens
from jnn.studies.answers import Answers

RIDGE = 1e-6  # Only enough to settle columns that repeat each other.

Weights = Float[np.ndarray, "inputs+1 outputs"]  # The last row is the bias.


def has_baseline(encoding: Encoding) -> bool:
    """Whether a linear model can take these inputs."""
    return not isinstance(encoding.inputs, Tokens)


class Linear(NamedTuple):
    """Least squares, or logistic regression with a penalty of |w|²/2, on a network's inputs.

    On sequences, it sees only the step that a target belongs to.
    """

    encoding: Encoding
    scaler: Scaler
    weights: Weights

    @staticmethod
    def fitted(
        encoding: Encoding, examples: Examples, rows: Bool[np.ndarray, " rows"] | None = None
    ) -> "Linear":
        """Fit to `examples`, or to some of their rows or sequences."""
        layout, targets, used = examples.labelled, encoding.targets, examples.weight > 0
        if rows is not None:
            used &= rows if layout.lengths is None else np.repeat(rows, layout.lengths)
        x, y = _inputs(encoding, examples)[used], targets.encode(examples.y, layout.place)[used]
        weight = examples.weight[used] / examples.weight[used].mean()
        scaler = Scaler.learn(x, weight=weight)
        x = np.column_stack([scaler.apply(x), np.ones(len(x))])
        if isinstance(targets, Labels):
            return Linear(encoding, scaler, _logistic(x, y, weight, targets.exclusive))
        weighted = x.T * weight
        gram = weighted @ x + RIDGE * np.eye(x.shape[1])
        return Linear(encoding, scaler, np.linalg.solve(gram, weighted @ y))

    def answers(self, examples: Examples) -> Answers:
        """The predictions for `examples`."""
        x, targets = self.scaler.apply(_inputs(self.encoding, examples)), self.encoding.targets
        outputs = x @ self.weights[:-1] + self.weights[-1]
        if isinstance(targets, Labels):
            outputs = np.exp(outputs - _normaliser(outputs, targets.exclusive))
        return Answers.given(outputs, targets, examples)


def _inputs(encoding: Encoding, examples: Examples) -> Table:
    x = encoding.inputs.encode(examples.x)  # pyright: ignore[reportArgumentType]
    # A sequence without steps has no weight, so any row will do for it.
    return x[np.cumsum(examples.layout.lengths) - 1] if encoding.output == "sequence" else x  # pyright: ignore


def _normaliser(net: Table, exclusive: bool) -> Table:
    """What to take from the net inputs for the log of a softmax, or of sigmoids."""
    return np.logaddexp.reduce(net, axis=1, keepdims=True) if exclusive else np.logaddexp(0, net)


def _logistic(x: Table, y: Table, weight: Float[np.ndarray, " rows"], exclusive: bool) -> Weights:
    from scipy.optimize import minimize  # Slow to import.

    penalised = np.arange(x.shape[1])[:, None] < x.shape[1] - 1

    def mean_loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(x.shape[1], -1)
        net, decay = x @ weights, weights * penalised
        normaliser = _normaliser(net, exclusive)
        loss = weight @ (normaliser.sum(axis=1) - (y * net).sum(axis=1)) + np.sum(decay**2) / 2
        slope = x.T @ (weight[:, None] * (np.exp(net - normaliser) - y)) + decay
        return loss / len(x), slope.ravel() / len(x)

    start = np.zeros(x.shape[1] * y.shape[1])
    found = minimize(mean_loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 300})
    return found.x.reshape(x.shape[1], -1)
