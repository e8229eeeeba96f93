"""The rate, gaps and jitter that a time axis shows."""

import numpy as np
from numpy.typing import NDArray

from judder.errors import DataError

Times = NDArray[np.float64]

_SAMPLE = 8192  # steps that are enough to tell what is usual
_RATE_CHANGE = 0.15


def tidy_rate(rate: float, tolerance: float = 0.0) -> float:
    """The roundest rate within a relative tolerance: 12000, not 12000.0048."""
    for digits in range(2, 7):
        rounded = float(f"{rate:.{digits}g}")
        if abs(rounded - rate) <= max(tolerance, 5e-6) * rate:
            break
    return rounded


class Clock:
    """Follows a time axis, in seconds, block by block. The first block sets the rate."""

    def __init__(self, name: object) -> None:
        self.name = name
        self.rate: float | None = None
        self._pace: float | None = None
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
        usual = float(np.quantile(ticks[:_SAMPLE], 0.5, method="lower"))
        if usual < 0:
            raise DataError(f"{self.name}: time runs backwards. Sort the rows, oldest first.")
        self._check_pace(ticks, counts, start + at)
        longest, jitters = _longest_step(ticks[:_SAMPLE], usual)
        # Stamps of fixed digits coarsen as they grow, and then each stands for several samples.
        regular = (ticks > 0) & (ticks <= longest)
        step = ticks[regular].sum() / counts[regular].sum()
        regular |= (ticks > 0) & (counts > 1) & (ticks <= 1.2 * (counts + 1) * step)
        if not regular.all():
            self._first_gap = self._first_gap or start + int(at[~regular][0]) + 1
            self._gaps += int(np.count_nonzero(~regular))
            self._lost_s += float(np.maximum(ticks[~regular] - usual, 0).sum())
            ticks, counts = ticks[regular], counts[regular]
        if self.rate is None:
            span = float(ticks.sum())
            spread = float(np.ptp(ticks)) + usual * (counts.max() > 1) / counts.mean()
            self.rate = tidy_rate(counts.sum() / span, min(spread / span, 0.01))
            self._jitter = float(ticks.std() / ticks.mean()) if jitters else 0.0
        return self

    def _check_pace(self, ticks: Times, counts: NDArray[np.intp], at: NDArray[np.intp]) -> None:
        """Refuse a lasting change of rate, judged at four places in the block."""
        quarter = len(ticks) // 4
        for first in range(0, 4 * quarter, quarter) if quarter >= 100 else ():
            part = slice(first, first + min(quarter, _SAMPLE // 4))
            steady = (ticks[part] > 0) & (ticks[part] < 2.5 * np.median(ticks[part]))
            if steady.any():
                pace = counts[part][steady].sum() / ticks[part][steady].sum()
                self._pace = self._pace or pace
                if abs(pace / self._pace - 1) > _RATE_CHANGE:
                    raise DataError(
                        f"{self.name} changes its rate from about {self._pace:.4g} Hz to "
                        f"{pace:.4g} Hz, by sample {at[part][-1]:,}. Split the file where it does."
                    )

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


def _longest_step(ticks: Times, usual: float) -> tuple[float, bool]:
    """The longest step that is no gap, and whether the steps jitter."""
    sizes = ticks / usual
    if len(np.unique(sizes[sizes < 1.5].round(2))) > 3:
        # Rounding gives two or three sizes of step. Jitter scatters them, long as well as short.
        scattered = np.mean(sizes < 0.8) > 0.05
        return 1.5 * (np.quantile(ticks, 0.98, method="lower") if scattered else usual), True
    # A step of 125 µs that is written to 100 µs is doubled like clockwork. Lost samples are not.
    spacing = np.diff(np.flatnonzero(sizes.round(1) == 2))
    rounded = len(spacing) > 1 and np.mean(np.abs(spacing - np.median(spacing)) <= 1) > 0.9
    return (2.5 if rounded else 1.51) * usual, False
