"""What the growth loop carries from one unit to the next."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jnn.cascade.cache import Cache
from jnn.core.linalg import put
from jnn.core.settings import Setting
from jnn.core.stopping import Goal
from jnn.nets.cascade import Cascade
from jnn.nets.weights import with_fields


class Stopping(NamedTuple):
    """When growth ends, besides running out of slots.

    With validation rows, it ends once `patience` units in a row have not lowered their error,
    and the best size is kept. With `patience=None` that error is only recorded.
    """

    goal: Goal = Goal()
    max_units: Setting = 2**31 - 1
    patience: Setting = 12


class History(NamedTuple):
    """Entry n describes the network with n hidden units. Errors are NaN at sizes not reached."""

    training_error: Float[Array, "sizes outputs"]  # These sum over outputs to MSE or log loss.
    validation_error: Float[Array, "sizes outputs"]
    criterion: Float[Array, " sizes"]  # NaN unless the recipe prunes.
    unpruned_criterion: Float[Array, " sizes"]  # Just before this size was pruned.
    score: Float[Array, " sizes"]
    candidate_epochs: Int[Array, " sizes"]
    output_epochs: Int[Array, " sizes"]
    output: Float[Array, "sizes outputs width"]  # The output weights, to go back to any size.

    @staticmethod
    def blank(network: Cascade) -> "History":
        """A history with room for every size that `network` can reach."""
        sizes, dtype = network.slots + 1, network.output.dtype
        errors = jnp.full((sizes, len(network.output)), jnp.nan, dtype)
        epochs = jnp.zeros(sizes, jnp.int32)
        output = jnp.zeros((sizes, *network.output.shape), dtype)
        output = put(output, network.n_units, network.output)
        unknown = errors[:, 0]
        return History(errors, errors, unknown, unknown, unknown, epochs, epochs, output)

    def written(self, size: Int[Array, ""], **entries: Array) -> "History":
        """Fill in some of the entries for one size."""
        return self._replace(
            **{name: put(getattr(self, name), size, entry) for name, entry in entries.items()}
        )

    def copied_into(self, blank: "History") -> "History":
        """The same entries, in a history with more room."""
        return jax.tree.map(
            lambda old, new: new.at[tuple(map(slice, old.shape))].set(old), self, blank
        )


class Growth(NamedTuple):
    """A cascade in the making."""

    latest: Cascade  # With every unit installed so far.
    history: History
    best_size: Int[Array, ""]  # The size to keep; negative until the outputs are first fitted.
    status: Int[Array, ""]  # A `Status` code.
    training: Cache
    validation: Cache | None

    @property
    def network(self) -> Cascade:
        """The network to keep: the best by criterion or validation, or else the last good one."""
        return at_size(self.latest, self.history, self.best_size.clip(0))

    def with_units(self, network: Cascade, first: Int[Array, ""], most: int = 1) -> "Growth":
        """Take a network whose units from `first` are new or changed, and cache their outputs."""
        return self._replace(
            latest=network,
            training=self.training.with_units(network, first, most),
            validation=self.validation and self.validation.with_units(network, first, most),
        )


def nearest_size(wanted: Setting, history: History, last: Setting) -> Setting:
    """The largest size on record up to `wanted` and `last`, or else the first on record."""
    xp = history.score.__array_namespace__()
    sizes, reached = xp.arange(len(history.score)), xp.isfinite(history.training_error[:, 0])
    return xp.where(reached & (sizes <= xp.minimum(wanted, last)), sizes, xp.argmax(reached)).max()


def at_size(network: Cascade, history: History, size: Setting) -> Cascade:
    """The network as it was with `size` units. It keeps NumPy arrays in NumPy."""
    xp = history.output.__array_namespace__()
    size = xp.asarray(size, dtype=network.n_units.dtype)
    kept = xp.arange(network.slots).reshape(*[1] * size.ndim, -1) < size[..., None]
    output = xp.take_along_axis(history.output, size[..., None, None, None], axis=-3)
    return with_fields(
        network,
        hidden=xp.where(kept[..., None], network.hidden, 0),
        output=output[..., 0, :, :],
        kinds=xp.where(kept, network.kinds, 0),
        layers=xp.where(kept, network.layers, 0),
        n_units=size,
    )
