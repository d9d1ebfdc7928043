"""Compiling a sequential kernel to a single CPU function."""

from collections.abc import Callable, Hashable
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental.xla_metadata import set_xla_metadata

from jnn.core.precision import for_cpu

_OPTIONS = {
    # Calls into this library cannot be part of the function.
    "xla_cpu_experimental_ynn_fusion_type": "",
    # Level 3 unrolls a row of up to about 40 inputs before it is vectorised, at half the speed.
    "xla_backend_optimization_level": 2,
}


class OneLoop:
    """`jit` for `kernel(static, *arrays)`, where `static` is hashable.

    XLA dispatches each operation of a loop singly, which takes longer than a rule's arithmetic,
    unless the loop touches few bytes. With `fuse`, this asks for one function whatever the size.
    The request is not a stable interface of XLA, so a kernel that it refuses gets a plain `jit`.
    """

    def __init__(self, kernel: Callable[..., Any]) -> None:
        self._plain = jax.jit(kernel, static_argnums=0)
        self._fused = jax.jit(self._marked, static_argnums=0, compiler_options=_OPTIONS)
        self.refused: set[Hashable] = set()

    def _marked(self, static: Hashable, *arrays: Any) -> Any:
        @jax.jit
        def whole(*arrays: Any) -> tuple[Any, jax.Array]:
            # XLA aborts the process if it simplifies away every use of one of this function's
            # arguments, as with the conscience of a single unit. So an entry of each is returned.
            used = [jnp.ravel(leaf)[:1].astype(float) for leaf in jax.tree.leaves(arrays)]
            return self._plain(static, *arrays), jnp.concatenate(used)

        return set_xla_metadata(whole(*arrays), xla_cpu_small_call="true", inlineable="false")

    def __call__(self, static: Hashable, *arrays: Any, fuse: bool) -> Any:
        if fuse and static not in self.refused and for_cpu.value:
            try:
                return self._fused(static, *arrays)[0]
            except jax.errors.JaxRuntimeError:
                self.refused.add(static)
        return self._plain(static, *arrays)
