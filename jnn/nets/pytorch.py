"""PyTorch's recurrent layers as a `jnn.RNN`. PyTorch itself is never imported."""

from typing import Any

import jax
import numpy as np

from jnn.nets.cells import Cell
from jnn.nets.rnn import RNN
from jnn.nets.weights import as_weights

_MODES = {"RNN_TANH": "simple", "LSTM": "lstm", "GRU": "gru"}


def from_torch(module: Any, head: Any = None, embedding: Any = None) -> RNN:
    """A network that computes what a `torch.nn.LSTM`, `GRU` or `RNN` does in evaluation mode.

    Args:
        module: The recurrent layers, stacked and bidirectional or not.
        head: A `torch.nn.Linear` on each step's output. Without one, the outputs are the module's.
        embedding: A `torch.nn.Embedding` that feeds the module.
    """
    mode = getattr(module, "mode", type(module).__name__)
    if mode not in _MODES or module.proj_size:
        raise ValueError(
            "from_torch takes a torch.nn.LSTM without proj_size, a GRU, or an RNN with tanh; "
            f"not {mode}{' with proj_size' if mode in _MODES else ''}."
        )
    width = module.hidden_size * (1 + module.bidirectional)
    weight = np.eye(width) if head is None else _array(head.weight).T
    table = None if embedding is None else _array(embedding.weight)
    if len(weight) != width:
        raise ValueError(f"head takes {len(weight)} inputs, but the module gives {width}.")
    if embedding and (embedding.embedding_dim != module.input_size or embedding.max_norm):
        raise ValueError(f"embedding must give {module.input_size} numbers, without max_norm.")
    network = RNN(
        _MODES[mode],
        module.input_size,
        module.hidden_size,
        weight.shape[1],
        key=0,
        layers=module.num_layers,
        bidirectional=module.bidirectional,
    )
    cells = tuple(
        tuple(
            _filled(cell, module, f"l{depth}{suffix}")
            for cell, suffix in zip(layer, ("", "_reverse"), strict=False)
        )
        for depth, layer in enumerate(network.cells)
    )
    bias = network.bias if head is None or head.bias is None else _array(head.bias)
    return jax.tree.map(
        as_weights, network.replace(embedding=table, cells=cells, weight=weight, bias=bias)
    )


def _filled(cell: Cell, module: Any, layer: str) -> Cell:
    w_h, w_x = (_array(getattr(module, f"weight_{side}_{layer}")).T for side in ("hh", "ih"))
    b_h, b_x = (
        _array(getattr(module, f"bias_{side}_{layer}")) if module.bias else np.zeros(w_h.shape[1])
        for side in ("hh", "ih")
    )
    # A GRU's two products stay apart, since the reset gate acts on only one.
    leaves = [w_x, b_x, w_h, b_h] if module.mode == "GRU" else [np.vstack([w_h, w_x]), b_h + b_x]
    return jax.tree.structure(cell).unflatten(leaves)


def _array(tensor: Any) -> np.ndarray:
    return tensor.detach().cpu().double().numpy()
