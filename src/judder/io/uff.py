"""Universal File Format: functions (data sets 58 and 58b) and their units (data set 164).

The columns of each record are those of SDRC's descriptions of the two sets.
"""

import math
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from judder import units
from judder.errors import DataError, listing
from judder.io.clock import Clock, tidy_rate
from judder.io.limits import check_channels, check_size
from judder.io.source import Channel, Source, distinct
from judder.io.strings import encoding_in

_GROWTH = 5  # bytes in memory for each on disk, while the numbers are parsed
_OPENING = re.compile(rb"    -1 *\r?\n *(\d+)([bB]?)(.*)\n")
_CLOSING = re.compile(rb"    -1 *\r?$", re.MULTILINE)
_CLOSING_LINE = re.compile(rb"^" + _CLOSING.pattern, re.MULTILINE)
_RECORDS = re.compile(rb"(?:.*\n){11}")  # of text, before a function's values

_TIME_RESPONSE, _TIME_AXIS = 1, 17
_FUNCTIONS = {
    2: "an auto spectrum",
    3: "a cross spectrum",
    4: "a frequency response function (FRF)",
    5: "a transmissibility",
    6: "a coherence",
    7: "an autocorrelation",
    8: "a cross-correlation",
    9: "a power spectral density (PSD)",
    10: "an energy spectral density",
    12: "a spectrum",
}
_REAL_TYPES = {2: ("f4", "S13"), 4: ("f8", "S20")}  # single and double: in binary, and as text
_DIRECTIONS = dict(enumerate(["X", "Y", "Z", "RX", "RY", "RZ"], 1))
_SI_UNITS = {8: "m", 11: "m/s", 12: "m/s²"}  # by the ordinate's specific data type
_LENGTHS = ("m", "cm", "mm", "µm", "in", "ft")


@dataclass(frozen=True)
class _Function:
    """One data set 58."""

    records: list[str]
    values: bytes
    byte_order: str | None  # None: the values are text

    def text(self, record: int, start: int, stop: int) -> str:
        text = self.records[record - 1][start:stop].strip()
        return "" if text.upper() == "NONE" else text

    def whole(self, record: int, start: int, stop: int) -> int:
        return int(self.text(record, start, stop) or 0)

    @property
    def kind(self) -> int:
        return self.whole(6, 0, 5)

    @property
    def stated_length(self) -> int:
        return self.whole(7, 10, 20)

    @property
    def is_time_signal(self) -> bool:
        unnamed = self.kind == 0 and self.whole(8, 0, 10) == _TIME_AXIS
        return self.whole(7, 0, 10) in _REAL_TYPES and (unnamed or self.kind == _TIME_RESPONSE)

    @property
    def place(self) -> str:
        """The response's node and direction, as analysers write them: ``7+X``."""
        direction = self.whole(6, 51, 55)
        axis = _DIRECTIONS.get(abs(direction))
        return f"{self.whole(6, 41, 51)}{'+-'[direction < 0] + axis if axis else ''}"

    def points(self) -> Any:
        """A record array of the samples, ``y``, and of their times, ``x``, if those are uneven."""
        binary, text = _REAL_TYPES[self.whole(7, 0, 10)]
        data, types = self.values, {"x": "S13", "y": text}
        if self.byte_order:
            # Times are single, but some writers make them double along with the samples.
            double = len(data) >= 16 * self.stated_length
            types = {"x": self.byte_order + ("f8" if double else "f4")}
            types["y"] = self.byte_order + binary
        if self.whole(7, 20, 30):
            del types["x"]
        record = np.dtype(list(types.items()))
        if not self.byte_order:  # each line holds whole records, however it is padded
            lines = map(bytes.rstrip, _fortran(data).splitlines())
            data = b"".join(line + b" " * (-len(line) % record.itemsize) for line in lines)
        points = np.frombuffer(data, record, min(len(data) // record.itemsize, self.stated_length))
        return points.astype([(name, float) for name in types])


def open_source(path: Path) -> Source:
    check_size(path, _GROWTH * path.stat().st_size, loaded_whole=True)
    notes: list[str] = []
    functions: list[tuple[_Function, float | None]] = []
    metre = None
    for number, body in _data_sets(path.read_bytes(), notes):
        if isinstance(body, _Function):
            functions.append((body, metre))
            check_channels(path, len(functions))
        elif number == 164:
            metre = float(_fortran(body.splitlines()[1]).split()[0])
    if not functions:
        raise DataError(f"{path} has no whole data set 58: it is cut short, or holds no signals.")
    signals = [(each, own or metre) for each, own in functions if each.is_time_signal]
    kinds = dict.fromkeys(each.kind for each, _ in functions if not each.is_time_signal)
    others = listing(_FUNCTIONS.get(kind, f"a function of type {kind}") for kind in kinds)
    if not signals:
        raise DataError(f"{path} holds {others}, not a time signal. Export the time history.")
    if others:
        notes.append(f"Left out {others}: not a time signal.")
    channels, arrays = [], []
    for name, (each, metre) in zip(_names([each for each, _ in signals]), signals, strict=True):
        points = each.points()
        if len(points) < each.stated_length:
            notes.append(
                f"{name} has {len(points):,} of its {each.stated_length:,} stated samples."
            )
        tick = units.factor(each.text(8, 46, 80), "s") or 1.0
        if "x" in points.dtype.names:
            clock = Clock(path).add(points["x"] * tick)
            rate = clock.rate
            notes += clock.notes()
        else:
            step = float(_fortran(each.text(7, 43, 56).encode()) or 0)
            rate = tidy_rate(1 / (step * tick)) if step > 0 else None
        channels.append(Channel(name, _unit(name, each, metre, notes), rate, len(points)))
        arrays.append(points["y"])
    return Source.of_arrays(path, channels, arrays, notes)


def _data_sets(data: bytes, notes: list[str]) -> Iterator[tuple[int, _Function | bytes]]:
    """Each whole data set, with its number. Lines of ``-1`` open and close it."""
    at = 0
    while opening := _OPENING.search(data, at):
        number, start = int(opening[1]), opening.end()
        records = _RECORDS.match(data, start) if number == 58 else None
        start, order = records.end() if records else start, None
        if opening[2]:  # binary values may hold anything, so they are stepped over
            ordering, _, _, size = map(int, opening[3].split()[:4])
            order, closing = "<" if ordering == 1 else ">", _CLOSING.search(data, start + size)
        else:
            closing = _CLOSING_LINE.search(data, start)
        if not closing:
            break
        body, at = data[start : closing.start()], closing.end()
        if records:
            text = records[0].decode(encoding_in(records[0]) or "ascii", errors="replace")
            yield number, _Function(text.split("\n"), body, order)
        else:
            yield number, body
    if b"-1" in data[at:]:
        notes.append("The file is cut short inside its last data set, which is left out.")


def _fortran(numbers: bytes) -> bytes:
    """Fortran writes a double's exponent with a D."""
    return numbers.upper().replace(b"D", b"E")


def _names(signals: list[_Function]) -> list[str]:
    """The first ID line, with the node and direction where only they tell channels apart."""
    places = Counter(title for title, _ in {(e.text(1, 0, 80), e.place) for e in signals})
    names = []
    for number, each in enumerate(signals, 1):
        title = each.text(1, 0, 80)
        names.append((title or f"ch{number}") + f" {each.place}" * (places[title] > 1))
    return distinct(names)


def _unit(name: str, function: _Function, metre: float | None, notes: list[str]) -> str | None:
    """From the axis label and from data set 164, whose factor is a metre in the file's units.

    Some writers convert the samples to the file's units and leave the sensor's label on them.
    Others write that set and convert nothing. So where the two disagree, neither is believed.
    """
    label, si = function.text(9, 46, 80) or None, _SI_UNITS.get(function.whole(9, 0, 10))
    if not (si and metre):
        return label
    spellings = (si.replace("m", length) for length in _LENGTHS)
    stated = next((each for each in spellings if _near(units.factor(si, each), metre)), None)
    if (factor := units.factor(si, label)) and not _near(factor, metre):
        notes.append(
            f"{name} is labelled {label}, but the file's units (data set 164) make it "
            f"{stated or 'another'}, so it has no unit. Pass --unit, or add a unit column to the "
            "manifest."
        )
        return None
    return label or stated


def _near(factor: float | None, stated: float) -> bool:
    return factor is not None and math.isclose(factor, stated, rel_tol=1e-3)
