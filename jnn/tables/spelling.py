"""Names and labels as people type them."""

import re
import unicodedata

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
