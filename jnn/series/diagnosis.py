"""Whether a series has a season, and whether it wanders."""

import numpy as np
from jaxtyping import Float
from scipy.linalg import solve_triangular
from scipy.ndimage import median_filter

from jnn.series.autoregression import akaike, triangle

Values = Float[np.ndarray, " time"]

UNIT_ROOT = -3.43  # Dickey and Fuller's 1% point, for a regression with a constant.
# A walk that is misjudged is forecast far worse than the reverse, so a series that moves slowly
# must pass bars that few in 10,000 walks do.
SLOW_UNIT_ROOT = -4.3
ACCELERATING = 2.0  # The changes grow with the level.


def longest_season(values: Values) -> int:
    """About the longest period at which the spectrum has a sharp line; 0 if it has none."""
    change = np.diff(values)
    power = np.abs(np.fft.rfft((change - change.mean()) * np.hanning(len(change)))) ** 2
    # Noise is exponential about its level, so this bar is passed by chance in few series.
    bar = 2 * np.log(100 * len(power)) * median_filter(power, 31, mode="mirror")
    lines = np.flatnonzero(power[3:] > bar[3:] + 1e-4 * power.max()) + 3
    return int(np.ceil(len(change) / lines[0])) if len(lines) else 0


def wanders(values: Values, window: int) -> bool:
    """Whether the series moves regardless of its level, and so is best forecast in changes.

    The augmented Dickey-Fuller test has little power at the high order that a cycle needs. So
    where it is undecided, the plain test decides.
    """
    column = values[:, None]
    scores, _ = akaike(triangle(column, window, 1), 1, 1, len(values) - window)
    augmented = _dickey_fuller(column, max(int(scores.argmin()), 1))
    if augmented > -2:
        return augmented < ACCELERATING
    slow = np.var(np.diff(values)) < 0.2 * np.var(values)
    return min(augmented, _dickey_fuller(column, 1)) > (SLOW_UNIT_ROOT if slow else UNIT_ROOT)


def _dickey_fuller(column: Float[np.ndarray, "time 1"], order: int) -> float:
    """The t statistic for autoregressive coefficients that sum to 1."""
    factor = triangle(column, order, 1)
    summing = solve_triangular(factor[:-1, :-1], np.sign(np.arange(order + 1.0)), trans=1)
    deviation = abs(factor[-1, -1]) / np.sqrt(max(len(column) - 2 * order - 1, 1))
    return float((summing @ factor[:-1, -1] - 1) / (deviation * np.linalg.norm(summing)))
