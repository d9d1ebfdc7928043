"""One training loop for networks of fixed size, and backpropagation in plain view."""

from jnn.training.backpropagation import Backpropagation, backpropagate, sensitivities
from jnn.training.loop import History, Run, Stopping, advance, begin, train
from jnn.training.plan import Plan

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
