"""Finished networks on tables, run as fast as their wiring allows, in few programs.

The loops end at the last unit, though the shapes are those of the slots: networks that kept
different sizes share one compiled program. They have no gradient.
"""

import dataclasses
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from jnn.core.activations import WHOLE_LAYER
from jnn.core.precision import for_cpu, full
from jnn.data.padding import round_up
from jnn.nets.bends import Bends
from jnn.nets.cascade import Cascade
from jnn.nets.committee import Committee
from jnn.nets.mlp import MLP

TEAM = 8  # The default pool, which the members of a committee install whole.
STAGES = 2  # More take longer to compile, and gain little.
TILE = 256  # Rows whose features stay in the processor's cache.
FEW_ROWS = 32  # On these, starting an operation takes longer than doing it.

Features = Float[Array, "width rows"]
Rows = Float[Array, "rows inputs"]
Outputs = Float[Array, "members rows outputs"]


class Singly(eqx.Module):
    """A stack of cascades of any wiring, run a unit at a time."""

    stack: Cascade

    def __call__(self, x: Rows) -> Outputs:
        """Each member's outputs."""
        return lax.map(lambda network: in_tiles(partial(_by_units, network), x), self.stack)


class InTeams(eqx.Module):
    """A stack of cascades in which each `TEAM` units take one product."""

    stack: Cascade
    bends: Bends | None  # In place of the ramps: their part of the units' and outputs' net inputs.

    def __call__(self, x: Rows) -> Outputs:
        """Each member's outputs."""
        if len(x) > FEW_ROWS:
            return lax.map(lambda m: in_tiles(partial(_by_teams, m, m.stack.n_units), x), self)
        return jax.vmap(_by_teams, (0, None, None))(self, self.stack.n_units.max(), x)


class Finished(eqx.Module):
    """A committee's `batch`, for less work."""

    stacks: tuple[Singly | InTeams, ...]
    shares: Float[Array, " members"]

    def batch(self, x: Rows) -> Float[Array, "rows outputs"]:
        """The outputs for many rows."""
        outputs = jnp.concatenate([stack(x) for stack in self.stacks])
        return jnp.tensordot(self.shares, outputs, 1, precision=full())


class Tiled(eqx.Module):
    """Any other model."""

    model: Any

    def batch(self, x: Rows) -> Float[Array, "rows outputs"]:
        """The outputs for many rows."""
        return in_tiles(lambda tile: self.model.batch(tile), x)


def in_tiles(function: Callable[[Rows], Array], x: Rows) -> Float[Array, "rows outputs"]:
    """`function(x)`, on a CPU a `TILE` of rows at a time."""
    if len(x) <= TILE or len(x) % TILE or not for_cpu.value:
        return function(x)
    return lax.collapse(lax.map(function, x.reshape(-1, TILE, x.shape[1])), 0, 2)


def finished(model: Any) -> Finished | Tiled:
    """A model with the same `batch` on tables."""
    if isinstance(model, Cascade):  # Even if it is small enough to pass for a team.
        alone = Committee.of([model])
        return Finished((Singly(*alone.stacks),), alone.shares)
    kinds = {type(stack) for stack in model.stacks} if isinstance(model, Committee) else None
    if kinds != {Cascade}:
        return Tiled(_of_one_width(model) if kinds == {MLP} else model)
    stacks = jax.tree.map(np.asarray, model.stacks)
    stacks = tuple(_in_teams(stack) if _has_teams(stack) else Singly(stack) for stack in stacks)
    return Finished(stacks, model.shares)


def _of_one_width(committee: Committee) -> Committee:
    """A sweep's winners differ in size from table to table. Widened, they share a program."""
    members: list[MLP] = [committee[member] for member in range(len(committee))]
    sizes = [member.sizes for member in members]
    hidden = {activation for member in members for activation in member.activations[:-1]}
    if len(set(map(len, sizes))) > 1 or hidden & WHOLE_LAYER:
        return committee
    inputs, *widest, outputs = np.max(sizes, axis=0).tolist()
    room = [inputs, *(round_up(size, 8) for size in widest), outputs]
    return Committee.of([member.widened(room) for member in members], committee.shares)


def _by_units(network: Cascade, x: Rows) -> Float[Array, "rows outputs"]:
    def add(unit: Int[Array, ""], features: Features) -> Features:
        values = network.respond(unit, features)
        return lax.dynamic_update_index_in_dim(features, values, network.column(unit), 0)

    features = jnp.concatenate(network.blank_features(x))
    if network.slots and network.activations:
        features = lax.fori_loop(0, network.n_units, add, features)
    return network.read_out(features)


def _by_teams(member: InTeams, units: Int[Array, ""], x: Rows) -> Float[Array, "rows outputs"]:
    network, kinds = member.stack, _team_kinds(member.stack)
    features = network.blank_features(x)[0]
    bent = None if member.bends is None else member.bends.at(features[1 : 1 + network.n_inputs])
    teams, few = network.slots // TEAM, len(x) <= FEW_ROWS
    groups = jnp.arange(teams + -(-len(network.output) // TEAM))
    if bent is not None and few:  # All in one operation.
        bent = jax.vmap(bent)(groups).__getitem__

    def add(team: Int[Array, ""], features: Features) -> Features:
        weights = lax.dynamic_slice_in_dim(network.hidden, team * TEAM, TEAM)[:, : len(features)]
        nets = jnp.matmul(weights, features, precision=full())
        if bent is not None:
            nets += bent(team)
        # Written in place kind by kind: joining them first takes a third as long again.
        for kind in np.unique(kinds):
            start, end = kinds.searchsorted([kind, kind + 1]).tolist()
            values = network.activations[kind](nets[start:end])
            place = network.column(team * TEAM + start)
            features = lax.dynamic_update_slice_in_dim(features, values, place, 0)
        return features

    # Early teams read few features, so the buffer widens in stages.
    stages = 1 if few else STAGES
    for first, last in pairwise(sorted({teams * stage // stages for stage in range(stages + 1)})):
        features = jnp.pad(features, ((0, (last - first) * TEAM), (0, 0)))
        features = lax.fori_loop(first, jnp.minimum(last, -(-units // TEAM)), add, features)
    nets = jnp.matmul(network.output, features, precision=full())
    if bent is not None:
        nets += lax.collapse(jax.vmap(bent)(groups[teams:]), 0, 2)[: len(nets)]
    return network.output_activation(nets.T)


def _in_teams(stack: Cascade) -> InTeams:
    extra = (0, -stack.slots % TEAM)  # The last team needs a whole team's room.
    hidden = np.pad(stack.hidden, ((0, 0), extra, extra))
    output = np.pad(stack.output, ((0, 0), (0, 0), extra))
    ramps, columns = stack.ramps, slice(1 + stack.n_inputs, stack.n_fixed)
    spare = np.zeros_like(hidden[:, : -output.shape[1] % TEAM])  # Whole vectors copy faster.
    weights = np.hstack([hidden, output, spare])[..., columns]
    bends = ramps and Bends.of(ramps, weights.reshape(len(weights), -1, TEAM, weights.shape[-1]))
    if bends:
        ramps, hidden, output = None, np.delete(hidden, columns, 2), np.delete(output, columns, 2)
    return InTeams(dataclasses.replace(stack, hidden=hidden, output=output, ramps=ramps), bends)


def _team_kinds(network: Cascade) -> Int[np.ndarray, " team"]:
    return np.arange(TEAM) * len(network.activations) // TEAM


def _has_teams(stack: Cascade) -> bool:
    """Whether the units have a team's activations, and none of them reads a teammate."""
    if not (stack.slots and stack.activations):
        return False
    slots = np.arange(stack.slots)
    other_kind = (stack.kinds != _team_kinds(stack)[slots % TEAM]) & (
        slots < stack.n_units[:, None]
    )
    teammates = slots[:, None] // TEAM == slots // TEAM
    reads = (stack.hidden[..., stack.n_fixed :] != 0) & teammates
    return not (reads.any() or other_kind.any())
