"""A watched folder: each new file is its stream's next recording.

The folder is polled, since network shares send no notice of changes.
"""

import hashlib
import logging
import re
import signal
import sqlite3
import sys
import time
from contextlib import suppress
from pathlib import Path

from judder.data import Dataset, Entry
from judder.data.folder import contents_of, manifests_in, not_among
from judder.data.listing import PASSED_OVER
from judder.data.manifest import is_manifest
from judder.data.series import in_order
from judder.errors import DataError, JudderError, UsageError
from judder.service.engine import Engine
from judder.service.inputs import ThreadFeed
from judder.settings.serving import Plant

log = logging.getLogger(__name__)

_TIDY_S = 3600
_NO_STAMP = "0 0"
_UNFINISHED = (".part", ".filepart", ".crdownload", ".temp", ".tmp")
_HISTORY = (".sqlite", "-wal", "-shm", "-lock")
_DATE = re.compile(r"20\d\d([-_.][01]\d([-_.][0-3]\d(\D.*)?)?|[01]\d[0-3]\d([-_ T].*)?)")
_NESTED_DATE = re.compile(r"(^|/)20\d\d/[01]\d(/[0-3]\d(/[0-2]\d)?)?(?=/|$)")


class Watcher(ThreadFeed):
    """A file's stream is named by its subfolder. If the folder has a manifest, only the files that
    it lists are read, with their rows. Each of the others is reported once.
    """

    def __init__(self, engine: Engine, folder: Path, settle_s: float = Plant.settle_s) -> None:
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder, so it cannot be watched.")
        self._engine, self._folder, self._settle_s = engine, folder.resolve(), settle_s
        self._stamps: dict[Path, tuple[tuple[str, Entry], float]] = {}  # and since when
        self._done: dict[Path, tuple[str, Entry]] = {}
        self._manifest: tuple[object, list[Entry]] = None, []  # its version, and its rows
        self._tidy_at = 0.0
        self._locked: dict[Path, str] = {}  # which could not be opened, and have been reported

    def _run(self) -> None:
        pause_s = 0.0
        while not self._stop.wait(pause_s):
            started = time.thread_time()
            try:
                entries, self.problem = self._listing(), None
            except (JudderError, OSError) as error:
                entries, self.problem = [], f"Cannot list the watched folder: {error}"
            ready = self._settled(entries)
            pause_s = max(self._settle_s / 4, 0.05, 10 * (time.thread_time() - started))
            for entry, path, stamp in ready:
                if not self._stop.is_set():
                    self._read(entry, path, stamp)
            self._tidy()

    def _tidy(self) -> None:
        """Not before files have settled, nor while there are none: a share may be unmounted."""
        if self._done and time.monotonic() > self._tidy_at:
            self._tidy_at = time.monotonic() + _TIDY_S
            stamps = [stamp for (stamp, _), _ in self._stamps.values()]
            with suppress(sqlite3.OperationalError), self._engine.writing:
                self._engine.history.forget_files(stamps, time.time())

    def _listing(self) -> list[Entry]:
        """What may be a recording and will not be read comes with its error, to be reported."""
        contents = contents_of(self._folder)
        errors = {path: f"{path} is not read. {PASSED_OVER}" for path in contents.passed_over}
        errors |= contents.locked
        if manifests := manifests_in(self._folder):
            entries = self._rows_of(manifests[0])
            errors |= {
                path: f"{path} is not in the manifest, and waits for its row."
                for path in contents.recordings
            }
        else:
            entries = [Entry(path) for path in contents.recordings]
        left = not_among(errors, (entry.name for entry in entries))
        return entries + [Entry(path, error=errors[path]) for path in left]

    def _rows_of(self, manifest: Path) -> list[Entry]:
        """It is read again only when it changes, so that its notes are not repeated."""
        if (version := (manifest, _stamp(manifest))) != self._manifest[0]:
            entries = Dataset(manifest).entries
            self._manifest = version, [entries[index] for index in in_order(entries)]
        return self._manifest[1]

    def _settled(self, entries: list[Entry]) -> list[tuple[Entry, Path, str]]:
        """The new files that have stayed the same for a while, oldest first."""
        before, self._stamps, now, ready = self._stamps, {}, time.monotonic(), []
        for entry in entries:
            path = Path(entry.name)
            # A row may come before its file. What else is empty or out of reach is to be reported.
            stamp = _stamp(path) or ("" if entry.metadata.columns else _NO_STAMP)
            if path.name.lower().endswith(_UNFINISHED + _HISTORY) or not stamp:
                continue
            same = path in before and before[path][0] == (stamp, entry)
            _, since = self._stamps[path] = before[path] if same else ((stamp, entry), now)
            if same and now - since >= self._settle_s and self._done.get(path) != (stamp, entry):
                ready.append((entry, path, stamp))
        self._done = {path: each for path, each in self._done.items() if path in self._stamps}
        self._locked = {path: each for path, each in self._locked.items() if path in self._stamps}
        if not any(entry.metadata.columns for entry, _, _ in ready):
            ready.sort(key=lambda each: int(each[2].split()[0]))
        return ready

    def _read(self, entry: Entry, path: Path, stamp: str) -> None:
        """A file that cannot be opened is tried until it can. One that fails otherwise is tried
        again when it or its row changes, or the server restarts.
        """
        inside = path.is_relative_to(self._folder)
        file = path.relative_to(self._folder) if inside else Path(path.name)
        name = entry.metadata["stream"].text or _stream_of(file) or self._folder.name
        history, key = self._engine.history, _text(str(path))
        try:
            if not history.has_file(key, stamp):
                if not entry.metadata.columns and is_manifest(path):
                    raise DataError(f"{path} is a manifest. Only {self._folder}'s own is used.")
                if entry.error:
                    raise DataError(entry.error)
                with path.open("rb") as opened:
                    if _being_written(opened.fileno()):
                        return
                    digest = hashlib.file_digest(opened, "sha256").hexdigest()
                if (_stamp(path) or _NO_STAMP) != stamp:
                    return
                mark = key, stamp, digest
                if history.has_file(*mark):  # it was touched or renamed
                    with self._engine.writing:
                        history.write([], {}, [mark])
                else:
                    self._engine.push_recording(name, entry, _text(file.as_posix()), mark)
        except Exception as error:  # one file, whatever is wrong with it, must not end the watch
            cause = DataError(_text(str(error)))
            if self._locked.pop(path, None) != stamp:
                log.warning(f"Skipped a watched file: {cause}")
                self._engine.refused(_text(name), cause)
            if isinstance(error, OSError):
                self._locked[path] = stamp
                return
        self._done[path] = stamp, entry


def _stream_of(file: Path) -> str:
    """Its folders, but for those of a logger that starts one each day: pump/2026-03-01 is pump."""
    folders = _NESTED_DATE.sub("", "/".join(file.parent.parts)).split("/")
    return "/".join(each for each in folders if each and not _DATE.fullmatch(each))


def _stamp(path: Path) -> str | None:
    try:
        stat = path.stat()
    except OSError:
        return None
    return f"{stat.st_mtime_ns} {stat.st_size}" if stat.st_size else None


def _text(name: str) -> str:
    """A file's name need not be valid UTF-8, but JSON and SQLite must."""
    return name.encode(errors="backslashreplace").decode()


def _being_written(descriptor: int) -> bool:
    """Linux refuses a read lease on a file that is open for writing, however long the writer
    pauses. It tells only the file's owner, or a process with CAP_LEASE.
    """
    if sys.platform != "linux":
        return False
    import fcntl

    try:
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)  # the usual SIGIO would kill us
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
