"""Measures of how alike two rows are, and the nearest-neighbour rule as a kernel."""

from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from jnn.classic._host import in_float64
from jnn.core.settings import check_choice, check_count
from jnn.data.scaling import Table

Row = Float[Array, " inputs"]
Similarity = Callable[[Row, Row], Float[Array, ""]]


def euclidean(a: Row, b: Row) -> Float[Array, ""]:
    """−√Σ(a − b)²."""
    return -jnp.sqrt(_total(jnp.square, a, b))


def manhattan(a: Row, b: Row) -> Float[Array, ""]:
    """−Σ|a − b|."""
    return -_total(jnp.abs, a, b)


def cosine(a: Row, b: Row) -> Float[Array, ""]:
    """a·b / (|a| |b|), and 0 for a row of zeros."""
    lengths = jnp.linalg.norm(a) * jnp.linalg.norm(b)
    return jnp.sum(a * b) / jnp.where(lengths > 0, lengths, 1)


def _total(term: Callable[[Array], Array], a: Row, b: Row) -> Array:
    # XLA reduces a short axis five times slower than it adds the terms written out.
    if len(a) > 32:
        return term(a - b).sum()
    return sum((term(a[i] - b[i]) for i in range(1, len(a))), term(a[0] - b[0]))


SIMILARITIES: dict[str, Similarity] = {f.__name__: f for f in (euclidean, manhattan, cosine)}


@partial(jax.jit, static_argnames=("k", "similarity"))
def most_similar(
    memory: Float[Array, "rows inputs"],
    p: Row,
    k: int = 1,
    similarity: str | Similarity = "euclidean",
) -> tuple[Float[Array, " k"], Int[Array, " k"]]:
    """The k greatest similarities to `p` among the rows of `memory`, and those rows' numbers."""
    check_count("k", k, 1, len(memory))
    measure = similarity if callable(similarity) else _named(similarity)
    p, memory = 1.0 * jnp.asarray(p), 1.0 * jnp.asarray(memory)
    if p.shape != memory.shape[1:]:
        raise ValueError(f"p has shape {p.shape}, but the stored rows have {memory.shape[1:]}.")
    values, index = lax.top_k(jax.vmap(lambda row: measure(p, row))(memory), k)
    return values, index


def _named(name: str) -> Similarity:
    check_choice("similarity", name, SIMILARITIES)
    return SIMILARITIES[name]


@in_float64
def check_similarity(similarity: str | Similarity, x: Table) -> str | Similarity:
    """A known name, or a function that gives one number and does not look like a distance."""
    if not callable(similarity):
        return _named(similarity).__name__
    a, b = x[0], x[np.argmax((x != x[0]).any(axis=1))]
    try:
        values = jax.vmap(similarity)(jnp.asarray([a, b, a]), jnp.asarray([a, b, b]))
    except jax.errors.JAXTypeError as error:
        raise ValueError("similarity must be written with jax.numpy, and no `if`.") from error
    if np.shape(values) != (3,):
        raise ValueError(f"similarity must give one number, not shape {np.shape(values)[1:]}.")
    own, other_own, between = np.asarray(values)
    if own == other_own == 0 < between:
        raise ValueError(
            "similarity must be larger for rows that are more alike, but this is a distance. "
            "Return its negative."
        )
    return similarity
