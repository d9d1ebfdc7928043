"""How far back a recurrent network's gradient reaches."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jnn.core.keys import generator
from jnn.core.settings import check_count
from jnn.data.plain import unnamed
from jnn.data.tokens import Tokens
from jnn.nets.rnn import RNN
from jnn.workflow.fit import Fit

PROBES = 8
MAX_LAGS = 100_000


def gradient_by_lag(
    model: RNN | Fit, x: Any = None, *, lags: int | None = None, key: Any = 0, mask: Any = None
) -> Float[np.ndarray, " lags"]:
    """The norm of the last outputs' gradient in the inputs 0, 1, 2... steps earlier.

    It is the root mean square over the sequences, for the outputs' net input, and for scaled inputs
    or tokens' embeddings. Where it has vanished, training cannot find a dependency.

    Args:
        model: A `jnn.RNN` with any cell, or a fit of one.
        x: Sequences to measure on. By default, 16 of random inputs.
        lags: The length of the random sequences, 100 by default.
        key: Draws them, and the 8 random directions that stand for more outputs than that.
        mask: Which steps of `x` are real.
    """
    network, random = model.model if isinstance(model, Fit) else model, generator(key)
    if not isinstance(network, RNN):
        raise ValueError(f"model must be a jnn.RNN or a fit of one, not {type(network).__name__}.")
    size, width = network.vocabulary, network.inputs
    inputs = Tokens(size) if size else unnamed(width)
    if x is None:
        check_count("lags", lags := 100 if lags is None else lags, 1, MAX_LAGS)
        x = (
            random.integers(size, size=(16, lags))
            if size
            else random.normal(size=(16, lags, width))
        )
    elif lags is not None:
        raise ValueError("lags is the length of random sequences. Leave it out, or leave out x.")
    elif isinstance(model, Fit):
        inputs = model.encoding.inputs
    table, layout = inputs.read(x, mask)
    if layout.lengths is None or not len(table):
        raise ValueError("x must be (sequences, time, inputs), with at least one step.")
    steps = inputs.encode(table)
    if network.embedding is not None:
        steps = np.asarray(network.embedding)[steps[:, 0].astype(int)]
        weight = network.embedding.T if network.weight is None else network.weight
        network = network.replace(embedding=None, weight=weight)

    # With every sequence ending at the last step, a lag is the same column for all.
    time = int(layout.lengths.max())
    real = np.arange(time, 0, -1) <= layout.lengths[:, None]
    aligned = np.zeros((*real.shape, width), steps.dtype)
    aligned[real] = steps
    probes = np.eye(network.outputs) if network.outputs <= PROBES else None
    if probes is None:
        probes = random.choice([-1, 1], (PROBES, network.outputs)) / np.sqrt(PROBES)
    # In float64, since the square of a vanishing gradient would vanish twice as soon.
    squares = sum(
        np.square(np.asarray(_slopes(network, aligned, real, probe), float)).sum(axis=(0, 2))
        for probe in probes.astype(steps.dtype)
    )
    return np.sqrt(squares / real.sum(axis=0))[::-1]


@jax.jit
def _slopes(network: RNN, x: Array, real: Array, probe: Array) -> Float[Array, "rows time inputs"]:
    def along(x: Array) -> Array:
        if network.output == "sequence":
            return jnp.sum(network.net(x, real)[0] @ probe)
        return jnp.sum(network.read_out(network.features(x, real)[0][-1]) @ probe)

    return jax.grad(along)(x)
