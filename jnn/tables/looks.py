"""What a cell looks like, for finding the separator, the header and a column's kind."""

import re
from enum import Enum, auto

from jnn.tables.gaps import WORDS
from jnn.tables.numbers import NUMBER, in_ascii
from jnn.tables.times import TIME

_UNITS = (
    r"[nuµμmcdhkMG]?(?:m|s|g|l|L|N|Pa|J|W|Wh|V|A|Hz|K|D|bar|mol|ohm|Ω)[23²³]?|[°º]\s?[CF]?|%|‰"
    r"|(?i:deg\s?[CF]?|degrees?|ft|in|inch(?:es)?|lbs?|psi|ksi|min|h|hrs?|sec|seconds|hours|days?"
    r"|years?|yrs?|ppm|ppb|rpm|mph|api|gapi|db|rad|usd|eur|gbp|pcs|units?|unitless|frac|fraction)"
)
_UNIT = re.compile(rf"{_UNITS}|[(\[].*[)\]]|(?:1|[^\W\d]\w*)[/·]\S+|ohm.?m|[$€£CF]|[-=:_]{{2,}}")
_VALUE = re.compile(f"{NUMBER}|{TIME}", re.IGNORECASE)
# Such as "5 kg" or "<0.01": a measurement that needs mending, and not a label.
NEARLY_NUMBER = rf"[<>~≈≤≥]=? ?(?:{NUMBER})|(?:{NUMBER})(?: ?(?-i:{_UNITS})(?:/\S+)?| \pL\S*)"


class Look(Enum):
    """A value is a number or a time. A gap is a word such as NA."""

    EMPTY = auto()
    GAP = auto()
    VALUE = auto()
    TEXT = auto()


def look_of(cell: str) -> Look:
    """What one cell, without its padding, looks like."""
    if cell in WORDS:
        return Look.GAP if cell else Look.EMPTY
    return Look.VALUE if len(cell) < 64 and _VALUE.fullmatch(in_ascii(cell)) else Look.TEXT


def is_unit(cell: str) -> bool:
    """Whether a cell is a unit of measure, or a rule drawn under a name."""
    return _UNIT.fullmatch(cell) is not None
