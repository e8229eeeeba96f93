"""Reading recordings: a table of suffixes, and one small module for each format."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from judder import units
from judder.errors import DataError, JudderError, listing
from judder.files import PathLike
from judder.io.axes import not_a_waveform
from judder.io.limits import check_channels
from judder.io.source import Block, Channel, Source, general_name
from judder.recording import Recording

__all__ = [
    "FORMATS",
    "Channel",
    "Source",
    "explaining",
    "format_of",
    "general_name",
    "open_source",
    "read",
]

# Each module has `open_source(path) -> Source`.
FORMATS = {
    ".mat": "mat",
    **dict.fromkeys([".npy", ".npz"], "npy"),
    **dict.fromkeys([".wav", ".flac", ".w64", ".aif", ".aiff"], "audio"),
    ".tdms": "tdms",
    ".lvm": "lvm",
    **dict.fromkeys([".uff", ".unv", ".uff58", ".ufb", ".bunv"], "uff"),
    **dict.fromkeys([".h5", ".hdf5", ".hdf"], "hdf5"),
    ".parquet": "parquet",
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".ods"], "xlsx"),
}
# With any other suffix, or none, a file's first bytes decide. The rest is delimited text, as is
# many a logger's ".xls".
_SIGNATURES = {
    "compressed": rb"\x1f\x8b|BZh\d1AY&SY|\xfd7zXZ",
    "mat": rb"MATLAB \d\.\d MAT-file",
    "audio": rb"(RIFF|RF64)[\0-\xff]{4}WAVE|fLaC",
    "tdms": rb"TDSm",
    "lvm": rb"LabVIEW Measurement[\t,]",
    "uff": rb"    -1 *\r?\n +(15|18|58|82|151|164|1858|2411|2420)[b\s]",
    "hdf5": rb"\x89HDF",
    "parquet": rb"PAR1\x15",
    "xlsx": rb"\xd0\xcf\x11\xe0",
}


def format_of(path: Path) -> str:
    """The name of the module that reads a file."""
    if known := FORMATS.get(path.suffix.lower()):
        return known
    with path.open("rb") as file:
        start = file.read(128)
    return next((name for name, mark in _SIGNATURES.items() if re.match(mark, start)), "text")


def read(
    path: PathLike, *, sample_rate: float | None = None, channel: str | Sequence[str] | None = None
) -> Recording:
    """Read a recording into memory.

    Args:
        path: A file in any supported format.
        sample_rate: Hz. It wins over the file's own rate, with a note.
        channel: The channels to take, in this order. By default, all of them.

    >>> _ = Path("pump.csv").write_text("time,x [g]\\n0,0.1\\n0.001,-0.2\\n0.002,0.3\\n")
    >>> recording = read("pump.csv")
    >>> recording.sample_rate, recording.channels, recording.units
    (1000.0, ('x',), ('g',))
    """
    recording = open_source(path).select(channel, sample_rate).read()
    recording.positional = bool(channel)
    return recording


def open_source(path: PathLike) -> Source:
    """List a file's channels. Samples are read when they are asked for."""
    path = Path(path)
    with explaining(path):
        if not path.is_file():
            cause = "is not a file" if path.exists() else "does not exist"
            raise DataError(f"{path} {cause}. Check the name, and the folder it is relative to.")
        if path.stat().st_size == 0:
            raise DataError(f"{path} is empty.")
        reader = import_module(f"judder.io.{format_of(path)}")
        source: Source = reader.open_source(path)
    check_channels(path, len(source.channels))
    if not source.channels:
        raise DataError(" ".join([f"{path} holds no signal.", *source.notes]))
    if all(units.is_spectral(each.unit) for each in source.channels if not each.spare):
        stated = listing({each.unit for each in source.channels if not each.spare})
        raise not_a_waveform(path, f"a spectrum or decibels (its unit is {stated})")

    def load(indices: Sequence[int]) -> Iterator[Block]:
        with explaining(path):
            yield from source.load(indices)

    return replace(source, load=load)


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Name the file when its format's library fails: they raise anything, even bare Exception."""
    try:
        yield
    except JudderError:
        raise
    except PermissionError as error:
        raise DataError(f"{path} cannot be opened: permission denied.") from error
    except Exception as error:
        cause = (str(error).strip() or type(error).__name__).splitlines()[0][:200]
        raise DataError(
            f"{path} cannot be read: it is damaged, cut short, or not a "
            f"{path.suffix or 'text'} file ({cause})."
        ) from error
