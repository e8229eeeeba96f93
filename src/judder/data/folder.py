"""Finding the recordings in a folder, among everything else that gathers there."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from judder.errors import DataError, listing
from judder.io import format_of

MAX_FILES = 1_000_000
MANIFESTS = ("manifest.csv", "manifest.xlsx")
MOST_NAMED = 100  # files in one note

_FLAGS = re.IGNORECASE | re.VERBOSE
_SYSTEM_FOLDER = re.compile(
    r"[.].* | __macosx | __pycache__ | lost\+found | \$recycle\.bin | system\ volume\ information",
    _FLAGS,
)
_CLUTTER = re.compile(
    r"""[.].* | ~\$.* | thumbs\.db | manifest\.\d+\.bak
    | .*\.(md|rst|pdf|docx?|pptx?|html?|png|jpe?g|gif|bmp|svg|tiff?|ya?ml|toml|ini|cfg
        |py|ipynb|m|fig|vi|exe|lnk|url|tdms_index|judder|partial)""",
    _FLAGS,
)
_NOT_OPENED = re.compile(r".*\.(zip|rar|7z|tgz|tar|bak|tmp|pkl) (\.(gz|bz2|xz|zst))?", _FLAGS)
# Usually words or settings, so these are recordings only if they hold mostly numbers.
_PROSE = re.compile(r"(read_?me|licen[cs]e|changelog|notes)\b.*", _FLAGS)
_SETTINGS = (".json", ".xml")
_TAIL = 4096  # bytes that are looked at
_DIGITS = 0.3  # of the characters: prose has far fewer, and even labelled samples have more


@dataclass(frozen=True)
class Contents:
    """All that is in a folder but its clutter and its own manifest, in natural order."""

    recordings: list[Path]  # or manifests under other names, which only their contents tell
    passed_over: list[Path]  # archives, backups and the like, which may hold recordings
    locked: dict[Path, str]  # subfolders that cannot be listed, each with its error


def contents_of(folder: Path) -> Contents:
    contents = Contents([], [], {})

    def refused(error: OSError) -> None:
        if Path(error.filename) == folder:
            raise error
        message = f"The folder {error.filename} cannot be opened: {error.strerror}."
        contents.locked[Path(error.filename)] = message

    files = files_in(folder, refused)
    for path in sorted(files, key=lambda path: [natural(part) for part in path.parts]):
        name, suffix = path.name.lower(), path.suffix.lower()
        if _CLUTTER.fullmatch(name) or (name in MANIFESTS and path.parent == folder):
            continue
        if _NOT_OPENED.fullmatch(name):
            contents.passed_over.append(path)
        elif not (suffix in _SETTINGS or _PROSE.fullmatch(name)) or _may_hold_samples(path):
            contents.recordings.append(path)
        elif suffix not in ("", ".txt"):
            contents.passed_over.append(path)
    return contents


def _may_hold_samples(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            file.seek(max(path.stat().st_size - _TAIL, 0))  # past any preamble
            text = file.read().translate(None, b"\0 \t\r\n")
        least = _TAIL // 4 if path.suffix.lower() in _SETTINGS else 30  # characters
        numeric = len(text) > least and len(re.findall(rb"\d", text)) > _DIGITS * len(text)
        return numeric or format_of(path) not in ("text", "xlsx")
    except OSError:
        return True  # reading it will say what is wrong


def files_in(folder: Path, refused: Callable[[OSError], None] | None = None) -> list[Path]:
    """Every file at any depth, through links but never round in a loop, hidden folders aside."""
    found: list[Path] = []
    visited = set()
    for root, folders, files in os.walk(folder, onerror=refused, followlinks=True):
        visited.add(Path(root).resolve())
        folders[:] = [
            name
            for name in folders
            if not _SYSTEM_FOLDER.fullmatch(name) and Path(root, name).resolve() not in visited
        ]
        found += [Path(root, name) for name in files]
        if len(found) > MAX_FILES:
            raise DataError(f"{folder} holds more than the limit of {MAX_FILES:,} files.")
    return found


def manifests_in(folder: Path) -> list[Path]:
    """The first is the one that counts."""
    return sorted(each for each in folder.iterdir() if each.name.lower() in MANIFESTS)


def not_among(files: Iterable[Path], listed: Iterable[str]) -> list[Path]:
    """The files that a list lacks, however it spells their paths."""
    names = set(map(Path, listed))
    others = [path for path in files if path not in names]
    known = set(map(_identity, names)) if others else set()
    return [path for path in others if _identity(path) not in known]


def _identity(path: Path) -> object:
    with suppress(OSError, ValueError):
        found = path.stat()
        return (found.st_dev, found.st_ino) if found.st_ino else path.resolve()
    return path


def names_under(folder: Path, paths: Iterable[Path]) -> str:
    return listing((path.relative_to(folder).as_posix() for path in paths), MOST_NAMED)


def natural(text: str) -> list[str | int]:
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", text))]


def label_of(path: Path, folder: Path) -> str:
    """The name of the subfolder that a file lies under, if any."""
    parts = path.relative_to(folder).parts
    return parts[0] if len(parts) > 1 else ""
