"""Cascade-correlation: one growth loop, its parts, and the recipes that combine them."""

from jnn.cascade.criteria import Pruning
from jnn.cascade.growth import advance, begin, grow
from jnn.cascade.outputs import Direct, OutputFit, Searched
from jnn.cascade.recipe import Recipe, Variety
from jnn.cascade.recipes import classic, default, genetic, outright, pruned, recurrent
from jnn.cascade.scores import Residual, covariance, projected
from jnn.cascade.state import Growth, Stopping
from jnn.cascade.units import Units

__all__ = [
    "Direct",
    "Growth",
    "OutputFit",
    "Pruning",
    "Recipe",
    "Residual",
    "Searched",
    "Stopping",
    "Units",
    "Variety",
    "advance",
    "begin",
    "classic",
    "covariance",
    "default",
    "genetic",
    "grow",
    "outright",
    "projected",
    "pruned",
    "recurrent",
]
