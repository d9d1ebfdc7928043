"""Update rules, solvers and searches."""

from jnn.optim._descent import adam, gd, gdm, gdx
from jnn.optim._lm import LevenbergMarquardt, br, lm
from jnn.optim._quickprop import quickprop
from jnn.optim._rprop import rprop
from jnn.optim._scg import scg
from jnn.optim.genetic import Evosax, Genetic, Polished
from jnn.optim.search import Found, Gradient, Problem, Search
from jnn.optim.solver import Point, Solver, Step

__all__ = [
    "Evosax",
    "Found",
    "Genetic",
    "Gradient",
    "LevenbergMarquardt",
    "Point",
    "Polished",
    "Problem",
    "Search",
    "Solver",
    "Step",
    "adam",
    "br",
    "gd",
    "gdm",
    "gdx",
    "lm",
    "quickprop",
    "rprop",
    "scg",
]
