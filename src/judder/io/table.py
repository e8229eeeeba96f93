"""From the columns of a table to channels: which one is time, and which are signals."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from judder.io.clock import Clock, Times, is_ramp, is_time, seconds_per_tick
from judder.io.source import Block, Channel, Source, distinct

_ROW_NUMBER = re.compile(
    r"|#|i|n|nr\.?|no\.?|id|idx|index|row|scan|count(er)?|samples?[ _]?(no\.?|number|index|#)?"
    r"|unnamed: 0|__index_level_0__|x_value",
    re.IGNORECASE,
)
_CLOCK_SAMPLES = 1 << 16


@dataclass(frozen=True)
class Column:
    position: int
    name: str  # empty when the table has no header
    unit: str | None
    head: Times  # its first values
    stamps: bool = False  # dates or times of day, which the reader turns into seconds


# Given the positions of signal columns and of the time column, yields blocks of both.
Rows = Callable[[Sequence[int], int | None], Iterator[tuple[Block, Times | None]]]


def table_source(
    name: object, columns: list[Column], rows: Rows, notes: list[str], rate: float | None = None
) -> Source:
    """A source for a table of numbers; ``rate`` is what its metadata state, if anything."""
    clocks = [each for each in columns if each.stamps or is_time(each.name, each.unit, each.head)]
    signals = [each for each in columns if not any(each is clock for clock in clocks)]
    timed = [each for each in clocks if _tick(each)]
    time = min(timed, key=lambda each: each.stamps, default=None)
    if clocks and not time:
        notes.append(
            f"{clocks[0].name} is time in an unknown unit, so it gives no rate. "
            f"A header such as '{clocks[0].name} [ms]' would."
        )
    named = (each for each in signals if (each.name or each is signals[0]) and _is_counter(each))
    counter = None if all(is_ramp(each.head) for each in signals) else next(named, None)
    if counter:
        notes.append(
            f"Column {counter.position + 1} rises evenly, so it is a row number or time in an "
            "unknown unit. It is not read as a channel, and gives no rate."
        )
    if time and signals:
        first = []
        for _, times in rows([], time.position):
            first.append(np.asarray(times))
            if sum(map(len, first)) >= _CLOCK_SAMPLES:
                break
        measured = Clock(name).add(np.concatenate([[], *first]) * _tick(time)).rate
        if not (rate and measured and abs(measured / rate - 1) < 0.01):
            if rate and measured:
                notes.append(f"The header says {rate:g} Hz; used the time column's {measured:g}.")
            rate = measured or rate
    names = distinct([each.name or f"ch{each.position + 1}" for each in signals])
    channels = [
        Channel(label, each.unit, rate, spare=each is counter)
        for label, each in zip(names, signals, strict=True)
    ]

    def load(indices: Sequence[int]) -> Iterator[Block]:
        clock = Clock(name)
        positions = [signals[index].position for index in indices]
        for block, times in rows(positions, time.position if time else None):
            if time and times is not None:
                clock.add(times * _tick(time))
            yield block
        notes.extend(note for note in clock.notes() if note not in notes)

    return Source(str(name), channels, load, notes)


def _is_counter(column: Column) -> bool:
    return bool(_ROW_NUMBER.fullmatch(column.name)) and is_ramp(column.head)


def _tick(column: Column) -> float:
    return 1.0 if column.stamps else seconds_per_tick(column.name, column.unit) or 0.0
