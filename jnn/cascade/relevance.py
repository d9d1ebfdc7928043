"""Which inputs a cascade has found useful, so that it can trust those more than the rest."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from jnn.core.settings import Setting
from jnn.nets.cascade import Cascade

FLOOR = 0.15  # An unused input keeps a chance to prove itself.
BIAS = 10.0


def weight_scales(network: Cascade, strength: Setting) -> Float[Array, " width"]:
    """How large a weight from each feature is expected to be; penalties divide by its square.

    An input's use is its squared weights to the outputs, direct or through one unit. The ramps of
    one input are judged together.
    """
    fixed, inputs = network.n_fixed, network.n_inputs
    outgoing = jnp.sum(network.output**2, axis=0)
    use = (outgoing[:fixed] + 0.4 * outgoing[fixed:] @ network.hidden[:, :fixed] ** 2)[1:]
    if (ramps := network.ramps) is not None:
        real = (ramps.height != 0).astype(use.dtype)
        total, count = (
            jnp.zeros_like(use[:inputs]).at[ramps.inputs].add(v) for v in (use[inputs:], real)
        )
        bent = total / jnp.maximum(count, 1)
        use = jnp.concatenate([use[:inputs] + 2 * bent, bent[ramps.inputs]])
    mean = use[:inputs].mean()
    share = jnp.where(mean > 0, use / mean, 1)
    scales = ((share + FLOOR) / (1 + FLOOR)) ** (strength / 2)
    return jnp.concatenate([jnp.full(1, BIAS, use.dtype), scales, jnp.ones_like(outgoing[fixed:])])
