"""Time stamps in text, as seconds."""

import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise

import numpy as np
import polars as pl

from judder.io.cells import TIME_OF_DAY
from judder.io.clock import DAY_S, Times

_FROM_THE_TIME = rf"[T_ -]*{TIME_OF_DAY}.*"


def fraction_digits(stamps: Iterable[str]) -> int:
    """How many digits the part after the seconds stands for, if it is a count; otherwise 0.

    Some sensors print their clock's fields with no padding, so that ``10:15:0:5`` is 5 ms.
    """
    found = re.findall(r":\d+:\d+([.,:])(\d+)", "\n".join(stamps))
    parts = [digits for _, digits in found if digits != "0"]
    widths = set(map(len, parts))
    if not parts or any(part[0] == "0" for part in parts):
        return 0
    # A true fraction that varies in length has had its last zeros trimmed.
    if found[0][0] == ":" or (len(widths) > 1 and any(part[-1] == "0" for part in parts)):
        return max(widths) if len(widths) == 1 else 3 * -(-max(widths) // 3)  # ms, µs or ns
    return 0


def time_of_day(stamps: pl.Expr, digits: int) -> pl.Expr:
    """Seconds since midnight. ``digits`` is from `fraction_digits`."""
    parts = stamps.str.extract_groups(rf"{TIME_OF_DAY} ?((?i)[AP]M)?").struct
    hours, minutes, seconds = (parts[index].cast(pl.Float64, strict=False) for index in range(3))
    fraction = (pl.lit("0.") + parts[3].str.zfill(digits)).cast(pl.Float64, strict=False)
    half_day = (parts[4].str.to_uppercase() == "PM").cast(pl.Int8)
    hours = (hours % 12 + 12 * half_day).fill_null(hours)
    midnight = pl.when(stamps.str.contains(r"^\d{4}-\d\d-\d\d$")).then(0.0)  # as Excel gives it
    total = (hours * 3600 + minutes * 60 + seconds + fraction.fill_null(0)).fill_null(midnight)
    return total.alias(stamps.meta.output_name())


def iso_time_of_day(stamps: pl.Expr, *, comma: bool) -> pl.Expr:
    """`time_of_day` without its pattern, which is slow. It gives null for all but ISO's form."""
    time = stamps.str.slice(stamps.str.find(":", literal=True).cast(pl.Int64) - 2)
    time = time.str.replace(",", ".", literal=True) if comma else time
    parts = time.str.slice(0, 2), time.str.slice(3, 2), time.str.slice(6).str.strip_suffix("Z")
    hours, minutes, seconds = (part.cast(pl.Float64, strict=False) for part in parts)
    return hours * 3600 + minutes * 60 + seconds


class Calendar:
    """Adds the days that have passed to times of day, block by block.

    A date is parsed only where it changes, so how it is written seldom matters.
    """

    def __init__(self) -> None:
        self._days = 0.0
        self._last: tuple[float, str] | None = None  # time of day, and date

    def seconds(self, of_day: Times, dates: pl.Series) -> Times:
        """``dates`` are the stamps themselves, or a column of dates beside them."""
        first, last = (re.sub(_FROM_THE_TIME, "", dates[at] or "").strip() for at in (0, -1))
        before_s, before = self._last or (of_day[0], first)
        days = (np.diff(of_day, prepend=before_s) < -DAY_S / 2).astype(float)  # past midnight
        if not before == first == last:
            texts = dates.fill_null("").str.replace(_FROM_THE_TIME, "").str.strip_chars()
            runs = pl.Series([before]).append(texts).rle().struct.unnest()
            ends = runs["len"].cum_sum() - 1
            for at, (old, new) in zip(ends, pairwise(runs["value"]), strict=False):
                days[at] = _days_between(old, new) or days[at]
        days = self._days + days.cumsum()
        self._days, self._last = days[-1], (of_day[-1], last)
        return np.asarray(of_day + DAY_S * days)


def _days_between(old: str, new: str) -> int:
    """In whichever order of day, month and year puts them closest; 0 if they are not dates."""
    from dateutil.parser import parse

    orders = [(False, True)]
    if not re.match(r"\d{4}", old):
        orders += [(True, False), (False, False)]
    spans = []
    for day_first, year_first in orders if min(len(old), len(new)) > 4 else ():
        with suppress(ValueError, OverflowError):
            start, end = (parse(x, dayfirst=day_first, yearfirst=year_first) for x in (old, new))
            spans.append((end - start).days)
    return min(spans, key=abs, default=0)
