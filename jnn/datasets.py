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
