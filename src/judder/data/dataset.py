"""A data set: a table of recordings, whose samples are read on demand."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias, Union

from numpy.typing import ArrayLike

from judder.cells import Cell, column_name, folded
from judder.data.entry import Entry
from judder.data.listing import folder_entries
from judder.data.manifest import is_manifest, read_manifest
from judder.errors import DataError, UsageError, listing
from judder.files import PathLike
from judder.metadata import Metadata, read_rows
from judder.recording import Recording

log = logging.getLogger(__name__)

_Listed: TypeAlias = Union[PathLike, Recording, Entry, "Dataset"]
Data: TypeAlias = _Listed | Iterable[_Listed]
One: TypeAlias = Recording | Entry | PathLike | ArrayLike

# How far a given value may lie from a manifest's without a note: clocks' error, and a speed's slip.
_TOLERANCES = {"sample_rate": (1e-3, "Hz"), "rpm": (0.06, "rpm")}


class Dataset:
    """Recordings with their labels, assets and metadata.

    Args:
        data: A recording, a manifest or a folder, or several of those. A folder's
            ``manifest.csv`` is used if it has one; otherwise its subfolders' names are its labels.
        known: Columns of a manifest, such as ``sample_rate`` or ``channel``, for every recording.
            They win over the manifest's and the file's.

    >>> recordings = [Recording([0, 1, 0, -1]) for _ in range(3)]
    >>> data = Dataset.from_recordings(recordings, label=["ok", "ok", "outer"], load=[1, 2, 2])
    >>> Dataset(data, sample_rate=12_000).where(load=2)
    Dataset(2 recordings, labels=['ok', 'outer'])
    """

    def __init__(self, data: Data, **known: object) -> None:
        self.entries = with_metadata(_entries(data), Metadata.given(known))
        for column in ("label", "asset"):
            usual = _spellings(entry.metadata[column].text for entry in self)
            for index, entry in enumerate(self.entries):
                if (text := entry.metadata[column].text) != usual[text]:
                    self.entries[index] = entry.given(**{column: usual[text]})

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
        rows = [
            (each.name, {column_name(column): values[n] for column, values in columns.items()})
            for n, each in enumerate(recordings)
        ]
        return cls(map(Entry, recordings, read_rows("The data set", rows, {})))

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
        return list(dict.fromkeys(column for entry in self for column in entry.metadata.columns))

    def column(self, name: str) -> str:
        """A column's own spelling, or an error that lists the columns."""
        if column_name(name) not in self.columns:
            columns = listing(self.columns, 30) or "none"
            raise UsageError(f"The data have no column {name!r}. They have: {columns}.")
        return column_name(name)

    def where(self, **wanted: Any) -> "Dataset":
        """The rows with any of the given values in every given column: ``where(mils=[7, 21, ""])``.

        Case and the spelling of numbers do not matter. ``""`` or None matches an empty cell.
        """
        entries = self.entries
        for name, values in wanted.items():
            column = self.column(name)
            many = isinstance(values, Iterable) and not isinstance(values, str)
            cells = dict.fromkeys(map(Cell.of, values if many else [values]))
            present = dict.fromkeys(entry.metadata[column] for entry in self)
            if missing := [cell.text for cell in cells if cell and cell not in present]:
                raise DataError(
                    f"No recording has {column} = {listing(missing)}. "
                    f"Its values are: {listing(cell.text or '(empty)' for cell in present)}."
                )
            entries = [entry for entry in entries if entry.metadata[column] in cells]
        if not entries:
            raise DataError(f"No recording meets the conditions on {listing(wanted)} together.")
        return Dataset(entries)


def with_metadata(entries: Iterable[Entry], given: Metadata) -> list[Entry]:
    """Entries with these values in place of their own. An empty one changes nothing."""
    entries, given = list(entries), given.filled()
    for column, (tolerance, unit) in _TOLERANCES.items():
        if value := given[column].number:
            stated = sorted({entry.metadata[column].number or value for entry in entries})
            if others := [f"{each:g}" for each in stated if abs(each / value - 1) > tolerance]:
                log.warning(
                    f"Used the given {value:g} {unit}, though the manifest says {listing(others)}."
                )
    return [replace(e, metadata=e.metadata | given) for e in entries] if given.columns else entries


def one_entry(recording: One, given: Metadata, for_several: str) -> Entry:
    if not isinstance(recording, Recording | Entry | str | os.PathLike):
        recording = Recording(recording, given.sample_rate)
    entries = with_metadata(_entries(recording), given)
    if len(entries) != 1:
        raise UsageError(f"This takes one recording, not {len(entries)}. Use {for_several}.")
    return entries[0]


def _spellings(texts: Iterable[str]) -> dict[str, str]:
    """One spelling for names that differ in case or spaces: lower case, or else the commonest."""
    variants: defaultdict[str, Counter[str]] = defaultdict(Counter)
    counts = Counter(texts)
    for text, count in counts.items():
        variants[folded(text)][" ".join(text.split())] += count
    usual = {
        key: key if key in seen else seen.most_common(1)[0][0] for key, seen in variants.items()
    }
    return {text: usual[folded(text)] for text in counts}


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
