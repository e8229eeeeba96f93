"""What a file may hold. Each limit is checked before the work that it guards."""

from pathlib import Path
from zipfile import ZipFile

from judder.errors import DataError
from judder.recording import MAX_CHANNELS

MAX_LINE = 65_536
MAX_DEPTH = 16
MAX_VARIABLES = 10_000
MAX_LOADED_BYTES = 2 << 30
# Sensor signals compress a few times. A file that swells this much holds something else.
_MAX_EXPANSION = 200
_ANY_EXPANSION_BYTES = 256 << 20


def check_channels(name: object, count: int) -> None:
    if count > MAX_CHANNELS:
        raise DataError(
            f"{name} has {count:,} channels, and the limit is {MAX_CHANNELS}. "
            "Save one row for each sample and one column for each channel."
        )


def check_depth(name: object, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise DataError(
            f"{name} is nested deeper than the limit of {MAX_DEPTH} levels. "
            "Save the signals at the top level."
        )


def check_size(path: Path, size: int, *, loaded_whole: bool) -> None:
    """Refuse a file by the decompressed size that it declares."""
    if loaded_whole and size > MAX_LOADED_BYTES:
        raise DataError(
            f"{path} holds {size / 2**30:.1f} GiB once decompressed, and the limit for this format "
            f"is {MAX_LOADED_BYTES >> 30} GiB. Split it, or save it as WAV, TDMS, HDF5 or text."
        )
    if size > max(_ANY_EXPANSION_BYTES, _MAX_EXPANSION * path.stat().st_size):
        raise DataError(
            f"{path} would decompress to {size >> 20:,} MiB, past the limit of {_MAX_EXPANSION} "
            "times its own size. If it really is a recording, save it uncompressed."
        )


def check_zip(path: Path) -> None:
    with ZipFile(path) as archive:
        check_size(path, sum(member.file_size for member in archive.infolist()), loaded_whole=True)
