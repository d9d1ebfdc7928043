"""What all networks do with their arrays: cast, count and replace them."""

from typing import Any

import equinox as eqx
import jax
from jaxtyping import PyTree

MAX_WEIGHTS = 500_000_000


def as_weights(values: Any) -> Any:
    """`values` in JAX's float type."""
    return values.astype(jax.dtypes.canonicalize_dtype(float))


def count_weights(network: PyTree) -> int:
    """The floating-point numbers in its arrays."""
    return sum(leaf.size for leaf in jax.tree.leaves(network) if eqx.is_inexact_array(leaf))


def with_fields[M: eqx.Module](network: M, **fields: Any) -> M:
    """`dataclasses.replace`, without calling `__init__` and Equinox's slow checks."""
    for name in fields:
        getattr(network, name)  # An unknown name is an AttributeError.
    # Not `copy.copy`: Equinox holds on to a module from its `__new__` until `__init__` has run.
    changed = object.__new__(type(network))
    vars(changed).update(vars(network), **fields)
    return changed
