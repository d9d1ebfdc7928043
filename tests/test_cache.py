"""The programs that the command line keeps on disk. Each `KeptProgram` stands for a new process."""

import os

import jax
import numpy as np
import pytest
from jax.experimental.compilation_cache.compilation_cache import reset_cache

import jnn
from jnn.cli import cache, executables
from jnn.cli.executables import KeptProgram
from jnn.core import programs
from jnn.core.activations import relu, tanh

pytestmark = pytest.mark.skipif(
    [device.platform for device in jax.devices()] != ["cpu"], reason="It is for one CPU device."
)

X = np.float32([-1, 2])


@pytest.fixture(autouse=True)
def without_jaxs_cache():
    folder = jax.config.values["jax_compilation_cache_dir"]
    jax.config.update("jax_compilation_cache_dir", None)
    reset_cache()
    yield
    jax.config.update("jax_compilation_cache_dir", folder)
    reset_cache()


def layer(transfer):
    return jnn.classic.Layer(np.eye(2), None, transfer)


def outputs(folder, transfer, x=X):
    return KeptProgram(folder, jnn.classic.Layer.__call__)(layer(transfer), x).tolist()


def test_a_kept_program_returns_modules_as_they_were(tmp_path, compiles):
    first, second = (
        KeptProgram(tmp_path, jnn.classic.hebb_step)(layer("relu"), X, X) for _ in range(2)
    )
    assert len(compiles) == 1
    assert jax.tree.structure(second) == jax.tree.structure(first)
    assert second.weights.tolist() == (np.eye(2) + np.outer(X, X)).tolist()


def test_a_kept_programs_results_have_ordinary_types_and_can_be_differentiated(tmp_path):
    for _ in range(2):
        result = KeptProgram(tmp_path, relu)(X)
        assert jax.typeof(result) == jax.typeof(X)
        assert jax.jit(jax.grad(lambda x: x @ x))(result).tolist() == [0, 4]


def test_other_functions_structures_types_and_static_values_get_other_programs(tmp_path):
    assert KeptProgram(tmp_path, relu)(X).tolist() == [0, 2]
    assert KeptProgram(tmp_path, relu)(X[:1]).tolist() == [0]
    assert KeptProgram(tmp_path, relu)(X.astype(np.int32)).dtype == np.int32
    np.testing.assert_allclose(KeptProgram(tmp_path, tanh)(X), np.tanh(X), rtol=1e-6)
    assert (outputs(tmp_path, "relu"), outputs(tmp_path, "hardlims")) == ([0, 2], [-1, 1])
    for power in (2, 3):
        assert KeptProgram(tmp_path, pow, static_argnums=1)(X, power).tolist() == list(X**power)
    assert len(list(tmp_path.iterdir())) == 8


def test_a_change_of_source_or_of_settings_gets_a_new_program(tmp_path, monkeypatch):
    source, folder = tmp_path / "source" / "part.py", tmp_path / "cache"
    source.parent.mkdir()
    folder.mkdir()
    monkeypatch.setattr(jnn, "__file__", str(source))
    monkeypatch.setattr(executables, "_installation", executables._installation.__wrapped__)

    def programs_with(text):
        source.write_text(text)
        KeptProgram(folder, relu)(X)
        return len(list(folder.iterdir()))

    assert [programs_with(text) for text in ("a = 1", "a = 1", "a = 2")] == [1, 1, 2]
    with jax.default_matmul_precision("bfloat16"):
        assert programs_with("a = 2") == 3
    monkeypatch.setattr(executables, "_processor", lambda: ["another"])
    assert programs_with("a = 2") == 4


def doubled(net):
    return 2 * net


def test_a_users_code_is_run_but_not_kept(tmp_path):
    assert outputs(tmp_path, doubled) == KeptProgram(tmp_path, doubled)(X).tolist() == [-2, 4]
    assert outputs(tmp_path, lambda net: -net) == [1, -2]
    assert not list(tmp_path.iterdir())


def test_nothing_is_kept_that_may_have_come_from_jaxs_cache(tmp_path):
    jax.config.update("jax_compilation_cache_dir", str(tmp_path / "jax"))
    assert outputs(tmp_path, "relu") == [0, 2]
    assert not list(tmp_path.glob("*.program"))


def test_a_damaged_file_or_a_lost_folder_only_costs_time(tmp_path):
    outputs(tmp_path, "relu")
    (file,) = tmp_path.iterdir()
    cut = file.read_bytes()[:-9]
    file.write_bytes(cut)
    assert outputs(tmp_path, "relu") == outputs(tmp_path / "absent", "relu") == [0, 2]
    assert file.read_bytes() != cut


def test_the_oldest_files_make_room(tmp_path):
    for name, time in {"a": 2, "b": 1, "c": 3}.items():
        (tmp_path / name).write_bytes(bytes(10))
        os.utime(tmp_path / name, (time, time))
    cache.trim(tmp_path, 25)
    assert {file.name for file in tmp_path.iterdir()} == {"a", "c"}


@pytest.mark.parametrize(("mode", "used"), [(0o700, True), (0o777, False)])
def test_the_folder_must_be_private(tmp_path, monkeypatch, mode, used):
    tmp_path.chmod(mode)
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR", raising=False)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path)
    monkeypatch.setattr(programs, "build", jax.jit)
    cache.keep_compiled_programs()
    assert programs.compiled(relu)(X).tolist() == [0, 2]
    assert any(tmp_path.iterdir()) == used
