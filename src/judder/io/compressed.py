"""A recording in any format that gzip, bzip2 or xz has compressed."""

import bz2
import gzip
import lzma
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from judder import io
from judder.errors import DataError
from judder.io.limits import check_size
from judder.io.source import Block, Source

_OPENERS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f": gzip.open,
    b"B": bz2.open,
    b"\xfd": lzma.open,
}
_CHUNK = 8 << 20


def open_source(path: Path) -> Source:
    """It is unpacked to a temporary file, which lasts for as long as the source is in use."""
    folder = tempfile.mkdtemp(prefix="judder-")
    copy = Path(folder, path.stem)

    @contextmanager
    def naming_the_original() -> Iterator[None]:
        try:
            yield
        except DataError as error:
            raise DataError(str(error).replace(str(copy), str(path))) from None

    def load(indices: Sequence[int]) -> Iterator[Block]:
        with naming_the_original():
            yield from source.load(indices)

    remove = weakref.finalize(load, shutil.rmtree, folder, ignore_errors=True)
    try:
        _unpack(path, copy)
        if io.format_of(copy) == "compressed":
            raise DataError(f"{path} is compressed twice. Unpack it.")
        with naming_the_original():
            source = io.open_source(copy)
    except BaseException:
        remove()
        raise
    return replace(source, name=str(path), load=load)


def _unpack(path: Path, copy: Path) -> None:
    with path.open("rb") as file:
        opener = _OPENERS[file.read(1)]
    with opener(path) as packed, copy.open("wb") as unpacked:
        while chunk := packed.read(_CHUNK):
            check_size(path, unpacked.tell() + len(chunk), loaded_whole=False)
            unpacked.write(chunk)
