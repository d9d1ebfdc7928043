"""Exports against `predict`: the NumPy file, the workbook, recalculated, and StableHLO."""

import ast
import dataclasses
import runpy
import shutil
import subprocess
import sys

import equinox as eqx
import ironcalc
import jax
import jax.numpy as jnp
import numpy as np
import openpyxl
import pandas as pd
import pytest

import jnn
from jnn.core.activations import ACTIVATIONS, WHOLE_LAYER
from jnn.data.examples import Encoding
from jnn.data.targets import Labels
from jnn.export import to_numpy, to_stablehlo, to_workbook
from jnn.nets.ramps import Ramps
from jnn.workflow.job import AUTO, prepare

EXPORTS = [to_numpy, to_workbook, to_stablehlo]
FUNCTIONS = list(dict.fromkeys(ACTIVATIONS.values()))
NAMES = ['=1+"1"', 'a\'\n"""\\', "<r><b>$x$</b></r>", "é #{0}", "http://a _x000D_"]
LEVELS = ["sand", "Sand", "=SUM(A1)", "a b", "a  b", "s*", '"q"\n#', "007"]


def messy(rows, seed=0):
    """A plain column, a heavy tail, categories, times and gaps, under names that invite trouble."""
    random = np.random.default_rng(seed)
    plain, heavy = random.normal(size=(2, rows))
    level, seconds = random.integers(len(LEVELS), size=rows), random.integers(7e7, size=rows)
    gappy = np.where(random.random(rows) < 0.2, np.nan, random.normal(size=rows))
    times = pd.Series(pd.to_datetime(1.7e9 + seconds, unit="s")).mask(random.random(rows) < 0.1)
    columns = [1000 + 100 * plain, np.exp(3 * heavy), np.array(LEVELS)[level], times, gappy]
    y = (
        np.abs(plain)
        + heavy
        + np.sin(plain * heavy)
        + plain * heavy
        + (level == 1)
        + np.nan_to_num(gappy > 0)
    )
    return pd.DataFrame(dict(zip(NAMES, columns, strict=True))), y


X, Y = messy(200)
NEW = messy(12, 1)[0]
NEW.iloc[0] = [np.nan, -5.0, "never seen", pd.NaT, 1.0]
NEW.iloc[1:4, 2] = [" sand ", None, "a   b"]
NUMERIC = X.drop(columns=NAMES[2])
THIRDS = np.digitize(Y, np.quantile(Y, [1 / 3, 2 / 3]))
TARGETS = {
    "values": (Y, {}),
    "log": (np.exp(Y), {"log_target": True}),
    "constant column": (np.c_[Y, Y * 0 + 7, -Y], {"scale": "range"}),
    "two labels": (np.where(Y > 1, NAMES[0], NAMES[1]), {}),
    "true or false": (Y > 1, {}),
    "three labels": (np.array(NAMES[2:])[THIRDS], {}),
    "one hot": (np.eye(3, dtype=int)[THIRDS], {"task": "classification"}),
    "several questions": (np.c_[Y > 1, Y > 2, Y < 0], {}),
}


def unfitted(x, y, build, **settings):
    """A fit with a real encoding, around the network `build(inputs, outputs, activation)`."""
    blank = ["task", "validation", "goal", "sample_weight", "groups", "mask", "output"]
    blank += ["log_target", "start", "progress"]
    fixed = {"key": 0, "members": 1, "default_members": 1, "default_split": None, "scale": AUTO}
    job = prepare(x, y, **dict.fromkeys(blank) | fixed | settings)
    inputs, targets, *rest = job.encoding
    last = "linear"
    if isinstance(targets, Labels):
        last, targets = (
            "softmax" if targets.exclusive else "sigmoid",
            targets._replace(sharpness=0.8),
        )
    network = build(len(inputs.scaler.offset), targets.n_outputs, last)
    job = dataclasses.replace(job, encoding=Encoding(inputs, targets, *rest))
    return job.result(network, jnn.Status.GOAL, {}, None, None)


def mlp(inputs, outputs, last="linear", hidden="tanh"):
    return jnn.MLP((inputs, 4, outputs), (hidden, last), key=0, init="glorot")


def random_cascade(random, inputs, outputs, last, units=None, ramps=0):
    """Every elementwise activation, some missing connections and unused slots."""
    functions = [function for function in FUNCTIONS if function not in WHOLE_LAYER]
    units = len(functions) if units is None else units
    network = jnn.Cascade.empty(inputs, outputs, units + 2, last)
    if ramps:
        low, height = random.normal(size=ramps), np.arange(ramps) % 5 / 4
        shape = np.float32([low, low + random.uniform(0.2, 1, ramps), height, height / 2])
        network = network.with_ramps(Ramps(random.integers(inputs, size=ramps), *shape))

    def weights(like, ends):
        live = (np.arange(like.shape[1]) < network.n_fixed + ends) & (
            random.random(like.shape) < 0.8
        )
        return np.float32(live * random.normal(size=like.shape) / like.shape[1] ** 0.5)

    return dataclasses.replace(
        network,
        hidden=weights(network.hidden, np.arange(units + 2)[:, None]),
        output=2 * weights(network.output, units),
        kinds=np.int32(random.permutation(units + 2) % len(functions)),
        n_units=np.int32(units),
        activations=tuple(functions),
    )


def from_numpy(fit, x, folder):
    to_numpy(fit, folder / "model.py")
    module = runpy.run_path(str(folder / "model.py"))
    return module["predict"](x), None if module["CLASSES"] is None else module["predict_proba"](x)


def recalculated(path):
    model = ironcalc.load_from_xlsx(str(path))
    model.evaluate()
    return lambda row, column: model.get_cell_value(0, row, column)


def results(cell, fit, x):
    """The predictions and any probabilities, from the columns after the inputs."""
    shape, first = (len(x), *fit.encoding.targets.shape), len(fit.column_names) + 1
    count = int(np.prod(shape[1:]))

    def block(columns):
        return np.array([[cell(row + 2, j) for j in columns] for row in range(len(x))])

    chances = [j for j in range(first, first + 20) if str(cell(1, j)).startswith("probability")]
    return block(range(first, first + count)).reshape(shape), block(chances) if chances else None


def from_workbook(fit, x, folder):
    to_workbook(fit, folder / "model.xlsx", x, spare_rows=0)
    return results(recalculated(folder / "model.xlsx"), fit, x)


def as_numbers(x):
    times = x.select_dtypes("datetime")
    seconds = (times - pd.Timestamp(0)) / pd.Timedelta(seconds=1)
    return x.assign(**seconds).to_numpy(float)


def from_stablehlo(fit, table, folder, dtype="float32"):
    to_stablehlo(fit, folder / "model.jax", dtype=dtype)
    exported = jax.export.deserialize(bytearray((folder / "model.jax").read_bytes()))
    with jax.enable_x64(dtype == "float64"):
        return np.asarray(exported.call(table.astype(dtype)))


def assert_agrees(fit, x, y, predicted, chances=None):
    expected = fit.predict(x)
    assert predicted.shape == expected.shape
    if fit.encoding.task == "regression":
        np.testing.assert_allclose(predicted, expected, rtol=0, atol=1e-5 * np.std(y, axis=0).max())
    else:
        np.testing.assert_array_equal(predicted, expected)
        np.testing.assert_allclose(chances, fit.predict_proba(x), rtol=0, atol=1e-5)


@pytest.fixture(scope="module")
def committee():
    fit = jnn.grow(X, Y, max_units=48)  # More would compile for a second room.
    columns = fit.encoding.inputs
    assert (len(columns.tails.columns), len(columns.cycles.columns)) == (1, 3)
    assert fit.members[-1].ramps is not None
    assert fit.n_units
    return fit


@pytest.fixture(scope="module")
def small():
    return unfitted(X.iloc[:, :2], Y, mlp)


@pytest.mark.parametrize("run", [from_numpy, from_workbook])
def test_the_default_committee_agrees_on_a_messy_table(committee, run, tmp_path):
    assert_agrees(committee, NEW, Y, *run(committee, NEW, tmp_path))


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_libreoffice_calculates_the_workbook_on_opening_it(committee, tmp_path):
    to_workbook(committee, tmp_path / "model.xlsx", NEW, spare_rows=1)
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = ["soffice", profile, "--headless", "--convert-to", "xlsx", "--outdir", "out"]
    subprocess.run([*command, "model.xlsx"], cwd=tmp_path, check=True, capture_output=True)
    sheet = openpyxl.load_workbook(tmp_path / "out/model.xlsx", data_only=True)["Predict"]
    assert_agrees(committee, NEW, Y, *results(lambda *at: sheet.cell(*at).value, committee, NEW))
    assert sheet.cell(len(NEW) + 2, len(NAMES) + 1).value in (None, "")


@pytest.mark.parametrize(("seed", "name"), list(enumerate(TARGETS)))
def test_random_committees_agree_for_every_kind_of_target(seed, name, tmp_path):
    random, (y, settings) = np.random.default_rng(seed), TARGETS[name]

    def build(*sizes):
        member = random_cascade(random, *sizes, ramps=int(random.integers(2)) * 7)
        return jnn.Committee.of([member, mlp(*sizes), mlp(*sizes)], [2, random.random(), 0])

    fit = unfitted(NUMERIC, y, build, **settings)
    x = NEW[NUMERIC.columns].assign(**{NAMES[0]: np.float32(NEW[NAMES[0]])})
    x[NAMES[3]] = x[NAMES[3]].dt.floor("128s")  # Which float32 holds exactly.
    assert_agrees(fit, x, y, *from_numpy(fit, x, tmp_path))
    assert_agrees(fit, x, y, *from_workbook(fit, x, tmp_path))
    with pytest.warns(UserWarning, match="float32 rounds column 'é"):
        outputs = from_stablehlo(fit, as_numbers(x), tmp_path)
    regression = fit.encoding.task == "regression"
    assert_agrees(fit, x, y, outputs if regression else fit.predict(x), outputs)


@pytest.mark.parametrize("run", [from_numpy, from_workbook])
def test_deep_mlps_agree_with_competing_layers_no_bias_and_silent_units(run, tmp_path):
    def build(inputs, outputs, _):
        sizes, functions = (inputs, 5, 4, 3, outputs), ("tanh", "softmax", "compet", "linear")
        network = jnn.MLP(sizes, functions, key=3, bias=(True, False, True, True))
        shallow = mlp(inputs, outputs, hidden="sigmoid").widened((inputs, 9, outputs))
        return jnn.Committee.of([network, shallow])

    fit = unfitted(X, Y, build)
    assert_agrees(fit, NEW, Y, *run(fit, NEW, tmp_path))


@pytest.mark.parametrize("run", [from_numpy, from_workbook])
def test_inputs_far_outside_the_training_range_overflow_nothing(run, tmp_path):
    random, x = np.random.default_rng(0), X.iloc[:, [0, 4]].to_numpy()
    fit = unfitted(x, THIRDS, lambda *s: random_cascade(random, *s), task="classification")
    far = np.array([[1e300, 0], [-1e300, 0], [1000, 1e300]])
    assert_agrees(fit, far, THIRDS, *run(fit, far, tmp_path))


def test_the_numpy_file_runs_without_any_other_library(committee, tmp_path):
    to_numpy(committee, tmp_path / "model.py")
    row = [950.0, 2.0, LEVELS[6], "2024-03-01T12:00+02:00", None]
    script = (
        "import sys; sys.modules.update(dict.fromkeys(['jax', 'jnn', 'pandas', 'scipy']))\n"
        f"import model; print(ascii([model.COLUMNS, model.predict([{row!a}]).tolist()]))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    names, predicted = ast.literal_eval(printed)
    assert names == NAMES
    assert_agrees(committee, [row], Y, np.array(predicted))


def test_the_numpy_file_matches_columns_by_name_and_names_bad_cells(committee, tmp_path):
    to_numpy(committee, tmp_path / "model.py")
    predict = runpy.run_path(str(tmp_path / "model.py"))["predict"]
    shuffled = NEW[NAMES[::-1]].assign(extra=1)
    for same in (shuffled, shuffled.to_dict("list"), NEW.convert_dtypes(), NEW.to_numpy()):
        np.testing.assert_allclose(predict(same), predict(NEW), rtol=1e-12)
    assert predict(NEW[:0]).shape == (0,)
    np.testing.assert_allclose(predict(pd.concat([NEW] * 400))[-12:], predict(NEW), rtol=1e-12)
    for x, message in [
        (NEW[NAMES[:4]], "exactly one column for each of .*http"),
        ([[1, 2]], "takes 5 columns, but x has 2"),
        ([1, 2, 3, 4, 5], "must be .rows, columns."),
        ([[1, "2 g", "sand", None, 1]], "'2 g', which is not a number"),
        ([[1, 2, "sand", 5, 1]], "'5', which is not a time"),
        ([[1, 2, "sand", None, np.inf]], "infinite value in column 'http"),
    ]:
        with pytest.raises(ValueError, match=message):
            predict(x)


def test_the_workbook_is_live_and_keeps_names_as_text(tmp_path):
    y = TARGETS["three labels"][0]
    fit, path = unfitted(X, y, mlp), tmp_path / "model.xlsx"
    to_workbook(fit, path)
    book = openpyxl.load_workbook(path)
    assert not [cell for row in book["Model"] for cell in row if cell.data_type == "f"]
    assert {cell.data_type for cell in book["Predict"][1]} == {"s"}
    model = ironcalc.load_from_xlsx(str(path))
    model.evaluate()
    assert [model.get_cell_value(0, 1, j + 1) for j in range(5)] == NAMES
    assert model.get_cell_value(0, 2, 6) in y  # The typical row.
    assert model.get_cell_value(0, 3, 6) == ""
    for column, typed in enumerate(["1100", "0.5", "Sand", "45400.25"], 1):
        model.set_user_input(0, 3, column, typed)
    model.evaluate()
    expected = fit.predict_proba([[1100, 0.5, "Sand", "2024-04-18 06:00", None]])[0]
    chances = [model.get_cell_value(0, 3, j) for j in (7, 8, 9)]
    np.testing.assert_allclose(chances, expected, atol=1e-5)
    model.set_user_input(0, 3, 1, "1100 m")
    model.evaluate()
    assert model.get_formatted_cell_value(0, 3, 7) == "#VALUE!"


def test_the_largest_default_committee_keeps_within_a_workbooks_limits(tmp_path):
    def build(*sizes):
        members = [random_cascade(random, *sizes, 100, 192 * (k > 4)) for k in range(10)]
        return jnn.Committee.of(members)

    random = np.random.default_rng(0)
    to_workbook(unfitted(X, Y, build), tmp_path / "model.xlsx", spare_rows=0)
    book = openpyxl.load_workbook(tmp_path / "model.xlsx", read_only=True)
    _, row = book["Predict"].values
    book.close()
    assert 1700 < len(row) < 16_384
    assert max(len(str(formula)) for formula in row) < 8192


def test_a_committee_of_hundreds_is_summed_in_stages(tmp_path):
    def build(inputs, outputs, _):
        return jnn.Committee.of([jnn.MLP((inputs, outputs), key=k) for k in range(450)])

    x = X.iloc[:, :2]
    fit = unfitted(x, Y, build)
    assert_agrees(fit, x[:1], Y, *from_workbook(fit, x[:1], tmp_path))
    row = openpyxl.load_workbook(tmp_path / "model.xlsx")["Predict"][2]
    assert max(len(str(cell.value)) for cell in row) < 8192


def test_stablehlo_loses_nothing_of_large_inputs_beyond_their_type(tmp_path):
    x = 1.7e9 + 300 * np.random.default_rng(0).normal(size=(200, 2))
    fit, x64 = unfitted(x, Y, mlp), jax.config.jax_enable_x64
    assert_agrees(fit, x, Y, from_stablehlo(fit, x, tmp_path, "float64"))
    with pytest.warns(UserWarning, match='column 0, column 1 by more.*dtype="float64"'):
        rounded = from_stablehlo(fit, x, tmp_path)
    assert_agrees(fit, np.float32(x), Y, rounded)
    assert jax.config.jax_enable_x64 == x64


@pytest.mark.filterwarnings("error")
def test_stablehlo_takes_any_activation_and_any_number_of_rows(tmp_path):
    x = X.iloc[:, :2]
    fit = unfitted(x, Y, lambda *sizes: mlp(*sizes, hidden=jax.nn.gelu))
    for rows in (1, 7):
        assert_agrees(fit, x[:rows], Y, from_stablehlo(fit, as_numbers(x[:rows]), tmp_path))
    to_stablehlo(fit, tmp_path / "model.mlir")
    assert "@main(%arg0: tensor<?x2xf32>" in (tmp_path / "model.mlir").read_text()


def test_what_cannot_be_exported_is_refused_by_name_and_harms_no_file(committee, small, tmp_path):
    def tanh(net):
        return jnp.sin(net)

    class Mine(eqx.Module):
        weight: jax.Array

    steps = np.random.default_rng(0).normal(size=(8, 5, 1))
    recurrent = unfitted(steps, steps, lambda *_: jnn.RNN("gru", 1, 2, 1, key=0))
    own = dataclasses.replace(small, network=mlp(2, 1, hidden=tanh))
    layers = [np.zeros((2000, 2), np.float32), np.zeros((2501, 2000), np.float32)]
    wide = dataclasses.replace(small, network=jnn.MLP((2, 16_400, 1), key=0))
    huge = dataclasses.replace(
        small, network=small.model.replace(weights=layers, biases=[None] * 2)
    )
    path = tmp_path / "model"
    path.write_text("precious")
    for exports, fit, settings, message in [
        (EXPORTS, recurrent, {}, "RNN: it was fitted on sequences"),
        (EXPORTS, small.model, {}, "Cannot export a MLP"),
        (EXPORTS[:2], own, {}, "activation 'tanh', which is not one of jnn's"),
        (EXPORTS[:2], dataclasses.replace(small, network=Mine(np.ones(1))), {}, "out a Mine"),
        ([to_stablehlo], committee, {}, "<b>.* hold categories"),
        ([to_stablehlo], small, {"dtype": "float16"}, "dtype must be"),
        (EXPORTS[:2], huge, {}, "5,006,000 weights: the limit"),
        ([to_workbook], wide, {}, "needs 16,406 columns"),
        ([to_workbook], small, {"spare_rows": 10**6}, "over the limit"),
        ([to_workbook], small, {"x": X.iloc[:, :1]}, "lacks columns"),
        ([to_workbook], unfitted(X.iloc[:, :1].add_suffix("x" * 40_000), Y, mlp), {}, "longer"),
    ]:
        for export in exports:
            with pytest.raises(ValueError, match=message):
                export(fit, path, **settings)
    for export in EXPORTS:
        with pytest.raises(FileNotFoundError, match="folder does not exist"):
            export(small, tmp_path / "absent" / "model")
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(path, "precious")]
