"""PyTorch as a peer: its device, and its cells. Those it lacks are loops of a compiled step."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


def device(tf32: bool = False) -> str:
    """CUDA if JAX is on a GPU. Products are in full float32, as jnn's are, unless `tf32`."""
    jax = sys.modules.get("jax")  # A peer's own script does not pay for importing it.
    if not (jax.default_backend() == "gpu" if jax else torch.cuda.is_available()):
        return "cpu"
    if not torch.cuda.is_available():
        raise ModuleNotFoundError("PyTorch with CUDA")
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = tf32
    return "cuda"


def tensors(*arrays: np.ndarray, tf32: bool = False) -> list[Tensor]:
    """Copies on that device."""
    return [torch.tensor(np.asarray(array), device=device(tf32)) for array in arrays]


def _peephole(net: Tensor, c: Tensor, peepholes: Tensor) -> tuple[Tensor, Tensor]:
    (i, f, g, o), (p_i, p_f, p_o) = net.chunk(4, 1), peepholes
    c = (f + p_f * c).sigmoid() * c + (i + p_i * c).sigmoid() * g.tanh()
    return (o + p_o * c).sigmoid() * c.tanh(), c


def _coupled(net: Tensor, c: Tensor, peepholes: Tensor) -> tuple[Tensor, Tensor]:
    f, g, o = net.chunk(3, 1)
    c = torch.lerp(g.tanh(), c, f.sigmoid())
    return o.sigmoid() * c.tanh(), c


class _Loop(nn.Module):
    def __init__(self, step: Callable[..., Any], gates: int, inputs: int, hidden: int) -> None:
        super().__init__()
        self.from_input = nn.Linear(inputs, gates * hidden)
        self.from_state = nn.Linear(hidden, gates * hidden, bias=False)
        self.peepholes = nn.Parameter(torch.zeros(3, hidden))
        torch.compiler.reset()  # After a few shapes it would stop compiling.
        self.step = torch.compile(step, dynamic=False)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        h = c = x.new_zeros(len(x), self.from_state.in_features, requires_grad=True)
        outputs = []
        for net in self.from_input(x).unbind(1):
            h, c = self.step(net + self.from_state(h), c, self.peepholes)
            outputs.append(h)
        return torch.stack(outputs, 1), c


def layer(cell: str, inputs: int, hidden: int) -> nn.Module:
    """One layer, which takes (sequences, time, inputs)."""
    own = {"simple": nn.RNN, "lstm": nn.LSTM, "gru": nn.GRU}
    if cell in own:
        return own[cell](inputs, hidden, batch_first=True)
    return _Loop(*{"peephole": (_peephole, 4), "coupled": (_coupled, 3)}[cell], inputs, hidden)


def trainer(
    cell: str, hidden: int, x: np.ndarray, y: np.ndarray, batch: int, tf32: bool = False
) -> Callable[[int], float]:
    """A function that takes so many Adam steps on shuffled batches, without clipping.

    It returns the last loss, for which it must wait until a GPU has finished.
    """
    inputs, targets = tensors(x, y, tf32=tf32)
    body = layer(cell, x.shape[2], hidden).to(inputs.device)
    head = nn.Linear(hidden, y.shape[2], device=inputs.device)
    optimizer = torch.optim.Adam([*body.parameters(), *head.parameters()], 1e-3, fused=True)

    def train(steps: int) -> float:
        for rows in torch.randint(len(x), (steps, batch), device=inputs.device):
            optimizer.zero_grad()
            loss = nn.functional.mse_loss(head(body(inputs[rows])[0]), targets[rows])
            loss.backward()
            optimizer.step()
        return loss.item()

    return train


def learn_tokens(tokens: np.ndarray, hidden: int, epochs: int) -> float:
    """Train a tied LSTM language model in batches of `jnn.learn_text`'s size; return its loss."""
    (numbers,), size = tensors(tokens[: len(tokens) * 9 // 10]), tokens.max() + 1
    embedding, body = nn.Embedding(size, hidden), nn.LSTM(hidden, hidden)
    modules = nn.ModuleList([embedding, body]).to(numbers.device)
    optimizer = torch.optim.Adam(modules.parameters(), fused=True)
    steps = numbers[: len(numbers) // 16 * 16].reshape(16, -1).T
    for _ in range(epochs):
        for x, y in zip(steps[:-1].split(32), steps[1:].split(32), strict=True):
            optimizer.zero_grad()
            scores = body(embedding(x))[0] @ embedding.weight.T
            loss = nn.functional.cross_entropy(scores.flatten(0, 1), y.flatten())
            loss.backward()
            optimizer.step()
    return loss.item()
