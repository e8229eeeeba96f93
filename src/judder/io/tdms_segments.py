"""What Judder needs of a TDMS file's segments. It uses npTDMS's index, which has no public form."""

from collections import defaultdict
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from nptdms.base_segment import RawChannelDataChunk
from nptdms.common import toc_properties
from nptdms.reader import TdmsReader

_LARGE_CHUNK_BYTES = 16 << 20

# For each channel's path and each property: its values, by the first sample that each holds for.
Changes = dict[str, dict[str, dict[int, Any]]]


class _Watching(TdmsReader):  # type: ignore[misc]
    """npTDMS keeps only a property's last value. This keeps each one that differs."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file)
        self.changes: Changes = defaultdict(lambda: defaultdict(dict))
        self._firsts: dict[str, int] = {}

    def _update_object_metadata(self, segment: Any, *options: Any) -> None:
        self._firsts = {path: each.num_values for path, each in self.object_metadata.items()}
        super()._update_object_metadata(segment, *options)

    def _update_object_properties(self, by_path: Any, *options: Any) -> None:
        for path, properties in (by_path or {}).items():
            for name, value in properties:
                values = self.changes[path][name]
                if not values or value != next(reversed(values.values())):
                    values[self._firsts.get(path, 0)] = value


def property_changes(file: BinaryIO) -> Changes:
    reader = _Watching(file)
    reader.read_metadata()
    return reader.changes


def applies_scale(channel: Any) -> bool:
    """npTDMS gives raw values for a kind of scale that it does not know, and only logs that."""
    return channel._scaling is not None


def has_torn_tail(tdms: Any, path: Path) -> bool:
    """Whether the file ends inside a segment's header, which npTDMS passes over in silence."""
    segments = tdms._reader._segments
    return bool(segments) and segments[-1].next_segment_pos < path.stat().st_size


Extent = tuple[int, int, int, Any]  # first sample, samples, byte offset, dtype


def extents_of(tdms: Any, channel: Any) -> list[Extent]:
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


def read_span(file: BinaryIO, channel: Any, extents: list[Extent], span: slice) -> Any:
    if not extents:
        return channel.read_data(span.start, span.stop - span.start)
    parts = []
    for first, count, offset, dtype in extents:
        start, stop = max(span.start - first, 0), min(span.stop - first, count)
        if start < stop:
            file.seek(offset + start * dtype.itemsize)
            parts.append(np.frombuffer(file.read((stop - start) * dtype.itemsize), dtype))
    return channel._scale_data(RawChannelDataChunk.channel_data(np.concatenate(parts)))
