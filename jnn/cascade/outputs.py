"""Ways to fit the output weights while the hidden units stay frozen."""

from abc import abstractmethod
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jnn.cascade.cache import Cache
from jnn.cascade.objective import CURVATURE_FLOOR, Net, Objective
from jnn.core.activations import Activation, linear, sigmoid
from jnn.core.linalg import Matrix, whitening
from jnn.core.losses import cross_entropy, flat_spot_sigmoid, squared
from jnn.core.registry import built_in
from jnn.core.settings import Setting, check_count, check_number
from jnn.optim.search import Population, Problem, Search

Weights = Float[Array, "outputs width"]
Connections = Bool[Array, "#outputs width"]


class Fitted(NamedTuple):
    """Output weights, and the epochs that they took."""

    weights: Weights
    epochs: Int[Array, ""]


class OutputFit(eqx.Module):
    """The interface of an output fit."""

    @property
    def takes_softmax(self) -> bool:
        """Whether several classes share a softmax. Otherwise each gets a sigmoid of its own."""
        return True

    def objective(self, activation: Activation, cache: Cache) -> Objective:
        """The error to minimise, here and by candidates: squared, or cross-entropy for classes."""
        return Objective(squared if activation is linear else cross_entropy, activation, cache)

    @abstractmethod
    def penalty(self, objective: Objective, net: Net) -> Float[Array, ""]:
        """λ in the penalty λ|w|²/2 that is added to the summed loss."""

    @abstractmethod
    def __call__(
        self, objective: Objective, weights: Weights, free: Connections, key: PRNGKeyArray
    ) -> Fitted:
        """Improve `weights`. Those that are not `free` are zero and stay so."""


@built_in("Direct")
class Direct(OutputFit):
    """Newton's method: ridge regression for linear outputs, logistic regression for classes.

    The penalty is `ridge` times the mean loss. The fit ends after `steps` steps, or at one that
    lowers the loss by less than `threshold` of itself.
    """

    ridge: Setting = 10.0
    steps: Setting = 8
    threshold: Setting = 0.1

    def __check_init__(self) -> None:
        check_number("ridge", self.ridge)
        check_count("steps", self.steps)
        check_number("threshold", self.threshold)

    def penalty(self, objective: Objective, net: Net) -> Float[Array, ""]:
        """`ridge` times the present noise."""
        return self.ridge * objective.noise(net)

    def __call__(
        self, objective: Objective, weights: Weights, free: Connections, key: PRNGKeyArray
    ) -> Fitted:
        """Take Newton steps from `weights`."""
        cache, features = objective.cache, Matrix.of(objective.cache.features)
        if cache.gram is not None:  # A few products are all there is, which repay no transposing.
            features = Matrix(cache.features, None)

        def step(carry: tuple[Any, ...]) -> tuple[Any, ...]:
            count, _, weights, net = carry
            gram = objective.gram(features, net)
            ridge = objective.ridges(self.penalty(objective, net))
            direction = _newton_direction(objective, features, weights, net, gram, ridge, free)
            change = direction @ cache.features
            length, gain = _line_search(objective, weights, net, direction, change, ridge)
            return count + 1, gain, weights + length * direction, net + length * change

        count, _, weights, _ = lax.while_loop(
            lambda carry: (carry[0] < self.steps) & (carry[1] > self.threshold),
            step,
            (jnp.int32(0), jnp.full((), jnp.inf, weights.dtype), weights, weights @ cache.features),
        )
        return Fitted(weights, count)


def _newton_direction(
    objective: Objective,
    features: Matrix,
    weights: Weights,
    net: Net,
    gram: Float[Array, "width width"],
    ridge: Float[Array, " width"],
    free: Connections,
) -> Weights:
    downhill = jnp.where(free, objective.residual(net) @ features.T - weights * ridge[None], 0)
    hessians = jnp.where(free[:, :, None] & free[:, None, :], (gram + jnp.diag(ridge))[None], 0)
    factors = lax.map(whitening, hessians) if len(free) > 1 else whitening(hessians[0])

    def solve(slope: Weights) -> Weights:
        if factors.ndim == 2:
            return slope @ factors.T @ factors
        return jax.vmap(lambda slope, factor: factor @ slope @ factor)(slope, factors)

    if objective.activation is linear or len(weights) == 1:
        return solve(downhill)

    # Each class has its own curvature. Their mean, already factored, is a good preconditioner.
    _, bend = jax.linearize(objective.residual, net)
    floor = CURVATURE_FLOOR * objective.cache.weight[None, :]

    def hessian_times(direction: Weights) -> Weights:
        change = direction @ features
        bent = (floor * change - bend(change)) @ features.T
        return jnp.where(free, direction * ridge[None] + bent, 0)

    return jax.scipy.sparse.linalg.cg(hessian_times, downhill, M=solve, tol=0.05, maxiter=8)[0]


def _line_search(
    objective: Objective,
    weights: Weights,
    net: Net,
    direction: Weights,
    change: Net,
    ridge: Float[Array, " width"],
) -> tuple[Float[Array, ""], Float[Array, ""]]:
    """The best of a few step lengths, and the share of the penalised loss that it removes."""
    # Steps past 1 pay when classes are nearly separated, where Newton's steps fall short.
    lengths = (0, 1) if objective.activation is linear else (0, 0.1, 0.4, 1, 2.5)
    lengths = jnp.array(lengths, net.dtype)

    def cost(length: Array) -> Array:
        moved = weights + length * direction
        penalty = 0.5 * jnp.sum(moved * moved * ridge[None])
        return objective.total(net + length * change) + penalty

    def attempt(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        shorter = carry[0] / 50
        return shorter, jnp.nan_to_num(jax.vmap(cost)(shorter), nan=jnp.inf)

    # From confidently wrong outputs, as on new rows, even the shortest of them overshoots.
    lengths, costs = lax.while_loop(
        lambda carry: (jnp.argmin(carry[1]) == 0) & (carry[0][-1] > 1e-3),
        attempt,
        (50 * lengths, jnp.zeros_like(lengths)),
    )
    return lengths[jnp.argmin(costs)], 1 - costs.min() / costs[0]


@built_in("Searched")
class Searched(OutputFit):
    """A search, such as quickprop or the genetic algorithm, minimises the total error.

    The fitness is minus the mean loss, with `decay`|w|²/2 added to the sum over the rows. With a
    `flat_spot`, classes are fitted as in the paper: by the squared error of sigmoid outputs, with
    that number added to their derivative. With None, they are fitted by cross-entropy. The search
    starts from the present weights; the rest of a population differs by up to `spread`.
    """

    search: Search
    decay: Setting = 1e-4
    flat_spot: Setting | None = None
    spread: Setting = 1.0

    def __check_init__(self) -> None:
        check_number("decay", self.decay)
        check_number("spread", self.spread)
        if self.flat_spot is not None:
            check_number("flat_spot", self.flat_spot)

    @property
    def takes_softmax(self) -> bool:
        """The paper's outputs are independent sigmoids."""
        return self.flat_spot is None

    def objective(self, activation: Activation, cache: Cache) -> Objective:
        """With a `flat_spot`, squared error whatever the outputs are."""
        if self.flat_spot is None:
            return super().objective(activation, cache)
        if activation is sigmoid:
            activation = flat_spot_sigmoid(self.flat_spot)
        return Objective(squared, activation, cache)

    def penalty(self, objective: Objective, net: Net) -> Float[Array, ""]:
        """`decay`, whatever the error."""
        return jnp.asarray(self.decay, net.dtype)

    def __call__(
        self, objective: Objective, weights: Weights, free: Connections, key: PRNGKeyArray
    ) -> Fitted:
        """Search from `weights`."""
        features, rows = Matrix.of(objective.cache.features), objective.cache.weight.sum()
        genes = jnp.broadcast_to(free, weights.shape).ravel()

        def decode(genome: Float[Array, " genes"]) -> Weights:
            return jnp.where(genes, genome, 0).reshape(weights.shape)

        def fitness(genome: Float[Array, " genes"]) -> Float[Array, ""]:
            weights = decode(genome)
            penalty = 0.5 * self.decay * jnp.sum(weights * weights)
            return -(self._total(objective, weights @ features) + penalty) / rows

        start: Population = weights.reshape(1, -1)
        if self.search.size > 1:
            key, scatter = jax.random.split(key)
            shape = (self.search.size - 1, weights.size)
            offsets = jax.random.uniform(scatter, shape, weights.dtype, -self.spread, self.spread)
            start = jnp.concatenate([start, start + offsets])
        found = self.search(Problem(jax.vmap(fitness), start, genes), key)
        return Fitted(decode(found.population[found.best]), found.epochs)

    def _total(self, objective: Objective, net: Net) -> Float[Array, ""]:
        """The loss whose slope the search follows.

        The flat-spot offset adds the slope of a cross-entropy. By squared error alone, the way back
        from a confidently wrong output leads uphill, and the search would keep its start for ever.
        """
        if self.flat_spot is None or objective.activation is linear:
            return objective.total(net)
        entropy = Objective(cross_entropy, sigmoid, objective.cache).total(lax.stop_gradient(net))
        return objective.total(net) + self.flat_spot * entropy
