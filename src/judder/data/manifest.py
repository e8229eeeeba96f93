"""Reading the manifest: a table with one row for each recording."""

import csv
import io
import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from judder import units
from judder.cells import cell_text, column_name
from judder.data.entry import Entry
from judder.errors import DataError
from judder.io import explaining, format_of
from judder.io.limits import MAX_LINE
from judder.io.strings import encoding_of, is_number, name_and_unit
from judder.metadata import FLUTE, Metadata, read_rows

log = logging.getLogger(__name__)

MAX_BYTES = 256 << 20

_SEPARATORS = ",;\t|"
_TITLE_LINES = 30
_TELLING = {*Metadata.terms(), "order"} - {"time", "scale"}  # which a table of samples may have
# Headers that stand in for a column which a manifest lacks, and keep their own name too.
_STAND_INS = {
    "asset": re.compile(r"(asset|bearing|tool|cutter)_(id|no\.?|number|#)|asset_name|tool|cutter"),
    "rpm": re.compile(r"(shaft_)?speed_rpm|(shaft|nominal)_rpm"),
    "order": re.compile(r"cut(_(no\.?|number|#))?"),
}
_FILE_NAME = re.compile(r"\.[A-Za-z]\w{0,7}$|[^\W\d][/\\]")
_TOTAL = re.compile(
    r"(.*\s)?((sub-?)?tota(ls?|le|al)|(zwischen|gesamt)?(summe|ergebnis)|gesamt|sum|somme|suma"
    r"|count|average|mean|合计|总计|合計|итого)([\s:(]|$)",
    re.IGNORECASE,
)
_FORMULA = re.compile(r"[=+\-@\t\r]")

Row = tuple[int, list[str]]  # its line, and its cells


@dataclass(frozen=True)
class Manifest:
    path: Path
    entries: list[Entry]
    columns: list[str]  # one for each cell of its header
    units: dict[str, str]  # by column
    stand_ins: dict[str, str]  # for a column that it lacks, the one that stands in
    header_line: int
    separator: str  # empty for a workbook


def is_manifest(path: Path) -> bool:
    """Whether a table has a column of file names. A DAQ's preamble may say "File" too."""
    if path.stem.lower() == "manifest":
        return True
    try:
        with explaining(path):
            found = _table(path, head_only=True) if _may_be_manifest(path) else None
    except DataError:
        return False  # reading it as a recording will give the cause
    if found is None:
        return False
    ((_, header), *rows), _ = found
    columns = [column_name(cell) for cell in header]
    position = columns.index("file")
    names = [cells[position] for _, cells in rows[-10:] if position < len(cells)]
    worded = [name for name in names if not re.fullmatch(r"[-+\d.,eE\s;:TZ/]*", name)]
    if 2 * len(worded) >= len(names) and any(c in _TELLING or FLUTE.fullmatch(c) for c in columns):
        return bool(names) or not rows
    if len(names) > 5 and len(set(names)) == 1:
        return False  # samples, each with the name of the file that it came from
    exist = any(name and (path.parent / name[:200]).is_file() for name in names)
    return exist or not rows or 2 * len(list(filter(_FILE_NAME.search, worded))) > len(names)


def _may_be_manifest(path: Path) -> bool:
    """A first look, quick enough for every file of a folder."""
    if not path.is_file() or (kind := format_of(path)) not in ("text", "xlsx"):
        return False
    with path.open("rb") as file:
        start = file.read(1 << 13).replace(b"\0", b"").lower()
    return kind == "xlsx" or b"file" in start or b"path" in start


def read_manifest(path: Path) -> Manifest:
    if path.stat().st_size > MAX_BYTES:
        raise DataError(f"{path} is larger than the limit for a manifest, {MAX_BYTES >> 20} MiB.")
    with explaining(path):
        found = _table(path, head_only=False)
    if found is None:
        raise DataError(f"{path} is not a manifest: it has no column headed 'file'.")
    ((header_line, header), *rows), separator = found
    columns = [column_name(cell) for cell in header]
    for column in filter(None, columns):
        if columns.count(column) > 1:
            raise DataError(f"{path} has two columns named {column}. Rename or delete one.")
    header_units = {
        c: name_and_unit(cell)[1] or "" for c, cell in zip(columns, header, strict=True)
    }
    filled = {c for _, row in rows for c, cell in zip(columns, row, strict=False) if cell}
    stand_ins = _stand_ins(path, header_units, filled)
    listed: list[tuple[str, dict[str, str]]] = []
    for line, row in rows:
        where = f"{path}, line {line}"
        if row == header[: len(row)] or row[0].startswith("# "):
            continue
        if any(row[len(columns) :]):
            raise DataError(
                f"{where} has {len(row)} cells under {len(columns)} headers. "
                "Put quotes round any cell that holds the separator."
            )
        cells = {
            c: _unescaped(cell)
            for c, cell in zip(columns, row + [""] * len(columns), strict=False)
            if c
        }
        if not cells["file"] and not listed and all(map(units.is_unit, filter(None, row))):
            header_units |= {column: unit for column, unit in cells.items() if unit.strip("-")}
            continue
        if total := _total(path, cells["file"], row):
            log.warning(f"{where} is a row of totals ({total}), so it is left out.")
            continue
        if not cells["file"]:
            raise DataError(f"{where} names no file. Fill it in, or delete the row.")
        if any(_swallows_rows(cell, len(columns)) for cell in row):
            raise DataError(
                f"{where}: a quote opened above swallows other rows. Close or delete it."
            )
        listed.append((where, cells | {name: cells[column] for name, column in stand_ins.items()}))
    if not listed:
        raise DataError(f"{path} lists no recordings.")
    entries = [
        Entry(path.parent / each["file"].text.replace("\\", "/"), each)
        for each in read_rows(str(path), listed, header_units)
    ]
    return Manifest(path, entries, columns, header_units, stand_ins, header_line, separator)


def _stand_ins(path: Path, header_units: Mapping[str, str], filled: set[str]) -> dict[str, str]:
    spelled = {c: f"{c}_rpm" if unit.lower() == "rpm" else c for c, unit in header_units.items()}
    found = {}
    for wanted, pattern in _STAND_INS.items():
        fitting = [column for column, name in spelled.items() if pattern.fullmatch(name)]
        blank = wanted not in filled and filled.intersection(fitting)  # as in a draft
        if len(fitting) == 1 and (wanted not in header_units or blank):
            found[wanted] = fitting[0]
            log.warning(f"{path} gives no {wanted}, so {fitting[0]} stands in for it.")
    return found


def _total(path: Path, file: str, row: list[str]) -> str | None:
    """The words that head a spreadsheet's row of sums, where it names no file."""
    words = next(filter(_TOTAL.match, [file, next(filter(None, row))]), None)
    named = _FILE_NAME.search(file) and not re.search(r"[:(]", file)
    return words if words and not named and not (path.parent / file[:200]).is_file() else None


def _swallows_rows(cell: str, columns: int) -> bool:
    return any(
        line.count(each) >= columns - 1 > 0 for line in cell.split("\n")[1:] for each in _SEPARATORS
    )


def escaped(value: object) -> str:
    """Text that a spreadsheet would run as a formula gets its quoting apostrophe."""
    text = cell_text(value)
    return f"'{text}" if _FORMULA.match(text) and not is_number(text) else text


def _unescaped(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell[1:]) else cell


def _table(path: Path, *, head_only: bool) -> tuple[list[Row], str] | None:
    """The rows that are not blank, from the header on, and their separator; None with no header."""
    candidates: Iterable[Iterable[Row]]
    most, separator = MAX_LINE if head_only else -1, ""
    if format_of(path) == "xlsx":
        from judder.io.xlsx import sheets

        candidates = (enumerate(rows, 1) for _, rows in sheets(path, 200 if head_only else None))
    else:
        with path.open(encoding=encoding_of(path, most), errors="replace", newline=None) as file:
            text = file.read(most)
        if not re.search("file|path", text[:MAX_LINE], re.IGNORECASE):
            return None
        first_lines = text[:MAX_LINE].splitlines()[:_TITLE_LINES]
        header = next((line for line in first_lines if _may_be_header(line)), "")
        separator = max(_SEPARATORS, key=header.count)
        candidates = [_csv_rows(text, separator)]
    for candidate in candidates:
        stripped = ((line, [cell.strip() for cell in cells]) for line, cells in candidate)
        rows = (row for row in stripped if any(row[1]))
        for row in islice(rows, _TITLE_LINES):
            if "file" in map(column_name, row[1]):
                return [row, *rows], separator
    return None


def _may_be_header(line: str) -> bool:
    return any(column_name(cell.strip()) == "file" for cell in re.split(f"[{_SEPARATORS}]", line))


def _csv_rows(text: str, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    return ((reader.line_num, cells) for cells in reader)
