"""A training run as a `Fit` keeps it, to go on from."""

from typing import NamedTuple

import jax
import numpy as np

from jnn.core.registry import built_in
from jnn.training import Run


@built_in("Paused")
class Paused(NamedTuple):
    """A run's arrays, without its structure: an Optax state has no names to be saved under."""

    arrays: list[np.ndarray]
    state_kind: str

    @staticmethod
    def of(run: Run) -> "Paused":
        """Take the arrays of `run`."""
        return Paused(jax.device_get(jax.tree.leaves(run)), _state_kind(run))

    def resumed(self, fresh: Run) -> Run | None:
        """The run again, if `fresh` has a solver of the same kind."""
        leaves, structure = jax.tree.flatten(fresh)
        if (self.state_kind, len(self.arrays)) != (_state_kind(fresh), len(leaves)):
            return None
        return structure.unflatten(self.arrays)._replace(status=fresh.status)


def _state_kind(run: Run) -> str:
    parts = jax.tree.leaves_with_path(run.state)
    return str([(jax.tree_util.keystr(path), leaf.shape, str(leaf.dtype)) for path, leaf in parts])
