"""Text to tokens and back, in any script."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Int

from jnn.core.registry import built_in

Level = Literal["word", "character"]

MAX_BYTES = 50_000_000
UNKNOWN = "<unknown>"  # No text splits into this token.

# Scripts that put no spaces between words. Each of their characters counts as a word.
_UNSPACED = ("CJK", "HIRAGANA", "KATAKANA", "HALFWIDTH KATAKANA", "IDEOGRAPHIC", "THAI", "LAO",
             "KHMER", "MYANMAR", "TIBETAN")  # fmt: skip
_JOINERS = "\N{ZERO WIDTH JOINER}\N{ZERO WIDTH NON-JOINER}"


def read_text(path: Any, encoding: str | None) -> str:
    """The contents of a text file, by default in UTF-8."""
    path = Path(path).expanduser()
    if (size := path.stat().st_size) > MAX_BYTES:
        raise ValueError(f"{path} has {size:,} bytes, over the limit of {MAX_BYTES:,}.")
    try:
        return path.read_text(encoding or "utf-8-sig")
    except (UnicodeError, LookupError) as error:
        raise ValueError(
            f'Cannot read {path} ({error}). Name its encoding, as in encoding="cp1252".'
        ) from None


def split(text: str, level: Level) -> list[str]:
    """The characters; or the words, in lower case, and the punctuation marks."""
    if not isinstance(text, str):
        raise ValueError(f"The text must be a string, not a {type(text).__name__}.")
    if len(text) > MAX_BYTES:
        raise ValueError(f"The text has {len(text):,} characters; the limit is {MAX_BYTES:,}.")
    if "\0" in text:
        raise ValueError("The text has NUL characters: it is binary, or in another encoding.")
    text = unicodedata.normalize("NFC", text)
    if level == "character":
        return list(text.replace("\r\n", "\n"))
    text = text.lower().replace("’", "'")
    # Python's \w leaves out the vowel signs of Indic scripts, so the classes come from the text.
    present = sorted(set(text))
    marks = re.escape("".join(filter(_is_mark, present)) + _JOINERS)
    letters = re.escape("".join(c for c in present if c.isalnum() and not _is_unspaced(c)) + "a")
    word = f"[{letters}][{letters}{marks}]*"
    return re.findall(rf"{word}(?:'{word})*|\S[{marks}]*", text)


def _is_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M")


def _is_unspaced(character: str) -> bool:
    return unicodedata.name(character, "").startswith(_UNSPACED)


@built_in("Vocabulary")
class Vocabulary(NamedTuple):
    """The known tokens, the commonest first. Token 0 stands for all others."""

    tokens: tuple[str, ...]
    level: Level

    @staticmethod
    def learn(tokens: Iterable[str], level: Level, min_count: int, size: int) -> "Vocabulary":
        """Keep the tokens seen `min_count` times, up to `size` with the unknown one."""
        common = Counter(tokens).most_common(size - 1)
        return Vocabulary((UNKNOWN, *(token for token, n in common if n >= min_count)), level)

    def numbers(self, tokens: Iterable[str]) -> Int[np.ndarray, " tokens"]:
        """Each token's place in the vocabulary."""
        places = {token: place for place, token in enumerate(self.tokens)}
        return np.fromiter((places.get(token, 0) for token in tokens), np.int32)

    def encode(self, text: str) -> Int[np.ndarray, " tokens"]:
        """The numbers of a text's tokens."""
        return self.numbers(split(text, self.level))

    def decode(self, numbers: Iterable[int]) -> str:
        """The text for these numbers, with spaces between words where their script has them."""
        tokens = [self.tokens[number] for number in numbers]
        if self.level == "character":
            return "".join(tokens)
        gaps = (" " if _spaced(a, b) else "" for a, b in zip(["(", *tokens], tokens, strict=False))
        return "".join(gap + token for gap, token in zip(gaps, tokens, strict=True))


def _spaced(before: str, after: str) -> bool:
    opens = unicodedata.category(before[-1]) in ("Ps", "Pi")
    closes = unicodedata.category(after[0]) in ("Pe", "Pf") or after in ".,;:!?،؛؟।。、，！？"
    return not (opens or closes or _is_unspaced(before[0]) or _is_unspaced(after[0]))
