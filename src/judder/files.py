"""Writing a file so that a crash leaves the old one whole."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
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
def replacing(path: PathLike, *, like: Path | None = None) -> Iterator[Path]:
    """A temporary name beside ``path``, renamed over it once the block has succeeded.

    It gets the permissions and owners of the file that it replaces, or of ``like``.
    """
    target = writable(path)
    temporary = target.with_name(f".{target.name}.{os.getpid()}.tmp")
    old = like.stat() if (like := like or target).exists() else None
    try:
        if old:
            temporary.touch(0o600)  # private while it is written
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        if old:
            _take_permissions(temporary, old)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _take_permissions(path: Path, old: os.stat_result) -> None:
    if sys.platform != "win32":
        with suppress(OSError):  # a user may choose among their groups; only root, the owner
            os.chown(path, -1, old.st_gid)
            os.chown(path, old.st_uid, -1)
    with suppress(PermissionError):  # FAT and some network shares have no modes
        path.chmod(stat.S_IMODE(old.st_mode))
