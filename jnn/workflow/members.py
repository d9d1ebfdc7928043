"""The programs that grow one member. Its rows stay on a device, and the rest comes to the host."""

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, UInt32

from jnn.cascade import Growth, Recipe, Stopping, advance, begin
from jnn.cascade.cache import Cache
from jnn.cascade.state import History, nearest_size
from jnn.core.data import Data
from jnn.core.keys import as_key
from jnn.core.precision import full
from jnn.nets.cascade import Cascade

STAGES = 16  # The most sizes whose validation outputs are fetched at once.

Caches = tuple[Cache, Cache | None]
Outputs = Float[Array, "sizes outputs rows"]


class Member(NamedTuple):
    """A `Growth` without what can be computed again, to the bit, from the rows."""

    latest: Cascade
    history: History
    best_size: Int[Array, ""]
    status: Int[Array, ""]
    gram: Float[Array, "width width"] | None


def load(
    rows: tuple[Data, Data | None], earlier: Cascade | Member, recipe: Recipe, slots: int
) -> tuple[Caches, Member]:
    """Start from a network, or go on from a member, with room for `slots` units."""
    if isinstance(earlier, Cascade):
        return _parted(begin(earlier, rows[0], recipe, rows[1], slots))
    caches, fresh = _parted(begin(earlier.latest, rows[0], recipe, rows[1], slots))
    extra = fresh.latest.slots - earlier.latest.slots
    return caches, earlier._replace(
        latest=fresh.latest,
        history=earlier.history.copied_into(fresh.history),
        gram=None if earlier.gram is None else jnp.pad(earlier.gram, (0, extra)),
    )


def grow_on(
    caches: Caches,
    member: Member,
    seed: UInt32[Array, " 2"],
    recipe: Recipe,
    stopping: Stopping,
    pause_at: int,
    judged_from: int | None,
) -> tuple[Caches, tuple[Member, Outputs | None]]:
    """Grow up to `pause_at` units; also give the validation outputs at sizes from `judged_from`."""
    training = dataclasses.replace(caches[0], gram=member.gram)
    growth = Growth(*member[:4], training, caches[1])  # pyright: ignore[reportCallIssue]
    growth = advance(growth, recipe, as_key(seed), stopping, pause_at)
    outputs = None
    if judged_from is not None and growth.validation is not None:
        wanted = judged_from + recipe.stride * jnp.arange(STAGES)
        sizes = jax.vmap(lambda size: nearest_size(size, growth.history, growth.best_size))(wanted)
        weights = growth.history.output[sizes]
        net = jnp.matmul(weights, growth.validation.features, precision=full())
        outputs = growth.latest.output_activation(net.mT).mT
    caches, member = _parted(growth)
    return caches, (member, outputs)


def _parted(growth: Growth) -> tuple[Caches, Member]:
    caches = dataclasses.replace(growth.training, gram=None), growth.validation
    return caches, Member(*growth[:4], growth.training.gram)  # pyright: ignore[reportCallIssue]
