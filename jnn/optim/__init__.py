"""Update rules, solvers and searches."""

from jnn.optim._quickprop import quickprop
from jnn.optim._rprop import rprop
from jnn.optim.search import Found, Gradient, Problem, Search

__all__ = ["Found", "Gradient", "Problem", "Search", "quickprop", "rprop"]
