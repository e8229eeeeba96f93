"""When something was measured, as people and spreadsheets write it."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

NUMERIC_DATE = re.compile(r"(\d\d?)([./-])(\d\d?)\2(\d{4}|\d\d)\b")  # day and month, in any order

_YEAR_FIRST = re.compile(r"\d{4}([./-])\d\d?\1\d\d?\b")
_MONTH_NAMED = re.compile(r"(\d\d?\W+[a-z]{3,}|[a-z]{3,}\W+\d\d?)\W+\d{4}\b", re.IGNORECASE)
# Only numbers that fall between about 1955 and 2120 are times. Others are durations or counts.
_SPREADSHEET_DAYS, _UNIX_S = (2e4, 8e4), (1e8, 5e9)
_SPREADSHEET_EPOCH = datetime(1899, 12, 30)


def read_time(text: str, *, day_first: bool) -> datetime:
    """Raises ValueError if it is no time. A date with points always has its day first."""
    with suppress(ValueError):
        number = float(text.replace(",", "."))
        if _SPREADSHEET_DAYS[0] < number < _SPREADSHEET_DAYS[1]:
            return _SPREADSHEET_EPOCH + timedelta(seconds=round(number * 86400))
        seconds = number / 1e3 if number >= 1e12 else number  # twelve digits may be 202603011430
        if _UNIX_S[0] < seconds < _UNIX_S[1]:
            return datetime.fromtimestamp(seconds, UTC)
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    from dateutil.parser import parse

    if date := NUMERIC_DATE.match(text):
        day_first = day_first or date[2] == "."
        if int(date[3 if day_first else 1]) > 12:  # dateutil would swap the two without a word
            raise ValueError(text)
    elif not (_YEAR_FIRST.match(text) or _MONTH_NAMED.match(text)):
        raise ValueError(text)
    time: datetime = parse(text, dayfirst=day_first and bool(date))
    return time


def read_times(texts: Sequence[str]) -> list[datetime]:
    """A column's times, with day and month in the one order that fits them all."""
    readings, unread = [], []
    for day_first in (True, False)[: 1 + any(map(NUMERIC_DATE.match, texts))]:
        times = []
        try:
            for text in texts:
                times.append(read_time(text, day_first=day_first))
            readings.append(times)
        except (ValueError, OverflowError):
            unread.append(len(times))
    if not readings:
        raise ValueError(f"{texts[max(unread)]!r} is not a date. Write it as 2026-03-01T14:30")
    for text, one, other in zip(texts, readings[0], readings[-1], strict=True):
        if one != other:
            raise ValueError(f"{text!r} may be {one.date()} or {other.date()}. Write one of those")
    return readings[0]


def instant(time: datetime) -> datetime:
    """For comparing times. One with no zone counts as UTC."""
    return time if time.tzinfo else time.replace(tzinfo=UTC)
