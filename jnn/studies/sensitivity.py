"""How much a fit's predictions move when each input moves a little."""

from typing import Any

import numpy as np
import pandas as pd

from jnn.core.settings import check_number
from jnn.data.columns import Columns
from jnn.data.scaling import Scaler
from jnn.data.targets import Labels
from jnn.data.tokens import Tokens
from jnn.workflow.fit import Fit


def sensitivity(fit: Fit, x: Any, *, step: float = 0.02, mask: Any = None) -> pd.DataFrame:
    """The slope of the prediction, or of each class's probability, along each input at rows `x`.

    Each input moves both ways by `step` of its deviation in `x`; in a sequence, at every step. A
    category or a time has no slope, and its effect comes from swapping it between rows.

    Returns:
        A row for each input and output. `slope` is the mean slope in the user's units. `effect`
        is the root mean square change for one deviation of the input, and `largest` the worst
        such change at any row: far above `effect`, it marks an unstable spot. `share` is the
        input's part of all squared effects.
    """
    check_number("step", step, strict=True)
    inputs, targets = fit.encoding.inputs, fit.encoding.targets
    table, layout = inputs.read(x, mask)
    if not len(table) or isinstance(inputs, Tokens):
        raise ValueError("x is empty or holds tokens: there is nothing to take a slope at.")
    convert = targets.probabilities if isinstance(targets, Labels) else targets.decode

    def predictions(table: np.ndarray) -> np.ndarray:
        values = convert(fit.outputs_of(table, layout)[0])
        return values.reshape(len(values), -1)

    parts = []
    for column, (name, cells) in enumerate(zip(fit.column_names, table.T, strict=True)):
        is_column, present = np.arange(table.shape[1]) == column, cells[~np.isnan(cells)]
        if isinstance(inputs, Columns) and inputs.kinds[column].name != "number":
            other = np.where(is_column, np.random.default_rng(0).permutation(cells)[:, None], table)
            change, deviation = (predictions(other) - predictions(table)) / 2**0.5, np.nan
        else:
            deviation = Scaler.learn(present[:, None]).spread[0] if len(present) else 1.0
            nudge = np.where(is_column, step * deviation, 0)
            change = (predictions(table + nudge) - predictions(table - nudge)) / (2 * step)
        figures = {
            "slope": change.mean(axis=0) / deviation,
            "effect": np.sqrt(np.mean(change**2, axis=0)),
            "largest": np.abs(change).max(axis=0),
        }
        parts.append(pd.DataFrame({"input": name, "output": range(change.shape[1]), **figures}))
    result = pd.concat(parts, ignore_index=True)
    squares = result["effect"] ** 2
    return result.assign(
        share=(squares / squares.groupby(result["output"]).transform("sum")).fillna(0)
    )
