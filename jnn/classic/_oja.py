"""Oja's rule: Hebbian learning that finds the principal components."""

from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jnn.classic._epochs import learn
from jnn.classic._host import CHECKED, in_float64, warn
from jnn.classic._layer import Layer, Learned, Vector, check_start, vector
from jnn.classic._lms import correlation_eigenvalues
from jnn.classic._runs import Run, jitted, run_epochs
from jnn.core.activations import linear, name_of
from jnn.core.keys import generator
from jnn.core.precision import full
from jnn.core.settings import Setting, check_count, check_number
from jnn.data.plain import read_table
from jnn.data.scaling import Table


def oja_step(layer: Layer, p: Vector, rate: Setting) -> Layer:
    """w += α a (p − a w).

    With several neurons it is Sanger's rule: each sees what those before it leave of p.
    """
    p = vector("p", p, layer.weights.shape[1], layer.weights)
    a = layer(p)
    shares = jnp.tril(jnp.outer(a, a))
    explained = jnp.matmul(shares, layer.weights, precision=full())
    return layer.moved(rate * (jnp.outer(a, p) - explained))


@jitted
def oja_run(
    layer: Layer,
    x: Float[Array, "rows inputs"],
    rate: Setting,
    *,
    epochs: Setting = 1,
    rows: Setting = None,
    trajectory: bool = False,
) -> Run:
    """One step for each row, `epochs` times over. The rows should have a mean of 0."""
    return run_epochs(partial(oja_step, rate=rate), layer, (x,), epochs, rows, trajectory)


@in_float64
def oja(
    x: Any,
    units: int | None = None,
    *,
    key: Any = 0,
    start: Layer | None = None,
    rate: float | None = None,
    epochs: int = 100,
    trajectory: bool = False,
) -> Learned:
    """Find the first principal components, as the rows of the result's `weights`.

    Args:
        x: (rows, inputs). The mean is taken off, and comes back as the result's bias.
        units: How many components. By default 1, or as many as `start` has.
        key: A JAX key or a seed, for the random unit vectors that start the rule.
        start: A linear layer whose weights start the rule instead.
        rate: α. By default 0.5 / max |p|², lowered 300-fold over the epochs; a run that then
            ends short of a component warns.
        epochs: Passes over the rows, in order.
        trajectory: Keep the weights after every presentation.
    """
    table, columns = read_table(x)
    inputs, mean = table.shape[1], table.mean(axis=0)
    if units is not None:
        check_count("units", units, 1, inputs)
    if start is None:
        start = Layer(np.linalg.qr(generator(key).normal(size=(inputs, units or 1)))[0].T)
    start = check_start(start, units, inputs).replace(bias=None)
    if start.transfer is not linear:
        raise ValueError(f"Oja's rule needs a linear layer, not {name_of(start.transfer)}.")
    if not start.weights.any(axis=1).all():
        raise ValueError("start has a row of zeros, which Oja's rule would never move.")
    if not (table != table[0]).any():
        raise ValueError("The rows of x are all the same, so there is no principal component.")
    centred, cooling = table - mean, None
    if rate is None:
        centred /= max(centred.max(), -centred.min())  # So that the squares stay in range.
        rate, cooling = 0.5 / np.einsum("ri,ri->r", centred, centred).max(), {"rate": 1 / 300}
    check_number("rate", rate, strict=True)
    settings: Any = {"rate": rate}
    layer, path = learn(oja_run, start, (centred,), settings, epochs, trajectory, cooling=cooling)
    if cooling and min(table.shape) <= CHECKED:
        _warn_if_short(centred, np.asarray(layer.weights))
    layer, path = (part and part.replace(bias=-part.weights @ mean) for part in (layer, path))
    return Learned(layer, columns, path)


def _warn_if_short(centred: Table, weights: Table) -> None:
    """A component that has been found carries the variance of its eigenvalue."""
    wanted = correlation_eigenvalues(centred)[: len(weights)]
    found = np.mean((centred @ weights[: len(wanted)].T) ** 2, axis=0)
    if (off := np.abs(found - wanted) > 0.05 * wanted + 1e-14 * wanted[0]).any():
        warn(
            f"Oja's rule has not settled on component {off.argmax() + 1}. One with little variance "
            "is slow to find: raise epochs, or bring the columns to one scale.",
            depth=3,
        )
