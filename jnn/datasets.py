"""The classic generated problems, for demonstrations, tests and benchmarks."""

import numpy as np
from jaxtyping import Float, Int


def two_spirals(
    offset: float = 0.0,
) -> tuple[Float[np.ndarray, "194 2"], Int[np.ndarray, " 194"]]:
    """Wieland's two spirals. `offset=0.5` gives the points halfway between, to test on."""
    step = np.arange(97) + offset
    angle, radius = step * np.pi / 16, 6.5 * (104 - step) / 104
    points = np.stack([radius * np.sin(angle), radius * np.cos(angle)], axis=1)
    return np.concatenate([points, -points]), np.repeat([1, 0], 97)


def parity(bits: int) -> tuple[Int[np.ndarray, "rows bits"], Int[np.ndarray, " rows"]]:
    """Every pattern of `bits` zeros and ones, labelled 1 if the ones are odd. Two bits is XOR."""
    patterns = np.arange(2**bits)[:, None] >> np.arange(bits) & 1
    return patterns, patterns.sum(axis=1) % 2


REBER_SYMBOLS = "BTSXPVE"
# For each state of the grammar, the symbols that may come next and the states they lead to.
_REBER = [{"T": 1, "P": 2}, {"S": 1, "X": 3}, {"T": 2, "V": 4}, {"X": 2, "S": 5}, {"P": 3, "V": 5}]

_CODES = (
    ".- -... -.-. -.. . ..-. --. .... .. .--- -.- .-.. -- "
    "-. --- .--. --.- .-. ... - ..- ...- .-- -..- -.-- --.."
)
MORSE = dict(zip("ABCDEFGHIJKLMNOPQRSTUVWXYZ", _CODES.split(), strict=True))

Sequences = list[Int[np.ndarray, "time columns"]]


def reber(count: int, seed: int = 0, embedded: bool = False) -> tuple[Sequences, Sequences]:
    """Strings of the Reber grammar, one-hot, and at each step the symbols that may come next.

    An embedded string is B, T or P, a Reber string, the same T or P again, and E, so its last
    but one symbol needs a memory of its second. Columns follow `REBER_SYMBOLS`.
    """
    random = np.random.default_rng(seed)
    inputs, targets = [], []
    for _ in range(count):
        steps, state = [("B", "B")], 0  # Each symbol, and all that could have stood in its place.
        while state < len(_REBER):
            choices = "".join(_REBER[state])
            steps.append((choices[random.integers(2)], choices))
            state = _REBER[state][steps[-1][0]]
        steps.append(("E", "E"))
        if embedded:
            arm = "TP"[random.integers(2)]
            steps = [("B", "B"), (arm, "TP"), *steps, (arm, arm), ("E", "E")]
        inputs.append(_marked([symbol for symbol, _ in steps[:-1]]))
        targets.append(_marked([choices for _, choices in steps[1:]]))
    return inputs, targets


def _marked(steps: list[str]) -> Int[np.ndarray, "time 7"]:
    return np.array([[symbol in step for symbol in REBER_SYMBOLS] for step in steps], int)


def morse(letters: str = "".join(MORSE)) -> tuple[Sequences, Sequences]:
    """Fahlman's Morse task: a sequence for each letter, with one input and 27 outputs.

    A dot is 10, a dash 110, and a further 0 ends the letter. At that step the letter's output
    and the last one, a strobe, are on.
    """
    inputs, targets = [], []
    for letter in letters:
        signal = MORSE[letter].replace(".", "10").replace("-", "110") + "0"
        inputs.append(np.array([[int(bit)] for bit in signal]))
        targets.append(np.zeros((len(signal), 27), int))
        targets[-1][-1, [list(MORSE).index(letter), 26]] = 1
    return inputs, targets


def adding(
    count: int, time: int = 100, seed: int = 0
) -> tuple[Float[np.ndarray, "count time 2"], Float[np.ndarray, " count"]]:
    """The adding problem: sum the two marked numbers, one in each half of a sequence.

    Always answering 1 gives a mean squared error of 1/6.
    """
    random, half = np.random.default_rng(seed), time // 2
    numbers, marks = random.random((count, time)), np.zeros((count, time))
    for low, high in ((0, half), (half, time)):
        marks[np.arange(count), random.integers(low, high, count)] = 1
    return np.stack([numbers, marks], axis=-1), (numbers * marks).sum(axis=1)


def mackey_glass(steps: int, delay: int = 17, seed: int = 0) -> Float[np.ndarray, " steps"]:
    """The chaotic series dx/dt = 0.2 x(t - delay) / (1 + x(t - delay)¹⁰) - 0.1 x, at whole t."""
    fine, settling = 10, 500  # Euler steps for each unit of time, and the time that is left out.
    x = [np.random.default_rng(seed).uniform(0.6, 1.4)] * (delay * fine + 1)
    for _ in range((steps + settling) * fine):
        past = x[-delay * fine - 1]
        x.append(x[-1] + (0.2 * past / (1 + past**10) - 0.1 * x[-1]) / fine)
    return np.array(x[-steps * fine :: fine])
