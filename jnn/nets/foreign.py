"""Any Equinox module, behind the interface of jnn's own networks."""

import inspect
from typing import Any, ClassVar

import equinox as eqx
import jax
from jaxtyping import Array, Float, PRNGKeyArray, PyTree

from jnn.core.activations import Activation, linear
from jnn.core.registry import built_in
from jnn.nets.weights import count_weights


@built_in("Constant")
class _Constant(eqx.Module):
    """A leaf that is not an array, such as a function, held where `jax.jit` does not look."""

    value: Any = eqx.field(static=True)


@built_in("Foreign")
class Foreign(eqx.Module):
    """A module that maps one row, or one sequence, to the net input of `output_activation`."""

    wrapped: Any
    output_activation: Activation = eqx.field(static=True)

    n_units: ClassVar[int] = 0  # They cannot be told from outside.

    def __init__(self, module: Any, output_activation: Activation = linear) -> None:
        self.wrapped = jax.tree.map(lambda x: x if eqx.is_array(x) else _Constant(x), module)
        self.output_activation = output_activation

    @property
    def module(self) -> Any:
        """The module as it was given."""
        return jax.tree.map(
            lambda leaf: leaf.value if isinstance(leaf, _Constant) else leaf,
            self.wrapped,
            is_leaf=lambda node: isinstance(node, _Constant),
        )

    @property
    def n_weights(self) -> int:
        """The floating-point numbers in the module's arrays."""
        return count_weights(self)

    @property
    def stochastic(self) -> bool:
        """Whether it has layers, such as dropout, that act differently in training."""
        return not eqx.tree_equal(
            *(eqx.filter(m, eqx.is_array, inverse=True) for m in self._modes())
        )

    def net(
        self, x: Float[Array, "rows *time inputs"], key: PRNGKeyArray | None = None
    ) -> Float[Array, "rows *time outputs"]:
        """The module's outputs: in training mode if there is a key, else in inference mode."""
        training, inference = self._modes()
        if key is None or "key" not in inspect.signature(training.__call__).parameters:
            net = jax.vmap(inference)(x)
        else:
            net = jax.vmap(lambda x, key: training(x, key=key))(x, jax.random.split(key, len(x)))
        return net[..., None] if net.ndim < x.ndim else net

    def batch(self, x: Float[Array, "rows *time inputs"]) -> Float[Array, "rows *time outputs"]:
        """The outputs for many rows or sequences."""
        return self.output_activation(self.net(x))

    def stream(self, x: Array, lengths: Array, state: PyTree = None) -> tuple[Array, None]:
        """The outputs for whole sequences. The module's state, if it has one, is out of reach."""
        return self.batch(x), None

    def _modes(self) -> tuple[Any, Any]:
        return self.module, eqx.nn.inference_mode(self.module)
