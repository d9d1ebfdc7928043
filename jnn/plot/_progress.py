"""How fitting went: errors by epoch or unit, and a genetic search's fitness."""

from typing import Any

import numpy as np
import pandas as pd

from jnn.classic import Evolved
from jnn.plot._axes import BLUE, GREY, SPLITS, Axes, axes, expect, legend, log_if_wide, whole_ticks
from jnn.workflow.fit import Fit
from jnn.workflow.summary import error_name
from jnn.workflow.sweeping import Sweep


def history(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """Each split's error by epoch or by hidden unit, with the point that was kept.

    A committee shows each member's errors and their mean, and a sweep its best network's.
    """
    prefix = "Best network: " if isinstance(fit, Sweep) else ""
    fit = fit.best if isinstance(fit, Sweep) else expect(fit, Fit, "history", "a Fit")
    table, grown = fit.history, "units" in fit.records
    step, runs = ("units", _runs(fit)) if grown else ("epoch", [table])
    title = (prefix + fit.status.message).capitalize().partition(", so")[0]
    ax = axes(ax, xlabel="hidden units" if grown else "epoch", ylabel=error_name(fit), title=title)
    names = [name for name in SPLITS if np.isfinite(table.get(f"{name}_error", np.nan)).any()]
    for name in names:
        curves = pd.concat([run.set_index(step)[f"{name}_error"] for run in runs], axis=1)
        if several := len(runs) > 1:
            for _, curve in curves.items():
                ax.plot(curve.dropna(), color=SPLITS[name], linewidth=0.6, alpha=0.3)
        mean = curves.dropna().mean(axis=1)  # As far as every member got.
        label = f"{name}, mean of {len(runs)} members" if several else name
        ax.plot(mean, color=SPLITS[name], marker="." if len(mean) < 60 else "", label=label)
    kept = [run[step][run["kept"]].max() for run in runs]
    span = " to ".join(map(str, sorted({min(kept), max(kept)})))
    label = f"kept: {span} units" if grown else f"kept: epoch {span}"
    for number, place in enumerate(sorted(set(kept))):
        ax.axvline(place, color=GREY, linestyle="--", linewidth=1, label=None if number else label)
    log_if_wide(ax, table[[f"{name}_error" for name in names]])
    whole_ticks(ax)
    legend(ax)
    return ax


def fitness(search: Any, *, ax: Axes | None = None) -> Axes:
    """The progress of a genetic search.

    Args:
        search: A grown `Fit`, for each installed unit's fitness and the generations that it took;
            results of `jnn.classic.evolve`, for their grades by generations; or an array of
            (generations, population), for the best, the median and the middle half.
        ax: The axes to draw on.
    """
    if isinstance(search, Fit):
        return _winners(search, ax)
    results = [search] if isinstance(search, Evolved) else search
    if isinstance(results, list | tuple) and results and isinstance(results[0], Evolved):
        steps, best = np.array(sorted((run.generations, run.grade) for run in results)).T
        values = None
    else:
        values = np.asarray(search)
        if values.ndim != 2 or not values.size or values.dtype.kind not in "iuf":
            raise ValueError(
                "plot.fitness needs a grown Fit, results of evolve, or numbers of shape "
                f"(generations, population), not a {type(search).__name__} of shape {values.shape}."
            )
        values = pd.DataFrame(np.where(np.isfinite(values), values, np.nan))
        steps, best = np.arange(len(values)), values.max(axis=1)
    ax = axes(ax, xlabel="generation", ylabel="fitness", title="Genetic search")
    ax.plot(steps, best, color=BLUE, marker="." if len(steps) < 60 else "", label="best")
    if values is not None:
        low, middle, high = values.quantile([0.25, 0.5, 0.75], axis=1).to_numpy()
        ax.plot(steps, middle, color=GREY, label="median")
        ax.fill_between(steps, low, high, color=GREY, alpha=0.2, linewidth=0, label="middle half")
    whole_ticks(ax)
    legend(ax)
    return ax


def _winners(fit: Fit, ax: Axes | None) -> Axes:
    if "score" not in fit.records or not fit.n_units:
        raise ValueError("plot.fitness needs a fit from jnn.grow with at least one hidden unit.")
    units = pd.concat(_runs(fit)).query("units > 0")
    ax = axes(
        ax, xlabel="hidden unit", ylabel="fitness", title="The fittest candidate of each pool"
    )
    for _, run in units.groupby("member"):
        ax.plot(run["units"], run["score"], color=GREY, linewidth=0.6, zorder=1)
    dots = ax.scatter(units["units"], units["score"], c=units["candidate_epochs"], cmap="viridis")
    ax.figure.colorbar(dots, ax=ax, label="generations")
    log_if_wide(ax, units["score"])
    whole_ticks(ax)
    return ax


def _runs(fit: Fit) -> list[pd.DataFrame]:
    """Each member's history at the sizes that were measured: a team's units share one entry."""
    runs = [run for _, run in fit.history.groupby("member")]
    entries = ["training_error", "score"]
    return [run[run[entries].ne(run[entries].shift(-1)).any(axis=1)] for run in runs]
