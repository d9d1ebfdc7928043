"""The devices at hand, and what the processes that own them must agree on."""

import functools
import os
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh

from jnn.core.precision import default_platform

AXIS = "devices"


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def devices() -> list[Any]:
    """The device that `jax.default_device` names, or else all, in every process."""
    chosen = jax.default_device.value  # pyright: ignore[reportFunctionMemberAccess]
    return jax.devices(chosen) if isinstance(chosen, str | None) else [chosen]


def on_one_cpu() -> bool:
    """Whether threads, rather than devices or `vmap`, are the way to run jobs side by side."""
    return len(devices()) == 1 and not has_accelerator()


def has_accelerator() -> bool:
    """Whether the devices are GPUs or TPUs."""
    return default_platform() != "cpu"


def mesh() -> Mesh:
    """The devices, along one axis."""
    return Mesh(devices(), (AXIS,))


@functools.cache
def two_cores() -> Mesh | None:
    """Two devices of a second CPU client: JAX fixes the first one's number when it starts."""
    try:  # jaxlib does not promise this function, and one core gives the same results.
        from jaxlib.xla_client import make_cpu_client

        return Mesh(make_cpu_client(num_devices=2).devices(), (AXIS,))
    except (ImportError, TypeError):
        return None


def leads() -> bool:
    """Whether this is the process that writes files and shows progress."""
    return devices()[0].process_index == jax.process_index()


def agreed(number: int) -> int:
    """The leading process's `number`. Clocks differ, and all must take the same steps."""
    if devices()[0].process_index == devices()[-1].process_index:
        return number
    from jax.experimental import multihost_utils

    return int(multihost_utils.broadcast_one_to_all(np.int32(number), leads()))
