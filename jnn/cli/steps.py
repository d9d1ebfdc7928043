"""From a column of times to the evenly spaced steps that a forecast needs."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Int

LEAST_FILLED = 0.5  # With more gaps than this, the times are irregular rather than incomplete.


class Steps(NamedTuple):
    """Each row's step, counted from 0, and the time of any step."""

    places: Int[np.ndarray, " rows"]
    time_of: Callable[[Int[np.ndarray, " steps"]], Any]


def even_steps(times: np.ndarray) -> Steps | None:
    """The calendar that rising times or numbers keep to, if there is one."""
    if len(times) < 2:
        return None
    calendars = (_months, _working_days, _constant) if times.dtype.kind == "M" else (_constant,)
    found = next(filter(None, (calendar(times) for calendar in calendars)), None)
    return found if found and len(times) > LEAST_FILLED * found.places[-1] else None


def _months(times: np.ndarray) -> Steps | None:
    """Months, quarters or years, each dated at one distance from its start or its end."""
    months = times.astype("M8[M]")
    for edge in (0, 1):
        offsets = times - (months + np.timedelta64(edge, "M"))
        if (offsets == offsets[0]).all() and (steps := _constant(months)):
            return Steps(steps.places, _shifted(steps, edge, offsets[0]))
    return None


def _shifted(steps: Steps, edge: int, offset: Any) -> Callable[[np.ndarray], Any]:
    return lambda places: steps.time_of(places) + np.timedelta64(edge, "M") + offset


def _working_days(times: np.ndarray) -> Steps | None:
    days = times.astype("M8[D]")
    if (days != times).any() or not np.is_busday(days).all():
        return None
    places = np.busday_count(days[0], days)
    if np.diff(places).min() > 1:
        return None
    return Steps(places, lambda places: np.busday_offset(days[0], places))


def _constant(times: np.ndarray) -> Steps | None:
    gaps = np.diff(times)
    counts = np.round(gaps / np.sort(gaps)[(len(gaps) - 1) // 2])
    if not 1 <= counts.min() <= counts.sum() < 2**53:
        return None
    places = np.concatenate([[0], counts.cumsum()]).astype(int)
    step = (times[-1] - times[0]) / places[-1]
    if (np.abs(gaps / step - counts) > 0.1).any():
        return None
    return Steps(places, lambda later: times[-1] + (later - places[-1]) * step)


def as_written(times: np.ndarray) -> Any:
    """Times as ISO 8601 text, with no clock if all are at midnight; numbers without noise."""
    if times.dtype.kind == "M":
        return pd.Series(times.astype("M8[us]")).astype(str).to_numpy(object)
    return np.array([float(f"{time:.12g}") for time in times])
