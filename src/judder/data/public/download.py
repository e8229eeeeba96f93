"""What the public sets share: choosing a subset, finding files on disk, and downloading them."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import pooch

from judder.cells import Cell
from judder.data.dataset import Dataset
from judder.data.entry import Entry
from judder.data.folder import files_in
from judder.errors import DataError
from judder.metadata import Metadata
from judder.progress import Update, bar

Row = dict[str, object]
R = TypeVar("R", bound=Mapping[str, object])

_RETRIES = 3
_TIMEOUT_S = 60
_GIVE_UP = 2  # files in a row that fail every try, after which the network is taken to be down


@dataclass(frozen=True)
class PublicSet:
    credit: str
    licence: str
    url: str | None
    layout: str  # what a copy on disk should hold
    rows: Callable[["Job"], list[Row]]


def cache_folder() -> Path:
    return Path(os.environ.get("JUDDER_CACHE") or pooch.os_cache("judder"))


@dataclass
class Job:
    folder: Path
    copy: Path | None
    where: Mapping[str, Sequence[str]]
    url: str | None
    progress: bool
    notes: list[str] = field(default_factory=list)
    failures: list[dict[str, str]] = field(default_factory=list)
    _failed_in_a_row: int = 0

    def chosen(self, rows: Sequence[R]) -> list[R]:
        """The rows that ``where`` asks for."""
        entries = [
            Entry(Path(str(index)), Metadata.of({k: Cell.of(v) for k, v in row.items()}))
            for index, row in enumerate(rows)
        ]
        return [rows[int(entry.name)] for entry in Dataset(entries).where(**self.where)]

    @cached_property
    def on_disk(self) -> dict[str, Path]:
        """The copy's files by lower-case name, at any depth, since people rearrange them."""
        files = sorted(files_in(self.copy), reverse=True) if self.copy else []
        return {path.name.lower(): path for path in files if path.is_file() and path.stat().st_size}

    def fail(self, name: object, error: Exception) -> None:
        self.failures.append({"file": str(name), "error": str(error)})

    def download(self, name: str, sha256: str | None) -> Path:
        """A file from the cache if it is there and whole; otherwise from the network."""
        path = self.folder / name
        if path.exists() and (not sha256 or pooch.file_hash(path) == sha256):
            return path
        if self._failed_in_a_row >= _GIVE_UP:
            raise DataError(f"{name} was not tried, since the downloads before it failed.")
        pooch.get_logger().setLevel(logging.ERROR)
        store = pooch.create(
            self.folder,
            base_url=f"{self.url}".rstrip("/") + "/",
            registry={name: sha256},
            retry_if_failed=_RETRIES,
        )
        try:
            with bar(name, show=self.progress) as update:
                downloader = pooch.HTTPDownloader(progressbar=_Bytes(update), timeout=_TIMEOUT_S)
                store.fetch(name, downloader=downloader)
        except (OSError, ValueError) as error:  # requests' errors are OSErrors
            self._failed_in_a_row += 1
            cause = "its checksum is wrong" if "SHA256" in str(error) else str(error)[:200]
            raise DataError(
                f"Could not download {store.get_url(name)} in {_RETRIES + 1} tries: {cause}. "
                "Run the command again to go on, or pass a copy on disk with --from."
            ) from error
        self._failed_in_a_row = 0
        return path


@dataclass
class _Bytes:
    """The tqdm-like interface through which pooch reports progress."""

    show: Update
    total: int = 0
    done: int = 0

    def update(self, count: int) -> None:
        self.done += count
        self.show(self.done, self.total, f"{self.done / 1e6:.1f} MB")

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        self.done = 0
