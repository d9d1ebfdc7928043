"""Inside a recurrent network: its gates, and how far back its gradient reaches."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jnn.core.settings import check_count
from jnn.nets.rnn import RNN
from jnn.plot._axes import Axes, axes, colour, expect, legend, literal, whole_ticks
from jnn.studies.lags import gradient_by_lag
from jnn.workflow.fit import Fit


def gates(model: RNN | Fit, sequence: Any, *, layer: int = 0, ax: Axes | None = None) -> Axes:
    """Each unit's gates along one sequence, in a band for each gate."""
    network = model.model if isinstance(model, Fit) else model
    network = expect(network, RNN, "gates", "a jnn.RNN or a fit of one")
    check_count("layer", layer, 0, len(network.cells) - 1)
    if isinstance(model, Fit):
        inputs = model.encoding.inputs
        sequence = inputs.encode(inputs.read([sequence])[0])
    found = network.gates(sequence)[layer]
    if not found:
        raise ValueError(f"A {type(network.cells[layer][0]).__name__} cell has no gates to plot.")
    values = np.hstack(list(found.values())).T
    edges = np.cumsum([0, *(gate.shape[1] for gate in found.values())]) - 0.5
    ax = axes(ax, xlabel="step", ylabel="units, by gate", title="Gates")
    # A gate lies between 0 and 1, and only a candidate goes below.
    image = ax.imshow(values, "RdBu", vmin=-1, vmax=1, aspect="auto", interpolation="nearest")
    for edge in edges[1:-1]:
        ax.axhline(edge, color="black", linewidth=1.5)
    ax.set_yticks((edges[:-1] + edges[1:]) / 2, list(map(literal, found)))
    ax.tick_params("y", length=0)
    ax.figure.colorbar(image, ax=ax, label="value (a gate is shut at 0, open at 1)")
    whole_ticks(ax)
    return ax


def gradient_flow(models: Any, x: Any = None, *, ax: Axes | None = None, **settings: Any) -> Axes:
    """`jnn.gradient_by_lag`, of one `jnn.RNN` or fit, or of each in a dict by name.

    `x` and `settings` go to that function.
    """
    named = models if isinstance(models, Mapping) else {"": models}
    curves = {name: gradient_by_lag(model, x, **settings) for name, model in named.items()}
    ax = axes(ax, xlabel="steps back", ylabel="norm of the gradient", title="Gradient flow")
    ax.set_yscale("log", nonpositive="mask")
    entries = {
        literal(name): ax.plot(curve, color=colour(number, len(curves)))[0]
        for number, (name, curve) in enumerate(curves.items())
    }
    whole_ticks(ax)
    if named is models:
        legend(ax, entries)
    return ax
