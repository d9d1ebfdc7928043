"""Next-word and next-character prediction against a Kneser-Ney n-gram model."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import jnn
from benchmarks.data import located
from benchmarks.measure import Row, clock, timed


class KneserNey:
    """Interpolated Kneser-Ney smoothing, with one discount."""

    def __init__(self, tokens: list[int], size: int, order: int, discount: float) -> None:
        self.size, self.order, self.discount = size, order, discount
        self.followers: dict[tuple[int, ...], Counter] = defaultdict(Counter)
        grams = list(zip(*(tokens[first:] for first in range(order)), strict=False))
        for _ in range(order):
            for gram in grams:
                self.followers[gram[:-1]][gram[-1]] += 1
            # A shorter gram counts once for each token that it has followed.
            grams = [gram[1:] for gram in set(grams)]
        self.totals = {context: counts.total() for context, counts in self.followers.items()}

    def probability(self, context: tuple[int, ...], token: int) -> float:
        """The chance of `token` after `context`."""
        lower = self.probability(context[1:], token) if context else 1 / self.size
        if context not in self.totals:
            return lower
        counts = self.followers[context]
        spare = self.discount * len(counts)
        return (max(counts[token] - self.discount, 0) + spare * lower) / self.totals[context]

    def perplexity(self, tokens: list[int]) -> float:
        """That of the tokens after the first."""
        chances = [
            self.probability(tuple(tokens[max(step + 1 - self.order, 0) : step]), tokens[step])
            for step in range(1, len(tokens))
        ]
        return float(np.exp(-np.mean(np.log(chances))))


def _best_ngrams(tokens: list[int], size: int) -> KneserNey:
    """The order and discount that validate best, on the split that the network gets."""
    cut = len(tokens) - round(len(tokens) / 10)
    models = (KneserNey(tokens[:cut], size, n, d) for n in range(2, 8) for d in (0.7, 0.8, 0.9))
    return min(models, key=lambda model: model.perplexity(tokens[cut - 1 :]))


def alice(directory: Path | None) -> Iterator[Row]:
    """Perplexity on the last tenth of the story, with one vocabulary for both models."""
    book = located(directory, "sequences/alice.txt").read_text()
    story = book[book.index("CHAPTER I.") : book.index("THE END")]
    known, test = story[: len(story) * 9 // 10], story[len(story) * 9 // 10 :]
    for level in ("word", "character"):
        learn = partial(jnn.learn_text, text=known, level=level)
        compiling = timed(lambda count, learn=learn: learn(epochs=count), [1]).compile
        model, seconds = clock(learn)
        vocabulary = model.vocabulary
        task = f"Alice, {len(vocabulary.tokens):,} {level}s"
        yield Row(task, "jnn.learn_text", f"{model.perplexity(test):.3g}", seconds, compiling)
        tokens = vocabulary.encode(known).tolist()
        ngrams, seconds = clock(partial(_best_ngrams, tokens, len(vocabulary.tokens)))
        perplexity = ngrams.perplexity(vocabulary.encode(test).tolist())
        yield Row(task, f"Kneser-Ney {ngrams.order}-grams", f"{perplexity:.3g}", seconds, peer=True)


BENCHMARKS = [alice]
