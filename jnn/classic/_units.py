"""Training on scaled inputs where the user's would stall a rule, with weights in the user's."""

import numpy as np

from jnn.classic._layer import Layer
from jnn.core.settings import check_choice
from jnn.data.scaling import Scale, Scaler, Table


def scaler_for(x: Table, scale: Scale, centred: bool) -> Scaler | None:
    """The scaling to train under, if any. Only a layer with a bias can be `centred`.

    "auto" leaves data like a textbook's alone, so that the steps are the book's. It standardises
    if a column is more than 4 deviations off 0, or has a deviation outside 0.1 to 10.
    """
    check_choice("scale", scale, ("auto", "standard", "range", None))
    if scale is None or (scale == "auto" and _is_tame(x[:: len(x) // 256 + 1])):
        return None
    offset, spread = Scaler.learn(x, "range" if scale == "range" else "standard")
    return Scaler(offset, spread) if centred else Scaler(0 * offset, np.hypot(offset, spread))


def _is_tame(sample: Table) -> bool:
    offset, spread = Scaler.learn(sample)
    return bool(((np.abs(offset) <= 4 * spread) & (spread >= 0.1) & (spread <= 10)).all())


def for_scaled(layer: Layer, scaler: Scaler | None) -> Layer:
    """The layer that gives, on scaled inputs, what `layer` gives on the user's."""
    if scaler is None:
        return layer
    bias = None if layer.bias is None else layer.bias + layer.weights @ scaler.offset
    return layer.replace(weights=layer.weights * scaler.spread, bias=bias)


def for_user(layer: Layer, scaler: Scaler | None) -> Layer:
    """The inverse of `for_scaled`, for a layer or a trajectory."""
    if scaler is None:
        return layer
    return for_scaled(layer, Scaler(-scaler.offset / scaler.spread, 1 / scaler.spread))
