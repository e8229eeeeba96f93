"""National Instruments TDMS. Channels are named ``group/channel``, and scaled as the file says."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from nptdms import TdmsFile
from nptdms.log import log_manager

from judder import units
from judder.errors import listing
from judder.io import axes
from judder.io.clock import Clock, changes_midway, segment_gaps, tidy_rate
from judder.io.source import Block, Channel, Source, spans
from judder.io.tdms_segments import (
    applies_scale,
    extents_of,
    has_torn_tail,
    property_changes,
    read_span,
)
from judder.recording import same_rate

log_manager.set_level(logging.ERROR)  # a cut file and an unknown scale become notes instead


def open_source(path: Path) -> Source:
    # Given an open file, npTDMS ignores any .tdms_index, which a crash leaves out of date.
    with path.open("rb") as file:
        changes = property_changes(file)
        file.seek(0)
        tdms = TdmsFile.open(file)
        notes: list[str] = []
        channels, keys, skipped, spectra = [], [], [], []
        for group in tdms.groups():
            numeric = [each for each in group.channels() if _is_numeric(each)]
            skipped += [f"{group.name}/{e.name}" for e in group.channels() if not _is_numeric(e)]
            clocks = {each.name: _clock(path, file, tdms, each) for each in numeric}
            timed = {len(each): clock for each in numeric if (clock := clocks[each.name])}
            binned = {len(each) for each in numeric if _is_frequency_axis(each)} - timed.keys()
            for each in (each for each in numeric if not clocks[each.name]):
                name, clock = f"{group.name}/{each.name}", timed.get(len(each), Clock(path))
                if (len(each) in binned and _rate(each) in (None, 1)) or _is_spectrum(each):
                    spectra.append(name)
                    continue
                rate = axes.agreed_rate(_rate(each), clock.rate, notes)
                gaps = _follow_segments(path, name, each, changes[each.path], rate)
                notes += [note for note in clock.notes() or gaps if note not in notes]
                owners = (each.properties, group.properties, tdms.properties)
                channels.append(Channel(name, _unit(name, each, owners, notes), rate, len(each)))
                keys.append((group.name, each.name))
        if spectra and not channels:
            raise axes.not_a_waveform(path)
        if spectra:
            notes.append(f"Left out {listing(spectra)}: a spectrum.")
        if any(each.sample_rate == 1 for each in channels):
            notes.append("A rate of 1 Hz is also what LabVIEW writes when it was given none.")
        if skipped:
            notes.append(f"Left out {listing(skipped)}: empty, or not numbers.")
        cut_short = tdms.file_status.incomplete_final_segment or has_torn_tail(tdms, path)
        if cut_short:
            notes.append(
                "The file is cut short, as by a crash: its last segment is incomplete. "
                "Whole samples are kept, and the rest is lost."
            )

    def load(indices: Sequence[int]) -> Iterator[Block]:
        with path.open("rb") as file:
            tdms = TdmsFile.open(file)
            chosen = [tdms[keys[index][0]][keys[index][1]] for index in indices]
            extents = [extents_of(tdms, each) for each in chosen]
            for span in spans(channels, indices):
                yield np.stack(
                    [read_span(file, *each, span) for each in zip(chosen, extents, strict=True)]
                )

    return Source(str(path), channels, load, notes, synchronous=cut_short or _near_equal(channels))


def _near_equal(channels: Sequence[Channel]) -> bool:
    """Whether lengths differ no more than when logging stops between two channels' segments."""
    lengths = [each.length or 0 for each in channels]
    return 2 * min(lengths, default=0) >= max(lengths, default=0)


def _is_numeric(channel: Any) -> bool:
    return len(channel) > 0 and channel.dtype.kind in "biufM"


def _label(channel: Any) -> str | None:
    return str(channel.properties.get("unit_string", "")).strip() or None


def _unit(
    name: str, channel: Any, owners: Sequence[Mapping[str, Any]], notes: list[str]
) -> str | None:
    """Its label, unless that is the unit of a scale which cannot be applied."""
    if applies_scale(channel) or channel.properties.get("NI_Scaling_Status") == "scaled":
        return _label(channel)
    unscaled = [each for each in owners if each.get("NI_Scaling_Status") != "scaled"]
    scales = [value for each in unscaled for key, value in each.items() if "]_Scale_Type" in key]
    if not (scales or ("NI_Scaling_Status" in channel.properties and channel.dtype.kind in "iu")):
        return _label(channel)
    notes.append(
        f"{name} holds raw values, so it has no unit: its scale ({listing(scales) or 'missing'}) "
        "cannot be applied. Export it scaled."
    )
    return None


def _is_frequency_axis(channel: Any) -> bool:
    named = axes.names_frequency(channel.name, _label(channel))
    return named and axes.rises(channel[: axes.EVIDENCE].astype(float))


def _is_spectrum(channel: Any) -> bool:
    """LabVIEW stores a spectrum as a waveform whose increment is in Hz."""
    axis = str(channel.properties.get("wf_xname", ""))
    unit = str(channel.properties.get("wf_xunit_string", ""))
    if axes.names_frequency(axis, unit):
        return True
    return axes.names_spectrum(channel.name) and not axes.names_time(axis, unit)


def _rate(channel: Any) -> float | None:
    step = float(channel.properties.get("wf_increment", 0))
    unit = channel.properties.get("wf_xunit_string")
    return tidy_rate(1 / (step * (units.factor(unit, "s") or 1.0))) if step > 0 else None


def _follow_segments(
    path: Path, name: str, channel: Any, changes: Mapping[str, dict[int, Any]], rate: float | None
) -> list[str]:
    """Refuse a channel whose segments are to be read in different ways. Returns a note on gaps."""
    held = {
        key: {first: value for first, value in values.items() if first < len(channel)}
        for key, values in changes.items()
    }
    steps = [float(each) for each in held.get("wf_increment", {}).values()]
    if steps and not same_rate(min(steps), max(steps)):
        raise changes_midway(path, name, "rate")
    for key, values in held.items():
        stated = {str(each).strip().lower() for each in values.values()} - {""}
        if len(stated) > 1 and (key == "unit_string" or key.startswith("NI_Scale[")):
            raise changes_midway(path, name, "unit or scale")
    # A segment that repeats the start time, as LabVIEW's do, follows on from the one before.
    starts, offsets = held.get("wf_start_time", {}), held.get("wf_start_offset", {})
    times, start_s, offset_s = [], 0.0, 0.0
    for first in sorted(starts.keys() | offsets.keys()):
        if hasattr(stamp := starts.get(first), "second_fractions"):
            start_s = stamp.seconds + stamp.second_fractions / 2**64  # type: ignore[union-attr]
        offset_s = float(offsets.get(first, offset_s))
        times.append((first, start_s + offset_s))
    return segment_gaps(times, rate) if rate else []


def _clock(path: Path, file: BinaryIO, tdms: Any, channel: Any) -> Clock | None:
    """The clock of a channel that holds time rather than a signal."""
    stamps = channel.dtype.kind == "M"
    if not (stamps or axes.names_time(channel.name, _label(channel))):
        return None
    extents = [] if stamps else extents_of(tdms, channel)
    clock, first = Clock(path), read_span(file, channel, extents, slice(0, axes.EVIDENCE))
    if not (stamps or axes.runs_like_time(channel.name, first.astype(float))):
        return None
    tick = 1.0 if stamps else axes.seconds_per_tick(channel.name, _label(channel), first[0])
    for span in spans([Channel("", length=len(channel))], [0]) if tick else ():
        elapsed = read_span(file, channel, extents, span) - first[0]
        clock.add(elapsed / np.timedelta64(1, "s") if stamps else elapsed * tick)
    return clock
