"""How much a fit's predictions move when each input moves a little."""

from typing import Any

import numpy as np
import pandas as pd

from jnn.core.settings import check_number
from jnn.data.scaling import Scaler
from jnn.workflow.fit import Fit


def sensitivity(fit: Fit, x: Any, *, step: float = 0.02, mask: Any = None) -> pd.DataFrame:
    """The slope of the prediction, or of each class's probability, along each input at rows `x`.

    Each input moves both ways by `step` of its deviation in `x`; in a sequence, at every step.

    Returns:
        A row for each input and output. `slope` is the mean slope in the user's units. `effect`
        is the root mean square change for one deviation of the input, and `largest` the worst
        such change at any row: far above `effect`, it marks an unstable spot. `share` is the
        input's part of all squared effects.
    """
    check_number("step", step, strict=True)
    table, layout = fit.encoding.inputs.read(x, mask)
    if not len(table):
        raise ValueError("x is empty: there are no rows to measure at.")
    predict = fit.predict_proba if fit.encoding.task == "classification" else fit.predict
    # An input that is constant in x moves by its spread in training.
    varies = np.ptp(table, axis=0) > 0
    deviations = np.where(varies, Scaler.learn(table).spread, fit.encoding.inputs.scaler.spread)

    def predictions(table: np.ndarray) -> np.ndarray:
        result = predict(layout.restore(table, np.zeros(())), mask=mask)
        flat = layout.flatten("y", result) if fit.encoding.output == "step" else result
        return flat.reshape(len(flat), -1)

    parts = []
    for column, (name, deviation) in enumerate(zip(fit.input_names, deviations, strict=True)):
        nudge = np.where(np.arange(table.shape[1]) == column, step * deviation, 0)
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
