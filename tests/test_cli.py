"""The command line. Most fits are small and of one shape, since compiling is what takes time."""

import contextlib
import dataclasses
import io
import json
import runpy
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import jnn
from jnn.cli import build_parser, main
from jnn.cli.fitters import choose_fitter
from jnn.cli.output import as_csv
from jnn.cli.steps import even_steps
from jnn.runtime.checkpoint import Checkpoint
from jnn.runtime.pace import Pace
from jnn.workflow import memory
from tests.helpers import rmse

SMALL = "--members 1 --max-units 8"


def run(command):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        return main(shlex.split(command)), out.getvalue(), err.getvalue()


def succeeds(command):
    code, out, err = run(command)
    assert code == 0, err
    return out, err


def csv_of(command, **options):
    return pd.read_csv(io.StringIO(succeeds(command)[0]), **options)


def json_of(command):
    return json.loads(succeeds(f"{command} --json")[0])


def fails(command):
    code, out, err = run(command)
    assert (code, out) == (1, "")
    return err.splitlines()[-1]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, table):
    monkeypatch.chdir(tmp_path)
    x, y, x_test, y_test = table
    pd.DataFrame(x, columns=list("abc")).assign(y=y).to_csv("old.csv", index=False)
    new = pd.DataFrame(x_test, columns=["A ", "b", "C"]).assign(y=y_test, id="=5 kg")
    new.iloc[:, ::-1].to_csv("new.csv", index=False, sep=";", decimal=",")


def test_fit_predict_evaluate_and_inspect(table):
    x, y, x_test, y_test = table
    out, err = succeeds(f"fit old.csv --target Y --out model --seed 3 {SMALL}")
    assert out == ""
    assert "Read 200 rows and 4 columns" in err
    assert "for a linear model. The network's is" in err.splitlines()[-1]
    direct = jnn.grow(x, y, key=3, members=1, max_units=8)
    found = csv_of("predict model new.csv --interval 0.8 --keep id")
    assert list(found) == ["id", "prediction", "lower", "upper"]
    assert set(found["id"]) == {"'=5 kg"}
    np.testing.assert_allclose(found["prediction"], direct.predict(x_test), atol=1e-6)
    np.testing.assert_allclose(found["upper"], direct.predict_interval(x_test, 0.8)[1], atol=1e-6)
    np.testing.assert_allclose(found["prediction"], jnn.load("model").predict(x_test), rtol=1e-12)
    (scores,) = json_of("evaluate model new.csv")["scores"]
    assert scores["rmse"] == pytest.approx(rmse(found["prediction"], y_test))
    assert "validation" in succeeds("evaluate model old.csv")[0]
    assert json_of("inspect model")["units"] == direct.n_units
    assert "inputs: a, b, c" in succeeds("inspect model")[0]
    assert json_of("inspect old.csv")["columns"][3]["greatest"] == pytest.approx(y.max())
    assert "least" in succeeds("inspect new.csv --ignore id")[0]

    Path("short.csv").write_text("a,c\n1,2\n")
    assert "no column 'b'" in fails("predict model short.csv")
    assert "--probabilities does not apply" in fails("predict model new.csv --probabilities")
    assert "is needed" in fails("predict model new.csv --ignore a")
    assert "model file itself" in fails("predict model new.csv --out model")
    assert "not a Forecaster" in fails("forecast old.csv --model model")
    Path("model").write_bytes(Path("model").read_bytes().replace(b'\\"a\\"', b'\\"z\\"'))
    assert "damaged" in fails("predict model new.csv")

    jnn.save("python", direct)
    np.savetxt("bare.txt", np.c_[x_test, y_test])
    np.savetxt("inputs.txt", x_test)
    np.testing.assert_allclose(
        csv_of("predict python inputs.txt")["prediction"], direct.predict(x_test)
    )
    assert json_of("evaluate python bare.txt --target 4")["scores"][0] == pytest.approx(scores)


def test_export_and_plots(table):
    facts = json_of(f"fit old.csv --target y --out model --plots pictures {SMALL}")
    assert facts["plots"]
    assert sorted(facts["plots"]) == sorted(map(str, Path("pictures").iterdir()))
    succeeds("export model --out model.py")
    exported = runpy.run_path("model.py")["predict"](table[2])
    np.testing.assert_allclose(exported, csv_of("predict model new.csv")["prediction"], atol=1e-5)
    assert "--format" in fails("export model --out model.txt")


def test_a_linear_target_is_called_no_better():
    frame = pd.read_csv("old.csv")
    noise = np.random.default_rng(0).normal(size=200)
    frame.assign(y=frame["a"] + noise).to_csv("t.csv", index=False)
    out, err = succeeds(f"fit t.csv --target y --out model --json {SMALL}")
    assert "no better than a linear model" in err
    facts, held_out = json.loads(out), jnn.load("model").roles[0] == 2
    assert facts["better_than_linear"] is False
    design, y = np.c_[frame[list("abc")], np.ones(200)], (frame["a"] + noise).to_numpy()
    weights = np.linalg.lstsq(design[~held_out], y[~held_out])[0]
    linear = rmse(design[held_out] @ weights, y[held_out])
    assert facts["scores"][1]["linear_rmse"] == pytest.approx(linear, rel=1e-3)


def test_codes_are_never_numbers_even_in_one_row():
    frame = pd.read_csv("old.csv").drop(columns="c").assign(well=np.arange(200) // 20)
    frame.loc[:20, "a"] = frame.loc[195:, "y"] = -999
    frame.to_csv("t.csv", index=False)
    facts = json_of(f"fit t.csv --target y --out model --group well {SMALL}")
    assert (facts["rows"], facts["rows_without_target"]) == (195, 5)
    assert list(facts["inputs"]) == ["a", "b"]
    fit = jnn.load("model")
    assert pd.Series(fit.roles[0]).groupby(np.arange(195) // 20).nunique().max() == 1
    assert len(csv_of("predict model t.csv")) == 200
    Path("one.csv").write_text("a,b\n-999,-9999\n")
    expected = fit.predict(np.full((1, 2), np.nan))
    np.testing.assert_allclose(csv_of("predict model one.csv")["prediction"], expected)


@pytest.mark.parametrize(
    ("labels", "option"), [(("NA", "None"), ""), (("007", "1.50"), "--task classification")]
)
def test_labels_come_back_as_typed(labels, option):
    frame = pd.read_csv("old.csv")
    frame.assign(y=np.where(frame["a"] > 0, *labels)).to_csv("t.csv", index=False)
    succeeds(f"fit t.csv --target y --out model {option} {SMALL}")
    Path("two.csv").write_text(f"a,b,c,y\n0.9,0,0,{labels[0]}\n-0.9,0,0,{labels[0]}\n")
    found = csv_of("predict model two.csv --probabilities", dtype=str, keep_default_na=False)
    assert tuple(found["prediction"]) == labels
    assert float(found[f"probability_{labels[0]}"][0]) > 0.9
    assert json_of("evaluate model two.csv")["scores"][0]["error_rate"] == 0.5
    Path("two.csv").write_text("a,b,c,y\n0.9,0,0,other\n")
    assert "'other' in line 2" in fails("evaluate model two.csv")


@pytest.mark.parametrize(("model", "networks"), [("mlp", 1), ("sweep --restarts 2", 2)])
def test_mlps_and_sweeps(model, networks, table):
    succeeds(f"fit old.csv --target y --out model --model {model} --hidden 10 --solver lm")
    assert [member.sizes for member in jnn.load("model").members] == [(3, 10, 1)] * networks
    assert rmse(csv_of("predict model new.csv")["prediction"], table[3]) < 0.15


def test_recipes_combine():
    options = "fit f --out m --recipe pruned --recipe genetic"
    recipe = choose_fitter(build_parser().parse_args(options.split())).keywords["recipe"]
    assert repr(recipe) == repr(jnn.cascade.pruned(jnn.cascade.genetic()))


def test_interleaved_sequences_keep_their_rows():
    x = np.random.default_rng(0).normal(size=(10, 12, 1))
    frame = pd.DataFrame({"run": np.tile(range(10), 12), "x": x[..., 0].T.ravel()})
    frame.assign(y=2 * frame["x"]).to_csv("t.csv", index=False)
    succeeds(f"fit t.csv --target y --out model --recipe recurrent --sequence run {SMALL}")
    expected = jnn.load("model").predict(x).T.ravel()
    np.testing.assert_allclose(csv_of("predict model t.csv")["prediction"], expected, atol=1e-5)


def test_a_proben1_file_brings_its_own_split(table):
    head = "bool_in=0\nreal_in=3\nbool_out=0\nreal_out=1\n"
    head += "training_examples=160\nvalidation_examples=30\ntest_examples=10"
    np.savetxt("t.dt", np.c_[table[0], table[1]], header=head, comments="")
    scores = json_of(f"fit t.dt --out model {SMALL}")["scores"]
    assert [row["targets"] for row in scores] == [160, 30, 10]


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("", "", "empty"),
        ("a,b\n1,2\n", "", "no column 'y'"),
        ("a,y\n1,2\n3,4 kg\n", "", "'4 kg' in line 3"),
        ("a,y\n1,\n3,\n", "", "No row has a value"),
        ("y\n1\n2\n", "", "No column is left"),
        ("a,y\n1,2\n", "", "at least 2 rows"),
        ("a,y\n1,2\n3,0\n", "--log-target", "line 3, but --log-target"),
        ("a,y,g\n1,2,p\n3,4,\n", "--group g", "no value in line 3"),
        ("a,y\n1,2\n", "--ignore y", "is needed"),
        ("a,y\n1,2\n", "--hidden 3", "--hidden does not apply to --model cascade"),
        ("a,y\n1,2\n", "--model mlp --hidden 2-5", "for --model sweep"),
        ("a,y\n1,2\n", "--recipe recurrent", "--sequence"),
        ("a,y\n1,2\n", "--plots t.csv", "not a folder"),
        ("a,y\n1,2\n", "--out ./t.csv", "data file itself"),
        ("a,y\n1,2\n", "--out no/model", "folder does not exist"),
    ],
)
def test_a_mistake_is_one_message_and_harms_no_model(content, options, cause):
    Path("t.csv").write_text(content)
    Path("model").write_text("old")
    assert cause in fails(f"fit t.csv --target y --out model {options}")
    assert (Path("model").read_text(), Path("t.csv").read_text()) == ("old", content)


def test_an_interrupted_fit_is_kept_beside_the_old_model(monkeypatch):
    def interrupted(*data, grow=jnn.grow, **keywords):
        return dataclasses.replace(grow(*data, **keywords), status=jnn.Status.INTERRUPTED)

    monkeypatch.setattr(jnn, "grow", interrupted)
    Path("m.jnn").write_text("old")
    assert run(f"fit old.csv --target y --out m.jnn {SMALL}")[0] == 130
    assert Path("m.jnn").read_text() == "old"
    assert jnn.load("m.unfinished.jnn").n_units > 0


def test_a_failure_after_fitting_loses_neither_model(monkeypatch):
    def full(*arguments):
        raise OSError("No space left on device")

    monkeypatch.setattr(jnn.plot, "report", full)
    Path("m.jnn").write_text("old")
    assert "No space" in fails(f"fit old.csv --target y --out m.jnn --plots pictures {SMALL}")
    assert Path("m.jnn").read_text() == "old"
    assert jnn.load("m.unfinished.jnn").n_units > 0


def test_files_that_are_not_models():
    assert "not a jnn model file" in fails("predict old.csv old.csv")
    assert "No such file" in fails("inspect nothing")


def test_forecast_orders_rows_and_continues_the_calendar():
    months = pd.date_range("2000-01-31", periods=123, freq="ME")
    wave = np.sin(np.arange(123) * np.pi / 6) + np.random.default_rng(0).normal(0, 0.01, 123)
    frame = pd.DataFrame({"month": months, "flow": wave})[:120].drop(index=50)
    frame[::-1].to_csv("t.csv", index=False, date_format="%d/%m/%Y")
    found = csv_of("forecast t.csv --horizon 3 --cell none --interval --out model")
    assert found["time"].tolist() == list(months[120:].strftime("%Y-%m-%d"))
    np.testing.assert_allclose(found["prediction"], wave[120:], atol=0.1)
    assert (found["lower"] < found["upper"]).all()
    again = json_of("forecast t.csv --horizon 3 --model model")["forecast"]
    assert [row["prediction"] for row in again] == pytest.approx(found["prediction"].tolist())
    assert "backtest" in succeeds("inspect model")[0]
    assert "--seed does not apply" in fails("forecast t.csv --model model --seed 1")
    pd.concat([frame, frame[:1]]).to_csv("t.csv", index=False)
    assert "line 121, and earlier too" in fails("forecast t.csv")


@pytest.mark.parametrize("frequency", ["15min", "D", "B", "W", "MS", "QE", "YS", "YE"])
def test_steps_follow_pandas_calendars(frequency):
    times = pd.date_range("2019-03-01", periods=40, freq=frequency).to_numpy("M8[us]")
    rows = np.delete(np.arange(30), [4, 17])
    steps = even_steps(times[rows])
    np.testing.assert_array_equal(steps.places, rows)
    np.testing.assert_array_equal(steps.time_of(np.arange(30, 40)), times[30:])


def test_text():
    Path("t.txt").write_text("the cat sat on a mat . " * 60)
    learnt = json_of("text learn t.txt --out model --hidden 16 --epochs 40")
    assert learnt["vocabulary"] == 8
    assert csv_of("text next model --prompt 'the cat' --count 1")["token"].tolist() == ["sat"]
    assert succeeds("text sample model --prompt cat --length 2 --temperature 0")[0] == "sat on\n"
    assert json_of("text score model t.txt")["perplexity"] < 2
    assert "jnn text" in fails("predict model old.csv")


def test_labels_do_not_become_formulas():
    cells = ["=1+1", "@a", "+cmd", "-1", "-", -2.5, "a=b"]
    found = as_csv(pd.DataFrame({"=p": cells})).split()
    assert found == ["'=p", "'=1+1", "'@a", "'+cmd", "-1", "-", "-2.5", "a=b"]


def test_the_demo():
    out, _ = succeeds("demo")
    assert "194 of 194" in out
    errors = [float(line.split()[-1]) for line in out.splitlines()[-3:]]
    assert errors[0] < 0.9 * errors[2]


@pytest.mark.parametrize(
    ("model", "advice"), [("cascade", "--members, a lower --max-units"), ("mlp", "--hidden")]
)
def test_a_fit_too_large_for_the_memory_says_what_to_change(model, advice, monkeypatch):
    monkeypatch.setattr(memory, "SMALL", 0)
    monkeypatch.setattr(memory, "capacity", lambda: 1000)
    message = fails(f"fit old.csv --target y --out model --model {model}")
    assert "This fit needs about" in message
    assert advice in message
    assert "_" not in message


def test_running_out_of_memory_is_one_plain_message(monkeypatch):
    monkeypatch.setattr(jnn, "load", lambda path: np.empty(2**60, np.uint8))
    assert fails("predict model new.csv") == "jnn predict: There is not enough memory for this."


@pytest.mark.parametrize(
    "model",
    [SMALL, "--model mlp --hidden 10 --solver lm", "--model sweep --hidden 10 --restarts 2"],
)
def test_an_interrupted_fit_resumes_from_its_checkpoint(model, monkeypatch):
    command, write = f"fit old.csv --target y {model} --out", Checkpoint.write
    succeeds(f"{command} unbroken")

    def interrupted(*arguments):
        monkeypatch.setattr(Checkpoint, "write", write)
        write(*arguments)
        raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "write", interrupted)
    monkeypatch.setattr(Pace, "__enter__", lambda pace: setattr(pace, "chunk", 1) or pace)
    assert run(f"{command} resumed --checkpoint progress")[0] == 130
    assert "differs in --seed" in fails(f"{command} resumed --checkpoint progress --seed 1")
    succeeds(f"{command} resumed --checkpoint progress")
    assert succeeds("predict resumed new.csv")[0] == succeeds("predict unbroken new.csv")[0]
    assert "is a checkpoint" in fails("predict progress new.csv")


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("./old.csv", "the data file itself"),
        ("link", "the data file itself"),
        ("./model", "the file of --out itself"),
        ("absent/progress", "folder does not exist"),
        ("new.csv", "not a jnn model file"),
    ],
)
def test_a_checkpoint_replaces_no_other_file(path, cause):
    Path("link").hardlink_to("old.csv")
    before = {file: file.read_bytes() for file in Path().iterdir()}
    assert cause in fails(f"fit old.csv --target y --out model --checkpoint {path}")
    assert {file: file.read_bytes() for file in Path().iterdir()} == before
