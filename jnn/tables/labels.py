"""Columns of labels."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from jnn.core.words import quoted
from jnn.tables.cells import Text, distinct
from jnn.tables.gaps import CODES, WORDS
from jnn.tables.spelling import folded, tidy

_GAP_LABELS = WORDS | {f"{code:g}" for code in CODES}


def read_labels(
    text: Text, known: Sequence[str] | None, as_typed: bool
) -> tuple[pd.Categorical, list[str]]:
    """The labels, with each one's spellings joined, and remarks on what was done."""
    spellings, places = distinct(text)
    spellings = list(map(tidy, spellings))
    if known is not None:
        labels = _as_known(spellings, known)
    elif as_typed:
        labels = spellings
    else:
        labels = _as_commonest(spellings, np.bincount(places + 1, minlength=len(spellings) + 1)[1:])
    pairs = zip(spellings, labels, strict=True)
    changes = [f"{quoted(old)} as {quoted(new)}" for old, new in pairs if new and old != new]
    more = f", and {len(changes) - 1:,} more in that way" if len(changes) > 1 else ""
    remarks = [f"read {change}{more}" for change in changes[:1]]
    if known is None:
        remarks += [
            f"{quoted(word)} is a label; if it stands for a missing value, pass --missing={word}"
            for word in sorted(_GAP_LABELS.intersection(labels) - {""})
        ]
    levels = sorted(set(labels) - {""})
    codes = {label: code for code, label in enumerate(levels)}
    recoded = np.array([*(codes.get(label, -1) for label in labels), -1])[places]
    return pd.Categorical.from_codes(recoded, pd.Index(levels, dtype=object)), remarks


def _key(label: str) -> str:
    key = folded(label).removesuffix(".")
    # In short codes the letter case is often the point, as in AA, Aa and aa.
    short = len(key) < 3 and key not in ("no", "ok")
    return label if short else re.sub(r"^(-?\d+)[.,]0+$", r"\1", key)


def _loose_key(label: str) -> str:
    """A spreadsheet saves 007 as 7 and 1.50 as 1.5."""
    plain = re.fullmatch(r"-?\d{1,15}(?:[.,]\d+)?", label)
    return str(float(label.replace(",", "."))) if plain else folded(label)


def _as_commonest(spellings: list[str], counts: np.ndarray) -> list[str]:
    keys, best = list(map(_key, spellings)), {}
    for index in np.argsort(-counts, kind="stable"):
        best.setdefault(keys[index], spellings[index])
    return [best[key] for key in keys]


def _as_known(spellings: list[str], known: Sequence[str]) -> list[str]:
    """Each spelling as the one known label that it can be; a gap as nothing; else as it is."""
    keys: tuple[Callable[[str], str], ...] = (tidy, _key, _loose_key)
    indexes = {key: defaultdict(list) for key in keys}
    for key, index in indexes.items():
        for label in known:
            index[key(label)].append(label)

    def matched(spelling: str) -> str:
        found = (index.get(key(spelling), ()) for key, index in indexes.items())
        unknown = "" if spelling in _GAP_LABELS else spelling
        return next((labels[0] for labels in found if len(labels) == 1), unknown)

    return list(map(matched, spellings))
