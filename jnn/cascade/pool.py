"""The input phase: train a pool of candidates on the residual, and pick the best."""

from functools import partial
from itertools import groupby
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jnn.cascade.cache import Cache
from jnn.cascade.objective import Objective
from jnn.cascade.recipe import Recipe
from jnn.cascade.scores import Residual
from jnn.cascade.units import Units
from jnn.core.linalg import Matrix, Product, composed, whitening
from jnn.core.settings import Setting
from jnn.nets.cascade import Cascade, unit_output
from jnn.optim.search import Fitness, Population, Problem


class Recruits(NamedTuple):
    """Trained units, ready to install: the best of a pool, or the first `taken` of a team."""

    weights: Float[Array, "units width"]
    kinds: Int[Array, " units"]
    taken: Int[Array, ""]
    layer: Int[Array, ""]
    score: Float[Array, ""]
    epochs: Int[Array, ""]


class Pool(NamedTuple):
    """How a genome becomes a unit. Its position in the population sets its kind."""

    units: Units
    network: Cascade
    inputs: Matrix | Product  # (width, rows): what the genes multiply.
    to_weights: Matrix | None  # (width, width): from whitened genes to ordinary weights.
    gains: Float[Array, " width"]  # Each gene's factor; 0 where it is not free.
    deepest: Bool[Array, " width"]  # The features of the deepest layer.
    cache: Cache

    def kinds(self, size: int) -> tuple[Int[np.ndarray, " size"], Bool[np.ndarray, " size"]]:
        """Each position's index in `units.activations`, and whether it is a sibling."""
        stretch = np.arange(size) * 2 * len(self.units.activations) // size
        return stretch // 2, (stretch % 2 == 1) & self.units.siblings

    def genes(self, genomes: Population) -> Population:
        """Apply the gains, and cut siblings off from the deepest layer."""
        genes = genomes * self.gains[None, :]
        if not self.units.siblings:
            return genes
        # The deepest layer is the last features, and whitening mixes in only earlier ones.
        return jnp.where(self.kinds(len(genomes))[1][:, None] & self.deepest[None, :], 0, genes)

    def weights(self, genomes: Population) -> Float[Array, "size width"]:
        """The candidates' ordinary weights."""
        genes = self.genes(genomes)
        return genes if self.to_weights is None else genes @ self.to_weights

    def values(self, genomes: Population) -> Float[Array, "size rows"]:
        """The candidates' outputs on every row."""
        genes = self.genes(genomes)
        nets = (genes @ self.inputs).reshape(-1, *self.cache.shape)
        feedback = genes[:, self.network.column(self.network.n_units)]
        values, start = [], 0
        for kind, run in groupby(self.kinds(len(genomes))[0]):
            end, f = start + len(list(run)), self.units.activations[kind]
            one = partial(unit_output, f, delay=self.units.delay, memory=self.cache.memory)
            values.append(jax.vmap(one)(nets[start:end], feedback[start:end]))
            start = end
        return jnp.concatenate(values).reshape(len(genomes), -1)


def candidate_problem(
    network: Cascade, objective: Objective, recipe: Recipe, room: Setting, key: PRNGKeyArray
) -> tuple[Pool, Problem]:
    """Set up the next unit's pool: random weights, and their score as a function."""
    units, cache = recipe.units, objective.cache
    width, dtype = len(cache.features), cache.features.dtype
    net = network.output @ cache.features
    curvature, ridge = objective.curvature(net), recipe.outputs.penalty(objective, net)
    fan_in = network.column(network.n_units)
    in_use = jnp.arange(width) < fan_in
    own = (jnp.arange(width) == fan_in) & (units.delay > 0)
    layers = jnp.pad(network.layers, (network.n_fixed, 0))
    deepest = (layers == layers.max()) & (layers > 0)

    features, noise = Matrix.of(cache.features), objective.noise(net)
    gram = objective.gram(features, net)

    def whitened(ridge: Array) -> Array:
        return whitening(gram + jnp.diag(jnp.where(in_use, objective.ridges(ridge), 0)))

    to_basis = whitened(ridge)
    basis = composed(to_basis, features)
    score = recipe.score(
        Residual(objective.residual(net), cache.weight, curvature, basis, ridge, fan_in)
    )

    if units.whiten:
        to_weights = to_basis if units.damping is None else whitened(units.damping * noise)
        # A direction's share of real variance is near 0 where features are duplicates. Weights
        # along it would be large, do nothing on these rows, and misfire on others.
        support = jnp.clip(jnp.sum(to_weights @ gram * to_weights, axis=1), 0, 1)
        gains = jnp.where(own, 1, support * jnp.sqrt(curvature.sum()))
        inputs = basis if units.damping is None else composed(to_weights, features)
        pool = Pool(units, network, inputs, Matrix.of(to_weights), gains, deepest, cache)
        spread = units.spread * jnp.sqrt(3 / jnp.maximum(support @ support, 1))
    else:
        gains = own | ((cache.features != 0) & (cache.weight > 0)[None, :]).any(axis=1)
        gains = gains.astype(dtype)
        pool = Pool(units, network, features, None, gains, deepest, cache)
        spread = units.spread
    spread = jnp.where(own, units.feedback_spread, spread).astype(dtype)

    def fitness(genomes: Population) -> Fitness:
        values, cost = pool.values(genomes), jnp.zeros(len(genomes), dtype)
        if units.decay is not None:
            squares = pool.weights(genomes) ** 2 / jnp.atleast_2d(objective.scales) ** 2
            cost = units.decay * noise * squares.sum(axis=1)
        if not units.team:
            return jax.vmap(score)(values) - cost
        taken = jnp.arange(len(genomes)) < room
        together = score(jnp.where(taken[:, None], values, 0)) - jnp.where(taken, cost, 0).sum()
        return jnp.full(len(genomes), together)

    # Drawn feature by feature, so that the room for further units does not change the draw.
    start = jax.random.uniform(key, (width, recipe.search.size), dtype, -1, 1).T * spread[None, :]
    return pool, Problem(fitness, start, gains > 0)


def recruit(
    network: Cascade, objective: Objective, recipe: Recipe, room: Setting, key: PRNGKeyArray
) -> Recruits:
    """Train a pool, and return its best unit, or as many of its team as there is `room` for."""
    if recipe.units.sample is not None and recipe.units.sample < len(objective.cache.weight):
        sample = objective.cache.sample(recipe.units.sample, jax.random.fold_in(key, 3))
        objective = objective._replace(cache=sample)
    pool, problem = candidate_problem(network, objective, recipe, room, key)
    found = recipe.search(problem, jax.random.fold_in(key, 1))
    best = found.best
    chosen = slice(None) if recipe.units.team else jnp.s_[best, None]
    activations, siblings = pool.kinds(len(found.population))
    kinds = [network.activations.index(recipe.units.activations[index]) for index in activations]
    depth = network.layers.max()
    return Recruits(
        weights=pool.weights(found.population)[chosen],
        kinds=jnp.array(kinds, jnp.int32)[chosen],
        taken=jnp.minimum(recipe.stride, room).astype(jnp.int32),
        layer=jnp.where(jnp.asarray(siblings)[best] & (depth > 0), depth, depth + 1),
        score=found.fitness[best],
        epochs=found.epochs,
    )
