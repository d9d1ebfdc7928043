"""A reward-modulated Hebbian rule: REINFORCE for stochastic on-or-off neurons."""

import dataclasses
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, PRNGKeyArray

from jnn.classic._host import to_numpy
from jnn.classic._layer import Layer, Learned, check_start
from jnn.classic._pole import Environment, Episode
from jnn.classic._runs import Run, prepended
from jnn.core.activations import sigmoid
from jnn.core.activations import step as hardlim
from jnn.core.keys import Draws
from jnn.core.registry import built_in
from jnn.core.settings import Setting, check_choice, check_count, check_number
from jnn.data.plain import unnamed


def reward_step(layer: Layer, episodes: Episode, rate: Setting) -> Layer:
    """W += α (r − r̄) Σ (a − P) pᵀ, as a mean over several episodes.

    A neuron fires (a = 1) with chance P = logsig(n). The sum over an episode's steps is the
    eligibility: how what the neuron did differed from what it usually does. It is strengthened
    if the grade r was above the episodes' mean r̄. Grades are measured in deviations, and the sum
    is divided by the root of the mean length, so that one rate suits all tasks and stages.
    """
    grades, _, inputs, actions, alive = episodes
    advantage = (grades - grades.mean()) / jnp.where(jnp.ptp(grades) > 0, grades.std(), jnp.inf)
    surprise = actions - sigmoid(jax.vmap(jax.vmap(layer.net))(inputs))
    signal = jnp.where(alive[..., None], advantage[:, None, None] * surprise, 0)
    signal *= rate / jnp.sqrt(alive.sum() * len(grades))
    return layer.moved(jnp.einsum("etu,eti->ui", signal, inputs), signal.sum(axis=(0, 1)))


@partial(jax.jit, static_argnames=("rounds", "episodes", "trajectory"))
def reward_run(
    layer: Layer,
    task: Environment,
    key: PRNGKeyArray,
    rate: Setting = 4.0,
    *,
    rounds: int = 200,
    episodes: int = 32,
    trajectory: bool = False,
) -> tuple[Run, Float[Array, " rounds"]]:
    """In each round, play `episodes` and take a step. Also returns each round's mean grade."""

    def play(layer: Layer, index: Array) -> tuple[Layer, tuple[Array, Layer | None]]:
        keys = jax.random.split(jax.random.fold_in(key, index), episodes)
        played = jax.vmap(partial(task.episode, lambda p, u: u < sigmoid(layer.net(p))))(keys)
        layer = reward_step(layer, played, rate)
        return layer, (played.grade.mean(), layer if trajectory else None)

    last, (grades, layers) = lax.scan(play, layer, jnp.arange(rounds))
    return Run(last, layers and prepended(layer, layers)), grades


@built_in("Reinforced")
@dataclasses.dataclass(frozen=True, eq=False)
class Reinforced(Learned):
    """A `hardlim` layer, which takes the likelier action, and each round's mean grade."""

    grades: Float[np.ndarray, " rounds"] = dataclasses.field(repr=False)


def reinforce(
    task: Environment,
    *,
    key: Any,
    start: Layer | None = None,
    rate: float = 4.0,
    rounds: int = 200,
    episodes: int = 32,
    trajectory: bool = False,
) -> Reinforced:
    """Train one layer from the grades of whole episodes.

    Args:
        task: Such as `Pole()`.
        key: A JAX key or a seed.
        start: The first weights; its transfer function plays no part. By default zeros, with a
            bias.
        rate: α in `reward_step`.
        rounds: How many steps the weights take.
        episodes: The trials that are compared in each round.
        trajectory: Keep the weights after every round.
    """
    if not isinstance(task, Environment):
        raise ValueError(f"task must be an Environment, such as jnn.classic.Pole(), not {task!r}.")
    check_number("rate", rate, strict=True)
    check_count("rounds", rounds)
    check_count("episodes", episodes, 2)
    check_choice("trajectory", trajectory, (False, True))
    key = Draws(key).key()
    (inputs,) = jax.eval_shape(lambda key: task.observe(task.reset(key)), key).shape
    start = Layer(np.zeros((task.actions, inputs)), 0) if start is None else start
    layer = check_start(start, task.actions, inputs).replace(transfer=hardlim)
    run, grades = to_numpy(
        reward_run(
            layer, task, key, float(rate), rounds=rounds, episodes=episodes, trajectory=trajectory
        )
    )
    if not (np.isfinite(grades).all() and np.isfinite(run.state.weights).all()):
        raise ValueError("The task gave a grade or an input that is not finite.")
    return Reinforced(run.state, unnamed(inputs), run.trajectory, np.asarray(grades))
