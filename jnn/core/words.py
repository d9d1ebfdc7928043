"""Counts, names and lists as messages speak of them."""

from collections.abc import Iterable


def quoted(text: str) -> str:
    """A cell or a line, short enough for a message."""
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def listed(items: Iterable[object], most: int = 12) -> str:
    """The first few items, and how many more there are."""
    texts = list(map(str, items))
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def named(names: Iterable[str]) -> str:
    """Some names, in quotes."""
    return listed(map(quoted, names))


def counted(count: int, thing: str) -> str:
    """Such as "1 row" or "1,200 rows"."""
    return f"{count:,} {thing}{'' if count == 1 else 's'}"
