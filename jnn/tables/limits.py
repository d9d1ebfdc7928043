"""The largest tables that are read. Each limit is checked before the work that it guards."""

MAX_BYTES = 1_000_000_000  # Of a file, and of what a compressed one unpacks to.
MAX_ROWS = 10_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 200_000_000
MAX_SHEET_CELLS = 50_000_000  # A sheet is held whole, its empty cells included.


def check_limit(count: int, limit: int, things: str) -> None:
    """Refuse a count that is over its limit."""
    if count > limit:
        raise ValueError(f"It has {count:,} {things}, over the limit of {limit:,}.")


def check_shape(rows: int, columns: int) -> None:
    """Refuse a table that is too long, too wide or too large."""
    check_limit(rows, MAX_ROWS, "rows")
    check_limit(columns, MAX_COLUMNS, "columns")
    check_limit(rows * columns, MAX_CELLS, "cells")
