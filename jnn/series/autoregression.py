"""Linear autoregression, averaged over its orders.

Everything here reads a *table* whose row t holds the series at step t, then the extra inputs for
step t + 1: all that is known when step t + 1 is forecast.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import solve_triangular
from scipy.ndimage import uniform_filter1d

from jnn.core.registry import built_in
from jnn.data.blocks import Table
from jnn.data.series import held

RIDGE = 1e-9  # Only so that a constant or exactly periodic series has one solution.
BLOCK = 8192
MOST_GAPS = 0.1  # With more of them, forecasts would be fitted to forecasts, and run away.


@built_in("Autoregression")
class Autoregression(NamedTuple):
    """The next step as a linear function of the last rows of a table."""

    weights: Float[np.ndarray, "window columns series"]  # The oldest row first.
    intercept: Float[np.ndarray, " series"]
    fills: bool = True  # Whether a gap takes its forecast, rather than the last value.

    @staticmethod
    def persistence(columns: int, series: int) -> "Autoregression":
        """The forecast that nothing changes."""
        return Autoregression(np.eye(columns, series)[None], np.zeros(series))

    @property
    def window(self) -> int:
        """The rows that it reads."""
        return len(self.weights)

    def __call__(self, rows: Float[np.ndarray, "... time columns"]) -> Float[np.ndarray, "... s"]:
        """The step after `rows`."""
        return np.tensordot(rows[..., -self.window :, :], self.weights, 2) + self.intercept

    def errors(self, rows: Float[np.ndarray, "... time columns"]) -> Float[np.ndarray, "... s"]:
        """Each step less its forecast; 0 for the first, which have none."""
        errors = np.zeros((*rows.shape[:-1], len(self.intercept)))
        later = errors[..., self.window :, :]
        later += rows[..., self.window :, : len(self.intercept)] - self.intercept
        for first, weights in enumerate(self.weights):
            later -= rows[..., first : first + later.shape[-2], :] @ weights
        return errors

    def filled(self, table: Table) -> Table:
        """Each gap in a series filled with its forecast, so from earlier steps alone."""
        gaps, whole = np.isnan(table[:, : len(self.intercept)]), held(table)
        if not self.fills:
            return whole
        for step in np.flatnonzero(gaps[self.window :].any(axis=1)) + self.window:
            np.copyto(whole[step, : gaps.shape[1]], self(whole[:step]), where=gaps[step])
        return whole

    def growth(self, horizon: int) -> Float[np.ndarray, "horizon series"]:
        """How its errors grow with the horizon, as each series' own shocks add up."""
        series = len(self.intercept)
        echo, response = self._replace(intercept=np.zeros(series)), np.ones((horizon, series))
        rows = np.zeros((series, *self.weights.shape[:2]))
        rows[:, -1, :series] = np.eye(series)
        for step in range(1, horizon):
            rows[:, -1, :series], rows[:, :-1] = echo(rows), rows[:, 1:].copy()
            response[step] = np.diagonal(rows[:, -1])
        return np.sqrt(np.cumsum(response**2, axis=0))


def fit(table: Table, differenced: Bool[np.ndarray, " series"], window: int) -> Autoregression:
    """Fit by least squares on up to `window` rows, in changes for the `differenced` series."""
    series = len(differenced)
    known = (~np.isnan(table[:, :series])).all(axis=1).astype(float)
    # A long gap is one gap: all that matters is how often a filled step precedes a real one.
    fills = bool(np.count_nonzero(np.diff(known) > 0) <= MOST_GAPS * known.sum())
    if not fills:  # Regular gaps would leave the steps that follow them unconstrained.
        known = np.ones_like(known)
    model = _averaged(held(table), differenced, window, known)._replace(fills=fills)
    # Again, with gaps better filled, without the lags that found no use, and with less weight on
    # wild stretches: one crash would otherwise set the coefficients for all the calm years.
    whole = model.filled(table)
    variance = uniform_filter1d((model.errors(whole) ** 2).mean(axis=1), 33)
    usual = 2 * np.median(variance[model.window :]) + RIDGE**2
    weight = known * usual / np.maximum(variance, usual)
    return _averaged(whole, differenced, model.window, weight)._replace(fills=fills)


def changes(table: Table, differenced: Bool[np.ndarray, " series"]) -> Table:
    """All rows but the first, with the `differenced` series as changes from the row before."""
    marked = np.pad(differenced, (0, table.shape[-1] - len(differenced)))
    return table[..., 1:, :] - marked * table[..., :-1, :]


def triangle(
    values: Table, lags: int, targets: int, weight: Float[np.ndarray, " time"] | None = None
) -> Table:
    """R of the QR factors of [1, lag 1, lag 2, ..., the first columns]: all orders' fits in one."""
    windows = sliding_window_view(values, lags + 1, axis=0)[..., ::-1].swapaxes(1, 2)
    root = np.ones(len(windows)) if weight is None else np.sqrt(weight[lags:])
    result = RIDGE * np.sqrt(len(windows)) * np.eye(1 + lags * values.shape[1] + targets)
    for first in range(0, len(windows), BLOCK):
        block = windows[first : first + BLOCK]
        rows = [
            np.ones((len(block), 1)),
            block[:, 1:].reshape(len(block), -1),
            block[:, 0, :targets],
        ]
        rows = np.hstack(rows) * root[first : first + BLOCK, None]
        result = _qr(np.vstack([result, rows]))
    return result


def akaike(factor: Table, columns: int, targets: int, rows: float) -> tuple[Table, Table]:
    """For each order and target: the corrected AIC, and the summed squared error."""
    sizes = np.arange(1, len(factor) - targets + 1, columns)
    squares = np.cumsum(factor[::-1, -targets:] ** 2, axis=0)[::-1][sizes]
    penalty = 2 * sizes * rows / np.maximum(rows - sizes - 1, 1e-9)
    return rows * np.log(squares) + penalty[:, None], squares


def _averaged(
    table: Table, differenced: Bool[np.ndarray, " series"], window: int, weight: np.ndarray
) -> Autoregression:
    """One weighted fit, on up to `window` rows."""
    series, columns, lags = len(differenced), table.shape[1], window - 1
    factor = triangle(changes(table, differenced), lags, series, weight[1:])
    rows = max(int(np.count_nonzero(weight[window:])), 1)
    solution, variance = _weighed(factor, columns, series, rows)

    # A drift adds up over the horizon, so it counts only as far as it exceeds 3 standard errors.
    # The rest is a fit without one, whose lags then follow whatever trend there has been lately.
    noise = 9 * variance / factor[0, 0] ** 2
    doubt = differenced * noise / np.maximum(solution[0] ** 2, noise)
    pinned = np.vstack([1e6 * factor[0, 0] * np.eye(1, len(factor)), factor])
    solution += doubt * (_weighed(_qr(pinned), columns, series, rows)[0] - solution)
    lags = -(-int(np.flatnonzero(np.append(True, solution[1:].any(axis=1)))[-1]) // columns)

    # From changes back to levels.
    weights = np.zeros((lags + 1, columns, series))
    weights[1:] = solution[1 : 1 + lags * columns].reshape(lags, columns, series)[::-1]
    weights[:-1, :series] -= differenced[:, None] * weights[1:, :series]
    weights[-1, :series] += np.diag(differenced)
    return Autoregression(weights, solution[0])


def _weighed(factor: Table, columns: int, series: int, rows: int) -> tuple[Table, np.ndarray]:
    """The mean coefficients of all orders under Akaike's weights, and the errors' variance."""
    scores, squares = akaike(factor, columns, series, rows)
    odds = np.exp((scores.min(axis=0) - scores) / 2)
    odds /= odds.sum(axis=0)
    # The chance that each lag is needed. Scaling Qᵀy by it averages the nested fits.
    needed = np.cumsum(odds[::-1], axis=0)[::-1]
    shares = np.repeat(np.where(needed > 0.01, needed, 0), columns, axis=0)[columns - 1 :]
    solution = solve_triangular(factor[:-series, :-series], shares * factor[:-series, -series:])
    return solution, (odds * squares).sum(axis=0) / rows


def _qr(rows: Table) -> Table:
    return np.asarray(np.linalg.qr(rows, mode="r"))
