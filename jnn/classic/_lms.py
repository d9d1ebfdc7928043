"""The LMS, delta or Widrow-Hoff rule."""

import dataclasses
import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jnn.classic._epochs import learn
from jnn.classic._hebb import pseudoinverse
from jnn.classic._host import CHECKED, in_float64, warn
from jnn.classic._layer import Layer, Learned, Vector, check_start, outputs
from jnn.classic._runs import Run, jitted, run_epochs
from jnn.classic._units import for_scaled, for_user, scaler_for
from jnn.core.activations import linear, name_of
from jnn.core.precision import full
from jnn.core.registry import built_in
from jnn.core.settings import Setting, check_choice, check_number
from jnn.data.plain import place, read_table, read_targets
from jnn.data.scaling import Scale, Table
from jnn.data.targets import Values


def lms_step(layer: Layer, p: Vector, t: Vector, rate: Setting) -> Layer:
    """e = t − a; W += 2α e pᵀ; b += 2α e."""
    return layer.corrected(2 * rate * layer.error(p, t), p)


def lms_batch_step(
    layer: Layer,
    x: Float[Array, "rows inputs"],
    t: Float[Array, "rows *units"],
    rate: Setting,
    rows: Setting = None,
) -> Layer:
    """The mean of the rows' LMS steps: steepest descent on the mean squared error."""
    x, rows = jnp.asarray(x), len(x) if rows is None else rows
    real = (jnp.arange(len(x)) < rows)[:, None]
    signal = jnp.where(real, 2 * rate / rows * jax.vmap(layer.error)(x, jnp.asarray(t)), 0)
    change = jnp.matmul(signal.T, jnp.where(real, x, 0), precision=full())
    return layer.moved(change, signal.sum(axis=0))


@jitted
def lms_run(
    layer: Layer,
    x: Float[Array, "rows inputs"],
    t: Float[Array, "rows *units"],
    rate: Setting,
    *,
    epochs: Setting = 1,
    rows: Setting = None,
    trajectory: bool = False,
) -> Run:
    """One step for each row, `epochs` times over."""
    return run_epochs(partial(lms_step, rate=rate), layer, (x, t), epochs, rows, trajectory)


@jitted
def lms_batch_run(
    layer: Layer,
    x: Float[Array, "rows inputs"],
    t: Float[Array, "rows *units"],
    rate: Setting,
    *,
    epochs: Setting = 1,
    rows: Setting = None,
    trajectory: bool = False,
) -> Run:
    """One batch step for each epoch."""
    step = partial(lms_batch_step, x=x, t=t, rate=rate, rows=rows)
    return run_epochs(step, layer, (), epochs, None, trajectory)


def max_stable_rate(x: Any, *, bias: bool = True) -> float:
    """1 / λmax of R = E[zzᵀ], where z is a row with a 1 appended for the bias.

    The batch rule converges at any lower rate. The incremental rule may need less, and is sure
    to be stable below 1 / max |z|².

    >>> round(max_stable_rate([[1, -1, -1], [1, 1, -1]], bias=False), 4)
    0.5
    """
    z = read_table(x)[0]
    z = np.column_stack([z, np.ones(len(z))]) if bias else z
    size = float(np.abs(z).max())
    if not size:
        return math.inf
    return 1 / float(correlation_eigenvalues(z / size)[0]) / size / size


def correlation_eigenvalues(z: Table) -> Float[np.ndarray, " _"]:
    """The eigenvalues of E[zzᵀ], largest first, less some zeros if rows are few."""
    # Both products have the same nonzero eigenvalues, so take the smaller.
    gram = z.T @ z if len(z) > z.shape[1] else z @ z.T
    return np.linalg.eigvalsh(gram)[::-1] / len(z)


@built_in("Adaline")
@dataclasses.dataclass(frozen=True, eq=False)
class Adaline(Learned):
    """A linear layer trained by LMS, with the rate used and its mean squared training error."""

    shape: tuple[int, ...] = dataclasses.field(repr=False)  # Of one row of y.
    rate: float
    error: float

    def _answers(self, x: Table) -> np.ndarray:
        return outputs(self.layer, x).reshape(len(x), *self.shape)


@in_float64
def lms(
    x: Any,
    y: Any,
    *,
    start: Layer | None = None,
    rate: float | None = None,
    epochs: int = 100,
    batch: bool = False,
    scale: Scale = "auto",
    trajectory: bool = False,
) -> Adaline:
    """Train a linear layer by LMS. A rate at which it would diverge is refused.

    Args:
        x: (rows, inputs), presented in order.
        y: (rows,) or (rows, outputs).
        start: The first weights. By default zeros, with a bias.
        rate: α. By default half the stable limit, which the incremental rule lowers 100-fold over
            the epochs to end near the least squares; the bias then starts at the mean of y,
            and a run that ends well short of the least squares warns.
        epochs: Passes over the rows.
        batch: Take one step an epoch, on the mean squared error.
        scale: "auto" standardises inputs that would stall the rule, unless `rate` is given.
        trajectory: Keep the weights after every step.
    """
    check_choice("batch", batch, (False, True))
    table, columns = read_table(x)
    cells = read_targets(y, len(table))
    targets = Values.read(cells, place, log=False)
    if start is None:
        bias = targets.mean(axis=0) if rate is None else 0
        start = Layer(np.zeros((targets.shape[1], table.shape[1])), bias)
    else:
        start = check_start(start, targets.shape[1], table.shape[1])
    if start.transfer is not linear:
        raise ValueError(f"LMS needs a linear layer, but start has {name_of(start.transfer)}.")
    biased = start.bias is not None
    scaler = scaler_for(table, None if rate is not None and scale == "auto" else scale, biased)
    z = table if scaler is None else scaler.apply(table)

    safe = 1 / (float(np.einsum("ri,ri->r", z, z).max()) + biased or 1)
    chosen = rate is None
    cooling = {"rate": 0.01} if chosen and not batch else None
    if rate is None:
        rate = 0.5 * (max_stable_rate(z, bias=biased) if batch and z.any() else safe)
    check_number("rate", rate, strict=True)
    if rate >= safe:
        _check_stable(z, biased, rate, safe, batch)

    run, first = lms_batch_run if batch else lms_run, for_scaled(start, scaler)
    layer, path = learn(
        run,
        first,
        (z, targets),
        {"rate": rate},
        epochs,
        trajectory,
        cooling=cooling,
        fuse=not batch,
    )
    layer = for_user(layer, scaler)
    error = float(np.mean((outputs(layer, table) - targets) ** 2))
    if chosen and min(z.shape) <= CHECKED:
        _warn_if_short(z, targets, biased, error)
    path = path and for_user(path, scaler)
    return Adaline(layer, columns, path, cells.shape[1:], float(rate), error)


def _warn_if_short(z: Table, targets: Table, biased: bool, error: float) -> None:
    if biased:
        z, targets = z - z.mean(axis=0), targets - targets.mean(axis=0)
    least = np.mean((z @ pseudoinverse(z, targets).T - targets) ** 2)
    if error - least > 0.01 * np.mean(targets**2) > 0:
        warn(
            f"LMS stopped at a mean squared error of {error:.4g}, short of the least squares' "
            f"{least:.4g}. Correlated inputs slow it: raise epochs, or use pseudoinverse.",
            depth=3,
        )


def _check_stable(z: Table, biased: bool, rate: float, safe: float, batch: bool) -> None:
    limit = max_stable_rate(z, bias=biased)
    if rate >= limit * (1 - 1e-12):
        raise ValueError(
            f"rate={rate:g} is past the stable limit for these inputs, 1/λmax = {limit:.6g}. "
            f"Use a rate below {limit if batch else safe:.6g}, or leave it out."
        )
    if not batch and _amplifies(z, biased, rate):
        raise ValueError(
            f"rate={rate:g} is past the stable limit for these inputs, taken a row at a time. "
            f"Use a rate below {safe:.6g}, or batch=True, which is stable up to {limit:.6g}."
        )


def _amplifies(z: Table, biased: bool, rate: float) -> bool:
    """Whether an error in the weights grows. It obeys the rule itself, with targets of 0."""
    error = Layer(np.random.default_rng(0).normal(size=z.shape[1]), 1 if biased else None)
    epochs, sizes = max(20_000 // len(z), 2), []
    for _ in range(2):  # The first stretch lets the directions that shrink die away.
        try:
            error, _ = learn(lms_run, error, (z, 0 * z[:, 0]), {"rate": rate}, epochs, False)
        except ValueError:  # It overflowed.
            return True
        sizes.append(max(np.abs(leaf).max() for leaf in jax.tree.leaves(error)))
    return sizes[1] > 1.01 * sizes[0] + 1e-9
