"""Reading recordings: a table of suffixes, and one small module for each format."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from judder.errors import DataError, JudderError
from judder.files import PathLike
from judder.io.limits import check_channels
from judder.io.source import Block, Channel, Source, general_name
from judder.recording import Recording

__all__ = ["FORMATS", "Channel", "Source", "explaining", "general_name", "open_source", "read"]

# Each module has `open_source(path) -> Source`. Any other suffix, or none, is delimited text.
FORMATS = {
    ".mat": "mat",
    ".npy": "npy",
    ".npz": "npy",
    ".wav": "audio",
    ".flac": "audio",
    ".tdms": "tdms",
    ".lvm": "lvm",
    ".uff": "uff",
    ".unv": "uff",
    ".uff58": "uff",
    ".h5": "hdf5",
    ".hdf5": "hdf5",
    ".hdf": "hdf5",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
    ".xlsm": "xlsx",
}


def read(
    path: PathLike, *, sample_rate: float | None = None, channel: str | Sequence[str] | None = None
) -> Recording:
    """Read a recording into memory.

    Args:
        path: A file in any supported format.
        sample_rate: Hz. It wins over the file's own rate, with a note.
        channel: The channels to take, in this order. By default, all of them.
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
        reader = import_module(f"judder.io.{FORMATS.get(path.suffix.lower(), 'text')}")
        source: Source = reader.open_source(path)
    check_channels(path, len(source.channels))
    if not source.channels:
        raise DataError(" ".join([f"{path} holds no signal.", *source.notes]))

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
