"""The classic generated problems, for demonstrations, tests and benchmarks."""

import numpy as np
from jaxtyping import Float, Int


def two_spirals(
    offset: float = 0.0,
) -> tuple[Float[np.ndarray, "194 2"], Int[np.ndarray, " 194"]]:
    """Wieland's two spirals. `offset=0.5` gives the points halfway between, to test on."""
    step = np.arange(97) + offset
    angle, radius = step * np.pi / 16, 6.5 * (104 - step) / 104
    points = np.stack([radius * np.sin(angle), radius * np.cos(angle)], axis=1)
    return np.concatenate([points, -points]), np.repeat([1, 0], 97)


def parity(bits: int) -> tuple[Int[np.ndarray, "rows bits"], Int[np.ndarray, " rows"]]:
    """Every pattern of `bits` zeros and ones, labelled 1 if the ones are odd. Two bits is XOR."""
    patterns = np.arange(2**bits)[:, None] >> np.arange(bits) & 1
    return patterns, patterns.sum(axis=1) % 2
