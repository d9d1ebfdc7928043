"""From the user's key to random numbers on the host, and from those to keys in kernels."""

from numbers import Integral
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray, UInt32

from jnn.core.settings import check_count


def generator(key: Any) -> np.random.Generator:
    """NumPy's generator for a JAX key or a seed. `n` and `jax.random.key(n)` give the same."""
    if isinstance(key, Integral):
        check_count("key", key, 0, 2**63 - 1)
        return np.random.default_rng(list(divmod(int(key), 2**32)))
    try:
        words = np.asarray(jax.random.key_data(key))
    except (TypeError, ValueError):
        words = np.zeros((), np.uint32)
    if words.ndim != 1:
        raise ValueError(f"key must be one jax.random.key(seed), or a whole number; got {key!r}.")
    return np.random.default_rng(list(map(int, words)))


def as_key(seed: UInt32[Any, " 2"]) -> PRNGKeyArray:
    """Two random words as a JAX key."""
    return jax.random.wrap_key_data(seed, impl="threefry2x32")
