"""`jnn.forecast`: a forecaster from a series' own past."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Bool, Float

from jnn.core.keys import generator
from jnn.core.settings import check_choice, check_count, check_number
from jnn.data.blocks import Table
from jnn.data.series import SeriesColumns, first_complete, held, read_series
from jnn.nets.cells import CELLS
from jnn.nets.rnn import RNN
from jnn.runtime.threads import serial_blas
from jnn.series import autoregression
from jnn.series.autoregression import Autoregression
from jnn.series.diagnosis import longest_season, wanders
from jnn.series.support import supported_share
from jnn.workflow.fit import Fit
from jnn.workflow.forecaster import MAX_HORIZON, Blend, Forecaster, joined
from jnn.workflow.growing import grow
from jnn.workflow.hybrid import Forecasts, Hybrid, Origins, learn_correction
from jnn.workflow.training import train

HORIZON = 12
HIDDEN = 32
WINDOW = 32  # For the network, and for the linear forecast where there is no long season.
MAX_TERMS = 1024  # The window times the columns.
MAX_ORIGINS = 2000
LEAST_HELD_OUT = 4
_OWN_KEYWORDS = {"task", "mask", "sample_weight", "groups", "output", "start", "log_target"}


def forecast(
    series: Any,
    *,
    key: Any = 0,
    inputs: Any = None,
    horizon: int | None = None,
    cell: Any = "lstm",
    hidden: int | None = None,
    window: int | None = None,
    validation: float = 0.15,
    test: float = 0.15,
    linear: bool = True,
    **fitting: Any,
) -> Forecaster:
    """Fit a linear autoregression, and a recurrent network to what that leaves.

    The steps are split by time. The first train, and set the scaling and the window.
    The next stop the network's training and decide how much of it is kept. The last are the
    backtest. After that, the linear part is fitted again to all the steps.

    Args:
        series: (time,) or (time, series), oldest first and evenly spaced. NaN marks a gap.
        key: A JAX key, or a whole number as the seed.
        inputs: (time,) or (time, inputs): extra inputs that are known in advance.
        horizon: How far ahead to validate and backtest: 12 steps by default, or fewer for a short
            series. The forecaster takes any horizon.
        cell: A cell of `jnn.RNN`, "cascade" for the recurrent cascade, or None for no network.
        hidden: The network's units, 32 by default.
        window: How many past steps the linear forecast may read, and the network does read. By
            default 32, or for the first, three seasons if that is more; neither takes over a
            quarter of the training steps.
        validation: The share of the steps that validate.
        test: The share of the steps in the backtest.
        linear: False lets the network forecast alone, whatever validation says.
        fitting: For `jnn.train` or `jnn.grow`, such as `epochs`, `solver` or `progress`.
    """
    check_choice("linear", linear, (True, False))
    if cell is None and not linear:
        raise ValueError("With cell=None and linear=False, nothing is left to forecast with.")
    fitter = _fitter(cell, hidden, key, fitting)
    values = read_series("series", series)
    extra = np.empty((len(values), 0)) if inputs is None else read_series("inputs", inputs)
    if len(extra) != len(values):
        raise ValueError(f"series has {len(values)} steps, but inputs has {len(extra)}.")
    table, count = joined(values, extra), values.shape[1]
    table = table[first_complete(table) :]
    training, known, horizon = _split(table[:, :count], validation, test, horizon, window)

    past = held(table[:training])
    columns = SeriesColumns.learn(series, past[:, :count])
    others = None if inputs is None else SeriesColumns.learn(inputs, past[:, count:])
    table[:, :count] = columns.scaler.apply(table[:, :count])
    if others is not None:
        table[:, count:] = others.scaler.apply(table[:, count:])

    context = window or min(WINDOW, training // 4)
    window = _window(held(table[:training, :count]).T, table.shape[1], window)

    def fitted(end: int, window: int) -> tuple[Hybrid, Bool[np.ndarray, " series"]]:
        with serial_blas:
            differenced = np.array([wanders(own, window) for own in held(table[:end, :count]).T])
            return Hybrid(autoregression.fit(table[:end], differenced, window)), differenced

    def validated(model: Hybrid, horizon: int) -> Forecasts:
        return _errors(model, table[:known], count, training, horizon)

    first, second, last = (fitted(end, window)[0] for end in (training, known, len(table)))
    persistence = Hybrid(Autoregression.persistence(table.shape[1], count))
    hybrid, share = first, np.zeros(count)
    if fitter is not None:
        short, differenced = fitted(training, min(window, context))
        # Lags that hardly help would blur the errors that the network has to learn.
        with_all, with_few = (np.nansum(validated(model, 1) ** 2) for model in (first, short))
        base = (first if with_all < 0.8 * with_few else short).linear
        if not linear:  # The network still forecasts the change of a series that wanders.
            base = Autoregression(persistence.linear.weights * differenced, np.zeros(count))
        correction = learn_correction(fitter, base, differenced, table[:known], training, context)
        hybrid, share = Hybrid(base, correction), np.ones(count)
        if linear:
            share = supported_share(validated(first, horizon), validated(hybrid, horizon))
    systems = {
        "forecaster": Blend(second, hybrid, share),
        "linear": second,
        "persistence": persistence,
    }
    errors = {name: _errors(model, table, count, known, horizon) for name, model in systems.items()}
    return Forecaster(Blend(last, hybrid, share), columns, others, errors)


def _fitter(
    cell: Any, hidden: int | None, key: Any, fitting: dict[str, Any]
) -> Callable[..., Fit] | None:
    """The function that fits the network to its windows."""
    seed = int(generator(key).integers(2**31))
    if not isinstance(cell, Callable):
        check_choice("cell", cell, (*CELLS, "cascade", None))
    if refused := sorted(_OWN_KEYWORDS.intersection(fitting) if cell else fitting):
        raise ValueError(f"forecast{'' if cell else ' with cell=None'} does not take {refused}.")
    if cell in ("cascade", None):
        if hidden is not None:
            raise ValueError(f"hidden is the size of a jnn.RNN, and cell={cell!r} has none.")
        return functools.partial(grow, key=seed, **fitting) if cell else None

    def fit(x: np.ndarray, y: np.ndarray, **keywords: Any) -> Fit:
        network = RNN(cell, x.shape[2], HIDDEN if hidden is None else hidden, y.shape[2], key=seed)
        if "solver" not in fitting:  # A short series has few windows, and still needs updates.
            keywords["batch_size"] = 8 if len(x) < 256 else 32
        return train(network, x, y, key=seed, **keywords | fitting)

    return fit


def _window(each: Float[np.ndarray, "series time"], columns: int, given: int | None) -> int:
    """The rows that the linear forecast may read."""
    if given is not None:
        check_count("window", given, 2, MAX_TERMS // columns)
        return given
    wanted = max(WINDOW, *(3 * longest_season(series) + 2 for series in each))
    return max(min(wanted, min(each.shape[1] // 4, MAX_TERMS // 2) // columns), 2)


def _split(
    values: Table, validation: float, test: float, horizon: int | None, window: int | None
) -> tuple[int, int, int]:
    """Where the training and the validation steps end, and the horizon to judge by."""
    check_number("validation", validation, 0, 1, strict=True)
    check_number("test", test, 0, 1, strict=True)
    if validation + test >= 1:
        raise ValueError(f"validation={validation} and test={test} leave no steps to train on.")
    if horizon is not None:
        check_count("horizon", horizon, 1, MAX_HORIZON)
    if window is not None:
        check_count("window", window, 2)
    # The shares are of the complete steps, so that no part is all gap.
    complete = np.flatnonzero(~np.isnan(values).any(axis=1))
    sizes = [round(share * len(complete)) for share in (validation, test)]
    least, spare = max(LEAST_HELD_OUT, (horizon or 0) + 1), len(complete) - sum(sizes)
    if min(sizes) < least or spare < 3 * (window or 4):
        needed = max(least / min(validation, test), 3 * (window or 4) / (1 - validation - test))
        raise ValueError(
            f"series is too short for a window of {window or 4} and a horizon of {horizon or 1}: "
            f"it has {len(complete)} complete steps, and needs {int(np.ceil(needed)) + 1}."
        )
    horizon = horizon or min(HORIZON, min(sizes) // 2)
    return int(complete[spare]), int(complete[spare + sizes[0]]), horizon


def _errors(model: Hybrid | Blend, table: Table, count: int, first: int, horizon: int) -> Forecasts:
    """The truth less the forecasts from step `first` on; NaN where there is no truth."""
    origins: Origins = np.arange(first, len(table))
    origins = origins[:: -(-len(origins) // MAX_ORIGINS)]
    truth = np.pad(table[:, :count], ((0, horizon), (0, 0)), constant_values=np.nan)
    return truth[origins[:, None] + np.arange(horizon)] - model.forecasts(table, origins, horizon)
