"""Running a network on any number of rows, in a few compiled sizes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from jnn.core.linalg import put
from jnn.core.precision import for_cpu
from jnn.core.programs import compiled, make_room
from jnn.data.blocks import View
from jnn.data.layout import Layout
from jnn.data.padding import padded
from jnn.nets.finished import TILE, finished
from jnn.runtime.threads import in_parallel

BLOCK = 4096
FEW = 32  # So few rows are run singly: each size of block rounds in its own way.
SMALLER_BLOCKS = {FEW: FEW, 2048: TILE}  # For tables of up to so many rows.
SEQUENCE_BLOCKS = (1, 8, 64, 512, BLOCK)

Flat = Float[np.ndarray, "steps columns"]


@partial(compiled, static_argnums=0)
def _batch(
    structure: Any, weights: list[Array], x: Float[Array, "rows inputs"], real: int
) -> Array:
    """The outputs of the first `real` rows, and anything for the others."""
    model = jax.tree.unflatten(structure, weights)
    if len(x) > FEW or not for_cpu.value:
        return model.batch(x)
    one = jax.jit(lambda row: model.batch(row[None])[0])
    like = jax.eval_shape(one, x[0])
    blank = jnp.zeros((FEW, *like.shape), like.dtype)
    return jax.lax.fori_loop(0, real, lambda row, outputs: put(outputs, row, one(x[row])), blank)


@compiled
def _stream(model: Any, x: Array, lengths: Array, state: PyTree) -> tuple[Array, PyTree]:
    return model.stream(x, lengths, state)


def likeliest(net: Float[Array, "... classes"]) -> Float[Array, "... 1"]:
    """The number of the class with the largest net input."""
    return net.argmax(axis=-1, keepdims=True).astype(net.dtype)


class Predictor:
    """A model for tables, with its weights on the device: moving them takes longer than one row."""

    def __init__(self, model: Any) -> None:
        self._weights, self._structure = jax.tree.flatten(finished(model))
        self._placed: dict[Any, list[Array]] = {}
        self._sizes: set[int] = set()

    def __call__(self, table: Flat | View, encode: Callable[[Flat], Flat] = np.asarray) -> Flat:
        """The outputs for each row. Rows are encoded a block at a time."""
        rows, weights = len(table), self._on_device()
        size = next((size for most, size in SMALLER_BLOCKS.items() if rows <= most), BLOCK)

        def outputs(start: int) -> Flat:
            x = encode(table[start : start + size])
            whole = x if len(x) == size else padded(x, size)
            return np.asarray(_batch(self._structure, weights, whole, len(x)))[: len(x)]

        starts = range(0, max(rows, 1), size)
        # The first block of a size goes alone, so that only one thread compiles.
        blocks = [outputs(0)] if size not in self._sizes or len(starts) == 1 else []
        self._sizes.add(size)
        if left := starts[len(blocks) :]:
            blocks += in_parallel(outputs, left)
        return np.concatenate(blocks)

    def _on_device(self) -> list[Array]:
        """The weights, on the device and in the precision that JAX is now set to."""
        settings = jax.default_device.value, jax.enable_x64.value  # pyright: ignore
        if settings not in self._placed:
            make_room()
            self._placed[settings] = jax.device_put(self._weights)
        return self._placed[settings]


def table_outputs(model: Any, x: Flat) -> Flat:
    """The outputs for each row of scaled inputs, from a model that is run only once."""
    return Predictor(model)(x)


def sequence_outputs(model: Any, x: Flat, layout: Layout, state: PyTree) -> tuple[Flat, PyTree]:
    """The outputs for each real step, and the state after each sequence."""
    lengths = np.asarray(layout.lengths)
    time = 1 << (int(lengths.max(initial=1)) - 1).bit_length()
    steps = min(16 * BLOCK, 2**24 // getattr(model, "outputs", 1))
    block = _block(layout.rows, max(steps // time, 1))
    arguments = (layout.packed(x, time), lengths, jax.tree.map(np.asarray, state))
    blocks = [
        _stream(model, *jax.tree.map(lambda a, s=start: padded(a[s : s + block], block), arguments))
        for start in range(0, max(layout.rows, 1), block)
    ]
    outputs, state = jax.tree.map(lambda *parts: np.concatenate(parts)[: layout.rows], *blocks)
    return layout.unpacked(outputs), state


def _block(rows: int, largest: int) -> int:
    sizes = [size for size in SEQUENCE_BLOCKS if size <= largest]
    return next((size for size in sizes if size >= rows), sizes[-1])
