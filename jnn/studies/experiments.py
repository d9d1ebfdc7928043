"""`jnn.experiment`: a grid of settings, each fitted from several seeds."""

import dataclasses
import functools
import inspect
import itertools
import math
import warnings
from collections.abc import Iterable, Mapping
from typing import Any

import equinox as eqx
import numpy as np
import pandas as pd

from jnn.core.keys import as_key, generator
from jnn.core.settings import check_choice, check_count, check_number
from jnn.data.examples import as_split
from jnn.data.splits import Split
from jnn.nets.mlp import MLP
from jnn.runtime.checkpoint import Checkpoint
from jnn.storage.file import PathLike
from jnn.studies.measures import measures_of, summary_table
from jnn.workflow import growing, training
from jnn.workflow.job import AUTO
from jnn.workflow.running import MAX_RUNS, Work, finish_all


def experiment(
    x: Any,
    y: Any,
    grid: Mapping[str, Any] | None = None,
    *,
    seeds: int = 10,
    key: Any = 0,
    test: float | None = 0.2,
    level: float = 0.95,
    checkpoint: PathLike | None = None,
    progress: bool | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Fit every combination of settings from each seed, and return the means with intervals.

    The table has a column for each name in `grid`, then `measure`, `mean`, `low`, `high`, `seeds`
    and each seed's `values`. Ctrl-C returns the runs so far.

    Args:
        x: (rows, inputs), or (sequences, time, inputs): an array, a list or a frame.
        y: A value, a row of values or a label, for each row or step.
        grid: For keywords of `jnn.grow` or `jnn.train`, a list of values to try, or a dictionary
            from labels to values.
        seeds: The runs of each combination. A seed gives all combinations the same test rows.
        key: A JAX key or a whole number, from which the seeds are drawn.
        test: The share of the rows that each seed tests on, or None.
        level: The confidence of the intervals.
        checkpoint: A file to keep the finished runs in, and to resume from.
        progress: Whether to show a bar. By default, on long work in a terminal or notebook.
        settings: Keywords for all the runs. With a `model` here or in the grid, they go to
            `jnn.train`. It is a function from a key to a network, or an MLP to draw afresh.
    """
    check_count("seeds", seeds)
    check_number("level", level, 0, 1, strict=True)
    check_choice("progress", progress, (True, False, None))
    if test is not None:
        check_number("test", test, 0, 1, strict=True)
    axes = _axes(grid, settings)
    if seeds * math.prod(map(len, axes.values())) > MAX_RUNS:
        raise ValueError(f"That is more than the limit of {MAX_RUNS:,} runs in an experiment.")
    cells = [dict(zip(axes, cell, strict=True)) for cell in itertools.product(*axes.values())]
    chosen = [settings | {name: value for name, (_, value) in cell.items()} for cell in cells]
    keys = generator(key).integers(2**63, size=seeds).tolist()
    runs = list(itertools.product(chosen, keys))

    # Every combination is checked before the first is run.
    for own in chosen[1:]:
        _set_up(x, y, own, keys[0], test)
    kept = Checkpoint(checkpoint).of(function="experiment", seeds=seeds, test=test, grid=axes)
    kept = kept.of(**settings).including(
        _set_up(x, y, chosen[0] | {"checkpoint": checkpoint}, keys[0], test).job.checkpoint
    )

    def measures(number: int, work: Work, seconds: float) -> dict[str, float]:
        own = runs[number][0]
        return measures_of(work.result(), x, y, own.get("sample_weight"), own.get("mask"))

    set_ups = [functools.partial(_set_up, x, y, *run, test) for run in runs]
    done = finish_all(set_ups, measures, kept, progress)
    if len(done) < len(runs):
        warnings.warn(f"jnn: interrupted after {len(done)} of {len(runs)} runs.", stacklevel=2)
    labels = [{name: label for name, (label, _) in cell.items()} for cell in cells]
    by_cell = [[done.get(cell * seeds + s, {}) for s in range(seeds)] for cell in range(len(cells))]
    return summary_table(labels, by_cell, level)


def _axes(grid: Any, settings: dict[str, Any]) -> dict[str, list[tuple[Any, Any]]]:
    """For each name in the grid, its labels and values."""
    if not isinstance(grid := {} if grid is None else grid, Mapping):
        raise ValueError(f'grid must be like {{"max_units": [5, 10]}}, not {grid!r}.')
    function = training.train if "model" in {*grid, *settings} else growing.grow
    known = inspect.signature(function).parameters.keys()
    for name in (*grid, *settings):
        if name not in known - {"x", "y", "key", "checkpoint", "progress", "show"}:
            hint = "" if function is training.train else " For jnn.train's, pass a model."
            raise ValueError(f"{name} is no setting of jnn.{function.__name__} to vary.{hint}")
        if name in grid and name in settings:
            raise ValueError(f"{name} is both in the grid and a keyword. Leave one of them out.")
    axes = {}
    for name, values in grid.items():
        if isinstance(values, Mapping):
            axes[name] = list(values.items())
        elif isinstance(values, Iterable) and not isinstance(values, str):
            axes[name] = [(value, value) for value in itertools.islice(values, MAX_RUNS + 1)]
        if not axes.get(name):
            raise ValueError(f"The grid needs a list or a dictionary of values for {name}.")
        if not all(label is None or np.isscalar(label) for label, _ in axes[name]):
            raise ValueError(f'Label the values of {name}, as in {{"first": ..., "second": ...}}.')
    return axes


def _set_up(x: Any, y: Any, settings: dict[str, Any], key: int, test: float | None) -> Work:
    settings = dict(settings, key=key)
    trains = "model" in settings
    if test is not None:
        default = training.default_split(settings.get("solver")) if trains else growing.FIVE_FOLDS
        settings["validation"] = _with_test(settings.get("validation", AUTO), default, test)
    if not trains:
        return inspect.unwrap(growing.grow)(x, y, **settings)
    model = _network(settings.pop("model"), key)
    return inspect.unwrap(training.train)(model, x, y, **settings)


def _with_test(validation: Any, default: Split, test: float) -> Split:
    split = default if isinstance(validation, str) and validation == AUTO else as_split(validation)
    if not isinstance(split, Split):
        raise ValueError("A scikit-learn splitter leaves no rows to test on. Pass test=None.")
    return split if np.ndim(split.test) or split.test else dataclasses.replace(split, test=test)


def _network(model: Any, key: int) -> Any:
    seed = np.random.default_rng([key, 1]).integers(2**32, size=2, dtype=np.uint32)
    if isinstance(model, MLP):
        return model.reinitialised(as_key(seed))
    if isinstance(model, eqx.Module) or not callable(model):
        raise ValueError(
            "Each seed needs weights of its own, so model must be an MLP or a function such as "
            'lambda key: jnn.RNN("lstm", 8, 32, 1, key=key).'
        )
    return model(as_key(seed))
