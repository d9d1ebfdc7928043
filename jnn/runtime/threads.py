"""Using all of a CPU's cores. A compiled function releases the GIL, so threads suffice."""

import functools
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
from threadpoolctl import ThreadpoolController

from jnn.runtime.devices import core_count

_THREAD_NAME = "jnn-core"


@functools.cache
def _threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(core_count(), _THREAD_NAME)


def cores_are_taken() -> bool:
    """Whether this is one of the jobs of `in_parallel`."""
    return threading.current_thread().name.startswith(_THREAD_NAME)


def in_parallel[T](function: Callable[..., T], *arguments: Iterable[Any]) -> Iterator[T]:
    """Like `map`, on all cores. Jobs not yet started are dropped if the caller stops reading."""
    if cores_are_taken():
        return map(function, *arguments)
    # JAX keeps these two settings for each thread.
    x64, device = jax.config.read("jax_enable_x64"), jax.default_device.value  # pyright: ignore

    def run(*job: Any) -> T:
        with jax.enable_x64(x64), jax.default_device(device):
            return function(*job)

    return _threads().map(run, *arguments)


class _SerialBlas:
    """Holds BLAS to one thread while any fit runs.

    After each product on the host, its idle threads would spin and take a core from the kernels.
    """

    def __init__(self) -> None:
        self._lock, self._fits = threading.Lock(), 0
        self._limits: Any = None

    @functools.cached_property
    def _controller(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            if not self._fits:
                self._limits = self._controller.limit(limits=1)
            self._fits += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._fits -= 1
            if not self._fits:
                self._limits.restore_original_limits()


serial_blas = _SerialBlas()
