"""Every picture that suits a result, saved without a screen."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from jnn.data.tokens import Tokens
from jnn.nets.cascade import Cascade
from jnn.nets.cells import GRU, LSTM, Coupled, Peephole
from jnn.nets.rnn import RNN
from jnn.optim import Genetic, Polished
from jnn.plot._accuracy import confusion, errors, has_confusion, predictions
from jnn.plot._axes import Axes, literal
from jnn.plot._forecasts import backtest, forecast
from jnn.plot._plane import boundary, growth, is_planar
from jnn.plot._progress import fitness, history
from jnn.plot._recurrent import gates, gradient_flow
from jnn.plot._studies import sensitivity, sweep
from jnn.plot._wiring import wiring
from jnn.storage.file import PathLike, write_atomically
from jnn.studies.sensitivity import sensitivity as measure_sensitivity
from jnn.workflow.fit import Fit
from jnn.workflow.forecaster import Forecaster
from jnn.workflow.language_model import LanguageModel
from jnn.workflow.sweeping import Sweep

MOST_OUTPUTS = 8  # Outputs or series that get pictures of their own.
MOST_ROWS = 1000  # To measure sensitivity at.
MOST_COLUMNS = 200  # Sensitivity takes two passes for each.
DPI = 130
_GATED = (LSTM, Peephole, Coupled, GRU)
_SIZES = {"wiring": (9, 7), "growth": (11.4, 4.2), "predictions": (5.4, 5.4), "forecast": (8, 4.4)}

Pictures = Iterator[tuple[str, Callable[..., Axes]]]


def report(result: Any, directory: PathLike, x: Any = None, y: Any = None) -> list[Path]:
    """Save the pictures that suit `result` as PNG files, and return their paths.

    Args:
        result: A `Fit`, a `Sweep`, a `Forecaster` or a `LanguageModel`.
        directory: Where to save. It is made if need be, and pictures of the same names replaced.
        x: Rows to show the fit on; for a forecaster, the series.
        y: Their targets; for a forecaster, its extra inputs.
    """
    from matplotlib.figure import Figure

    result = result.fit if isinstance(result, LanguageModel) else result
    if not isinstance(result, Fit | Forecaster):
        raise ValueError(f"plot.report needs a Fit or a Forecaster, not a {type(result).__name__}.")
    if x is None and y is not None:
        raise ValueError("plot.report was given y without x.")
    pictures = _of_fit(result, x, y) if isinstance(result, Fit) else _of_forecaster(result, x, y)
    folder, files = Path(directory).expanduser(), {}
    for name, draw in pictures:
        # A figure that pyplot does not know needs no screen, and is freed like any object.
        figure = Figure(_SIZES.get(name.partition("-")[0], (6.4, 4.8)), DPI, layout="constrained")
        draw(ax=figure.subplots())
        figure.savefig(content := io.BytesIO(), format="png", dpi=DPI)
        files[folder / f"{name}.png"] = content.getvalue()
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in files.items():
        write_atomically(path, content)
    return list(files)


def _of_fit(fit: Fit, x: Any, y: Any) -> Pictures:
    member = int(np.argmax(getattr(fit.network, "shares", 0)))  # The one that counts most.
    network, targets = fit.members[member], fit.encoding.targets
    yield "history", partial(history, fit)
    if isinstance(fit, Sweep):
        yield "sweep", partial(sweep, fit)
    if isinstance(network, Cascade):
        yield "wiring", partial(wiring, fit, member=member)
        if isinstance(getattr(fit.method, "search", None), Genetic | Polished) and fit.n_units:
            yield "fitness", partial(fitness, fit)
    if isinstance(network, RNN):
        yield "gradient_flow", partial(gradient_flow, fit)
        if x is not None and len(x[0]) and isinstance(network.cells[0][0], _GATED):
            yield "gates", partial(gates, fit, x[0])
    if x is None or isinstance(fit.encoding.inputs, Tokens):
        return
    regression = fit.encoding.task == "regression"
    outputs = _numbered(targets.n_outputs) if regression else {}
    if y is not None:
        for output, suffix in outputs.items():
            yield f"predictions{suffix}", partial(predictions, fit, x, y, output=output)
            yield f"errors{suffix}", partial(errors, fit, x, y, output=output)
        if not regression and has_confusion(fit):
            yield "confusion", partial(confusion, fit, x, y)
            if is_planar(fit):
                yield "boundary", partial(boundary, fit, x, y)
                if isinstance(network, Cascade) and int(network.n_units):
                    yield "growth", partial(growth, fit, x, y, member=member)
    if len(fit.column_names) <= MOST_COLUMNS:
        table = measure_sensitivity(fit, x[:: len(x) // MOST_ROWS + 1])
        if not regression:  # Of two classes, one says it all.
            outputs = {1: ""} if targets.n_outputs == 1 else _numbered(targets.n_outputs)
        for output, suffix in outputs.items():
            yield f"sensitivity{suffix}", partial(_sensitivity, fit, table, output)


def _sensitivity(fit: Fit, table: Any, output: int, ax: Axes) -> Axes:
    """With a title that says what it is of."""
    sensitivity(table, output=output, ax=ax)
    targets: Any = fit.encoding.targets
    if fit.encoding.task == "classification" and targets.columns == 1:
        ax.set_title(f"{ax.get_title()}\nof the probability of {literal(fit.classes[output])}")
    elif targets.n_outputs > 1:
        ax.set_title(f"{ax.get_title()}\nof output {output}")
    return ax


def _of_forecaster(forecaster: Forecaster, series: Any, inputs: Any) -> Pictures:
    horizon = int(forecaster.backtest["horizon"].max())
    for number, suffix in _numbered(len(forecaster.series.scaler.offset)).items():
        yield f"backtest{suffix}", partial(backtest, forecaster, series=number)
        if series is None or (inputs is None and forecaster.inputs is not None):
            continue
        past, steps, truth = series, horizon, None
        if inputs is not None and (steps := len(inputs) - len(series)) <= 0:
            # With no inputs for the future, show the forecast of the last known steps.
            past, steps, truth = series[:-horizon], horizon, series[-horizon:]
        settings = {"truth": truth, "inputs": inputs, "series": number}
        yield f"forecast{suffix}", partial(forecast, forecaster, past, steps, **settings)
    if forecaster.network is not None:
        yield "history", partial(history, forecaster.network)


def _numbered(count: int) -> dict[int, str]:
    return {k: f"-{k}" if count > 1 else "" for k in range(min(count, MOST_OUTPUTS))}
