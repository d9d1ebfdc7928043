"""PyTorch as a peer: its device, and the cells, which are scripted loops where it has none."""

import sys
import warnings
from collections.abc import Callable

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
