"""Pruning: each weight is removed in turn, and stays out only if the criterion improves."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from jnn.cascade.criteria import FROM_TRAINING_ROWS, Scalar
from jnn.cascade.objective import Net, Objective
from jnn.cascade.recipe import Recipe
from jnn.cascade.state import Growth
from jnn.core.stopping import improves

Nets = Float[Array, "units rows"]
Weights = Float[Array, "units width"]

LUCKY_ROWS = 4  # A useless unit can save the error of about this many held-out rows.


class Criterion(NamedTuple):
    """A recipe's criterion, as a function of the outputs' net input on `objective`'s rows."""

    name: str
    objective: Objective

    @staticmethod
    def of(growth: Growth, recipe: Recipe) -> "Criterion":
        """The criterion for a recipe that prunes."""
        assert recipe.pruning is not None
        name = recipe.pruning.chosen(growth.validation is not None)
        cache = growth.validation if name == "held_out" and growth.validation else growth.training
        return Criterion(name, recipe.outputs.objective(growth.latest.output_activation, cache))

    def __call__(self, net: Net, n_weights: Int[Array, ""]) -> Scalar:
        """The criterion's value for a network with `n_weights` weights."""
        if self.name == "held_out":
            return self.objective.errors(net).sum()
        cache = self.objective.cache
        squares = jnp.sum((self.objective.outputs(net) - cache.target) ** 2, axis=0)
        sse = jnp.where(cache.weight > 0, squares * cache.weight, 0).sum()
        return FROM_TRAINING_ROWS[self.name](sse, cache.weight.sum(), n_weights.astype(sse.dtype))


def prune(growth: Growth, recipe: Recipe, newest_unit: Bool[Array, ""]) -> Growth:
    """Try the output weights, and first the newest unit's if asked; record the criterion."""
    unpruned = _measure(growth, recipe)
    if growth.latest.slots:
        growth = lax.cond(newest_unit, lambda g: _prune_newest_unit(g, recipe), lambda g: g, growth)
    growth = _prune_outputs(growth, recipe)
    entries = {"unpruned_criterion": unpruned, "criterion": _measure(growth, recipe)}
    return growth._replace(history=growth.history.written(growth.latest.n_units, **entries))


def criterion_improved(growth: Growth, recipe: Recipe) -> Bool[Array, ""]:
    """Whether the newest unit has bettered the best size so far."""
    history, size = growth.history, growth.latest.n_units
    criterion, best = Criterion.of(growth, recipe), history.criterion[growth.best_size]
    if criterion.name != "held_out":
        return improves(history.criterion[size], best)
    # Choosing weights by the held-out rows lowers their error even for a useless unit, so on those
    # rows a unit must prove itself before it is pruned, and by more than luck would give it.
    luck = jnp.minimum(LUCKY_ROWS / jnp.count_nonzero(criterion.objective.cache.weight), 0.1)
    return improves(history.unpruned_criterion[size], best * (1 - luck))


def _measure(growth: Growth, recipe: Recipe) -> Scalar:
    network, criterion = growth.latest, Criterion.of(growth, recipe)
    return criterion(network.output @ criterion.objective.cache.features, network.n_weights)


def _prune_newest_unit(growth: Growth, recipe: Recipe) -> Growth:
    """Try the weights into the unit just installed, and refresh its cached outputs.

    No other unit depends on it yet. Earlier units have had their turn and stay frozen.
    """
    network, criterion = growth.latest, Criterion.of(growth, recipe)
    unit, cache = network.n_units - 1, criterion.objective.cache
    column, inputs = network.column(unit), cache.features.at[network.column(unit)].set(0)
    others = network.output @ inputs

    def measure(net: Nets, weights: Weights, n_weights: Array) -> Scalar:
        values = network.activate(unit, net.reshape(cache.shape), weights[0, column], cache.memory)
        return criterion(others + jnp.outer(network.output[:, column], values), n_weights)

    weights = _remove_in_turn(network.hidden[unit][None], inputs, measure, network.n_weights)
    return growth.with_units(
        dataclasses.replace(network, hidden=network.hidden.at[unit].set(weights[0])), unit
    )


def _prune_outputs(growth: Growth, recipe: Recipe) -> Growth:
    """Try every output weight."""
    network, criterion = growth.latest, Criterion.of(growth, recipe)
    output = _remove_in_turn(
        network.output,
        criterion.objective.cache.features,
        lambda net, _, n_weights: criterion(net, n_weights),
        network.n_weights,
    )
    return growth._replace(latest=dataclasses.replace(network, output=output))


def _remove_in_turn(
    weights: Weights,
    features: Float[Array, "width rows"],
    measure: Callable[[Nets, Weights, Int[Array, ""]], Scalar],
    n_weights: Int[Array, ""],
) -> Weights:
    """Score all single removals as one batch, then confirm the promising ones, best first.

    Removals interact, so each must still improve the criterion when its turn comes. Biases stay.
    """
    units, width = weights.shape

    def without(index: Array, weights: Weights, net: Nets) -> tuple[Nets, Weights]:
        unit, column = jnp.divmod(index, width)
        own: Bool[Array, "units 1"] = (jnp.arange(units) == unit)[:, None]
        net = net - jnp.where(own, weights[unit, column] * features[column][None, :], 0)
        return net, jnp.where(own & (jnp.arange(width) == column)[None, :], 0, weights)

    net = weights @ features
    value = measure(net, weights, n_weights)
    trials = lax.map(
        jax.vmap(lambda index: measure(*without(index, weights, net), n_weights - 1)),
        jnp.arange(weights.size).reshape(units, width),
    )
    promising = (trials < value) & (weights != 0) & (jnp.arange(width) > 0)[None, :]
    order = jnp.argsort(jnp.where(promising, trials, jnp.inf).ravel())

    def confirm(turn: Array, kept: tuple[Any, ...]) -> tuple[Any, ...]:
        value, net, weights, n_weights = kept
        smaller = (*without(order[turn], weights, net), n_weights - 1)
        trial = measure(*smaller)
        return jax.tree.map(lambda a, b: jnp.where(trial < value, a, b), (trial, *smaller), kept)

    return lax.fori_loop(0, promising.sum(), confirm, (value, net, weights, n_weights))[2]
