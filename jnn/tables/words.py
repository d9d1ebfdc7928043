"""Names and labels as people type them, and the words in which notes speak of them."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

_INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f]")


def tidy(text: str) -> str:
    """One spelling for texts that look the same."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).split())


def folded(text: str) -> str:
    """One spelling for texts that differ only in letter case, width or spacing."""
    return unicodedata.normalize("NFKC", tidy(text)).casefold()


def name_key(name: str) -> str:
    """What two spellings of a column's name share."""
    return re.sub(r"^#(?=.)|[\s_]", "", folded(name))


def quoted(text: str) -> str:
    """A cell or a line, short enough for a message."""
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def listed(items: Sequence[str], most: int = 12) -> str:
    """The first few items, and how many more there are."""
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def named(names: Iterable[str]) -> str:
    """Some names, in quotes."""
    return listed(list(map(quoted, names)))


def counted(count: int, thing: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{count:,} {thing}{'' if count == 1 else 's'}"
