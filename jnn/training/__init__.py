"""One training loop for networks of fixed size, and backpropagation in plain view."""

from jnn.training.backpropagation import Backpropagation, backpropagate, sensitivities
from jnn.training.loop import History, Plan, Run, Stopping, advance, begin, train

__all__ = [
    "Backpropagation",
    "History",
    "Plan",
    "Run",
    "Stopping",
    "advance",
    "backpropagate",
    "begin",
    "sensitivities",
    "train",
]
