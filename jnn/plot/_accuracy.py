"""Predictions beside the truth, for each split."""

from typing import Any

import numpy as np

from jnn.core.settings import check_choice, check_count
from jnn.data.targets import Labels, Task, Values
from jnn.plot._axes import GREY, SPLITS, Axes, axes, expect, legend, literal
from jnn.studies.answers import Splits, answers_by_split, read_for
from jnn.workflow.fit import Fit

MOST_POINTS = 5000  # Of a split. The figures are of all its rows.
MOST_CLASSES = 40


def predictions(
    fit: Fit, x: Any, y: Any, *, output: int = 0, mask: Any = None, ax: Axes | None = None
) -> Axes:
    """Predicted against measured, with each split's R. A `log_target` gets logarithmic axes."""
    splits = _splits("predictions", "regression", fit, x, y, mask, output)
    targets = fit.encoding.targets
    scale = "log" if isinstance(targets, Values) and targets.log else "linear"
    title = _titled("Predicted against measured", fit, y, output)
    ax = axes(ax, (5, 5), xlabel="measured", ylabel="predicted", title=title)
    ax.set(xscale=scale, yscale=scale)
    for name, answers in splits.items():
        rows = np.random.default_rng(0).permutation(len(answers.rows))[:MOST_POINTS]
        measured, predicted = answers.truth[rows, output], answers.predicted[rows, output]
        r = answers.scores()[output]["r"]
        label = name if np.isnan(r) else f"{name}, R = {r:.3f}"
        size = np.clip(4000 / len(rows), 4, 24)
        ax.scatter(measured, predicted, size, SPLITS[name], alpha=0.6, linewidths=0, label=label)
    ends = (*ax.get_xlim(), *ax.get_ylim())
    ends = min(ends), max(ends)
    ax.plot(ends, ends, color=GREY, linewidth=1, zorder=0)
    ax.set(xlim=ends, ylim=ends, box_aspect=1)
    legend(ax, loc="upper left")
    return ax


def errors(
    fit: Fit, x: Any, y: Any, *, output: int = 0, mask: Any = None, ax: Axes | None = None
) -> Axes:
    """A histogram of measured less predicted, with each split's RMSE."""
    splits = _splits("errors", "regression", fit, x, y, mask, output)
    misses = {name: (a.truth - a.predicted)[:, output] for name, a in splits.items()}
    every = np.concatenate(list(misses.values()))
    fewest = min(map(len, misses.values()))
    reach, bins = np.abs(every).max() or 1.0, int(np.clip(fewest**0.5 * 0.7, 4, 30))
    edges = np.linspace(-reach, reach, 2 * bins + 2)  # One bin is centred on 0.
    title = _titled("Errors", fit, y, output)
    ax = axes(ax, xlabel="measured − predicted", ylabel="share of the split, %", title=title)
    for name, miss in misses.items():
        shares = 100 * np.histogram(miss, edges)[0] / len(miss)
        label = f"{name}, RMSE {splits[name].scores()[output]['rmse']:.3g}"
        ax.stairs(shares, edges, color=SPLITS[name], fill=True, alpha=0.15)
        ax.stairs(shares, edges, color=SPLITS[name], linewidth=1.5, label=label)
    ax.axvline(0, color=GREY, linewidth=1)
    legend(ax)
    return ax


def confusion(
    fit: Fit, x: Any, y: Any, *, split: str | None = None, mask: Any = None, ax: Axes | None = None
) -> Axes:
    """Counts of true against predicted class, on `split`: by default the least seen one."""
    splits = _splits("confusion", "classification", fit, x, y, mask, 0)
    split = list(splits)[-1] if split is None else split
    check_choice("split", split, splits)
    answers, labels = splits[split], splits[split].labels
    assert labels is not None
    if not has_confusion(fit):
        raise ValueError(f"plot.confusion needs one class a row, of at most {MOST_CLASSES}.")
    names = class_names(labels)
    counts = np.zeros((len(names), len(names)), int)
    both = (answers.truth, answers.predicted)
    np.add.at(counts, tuple(labels.probabilities(part).argmax(axis=1) for part in both), 1)
    title = f"{split.capitalize()} rows: {1 - np.trace(counts) / counts.sum():.1%} wrong"
    ax = axes(ax, (5, 5), xlabel="predicted", ylabel="true", title=title)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    size, upright = min(10, 150 / len(names)), sum(map(len, names)) > 40
    ax.set_xticks(range(len(names)), names, fontsize=size, rotation=90 * upright)
    ax.set_yticks(range(len(names)), names, fontsize=size)
    for row, column in np.argwhere(counts).tolist():
        ink = "white" if shares[row, column] > 0.55 else "black"
        ax.text(column, row, str(counts[row, column]), ha="center", va="center", c=ink, size=size)
    return ax


def class_names(labels: Labels) -> list[str]:
    """The classes' labels, or their numbers if y was one-hot."""
    return list(map(literal, range(labels.columns) if labels.one_hot else labels.classes))


def has_confusion(fit: Fit) -> bool:
    """Whether a classifier gives each row one class, of few enough to read."""
    labels: Any = fit.encoding.targets
    return (labels.exclusive or labels.columns == 1) and labels.n_outputs <= MOST_CLASSES


def _splits(picture: str, task: Task, fit: Fit, x: Any, y: Any, mask: Any, output: int) -> Splits:
    if expect(fit, Fit, picture, "a Fit").encoding.task != task:
        other = "confusion" if task == "regression" else "predictions"
        raise ValueError(f"plot.{picture} is for a {task}. For this fit, use plot.{other}.")
    check_count("output", output, 0, fit.encoding.targets.n_outputs - 1)
    return answers_by_split(fit, x, read_for(fit, x, y, None, mask), mask)


def _titled(title: str, fit: Fit, y: Any, output: int) -> str:
    name = y.columns[output] if hasattr(y, "columns") else getattr(y, "name", None)
    if name is None and fit.encoding.targets.n_outputs > 1:
        name = f"output {output}"
    return title if name in (None, "") else f"{title}: {literal(name)}"
