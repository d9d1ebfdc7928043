"""What each command loads and compiles, which is what its start costs."""

import json
import os
import subprocess
import sys

import jax
import numpy as np
import pandas as pd
import pytest

import jnn
from jnn.core.programs import compiled

SCRIPT = """
import atexit, json, runpy, sys
atexit.register(lambda: print(json.dumps(list(sys.modules))))
runpy.run_module("jnn.cli", run_name="__main__")
"""
TRACES = """
import atexit, jax, json, runpy
names = []
def listen(event, seconds, fun_name=""):
    if "backend_compile" in event or fun_name in ("load", "grow_on"):
        names.append(fun_name)
jax.monitoring.register_event_duration_secs_listener(listen)
atexit.register(lambda: print(json.dumps(names)))
runpy.run_module("jnn.cli", run_name="__main__")
"""
HEAVY = {"sklearn", "matplotlib", "scipy.stats", "scipy.optimize", "xlsxwriter"}
OTHER_MODELS = {"jnn.classic", "jnn.series", "jnn.workflow.sweeping"}


def python(folder, script, *arguments):
    cache = {"HOME": str(folder), "XDG_CACHE_HOME": str(folder)}
    environment = {k: v for k, v in os.environ.items() if "COMPILATION_CACHE" not in k} | cache
    environment["JAX_PLATFORMS"] = "cpu"
    command = [sys.executable, "-c", script, *map(str, arguments)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1]


def loaded_by(folder, *arguments):
    return set(json.loads(python(folder, SCRIPT, *arguments)))


@pytest.mark.parametrize("arguments", [["--help"], ["fit", "--help"]])
def test_help_loads_no_numerical_library(tmp_path, arguments):
    modules = loaded_by(tmp_path, *arguments)
    assert "jnn.cli.parser" in modules
    assert not modules & {"jax", "numpy", "pandas"}


def test_commands_load_only_what_they_use_and_compile_only_once(tmp_path, table):
    file, model = tmp_path / "t.csv", tmp_path / "model"
    pd.DataFrame(table[0]).add_prefix("x").assign(y=table[1]).to_csv(file, index=False)
    fit = ("fit", file, "--target", "y", "--out", model, "--members", 1, "--max-units", 0)
    modules = loaded_by(tmp_path, *fit)
    assert "jnn.studies.evaluation" in modules
    assert not modules & (HEAVY | OTHER_MODELS)
    first = jnn.load(model).network.output
    assert json.loads(python(tmp_path, TRACES, *fit)) == []
    assert np.array_equal(jnn.load(model).network.output, first)
    modules = loaded_by(tmp_path, "predict", model, file)
    assert "jnn.workflow.predicting" in modules
    assert not modules & (HEAVY | OTHER_MODELS | {"scipy.linalg", "jnn.workflow.growing"})


def test_a_forecast_that_shares_batches_between_cores_compiles_only_once(tmp_path):
    series = np.sin(np.arange(900) / 5) + np.random.default_rng(0).normal(0, 0.1, 900)
    pd.DataFrame({"y": series}).to_csv(tmp_path / "s.csv", index=False)
    command = ("forecast", tmp_path / "s.csv", "--out")
    assert json.loads(python(tmp_path, TRACES, *command, tmp_path / "first"))
    assert json.loads(python(tmp_path, TRACES, *command, tmp_path / "second")) == []
    first, second = (jnn.load(tmp_path / name).network.records for name in ("first", "second"))
    np.testing.assert_array_equal(first["validation_error"], second["validation_error"])


def test_a_new_process_finds_the_parts_that_a_file_needs(tmp_path):
    jnn.save(tmp_path / "model", jnn.classic.hopfield([[1, -1]]))
    script = "import sys, jnn; print(jnn.load(sys.argv[1]).weights.tolist())"
    assert python(tmp_path, script, tmp_path / "model") == "[[0.0, -1.0], [-1.0, 0.0]]"


def test_a_compiled_program_takes_jits_options_and_compiles_once(compiles):
    program = compiled(lambda x, power: x**power, static_argnames="power", donate_argnums=0)
    first, second = jax.device_put([np.float32([2, 3]), np.float32([4, 5])])
    assert program(first, power=2).tolist() == [4, 9]
    assert program(second, power=2).tolist() == [16, 25]
    assert first.is_deleted()
    assert len(compiles) == 1


def test_a_compiled_programs_long_sums_stay_exact():
    values = np.random.default_rng(0).random((2, 2_000_000), np.float32)
    total = compiled(lambda v: jax.numpy.where(v > 0, v * v, 0).sum(axis=1))(values)
    np.testing.assert_allclose(total, (values.astype(float) ** 2).sum(axis=1), rtol=1e-6)
