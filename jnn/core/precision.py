"""Matrix products in full precision, on every platform.

GPUs and TPUs round products to 10 bits or fewer unless told not to, which ruins a projection. A CPU
never rounds, but telling it so makes XLA's matrix-vector products up to 30 times as slow.
"""

from collections.abc import Callable
from typing import Any

import jax
from jax import lax

# Set while tracing what can only run on a CPU. It is part of the key of JAX's caches.
for_cpu: Any = jax.make_user_context(False)


def full() -> str:
    """The `precision` for a product."""
    return "default" if for_cpu.value else "highest"


def default_platform() -> str:
    """Where arrays that nobody has placed are computed."""
    chosen = jax.default_device.value  # pyright: ignore[reportFunctionMemberAccess]
    return getattr(chosen, "platform", chosen) or jax.default_backend()


def in_full_precision[T](function: Callable[[], T]) -> T:
    """`function()`, with all its products in full precision wherever it is lowered for."""

    def traced(cpu: bool) -> T:
        with for_cpu(cpu), jax.default_matmul_precision(full()):
            return function()

    if for_cpu.value or default_platform() != "cpu":
        return traced(for_cpu.value)
    return lax.platform_dependent(cpu=lambda: traced(True), default=lambda: traced(False))
