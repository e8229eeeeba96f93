"""LabVIEW measurement files."""

import re
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

import lvm_read
import numpy as np

from judder.errors import DataError, listing
from judder.io.axes import not_a_waveform
from judder.io.cells import ends_early
from judder.io.clock import DAY_S, Clock, changes_midway, segment_gaps, tidy_rate
from judder.io.limits import check_size
from judder.io.source import Channel, Source, distinct
from judder.io.strings import encoding_of, name_and_unit, to_number
from judder.recording import MAX_CHANNELS

_GROWTH = 5  # lvm_read holds each value as a Python float: bytes in memory for each on disk


def open_source(path: Path) -> Source:
    check_size(path, _GROWTH * path.stat().st_size, loaded_whole=True)
    text = path.read_text(encoding_of(path), errors="replace")
    if not text.startswith("LabVIEW Measurement"):
        from judder.io import text as plain

        return plain.open_source(path)  # LabVIEW's "no headers" option writes a bare table
    separator = "," if re.search(r"^Separator,", text[:1000], re.MULTILINE) else "\t"
    lines = text.split("\n")
    notes: list[str] = []
    *above, last = (line.rpartition(separator)[2] for line in lines[-10:])
    if last and ends_early(last, above):
        notes.append("The last line is cut short, so it is left out.")
        lines.pop()
    numbers, tidy = _tidy(lines, separator)
    # lvm_read.read() unpickles a file beside this one even when told not to; read_lines() cannot.
    parsed = lvm_read.read_lines(tidy, separator)
    segments = [parsed[index] for index in range(parsed["Segments"])]
    segments = [each for each in segments if len(each.get("data", ()))]
    if not segments:
        raise DataError(f"{path} holds no samples.")
    header, has_x = segments[0], parsed.get("X_Columns") != "No"
    titles = [title for title in header["Channel names"] if title != "Comment"]
    if any(each["Channel names"] != header["Channel names"] for each in segments):
        raise DataError(f"{path} has segments with different channels. Save each on its own.")
    if "freq" in str(header.get("X_Dimension")).lower():
        raise not_a_waveform(path)
    data = np.concatenate([_padded(each["data"], len(titles)) for each in segments]).T

    channels, arrays, empty = [], [], []
    signals = [index for index, title in enumerate(titles) if title != "X_Value"]
    for index, title in zip(signals, distinct([titles[each] for each in signals]), strict=True):
        name, unit = name_and_unit(title)
        entry = index - has_x  # the header's rows have their key where the first X column is
        values = data[index]
        if np.isnan(values).all():
            empty.append(name)
            continue
        values = values[: np.flatnonzero(~np.isnan(values))[-1] + 1]  # channels may end early
        if not np.isfinite(values).all():
            line = numbers[int(np.argmin(np.isfinite(values)))]
            raise DataError(
                f"{path}, line {line}: channel {name} is empty or not a finite number. "
                "Correct or delete that line."
            )
        for key, what in ("Delta_X", "rate"), ("Y_Unit_Label", "unit"):
            if len({_entry(each, key, entry) for each in segments} - {None}) > 1:
                raise changes_midway(path, name, what)
        unit = _entry(header, "Y_Unit_Label", entry) or unit
        step = _entry(header, "Delta_X", entry)
        step = _exact_step(segments, entry, step)
        rate = tidy_rate(1 / step) if step and step > 0 else None
        if step and rate and not has_x and step < 2.5e-4 and step == round(step, 6) and rate % 100:
            rounded = f"Delta_X is rounded, so the rate may be {5e-7 / step:.1%} off {rate:g} Hz."
            notes += {rounded} - set(notes)
        if has_x:
            times = data[max(each for each in range(index) if titles[each] == "X_Value")]
            clock = Clock(path).add(times[np.isfinite(times)])
            notes += [note for note in clock.notes() if note not in notes]
            rate = clock.rate or rate  # Delta_X is rounded to a microsecond
        elif rate:
            notes += [note for note in _gaps(segments, entry, rate) if note not in notes]
        channels.append(Channel(name, unit, rate, len(values)))
        arrays.append(values)
    if empty:
        notes.append(f"Left out empty channels: {listing(empty)}.")
    return Source.of_arrays(path, channels, arrays, notes)


def _exact_step(segments: Sequence[Any], entry: int, step: float | None) -> float | None:
    """Delta_X is rounded to a microsecond. The starts of two segments in a row give the rest."""
    starts = [_entry(each, "X0", entry) or 0.0 for each in segments[:2]]
    exact = (starts[-1] - starts[0]) / len(segments[0]["data"])
    return exact if step and exact and abs(exact - step) <= 5e-7 else step


def _gaps(segments: Sequence[Any], entry: int, rate: float) -> list[str]:
    """Between segments that have no X column: by their X0 if that moves on, or by their dates."""
    firsts = np.cumsum([0, *(len(each["data"]) for each in segments[:-1])]).tolist()
    starts = [_entry(each, "X0", entry) or 0.0 for each in segments]
    if len(set(starts)) > 1:
        return segment_gaps(list(zip(firsts, starts, strict=True)), rate)
    stamps = (f"{_entry(each, 'Date', entry)} {_entry(each, 'Time', entry)}" for each in segments)
    dated: dict[float, int] = {}  # a writer may repeat the first segment's date
    for first, stamp in zip(firsts, stamps, strict=True):
        if found := re.fullmatch(r"(\d{4})/(\d+)/(\d+) (\d+):(\d+):([\d.,]+)", stamp):
            *day, hours, minutes = map(int, found.groups()[:5])
            seconds = 3600 * hours + 60 * minutes + to_number(found[6])
            dated.setdefault(DAY_S * date(*day).toordinal() + seconds, first)
    whole_seconds = all(each.is_integer() for each in dated)
    return segment_gaps([(first, at) for at, first in dated.items()], rate, float(whole_seconds))


def _tidy(lines: Sequence[str], separator: str) -> tuple[list[int], list[str]]:
    """The line number of each row of samples, and the lines as lvm_read needs them.

    It starts a segment at every blank line and nowhere else, so blank lines are put only there.
    """
    numbers, tidy, in_data, special = [], [], False, False
    for number, line in enumerate(lines, 1):
        key = line.partition(separator)[0]
        special = key == "***Start_Special***" or (special and key != "***End_Special***")
        if special or key == "***End_Special***" or not line.strip(separator + " "):
            continue
        if key == "Channels":
            tidy.append("\n")
            # lvm_read takes the width from this row, and there may be an X column for each channel.
            count = line.split(separator)[1]
            line = separator.join([key, count, *[""] * 2 * min(int(count), MAX_CHANNELS + 1)])
            in_data = False
        elif in_data and key in ("Notes", "Test_Name", "Test_Numbers", "Test_Series", "UUT_Name"):
            continue
        elif in_data:
            numbers.append(number)
        in_data = in_data or key == "X_Value"
        tidy.append(line.rstrip(" ") + "\n")
    return numbers, tidy


def _padded(rows: Any, width: int) -> Any:
    missing = max(width - rows.shape[1], 0)
    return np.pad(rows[:, :width], ((0, 0), (0, missing)), constant_values=np.nan)


def _entry(header: Any, key: str, index: int) -> Any:
    values = header.get(key, ())
    return values[index] if index < len(values) else None
