"""Running a network on any number of rows, in a few compiled sizes."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float, PyTree

from jnn.core.programs import make_room
from jnn.data.blocks import View
from jnn.data.layout import Layout
from jnn.data.padding import padded

# The largest block keeps a network's features in the processor's cache.
BLOCKS = (1, 8, 64, 512, 4096)

Flat = Float[np.ndarray, "steps columns"]


@jax.jit
def _batch(model: Any, x: Flat) -> Array:
    return model.batch(x)


@jax.jit
def _stream(model: Any, x: Array, lengths: Array, state: PyTree) -> tuple[Array, PyTree]:
    return model.stream(x, lengths, state)


def likeliest(net: Float[Array, "... classes"]) -> Float[Array, "... 1"]:
    """The number of the class with the largest net input."""
    return net.argmax(axis=-1, keepdims=True).astype(net.dtype)


def table_outputs(
    model: Any, table: Flat | View, encode: Callable[[Flat], Flat] = lambda rows: rows
) -> Flat:
    """The outputs for each row. Rows are encoded a block at a time."""
    make_room()
    block = _block(len(table), BLOCKS[-1])
    blocks = [
        np.asarray(_batch(model, padded(encode(table[start : start + block]), block)))
        for start in range(0, max(len(table), 1), block)
    ]
    return np.concatenate(blocks)[: len(table)]


def sequence_outputs(model: Any, x: Flat, layout: Layout, state: PyTree) -> tuple[Flat, PyTree]:
    """The outputs for each real step, and the state after each sequence."""
    lengths = np.asarray(layout.lengths)
    time = 1 << (int(lengths.max(initial=1)) - 1).bit_length()
    steps = min(16 * BLOCKS[-1], 2**24 // getattr(model, "outputs", 1))
    block = _block(layout.rows, max(steps // time, 1))
    arguments = (layout.packed(x, time), lengths, jax.tree.map(np.asarray, state))
    blocks = [
        _stream(model, *jax.tree.map(lambda a, s=start: padded(a[s : s + block], block), arguments))
        for start in range(0, max(layout.rows, 1), block)
    ]
    outputs, state = jax.tree.map(lambda *parts: np.concatenate(parts)[: layout.rows], *blocks)
    return layout.unpacked(outputs), state


def _block(rows: int, largest: int) -> int:
    sizes = [size for size in BLOCKS if size <= largest]
    return next((size for size in sizes if size >= rows), sizes[-1])
