"""The words and numbers that stand for a missing value."""

from collections.abc import Sequence

import numpy as np

from jnn.tables.cells import Mask, Numbers, Text, is_one_of

ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!")
_WORDS = ("NA", "N/A", "N.A.", "NaN", "-NaN", "NaT", "<NA>", "null", "None", "missing")
_SIGNS = ("?", "-", "--", "–", "—", ".", "\\N")
# Among numbers or times. Among labels, NA may be North America.
WORDS = frozenset(
    {"", *ERRORS, *_SIGNS}
    | {case(word) for word in _WORDS for case in (str, str.lower, str.upper, str.title)}
)
CODES = (-999.0, -999.25, -999.9, -999.99, -9999.0, -9999.9, -9999.99, -99999.0)


def as_given(text: Text, missing: Sequence[str]) -> Mask:
    """The cells that are empty, a spreadsheet's error, or one of the user's own words."""
    words = {case(word.strip()) for word in missing for case in (str, str.lower, str.upper)}
    return is_one_of(text, {"", *ERRORS, *words})


def given_codes(missing: Sequence[str]) -> list[float]:
    """The user's words that are numbers, which match however the file spells them."""
    spelled = (word.replace(",", ".").strip() for word in missing)
    return [float(w) for w in spelled if w.removeprefix("-").replace(".", "", 1).isdecimal()]


def far_codes(numbers: Numbers) -> tuple[float, ...]:
    """The usual codes that would lie far outside these numbers, leaving the codes aside."""
    low, high = np.fmin.reduce(numbers, initial=np.inf), np.fmax.reduce(numbers, initial=-np.inf)
    if low <= max(CODES):
        others = numbers[~np.isin(numbers, CODES) & ~np.isnan(numbers)]
        low, high = others.min(initial=np.inf), others.max(initial=-np.inf)
    # Far is half the way to zero; or less, beside a narrow range.
    return tuple(
        code
        for code in CODES
        if max(low - code, code - high) > np.clip(high - low, -code / 10, -code / 2)
    )
