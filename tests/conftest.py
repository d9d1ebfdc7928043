import gc
import os

import jax
import numpy as np
import pytest
from hypothesis import settings

from jnn.core import programs

# The suite's time goes to compiling, not to running what was compiled.
FLAGS = (
    "--xla_cpu_parallel_codegen_split_count=1 --xla_llvm_disable_expensive_passes=true "
    f"--xla_disable_hlo_passes={programs.NEEDLESS_PASSES}"
)
for name, value in {"disable_most_optimizations": True, "traceback_in_locations_limit": 0}.items():
    jax.config.update(f"jax_{name}", value)
    os.environ[f"JAX_{name.upper()}"] = str(value)  # For subprocesses.
os.environ.setdefault("XLA_FLAGS", FLAGS)
jax.config.update("jax_numpy_rank_promotion", "raise")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_collection_finish():
    # Tracing makes so many objects that the collector would keep walking every imported module.
    gc.freeze()
    gc.set_threshold(100_000)


@pytest.fixture(autouse=True, scope="session")
def programs_are_compiled_once(tmp_path_factory):
    """Modules and workers share them, in a folder of this run's own."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "programs"
    jax.config.update("jax_compilation_cache_dir", str(folder))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.02)


@pytest.fixture(autouse=True, scope="module")
def few_compiled_programs():
    """Clear them between modules, so that it never happens while a test counts compilations."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(programs, "MOST_MAPS", 12_000)
        patch.setattr(programs, "_next_check", 0.0)
        programs.make_room()


@pytest.fixture
def compiles():
    """The names of the functions that compile during a test."""
    names = []

    def listen(event, duration, **details):
        if event == "/jax/core/compile/backend_compile_duration":
            names.append(details.get("fun_name"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield names
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.fixture(scope="session")
def table():
    """A smooth, slightly noisy regression: 200 training rows, and 500 to test on."""
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, (700, 3))
    y = np.sin(3 * x[:, 0]) + x[:, 1] * x[:, 2]
    return x[:200], y[:200] + 0.05 * random.normal(size=200), x[200:], y[200:]
