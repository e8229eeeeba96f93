"""The rate, gaps and jitter that a time axis shows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from judder.errors import DataError

Times = NDArray[np.float64]

_SAMPLE = 8192  # steps that are enough to tell what is usual
_RATE_CHANGE = 0.15
_RATE_DOUBT = 0.02  # a rate this far off is still well within the search for a shaft's speed
DAY_S = 86_400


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
        self.doubt: str | None = None  # why it gives no rate, though it runs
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
        longest, jitters = _longest_step(ticks[:_SAMPLE], usual)
        # Stamps of fixed digits coarsen as they grow, and then each stands for several samples.
        regular = (ticks > 0) & (ticks <= longest)
        step = ticks[regular].sum() / counts[regular].sum()
        regular |= (ticks > 0) & (counts > 1) & (ticks <= 1.2 * (counts + 1) * step)
        if self.rate is None and not self.doubt:
            self.doubt = _packet_doubt(ticks, counts, regular)
        if self.doubt:
            return self
        self._check_pace(ticks, counts, start + at)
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
            steady = (ticks[part] > 0) & (ticks[part] < 2.5 * np.quantile(ticks[part], 0.6))
            if steady.any():
                pace = counts[part][steady].sum() / ticks[part][steady].sum()
                self._pace = self._pace or pace
                if abs(pace / self._pace - 1) > _RATE_CHANGE:
                    raise DataError(
                        f"{self.name} changes its rate from about {self._pace:.4g} Hz to "
                        f"{pace:.4g} Hz, by sample {at[part][-1]:,}. Split the file where it does."
                    )

    def notes(self) -> list[str]:
        if self.doubt:
            return [self.doubt]
        notes = [_gap_note(self._gaps, self._lost_s, self._first_gap)] if self._gaps else []
        if self._jitter > 0.02:
            notes.append(f"Time steps jitter by {self._jitter:.0%}; the rate is their mean.")
        return notes


def changes_midway(name: object, channel: str, what: str) -> DataError:
    return DataError(
        f"{name}: channel {channel} changes its {what} from one segment to another. Save each "
        "measurement in a file of its own."
    )


def segment_gaps(
    starts: Sequence[tuple[int, float]], rate: float, resolution_s: float = 0.0
) -> list[str]:
    """A note, if segments do not follow on. Each has its first sample, and its time in seconds."""
    firsts, times = np.array(starts, float).reshape(-1, 2).T
    spans = np.diff(firsts) / rate
    late = np.diff(times) - spans
    # A computer stamps a segment as it arrives, which may be some hundredths of a second late.
    gaps = np.abs(late) > np.minimum(0.1 * spans, 0.05) + 1.5 / rate + resolution_s
    if not gaps.any():
        return []
    return [_gap_note(int(gaps.sum()), late[gaps].clip(0).sum(), int(firsts[1:][gaps][0]))]


def _gap_note(count: int, lost_s: float, first: int) -> str:
    longer = {"day(s)": DAY_S, "hour(s)": 3600}
    also = (f" ({lost_s / size:.2g} {unit})" for unit, size in longer.items() if lost_s > size - 60)
    seconds = f"{lost_s:.3g}" if lost_s < 100 else f"{lost_s:,.0f}"
    return (
        f"Time has {count:,} gap(s) or jump(s), {seconds} s{next(also, '')} in all, the first "
        f"after sample {first:,}. The samples are joined as they are."
    )


def _packet_doubt(ticks: Times, counts: NDArray[np.intp], regular: NDArray[np.bool_]) -> str | None:
    """Why the usual step does not give the rate, if time breaks often enough for that.

    A computer stamps samples as it unpacks them, so they seem to come in quick bursts though none
    is lost. The true rate is then the overall one; but were the breaks real, it would not be.
    """
    breaks = np.flatnonzero(~regular)
    if len(breaks) < 2 or breaks[-1] - breaks[0] < 0.3 * len(ticks):
        return None
    if np.mean(np.diff(breaks) == 1) > 0.7:  # one long step after another is a change of rate
        return None
    sizes, spans = (np.diff(np.cumsum(each)[breaks]) for each in (counts, ticks))
    pauses = ticks[breaks[1:]]
    pause_s, size = np.median(np.abs(pauses)), np.median(sizes)
    usual = np.abs(pauses) <= 10 * pause_s  # packets may have true gaps among them too
    within = counts[regular].sum() / ticks[regular].sum()
    duty = sizes[usual].sum() / within / spans[usual].sum() if spans[usual].sum() > 0 else np.inf
    if abs(duty - 1) < _RATE_DOUBT or duty > 2:  # the second is a clock that keeps restarting
        return None
    if pause_s > 2:  # no link waits so long: these are separate captures
        return None
    sizes = np.append(sizes, counts[: breaks[0] + 1].sum()) if len(sizes) == 1 else sizes
    if np.mean(np.abs(sizes - size) <= 0.1 * size) < 0.8:  # of uneven sizes
        # Samples that were dropped leave whole steps, at random places.
        whole_steps = np.mean(np.abs((pauses * within + 0.5) % 1 - 0.5) < 0.1) > 0.9
        if len(breaks) < 8 or (whole_steps and duty > 0.8):
            return None
    return (
        f"Time is stamped in packets of about {size:.0f} samples, so it leaves the rate open: "
        f"{tidy_rate(duty * within, 1e-3):g} Hz if no sample was lost between them, and "
        f"{within:.0f} Hz if the breaks are real."
    )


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
