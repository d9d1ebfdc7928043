"""Every notebook runs, draws its figures, and finds what its prose says it finds."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib import pyplot

pyplot.switch_backend("agg")

NOTEBOOKS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))


def two_spirals(n):
    assert (n.fit.predict(n.x) == n.labels).all()
    assert n.fit.status == "goal"
    assert 0.7 < n.right < 0.95


def cascade_variants(n):
    assert n.units["default"].mean() < n.units["classic"].mean()
    sizes = n.pruned.connections.groupby("source")["weight"].agg(lambda w: w.abs().sum())
    assert sizes[[*"wxyz"]].sum() < 0.3 * sizes[["a", "b"]].sum()
    assert (n.genetic.predict(n.bits) == n.odd).all()
    assert n.right == 1


def permeability(n):
    assert (n.y.groupby(n.core).nunique() == 1).all()
    assert all(n.by_row[model] < n.by_core[model] for model in ("rmse", "linear_rmse"))
    assert 0.8 < n.by_core["rmse"] / n.by_core["linear_rmse"] < 1
    assert 10 ** n.by_core["rmse"] == pytest.approx(2.5, abs=0.3)
    effects = n.effects.set_index("input")
    assert effects.slope["area"] > 0 > effects.slope["peri"]
    assert effects.share["shape"] < 0.1
    assert Path("log10_permeability.xlsx").exists()


def tables_against_boosting(n):
    cascades, boosting, linear, covered = n.scores.mean()
    assert cascades < boosting < 0.7 * linear
    assert covered == pytest.approx(0.9, abs=0.05)
    slopes = n.effects.set_index("input")["slope"]
    assert min(slopes["age"], slopes["cement"]) > 0 > slopes["water"]


def recurrent_cells(n):
    assert n.errors["simple"] > 0.14
    assert n.errors["gru"] < 0.01


def prices_and_words(n):
    assert n.prices.network_share == 0
    assert n.dax.iloc[-1] < n.prices.interval(n.dax[:-20], 20)[0][-1]
    prices, sun = n.prices.backtest.mean(), n.sun.backtest.mean()
    assert prices["forecaster"] == pytest.approx(prices["persistence"], rel=0.15)
    assert sun["forecaster"] < 0.7 * sun["persistence"]
    for prompt, ending in {"the cat near the dogs": "s", "the cats near the dog": ""}.items():
        expected = {f"sleep{ending}": 0.5, f"sing{ending}": 0.5}
        assert dict(n.model.likeliest(prompt, 2)) == pytest.approx(expected, abs=0.2)


def textbook_rules(n):
    assert np.allclose(n.exact, n.targets)
    assert not np.allclose(n.hebb, n.targets, atol=0.1)
    assert (n.on_and.converged, n.on_xor.converged) == (True, False)
    assert (n.grown.n_units, n.grown.predict(n.bits).tolist()) == (1, n.xor.tolist())
    assert abs(n.direction @ np.linalg.eigh(np.cov(n.points.T))[1][:, -1]) > 0.99
    assert np.bincount(n.winners).tolist() == pytest.approx([100] * 3, abs=5)
    assert n.recalled[0] == 1
    assert n.recalled[-1] < 0.1


def your_own_score(n):
    means = {name: counts.mean() for name, counts in n.units.items()}
    assert all(len(counts) == 1000 for counts in n.units.values())
    assert means["projected"] + 0.5 < means["covariance"] < means["correlation"] + 0.02


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_bears_out_its_prose(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = [c for c in json.loads(path.read_text("utf-8"))["cells"] if c["cell_type"] == "code"]
    assert not any(cell["outputs"] or cell["execution_count"] for cell in cells)
    names = {"__name__": "notebook"}
    try:
        for cell in cells:
            exec(compile("".join(cell["source"]), f"{path.name}, {cell['id']}", "exec"), names)
        assert pyplot.get_fignums()
        for number in pyplot.get_fignums():
            pyplot.figure(number).canvas.draw()
    finally:
        pyplot.close("all")
    globals()[path.stem.partition("_")[2]](SimpleNamespace(**names))
