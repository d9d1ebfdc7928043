"""Several networks whose outputs are averaged."""

from collections.abc import Sequence
from itertools import groupby, repeat
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, PyTree

from jnn.core.precision import full
from jnn.core.registry import built_in
from jnn.nets.weights import as_weights


@built_in("Committee")
class Committee(eqx.Module):
    """The weighted mean of its members' outputs. `committee[i]` is one member."""

    stacks: tuple[Any, ...]  # Each is one network whose arrays have a leading axis of members.
    shares: Float[Array, " members"]

    @staticmethod
    def of(members: Sequence[eqx.Module], shares: Any = None) -> "Committee":
        """Stack each run of networks that differ only in their arrays' values."""

        def form(member: Any) -> Any:
            leaves, structure = jax.tree.flatten(member)
            return structure, [leaf.shape for leaf in leaves]

        runs = (run for _, run in groupby(members, form))
        stacks = tuple(jax.tree.map(lambda *leaves: np.stack(leaves), *run) for run in runs)
        shares = np.ones(len(members)) if shares is None else np.asarray(shares)
        return Committee(stacks, as_weights(shares / shares.sum()))

    def __len__(self) -> int:
        return len(self.shares)

    def __getitem__(self, member: int) -> Any:
        places = [(stack, place) for stack in self.stacks for place in range(_count(stack))]
        stack, place = places[member]
        return jax.tree.map(lambda leaf: leaf[place], stack)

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
        outputs = [lax.map(lambda member: member.batch(x), stack) for stack in self.stacks]
        return self._mean(jnp.concatenate(outputs))

    def stream(
        self,
        x: Float[Array, "rows time inputs"],
        lengths: Int[Array, " rows"],
        state: PyTree = None,
    ) -> tuple[Float[Array, "rows time outputs"], PyTree]:
        """Go on from `state`; return the outputs, and the state after each `lengths` steps."""
        each = jax.vmap(lambda member, own: member.stream(x, lengths, own), (0, 1), (0, 1))
        outputs, state = zip(*map(each, self.stacks, state or repeat(None)), strict=True)
        return self._mean(jnp.concatenate(outputs)), state

    def _mean(self, outputs: Float[Array, "members ..."]) -> Array:
        return jnp.tensordot(self.shares, outputs, 1, precision=full())


def _count(stack: Any) -> int:
    return len(jax.tree.leaves(stack)[0])
