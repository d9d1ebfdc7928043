"""Cascades and MLPs in one plain form, which every export that spells out a network starts from."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from jnn.core.activations import ACTIVATIONS, Activation, name_of
from jnn.data.columns import Columns
from jnn.nets.cascade import Cascade
from jnn.nets.committee import Committee
from jnn.nets.mlp import MLP
from jnn.nets.ramps import Ramps
from jnn.workflow.fit import Fit

MAX_WEIGHTS = 5_000_000  # Each becomes text or a cell.


class Layer(NamedTuple):
    """Units that read the features from `first` on, and whose outputs become further features."""

    activation: str
    first: int
    weights: Float[np.ndarray, "units sources"]
    bias: Float[np.ndarray, " units"]


class Member(NamedTuple):
    """One network. Its features are the inputs, its ramps, and then each layer's units."""

    share: float
    ramps: Ramps
    layers: list[Layer]  # The last gives the outputs.


_NO_RAMPS = Ramps(np.zeros(0, int), *np.zeros((4, 0)))


def columns_of(fit: Any) -> Columns:
    """The columns of a fit on a table. Anything else is refused."""
    if not isinstance(fit, Fit):
        raise ValueError(
            f"Cannot export a {type(fit).__name__}: export takes a Fit from jnn.grow, jnn.train "
            "or jnn.sweep, and then a path."
        )
    if not isinstance(fit.encoding.inputs, Columns):
        raise ValueError(
            f"Cannot export this {type(fit.members[0]).__name__}: it was fitted on sequences, and "
            "export is for tables. Use jnn.save."
        )
    return fit.encoding.inputs


def members_of(fit: Fit) -> list[Member]:
    """The networks that count towards the prediction."""
    shares = np.asarray(fit.model.shares).tolist() if isinstance(fit.model, Committee) else [1.0]
    members = []
    for share, network in zip(shares, fit.members, strict=True):
        if not isinstance(network, Cascade | MLP):
            raise ValueError(
                f"Cannot write out a {type(network).__name__}, only a cascade or an MLP. "
                "StableHLO takes any network."
            )
        if share:
            parts = _cascade(network) if isinstance(network, Cascade) else _mlp(network)
            members.append(Member(share, *parts))
    weights = sum(layer.weights.size for member in members for layer in member.layers)
    if weights > MAX_WEIGHTS:
        raise ValueError(
            f"Cannot write out {weights:,} weights: the limit is {MAX_WEIGHTS:,}. Export to "
            "StableHLO, or fit a smaller network."
        )
    return members


def _cascade(network: Cascade) -> tuple[Ramps, list[Layer]]:
    ramps = Ramps(*map(np.asarray, network.ramps or _NO_RAMPS))
    real = ramps.height != 0  # The others are padding.
    kept = np.concatenate([np.ones(network.n_inputs, bool), real, np.ones(network.slots, bool)])

    def layer(activation: Activation, weights: Float[np.ndarray, "units width"], end: int) -> Layer:
        sources = weights[:, 1 : network.n_fixed + end]
        return Layer(_name(activation), 0, sources[:, kept[: sources.shape[1]]], weights[:, 0])

    hidden, count = np.asarray(network.hidden), int(network.n_units)
    kinds = np.asarray(network.kinds)[:count]
    layers = [
        layer(network.activations[kind], hidden[unit, None], unit)
        for unit, kind in enumerate(kinds)
    ]
    layers.append(layer(network.output_activation, np.asarray(network.output), count))
    return Ramps(*(part[real] for part in ramps)), layers


def _mlp(network: MLP) -> tuple[Ramps, list[Layer]]:
    network = network if network.live is None else network.narrowed()
    layers, first = [], 0
    for activation, weights, bias in zip(
        network.activations, map(np.asarray, network.weights), network.biases, strict=True
    ):
        bias = np.zeros(len(weights), weights.dtype) if bias is None else np.asarray(bias)
        layers.append(Layer(_name(activation), first, weights, bias))
        first += weights.shape[1]
    return _NO_RAMPS, layers


def _name(activation: Activation) -> str:
    if activation not in ACTIVATIONS.values():
        raise ValueError(
            f"Cannot write out the activation {name_of(activation)!r}, which is not one of jnn's "
            "own. StableHLO takes any JAX function."
        )
    return activation.__name__
