"""Writing a file so that a crash leaves the old one whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from judder.errors import UsageError

PathLike = str | os.PathLike[str]


def writable(path: PathLike) -> Path:
    """Make the folder of an output file, failing now rather than after a long job."""
    target = Path(path)
    if target.is_dir():
        raise UsageError(f"{target} is a folder. Name a file to write.")
    target.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(target.parent, os.W_OK):
        raise UsageError(f"{target.parent} is read-only. Write {target.name} somewhere else.")
    return target


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A temporary name beside ``path``, renamed over it once the block has succeeded."""
    target = writable(path)
    temporary = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
