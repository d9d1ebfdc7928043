"""What one column holds, and its cells as that."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jnn.core.words import quoted
from jnn.data.kinds import MAX_LEVELS
from jnn.data.targets import MAX_CLASSES
from jnn.tables import gaps
from jnn.tables.cells import (
    CellError,
    Cells,
    Mask,
    Numbers,
    Parsed,
    Text,
    as_mask,
    as_typed,
    distinct,
    is_one_of,
    is_present,
    matches,
    pc,
    sample,
    without,
)
from jnn.tables.labels import read_labels
from jnn.tables.looks import NEARLY_NUMBER
from jnn.tables.numbers import NUMBER, all_in_ascii, read_numbers, shown_mark
from jnn.tables.options import Options
from jnn.tables.schema import KindName, Rule
from jnn.tables.times import TIME, read_times


class Reading(NamedTuple):
    """A column's values, the rule that gives them, and what the user should know."""

    values: Any
    rule: Rule
    gaps: dict[str, int]  # How many cells of each spelling were taken as missing.
    remarks: list[str]


class Column:
    """A column on its way to values. `rule` holds what is settled beforehand."""

    def __init__(self, column: Cells | Parsed, rule: Rule, options: Options, exact: bool) -> None:
        self._column, self._rule, self._options, self._exact = column, rule, options, exact
        numeric = rule.kind in (None, "number")
        self._parsed = column if numeric and isinstance(column, Parsed) else None

    @cached_property
    def kind(self) -> KindName:
        """The kind that is settled, or else the one that the cells suggest."""
        if self._parsed is not None:
            return "number"
        if self._rule.kind is None and self._absent.all():
            # One program writes a gap in one way, so NA beside None are labels.
            words = distinct(without(self._cells.text, self._given))[0]
            return "category" if sum(map(str.isalpha, words)) > 1 else "number"
        return self._rule.kind or _kind_of(self._present)

    @cached_property
    def mark(self) -> tuple[str | None, Mask | None]:
        """The decimal mark that the cells prove, or else the cells that need one."""
        if self._parsed is not None:
            return self._parsed.mark, None
        return shown_mark(self._typed) if self.kind == "number" else (None, None)

    def read(self, mark: str | None, order: str | None) -> Reading:
        """Read the cells. The decimal `mark` and the `order` of dates are for doubtful ones."""
        if self.kind == "category":
            return self._labels()
        if self.kind == "number":
            return self._numbers(mark)
        seconds, order = read_times(self._present, self._options.dates, order)
        self._check(~(np.abs(seconds) < 1e12), "a date or a time")
        times = np.round(seconds * 1e6)
        ticks = np.where(self._absent, 0, times).astype("M8[us]")
        ticks[self._absent] = np.datetime64("NaT", "us")
        return Reading(ticks, Rule("time", dates=order), self._tally(self._absent), [])

    @cached_property
    def _cells(self) -> Cells:
        return as_typed(self._column)

    @cached_property
    def _given(self) -> Mask:
        return gaps.as_given(self._cells.text, self._options.missing)

    @cached_property
    def _absent(self) -> Mask:
        return self._given | is_one_of(self._cells.text, gaps.WORDS)

    @cached_property
    def _present(self) -> Text:
        return without(self._cells.text, self._absent)

    @cached_property
    def _typed(self) -> Text:
        stored = self._cells.stored
        return self._present if stored is None else without(self._present, ~np.isnan(stored))

    def _numbers(self, fallback: str | None) -> Reading:
        shown, doubtful = self.mark
        mark, remarks = self._options.decimal or shown or fallback, []
        if doubtful is not None and mark is None:
            raise CellError(
                doubtful,
                "which is ambiguous: the mark may start the decimals or group the thousands. "
                "Name the decimal mark, with --decimal . or --decimal ,",
            )
        if self._parsed is None or np.isinf(numbers := self._parsed.numbers).any():
            numbers = self._spelled(mark or ".")
            self._check(~np.isfinite(numbers), "a finite number", mark)
        if doubtful is not None and self._options.decimal is None:
            row = int(doubtful.argmax())
            if mark not in (cell := self._cells.text[row].as_py()):
                remarks.append(f"read {quoted(cell)} as {numbers[row]:g}; --decimal changes that")
        numbers, codes, near = self._without_codes(numbers)
        remarks += [
            f"{code:g} lies near other values, so it is a number; see --missing" for code in near
        ]
        rule = Rule("number", codes=codes, decimal=mark)
        numbers = np.require(numbers, requirements="W")  # Arrow's arrays are read-only.
        return Reading(numbers, rule, self._tally(np.isnan(numbers)), remarks)

    def _without_codes(self, numbers: Numbers) -> tuple[Numbers, tuple[float, ...], list[float]]:
        """The numbers with NaN for codes, the usual codes that count, and those that do not."""
        if given := gaps.given_codes(self._options.missing):
            numbers = np.where(np.isin(numbers, given), np.nan, numbers)
        if self._options.keep_codes:
            return numbers, (), []
        codes = gaps.far_codes(numbers) if self._rule.codes is None else self._rule.codes
        if not len(low := numbers[numbers <= max(gaps.CODES)]):
            return numbers, codes, []
        near = [code for code in gaps.CODES if code not in codes and code in low]
        return np.where(np.isin(numbers, codes), np.nan, numbers), codes, near

    def _spelled(self, mark: str) -> Numbers:
        numbers, stored = read_numbers(self._typed, mark), self._cells.stored
        if stored is None:
            return numbers
        return np.where(is_present(self._typed) | self._absent, numbers, stored)

    def _labels(self) -> Reading:
        absent, known = self._given, self._rule.levels
        if known is None and matches(sample(self._present), NUMBER).all():
            # Among labels that are numbers, NA and -999 are gaps as they are among measurements.
            numbers = self._spelled(self._options.decimal or ".")
            codes = () if self._options.keep_codes else gaps.far_codes(numbers)
            if is_present(self._present).any():
                codes += tuple(gaps.given_codes(self._options.missing))
                absent = self._absent | np.isin(numbers, codes)
        labels, remarks = read_labels(without(self._cells.text, absent), known, self._exact)
        # A model keeps no labels that it cannot use, such as people's names.
        common = labels.value_counts().sort_values(ascending=False, kind="stable")
        common = common if self._rule.kind else common[common > 1]
        levels = known or tuple(sorted(common.index[:MAX_CLASSES]))
        return Reading(labels, Rule("category", levels), self._tally(pd.isna(labels)), remarks)

    def _check(self, unread: Mask, wanted: str, mark: str | None = None) -> None:
        if not (wrong := unread & ~self._absent).any():
            return
        cell = all_in_ascii(self._cells.text[int(wrong.argmax()) :][:1])
        if mark and matches(cell, r"[-\d]*[.,][\d.,]*").all():
            wanted += f" with the decimal mark {mark!r}"
        advice = "Fix the cell, or name it with --missing if it stands for a gap"
        if self._rule.kind is None:
            advice += "; or name the column with --ignore, or with --categories if it holds labels"
        raise CellError(wrong, f"which is not {wanted}. {advice}")

    def _tally(self, missing: Mask) -> dict[str, int]:
        if not missing.any():
            return {}
        if self._parsed is None:
            spellings, places = distinct(self._cells.text.filter(missing))
            words = [quoted(spelling) if spelling else "an empty cell" for spelling in spellings]
            return dict(zip(words, np.bincount(places).tolist(), strict=True))
        codes, counts = np.unique(self._parsed.numbers[missing], return_counts=True)
        words = ["an empty cell or a word such as NA" if c != c else f"'{c:g}'" for c in codes]
        return dict(zip(words, counts.tolist(), strict=True))


def _kind_of(present: Text) -> KindName:
    """What most cells are. The odd ones out are then mistakes, and not further categories."""
    cells = all_in_ascii(sample(present))
    digits = as_mask(pc.ascii_is_decimal(cells))
    if digits.all() and matches(cells, r"0\d+").any() and len(cells.unique()) <= MAX_LEVELS:
        return "category"  # Such as 007.
    if digits.all() or matches(cells, r"-?\d*[.,]?\d+").all():  # The long patterns are slow.
        return "number"
    cells = pc.replace_substring_regex(cells, r"^0\d+$", "code")  # No sign of a measurement.
    patterns: dict[KindName, str] = {"time": TIME, "number": f"{NUMBER}|{NEARLY_NUMBER}"}
    for kind, pattern in patterns.items():
        fits, different = matches(cells, pattern), matches(cells.unique(), pattern)
        # An unknown word for a gap may fill most cells, but is only one of the different ones.
        if fits.mean() >= 0.5 or different.mean() > 0.7:
            return kind
    return "category"
