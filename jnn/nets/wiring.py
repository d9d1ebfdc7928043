"""What is connected to what in a finished cascade."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from jaxtyping import Bool

from jnn.nets.cascade import Cascade


def live_features(network: Cascade) -> Bool[np.ndarray, " width"]:
    """The features from which some path leads to an output."""
    hidden, live = np.asarray(network.hidden) != 0, np.count_nonzero(network.output, axis=0) > 0
    for unit in reversed(range(int(network.n_units))):
        if live[1 + network.n_inputs + unit]:
            live |= hidden[unit]
    return live


def used_inputs(network: Cascade) -> Bool[np.ndarray, " inputs"]:
    """The inputs that the outputs depend on."""
    return live_features(network)[1 : 1 + network.n_inputs]


def without_dead_units(network: Cascade) -> Cascade:
    """The same function, less the weights into units that pruning has cut off from the outputs."""
    live = live_features(network)[1 + network.n_inputs :]
    return dataclasses.replace(network, hidden=np.where(live[:, None], network.hidden, 0))


def connections(network: Cascade, input_names: Sequence[Any]) -> Iterator[tuple[Any, str, float]]:
    """The source, target and weight of every connection that the layers allow."""
    units = [f"unit {number + 1}" for number in range(int(network.n_units))]
    sources = ["bias", *input_names, *units]
    layers = np.pad(np.asarray(network.layers)[: len(units)], (1 + network.n_inputs, 0))
    for unit, target in enumerate(units):
        own = 1 + network.n_inputs + unit
        for column, weight in enumerate(np.asarray(network.hidden[unit, : own + 1]).tolist()):
            if layers[column] < layers[own] or (column == own and network.delay):
                yield sources[column], target, weight
    for number, weights in enumerate(np.asarray(network.output).tolist()):
        for source, weight in zip(sources, weights, strict=False):
            yield source, f"output {number + 1}", weight
