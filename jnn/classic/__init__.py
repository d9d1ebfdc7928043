"""The textbook learning rules, one a file.

Each has a pure update (`lms_step`), a jitted and vmappable run over a data set (`lms_run`), and a
host function (`lms`) that checks its input and returns a result to predict with and to save.
"""

from jnn.classic._competitive import (
    Clusters,
    Competition,
    competitive,
    competitive_run,
    competitive_step,
)
from jnn.classic._evolve import Evolved, evolve, evolve_run
from jnn.classic._feedback import Recurrent, Settling, recurrent, recurrent_run
from jnn.classic._hamming import Hamming, hamming, hamming_run, hamming_step
from jnn.classic._hebb import (
    Autoassociator,
    autoassociator,
    hebb,
    hebb_run,
    hebb_step,
    pseudoinverse,
    unsupervised_hebb,
)
from jnn.classic._hopfield import Hopfield, hopfield, hopfield_energy, hopfield_run, hopfield_step
from jnn.classic._host import NotSettledWarning
from jnn.classic._layer import Boundary, Layer, Learned
from jnn.classic._lms import (
    Adaline,
    lms,
    lms_batch_run,
    lms_batch_step,
    lms_run,
    lms_step,
    max_stable_rate,
)
from jnn.classic._neighbours import Neighbours, neighbours
from jnn.classic._oja import oja, oja_run, oja_step
from jnn.classic._perceptron import Perceptron, Pocket, perceptron, perceptron_run, perceptron_step
from jnn.classic._pole import Environment, Episode, Pole
from jnn.classic._reward import Reinforced, reinforce, reward_run, reward_step
from jnn.classic._runs import Run
from jnn.classic._search import Nearest
from jnn.classic._similarity import most_similar

__all__ = [
    "Adaline",
    "Autoassociator",
    "Boundary",
    "Clusters",
    "Competition",
    "Environment",
    "Episode",
    "Evolved",
    "Hamming",
    "Hopfield",
    "Layer",
    "Learned",
    "Nearest",
    "Neighbours",
    "NotSettledWarning",
    "Perceptron",
    "Pocket",
    "Pole",
    "Recurrent",
    "Reinforced",
    "Run",
    "Settling",
    "autoassociator",
    "competitive",
    "competitive_run",
    "competitive_step",
    "evolve",
    "evolve_run",
    "hamming",
    "hamming_run",
    "hamming_step",
    "hebb",
    "hebb_run",
    "hebb_step",
    "hopfield",
    "hopfield_energy",
    "hopfield_run",
    "hopfield_step",
    "lms",
    "lms_batch_run",
    "lms_batch_step",
    "lms_run",
    "lms_step",
    "max_stable_rate",
    "most_similar",
    "neighbours",
    "oja",
    "oja_run",
    "oja_step",
    "perceptron",
    "perceptron_run",
    "perceptron_step",
    "pseudoinverse",
    "recurrent",
    "recurrent_run",
    "reinforce",
    "reward_run",
    "reward_step",
    "unsupervised_hebb",
]
