"""Numbers as people spell them."""

import re
import unicodedata

import numpy as np
import pyarrow as pa

from jnn.tables.cells import (
    Mask,
    Numbers,
    Text,
    as_mask,
    contains,
    is_present,
    matches,
    pc,
    sample,
    without,
)

_CURRENCY = "[$€£¥₹]"
_SIGNS = str.maketrans("−–’٫٬", "--'.,")
_REWRITES = (
    (r"^\((.*)\)$", r"-\1"),  # Accountants' negatives.
    (r"^([^-+].*)-$", r"-\1"),
    (r"(\d)[dD]([-+]\d+)$", r"\1e\2"),  # Fortran's exponents.
    (r"^\+|^(-) ", r"\1"),
)


def _pattern(mark: str) -> str:
    group = "[, ']" if mark == "." else "[. ']"
    indian = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if mark == "." else ""
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{3}})+{indian})"
    return rf"-?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?"


_PATTERNS = {mark: _pattern(mark) for mark in ".,"}
_EITHER = "|".join(_PATTERNS.values()).replace("-?", "")
# Any spelling that `read_numbers` takes, once it is in ASCII digits.
NUMBER = (
    rf"\(?[-+]? ?(?:{_CURRENCY} ?)?-?(?:{_EITHER})(?:d[-+]\d+)?(?: ?(?:%|{_CURRENCY}))?[-)]?"
    r"|[-+]?inf(?:inity)?"
)


def in_ascii(cell: str) -> str:
    """A cell with the digits, signs and spaces of any script as ASCII's."""
    if cell.isascii():
        return cell
    # NFKC would also turn 10² into 102.
    narrow = re.sub(r"[！-～\s]", lambda found: unicodedata.normalize("NFKC", found[0]), cell)
    return re.sub(r"\d", lambda digit: str(int(digit[0])), narrow).translate(_SIGNS)


def all_in_ascii(text: Text) -> Text:
    """`in_ascii` of each cell."""
    foreign = as_mask(pc.invert(pc.string_is_ascii(text)))
    if not foreign.any():
        return text
    cells = pa.array(map(in_ascii, text.filter(foreign).to_pylist()), pa.string())
    return pc.replace_with_mask(text, pa.array(foreign), cells)


def plain_numbers(text: Text) -> Numbers | None:
    """The numbers, if all are spelled as programs spell them. This is the fast way."""
    try:
        text[:100].cast(pa.float64())  # A cast that fails is slow, and most fail early.
        return text.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def read_numbers(text: Text, mark: str) -> Numbers:
    """The numbers under this decimal mark, with NaN for any other cell."""
    if mark == "." or not contains(text, ".").any():
        quick = plain_numbers(text if mark == "." else pc.replace_substring(text, ",", "."))
        if quick is not None:
            return quick
    present = is_present(text)
    if matches(text[:100], "true|false").any() and matches(text, "true|false")[present].all():
        return np.where(present, matches(text, "true"), np.nan)
    text, percent = _bare(text)
    text = without(text, ~matches(text, _PATTERNS[mark]))
    text = pc.replace_substring_regex(text, "[, ']" if mark == "." else "[. ']", "")
    numbers = pc.replace_substring(text, ",", ".").cast(pa.float64())
    return numbers.to_numpy(zero_copy_only=False) / (100 if percent else 1)


def shown_mark(text: Text) -> tuple[str | None, Mask | None]:
    """The decimal mark that the cells prove; failing that, the cells that depend on it, if any."""
    point, comma = _readable(sample(text))
    if point.sum() != comma.sum():
        return ("." if point.sum() > comma.sum() else ","), None
    marked = contains(text, ".") | contains(text, ",")
    if not marked.any():
        return None, None
    point, comma = _readable(without(text, ~marked))
    if (point != comma).any():
        return ("." if point.sum() >= comma.sum() else ","), None
    return None, (point if point.any() else None)


def _readable(text: Text) -> list[Mask]:
    text = _bare(text)[0]
    return [matches(text, pattern) for pattern in _PATTERNS.values()]


def _bare(text: Text) -> tuple[Text, bool]:
    """Signed digits without the column's currency or percent sign, and whether it had the last."""
    text = all_in_ascii(text)
    if not (matches(text, r"-?[\d.,]+") | ~is_present(text)).all():
        signs = pc.extract_regex(text, f"(?P<sign>{_CURRENCY})").drop_null()
        # Only the first currency goes, so that another one is reported.
        currency = [(f" ?[{sign['sign']}] ?", "") for sign in signs[:1].to_pylist()]
        for pattern, replacement in (*currency, *_REWRITES):
            text = pc.replace_substring_regex(text, pattern, replacement)
    percent = as_mask(pc.ends_with(text, "%"))
    if 2 * percent.sum() <= len(text) - text.null_count:
        return text, False
    return pc.utf8_rtrim(without(text, ~percent), " %"), True
