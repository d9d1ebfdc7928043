"""Comparisons: a sweep's networks, a learning curve, and the inputs' effects."""

from typing import Any

import numpy as np
import pandas as pd

from jnn.core.settings import check_count
from jnn.plot._axes import (
    BLUE,
    GREY,
    RED,
    SPLITS,
    Axes,
    axes,
    colour,
    expect,
    input_label,
    legend,
    literal,
    log_if_wide,
)
from jnn.workflow.summary import error_name
from jnn.workflow.sweeping import Sweep

MOST_INPUTS = 25


def sweep(result: Sweep, *, ax: Axes | None = None) -> Axes:
    """Every network's validation error by size, with medians, and rings on the committee."""
    runs = expect(result, Sweep, "sweep", "the result of jnn.sweep").runs
    sizes = runs.sort_values("weights", kind="stable")["hidden"].unique().tolist()
    functions = runs["activation"].unique().tolist()
    shifts = (runs["activation"].map(functions.index) - (len(functions) - 1) / 2) / len(functions)
    runs["place"] = runs["hidden"].map(sizes.index) + 0.4 * shifts
    title = f"Sweep of {len(runs)} networks"
    ax = axes(ax, xlabel="hidden units", ylabel=f"validation {error_name(result)}", title=title)
    entries: dict[str, Any] = {}
    for number, function in enumerate(functions):
        own, ink = runs[runs["activation"] == function], colour(number, len(functions))
        ax.scatter(own["place"], own["validation_error"], 14, color=ink, alpha=0.6, linewidths=0)
        medians = own.groupby("place")["validation_error"].median()
        (entries[f"{literal(function)}, median"],) = ax.plot(medians, color=ink)
    kept = runs[runs["kept"]].sort_values("loss")[["place", "validation_error"]].to_numpy()
    entries["in the committee"] = ax.scatter(*kept.T, s=60, c="none", edgecolors="black", lw=0.7)
    entries["best"] = ax.scatter(*kept[0], s=110, c=RED, marker="*", zorder=3)
    comparable = error_name(result) == error_name(result, overall=True)
    if comparable and result.validation_error is not None and len(kept) > 1:
        entries["the committee"] = ax.axhline(result.validation_error, color=GREY, linestyle="--")
    every = len(sizes) // 25 + 1
    ax.set_xticks(range(0, len(sizes), every), sizes[::every])
    ax.tick_params("x", rotation=90 * (sum(map(len, sizes[::every])) > 50))
    log_if_wide(ax, runs["validation_error"])
    legend(ax, entries)
    return ax


def learning_curve(table: pd.DataFrame, *, output: int = 0, ax: Axes | None = None) -> Axes:
    """The result of `jnn.learning_curve`: training and test error by the number of rows."""
    table = _rows_of(table, "learning_curve", {"size", "split"}, output)
    figure, name = ("rmse", "RMSE") if "rmse" in table else ("error_rate", "error rate")
    ax = axes(ax, xlabel="rows fitted on", ylabel=name, title="Learning curve", xscale="log")
    for split, rows in table.sort_values("size").groupby("split", sort=False):
        ax.plot(rows["size"], rows[figure], "o-", color=SPLITS[str(split)], label=split)
    sizes = table["size"].unique()
    ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
    ax.set_xticks([], minor=True)
    ax.set_ylim(bottom=0)
    legend(ax)
    return ax


def sensitivity(table: pd.DataFrame, *, output: int = 0, ax: Axes | None = None) -> Axes:
    """The result of `jnn.sensitivity`: the inputs' effects, coloured by their mean slope."""
    table = _rows_of(table, "sensitivity", {"input", "effect", "slope"}, output)
    shown = table.nlargest(MOST_INPUTS, "effect")[::-1]
    title = "Sensitivity"
    if len(shown) < len(table):
        title += f": the {len(shown)} largest of {len(table)} inputs"
    xlabel = "effect: the RMS slope, times the input's deviation"
    ax = axes(ax, (6.4, max(3, 1.4 + len(shown) / 4)), xlabel=xlabel, title=title)
    places, slope = np.arange(len(shown)), shown["slope"].to_numpy()
    kinds = {
        "raises it on average": (slope > 0, BLUE),
        "lowers it on average": (slope < 0, RED),
        "no direction": (np.isnan(slope) | (slope == 0), GREY),
    }
    for label, (among, ink) in kinds.items():
        if among.any():
            ax.barh(places[among], shown["effect"][among], color=ink, label=label)
    ax.set_yticks(places, list(map(input_label, shown["input"])))
    legend(ax, loc="lower right")
    return ax


def _rows_of(table: Any, picture: str, columns: set[str], output: int) -> Any:
    """One output's rows of the table that `jnn.<picture>` made."""
    expect(table, pd.DataFrame, picture, f"the table from jnn.{picture}")
    if absent := sorted(columns - set(table.columns)):
        raise ValueError(f"plot.{picture} needs the table from jnn.{picture}, with {absent}.")
    outputs = table["output"] if "output" in table else np.zeros(len(table), int)
    check_count("output", output, 0, int(outputs.max()))
    return table[outputs == output]
