"""Dates and times as people spell them."""

import datetime
import re
from functools import partial

import numpy as np
import pyarrow as pa

from jnn.tables.cells import CellError, Numbers, Text, each_distinct, pc
from jnn.tables.numbers import all_in_ascii

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_YEAR = r"(?:\d{4}|\d\d)"
_DATE = "|".join(
    (
        r"\d{4}[-/.]\d\d?[-/.]\d\d?",
        r"(?:1[6-9]|2[01])\d\d(?:[-/](?:0[1-9]|1[0-2])|[- ]?q[1-4])",
        rf"\d\d?[-/]\d\d?[-/]{_YEAR}|\d\d?\.\d\d?\.\d{{4}}|\d\d\.\d\d\.\d\d",
        rf"\d\d?\.?[- /]?{_MONTH}[- /,]*{_YEAR}",
        rf"{_MONTH} \d\d?,? \d{{4}}|{_MONTH}[- ]\d{{4}}",
    )
)
_CLOCK = r"(\d+):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?))? ?([ap]m)? ?(?:z|utc|([-+]\d\d):?(\d\d)?)?"
_BARE_CLOCK = re.sub(r"\((?!\?)", "(?:", _CLOCK)
TIME = rf"(?:{_DATE})(?:(?:t|,? +){_BARE_CLOCK})?|{_BARE_CLOCK}"
_PARTS = rf"(?i)^(?P<date>{_DATE}|)(?:(?:^|t|,? +)(?P<clock>{_BARE_CLOCK}))?$"


def read_times(text: Text, order: str | None, hint: str | None) -> tuple[Numbers, str | None]:
    """Seconds since 1970, with NaN for any other cell, and the order of day and month.

    The order is the one given, or else the one that the cells prove, or else the `hint`. A time
    with a zone becomes UTC, and one without a date falls on the first day of 1970.
    """
    try:
        text[:100].cast(pa.timestamp("us"))
        ticks = text.cast(pa.timestamp("us")).cast(pa.int64())
        return ticks.to_numpy(zero_copy_only=False) / 1e6, order
    except pa.ArrowInvalid:
        parts = pc.extract_regex(all_in_ascii(text), _PARTS)
    dates, clocks = (pc.struct_field(parts, name) for name in ("date", "clock"))
    days = {
        name: each_distinct(dates, partial(_date_seconds, day_first=name == "day-first"))
        for name in ("day-first", "month-first")
    }
    first, second = days.values()
    differ = (first != second) & ~(np.isnan(first) & np.isnan(second))
    if order is None and differ.any():
        failures = {name: np.isnan(seconds).sum() for name, seconds in days.items()}
        order = min(failures, key=failures.__getitem__) if len({*failures.values()}) > 1 else hint
        if order is None:
            raise CellError(
                differ,
                "which is ambiguous: the day or the month may come first. "
                "Pass --dates day-first or --dates month-first",
            )
    return days[order or "day-first"] + each_distinct(clocks, _clock_seconds), order


def _date_seconds(date: str, day_first: bool) -> float:
    if not date:
        return 0.0
    fields = re.findall(r"\d+", date)
    if quarter := re.search(r"(?i)q(\d)", date):
        fields = [fields[0], 3 * int(quarter[1]) - 2]
    elif month := re.search(r"(?i)[a-z]{3}", date):
        fields = [fields[-1], _MONTHS.index(month[0].lower()) + 1, *fields[:-1]]
    elif len(fields[0]) < 4:  # Nobody who writes dates with points puts the month first.
        fields = fields[::-1] if day_first or "." in date else [fields[2], *fields[:2]]
    year, month_number, day = [*map(int, fields), 1][:3]
    if len(str(fields[0])) == 2:
        year += 2000 if year < 69 else 1900  # As in POSIX.
    try:
        return datetime.datetime(year, month_number, day, tzinfo=datetime.UTC).timestamp()
    except ValueError:
        return np.nan


def _clock_seconds(clock: str) -> float:
    if not (found := re.fullmatch(_CLOCK, clock.lower())):
        return 0.0
    hours, minutes, seconds, half, zone, zone_minutes = found.groups("")
    hour = float(hours) % 12 + 12 * (half == "pm") if half else float(hours)
    ahead = 60 * int(zone or 0) + int(f"{zone[:1]}{zone_minutes or 0}")
    return 3600 * hour + 60 * (int(minutes) - ahead) + float(seconds.replace(",", ".") or 0)
