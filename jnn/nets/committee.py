"""Several networks whose outputs are averaged."""

from collections.abc import Sequence
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, PyTree

from jnn.core.registry import built_in


@built_in("Committee")
class Committee(eqx.Module):
    """The mean of its members' outputs. `committee[i]` is one member."""

    stacked: Any  # One network whose arrays have a leading axis of members.

    @staticmethod
    def of(members: Sequence[eqx.Module]) -> "Committee":
        """Stack networks that differ only in their arrays' values."""
        return Committee(jax.tree.map(lambda *leaves: np.stack(leaves), *members))

    def __len__(self) -> int:
        return len(jax.tree.leaves(self.stacked)[0])

    def __getitem__(self, member: int) -> Any:
        if not -len(self) <= member < len(self):  # JAX would clamp, and iteration never end.
            raise IndexError(f"The committee has {len(self)} members.")
        return jax.tree.map(lambda leaf: leaf[member], self.stacked)

    @property
    def n_units(self) -> int:
        """Hidden units, summed over the members."""
        return sum(int(self[member].n_units) for member in range(len(self)))

    @property
    def n_weights(self) -> int:
        """Live connections, summed over the members."""
        return sum(int(self[member].n_weights) for member in range(len(self)))

    def __call__(self, x: Float[Array, "*time inputs"]) -> Float[Array, "*time outputs"]:
        """The outputs for one row, or for each step of one sequence."""
        return self.batch(x[None])[0]

    def batch(self, x: Float[Array, "rows *time inputs"]) -> Float[Array, "rows *time outputs"]:
        """The outputs for many rows or sequences."""
        # One member at a time: under vmap, each unit would evaluate every activation.
        return lax.map(lambda member: member.batch(x), self.stacked).mean(axis=0)

    def stream(
        self,
        x: Float[Array, "rows time inputs"],
        lengths: Int[Array, " rows"],
        state: PyTree = None,
    ) -> tuple[Float[Array, "rows time outputs"], PyTree]:
        """Go on from `state`; return the outputs, and the state after each `lengths` steps."""
        each = jax.vmap(lambda member, own: member.stream(x, lengths, own), (0, 1), (0, 1))
        outputs, state = each(self.stacked, state)
        return outputs.mean(axis=0), state


@built_in("MixedCommittee")
class MixedCommittee(Committee):
    """A committee of networks for tables that differ in shape. `stacked` is a tuple of them."""

    def __len__(self) -> int:
        return len(self.stacked)

    def __getitem__(self, member: int) -> Any:
        return self.stacked[member]

    def batch(self, x: Float[Array, "rows inputs"]) -> Float[Array, "rows outputs"]:
        """The outputs for many rows."""
        return jnp.mean(jnp.stack([member.batch(x) for member in self.stacked]), axis=0)
