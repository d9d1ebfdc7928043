"""Hebb's rule: the linear associator, autoassociation, and learning without a teacher."""

import dataclasses
from functools import partial
from typing import Any, Literal

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jnn.classic._epochs import learn
from jnn.classic._host import in_float64
from jnn.classic._layer import Layer, Learned, Vector, check_start, is_built_in, outputs, vector
from jnn.classic._runs import Run, jitted, run_epochs, traced
from jnn.core.precision import full
from jnn.core.registry import Saveable, built_in
from jnn.core.settings import Setting, check_choice, check_number
from jnn.data.bits import Bits
from jnn.data.plain import place, read_table, read_targets
from jnn.data.scaling import Table
from jnn.data.targets import Values

Weights = Float[np.ndarray, "outputs inputs"]


def hebb_step(
    layer: Layer, p: Vector, t: Vector = None, rate: Setting = 1.0, decay: Setting = 0.0
) -> Layer:
    """W = (1 − γ) W + α t pᵀ. With no target, the layer's own output a stands in for t.

    `rate` and `decay` may be shaped like W: zeros hold an unconditioned weight fixed.
    """
    units, inputs = layer.weights.shape
    p = vector("p", p, inputs, layer.weights)
    t = layer(p) if t is None else vector("t", t, units, layer.weights)
    return layer.moved(rate * jnp.outer(t, p) - decay * layer.weights)


@jitted
def hebb_run(
    layer: Layer,
    x: Float[Array, "rows inputs"],
    t: Float[Array, "rows *units"] | None = None,
    rate: Setting = 1.0,
    decay: Setting = 0.0,
    *,
    epochs: Setting = 1,
    rows: Setting = None,
    trajectory: bool = False,
) -> Run:
    """One step for each row, `epochs` times over."""
    step, examples = partial(hebb_step, rate=rate, decay=decay), (x,) if t is None else (x, t)
    return run_epochs(step, layer, examples, epochs, rows, trajectory)


def hebb(x: Any, y: Any) -> Weights:
    """The linear associator's weights by Hebb's rule: W = Σ t pᵀ.

    Recall is exact if the rows of `x` are orthonormal. It works under `jit` and `vmap` too.

    >>> hebb([[0.5, -0.5, 0.5, -0.5], [0.5, 0.5, -0.5, -0.5]], [[1, -1], [1, 1]]).tolist()
    [[1.0, 0.0, 0.0, -1.0], [0.0, 1.0, -1.0, 0.0]]
    """
    p, t = _pairs(x, y)
    return jnp.matmul(t.T, p, precision=full()) if traced(p, t) else t.T @ p  # pyright: ignore


def pseudoinverse(x: Any, y: Any) -> Weights:
    """The linear associator's weights W = T P⁺: the smallest with the least squared error.

    Recall is exact if the rows of `x` are independent. It works under `jit` and `vmap` too.
    """
    p, t = _pairs(x, y)
    if traced(p, t):
        return jnp.matmul(jnp.linalg.pinv(p), t, precision=full()).T  # pyright: ignore
    # The rank is judged on columns of equal size, or one in small units would pass for zero.
    size = np.abs(p).max(axis=0)
    u, s, vt = np.linalg.svd(p / np.where(size > 0, size, 1), full_matrices=False)
    kept = s > s[0] * max(p.shape) * np.finfo(float).eps
    wanted = u[:, kept].T @ t / s[kept, None]
    if kept.sum() == len(size):
        return wanted.T @ vt / size
    # The smallest W with (vt × size) Wᵀ = wanted. QR stays accurate with the large rows first.
    order = np.argsort(-size)
    q, r = np.linalg.qr((vt[kept] * size).T[order])
    return (q @ np.linalg.solve(r.T, wanted)).T[:, np.argsort(order)]


def _pairs(x: Any, y: Any) -> tuple[Any, Any]:
    if traced(x, y):
        return 1.0 * jnp.asarray(x), 1.0 * jnp.asarray(y).reshape(len(y), -1)
    table = read_table(x)[0]
    return table, Values.read(read_targets(y, len(table)), place, log=False)


@built_in("Autoassociator")
@dataclasses.dataclass(frozen=True, eq=False)
class Autoassociator(Saveable):
    """A `hardlims` layer that maps each stored pattern to itself."""

    layer: Layer
    bits: Bits = dataclasses.field(repr=False)

    def recall(self, probes: Any) -> Table:
        """The pattern that each probe calls up, in one pass."""
        table, which = self.bits.read(probes)
        return self.bits.write(outputs(self.layer, table))[which]


def autoassociator(
    patterns: Any, *, rule: Literal["hebb", "pseudoinverse"] = "hebb"
) -> Autoassociator:
    """Store rows of ±1, or of 0 and 1, as their own targets."""
    check_choice("rule", rule, ("hebb", "pseudoinverse"))
    table, bits = Bits.learn(patterns)
    weights = (hebb if rule == "hebb" else pseudoinverse)(table, table)
    return Autoassociator(Layer(weights, None, "hardlims"), bits)


@in_float64
def unsupervised_hebb(
    x: Any,
    start: Layer,
    *,
    rate: float = 1.0,
    decay: float = 0.1,
    epochs: int = 1,
    trajectory: bool = False,
) -> Learned:
    """Strengthen each weight whose input and output are active together, and let all decay.

    With inputs and outputs of at most 1, no weight grows past `rate / decay`. The bias of `start`
    stays as it is.
    """
    check_number("rate", rate)
    check_number("decay", decay, 0, 1)
    table, columns = read_table(x)
    start, settings = check_start(start, None, table.shape[1]), {"rate": rate, "decay": decay}
    fuse = is_built_in(start)
    layer, path = learn(hebb_run, start, (table,), settings, epochs, trajectory, fuse=fuse)
    return Learned(layer, columns, path)
