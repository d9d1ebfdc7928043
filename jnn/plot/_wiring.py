"""A cascade's wiring, drawn as Fahlman and Lebiere draw it."""

from typing import Any

import numpy as np
from jaxtyping import Float

from jnn.core.settings import check_count
from jnn.nets.cascade import Cascade
from jnn.plot._axes import BLUE, GREY, RED, Axes, axes, expect, input_label, legend
from jnn.workflow.fit import Fit

MOST_LABELS = 40  # Along each side.


def cascade_of(fit: Fit, member: int, picture: str) -> Cascade:
    """One member of a grown fit."""
    members = expect(fit, Fit, picture, "a Fit").members
    check_count("member", member, 0, len(members) - 1)
    return expect(members[member], Cascade, picture, "a cascade from jnn.grow")


def wiring(fit: Fit, *, member: int = 0, ax: Axes | None = None) -> Axes:
    """Each source runs along a row, and each unit sums a column. A mark's area is its weight.

    Squares are frozen weights, crosses the outputs' weights, and diamonds a unit's own past. A
    pruned connection has no mark. All the ramps share a row, which shows the norm of their weights.
    """
    network = cascade_of(fit, member, "wiring")
    weights, sources = _weights(network), ["bias", *map(input_label, fit.input_names)]
    if network.ramps is not None:
        sources.append(f"{np.count_nonzero(network.ramps.height)} ramps")
    units, fixed = int(network.n_units), len(sources)
    (width, height), own = weights.shape, np.arange(units)
    title = f"{units} hidden units, {int(network.n_weights)} weights"
    title = f"Member {member}: {title}" if len(fit.members) > 1 else title
    ax = axes(
        ax, (float(np.clip(width / 4 + 2.5, 6.4, 10)), float(np.clip(height / 4 + 1.5, 4, 9)))
    )
    ax.set(title=title, xlim=(-0.8, width - 0.2), ylim=(-0.8, height + 0.8))
    ax.spines[:].set_visible(False)
    box = np.array(ax.bbox.size) * 72 / ax.figure.dpi
    pitch = min(box[0] / (width + 1), box[1] / (height + 1), 20)  # In points.

    lines: dict[str, Any] = {"colors": "#BBBBBB", "linewidths": min(0.8, pitch / 12), "zorder": 0}
    ax.hlines(np.arange(height), np.append(np.full(fixed, -0.8), own), width - 0.5, **lines)
    tops = np.minimum(fixed + np.arange(width), height)
    ax.vlines(np.arange(width), -0.8, tops, **lines)
    ax.scatter(np.arange(width), tops, (0.75 * pitch) ** 2, "white", edgecolors="black", lw=0.7)

    columns, rows = np.nonzero(weights)
    values = weights[columns, rows]
    # A few huge weights would shrink all the others to dots.
    largest = np.quantile(np.abs(values), 0.95) if len(values) else 1
    areas = (0.7 * pitch) ** 2 * np.clip(np.abs(values) / largest, 0.06, 1)
    inks = np.where(values > 0, BLUE, RED)
    if network.ramps is not None:
        inks[rows == fixed - 1] = GREY
    shapes = np.where(columns >= units, "X", np.where(rows == fixed + columns, "D", "s"))
    entries = {
        name: ax.scatter([], [], 30, ink) for name, ink in [("positive", BLUE), ("negative", RED)]
    }
    for shape, name in {"s": "frozen", "D": "own past", "X": "retrained"}.items():
        if (on := shapes == shape).any():
            ax.scatter(columns[on], rows[on], areas[on], inks[on], marker=shape, lw=0, gid=name)
            entries[name] = ax.scatter([], [], 30, "black", marker=shape, lw=0)
    legend(ax, entries, loc="upper left", frameon=False, bbox_to_anchor=(1, 1))

    numbers = [str(unit + 1) for unit in range(units)]
    outputs = ["out"] if width == units + 1 else [f"out {k + 1}" for k in range(width - units)]
    for axis, names in {
        ax.yaxis: sources + [f"unit {n}" for n in numbers],
        ax.xaxis: numbers + outputs,
    }.items():
        every = -(-len(names) // MOST_LABELS)
        places = list(range(len(names)))[::-every][::-1]
        size = np.clip(pitch * every, 4, 9)
        if axis is ax.yaxis and fixed <= MOST_LABELS:  # The inputs' names matter most.
            size = np.clip(pitch, 4, 9)
            places = [*range(fixed), *(place for place in places if place >= fixed)]
        axis.set_ticks(places, [names[place] for place in places], fontsize=size)
    ax.tick_params(length=0)
    ax.tick_params("x", rotation=90 * (len(outputs) > 1 and width > 12))
    ax.set(xlabel="to unit", ylabel="from")
    return ax


def _weights(network: Cascade) -> Float[np.ndarray, "targets sources"]:
    """A row for each unit and output, with the ramps' columns merged."""
    units = int(network.n_units)
    weights = np.vstack([np.asarray(network.hidden)[:units], network.output])
    inputs, ramps, hidden = np.split(weights, [1 + network.n_inputs, network.n_fixed], axis=1)
    merged = [np.linalg.norm(ramps, axis=1, keepdims=True)] if ramps.size else []
    return np.hstack([inputs, *merged, hidden[:, :units]])
