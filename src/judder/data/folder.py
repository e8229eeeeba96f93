"""Finding the recordings in a folder, among everything else that gathers there."""

import os
import re
from pathlib import Path

from judder.errors import DataError

MAX_FILES = 1_000_000
MANIFESTS = ("manifest.csv", "manifest.xlsx")

_CLUTTER = re.compile(
    r"""[.].* | ~\$.* | __macosx | __pycache__ | thumbs\.db | desktop\.ini | manifest\.(csv|xlsx)
    | (read_?me|licen[cs]e|changelog|notes)\b.*
    | .*\.(md|rst|pdf|docx?|pptx?|html?|png|jpe?g|gif|bmp|svg|tiff?|json|ya?ml|toml|xml|ini|cfg
        |py|ipynb|m|fig|vi|exe|lnk|url|bak|tmp|pkl|zip|rar|7z|tar|gz|tdms_index|judder|partial)""",
    re.IGNORECASE | re.VERBOSE,
)


def files_in(folder: Path) -> list[Path]:
    """Every file at any depth, through links but never round in a loop, hidden folders aside."""
    found: list[Path] = []
    visited = set()
    for root, folders, files in os.walk(folder, followlinks=True):
        visited.add(Path(root).resolve())
        folders[:] = [
            name
            for name in folders
            if not name.startswith((".", "__")) and Path(root, name).resolve() not in visited
        ]
        found += [Path(root, name) for name in files]
        if len(found) > MAX_FILES:
            raise DataError(f"{folder} holds more than the limit of {MAX_FILES:,} files.")
    return found


def recordings_in(folder: Path) -> list[Path]:
    """Every file that may be a recording, in natural order: 2 comes before 10."""
    found = [path for path in files_in(folder) if not _CLUTTER.fullmatch(path.name)]
    if not found:
        raise DataError(f"{folder} holds no recordings.")
    return sorted(found, key=lambda path: [natural(part) for part in path.parts])


def natural(text: str) -> list[str | int]:
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"(\d+)", text))]


def label_of(path: Path, folder: Path) -> str:
    """The name of the subfolder that a file lies under, if any."""
    parts = path.relative_to(folder).parts
    return parts[0] if len(parts) > 1 else ""
