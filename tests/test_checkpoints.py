import math
import multiprocessing
import resource
import signal
import time
from functools import partial

import jax
import numpy as np
import optax
import pandas as pd
import pytest

import jnn
from jnn.runtime import checkpoint, pace
from jnn.storage import file
from jnn.workflow import grower, trainer
from tests.helpers import assert_same

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(-1, 1, (200, 3))
Y = np.sin(3 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.05 * RANDOM.normal(size=200)
NETWORK, SEQUENCES = jnn.MLP((3, 5, 1), key=0), (X.reshape(20, 10, 3), Y.reshape(20, 10))

LONG_RUNS = {
    "grow": partial(jnn.grow, X, Y, members=1, validation=None, max_units=56),
    "train": partial(jnn.train, NETWORK, X, Y, batch_size=32, epochs=80, patience=80),
}
RUNS = {
    "committee": partial(jnn.grow, X, Y, max_units=40),
    "pruned": partial(jnn.grow, X, Y, members=2, recipe=jnn.cascade.pruned(), max_units=6),
    "recurrent": partial(jnn.grow, *SEQUENCES, members=1, max_units=6),
    "lm": partial(jnn.train, NETWORK, X, Y, epochs=9),
    "keys in the state": partial(
        jnn.train, NETWORK, X, Y, solver=optax.noisy_sgd(0.1, key=0), epochs=9, patience=9
    ),
    "sweep": partial(jnn.sweep, X, Y, hidden=[4, 5], restarts=3, epochs=9),
}


def in_small_chunks(patch, after_each):
    def report(self, done, note):
        self.chunk = 1
        after_each(self)

    patch(checkpoint, "SECONDS", 0)
    patch(checkpoint, "SHARE", math.inf)
    patch(grower.Grower, "_first_chunk", lambda _: 1)
    patch(trainer.Trainer, "pace", lambda *_: pace.Pace(False, "epoch", 1, 1))
    patch(pace.Pace, "report", report)


def interrupted(run, path, chunks, unit=None):
    """Run until Ctrl-C, and count the chunks that it took."""
    seen = []

    def count(own):
        if unit in (None, own._unit):
            seen.append(own)
            if len(seen) == chunks:
                raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        in_small_chunks(patch.setattr, count)
        return run(checkpoint=path), len(seen)


def history(fit):
    return fit.history.drop(columns="seconds", errors="ignore")


@pytest.mark.parametrize("name", RUNS)
def test_a_resumed_run_equals_an_unbroken_one_and_repeats_no_work(name, tmp_path):
    run, path, unit = RUNS[name], tmp_path / "run", "run" if name == "sweep" else None
    unbroken, chunks = interrupted(run, None, 0, unit)
    assert interrupted(run, path, 2, unit)[0].status == "interrupted"
    for left in (chunks - 2, 0):
        resumed, taken = interrupted(run, path, 0, unit)
        assert (taken, resumed.status) == (left, unbroken.status)
        assert_same(resumed.model, unbroken.model)
        pd.testing.assert_frame_equal(history(resumed), history(unbroken), check_exact=True)
        assert resumed.validation_error == unbroken.validation_error


def test_an_experiment_resumes(tmp_path):
    run = partial(jnn.experiment, X, Y, {"epochs": [2, 9]}, model=NETWORK, seeds=3)
    with pytest.warns(UserWarning, match="interrupted after 2 of 6 runs"):
        assert set(interrupted(run, tmp_path / "run", 2, "run")[0].seeds) == {2}
    resumed, taken = interrupted(run, tmp_path / "run", 0, "run")
    assert taken == 4
    pd.testing.assert_frame_equal(resumed, run(), check_exact=True)
    with pytest.raises(ValueError, match="differs in grid"):
        jnn.experiment(X, Y, {"epochs": [2]}, model=NETWORK, seeds=3, checkpoint=tmp_path / "run")
    with pytest.raises(ValueError, match="differs in y"):
        run.func(X, -Y, run.args[2], **run.keywords, checkpoint=tmp_path / "run")


def victim(name, folder, going=None, dies_at_byte=None):
    """In a process of its own, compiled as users have it."""
    jax.config.update("jax_disable_most_optimizations", False)
    jax.config.update("jax_compilation_cache_dir", str(folder / "programs"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)

    def dawdle(_):
        if dies_at_byte is not None:
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (dies_at_byte, dies_at_byte))
        going.set()
        time.sleep(0.01)

    if going is None:
        jnn.save(folder / "unbroken", LONG_RUNS[name]())
    else:
        in_small_chunks(setattr, dawdle)
        jnn.save(folder / "resumed", LONG_RUNS[name](checkpoint=folder / "run"))


@pytest.mark.parametrize("name", LONG_RUNS)
def test_a_run_killed_ten_times_also_while_writing_ends_with_the_same_weights(name, tmp_path):
    context, random = multiprocessing.get_context("forkserver"), np.random.default_rng(0)
    context.set_forkserver_preload([__name__, "jnn.workflow.files"])

    def run(*arguments, kill_after=None):
        process = context.Process(target=victim, args=(name, tmp_path, *arguments))
        process.start()
        if kill_after is not None:
            assert arguments[0].wait(300)
            time.sleep(kill_after)
            process.kill()
        process.join(300)
        return process.exitcode

    assert run() == 0
    for _ in range(5):
        assert run(context.Event(), kill_after=random.uniform(0, 0.06)) == -signal.SIGKILL
        byte = int(random.integers(1, (tmp_path / "run").stat().st_size))
        assert run(context.Event(), byte) == -signal.SIGXFSZ
        assert [draft.stat().st_size for draft in tmp_path.glob(".jnn-*")] == [byte]
    assert run(context.Event()) == 0
    assert_same(*(jnn.load(tmp_path / end).model for end in ("resumed", "unbroken")))
    assert not list(tmp_path.glob(".jnn-*"))


def test_a_full_disk_leaves_the_last_checkpoint_whole(tmp_path, monkeypatch):
    run, path = RUNS["lm"], tmp_path / "run"
    interrupted(run, path, 2)
    before, opened = path.read_bytes(), file.Path.open

    def onto_a_full_disk(own, mode="r", *rest, **keywords):
        if mode != "xb":
            return opened(own, mode, *rest, **keywords)
        own.touch()
        return opened(file.Path("/dev/full"), "wb")

    with monkeypatch.context() as patch:
        patch.setattr(file.Path, "open", onto_a_full_disk)
        with pytest.raises(OSError, match=r"No space left.*the last one is whole.*run"):
            run(checkpoint=path)
    assert (path.read_bytes(), list(tmp_path.iterdir())) == (before, [path])
    assert_same(run(checkpoint=path).model, run().model)


def doubled(x, factor):
    return factor * jax.numpy.tanh(x)


OTHER_RUNS = {
    "x": {"x": X[::-1]},
    "y": {"y": 2 * Y},
    "sample_weight": {"sample_weight": 1 + np.arange(200) % 2},
    "key": {"key": 1},
    "validation": {"validation": 0.3},
    "scale": {"scale": "range"},
    "goal": {"goal": 0.1},
    "epochs": {"epochs": 3},
    "patience": {"patience": 2},
    "batch_size": {"batch_size": 8},
    "solver": {"solver": optax.adam(0.2)},
    "model": {"model": jnn.MLP((3, 5, 1), partial(doubled, factor=3), key=0)},
}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    def call():
        network = jnn.MLP((3, 5, 1), partial(doubled, factor=2), key=0)
        return {"model": network, "x": X, "y": Y, "solver": optax.adam(0.1), "epochs": 2}

    path = tmp_path_factory.mktemp("finished") / "run"
    jnn.train(**call(), checkpoint=path)
    jnn.train(**call(), checkpoint=path)  # Equal objects are as good as the same ones.
    return call() | {"checkpoint": path}


@pytest.mark.parametrize("name", OTHER_RUNS)
def test_another_run_is_refused_by_name(name, finished):
    before = finished["checkpoint"].read_bytes()
    with pytest.raises(ValueError, match=f"differs in {name}\\."):
        jnn.train(**finished | OTHER_RUNS[name])
    assert finished["checkpoint"].read_bytes() == before


def test_other_files_are_refused_and_kept(finished, tmp_path):
    with pytest.raises(ValueError, match="differs in function"):
        jnn.grow(X, Y, checkpoint=finished["checkpoint"])
    jnn.save(tmp_path / "model", RUNS["lm"]())
    (tmp_path / "table").write_text("a,b\n1,2\n")
    for name, cause in {"model": "holds a model", "table": "is not a jnn"}.items():
        before = (tmp_path / name).read_bytes()
        with pytest.raises(ValueError, match=cause):
            RUNS["lm"](checkpoint=tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        RUNS["lm"](checkpoint=tmp_path / "none" / "run")
    with pytest.raises(ValueError, match="checkpoint must be the path"):
        RUNS["lm"](checkpoint=True)


def test_another_recipe_is_refused(tmp_path):
    interrupted(RUNS["committee"], tmp_path / "run", 1)
    for name, value in {
        "recipe": jnn.cascade.default(ridge=9),
        "members": 4,
        "max_units": 9,
    }.items():
        with pytest.raises(ValueError, match=f"differs in {name}"):
            RUNS["committee"](checkpoint=tmp_path / "run", **{name: value})
