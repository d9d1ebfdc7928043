"""What the user says about a file, where the file cannot say it."""

import dataclasses
from collections.abc import Sequence

from jnn.core.settings import check_choice, check_count


@dataclasses.dataclass(frozen=True)
class Options:
    """The keywords of `read`. Messages name them as the command line spells them.

    Attributes:
        encoding: A text file's, if it is not UTF-8.
        separator: One character, "tab" or "space".
        header: The line that holds the names, or 0 if none does.
        sheet: The name of a workbook's sheet.
        decimal: "." or ",".
        dates: "day-first" or "month-first".
        missing: More words or numbers that stand for a missing value.
        keep_codes: Take -999 and its like for numbers.
        categories: Columns that hold labels, whatever they look like.
        ignore: Columns to leave unread.
    """

    encoding: str | None = None
    separator: str | None = None
    header: int | None = None
    sheet: str | None = None
    decimal: str | None = None
    dates: str | None = None
    missing: Sequence[str] = ()
    keep_codes: bool = False
    categories: Sequence[str] = ()
    ignore: Sequence[str] = ()

    def __post_init__(self) -> None:
        check_choice("decimal", self.decimal, (".", ",", None))
        check_choice("dates", self.dates, ("day-first", "month-first", None))
        if self.header is not None:
            check_count("header", self.header, 0)
        for name in ("missing", "categories", "ignore"):
            given = getattr(self, name)
            several = [given] if isinstance(given, str | int | float) else given
            object.__setattr__(self, name, tuple(map(str, several)))

    def refuse(self, form: str, *names: str) -> None:
        """Refuse the options that mean nothing for this form of file."""
        for name in names:
            if getattr(self, name) is not None:
                raise ValueError(f"--{name} does not apply to {form}. Leave it out.")
