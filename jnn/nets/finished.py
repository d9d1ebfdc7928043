"""Finished cascades on tables, run as fast as their wiring allows."""

import dataclasses
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from jnn.core.precision import full
from jnn.nets.cascade import Cascade
from jnn.nets.committee import Committee

TEAM = 8  # The default pool, which the members of a committee install whole.

Features = Float[Array, "width rows"]


class Finished(eqx.Module):
    """A cascade's `batch`, for less work and with no gradient.

    The loop ends at the last unit, though the shapes are those of the slots: networks that kept
    different sizes share one compiled program. In `teams`, each `TEAM` units take one product.
    """

    network: Cascade
    teams: bool = eqx.field(static=True)

    def batch(self, x: Float[Array, "rows inputs"]) -> Float[Array, "rows outputs"]:
        """The outputs for many rows."""
        network = self.network
        features = jnp.concatenate(network.blank_features(x))
        add, size = (_add_team, TEAM) if self.teams else (_add_unit, 1)
        if network.slots and network.activations:
            steps = -(-network.n_units // size)
            features = lax.fori_loop(0, steps, lambda i, old: add(network, i * size, old), features)
        return network.read_out(features)


def _add_unit(network: Cascade, unit: Int[Array, ""], features: Features) -> Features:
    values = network.respond(unit, features)
    return lax.dynamic_update_index_in_dim(features, values, network.column(unit), 0)


def _add_team(network: Cascade, first: Int[Array, ""], features: Features) -> Features:
    weights = lax.dynamic_slice_in_dim(network.hidden, first, TEAM)
    nets, kinds = jnp.matmul(weights, features, precision=full()), _team_kinds(network)
    # Written in place kind by kind: joining them first takes a third as long again.
    for kind in np.unique(kinds):
        start, end = kinds.searchsorted([kind, kind + 1]).tolist()
        values, place = network.activations[kind](nets[start:end]), network.column(first + start)
        features = lax.dynamic_update_slice_in_dim(features, values, place, 0)
    return features


def finished(model: Any) -> Any:
    """A model with the same `batch` on tables, whose cascades are `Finished`."""
    if isinstance(model, Committee):
        return Committee(tuple(map(_finished_stack, model.stacks)), model.shares)
    return Finished(model, teams=False) if isinstance(model, Cascade) else model


def _finished_stack(stack: Any) -> Any:
    if not isinstance(stack, Cascade):
        return stack
    if not _in_teams(stack):
        return Finished(stack, teams=False)
    extra = (0, -stack.slots % TEAM)  # The last team needs a whole team's room.
    hidden = np.pad(stack.hidden, ((0, 0), extra, extra))
    output = np.pad(stack.output, ((0, 0), (0, 0), extra))
    return Finished(dataclasses.replace(stack, hidden=hidden, output=output), teams=True)


def _team_kinds(network: Cascade) -> Int[np.ndarray, " team"]:
    return np.arange(TEAM) * len(network.activations) // TEAM


def _in_teams(stack: Cascade) -> bool:
    """Whether the units have a team's activations, and none of them reads a teammate."""
    if not (stack.slots and stack.activations):
        return False
    slots = np.arange(stack.slots)
    other_kind = np.asarray(stack.kinds) != _team_kinds(stack)[slots % TEAM]
    teammates = slots[:, None] // TEAM == slots // TEAM
    reads = (np.asarray(stack.hidden)[..., stack.n_fixed :] != 0) & teammates
    return not (reads.any() or (other_kind & (slots < np.asarray(stack.n_units)[:, None])).any())
