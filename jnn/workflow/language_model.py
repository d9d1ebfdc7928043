"""What `jnn.learn_text` returns."""

import dataclasses
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from jaxtyping import Float, Int

from jnn.core.keys import Draws
from jnn.core.programs import compiled
from jnn.core.registry import Saveable, built_in
from jnn.core.settings import check_count, check_number
from jnn.data.padding import padded
from jnn.data.text import Vocabulary
from jnn.nets import sampling
from jnn.nets.rnn import State
from jnn.workflow.fit import Fit

CHUNK = 128  # Tokens for each compiled call, so that one size serves any text.
MAX_LENGTH = 1_000_000

_log_probabilities = compiled(sampling.log_probabilities)
_sample = compiled(sampling.sample, static_argnums=4)


@built_in("LanguageModel")
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class LanguageModel(Saveable):
    """A recurrent network that predicts the next word or character.

    Attributes:
        fit: The network's own fit, on the tokens' numbers. Its errors are log perplexities.
        vocabulary: The known tokens.
    """

    fit: Fit
    vocabulary: Vocabulary

    def perplexity(self, text: str) -> float:
        """The exponential of the mean log loss of the tokens after the first.

        All unknown tokens count as one, so compare only models with the same vocabulary.
        """
        tokens = self.vocabulary.encode(text)
        if len(tokens) < 2:
            raise ValueError(f"Perplexity takes at least 2 tokens, and the text has {len(tokens)}.")
        total = sum(
            logs[np.arange(len(logs)), tokens[1 + CHUNK * number :][: len(logs)]].sum(dtype=float)
            for number, (logs, _) in enumerate(self._read(tokens[:-1]))
        )
        return float(np.exp(-total / (len(tokens) - 1)))

    def likeliest(self, prompt: str = "", count: int = 5) -> list[tuple[str, float]]:
        """The `count` known tokens most likely to follow `prompt`, with their probabilities."""
        check_count("count", count)
        logs, _ = self._after(self._prompt(prompt))
        best = 1 + np.argsort(-logs[1:], kind="stable")[:count]
        return [(self.vocabulary.tokens[number], float(np.exp(logs[number]))) for number in best]

    def sample(
        self, prompt: str = "", length: int = 100, *, key: Any = 0, temperature: float = 1.0
    ) -> str:
        """Draw `length` known tokens to follow `prompt`. Temperature 0 takes the likeliest."""
        check_count("length", length, 0, MAX_LENGTH)
        check_number("temperature", temperature)
        draw, tokens = Draws(key), self._prompt(prompt)
        _, state = self._after(tokens[:-1])
        network, known = jax.device_put(self.fit.model), np.arange(len(self.vocabulary.tokens)) > 0
        drawn = [tokens[-1]]
        while len(drawn) <= length:
            last = np.int32(drawn[-1])
            more, state = _sample(
                network, last, state, draw.key(), CHUNK, float(temperature), known
            )
            drawn += more.tolist()
        return self.vocabulary.decode(drawn[1 : length + 1])

    def __repr__(self) -> str:
        error = self.fit.validation_error
        return (
            f"<LanguageModel: {len(self.vocabulary.tokens):,} {self.vocabulary.level}s, "
            f"{self.fit.n_weights:,} weights"
            f"{'' if error is None else f', validation perplexity {np.exp(error):.4g}'}>"
        )

    def _prompt(self, prompt: str) -> Int[np.ndarray, " tokens"]:
        """With no prompt, the text starts as it would after an unknown token."""
        tokens = self.vocabulary.encode(prompt)
        return tokens if len(tokens) else np.zeros(1, np.int32)

    def _after(self, tokens: Int[np.ndarray, " tokens"]) -> tuple[Any, State]:
        """The last log probabilities, and the state."""
        last = None, self.fit.model.initial_state(1)
        for logs, state in self._read(tokens):
            last = logs[-1], state
        return last

    def _read(
        self, tokens: Int[np.ndarray, " tokens"]
    ) -> Iterator[tuple[Float[np.ndarray, "chunk vocabulary"], State]]:
        network = jax.device_put(self.fit.model)
        state = network.initial_state(1)
        for first in range(0, len(tokens), CHUNK):
            chunk = tokens[first : first + CHUNK]
            real = np.arange(CHUNK) < len(chunk)
            logs, state = _log_probabilities(network, padded(chunk, CHUNK), real, state)
            yield np.asarray(logs)[: len(chunk)], state
