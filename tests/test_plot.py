"""What the pictures show, read back from their artists; and a fit's summary."""

import dataclasses
import io
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from matplotlib.image import imread

import jnn
from jnn import plot
from jnn.classic import Evolved
from jnn.plot._axes import literal
from tests.helpers import numpy_cascade, rmse, solve

pyplot.switch_backend("agg")

NAMES = ["$\\frac{a$ <b>&", "_b\n$"]
CLASSES = np.array(["_$in$", "$out_$"])
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.uniform(-1, 1, (120, 2)) * [1, 50], columns=NAMES)
Y = pd.Series(
    np.sin(3 * X[NAMES[0]]) - X[NAMES[1]] / 200 + 0.05 * RANDOM.normal(size=120), name="$_$"
)
LABELS = CLASSES[(np.hypot(*(X / [1, 50]).to_numpy().T) > 0.75).astype(int)]
SERIES = pd.Series(
    np.sin(np.arange(200) / 2) + 0.1 * RANDOM.normal(size=200),
    pd.date_range("2000-01-01", periods=200, freq="MS"),
)


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture(scope="module")
def committee():
    return jnn.grow(X, Y, members=2, max_units=16, validation=jnn.Split(0.3, 0.15))


@pytest.fixture(scope="module")
def classifier():
    return solve(X, LABELS)


@pytest.fixture(scope="module")
def sweep():
    return jnn.sweep(X, Y, hidden=[4, 1], restarts=3, members=2, validation=jnn.Split(0.2, 0.2))


@pytest.fixture(scope="module")
def forecaster():
    return jnn.forecast(SERIES, cell=None)


def artist(ax, label):
    (found,) = [a for a in ax.get_children() if str(a.get_label()).startswith(label)]
    return found


def texts(ax):
    """Every piece of text, as it is finally drawn."""
    with pyplot.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(content := io.BytesIO(), format="svg")
    return [node.text for node in ElementTree.fromstring(content.getvalue()).findall(".//{*}text")]


def test_history_draws_each_split_and_marks_the_least_validation_error(sweep, ax):
    assert plot.history(sweep, ax=ax) is ax
    for split in ("training", "validation", "test"):
        expected = sweep.best.history[["epoch", f"{split}_error"]]
        np.testing.assert_allclose(artist(ax, split).get_xydata(), expected)
    assert artist(ax, "kept").get_xdata()[0] == np.argmin(artist(ax, "validation").get_ydata())


def test_a_committees_history_has_a_point_for_each_team(committee, ax):
    line = artist(plot.history(committee, ax=ax), "validation, mean of 2")
    means = committee.history.groupby("units")["validation_error"].mean()
    assert line.get_xdata().tolist() == [0, 8, 16]
    np.testing.assert_allclose(line.get_ydata(), means[[0, 8, 16]])
    assert artist(ax, "kept").get_xdata()[0] == committee.n_units / 2


def test_predictions_and_errors_show_the_figures_of_evaluate(committee):
    scatter = plot.predictions(committee, X, Y, ax=Figure().subplots())
    histogram = plot.errors(committee, X, Y, ax=Figure().subplots())
    for row in jnn.evaluate(committee, X, Y).itertuples():
        measured, predicted = artist(scatter, f"{row.split}, R = {row.r:.3f}").get_offsets().T
        assert np.isin(measured, Y).all()
        assert (len(measured), rmse(measured, predicted)) == pytest.approx((row.targets, row.rmse))
        shares, edges, _ = artist(histogram, f"{row.split}, RMSE {row.rmse:.3g}").get_data()
        counts = np.histogram(measured - predicted, edges)[0]
        np.testing.assert_allclose(shares, 100 * counts / row.targets)
    assert "Predicted against measured: $_$" in texts(scatter)


def test_other_rows_are_new_and_a_new_figure_is_made_if_need_be(committee):
    ax = plot.predictions(committee, X[1:], Y[1:])
    r = np.corrcoef(committee.predict(X[1:]), Y[1:])[0, 1]
    assert [text.get_text() for text in ax.get_legend().texts] == [f"new, R = {r:.3f}"]
    assert ax.figure is pyplot.gcf()
    pyplot.close()


def test_confusion_has_true_classes_down_and_predicted_ones_across(classifier, ax):
    truth = np.where(np.arange(120) < 40, CLASSES[0], LABELS)[1:]
    plot.confusion(classifier, X[1:], truth, ax=ax)
    counts = pd.crosstab(truth, classifier.predict(X[1:])).to_numpy()
    expected = {(j, i): str(count) for (i, j), count in np.ndenumerate(counts) if count}
    assert {text.get_position(): text.get_text() for text in ax.texts} == expected
    assert set(CLASSES) < set(texts(ax))


@pytest.mark.parametrize("seed", range(3))
def test_the_wiring_marks_exactly_the_live_connections(classifier, seed, ax):
    network, random = classifier.model, np.random.default_rng(seed)
    hidden, output = (w * (random.random(w.shape) < 0.6) for w in (network.hidden, network.output))
    hidden[0, 3] = 2  # The first unit's own past.
    network = dataclasses.replace(network, hidden=hidden, output=output, delay=1)
    fit = dataclasses.replace(classifier, network=network)
    plot.wiring(fit, ax=ax)
    units = [f"unit {k + 1}" for k in range(fit.n_units)]
    sources, targets = ["bias", *NAMES, *units], [*units, "output 1"]
    drawn = {
        (sources[int(row)], targets[int(column)]): (marks.get_gid(), ink[2] > ink[0])
        for marks in ax.collections
        if marks.get_gid()
        for (column, row), ink in zip(marks.get_offsets(), marks.get_facecolors(), strict=True)
    }
    assert drawn == {
        (a, b): ("own past" if a == b else "frozen" if b in units else "retrained", weight > 0)
        for _, a, b, weight, removed in fit.connections.itertuples(index=False)
        if not removed
    }
    assert {NAMES[0], "_b $"} < set(texts(ax))


def grid_of(image):
    left, right, bottom, top = image.get_extent()
    side = len(image.get_array())
    across, up = np.meshgrid(np.linspace(left, right, side), np.linspace(bottom, top, side))
    return np.stack([across, up], axis=-1)[::9, ::9].reshape(-1, 2)


def is_blue(image):
    pixels = image.get_array()[::9, ::9].reshape(-1, 3)
    return pixels[:, 2] > pixels[:, 0]


def test_the_boundary_colours_each_place_by_its_predicted_class(classifier, ax):
    (image,) = plot.boundary(classifier, X, LABELS, ax=ax).images
    first = classifier.predict(grid_of(image)) == classifier.classes[0]
    np.testing.assert_array_equal(is_blue(image), first)
    assert {*CLASSES, NAMES[0]} < set(texts(ax))


def test_growth_and_response_show_each_units_output(classifier, ax):
    last = classifier.n_units
    panels = plot.growth(classifier, X, LABELS, sizes=[1, last], ax=ax).child_axes
    alone = plot.response(classifier, last, ax=Figure().subplots())
    for unit, panel in [(1, panels[0]), (last, panels[2]), (last, alone)]:
        (image,) = panel.images
        reader = np.eye(classifier.model.output.shape[1])[None, 2 + unit]
        network = dataclasses.replace(
            classifier.model, output=reader, output_activation=jnn.core.activations.linear
        )
        expected = numpy_cascade(network, classifier.encoding.inputs.encode(grid_of(image)))
        np.testing.assert_allclose(image.get_array()[::9, ::9].ravel(), expected[:, 0], atol=1e-3)
    early, final = (panel.images[0] for panel in panels[1::2])
    first = classifier.predict(grid_of(final)) == classifier.classes[0]
    assert 0.5 < np.mean(is_blue(early) == first) < np.mean(is_blue(final) == first) == 1


def test_the_sweep_orders_sizes_and_rings_the_committee(sweep, ax):
    plot.sweep(sweep, ax=ax)
    errors = sweep.runs["validation_error"]
    assert [tick.get_text() for tick in ax.get_xticklabels()] == ["1", "4"]
    np.testing.assert_allclose(ax.lines[0].get_ydata(), [errors[3:].median(), errors[:3].median()])
    every, ringed, best = (dots.get_offsets()[:, 1] for dots in ax.collections)
    np.testing.assert_allclose(
        [*every, *ringed, *best], [*errors, *errors.nsmallest(2), min(errors)]
    )


def test_the_learning_curve_has_a_line_for_each_split(ax):
    def fitter(x, y):
        return jnn.train(jnn.MLP((2, 1), key=0), x, y, validation=None, epochs=3)

    table = jnn.learning_curve(fitter, X, Y, sizes=[60, 50], folds=2)
    plot.learning_curve(table, ax=ax)
    for split, rows in table[::-1].groupby("split"):
        np.testing.assert_allclose(artist(ax, split).get_xydata(), rows[["size", "rmse"]])


def test_sensitivity_puts_the_largest_effect_on_top(sweep, ax):
    table = jnn.sensitivity(sweep, X)
    plot.sensitivity(table, ax=ax)
    bars = {
        bars.get_label(): (bars[0].get_center()[1], bars[0].get_width()) for bars in ax.containers
    }
    assert bars["raises it on average"] == pytest.approx((1, table["effect"][0]))
    assert bars["lowers it on average"] == pytest.approx((0, table["effect"][1]))
    assert NAMES[0] in texts(ax)


def test_fitness_of_populations_of_evolved_networks_and_of_pools(classifier):
    values = np.float32([[0, 1, 5, np.nan], [2, 3, 7, -np.inf]])
    ax = plot.fitness(values, ax=Figure().subplots())
    assert [line.get_ydata().tolist() for line in ax.lines] == [[5, 7], [1, 3]]
    ax = plot.fitness([Evolved(None, 9.0, 20), Evolved(None, 4.0, 5)], ax=Figure().subplots())
    assert ax.lines[0].get_xydata().tolist() == [[5, 4], [20, 9]]
    (dots,) = plot.fitness(classifier, ax=Figure().subplots()).collections
    np.testing.assert_allclose(dots.get_offsets(), classifier.history[["units", "score"]][1:])


def test_a_forecast_goes_on_from_the_pasts_dates(forecaster, ax):
    past, truth = SERIES[:-6], SERIES[-6:]
    plot.forecast(forecaster, past, 6, truth=truth, level=0.8, ax=ax)
    np.testing.assert_array_equal(artist(ax, "forecast").get_xdata(), truth.index)
    np.testing.assert_allclose(artist(ax, "forecast").get_ydata(), forecaster.predict(past, 6))
    np.testing.assert_allclose(artist(ax, "what followed").get_ydata(), truth)
    outline = artist(ax, "80% interval").get_paths()[0].vertices[:, 1]
    assert set(outline) == set(np.ravel(forecaster.interval(past, 6, level=0.8)))


def test_the_backtest_and_forecast_of_one_series_among_several(tmp_path, ax):
    both, known = pd.DataFrame({"a": SERIES, "$b": 9 * SERIES**2}), np.cos(np.arange(200))
    forecaster = jnn.forecast(both, inputs=known, cell=None)
    rows = forecaster.backtest.query("series == '$b'")[["horizon", "persistence"]]
    plot.backtest(forecaster, series=1, ax=ax)
    np.testing.assert_allclose(artist(ax, "the last value").get_xydata(), rows)
    paths = plot.report(forecaster, tmp_path, both, known)
    assert [path.stem for path in paths] == ["backtest-0", "forecast-0", "backtest-1", "forecast-1"]


def test_gates_and_gradient_flow(ax):
    network, steps = jnn.RNN("gru", 2, 3, 1, key=0), np.float32(X[:10] / [1, 50])
    (image,) = plot.gates(network, steps, ax=ax).images
    gates = network.gates(steps)[0]
    for tick in ax.get_yticklabels():
        middle = int(tick.get_position()[1])
        np.testing.assert_allclose(
            image.get_array()[middle - 1 : middle + 2].T, gates[tick.get_text()]
        )
    flow = plot.gradient_flow({"_$a$": network}, lags=10, ax=Figure().subplots())
    np.testing.assert_allclose(flow.lines[0].get_ydata(), jnn.gradient_by_lag(network, lags=10))
    assert "_$a$" in texts(flow)


def test_random_names_are_drawn_as_they_are(ax):
    letters = [*"$$\\_^{}%&<a", "\\$"]
    names = ["".join(RANDOM.choice(letters, 6)) for _ in range(60)]
    for name in names:
        ax.text(0, 0, literal(name))
    assert set(names) <= set(texts(ax))


def test_report_saves_what_suits_each_result(committee, classifier, sweep, forecaster, tmp_path):
    cases = [
        (committee, (), "history wiring"),
        (sweep, (X, Y), "history sweep predictions errors sensitivity"),
        (classifier, (X, LABELS), "history wiring confusion boundary growth sensitivity"),
        (forecaster, (SERIES,), "backtest forecast"),
    ]
    for number, (result, rows, names) in enumerate(cases):
        folder = tmp_path / "new" / str(number)
        paths = plot.report(result, folder, *rows)
        assert paths == [folder / f"{name}.png" for name in names.split()]
        assert all(imread(path)[..., :3].std() > 0.02 for path in paths)
    assert not pyplot.get_fignums()


def test_what_cannot_be_drawn_is_refused_by_name(committee, classifier, sweep, tmp_path):
    for picture, arguments, message in [
        (plot.history, [committee.model], "needs a Fit, not a Committee"),
        (plot.predictions, [classifier, X, LABELS], "use plot.confusion"),
        (plot.confusion, [committee, X, Y], "use plot.predictions"),
        (plot.wiring, [sweep], "a cascade from jnn.grow, not a MLP"),
        (plot.boundary, [committee], "needs a classifier"),
        (plot.boundary, [classifier, X], "both x and y"),
        (plot.response, [classifier, 0], "unit must be"),
        (plot.sweep, [committee], "the result of jnn.sweep"),
        (plot.learning_curve, [committee.history], "the table from jnn.learning_curve"),
        (plot.sensitivity, [committee], "the table from jnn.sensitivity"),
        (plot.fitness, [sweep], "a fit from jnn.grow"),
        (plot.fitness, ["best"], "generations, population"),
        (plot.forecast, [committee, SERIES], "the result of jnn.forecast"),
        (plot.gates, [committee, X], "a jnn.RNN"),
        (plot.report, [committee.model, tmp_path / "plots"], "needs a Fit or a Forecaster"),
        (plot.report, [sweep, tmp_path / "plots", X[NAMES[:1]], Y], "lacks columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            picture(*arguments)
    assert not pyplot.get_fignums()
    assert not list(tmp_path.iterdir())


def test_matplotlib_and_xlsxwriter_wait_for_their_first_use():
    script = (
        "import sys, jnn.plot, jnn.export; assert not {'matplotlib', 'xlsxwriter'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_notebook_shows_a_fits_summary_with_names_as_text(committee, classifier, sweep):
    def facts(fit):
        return {name.text: fact.text for name, fact in ElementTree.fromstring(fit._repr_html_())}

    assert facts(committee)["Inputs"] == ", ".join(NAMES)
    assert f"RMSE {committee.validation_error**0.5:.4g}" in facts(committee)["Validation"]
    assert facts(sweep)["Rows"] == "72 training, 24 validation, 24 test"
    assert facts(classifier)["Classes"] == "$out_$, _$in$"
    assert facts(classifier)["Validation"] == "no rows were held out"
