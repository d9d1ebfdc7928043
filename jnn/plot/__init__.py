"""Pictures of fits. Each function draws on `ax=`, or on a new figure, and returns the axes."""

from jnn.plot._accuracy import confusion, errors, predictions
from jnn.plot._forecasts import backtest, forecast
from jnn.plot._plane import boundary, growth, response
from jnn.plot._progress import fitness, history
from jnn.plot._recurrent import gates, gradient_flow
from jnn.plot._report import report
from jnn.plot._studies import learning_curve, sensitivity, sweep
from jnn.plot._wiring import wiring

__all__ = [
    "backtest",
    "boundary",
    "confusion",
    "errors",
    "fitness",
    "forecast",
    "gates",
    "gradient_flow",
    "growth",
    "history",
    "learning_curve",
    "predictions",
    "report",
    "response",
    "sensitivity",
    "sweep",
    "wiring",
]
