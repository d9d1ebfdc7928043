"""The linear algebra of the hot loops."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jnn.core.blocks import over_blocks
from jnn.core.precision import for_cpu, full

# Past this many numbers, a second layout gains little and doubles the memory.
BOTH_LAYOUTS = 2**23
STREAMED = 2**18  # From here on, a matrix is read from beyond the cache for each product.
# For a few vectors and a matrix this small, XLA's own loops beat a call to its library.
TINY, FEW_VECTORS = 2**13, 8


class Matrix(NamedTuple):
    """A constant matrix for `vector @ matrix` inside a loop, in both layouts unless it is large.

    XLA's CPU products slow down by half or more on a small transposed operand, and the backward
    pass of every product needs one. No gradient flows to the matrix.
    """

    plain: Float[Array, "m n"] | None
    transposed: Float[Array, "n m"] | None

    @staticmethod
    def of(array: Float[Array, "m n"]) -> "Matrix":
        """Store `array` beside its transpose."""
        return Matrix(array, array.T if array.size <= BOTH_LAYOUTS else None)

    @property
    def array(self) -> Float[Array, "m n"]:
        """The matrix itself."""
        return self.T.array.T if self.plain is None else self.plain

    @property
    def T(self) -> "Matrix":  # noqa: N802
        """The transpose, at no cost."""
        return Matrix(self.transposed, self.plain)

    def gram(self, weight: Float[Array, " n"]) -> Float[Array, "m m"]:
        """The weighted inner products of the rows."""
        if self.transposed is not None:
            return jnp.matmul(self.array * weight[None, :], self.transposed, precision=full())
        return over_blocks(
            lambda block: jnp.matmul(block[0] * block[1], block[0].T, precision=full()),
            (self.array, weight[None, :]),
            len(self.array),
            axis=1,
            least=2048,
        )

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
    if len(square) <= 64 and matrix.array.size <= BOTH_LAYOUTS:
        return Matrix.of(square @ matrix.array)
    return Product(Matrix.of(square), matrix)


def _times(vector: Float[Array, "... m"], matrix: Matrix) -> Float[Array, "... n"]:
    plain, transposed = matrix
    if for_cpu.value and plain is not None and transposed is not None:
        few = vector.ndim == 1 or (vector.ndim == 2 and len(vector) <= FEW_VECTORS)
        if few and plain.size <= TINY and min(plain.shape) > 1:
            return _singly(vector, matrix)
    if transposed is None or (plain is not None and transposed.size < STREAMED):
        return vector @ matrix.array
    # XLA repacks a product's second operand, so a large one goes first. Fusing the transpose of
    # the result into the product would take several times as long.
    return lax.optimization_barrier(jnp.inner(transposed, vector)).T


def _one_by_one(vector: Float[Array, "*few m"], matrix: Matrix) -> Float[Array, "*few n"]:
    if vector.ndim > 1:
        return lax.map(lambda one: _one_by_one(one, matrix), vector)
    rows, columns = matrix.array.shape  # The innermost loop runs along the longer side.
    return matrix.T.array @ vector if rows > columns else vector @ matrix.array


_batchable = jax.custom_batching.custom_vmap(_one_by_one)
# Autodiff cannot pass through a custom `vmap`, and a user's search may take second derivatives.
_singly = jax.custom_jvp(lambda vector, matrix: _batchable(vector, matrix))
_singly.defjvps(lambda tangent, _, vector, matrix: tangent @ matrix.array, None)


@_batchable.def_vmap
def _batched(size: int, batched: Any, vector: Array, matrix: Matrix) -> tuple[Array, bool]:
    """A pool's scores are written for one candidate, so only here is their number known."""
    if not any(batched[1]) and size <= FEW_VECTORS:
        return _times(vector, matrix), True
    axes = jax.tree.map(lambda mapped: 0 if mapped else None, batched)
    return jax.vmap(lambda vector, matrix: vector @ matrix.array, tuple(axes))(vector, matrix), True


_product = jax.custom_vjp(_times)
_product.defvjp(
    lambda vector, matrix: (_times(vector, matrix), matrix.T),
    lambda transposed, cotangent: (_times(cotangent, transposed), None),
)


def diagonal(matrix: Float[Array, "n n"]) -> Float[Array, " n"]:
    """`jnp.diagonal` as a slice, which XLA fuses into its user. A gather is compiled by itself."""
    return matrix.ravel()[:: len(matrix) + 1]


def put(array: Array, index: Int[Array, ""], entry: Any) -> Array:
    """`array.at[index].set(entry)` for an index known to be in range: one kernel, not three."""
    entry = jnp.asarray(entry, array.dtype)
    return lax.dynamic_update_index_in_dim(array, entry, index, 0, allow_negative_indices=False)


def solved(matrix: Float[Array, "n n"], right: Float[Array, "n m"]) -> Float[Array, "n m"]:
    """Solve a small positive definite system. It needs no pivoting, so the loop is one kernel."""

    def eliminate(k: Array, rows: Array) -> Array:
        pivot = rows[k] / rows[k, k]
        return put(rows - jnp.outer(rows[:, k], pivot), k, pivot)

    return lax.fori_loop(0, len(matrix), eliminate, jnp.hstack([matrix, right]))[:, len(matrix) :]


def whitening(gram: Float[Array, "n n"]) -> Float[Array, "n n"]:
    """The lower-triangular `T` with `T @ gram @ T.T` close to the identity; `T.T @ T` inverts.

    Rounding leaves the Gram matrix of nearly dependent features slightly indefinite, so its
    diagonal is raised by the least of a few relative amounts that lets it factor. An empty row
    and column become those of the identity.
    """
    identity = jnp.eye(len(gram), dtype=gram.dtype)
    sizes = diagonal(gram)

    def attempt(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        shift, _ = carry
        raised = gram + identity * jnp.where(sizes > 0, shift * sizes, 1)[None, :]
        return 10 * shift, lax.linalg.cholesky(raised, symmetrize_input=False)

    _, factor = lax.while_loop(
        lambda carry: jnp.isnan(carry[1][-1, -1]) & (carry[0] < 1),
        attempt,
        (jnp.asarray(64 * jnp.finfo(gram.dtype).eps, gram.dtype), jnp.full_like(gram, jnp.nan)),
    )
    return lax.linalg.triangular_solve(factor, identity, left_side=True, lower=True)
