"""A network of two inputs, over their plane."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Int

from jnn.core.settings import check_count
from jnn.data.columns import Columns
from jnn.data.kinds import NUMBER
from jnn.data.layout import Layout
from jnn.data.targets import Labels
from jnn.nets.cascade import Cascade
from jnn.plot._accuracy import MOST_POINTS, class_names, has_confusion
from jnn.plot._axes import Axes, axes, colour, expect, input_label, legend
from jnn.plot._wiring import cascade_of
from jnn.studies.answers import read_for
from jnn.workflow.fit import Fit

SIDE = 192  # Points along each input.
STAGES = 6


def is_planar(fit: Fit) -> bool:
    """Whether the fit is on a table of two columns of numbers."""
    inputs = fit.encoding.inputs
    return isinstance(inputs, Columns) and inputs.kinds == (NUMBER, NUMBER)


def boundary(fit: Fit, x: Any = None, y: Any = None, *, ax: Axes | None = None) -> Axes:
    """The predicted class over the plane of two inputs, under the rows `x` with labels `y`."""
    plane = _Plane(fit, "boundary")
    labels = plane.labels()
    rows = None if x is None and y is None else plane.rows(x, y)
    chances = labels.probabilities(fit.outputs_of(plane.table, Layout(SIDE**2))[0])
    ax = plane.framed(ax, "Decision boundary")
    plane.shade(ax, chances, rows, 20)
    names = class_names(labels)
    entries = {
        name: ax.scatter([], [], color=colour(k, len(names))) for k, name in enumerate(names)
    }
    legend(ax, entries, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def response(fit: Fit, unit: int, *, member: int = 0, ax: Axes | None = None) -> Axes:
    """One hidden unit's output over the plane of two inputs. Units count from 1."""
    network, plane = cascade_of(fit, member, "response"), _Plane(fit, "response")
    check_count("unit", unit, 1, int(network.n_units))
    values = plane.features(network, plane.table)[:, network.n_fixed + unit - 1]
    ax = plane.framed(ax, f"Unit {unit}")
    ax.figure.colorbar(plane.image(ax, values), ax=ax, label="output")
    return ax


def growth(
    fit: Fit,
    x: Any,
    y: Any,
    *,
    sizes: Sequence[int] | None = None,
    member: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """For each of `sizes`, the newest unit's response above the decision boundary by then.

    A fit keeps only its last output weights, so those of smaller sizes are fitted again, by
    logistic regression on `x` and `y`. The panels are the `child_axes` of the result.
    """
    network, plane = cascade_of(fit, member, "growth"), _Plane(fit, "growth")
    labels, count, rows = plane.labels(), int(network.n_units), plane.rows(x, y)
    if sizes is None:
        sizes = sorted({round(size) for size in np.linspace(1, count, STAGES).tolist()})
    if not count or not len(sizes):
        raise ValueError("plot.growth needs at least one hidden unit to show.")
    for size in sizes:
        check_count("Each of sizes", size, 1, count)
    seen, everywhere = (plane.features(network, table) for table in (rows[0], plane.table))
    ax = axes(ax, (max(1.9 * len(sizes), 4), 4.2))
    ax.set_axis_off()
    for place, size in enumerate(sizes):
        end, width = network.n_fixed + size, 1 / len(sizes)
        above, below = (
            ax.inset_axes(
                ((place + 0.03) * width, bottom, 0.94 * width, 0.43), xticks=[], yticks=[]
            )
            for bottom in (0.51, 0)
        )
        if size < count:
            chances = _refitted(seen[:, 1:end], rows[1], everywhere[:, 1:end], labels)
        else:
            outputs = fit.alone(member).outputs_of(plane.table, Layout(SIDE**2))[0]
            chances = labels.probabilities(outputs)
        plane.image(above, everywhere[:, end - 1])
        plane.shade(below, chances, rows, 5)
        above.set_title(f"unit {size}", fontsize="medium")
        below.set_title(f"boundary with {size}", fontsize="medium")
    return ax


def _refitted(
    seen: Float[np.ndarray, "rows features"],
    classes: Int[np.ndarray, " rows"],
    everywhere: Float[np.ndarray, "points features"],
    labels: Labels,
) -> Float[np.ndarray, "points classes"]:
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(solver="newton-cholesky")
    model.fit(seen.astype(float), classes, sample_weight=100.0)  # So the penalty hardly counts.
    chances = np.zeros((len(everywhere), max(labels.n_outputs, 2)))
    chances[:, np.unique(classes)] = model.predict_proba(everywhere)
    return chances


Rows = tuple[Float[np.ndarray, "rows 2"], Int[np.ndarray, " rows"]]  # Places and classes.


class _Plane:
    """A grid that reaches a little beyond the training rows."""

    def __init__(self, fit: Fit, picture: str) -> None:
        if not is_planar(expect(fit, Fit, picture, "a Fit")):
            raise ValueError(
                f"plot.{picture} needs a fit on a table of two columns of numbers, and this one "
                f"has the columns {fit.column_names}."
            )
        self._fit, self._picture = fit, picture
        self._columns: Any = fit.encoding.inputs
        low, high = self._columns.limits
        margin = np.where(high > low, 0.06 * (high - low), np.maximum(np.abs(low), 1))
        self._sides = np.linspace(low - margin, high + margin, SIDE).T
        self._extent = tuple(self._sides[:, [0, -1]].ravel())
        self.table = np.stack(np.meshgrid(*self._sides), axis=-1).reshape(-1, 2)

    def labels(self) -> Labels:
        labels = self._fit.encoding.targets
        if not isinstance(labels, Labels) or not has_confusion(self._fit):
            raise ValueError(f"plot.{self._picture} needs a classifier with one class a row.")
        return labels

    def rows(self, x: Any, y: Any) -> Rows:
        if x is None or y is None:
            raise ValueError(f"plot.{self._picture} takes the rows as both x and y.")
        examples, labels = read_for(self._fit, x, y), self.labels()
        classes = labels.probabilities(labels.encode(examples.y, examples.labelled.place))
        some = np.random.default_rng(0).permutation(len(classes))[:MOST_POINTS]
        return examples.x[some], classes.argmax(axis=1)[some]

    def features(
        self, network: Cascade, table: Float[np.ndarray, "rows 2"]
    ) -> Float[np.ndarray, "rows width"]:
        return np.asarray(_features(network, self._columns.encode(table))).T

    def framed(self, ax: Axes | None, title: str) -> Axes:
        across, up = map(input_label, self._fit.column_names)
        return axes(ax, (5.6, 4.6), title=title, xlabel=across, ylabel=up)

    def image(self, ax: Axes, values: Float[np.ndarray, "points *rgb"]) -> Any:
        grid = values.reshape(SIDE, SIDE, *values.shape[1:])
        return ax.imshow(grid, "gray", origin="lower", extent=self._extent, aspect="auto")

    def shade(
        self, ax: Axes, chances: Float[np.ndarray, "points classes"], rows: Rows | None, dot: float
    ) -> None:
        """Each class's region in its colour, paler where it is less sure."""
        from matplotlib.colors import to_rgba_array

        count, winner = chances.shape[1], chances.argmax(axis=1)
        inks = to_rgba_array([colour(k, count) for k in range(count)])[:, :3]
        depth = 0.1 + 0.3 * np.clip((count * chances.max(axis=1) - 1) / (count - 1), 0, 1)
        self.image(ax, 1 - depth[:, None] * (1 - inks[winner]))
        for k in np.unique(winner)[1:]:
            lead = chances[:, k] - np.delete(chances, k, axis=1).max(axis=1)
            ax.contour(*self._sides, lead.reshape(SIDE, SIDE), [0], colors="k", linewidths=0.5)
        if rows is not None:
            dot *= np.clip(200 / len(rows[1]), 0.2, 3)
            ax.scatter(
                *rows[0].T, s=dot, c=inks[rows[1]], edgecolors="k", linewidths=min(dot / 30, 0.5)
            )
        ax.axis(self._extent)


_features = jax.jit(Cascade.features)
