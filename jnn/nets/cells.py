"""Recurrent cells. Each is written for one step of one sequence, as its paper writes it."""

import functools
from abc import abstractmethod
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax.nn import sigmoid
from jax.numpy import tanh
from jaxtyping import Array, Float, PyTree

from jnn.core.keys import Draws
from jnn.core.registry import built_in
from jnn.core.settings import check_choice, check_number
from jnn.nets.dense import Dense
from jnn.nets.weights import as_weights

Vector = Float[Array, " units"]
Gates = dict[str, Vector]

MEMORY = 100  # The longest time scale, in steps, that a gated unit starts with.


class Cell(eqx.Module):
    """One step of a recurrent layer. `jnn.RNN` builds it as `cell(inputs, hidden, key=key)`."""

    def initial(self, hidden: int) -> PyTree:
        """The state before the first step. Its first array is the cell's output."""
        return jnp.zeros(hidden)

    @abstractmethod
    def __call__(self, x: Float[Array, " inputs"], state: Any, /) -> tuple[PyTree, Gates]:
        """The next state, and the gates' values by name."""


def _chrono(draw: Draws, hidden: int, memory: float) -> Any:
    """Forget biases that spread the units' time scales from 2 steps to `memory`.

    Tallec and Ollivier, "Can recurrent neural networks warp time?", 2018.
    """
    check_number("memory", memory, 2)
    return (draw(hidden) + 1) / 2 * np.log(memory - 1)


@built_in("Simple")
class Simple(Cell):
    """Elman's network (1990)."""

    net: Dense

    def __init__(self, inputs: int, hidden: int, *, key: Any) -> None:
        self.net = Dense((hidden, inputs), hidden, key=key, recurrent=True)

    def __call__(self, x: Vector, h: Vector) -> tuple[Vector, Gates]:
        """One step."""
        return tanh(self.net(h, x)), {}


@built_in("LSTMState")
class LSTMState(NamedTuple):
    """An LSTM's output, and the contents of its memory cells."""

    h: Vector
    c: Vector


class _MemoryCell(Cell):
    def initial(self, hidden: int) -> LSTMState:
        return LSTMState(jnp.zeros(hidden), jnp.zeros(hidden))


def _four_gates(draw: Draws, inputs: int, hidden: int, memory: float) -> Dense:
    keep = _chrono(draw, hidden, memory)
    bias = (-keep, keep, 0, 0)
    return Dense((hidden, inputs), hidden, key=draw.key(), blocks=4, recurrent=True, bias=bias)


@built_in("LSTM")
class LSTM(_MemoryCell):
    """Long short-term memory (Hochreiter and Schmidhuber 1997), with a forget gate."""

    net: Dense

    def __init__(self, inputs: int, hidden: int, *, key: Any, memory: float = MEMORY) -> None:
        self.net = _four_gates(Draws(key), inputs, hidden, memory)

    def __call__(self, x: Vector, state: LSTMState) -> tuple[LSTMState, Gates]:
        """One step."""
        h, c = state
        i, f, g, o = jnp.split(self.net(h, x), 4)
        i, f, g, o = sigmoid(i), sigmoid(f), tanh(g), sigmoid(o)
        c = f * c + i * g
        h = o * tanh(c)
        return LSTMState(h, c), {"input": i, "forget": f, "candidate": g, "output": o}


@built_in("Peephole")
class Peephole(_MemoryCell):
    """An LSTM whose gates also see their own memory cell (Gers and Schmidhuber 2000)."""

    net: Dense
    peepholes: tuple[Vector, Vector, Vector]

    def __init__(self, inputs: int, hidden: int, *, key: Any, memory: float = MEMORY) -> None:
        self.net = _four_gates(Draws(key), inputs, hidden, memory)
        self.peepholes = tuple(as_weights(np.zeros((3, hidden))))

    def __call__(self, x: Vector, state: LSTMState) -> tuple[LSTMState, Gates]:
        """One step."""
        (h, c), (p_i, p_f, p_o) = state, self.peepholes
        i, f, g, o = jnp.split(self.net(h, x), 4)
        i, f, g = sigmoid(i + p_i * c), sigmoid(f + p_f * c), tanh(g)
        c = f * c + i * g
        o = sigmoid(o + p_o * c)
        h = o * tanh(c)
        return LSTMState(h, c), {"input": i, "forget": f, "candidate": g, "output": o}


@built_in("Coupled")
class Coupled(_MemoryCell):
    """An LSTM that takes in as much as it forgets (Greff et al. 2017)."""

    net: Dense

    def __init__(self, inputs: int, hidden: int, *, key: Any, memory: float = MEMORY) -> None:
        draw, sizes = Draws(key), (hidden, inputs)
        bias = (_chrono(draw, hidden, memory), 0, 0)
        self.net = Dense(sizes, hidden, key=draw.key(), blocks=3, recurrent=True, bias=bias)

    def __call__(self, x: Vector, state: LSTMState) -> tuple[LSTMState, Gates]:
        """One step."""
        h, c = state
        f, g, o = jnp.split(self.net(h, x), 3)
        f, g, o = sigmoid(f), tanh(g), sigmoid(o)
        c = f * c + (1 - f) * g
        h = o * tanh(c)
        return LSTMState(h, c), {"input": 1 - f, "forget": f, "candidate": g, "output": o}


@built_in("GRU")
class GRU(Cell):
    """The gated recurrent unit (Cho et al. 2014).

    The reset gate acts "after" the recurrent product, as in PyTorch, or "before" it, as in the
    paper.
    """

    from_input: Dense
    from_state: Dense
    from_reset_state: Dense | None  # The candidate's recurrent weights, if the reset comes first.

    def __init__(
        self, inputs: int, hidden: int, *, key: Any, memory: float = MEMORY, reset: str = "after"
    ) -> None:
        check_choice("reset", reset, ("after", "before"))
        draw, after = Draws(key), reset == "after"
        bias = (0, _chrono(draw, hidden, memory), 0)
        self.from_input = Dense((inputs,), hidden, key=draw.key(), blocks=3, bias=bias)
        recurrent = functools.partial(Dense, (hidden,), hidden, recurrent=True)
        self.from_state = recurrent(key=draw.key(), blocks=3 if after else 2)
        self.from_reset_state = None if after else recurrent(key=draw.key())

    def __call__(self, x: Vector, h: Vector) -> tuple[Vector, Gates]:
        """One step."""
        x_r, x_z, x_n = jnp.split(self.from_input(x), 3)
        h_r, h_z, h_n = jnp.split(self.from_state(h), [len(h), 2 * len(h)])
        r, z = sigmoid(x_r + h_r), sigmoid(x_z + h_z)
        n = tanh(x_n + (self.from_reset_state(r * h) if self.from_reset_state else r * h_n))
        h = z * h + (1 - z) * n
        return h, {"reset": r, "update": z, "candidate": n}


CELLS = {"simple": Simple, "lstm": LSTM, "peephole": Peephole, "coupled": Coupled, "gru": GRU}
