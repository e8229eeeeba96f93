"""From the columns of a table to channels: which are time, and which are signals."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from judder import units
from judder.io import axes
from judder.io.clock import Clock, Times
from judder.io.source import Block, Channel, Source, distinct


@dataclass(frozen=True, eq=False)
class Column:
    position: int
    name: str  # empty when the table has no header
    unit: str | None
    head: Times  # its first values
    stamps: bool = False  # dates or times of day, which the reader turns into seconds

    @property
    def tick_s(self) -> float:
        """If it is time, its unit; 0 when that is unknown."""
        first = self.head[0] if len(self.head) else 0
        return 1.0 if self.stamps else axes.seconds_per_tick(self.name, self.unit, first) or 0.0


# Given the positions of signal columns and of a time column, yields blocks of both.
Rows = Callable[[Sequence[int], int | None], Iterator[tuple[Block, Times | None]]]


def table_source(
    name: object, columns: list[Column], rows: Rows, notes: list[str], rate: float | None = None
) -> Source:
    """A source for a table of numbers; ``rate`` is what its metadata state, if anything."""
    signals, rates, clocks, doubts = [], {}, [], []
    for column in columns:
        if column.stamps or axes.names_time(column.name, column.unit):
            times = _evidence(column, rows) if _may_run_one_way(column) else column.head
            if column.stamps or axes.runs_like_time(column.name, times):
                clocks.append(column)
                clock = Clock(name).add(times * column.tick_s)
                if clock.rate:
                    rates[column] = clock.rate
                elif clock.doubt:
                    doubts.append(clock.doubt)
                continue
        signals.append(column)
    if not clocks and _is_spectrum(signals, rows):
        raise axes.not_a_waveform(name)
    if doubts and not rates:
        notes.append(doubts[0])
    elif clocks and not rates:
        notes.append(
            f"{clocks[0].name or 'A column'} is time in an unknown unit, or stands still, so it "
            "gives no rate. A header such as 'time [ms]' states the unit."
        )
    # Each signal follows the nearest clock on its left. Numbers are finer than stamps.
    timed = [each for each in rates if not each.stamps] or list(rates)
    own_clocks = [
        max(
            (c for c in timed if c.position < each.position), key=lambda c: c.position, default=None
        )
        or next(iter(timed), None)
        for each in signals
    ]
    names = distinct([each.name or f"ch{each.position + 1}" for each in signals])
    counters = _counters(signals, rows, has_clock=bool(clocks))
    notes += [axes.rising_note(f"Column {each.position + 1}") for each in counters]
    channels = [
        Channel(
            label,
            each.unit,
            axes.agreed_rate(rate, rates[clock] if clock else None, notes),
            spare=each in counters,
        )
        for label, each, clock in zip(names, signals, own_clocks, strict=True)
    ]

    def load(indices: Sequence[int]) -> Iterator[Block]:
        clock, time = Clock(name), own_clocks[indices[0]]
        positions = [signals[index].position for index in indices]
        for block, times in rows(positions, time.position if time else None):
            if time and times is not None:
                clock.add(times * time.tick_s)
            yield block
        notes.extend(note for note in clock.notes() if note not in notes)

    return Source(str(name), channels, load, notes)


def _is_spectrum(columns: Sequence[Column], rows: Rows) -> bool:
    """Whether a table with no time has an axis of frequencies, or only spectra by name."""
    named = [each for each in columns if each.name and not axes.names_row_number(each.name)]
    levels = [each for each in named if not axes.rises(each.head)]
    magnitudes = levels and all(_are_magnitudes(each.head) for each in levels)
    # Further right, a rising frequency may be the drive's.
    for axis in named if magnitudes else named[:1]:
        orders = axis.name.casefold() in ("order", "orders") and (axis.head % 1).any()
        if (orders or axes.names_frequency(axis.name, axis.unit)) and axes.rises(axis.head):
            return axes.rises(_evidence(axis, rows))
    return bool(levels) and all(axes.names_spectrum(each.name) for each in levels)


def _are_magnitudes(values: Times) -> bool:
    """Never negative, and scattered from near zero, as a signal on an offset is not."""
    finite = values[np.isfinite(values)]
    return bool(len(finite) and finite.min() >= 0 and finite.mean() < 2 * finite.std())


def _may_run_one_way(column: Column) -> bool:
    """A first look, which spares most signals a longer one."""
    moves = np.sign(np.diff(column.head))
    return bool(abs(moves.sum()) >= 0.8 * np.abs(moves).sum())


def _evidence(column: Column, rows: Rows) -> Times:
    parts = [np.empty(0)]
    for _, values in rows([], column.position):
        parts.append(np.asarray(values))
        if sum(map(len, parts)) >= axes.EVIDENCE:
            break
    return np.concatenate(parts)


def _counters(signals: Sequence[Column], rows: Rows, *, has_clock: bool) -> list[Column]:
    """Columns that only rise, and are named as row numbers or lead the table with no unit."""
    found: list[Column] = []
    for index, column in enumerate(signals):
        leads = index == len(found) and not units.is_unit(column.unit or "")
        leads = leads and not (has_clock and column.name)
        suspect = leads or axes.names_row_number(column.name)
        if suspect and axes.rises(column.head) and axes.rises(_evidence(column, rows)):
            found.append(column)
    return found if len(found) < len(signals) else []
