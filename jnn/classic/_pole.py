"""Tasks that grade only a whole sequence of actions, and the pole on a cart."""

import math
from abc import abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, PRNGKeyArray, PyTree

from jnn.classic._runs import either
from jnn.core.activations import OUTPUT_RANGES
from jnn.core.settings import Setting, check_count, check_number

Policy = Callable[[Float[Array, " inputs"], Float[Array, " actions"]], Bool[Array, " actions"]]


class Episode(NamedTuple):
    """One trial: its grade, and each step's record. Steps past its end are not `alive`."""

    grade: Float[Array, ""]
    states: PyTree
    inputs: Float[Array, "time inputs"]
    actions: Bool[Array, "time actions"]
    alive: Bool[Array, " time"]


class Environment(eqx.Module):
    """A task with `actions` on-or-off outputs, whose episodes last at most `steps`."""

    steps: eqx.AbstractVar[int]
    actions: eqx.AbstractVar[int]

    @abstractmethod
    def reset(self, key: PRNGKeyArray) -> PyTree:
        """A random first state."""

    @abstractmethod
    def observe(self, state: PyTree) -> Float[Array, " inputs"]:
        """What the network sees, best scaled to about ±1."""

    @abstractmethod
    def step(self, state: PyTree, action: Bool[Array, " actions"]) -> tuple[PyTree, Array, Array]:
        """The next state, the step's part of the grade, and whether the episode is over."""

    def episode(self, policy: Policy, key: PRNGKeyArray) -> Episode:
        """One trial of `policy(inputs, chance)`, where `chance` is uniform from 0 to 1."""

        def advance(carry: tuple[PyTree, Array, Array], chance: Array) -> tuple[Any, Any]:
            state, grade, alive = carry
            inputs = self.observe(state)
            action = policy(inputs, chance)
            after, reward, over = self.step(state, action)
            carry = either(alive, (after, grade + reward, ~over), carry)
            return carry, (state, inputs, action, alive)

        first, later = jax.random.split(key)
        # All at once: drawing inside the loop would cost more than the rest of the step.
        chances = jax.random.uniform(later, (self.steps, self.actions))
        start = (self.reset(first), jnp.zeros(()), jnp.array(True))
        (_, grade, _), record = lax.scan(advance, start, chances)
        return Episode(grade, *record)

    def play(self, network: Any, key: PRNGKeyArray) -> Episode:
        """One trial of a network. An action is on above the middle of its output's range, or 0."""
        low, high = OUTPUT_RANGES.get(getattr(network, "output_activation", None), (0, 0))  # pyright: ignore
        middle = (low + high) / 2 if math.isfinite(high) else 0

        def policy(inputs: Array, _: Array) -> Array:
            output = jnp.ravel(network(inputs))
            if len(output) != self.actions:
                raise ValueError(f"The network has {len(output)} outputs, not {self.actions}.")
            return output > middle

        return self.episode(policy, key)

    def grade(self, network: Any, key: PRNGKeyArray, episodes: int = 32) -> Float[Array, ""]:
        """A network's mean grade over several trials."""
        check_count("episodes", episodes)
        keys = jax.random.split(key, episodes)
        return jax.vmap(lambda key: self.play(network, key).grade)(keys).mean()


class Pole(Environment):
    """A pole hinged on a cart, which each step of 0.02 s pushes left or right.

    The state is the cart's position and speed and the pole's angle and rate of turn, each starting
    within ±`spread`. The grade is the number of steps after which the pole is still within 12° of
    upright and the cart within 2.4 m of the centre.
    """

    steps: int = eqx.field(static=True, default=500)
    spread: Setting = 0.05
    actions: int = eqx.field(static=True, default=1, init=False)

    def __check_init__(self) -> None:
        check_count("steps", self.steps)
        check_number("spread", self.spread)

    def reset(self, key: PRNGKeyArray) -> Float[Array, " 4"]:
        """Near the centre, and nearly upright."""
        return self.spread * jax.random.uniform(key, (4,), minval=-1)

    def observe(self, state: Float[Array, " 4"]) -> Float[Array, " 4"]:
        """The state, over the range that each part takes."""
        return state / np.array([TRACK, 2, TILT, 1.5], state.dtype)

    def step(self, state: Array, action: Bool[Array, " 1"]) -> tuple[Array, Array, Array]:
        """One Euler step of the frictionless equations of motion."""
        _, speed, angle, turn = state
        sin, cos, mass = jnp.sin(angle), jnp.cos(angle), CART_MASS + POLE_MASS
        push = (
            jnp.where(action[0], FORCE, -FORCE) + POLE_MASS * HALF_LENGTH * turn**2 * sin
        ) / mass
        spin = (GRAVITY * sin - cos * push) / (HALF_LENGTH * (4 / 3 - POLE_MASS * cos**2 / mass))
        thrust = push - POLE_MASS * HALF_LENGTH * spin * cos / mass
        state = state + TICK * jnp.stack([speed, thrust, turn, spin])
        up = (jnp.abs(state[0]) <= TRACK) & (jnp.abs(state[2]) <= TILT)
        return state, up.astype(state.dtype), ~up


# In metres, kilograms, seconds and radians.
GRAVITY, CART_MASS, POLE_MASS, HALF_LENGTH, FORCE = 9.8, 1.0, 0.1, 0.5, 10.0
TICK, TRACK, TILT = 0.02, 2.4, math.radians(12)
