"""The recurrent cells in PyTorch: its own where it has them, and otherwise scripted loops."""

import warnings
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn


class _Peephole(nn.Module):
    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.from_input = nn.Linear(inputs, 4 * hidden)
        self.from_state = nn.Linear(hidden, 4 * hidden, bias=False)
        self.peepholes = nn.Parameter(torch.zeros(3, hidden))

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        h = c = x.new_zeros(len(x), self.from_state.in_features)
        (p_i, p_f, p_o), outputs = self.peepholes.unbind(0), []
        for net in self.from_input(x).unbind(1):
            i, f, g, o = (net + self.from_state(h)).chunk(4, 1)
            c = (f + p_f * c).sigmoid() * c + (i + p_i * c).sigmoid() * g.tanh()
            h = (o + p_o * c).sigmoid() * c.tanh()
            outputs.append(h)
        return torch.stack(outputs, 1), c


class _Coupled(nn.Module):
    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.from_input = nn.Linear(inputs, 3 * hidden)
        self.from_state = nn.Linear(hidden, 3 * hidden, bias=False)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        h = c = x.new_zeros(len(x), self.from_state.in_features)
        outputs = []
        for net in self.from_input(x).unbind(1):
            f, g, o = (net + self.from_state(h)).chunk(3, 1)
            c = torch.lerp(g.tanh(), c, f.sigmoid())
            h = o.sigmoid() * c.tanh()
            outputs.append(h)
        return torch.stack(outputs, 1), c


def layer(cell: str, inputs: int, hidden: int) -> nn.Module:
    """One layer, which takes (sequences, time, inputs)."""
    own = {"simple": nn.RNN, "lstm": nn.LSTM, "gru": nn.GRU}
    if cell in own:
        return own[cell](inputs, hidden, batch_first=True)
    with warnings.catch_warnings(action="ignore"):  # Scripting is deprecated, but still fastest.
        return torch.jit.script({"peephole": _Peephole, "coupled": _Coupled}[cell](inputs, hidden))


def trainer(
    cell: str, hidden: int, x: np.ndarray, y: np.ndarray, batch: int
) -> Callable[[int], None]:
    """A function that takes so many Adam steps on shuffled batches, without clipping."""
    body, head = layer(cell, x.shape[2], hidden), nn.Linear(hidden, y.shape[2])
    optimizer = torch.optim.Adam([*body.parameters(), *head.parameters()], 1e-3)
    inputs, targets = torch.from_numpy(x), torch.from_numpy(y)

    def train(steps: int) -> None:
        for rows in torch.randint(len(x), (steps, batch)):
            optimizer.zero_grad()
            nn.functional.mse_loss(head(body(inputs[rows])[0]), targets[rows]).backward()
            optimizer.step()

    return train
