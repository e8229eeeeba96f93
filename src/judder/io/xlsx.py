"""Workbooks. Each sheet goes through the text reader, so the same layouts work."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile, is_zipfile

import numpy as np
from python_calamine import CalamineWorkbook, CellError

from judder.errors import DataError
from judder.io import text
from judder.io.limits import check_size, check_zip
from judder.io.source import Source
from judder.io.strings import is_number

_CELL_BYTES = 32  # what calamine spends on each cell of a sheet's bounding box, used or not


def sheets(path: Path, most: int | None = None) -> Iterator[tuple[str, list[list[str]]]]:
    """The name of each sheet that is not empty, and its first rows as text."""
    if is_zipfile(path):  # an .xls file is not, and its sheets are small
        _check_sheets(path)
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as workbook:
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
            # Otherwise #N/A would come as an empty cell, and a row of them as a blank one.
            if rows := sheet.to_python(skip_empty_area=False, nrows=most, preserve_errors=True):
                yield name, [list(map(_text, row)) for row in rows]


def _check_sheets(path: Path) -> None:
    check_zip(path)
    with ZipFile(path) as archive:
        for member in archive.namelist():
            with archive.open(member) as file:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', file.read(4096))
            if corner:
                width = sum((letter - 64) * 26**n for n, letter in enumerate(corner[1][::-1]))
                check_size(path, _CELL_BYTES * width * int(corner[2]), loaded_whole=True)


def _text(cell: object) -> str:
    if isinstance(cell, CellError):
        return cell.value
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def open_source(path: Path) -> Source:
    found = list(sheets(path))
    # A sheet of few numbers beside one of many describes it.
    counts = [sum(any(map(is_number, row)) for row in rows[:200]) for _, rows in found]
    enough = min(max(counts, default=0), 50)
    tables = [sheet for sheet, count in zip(found, counts, strict=True) if count >= enough]
    others = [name for name, _ in found if name not in dict(tables)]
    notes = [f"Left out the sheet {name}, which holds few numbers." for name in others]
    channels, arrays = [], []
    with TemporaryDirectory(prefix="judder-", ignore_cleanup_errors=True) as folder:
        for number, (name, rows) in enumerate(tables):
            copy = Path(folder, str(number))
            _write(copy, rows)
            source = text.open_source(copy, f"{path}, sheet {name}" if len(found) > 1 else path)
            if not source.channels:
                raise DataError(f"{source.name} holds no signal.")
            samples = np.hstack(list(source.load(range(len(source.channels)))))
            prefix = f"{name}/" if len(tables) > 1 else ""
            length = samples.shape[1]
            channels += [replace(c, name=prefix + c.name, length=length) for c in source.channels]
            arrays += list(samples)
            notes += source.notes
    return Source.of_arrays(path, channels, arrays, notes)


def _write(path: Path, rows: Sequence[Sequence[str]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        cells = ([cell.replace("\n", " ") for cell in row] for row in rows)
        csv.writer(file, delimiter="\t").writerows(cells)
