"""From a tree of named arrays (MAT, NumPy, HDF5) to channels.

Scalars and strings are settings, which may state a rate or a unit. A vector is a channel, unless
it is time. A matrix is channels side by side, with time along its longer axis.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from judder.errors import DataError, listing
from judder.io import axes
from judder.io.clock import Clock
from judder.io.limits import MAX_VARIABLES, check_channels, check_depth, check_size
from judder.io.source import NUMBERED, Block, Channel, Source, distinct, spans

Tree = Mapping[str, Any]
Key = tuple[str, ...]

_UNIT_NAMES = ("unit", "units", "unit_string")
_FACTOR_NAMES = ("scale", "scaling", "scalefactor", "slope", "gain", "sensitivity", "lsb")
_CLOCK_SAMPLES = 1 << 20


@dataclass(frozen=True)
class Annotated:
    """An array with settings of its own, such as HDF5 attributes."""

    array: Any
    settings: Tree


class MatlabObject:
    """A timetable, table, string or other object, whose contents only MATLAB can decode."""


@dataclass
class _Found:
    arrays: dict[Key, Any] = field(default_factory=dict)
    rates: dict[Key, set[float]] = field(default_factory=dict)
    units: dict[Key, str] = field(default_factory=dict)
    skipped: list[Key] = field(default_factory=list)
    objects: list[Key] = field(default_factory=list)
    scaled: set[Key] = field(default_factory=set)
    calibrated: set[Key] = field(default_factory=set)  # scopes with a factor for whole numbers
    visited: int = 0


def tree_source(
    path: Path, opened: Callable[[], AbstractContextManager[Tree]], joiner: str = "."
) -> Source:
    """A source for the arrays in a tree. ``opened()`` is entered again for each pass."""
    with opened() as tree:
        found = _walk(path, tree)
        size = sum(array.size * array.dtype.itemsize for array in found.arrays.values())
        check_size(path, size, loaded_whole=False)
        notes = []
        if found.skipped:
            names = listing(joiner.join(key) for key in found.skipped)
            notes.append(f"Left out {names}: not a vector or matrix of real numbers.")
        if found.objects:
            notes.append(
                f"Left out {listing(joiner.join(key) for key in found.objects)}: a MATLAB object, "
                "such as a timetable, which only MATLAB can read. Save its columns as plain arrays."
            )
        clocks = _take_clocks(path, found, notes)
        _leave_out_spectra(path, found, clocks, notes)
        channels, places = [], []
        for key, array in found.arrays.items():
            count, length = _extent(array)
            check_channels(path, count)
            stated = _stated_rate(found.rates, key, notes)
            rate = axes.agreed_rate(stated, _nearest(clocks, key, length), notes)
            unit = next((found.units[each] for each in _scopes(key) if each in found.units), None)
            counts = array.dtype.kind in "iu" and found.calibrated.intersection(_scopes(key))
            if key in found.scaled or counts:
                notes.append(f"{joiner.join(key)} is read as stored, without its scale factor.")
                unit = None
            rising = _leading_axes(array)
            for row in range(count):
                parts = [*key, f"ch{row + 1}"] if count > 1 else key
                name = joiner.join(parts[-1:] if len(found.arrays) == 1 and count > 1 else parts)
                channels.append(Channel(name, unit, rate, length, spare=row < rising))
                places.append((key, row))
                notes += [axes.rising_note(name)] * (row < rising)
    names_ = distinct([each.name for each in channels])
    channels = [replace(each, name=name) for each, name in zip(channels, names_, strict=True)]
    channels = _set_aside(path, channels, notes)

    def load(indices: Sequence[int]) -> Iterator[Block]:
        wanted = [places[index] for index in indices]
        with opened() as tree:
            arrays = _walk(path, tree).arrays
            for span in spans(channels, indices):
                read = {key: _read(arrays[key], span) for key in dict(wanted)}
                yield np.stack([read[key][row] for key, row in wanted])

    return Source(str(path), channels, load, notes)


def _walk(path: Path, node: Any, key: Key = (), found: _Found | None = None) -> _Found:
    found = found or _Found()
    found.visited += 1
    check_depth(path, len(key))
    if found.visited > MAX_VARIABLES:
        raise DataError(f"{path} holds more than the limit of {MAX_VARIABLES:,} variables.")
    if isinstance(node, Annotated):
        _walk(path, node.array, key, found)
        settings = {name: value for name, value in node.settings.items() if np.size(value) == 1}
        _walk(path, settings, key, found)
    elif isinstance(node, MatlabObject):
        found.objects.append(key)
    elif isinstance(node, Mapping):
        for name, child in _named_traces(node).items():
            _walk(path, child, (*key, name), found)
    elif isinstance(node, list):
        _walk(path, {str(number): each for number, each in enumerate(node, 1)}, key, found)
    else:
        array = node if hasattr(node, "dtype") else np.asarray(node)
        if array.dtype.names:
            _walk(path, {name: array[name] for name in array.dtype.names}, key, found)
        elif array.size == 1:
            _note_setting(np.asarray(array).item(), key, found)
        elif array.size and array.dtype.kind in "iuf" and sum(n > 1 for n in array.shape) <= 2:
            found.arrays[key] = array
        elif array.size and array.dtype.kind not in "SU":
            found.skipped.append(key)
    return found


def _note_setting(value: object, key: Key, found: _Found) -> None:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str) and key[-1].lower() in _UNIT_NAMES and value.strip():
        found.units[key[:-1]] = value.strip()
    elif key[-1] == "scale_factor" and value != 1:
        found.scaled.add(key[:-1])
    elif key[-1].lower() in _FACTOR_NAMES and isinstance(value, int | float) and value != 1:
        found.calibrated.add(key[:-1])
    elif isinstance(value, int | float) and (rate := axes.declared_rate(key[-1], float(value))):
        found.rates.setdefault(key[:-1], set()).add(rate)


def _named_traces(node: Tree) -> Tree:
    """Unpack dSPACE ControlDesk's struct: traces in ``Y``, with a time axis in ``X`` per raster."""

    def traces(field_: str) -> list[Tree]:
        listed = node.get(field_)
        listed = listed if isinstance(listed, list) else [listed]
        return [each for each in listed if isinstance(each, Mapping) and "Data" in each]

    if not traces("Y") or not all(isinstance(each.get("Name"), str) for each in traces("Y")):
        return node
    rasters = {str(each.get("Raster")): np.ravel(each["Data"]) for each in traces("X")}
    result = {}
    for trace in traces("Y"):
        times = rasters.get(str(trace.get("Raster")), np.empty(0))
        settings = {"unit": trace.get("Unit", ""), "fs": Clock(trace["Name"]).add(times).rate or 0}
        result[trace["Name"]] = Annotated(trace["Data"], settings)
    return result


def _extent(array: Any) -> tuple[int, int]:
    length = int(max(array.shape))
    return int(array.size) // length, length


def _read(array: Any, span: slice) -> Block:
    """A span of time as ``(channels, time)``. A square matrix has a row for each sample."""
    axis = int(np.argmax(array.shape))
    values = np.moveaxis(np.asarray(array[(slice(None),) * axis + (span,)]), axis, -1)
    return values.reshape(-1, values.shape[-1])


def _scopes(key: Key) -> Iterator[Key]:
    return (key[:depth] for depth in range(len(key), -1, -1))


def _leading_axes(array: Any) -> int:
    """How many of a matrix's first columns only rise, unless they all do."""
    count, _ = _extent(array)
    if count == 1 or not axes.rises(_read(array, slice(0, 100))[0].astype(float)):
        return 0
    rising = [axes.rises(row.astype(float)) for row in _read(array, slice(0, axes.EVIDENCE))]
    return 0 if all(rising) else rising.index(False)


def _take_clocks(path: Path, found: _Found, notes: list[str]) -> dict[tuple[Key, int], float]:
    """Remove time vectors from the arrays; return their rates by scope and length."""
    clocks = {}
    for key, array in list(found.arrays.items()):
        (count, length), unit = _extent(array), found.units.get(key)
        if count > 1 or not axes.names_time(key[-1], unit):
            continue
        times = _read(array, slice(0, axes.EVIDENCE))[0].astype(float)
        if not axes.runs_like_time(key[-1], times):
            continue
        del found.arrays[key]
        tick = axes.seconds_per_tick(key[-1], unit, times[0])
        if not tick:
            notes.append(f"{key[-1]} is time in an unknown unit, so it gives no rate.")
        else:
            clock = Clock(path)
            for start in range(0, length, _CLOCK_SAMPLES):
                clock.add(
                    _read(array, slice(start, start + _CLOCK_SAMPLES))[0].astype(float) * tick
                )
            notes.extend(clock.notes())
            if clock.rate:
                clocks[key[:-1], length] = clock.rate
    return clocks


def _leave_out_spectra(
    path: Path, found: _Found, clocks: Mapping[tuple[Key, int], float], notes: list[str]
) -> None:
    """Remove a vector of rising frequencies that no time vector goes with, and what lies on it."""

    def start(key: Key) -> Block:
        return _read(found.arrays[key], slice(0, axes.EVIDENCE)).astype(float)

    def is_waveform(key: Key) -> bool:
        """It may be as long as its own FFT, but it swings both ways, or lies on an offset."""
        values = start(key)
        like_one = values.min() < 0 < values.max() or values.mean() > 2 * values.std()
        return bool(like_one and _stated_rate(found.rates, key, []))

    spectra: set[Key] = set()
    for axis, array in found.arrays.items():
        count, length = _extent(array)
        named = count == 1 and axes.names_frequency(axis[-1], found.units.get(axis))
        if named and not _nearest(clocks, axis, length) and axes.rises(start(axis)[0]):
            beside = (key for key in found.arrays if key != axis and axis[:-1] in _scopes(key))
            along = (key for key in beside if _extent(found.arrays[key])[1] == length)
            if levels := {key for key in along if not is_waveform(key)}:
                spectra |= {axis, *levels}
    if spectra and len(spectra) == len(found.arrays):
        raise axes.not_a_waveform(path)
    if spectra:
        notes.append(f"Left out {listing(sorted(key[-1] for key in spectra))}: a spectrum.")
    found.arrays = {key: each for key, each in found.arrays.items() if key not in spectra}


def _nearest(clocks: Mapping[tuple[Key, int], float], key: Key, length: int) -> float | None:
    return next(
        (clocks[scope, length] for scope in _scopes(key) if (scope, length) in clocks), None
    )


def _stated_rate(rates: Mapping[Key, set[float]], key: Key, notes: list[str]) -> float | None:
    """The rate stated nearest to an array, or in a struct of settings beside it."""
    beside = {rate for scope, stated in rates.items() if _is_settings(scope) for rate in stated}
    stated = next((rates[scope] for scope in _scopes(key) if scope in rates), beside)
    if len(stated) > 1 and max(stated) > 1.001 * min(stated):
        notes.append(f"Several rates are stated ({listing(sorted(stated))}), so none is used.")
        return None
    return max(stated, default=None)


def _is_settings(scope: Key) -> bool:
    words = ("meta", "info", "head", "param", "config", "cfg", "setting", "setup", "acq", "daq")
    return bool(scope) and scope[-1].lower().startswith(words)


def _set_aside(path: Path, channels: list[Channel], notes: list[str]) -> list[Channel]:
    """Mark as spare what is not this file's signal: another recording's variables, and strays."""
    numbers = [(match := NUMBERED.fullmatch(each.name)) and int(match[1]) for each in channels]
    own = int(path.stem) if path.stem.isdecimal() else None
    longest = max((each.length or 0 for each in channels), default=0)
    if own is not None and own in numbers:
        full = max(
            c.length or 0 for c, number in zip(channels, numbers, strict=True) if number == own
        )
        aside = [
            number != own and (number is not None or each.length != full)
            for each, number in zip(channels, numbers, strict=True)
        ]
        reason = "they carry the file's own number"
    else:
        one_rate = len({each.sample_rate for each in channels}) == 1
        aside = [one_rate and (each.length or 0) < min(longest / 20, 200) for each in channels]
        reason = "the rest are too short to be signals"
        if own is not None and len(set(numbers) - {None}) == 1:
            notes.append(f"Read {listing(c.name for c in channels)}, numbered unlike the file.")
    if any(aside):
        kept = listing(each.name for each, out in zip(channels, aside, strict=True) if not out)
        left = listing(each.name for each, out in zip(channels, aside, strict=True) if out)
        notes.append(f"Chose {kept} over {left}: {reason}.")
    return [replace(c, spare=c.spare or out) for c, out in zip(channels, aside, strict=True)]
