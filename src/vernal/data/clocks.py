"""Dates in local time, and their phase in the day, the week and the year."""

import datetime
import re
import zoneinfo

import numpy as np

DAY = 86400.0
PERIODS = {"day": DAY, "week": 7 * DAY, "year": 365.2425 * DAY}

_ONE_DAY = np.timedelta64(1, "D")
_FIRST_MONDAY = 4 * DAY
_QUARTER_HOUR = 900.0  # Clocks change on the quarter hour.
_LEAST_TURNS = 1.25  # In one turn or less, a cycle says no more than the trend.
_AT_ONE_POINT = 0.99  # The length of the mean on the circle. Yearly dates wobble by a day.
_FIXED_OFFSET = re.compile(r"(?:UTC)?([+-])(\d\d):(\d\d)")


def time_zone(name: str) -> datetime.tzinfo | None:
    """None for a name that is neither IANA's nor a fixed offset."""
    if name in ("UTC", "tzutc()"):
        return datetime.UTC
    if match := _FIXED_OFFSET.fullmatch(name):
        sign, hours, minutes = match.groups()
        offset = datetime.timedelta(hours=int(sign + hours), minutes=int(sign + minutes))
        return datetime.timezone(offset)
    try:
        return zoneinfo.ZoneInfo(name)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError):
        return None


def local_seconds(seconds: np.ndarray, zone: datetime.tzinfo) -> np.ndarray:
    quarters, places = np.unique(np.nan_to_num(seconds) // _QUARTER_HOUR, return_inverse=True)
    moments = (datetime.datetime.fromtimestamp(q * _QUARTER_HOUR, zone) for q in quarters.tolist())
    offsets = [(moment.utcoffset() or datetime.timedelta()).total_seconds() for moment in moments]
    return seconds + np.array(offsets)[places]


def phase(seconds: np.ndarray, cycle: str) -> np.ndarray:
    """From 0 to 1. A week starts on Monday."""
    start = _FIRST_MONDAY if cycle == "week" else 0
    return (seconds - start) % PERIODS[cycle] / PERIODS[cycle]


def cycles_in(seconds: np.ndarray) -> tuple[str, ...]:
    """The cycles that these dates span more than once, and in which their phase varies.

    The weekday of a date that stands for its month, quarter or year means nothing.
    """
    span, days = np.ptp(seconds), (seconds // DAY).astype("M8[D]")
    is_monthly = any(
        np.ptp(own - own.astype("M8[M]")).astype(int) == 0 for own in (days, days + _ONE_DAY)
    )
    return tuple(
        cycle
        for cycle, period in PERIODS.items()
        if span > _LEAST_TURNS * period
        and not (cycle == "week" and is_monthly)
        and abs(np.exp(2j * np.pi * phase(seconds, cycle)).mean()) < _AT_ONE_POINT
    )
