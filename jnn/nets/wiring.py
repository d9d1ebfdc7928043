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
        if live[network.n_fixed + unit]:
            live |= hidden[unit]
    return live


def used_inputs(network: Cascade) -> Bool[np.ndarray, " inputs"]:
    """The inputs that the outputs depend on."""
    used, ramps = np.split(live_features(network)[1 : network.n_fixed], [network.n_inputs])
    if network.ramps is not None:
        used[np.asarray(network.ramps.inputs)[ramps]] = True
    return used


def without_dead_units(network: Cascade) -> Cascade:
    """The same function, less the weights into units that pruning has cut off from the outputs."""
    live = live_features(network)[network.n_fixed :]
    return dataclasses.replace(network, hidden=np.where(live[:, None], network.hidden, 0))


def connections(network: Cascade, input_names: Sequence[Any]) -> Iterator[tuple[Any, str, float]]:
    """The source, target and weight of every connection that the layers allow."""
    units = [f"unit {number + 1}" for number in range(int(network.n_units))]
    ramps = [
        f"{input_names[column]}: ramp {number + 1}" if height else None
        for number, (column, _, _, height, _) in enumerate(zip(*network.ramps or (), strict=True))
    ]
    sources = ["bias", *input_names, *ramps, *units]
    layers = np.pad(np.asarray(network.layers)[: len(units)], (network.n_fixed, 0))
    for unit, target in enumerate(units):
        own = network.n_fixed + unit
        for column, weight in enumerate(np.asarray(network.hidden[unit, : own + 1]).tolist()):
            allowed = layers[column] < layers[own] or (column == own and network.delay)
            if allowed and sources[column] is not None:
                yield sources[column], target, weight
    for number, weights in enumerate(np.asarray(network.output).tolist()):
        for source, weight in zip(sources, weights, strict=False):
            if source is not None:
                yield source, f"output {number + 1}", weight
