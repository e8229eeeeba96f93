"""Time columns: telling them from signals, and the rate, gaps and jitter that they show."""

import re

import numpy as np
from numpy.typing import NDArray

from judder import units
from judder.errors import DataError

Times = NDArray[np.float64]

_SECONDS = {"t", "time", "times", "seconds", "sec", "secs", "elapsedtime", "relativetime"}
_UNITLESS = {"timestamp", "timestamps", "datetime", "zeit", "temps", "tiempo", "tempo", "tijd"}
_WITH_UNIT = re.compile(rf"(?:{'|'.join(sorted(_SECONDS | _UNITLESS))})(?:in)?([mnuμ]?s|secs?|min)")
_RATE = re.compile(r"(fs|sr|srate|sfreq|sampl(e|ing)(rate|freq|frequency)|abtastrate)(hz)?")
_STEP = re.compile(r"(dt|deltat|sampl(e|ing)(interval|period))s?")


def _fold(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def declared_rate(name: str, value: float) -> float | None:
    """The rate that a setting states, if it is one. A bare "rate" is often the shaft's."""
    if not 0 < value < np.inf:
        return None
    if _RATE.fullmatch(_fold(name)):
        return value
    return tidy_rate(1 / value) if _STEP.fullmatch(_fold(name)) else None


def seconds_per_tick(name: str, unit: str | None) -> float | None:
    """The time unit that a header states, in seconds. ``time`` or ``t`` alone means seconds."""
    if unit:
        return units.factor(unit, "s")
    suffixed = _WITH_UNIT.fullmatch(_fold(name))
    return 1.0 if _fold(name) in _SECONDS else units.factor(suffixed and suffixed[1], "s")


def is_time(name: str, unit: str | None, values: Times) -> bool:
    """Whether a column is named as time and runs one way. ``T`` may well be a temperature."""
    if not (seconds_per_tick(name, unit) or _fold(name) in _SECONDS | _UNITLESS):
        return False
    if unit and units.quantity(unit) != "time" and _fold(name) == "t":
        return False
    steps = np.diff(values[np.isfinite(values)])
    moves = steps[steps != 0]
    return len(_fold(name)) > 1 if not len(moves) else bool(abs(np.sign(moves).mean()) > 0.8)


def is_ramp(values: Times) -> bool:
    """Whether values rise evenly, to within their rounding, as a clock or a row number does."""
    values = values[:1000]
    if len(values) < 3 or not np.isfinite(values).all() or values[-1] <= values[0]:
        return False
    steps = np.diff(values)
    off_line = np.abs(values - np.linspace(values[0], values[-1], len(values))).max()
    even = np.mean(np.abs(steps - np.median(steps)) <= 1e-3 * np.median(steps)) > 0.9
    rounded = len(values) >= 30 and off_line <= 0.02 * (values[-1] - values[0])
    return bool(steps.min() >= 0 and (rounded or (even and np.median(steps) > 0)))


def tidy_rate(rate: float, tolerance: float = 0.0) -> float:
    """The roundest rate within a relative tolerance: 12000, not 12000.0048."""
    for digits in range(2, 7):
        rounded = float(f"{rate:.{digits}g}")
        if abs(rounded - rate) <= max(tolerance, 5e-6) * rate:
            break
    return rounded


class Clock:
    """Follows a time column, in seconds, block by block. The first block sets the rate."""

    def __init__(self, name: object) -> None:
        self.name = name
        self.rate: float | None = None
        self._last: float | None = None
        self._seen = 0
        self._gaps = 0
        self._lost_s = 0.0
        self._first_gap = 0
        self._jitter = 0.0

    def add(self, times: Times) -> "Clock":
        start = self._seen - (self._last is not None)
        self._seen += len(times)
        if self._last is not None:
            times = np.concatenate([[self._last], times])
        if len(times):
            self._last = times[-1]
        # Coarse stamps repeat: work with the first sample of each tick.
        steps = np.diff(times)
        at = np.flatnonzero(steps)
        ticks, counts = steps[at], np.diff(at, prepend=-1)
        if len(at) < len(steps):
            at, ticks, counts = at[1:], ticks[1:], counts[1:]
        if not len(at):
            return self
        short, long = np.quantile(ticks[:: len(ticks) // 4096 + 1], [0.25, 0.98], method="lower")
        if short < 0:
            raise DataError(f"{self.name}: time runs backwards. Sort the rows, oldest first.")
        regular = (ticks > 0) & (ticks <= 1.5 * long)
        if not regular.all():
            self._first_gap = self._first_gap or start + int(at[~regular][0]) + 1
            self._gaps += int(np.count_nonzero(~regular))
            self._lost_s += float(np.maximum(ticks[~regular] - short, 0).sum())
            ticks, counts = ticks[regular], counts[regular]
        if self.rate is None:
            span = float(ticks.sum())
            spread = float(np.ptp(ticks)) + float(ticks[0]) * (counts.max() > 1) / counts.mean()
            self.rate = tidy_rate(counts.sum() / span, min(spread / span, 0.01))
            # Rounding moves a stamp by less than one tick; jitter scatters the step sizes.
            sizes = np.unique(np.round(ticks[:4096] / long, 2))
            self._jitter = float(ticks.std() / ticks.mean()) if len(sizes) > 3 else 0.0
        elif len(ticks) > 1000 and abs(counts.sum() / ticks.sum() / self.rate - 1) > 0.05:
            raise DataError(
                f"{self.name} changes its rate from {self.rate:g} Hz to about "
                f"{counts.sum() / ticks.sum():.4g} Hz after sample {start:,}. Split the file there."
            )
        return self

    def notes(self) -> list[str]:
        notes = []
        if self._gaps:
            notes.append(
                f"Time has {self._gaps:,} gap(s) or jump(s), {self._lost_s:.3g} s in all, the "
                f"first after sample {self._first_gap:,}. The samples are joined as they are."
            )
        if self._jitter > 0.02:
            notes.append(f"Time steps jitter by {self._jitter:.0%}; the rate is their mean.")
        return notes
