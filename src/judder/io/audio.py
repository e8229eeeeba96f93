"""WAV, FLAC and the like, scaled so that full scale is 1 at any depth. They carry no unit."""

import io
import os
import re
import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import soundfile

from judder.io.limits import check_size
from judder.io.source import Block, Channel, Source
from judder.recording import block_length, default_names

_UNKNOWN_SIZE = 0xFFFFFFFF  # in RF64, and from a writer that could not go back to its header
_STATED_SIZE = re.compile(r"(?:data|SSND|riff) : (\d+) \(should be (\d+)\)")  # in libsndfile's log
_FILLER = re.compile(rb"[\0\s -~]*")
_MOST_CHUNKS = 100  # before the samples; recorders write a handful


@dataclass(frozen=True)
class _Extent:
    """Where a WAV file's samples lie, in bytes."""

    start: int
    stated: int
    present: int
    frame: int


def open_source(path: Path) -> Source:
    name = path if os.name == "nt" else os.fsencode(path)  # soundfile refuses undecodable names
    with soundfile.SoundFile(name) as file:
        count, length, rate, subtype = file.channels, file.frames, file.samplerate, file.subtype
        sizes = _STATED_SIZE.search(file.extra_info)
    extent = _extent(path) if subtype.startswith(("PCM", "FLOAT", "DOUBLE")) else None
    cause = "is cut short of its stated length" if sizes and int(sizes[1]) > int(sizes[2]) else ""
    if extent and extent.stated == extent.present:
        extent = None  # the header is right
    if extent:
        length = extent.present // extent.frame
        cut = extent.present < extent.stated != _UNKNOWN_SIZE
        cause = "is cut short of its stated length" if cut else "was left with an unfinished header"
    notes = [f"The file {cause}; kept the {length:,} whole samples that it holds."] if cause else []
    check_size(path, 2 * count * length, loaded_whole=False)

    def blocks() -> Iterator[Block]:
        step = block_length(count)
        if extent:  # libsndfile would go by the header, so it gets the bare samples
            with path.open("rb") as raw:
                raw.seek(extent.start)
                for start in range(0, length, step):
                    data = io.BytesIO(raw.read(min(step, length - start) * extent.frame))
                    with soundfile.SoundFile(data, "r", rate, count, subtype, "LITTLE", "RAW") as f:
                        yield f.read(dtype="float32", always_2d=True)
        else:
            with soundfile.SoundFile(name) as file:
                while len(block := file.read(step, dtype="float32", always_2d=True)):
                    yield block

    def load(indices: Sequence[int]) -> Iterator[Block]:
        return (block.T[list(indices)] for block in blocks())

    channels = [Channel(name, None, float(rate), length) for name in default_names(count)]
    return Source(str(path), channels, load, notes)


def _extent(path: Path) -> _Extent | None:
    """By the chunks of RIFF and of RF64 (EBU Tech 3306). None for any other kind of file."""
    end = path.stat().st_size
    with path.open("rb") as file:
        form, whole = struct.unpack("<4sI4x", file.read(12))
        long_size, frame = _UNKNOWN_SIZE, 0
        for _ in range(_MOST_CHUNKS if form in (b"RIFF", b"RF64") else 0):
            name, size = struct.unpack("<4sI", file.read(8))
            start = file.tell()
            if name == b"ds64":
                whole, long_size = struct.unpack("<QQ", file.read(16))
            elif name == b"fmt ":
                [frame] = struct.unpack("<12xH", file.read(14))
            elif name == b"data" and frame:
                stated = long_size if size == _UNKNOWN_SIZE else size
                if start + stated >= end:
                    return _Extent(start, stated, end - start, frame)
                # A recorder that lost power leaves samples past the length that it last wrote.
                file.seek(start + stated)
                finished = _ends_samples(following := file.read(64), end)
                if stated:  # then padding or a remark is likelier than more samples
                    finished |= whole + 8 == end or _FILLER.fullmatch(following) is not None
                return _Extent(start, stated, stated if finished else end - start, frame)
            file.seek(start + size + size % 2)
    return None


def _ends_samples(following: bytes, file_size: int) -> bool:
    """Whether these bytes are padding, a tag or another chunk."""
    if len(following) < 9 or re.match(rb"\0?(ID3|TAG)", following):
        return True
    chunk = re.match(rb"\0?[\w ]{4}(.{4})", following, re.DOTALL)
    return chunk is not None and int.from_bytes(chunk[1], "little") < file_size
