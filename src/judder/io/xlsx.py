"""Excel workbooks. Each sheet goes through the text reader, so the same layouts work."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

from python_calamine import CalamineWorkbook

from judder.errors import DataError
from judder.io import text
from judder.io.limits import check_size, check_zip
from judder.io.source import Source

_CELL_BYTES = 32  # what calamine spends on each cell of a sheet's bounding box, used or not


def sheets(path: Path, most: int | None = None) -> Iterator[tuple[str, list[list[str]]]]:
    """The name of each sheet that is not empty, and its first rows as text."""
    check_zip(path)
    with ZipFile(path) as archive:
        for member in archive.namelist():
            with archive.open(member) as file:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', file.read(4096))
            if corner:
                width = sum((letter - 64) * 26**n for n, letter in enumerate(corner[1][::-1]))
                check_size(path, _CELL_BYTES * width * int(corner[2]), loaded_whole=True)
    with CalamineWorkbook.from_path(path) as workbook:
        for name in workbook.sheet_names:
            if rows := workbook.get_sheet_by_name(name, load_merged_cells=False).to_python(
                skip_empty_area=False, nrows=most
            ):
                yield name, [[str(cell).removesuffix(".0") for cell in row] for row in rows]


def open_source(path: Path) -> Source:
    found = list(sheets(path))
    # A sheet of a few rows beside a long one describes it.
    longest = max((len(rows) for _, rows in found), default=0)
    tables = [(name, rows) for name, rows in found if len(rows) >= min(longest, 50)]
    notes = [
        f"Left out the short sheet {name}." for name, rows in found if len(rows) < min(longest, 50)
    ]
    channels, arrays = [], []
    with TemporaryDirectory(prefix="judder-", ignore_cleanup_errors=True) as folder:
        for number, (name, rows) in enumerate(tables):
            copy = Path(folder, str(number))
            _write(copy, rows)
            source = text.open_source(copy, f"{path}, sheet {name}" if len(found) > 1 else path)
            if not source.channels:
                raise DataError(f"{source.name} holds no signal.")
            recording = source.signal(range(len(source.channels)), None, trim=True).read()
            prefix = f"{name}/" if len(tables) > 1 else ""
            length = recording.samples.shape[1]
            channels += [replace(c, name=prefix + c.name, length=length) for c in source.channels]
            arrays += list(recording.samples)
            notes += recording.notes
    return Source.of_arrays(path, channels, arrays, notes)


def _write(path: Path, rows: Sequence[Sequence[str]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        cells = ([cell.replace("\n", " ") for cell in row] for row in rows)
        csv.writer(file, delimiter="\t").writerows(cells)
