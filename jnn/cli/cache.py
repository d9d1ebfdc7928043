"""The folder in which the command line keeps compiled programs between runs."""

import contextlib
import functools
import os
from pathlib import Path

import jax
import platformdirs

from jnn.cli.executables import KeptProgram
from jnn.core import programs

MOST_BYTES = 2**28  # About a hundred different fits.


def keep_compiled_programs() -> None:
    """Keep programs on disk, but only in a folder that is private to the user.

    Whoever can write to the cache can run their code in this process. JAX's own
    `JAX_COMPILATION_CACHE_DIR` and `JAX_ENABLE_COMPILATION_CACHE` take precedence.
    """
    enabled = jax.config.values["jax_enable_compilation_cache"]
    if "JAX_COMPILATION_CACHE_DIR" in os.environ or not enabled:
        return
    folder = platformdirs.user_cache_path("jnn")
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = folder.stat()
    except OSError:  # A read-only home only costs time.
        return
    if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o077):
        return
    trim(folder, MOST_BYTES)
    if [device.platform for device in jax.devices()] == ["cpu"]:
        programs.build = functools.partial(KeptProgram, folder)
    else:
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


def trim(folder: Path, most_bytes: int) -> None:
    """Delete the oldest files that do not fit."""
    with contextlib.suppress(OSError):  # Another process may be doing the same.
        files = {path: path.stat() for path in folder.iterdir() if path.is_file()}
        for path in sorted(files, key=lambda path: files[path].st_mtime, reverse=True):
            most_bytes -= files[path].st_size
            if most_bytes < 0:
                path.unlink()
