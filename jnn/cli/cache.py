"""Keeping compiled programs between runs of the command line."""

import os

import jax
import platformdirs


def keep_compiled_programs() -> None:
    """Turn on JAX's compilation cache, but only in a directory that is private to the user.

    Whoever can write to the cache can run their code in this process. JAX's own
    `JAX_COMPILATION_CACHE_DIR` and `JAX_ENABLE_COMPILATION_CACHE` take precedence.
    """
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    directory = platformdirs.user_cache_path("jnn")
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        status = directory.stat()
    except OSError:  # A read-only home only costs time.
        return
    if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o077):
        return
    jax.config.update("jax_compilation_cache_dir", str(directory))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
