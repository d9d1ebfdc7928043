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


def is_key(value: Any) -> bool:
    """Whether it is an array of JAX keys, which NumPy cannot hold."""
    return isinstance(value, jax.Array) and jax.numpy.issubdtype(value.dtype, jax.dtypes.prng_key)


class Draws:
    """Uniform numbers from -1 to 1: NumPy's, which need no compiling, unless the key is traced."""

    def __init__(self, key: Any) -> None:
        self._key = key
        self._numpy = None if isinstance(key, jax.core.Tracer) else generator(key)  # pyright: ignore

    def __call__(self, *shape: int) -> Any:
        """An array of that shape."""
        if self._numpy is not None:
            return self._numpy.uniform(-1, 1, shape)
        return jax.random.uniform(self.key(), shape, minval=-1)

    def key(self) -> PRNGKeyArray:
        """A new key, for a part that draws its own numbers."""
        if self._numpy is not None:
            return as_key(self._numpy.integers(2**32, size=2, dtype=np.uint32))
        self._key, key = jax.random.split(self._key)
        return key
