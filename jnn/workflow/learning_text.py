"""`jnn.learn_text`: a model of the next word or character."""

from itertools import pairwise
from typing import Any

import numpy as np
from jaxtyping import Int

from jnn.core.keys import generator
from jnn.core.settings import check_choice, check_count, check_number
from jnn.data.splits import Split
from jnn.data.text import Level, Vocabulary, read_text, split
from jnn.data.tokens import MAX_VOCABULARY
from jnn.nets.cells import CELLS
from jnn.nets.rnn import RNN
from jnn.workflow.language_model import LanguageModel
from jnn.workflow.training import train

LEAST_TOKENS = 20
LONGEST_ROW = 512
BATCH_SIZE = 16
MEMORY = 4  # Text depends most on the last few tokens, and gates that start shut learn slowly.
_OWN_KEYWORDS = {"task", "mask", "sample_weight", "groups", "output", "start"}


def learn_text(
    path: Any = None,
    *,
    text: str | None = None,
    key: Any = 0,
    level: Level = "word",
    encoding: str | None = None,
    min_count: int = 2,
    max_vocabulary: int = 10_000,
    cell: Any = "lstm",
    hidden: int = 128,
    layers: int = 1,
    dropout: float | None = None,
    validation: float | None = 0.1,
    **fitting: Any,
) -> LanguageModel:
    """Train a recurrent network to predict the next word or character of a text.

    Args:
        path: A text file.
        text: The text itself, in place of a file.
        key: A JAX key, or a whole number as the seed.
        level: "word" or "character". Words are put in lower case, and punctuation marks count as
            words, as does each character of a script without spaces.
        encoding: The file's, if it is not UTF-8.
        min_count: Rarer tokens become the unknown one, which teaches the network to expect it.
        max_vocabulary: The most tokens to tell apart.
        cell: As for `jnn.RNN`; so are `hidden` and `layers`.
        dropout: By default 0.4 for words and 0.1 for characters.
        validation: The share of the text, at its end, that decides when to stop; or None.
        fitting: For `jnn.train`, such as `epochs`, `max_time`, `truncate` or `progress`.
    """
    check_choice("level", level, ("word", "character"))
    check_count("min_count", min_count)
    check_count("max_vocabulary", max_vocabulary, 2, MAX_VOCABULARY)
    if validation is not None:
        check_number("validation", validation, 0, 1, strict=True)
    if refused := sorted(_OWN_KEYWORDS.intersection(fitting)):
        raise ValueError(f"learn_text does not take {refused}.")
    tokens = split(_source(path, text, encoding), level)
    cut = len(tokens) - (max(round(validation * len(tokens)), 1) if validation else 0)
    if cut < LEAST_TOKENS:
        raise ValueError(
            f"The text is too short: {max(cut, 0)} {level}s are left to train on, and it takes "
            f"{LEAST_TOKENS}."
        )
    vocabulary = Vocabulary.learn(tokens[:cut], level, min_count, max_vocabulary)
    size, numbers = len(vocabulary.tokens), vocabulary.numbers(tokens)
    if size < 2:
        raise ValueError(f"No {level} occurs min_count={min_count} times in the training text.")

    seed = int(generator(key).integers(2**31))
    gated = isinstance(cell, str) and cell in CELLS and cell != "simple"
    options: dict[str, Any] = {"memory": MEMORY} if gated else {}
    network = RNN(
        cell,
        hidden,
        hidden,
        size,
        key=seed,
        layers=layers,
        vocabulary=size,
        tied=level == "word",
        dropout={"word": 0.4, "character": 0.1}[level] if dropout is None else dropout,
        **options,
    )
    # Starting from each token's frequency saves the weights from learning it.
    counts = np.bincount(numbers[:cut], minlength=size) + 1
    network = network.replace(bias=np.log(counts / counts.sum()).astype(network.bias.dtype))

    training, held_out = _rows(numbers[:cut]), _rows(numbers[cut - 1 :])
    rows = training + held_out
    settings: dict[str, Any] = {"batch_size": BATCH_SIZE, "truncate": 32, "epochs": 100}
    if held_out:
        settings["patience"] = 5
    fit = train(
        network,
        [row[:-1] for row in rows],
        [row[1:] for row in rows],
        key=seed,
        validation=Split(np.arange(len(training), len(rows))) if held_out else None,
        **settings | fitting,
    )
    return LanguageModel(fit, vocabulary)


def _source(path: Any, text: str | None, encoding: str | None) -> str:
    if (path is None) == (text is None):
        raise ValueError("Pass either the path of a text file or text=.")
    if text is None:
        if isinstance(path, str) and ("\n" in path or len(path) > 4096):
            raise ValueError("The first argument is a file's path. For the text itself, use text=.")
        return read_text(path, encoding)
    if encoding is not None:
        raise ValueError("encoding is for a file, and text= needs none.")
    return text


def _rows(numbers: Int[np.ndarray, " tokens"]) -> list[Int[np.ndarray, " _"]]:
    """Stretches that fill whole batches. Each ends with the token that starts the next."""
    steps = len(numbers) - 1
    count = min(-(-steps // (LONGEST_ROW * BATCH_SIZE)) * BATCH_SIZE, -(-steps // 16))
    edges = np.linspace(0, steps, count + 1).astype(int)
    return [numbers[first : last + 1] for first, last in pairwise(edges)]
