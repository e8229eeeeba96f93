"""A data set: a table of recordings, whose samples are read on demand."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias, Union

from judder.data.entry import Entry
from judder.data.listing import folder_entries
from judder.data.manifest import cell_text, checked_cells, column_name, is_manifest, read_manifest
from judder.errors import DataError, UsageError, listing
from judder.files import PathLike
from judder.io.strings import is_number, to_number
from judder.physics.bearings import Orders
from judder.recording import Recording, checked_rate, same_rate

log = logging.getLogger(__name__)

_One: TypeAlias = Union[PathLike, Recording, Entry, "Dataset"]
Data: TypeAlias = _One | Iterable[_One]


class Dataset:
    """Recordings with their labels, assets and metadata.

    Args:
        data: A recording, a manifest or a folder, or several of those. A folder's
            ``manifest.csv`` is used if it has one; otherwise its subfolders' names are its labels.
        sample_rate: Hz, for every recording. It wins over the manifest's and the file's.
        channel: The channels to take from every recording, likewise.
    """

    def __init__(
        self,
        data: Data,
        *,
        sample_rate: float | None = None,
        channel: str | Sequence[str] | None = None,
    ) -> None:
        entries = list(_entries(data))
        given = {}
        if checked_rate(sample_rate):
            given["sample_rate"] = repr(checked_rate(sample_rate))
            stated = {entry.number("sample_rate") or sample_rate for entry in entries}
            if others := [f"{rate:g}" for rate in stated if not same_rate(rate, sample_rate)]:
                log.warning(
                    f"Used the given rate, {sample_rate:g} Hz, though the manifest says "
                    f"{listing(sorted(others))} Hz."
                )
        if channel:
            given["channel"] = channel if isinstance(channel, str) else ";".join(channel)
        spellings = {column: _spellings(entries, column) for column in ("label", "asset")}
        self.entries = [
            replace(
                entry,
                cells={
                    **entry.cells,
                    **{
                        c: usual[entry.cells[c]]
                        for c, usual in spellings.items()
                        if c in entry.cells
                    },
                    **given,
                },
            )
            for entry in entries
        ]

    @classmethod
    def from_recordings(
        cls, recordings: Sequence[Recording], **columns: Sequence[object]
    ) -> "Dataset":
        """A data set in memory. Each keyword is a manifest column, such as ``label=[...]``."""
        for column, values in columns.items():
            if isinstance(values, str) or len(values) != len(recordings):
                raise UsageError(
                    f"{column} needs one value for each of {len(recordings)} recordings."
                )
        rows = (
            {column_name(column): cell_text(values[n]) for column, values in columns.items()}
            for n in range(len(recordings))
        )
        return cls(
            Entry(recording, checked_cells(recording.name, row, {}))
            for recording, row in zip(recordings, rows, strict=True)
        )

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.entries)

    def __repr__(self) -> str:
        return f"Dataset({len(self)} recordings, labels={self.labels})"

    @property
    def labels(self) -> list[str]:
        return sorted({entry.label for entry in self} - {""})

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for entry in self for column in entry.cells))

    def column(self, name: str) -> str:
        """A column's own spelling, or an error that lists the columns."""
        if column_name(name) not in self.columns:
            columns = listing(self.columns, 30) or "none"
            raise UsageError(f"The data have no column {name!r}. They have: {columns}.")
        return column_name(name)

    def where(self, **wanted: object) -> "Dataset":
        """The rows with any of the given values in every given column: ``where(mils=[7, 21, ""])``.

        Case and the spelling of numbers do not matter. ``""`` or None matches an empty cell.
        """
        entries = self.entries
        for name, values in wanted.items():
            column = self.column(name)
            many = isinstance(values, Iterable) and not isinstance(values, str)
            texts = [cell_text(value) for value in (values if many else [values])]  # type: ignore[attr-defined]
            present = {cell_key(text := e.cells.get(column, "")): text for e in self}
            if missing := [text for text in texts if text and cell_key(text) not in present]:
                raise DataError(
                    f"No recording has {column} = {listing(missing)}. "
                    f"Its values are: {listing(text or '(empty)' for text in present.values())}."
                )
            keys = set(map(cell_key, texts))
            entries = [entry for entry in entries if cell_key(entry.cells.get(column, "")) in keys]
        if not entries:
            raise DataError(f"No recording meets the conditions on {listing(wanted)} together.")
        return Dataset(entries)


def with_columns(entries: Iterable[Entry], columns: Mapping[str, object]) -> list[Entry]:
    """Entries with these values in place of their own. None changes nothing."""
    texts = {column_name(name): cell_text(value) for name, value in columns.items()}
    try:
        given = checked_cells("The given values", {k: v for k, v in texts.items() if v}, {})
    except DataError as error:
        raise UsageError(str(error)) from None
    entries = list(entries)
    if rpm := float(given.get("rpm") or 0):
        stated = {entry.number("rpm") or rpm for entry in entries}
        if others := [f"{each:g}" for each in sorted(stated) if abs(each / rpm - 1) > 0.06]:
            log.warning(f"Used the given {rpm:g} rpm, though the manifest says {listing(others)}.")
    of_bearing = dict.fromkeys(["bearing", *Orders._fields], "")
    if given.keys() & of_bearing:  # either way of naming a bearing replaces the other
        given = of_bearing | given
    return [replace(entry, cells={**entry.cells, **given}) for entry in entries]


def cell_key(text: str) -> str | float:
    """What makes two cells the same value."""
    return to_number(text) if is_number(text) else _folded(text)


def _folded(text: str) -> str:
    return " ".join(text.split()).casefold()


def _spellings(entries: Sequence[Entry], column: str) -> dict[str, str]:
    """One spelling for names that differ in case or spaces: lower case, or else the commonest."""
    variants: defaultdict[str, Counter[str]] = defaultdict(Counter)
    texts = Counter(entry.cells.get(column, "") for entry in entries)
    for text, count in texts.items():
        variants[_folded(text)][" ".join(text.split())] += count
    usual = {
        key: key if key in seen else seen.most_common(1)[0][0] for key, seen in variants.items()
    }
    return {text: usual[_folded(text)] for text in texts}


def _entries(data: Data) -> Iterator[Entry]:
    if isinstance(data, Entry):
        yield data
    elif isinstance(data, Recording):
        yield Entry(data)
    elif isinstance(data, str | os.PathLike):
        path = Path(data)
        if path.is_dir():
            yield from folder_entries(path)
        elif path.is_file() and is_manifest(path):
            yield from read_manifest(path).entries
        else:
            yield Entry(path)
    elif isinstance(data, Iterable) and not hasattr(data, "dtype"):
        for each in data:
            yield from _entries(each)
    else:
        raise UsageError(
            f"Data must be paths or Recordings, not {type(data).__name__}. "
            "Wrap an array as judder.Recording(samples, sample_rate)."
        )
