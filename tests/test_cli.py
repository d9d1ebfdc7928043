"""The command line."""

import io

import jax
import numpy as np
import pandas as pd
import pytest

import jnn
from jnn.cli import cache, main
from jnn.cli.csv_file import write_column
from tests.helpers import rmse


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cache, "keep_compiled_programs", lambda: None)

    def run(command):
        return main(command.split()), *capsys.readouterr()

    return run


def test_fit_then_predict(run, table):
    x, y, x_test, y_test = table
    pd.DataFrame(x, columns=list("abc")).assign(y=y, id="k").to_csv("old.csv", index=False)
    pd.DataFrame(x_test, columns=list("abc"))[list("cab")].to_csv("new.csv", index=False)
    code, out, err = run("fit old.csv --target y --out model --seed 3 --ignore id")
    assert (code, out) == (0, "")
    assert "Read 200 rows, with 3 inputs" in err
    code, out, err = run("predict model new.csv")
    predicted = pd.read_csv(io.StringIO(out))["prediction"]
    assert (code, err) == (0, "")
    assert rmse(predicted, y_test) < 0.1
    np.testing.assert_allclose(predicted, jnn.load("model").predict(x_test), rtol=1e-12)
    np.testing.assert_array_equal(jnn.load("model").roles, jnn.grow(x, y, key=3).roles)


@pytest.mark.parametrize(
    ("labels", "option"), [(("NA", "None"), ""), (("007", "1.50"), "--task classification")]
)
def test_labels_come_back_as_typed(run, tmp_path, labels, option):
    expected = [labels[0]] * 8 + [labels[1]] * 8
    rows = "".join(f"{n + 9 * (n > 7)},{label}\n" for n, label in enumerate(expected))
    (tmp_path / "t.csv").write_text(f"n,kind\n{rows}")
    assert run(f"fit t.csv --target kind --out model {option}")[0] == 0
    assert run("predict model t.csv")[1].split() == ["prediction", *expected]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "needs a header row"),
        (b"a,b\n1,2\n", "no column 'y'"),
        (b"a,y\n1,2,3\n4,5,6\n", "3 cells in its first row"),
        (b"a,y\n1,2\n4,5,6\n", "line 3"),
        (b"a,y,y\n1,2,3\n", "several columns named 'y'"),
        (b"a,y\n1,2\n3,4 kg\n", "'4 kg'"),
        (b"a,y\n1,2\nx,4\n", "'x', which is not a number, in column 'a'"),
        (b"a,y\n1,2\n3,\n", "missing value"),
        ("é,y\n1,2\n".encode("cp1252"), "encoding"),
    ],
)
def test_a_mistake_is_one_message_and_harms_no_model(run, tmp_path, content, cause):
    (tmp_path / "t.csv").write_bytes(content)
    (tmp_path / "model").write_text("old")
    code, out, err = run("fit t.csv --target y --out model")
    assert (code, out) == (1, "")
    assert cause in err
    assert (tmp_path / "model").read_text() == "old"


def test_the_data_file_is_never_overwritten(run, tmp_path):
    (tmp_path / "t.csv").write_text("a,y\n1,2\n2,3\n")
    assert "the data file itself" in run("fit t.csv --target y --out ./t.csv")[2]
    assert "folder does not exist" in run("fit t.csv --target y --out no/model")[2]
    assert "not a jnn model file" in run("predict t.csv t.csv")[2]


def test_labels_do_not_become_formulas():
    stream = io.StringIO()
    write_column(stream, "p", ["=1+1", "@a", "+cmd", "-1", "-", -2.5, "a=b"])
    assert stream.getvalue().split() == ["p", "'=1+1", "'@a", "'+cmd", "-1", "-", "-2.5", "a=b"]


def test_the_demo(run):
    code, out, _ = run("demo")
    assert code == 0
    assert "194 of 194" in out
    errors = [float(line.split()[-1]) for line in out.splitlines()[-3:]]
    assert errors[0] < 0.9 * errors[2]


@pytest.mark.parametrize(("mode", "used"), [(0o700, True), (0o777, False)])
def test_the_compilation_cache_must_be_private(tmp_path, monkeypatch, mode, used):
    settings = {}
    tmp_path.chmod(mode)
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR", raising=False)
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path)
    monkeypatch.setattr(jax.config, "update", settings.__setitem__)
    cache.keep_compiled_programs()
    assert ("jax_compilation_cache_dir" in settings) == used
