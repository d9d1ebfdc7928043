"""Programs that a later process runs without tracing them again, which JAX's own cache needs."""

import contextlib
import copyreg
import functools
import hashlib
import io
import os
import pickle
import platform
import sys
import threading
import zlib
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path
from types import FunctionType
from typing import Any

import jax
import numpy as np
from jax.experimental.serialize_executable import deserialize_and_load, serialize

import jnn
from jnn.core.programs import Program
from jnn.storage.file import write_atomically

_LIBRARIES = ("equinox", "jax", "jaxlib", "jaxtyping", "numpy", "optax")
_VERSIONED = {"jnn", *_LIBRARIES, *sys.stdlib_module_names}
_UNKEEPABLE = (pickle.PicklingError, AttributeError, TypeError, ValueError)
_TRACING = threading.Lock()  # Tracing holds the GIL. In turns, one compiles while the next traces.


class KeptProgram:
    """`jax.jit`, with a file in `folder` for each kind of argument that it has met.

    It is for a CPU, with JAX's own cache off: XLA writes a program that it loaded from
    there without its machine code. Code that is not jnn's or its libraries' is never kept, since
    a change to it would go unnoticed.
    """

    def __init__(self, folder: Path, function: Program, **options: Any) -> None:
        self._folder, self._source = folder, (function, options)
        self._jitted = jax.jit(function, **options)
        self._static = np.atleast_1d(options.get("static_argnums", ())).tolist()
        self._keeps = "static_argnames" not in options
        self._loaded: dict[Any, Program | None] = {}
        self._locks: dict[Any, threading.Lock] = defaultdict(threading.Lock)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run the function."""
        traced = [arg for place, arg in enumerate(args) if place not in self._static]
        leaves, structure = jax.tree.flatten(traced)
        nested = any(isinstance(leaf, jax.core.Tracer) for leaf in leaves)  # pyright: ignore
        if self._keeps and not kwargs and not nested:
            types = [(t.shape, str(t.dtype), t.weak_type) for t in map(jax.typeof, leaves)]
            kind = (structure, *types, *(args[place] for place in self._static))
            with self._locks[kind]:
                if kind not in self._loaded:
                    self._loaded[kind] = self._executable(kind, args)
            if (executable := self._loaded[kind]) is not None:
                return executable(*traced)
        return self._jitted(*args, **kwargs)

    def _executable(self, kind: Any, args: tuple[Any, ...]) -> Program | None:
        if jax.config.values["jax_compilation_cache_dir"]:
            return None
        try:
            path = self._folder / f"{_digest((self._source, kind, _setting()))}.program"
        except _UNKEEPABLE:
            return None
        with contextlib.suppress(OSError, zlib.error):  # Missing, or damaged.
            return _read(path, _devices(args))
        with _TRACING:
            lowered = self._jitted.lower(*args)
        executable = lowered.compile()
        with contextlib.suppress(OSError, *_UNKEEPABLE):  # A full disk only costs time.
            write_atomically(path, zlib.compress(_pickled(_serialized(executable)), 1))
        return executable


def _serialized(executable: Any) -> Any:
    # JAX knows this marker by its identity. With a copy of it in their types, a loaded program's
    # results would break the next gradient that is traced.
    copyreg.pickle(type(jax.typeof(0.0).layout), lambda _: "AutoLayout")
    return serialize(executable)


def _devices(args: tuple[Any, ...]) -> list[Any]:
    """The default device, or the two cores that share an RNN's batches."""
    placed = (leaf.devices() for leaf in jax.tree.leaves(args) if isinstance(leaf, jax.Array))
    return sorted(max(placed, key=len, default=jax.devices()), key=lambda device: device.id)


def _read(path: Path, devices: list[Any]) -> Program:
    content = zlib.decompress(path.read_bytes())
    path.touch()
    if b"lapack_" in content:  # JAX links LAPACK only when it lowers a call to it.
        jax.jit(jax.lax.linalg.cholesky).lower(np.eye(2, dtype=np.float32))
    program, arguments, results = pickle.loads(content)
    return deserialize_and_load(program, arguments, results, devices[0].client, devices)


class _Pickler(pickle.Pickler):
    """Pickle names functions and classes, so it may only meet those whose code `_setting` fixes."""

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, jax.Device):  # Only ever part of a digest.
            return int, (obj.id,)
        home = getattr(obj, "__module__", None) or type(obj).__module__
        if home.partition(".")[0] not in _VERSIONED:
            raise pickle.PicklingError(f"The code of {home} may change.")
        names = vars(sys.modules[home])
        if isinstance(obj, FunctionType):
            decorated = names.get(obj.__qualname__)
            wraps = getattr(decorated, "__wrapped__", None) is obj
            return (getattr, (decorated, "__wrapped__")) if wraps else NotImplemented
        if isinstance(obj, type):
            return NotImplemented
        # Equinox puts a marker in tree structures, and knows it by its identity.
        return next((name for name, value in names.items() if value is obj), NotImplemented)


def _pickled(value: Any) -> bytes:
    pickler = _Pickler(file := io.BytesIO())
    pickler.fast = True  # Equal values are then written alike, whether or not they are shared.
    pickler.dump(value)
    return file.getvalue()


def _digest(value: Any) -> str:
    return hashlib.sha256(_pickled(value)).hexdigest()


def _setting() -> tuple[Any, ...]:
    """All that decides a program, besides its function and arguments."""
    return _installation(), repr(sorted(jax.config.values.items())), os.environ.get("XLA_FLAGS")


@functools.cache
def _installation() -> str:
    sources = [path.read_bytes() for path in sorted(Path(jnn.__file__).parent.rglob("*.py"))]
    return _digest((sources, sys.version, list(map(version, _LIBRARIES)), _processor()))


def _processor() -> list[str]:
    """Machines that share a home folder may not run each other's instructions."""
    listing = Path("/proc/cpuinfo")
    lines = listing.read_text().splitlines() if listing.exists() else []
    features = [line for line in lines if line.startswith(("flags", "Features", "model name"))]
    return [platform.machine(), *(features or [platform.node()])]
