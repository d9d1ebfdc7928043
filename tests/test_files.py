"""Saving and loading."""

import dataclasses
import os
import subprocess
import sys

import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

import jnn
from jnn.core.registry import REGISTERED
from jnn.datasets import parity
from jnn.storage import file
from tests.helpers import assert_same, solve

X, Y = parity(2)


@pytest.fixture(scope="module")
def fit():
    return solve(pd.DataFrame(X, columns=["α", "b"]), pd.Series(["even", "ödd"])[Y])


@pytest.fixture(scope="module")
def saved(fit, tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "model.jnn"
    jnn.save(path, fit)
    return path


def test_a_fit_comes_back_whole(fit, saved):
    loaded = jnn.load(saved)
    assert loaded.method == fit.method
    assert (loaded.status, loaded.split) == (fit.status, fit.split)
    assert_same((loaded.model, loaded.encoding), (fit.model, fit.encoding))
    pd.testing.assert_frame_equal(loaded.history, fit.history)
    assert_same(loaded.predict(X), fit.predict(X))
    assert jnn.grow(X, fit.predict(X), start=loaded).status == "goal"


def test_a_committee_predicts_identically_in_a_new_process(table, tmp_path):
    x, y, _, _ = table
    fit = jnn.grow(x, y, members=3, max_units=4)
    jnn.save(tmp_path / "model", fit)
    np.save(tmp_path / "x", x)
    script = "import jnn, numpy as n; n.save('y', jnn.load('model').predict(n.load('x.npy')))"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    np.testing.assert_array_equal(np.load(tmp_path / "y.npy"), fit.predict(x))


@given(st.floats(0, 1, exclude_max=True), st.booleans())
def test_a_cut_or_damaged_file_is_refused(saved, share, cut):
    content = bytearray(saved.read_bytes().rstrip(b" "))
    at = int(share * len(content))
    content[at:] = b"" if cut else bytes([content[at] ^ 0x10]) + content[at + 1 :]
    saved.with_name("bad").write_bytes(content)
    with pytest.raises(ValueError, match="bad"):
        jnn.load(saved.with_name("bad"))


def test_foreign_and_newer_files_are_refused(fit, tmp_path, monkeypatch):
    path = tmp_path / "file"
    path.write_text("a,b\n1,2\n")
    with pytest.raises(ValueError, match="not a jnn model file"):
        jnn.load(path)
    safetensors.numpy.save_file({"weights": np.ones(2)}, path)
    with pytest.raises(ValueError, match="not a jnn model file"):
        jnn.load(path)
    with monkeypatch.context() as patch:
        patch.setattr(file, "VERSION", file.VERSION + 1)
        jnn.save(path, fit)
    with pytest.raises(ValueError, match="newer jnn"):
        jnn.load(path)
    with pytest.raises(FileNotFoundError):
        jnn.load(tmp_path / "absent")


def test_a_failed_write_leaves_the_old_file_and_no_litter(fit, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError("No space left on device")

    (tmp_path / "model").write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        jnn.save(tmp_path / "model", fit)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_saving_keeps_a_private_files_mode_and_follows_a_link(fit, tmp_path):
    (tmp_path / "model").touch(0o600)
    (tmp_path / "link").symlink_to("model")
    jnn.save(tmp_path / "link", fit)
    assert (tmp_path / "model").stat().st_mode & 0o777 == 0o600
    assert jnn.load(tmp_path / "model").n_units == fit.n_units


def test_a_users_activation_needs_a_name(tmp_path):
    def bump(net):
        return 1 / (1 + jnp.square(net))

    path, fit = tmp_path / "model", solve(X, Y, recipe=jnn.cascade.default(bump))
    with pytest.raises(ValueError, match=r"bump could not be loaded again"):
        jnn.save(path, fit)
    assert not path.exists()
    jnn.save(path, fit, custom={"bump": bump})
    with pytest.raises(ValueError, match="needs a part named 'bump'"):
        jnn.load(path)
    assert_same(jnn.load(path, custom={"bump": bump}).predict_proba(X), fit.predict_proba(X))
    jnn.register("bump", bump)
    assert jnn.load(path).method == jnn.cascade.default("bump")
    del REGISTERED["bump"]
    with pytest.raises(ValueError, match="built-in"):
        jnn.register("tanh", bump)


def test_a_recipe_with_a_raw_optimiser_is_left_out(fit, tmp_path):
    recipe = fit.method.replace(search=jnn.optim.Gradient(optax.adam(0.1)))
    jnn.save(tmp_path / "model", dataclasses.replace(fit, method=recipe))
    loaded = jnn.load(tmp_path / "model")
    assert_same(loaded.predict(X), fit.predict(X))
    with pytest.raises(ValueError, match="Pass recipe="):
        jnn.grow(X, fit.predict(X), start=loaded)
