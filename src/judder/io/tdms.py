"""National Instruments TDMS. Channels are named ``group/channel``, and scaled as the file says."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from nptdms import TdmsFile
from nptdms.base_segment import RawChannelDataChunk
from nptdms.common import toc_properties
from nptdms.log import log_manager

from judder import units
from judder.errors import DataError, listing
from judder.io import axes
from judder.io.clock import Clock, tidy_rate
from judder.io.source import Block, Channel, Source, spans

log_manager.set_level(logging.ERROR)  # what it would warn of becomes a note

_LARGE_CHUNK_BYTES = 16 << 20


def open_source(path: Path) -> Source:
    # Given an open file, npTDMS ignores any .tdms_index, which a crash leaves out of date.
    with path.open("rb") as file:
        tdms = TdmsFile.open(file)
        notes: list[str] = []
        channels, keys, skipped = [], [], []
        for group in tdms.groups():
            numeric = [each for each in group.channels() if _is_numeric(each)]
            skipped += [f"{group.name}/{e.name}" for e in group.channels() if not _is_numeric(e)]
            clocks = {each.name: _clock(path, file, tdms, each) for each in numeric}
            timed = {len(each): clock for each in numeric if (clock := clocks[each.name])}
            for each in numeric:
                if not clocks[each.name]:
                    clock = timed.get(len(each), Clock(path))
                    notes += [note for note in clock.notes() if note not in notes]
                    rate = axes.agreed_rate(_rate(path, each), clock.rate, notes)
                    channels.append(
                        Channel(f"{group.name}/{each.name}", _unit(each), rate, len(each))
                    )
                    keys.append((group.name, each.name))
        if any(each.sample_rate == 1 for each in channels):
            notes.append("A rate of 1 Hz is also what LabVIEW writes when it was given none.")
        if skipped:
            notes.append(f"Left out {listing(skipped)}: empty, or not numbers.")
        cut_short = tdms.file_status.incomplete_final_segment or _has_torn_tail(tdms, path)
        if cut_short:
            notes.append(
                "The file is cut short, as by a crash: its last segment is incomplete. "
                "Whole samples are kept, and the rest is lost."
            )

    def load(indices: Sequence[int]) -> Iterator[Block]:
        with path.open("rb") as file:
            tdms = TdmsFile.open(file)
            chosen = [tdms[keys[index][0]][keys[index][1]] for index in indices]
            extents = [_extents(tdms, each) for each in chosen]
            for span in spans(channels, indices):
                yield np.stack(
                    [_read(file, *each, span) for each in zip(chosen, extents, strict=True)]
                )

    return Source(str(path), channels, load, notes, synchronous=cut_short or _near_equal(channels))


def _near_equal(channels: Sequence[Channel]) -> bool:
    """Whether lengths differ no more than when logging stops between two channels' segments."""
    lengths = [each.length or 0 for each in channels]
    return 2 * min(lengths, default=0) >= max(lengths, default=0)


def _is_numeric(channel: Any) -> bool:
    return len(channel) > 0 and channel.dtype.kind in "biufM"


def _unit(channel: Any) -> str | None:
    return str(channel.properties.get("unit_string", "")).strip() or None


def _rate(path: Path, channel: Any) -> float | None:
    step = float(channel.properties.get("wf_increment", 0))
    unit = channel.properties.get("wf_xunit_string")
    if units.quantity(unit) == "frequency":
        raise DataError(f"{path}: {channel.name} is a spectrum, not a time signal.")
    return tidy_rate(1 / (step * (units.factor(unit, "s") or 1.0))) if step > 0 else None


def _clock(path: Path, file: BinaryIO, tdms: Any, channel: Any) -> Clock | None:
    """The clock of a channel that holds time rather than a signal."""
    stamps = channel.dtype.kind == "M"
    if not (stamps or axes.names_time(channel.name, _unit(channel))):
        return None
    extents = [] if stamps else _extents(tdms, channel)
    clock, first = Clock(path), _read(file, channel, extents, slice(0, axes.EVIDENCE))
    if not (stamps or axes.runs_like_time(channel.name, first.astype(float))):
        return None
    tick = 1.0 if stamps else axes.seconds_per_tick(channel.name, _unit(channel), first[0])
    for span in spans([Channel("", length=len(channel))], [0]) if tick else ():
        elapsed = _read(file, channel, extents, span) - first[0]
        clock.add(elapsed / np.timedelta64(1, "s") if stamps else elapsed * tick)
    return clock


# What follows uses npTDMS's index of segments, which has no public form.


def _has_torn_tail(tdms: Any, path: Path) -> bool:
    """Whether the file ends inside a segment's header, which npTDMS passes over in silence."""
    segments = tdms._reader._segments
    return bool(segments) and segments[-1].next_segment_pos < path.stat().st_size


Extent = tuple[int, int, int, Any]  # first sample, samples, byte offset, dtype


def _extents(tdms: Any, channel: Any) -> list[Extent]:
    """Where a channel's samples lie, for files with large chunks; otherwise nothing.

    npTDMS loads a whole chunk for any part of it, and a defragmented file is one chunk.
    """
    segments = [each for each in tdms._reader._segments if each.num_chunks]
    if all(each._get_chunk_size() < _LARGE_CHUNK_BYTES for each in segments) or any(
        each._have_daqmx_objects() or each._have_interleaved_data() for each in segments
    ):
        return []
    extents, first = [], 0
    for segment in segments:
        order = ">" if segment.toc_mask & toc_properties["kTocBigEndian"] else "<"
        offset = segment.data_position
        for chunk in range(segment.num_chunks):
            cut = segment.final_chunk_lengths_override if chunk == segment.num_chunks - 1 else None
            for each in segment._get_data_objects():
                count = each.number_values if cut is None else cut.get(each.path, 0)
                if each.path == channel.path:
                    dtype = np.dtype(each.data_type.nptype).newbyteorder(order)
                    extents.append((first, count, offset, dtype))
                    first += count
                offset += count * each.data_type.size if each.data_type.size else each.data_size
    return extents


def _read(file: BinaryIO, channel: Any, extents: list[Extent], span: slice) -> Any:
    if not extents:
        return channel.read_data(span.start, span.stop - span.start)
    parts = []
    for first, count, offset, dtype in extents:
        start, stop = max(span.start - first, 0), min(span.stop - first, count)
        if start < stop:
            file.seek(offset + start * dtype.itemsize)
            parts.append(np.frombuffer(file.read((stop - start) * dtype.itemsize), dtype))
    return channel._scale_data(RawChannelDataChunk.channel_data(np.concatenate(parts)))
