"""`jnn.forecast`: a forecaster from a series' own past."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from jaxtyping import Float

from jnn.core.keys import generator
from jnn.core.settings import check_choice, check_count, check_number
from jnn.data.scaling import Table
from jnn.data.series import Columns, first_complete, held, read_series
from jnn.nets.cells import CELLS
from jnn.nets.rnn import RNN
from jnn.series import autoregression
from jnn.series.autoregression import Autoregression
from jnn.series.diagnosis import longest_season, wanders
from jnn.workflow.fit import Fit
from jnn.workflow.forecaster import MAX_HORIZON, Blend, Forecaster, joined
from jnn.workflow.growing import grow
from jnn.workflow.hybrid import Forecasts, Hybrid, Origins, learn_correction
from jnn.workflow.running import serial_blas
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

    The steps are split by time. The first train, and set the scaling, window and differencing.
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
        window: The most past steps that a forecast reads. By default 32, or three seasons if that
            is more, but at most a quarter of the training steps.
        validation: The share of the steps that validate.
        test: The share of the steps in the backtest.
        linear: False lets the network forecast alone, whatever validation says.
        fitting: For `jnn.train` or `jnn.grow`, such as `epochs`, `solver` or `progress`.
    """
    check_choice("linear", linear, (True, False))
    if cell is None and not linear:
        raise ValueError("With cell=None and linear=False, nothing is left to forecast with.")
    values = read_series("series", series)
    extra = np.empty((len(values), 0)) if inputs is None else read_series("inputs", inputs)
    if len(extra) != len(values):
        raise ValueError(f"series has {len(values)} steps, but inputs has {len(extra)}.")
    table, count = joined(values, extra), values.shape[1]
    table = table[first_complete(table) :]
    training, known, horizon = _split(table[:, :count], validation, test, horizon, window)
    fitter = _fitter(cell, table.shape[1] + count, hidden, count, training, key, fitting)

    past = held(table[:training])
    columns = Columns.learn(series, past[:, :count])
    others = None if inputs is None else Columns.learn(inputs, past[:, count:])
    table[:, :count] = columns.scaler.apply(table[:, :count])
    if others is not None:
        table[:, count:] = others.scaler.apply(table[:, count:])

    with serial_blas:
        each = held(table[:training, :count]).T
        longest = min(training // 4 // table.shape[1], MAX_TERMS // 2 // table.shape[1])
        context = window or min(WINDOW, training // 4)
        window = window or max(
            min(max(WINDOW, *(3 * longest_season(s) + 2 for s in each)), longest), 2
        )
        if window * table.shape[1] > MAX_TERMS:
            raise ValueError(f"window can be at most {MAX_TERMS // table.shape[1]}, not {window}.")
        differenced = np.array([wanders(own, window) for own in each])
        first, second, last = (
            Hybrid(autoregression.fit(table[:end], differenced, window))
            for end in (training, known, len(table))
        )

    persistence = Hybrid(Autoregression.persistence(table.shape[1], count))
    hybrid, share = first, np.zeros(count)
    if fitter is not None:
        base = first.linear
        if not linear:  # The network still forecasts the change of a series that wanders.
            base = Autoregression(persistence.linear.weights * differenced, np.zeros(count))
        hybrid = Hybrid(
            base, learn_correction(fitter, base, differenced, table[:known], training, context - 1)
        )
        compared = [_errors(m, table[:known], count, training, horizon) for m in (first, hybrid)]
        share = _supported(*compared) if linear else np.ones(count)
    systems = {
        "forecaster": Blend(second, hybrid, share),
        "linear": second,
        "persistence": persistence,
    }
    errors = {name: _errors(m, table, count, known, horizon) for name, m in systems.items()}
    return Forecaster(Blend(last, hybrid, share), columns, others, errors)


def _fitter(
    cell: Any,
    inputs: int,
    hidden: int | None,
    outputs: int,
    steps: int,
    key: Any,
    fitting: dict[str, Any],
) -> Callable[..., Fit] | None:
    """The function that fits the network to its windows."""
    seed = int(generator(key).integers(2**31))
    if not callable(cell):
        check_choice("cell", cell, (*CELLS, "cascade", None))
    if refused := sorted(_OWN_KEYWORDS.intersection(fitting) if cell else fitting):
        raise ValueError(f"forecast{'' if cell else ' with cell=None'} does not take {refused}.")
    if cell not in ("cascade", None):
        network = RNN(cell, inputs, HIDDEN if hidden is None else hidden, outputs, key=seed)
        if "solver" not in fitting:  # A short series has few windows, and still needs updates.
            fitting = {"batch_size": 8 if steps < 4000 else 32, **fitting}
        return functools.partial(train, network, key=seed, **fitting)
    if hidden is not None:
        raise ValueError(f"hidden is the size of a jnn.RNN, and cell={cell!r} has none.")
    return cell and functools.partial(grow, key=seed, **fitting)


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
    # Of the origins just before a known step; the first ones are needed to reach every horizon.
    origins = origins[:: -(-len(origins) // MAX_ORIGINS)]
    truth = np.pad(table[:, :count], ((0, horizon), (0, 0)), constant_values=np.nan)
    return truth[origins[:, None] + np.arange(horizon)] - model.forecasts(table, origins, horizon)


def _supported(linear: Forecasts, hybrid: Forecasts) -> Float[np.ndarray, " series"]:
    """The least-squares share of the network's correction, less two standard errors."""
    size = np.sqrt(np.mean(np.nan_to_num(linear) ** 2, axis=0)) + 1e-12  # Horizons count alike.
    error, correction = np.nan_to_num(linear / size), np.nan_to_num((linear - hybrid) / size)
    energy = (correction**2).sum(axis=(0, 1)) + 1e-12
    best = (error * correction).sum(axis=(0, 1)) / energy
    # Neighbouring forecasts overlap, so the evidence comes in stretches, not one by one.
    evidence = ((error - best * correction) * correction).sum(axis=1)
    stretches = np.array_split(evidence, np.clip(len(evidence) // linear.shape[1], 3, 20))
    sums = np.array([stretch.sum(axis=0) for stretch in stretches])
    doubt = np.sqrt(len(sums)) * sums.std(axis=0, ddof=1) / energy
    return np.clip(best - 2 * doubt, 0, 1)
