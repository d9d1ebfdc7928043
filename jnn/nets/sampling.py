"""Scoring and sampling tokens with a recurrent network that predicts the next one."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from jnn.core.settings import Setting
from jnn.nets.rnn import RNN, State


def sample(
    network: RNN,
    token: Int[Array, ""],
    state: State,
    key: PRNGKeyArray,
    length: int,
    temperature: Setting = 1.0,
    allowed: Bool[Array, " vocabulary"] | None = None,
) -> tuple[Int[Array, " length"], State]:
    """Read `token`, then draw `length` tokens, each read in turn; temperature 0 is greedy.

    `state` is of one sequence. The state returned has read all but the last token drawn.
    """

    def step(carry: tuple[Array, State], number: Array) -> tuple[tuple[Array, State], Array]:
        net, state = network.net(carry[0][None, None], state=carry[1])
        # The largest of the logits plus Gumbel noise is a draw from their softmax.
        noise = jax.random.gumbel(jax.random.fold_in(key, number), net.shape[2:], net.dtype)
        scores = net[0, 0] + temperature * noise
        token = jnp.argmax(scores if allowed is None else jnp.where(allowed, scores, -jnp.inf))
        return (token.astype(jnp.int32), state), token.astype(jnp.int32)

    (_, state), tokens = lax.scan(step, (jnp.int32(token), state), jnp.arange(length))
    return tokens, state


def log_probabilities(
    network: RNN, tokens: Int[Array, " time"], real: Bool[Array, " time"], state: State
) -> tuple[Float[Array, "time vocabulary"], State]:
    """The distribution of the token after each of `tokens`, and the state after the `real` ones."""
    net, state = network.net(tokens[None], real[None], state)
    return jax.nn.log_softmax(net[0]), state
