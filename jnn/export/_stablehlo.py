"""A fit as one compiled function of a numeric table, through `jax.export`."""

import warnings
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jnn.data.columns import Columns
from jnn.data.inputs import FARTHEST
from jnn.data.targets import Labels, Values
from jnn.export._members import columns_of
from jnn.storage.file import PathLike, write_atomically
from jnn.workflow.fit import Fit

PLATFORMS = ("cpu", "cuda", "rocm", "tpu")
TOLERANCE = 1e-5  # Of a column's spread. Coarser rounding gets a warning.


def to_stablehlo(fit: Fit, path: PathLike, *, dtype: Any = "float32") -> None:
    """Write a function from (rows, columns) to `predict`'s values, or `predict_proba`'s.

    The file is for `jax.export.deserialize`, or with the suffix ".mlir", StableHLO as text. NaN is
    a missing value, and a time is in seconds since 1970.

    Args:
        fit: A fit on a table without categories.
        path: The file to write.
        dtype: "float32" or "float64": the type of the table, the scaling and the result. The
            network keeps the type that it was fitted in.
    """
    columns, targets = columns_of(fit), fit.encoding.targets
    if dtype not in ("float32", "float64", np.float32, np.float64):
        raise ValueError(f'dtype must be "float32" or "float64", not {dtype!r}.')
    dtype, kinds = np.dtype(dtype), zip(columns.labels, columns.kinds, strict=True)
    if categories := [label for label, kind in kinds if kind.name == "category"]:
        raise ValueError(
            f"StableHLO takes only numbers, but the columns {categories} hold categories. "
            "Export to NumPy or to a workbook."
        )
    if dtype == np.float32 and (coarse := _too_fine_for_float32(columns, targets)):
        warnings.warn(
            f"float32 rounds {', '.join(coarse)} by more than {TOLERANCE:g} of the spread, so the "
            'export may differ from predict. Export with dtype="float64".',
            stacklevel=2,
        )
    fitted = next(leaf.dtype for leaf in jax.tree.leaves(fit.network) if leaf.dtype.kind == "f")

    def predict(table: Float[Array, "rows columns"]) -> Float[Array, "rows *outputs"]:
        outputs = fit.network.batch(_encode(columns, table).astype(fitted)).astype(dtype)
        if isinstance(targets, Labels):
            return _probabilities(targets, outputs)
        return _decode(targets, outputs)

    as_text = Path(path).suffix.lower() == ".mlir"
    shape = (*jax.export.symbolic_shape("rows"), len(columns.kinds))
    with jax.enable_x64(np.float64 in (dtype, fitted)), jax.numpy_rank_promotion("allow"):
        # A module for several platforms takes an extra argument, which only JAX knows to pass.
        export = jax.export.export(jax.jit(predict), platforms=PLATFORMS[: 1 if as_text else None])
        exported = export(jax.ShapeDtypeStruct(shape, dtype))
    content = exported.mlir_module().encode() if as_text else bytes(exported.serialize())
    write_atomically(path, content)


def _too_fine_for_float32(columns: Columns, targets: Values | Labels) -> list[str]:
    """The columns, and the target, whose differences are small beside their size."""
    low, high = columns.limits
    with np.errstate(over="ignore", invalid="ignore"):
        size = np.maximum(np.abs(low), np.abs(high))
        # A range is about four deviations, and a cycle's period is a spread too.
        spread = np.full(len(columns.kinds), np.inf)
        spread[columns.measured] = np.where(high > low, high / 4 - low / 4, np.inf)
        np.minimum.at(spread, columns.cycles.columns, columns.cycles.periods / (2 * np.pi))
        coarse = _rounds_away(size, spread[columns.measured])
        found = [f"column {columns.labels[j]!r}" for j in columns.measured[coarse]]
        if isinstance(targets, Values) and not targets.log:
            offset, spread = targets.scaler
            found += ["the target"] * bool(_rounds_away(np.abs(offset) + spread, spread).any())
    return found


def _rounds_away(size: np.ndarray, spread: np.ndarray) -> np.ndarray:
    return ~(np.spacing(size.astype(np.float32)) / 2 <= TOLERANCE * spread)


def _standardised(values: Array, offset: np.ndarray, spread: np.ndarray) -> Array:
    """(values - offset) / spread. The offset goes in two parts, as one float32 would round it."""
    rounded = offset.astype(values.dtype)
    # Without the barrier, the compiler adds the two constants together again.
    near = jax.lax.optimization_barrier(values - rounded)
    return (near - (offset - rounded).astype(values.dtype)) / spread.astype(values.dtype)


def _encode(columns: Columns, table: Float[Array, "rows columns"]) -> Float[Array, "rows inputs"]:
    """`Columns.encode`, for a table whose columns are all measured."""
    tails, cycles, dtype = columns.tails, columns.cycles, table.dtype
    gaps, values = jnp.isnan(table), table
    # The stand-in for a gap is scaled on the host, where nothing rounds it.
    blank = columns.encode(np.full((1, table.shape[1]), np.nan))[0].astype(dtype)
    # JAX remembers how it read an int64 array, even after the precision has changed.
    heavy, timed = tails.columns.astype(np.int32), cycles.columns.astype(np.int32)
    if len(heavy):
        drawn_in = jnp.arcsinh(_standardised(table[:, heavy], tails.centre, tails.width))
        values = table.at[:, heavy].set(drawn_in)
    periods = cycles.periods.astype(dtype)
    angles = 2 * np.pi * (table[:, timed] % periods / periods)
    marks = jnp.zeros((table.shape[0], len(columns.marks.columns)), dtype)
    inputs = jnp.hstack([values, jnp.sin(angles), jnp.cos(angles), marks])
    reach = min(columns.reach, FARTHEST)
    scaled = _standardised(inputs, *columns.scaler).clip(-reach, reach)
    return jnp.where(gaps[:, columns.sources], blank, scaled)


def _decode(targets: Values, outputs: Float[Array, "rows outputs"]) -> Array:
    offset, spread, constant = (
        a.astype(outputs.dtype) for a in (*targets.scaler, targets.constant)
    )
    values = jnp.where(np.isnan(constant), outputs * spread + offset, constant)
    if targets.log:
        values = jnp.exp(jnp.minimum(values, np.log(np.finfo(values.dtype).max) - 1))
    return values.reshape(outputs.shape[0], *targets.shape)


def _probabilities(labels: Labels, outputs: Float[Array, "rows outputs"]) -> Array:
    if labels.exclusive:
        return jax.nn.softmax(labels.sharpness * jnp.log(jnp.maximum(outputs, 1e-37)))
    on, off = outputs**labels.sharpness, jnp.maximum(1 - outputs, 0) ** labels.sharpness
    return (jnp.hstack([off, on]) if labels.columns == 1 else on) / (on + off)
