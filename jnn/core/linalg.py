"""The linear algebra of the hot loops."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float


class Matrix(NamedTuple):
    """A constant matrix kept in both layouts, for `vector @ matrix` inside a loop.

    XLA's CPU products slow down by half or more on a transposed operand, and the backward pass
    of every product needs one. No gradient flows to the matrix.
    """

    plain: Float[Array, "m n"]
    transposed: Float[Array, "n m"]

    @staticmethod
    def of(array: Float[Array, "m n"]) -> "Matrix":
        """Store `array` beside its transpose."""
        return Matrix(array, array.T)

    @property
    def T(self) -> "Matrix":  # noqa: N802
        """The transpose, at no cost."""
        return Matrix(self.transposed, self.plain)

    def gram(self, weight: Float[Array, " n"]) -> Float[Array, "m m"]:
        """The weighted inner products of the rows."""
        return (self.plain * weight[None, :]) @ self.transposed

    def __rmatmul__(self, vector: Float[Array, "... m"]) -> Float[Array, "... n"]:
        return _product(vector, self)


class Product(NamedTuple):
    """`first @ second`, not multiplied out: cheaper where it is wide and meets few vectors."""

    first: Matrix
    second: Matrix

    @property
    def T(self) -> "Product":  # noqa: N802
        """The transpose, at no cost."""
        return Product(self.second.T, self.first.T)

    def __rmatmul__(self, vector: Float[Array, "... m"]) -> Float[Array, "... n"]:
        return vector @ self.first @ self.second


def composed(square: Float[Array, "m m"], matrix: Matrix) -> Matrix | Product:
    """`square @ matrix`, in the form that is faster over a pool's epochs."""
    if len(square) <= 64:
        return Matrix.of(square @ matrix.plain)
    return Product(Matrix.of(square), matrix)


@jax.custom_vjp
def _product(vector: Float[Array, "... m"], matrix: Matrix) -> Float[Array, "... n"]:
    return vector @ matrix.plain


_product.defvjp(
    lambda vector, matrix: (vector @ matrix.plain, matrix.transposed),
    lambda transposed, cotangent: (cotangent @ transposed, None),
)


def whitening(gram: Float[Array, "n n"]) -> Float[Array, "n n"]:
    """The lower-triangular `T` with `T @ gram @ T.T` close to the identity; `T.T @ T` inverts.

    Rounding leaves the Gram matrix of nearly dependent features slightly indefinite, so its
    diagonal is raised by the least of a few relative amounts that lets it factor. An empty row
    and column become those of the identity.
    """
    identity = jnp.eye(len(gram), dtype=gram.dtype)
    diagonal = jnp.diagonal(gram)

    def attempt(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        shift, _ = carry
        raised = gram + identity * jnp.where(diagonal > 0, shift * diagonal, 1)[None, :]
        return 10 * shift, lax.linalg.cholesky(raised, symmetrize_input=False)

    _, factor = lax.while_loop(
        lambda carry: jnp.isnan(carry[1][-1, -1]) & (carry[0] < 1),
        attempt,
        (jnp.asarray(64 * jnp.finfo(gram.dtype).eps, gram.dtype), jnp.full_like(gram, jnp.nan)),
    )
    return lax.linalg.triangular_solve(factor, identity, left_side=True, lower=True)
