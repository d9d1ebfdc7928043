"""Update rules, solvers and searches."""

from jnn.optim._quickprop import quickprop
from jnn.optim._rprop import rprop
from jnn.optim.genetic import Evosax, Genetic, Polished
from jnn.optim.search import Found, Gradient, Problem, Search

__all__ = [
    "Evosax",
    "Found",
    "Genetic",
    "Gradient",
    "Polished",
    "Problem",
    "Search",
    "quickprop",
    "rprop",
]
