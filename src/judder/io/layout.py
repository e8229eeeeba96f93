"""Working out a delimited text file's layout from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

import numpy as np

from judder import units
from judder.errors import DataError
from judder.io.clock import declared_rate, seconds_per_tick
from judder.io.limits import check_channels
from judder.io.strings import is_number, may_be_thousands, name_and_unit, to_number
from judder.io.table import Column

TIME_OF_DAY = r"(\d\d?):(\d\d):(\d\d(?:[.,]\d+)?)"
_DATE = re.compile(r"\d+[-./ ](\d+|[A-Z][a-z]+)[-./ ]\d+|[A-Z][a-z]{2,8} \d\d?, \d{4}")
_STAMP = re.compile(rf"(({_DATE.pattern})[T ]+)?{TIME_OF_DAY} ?(Z|UTC|[AP]M|[-+][\d:]+)?")
# A number as a spreadsheet may dress it: grouped, bracketed, or with a unit.
_DRESSED = re.compile(r"[-+−(]?\d[\d.,'\s]*[-)]?(\s?[a-zA-Zµ°%][\w/^²]{0,3})?")
_MISSING = re.compile(r"|[-+]?(nan|inf|infinity|1\.#\w+)|na|n/a|null|none|#[\w/]+[!?]?|-+", re.I)
_SETTING = re.compile(
    r"""(?P<key>[a-z][a-z_ ]*?)\s*(?:[\[(](?P<before>\w+)[\])])?[\s:=,;|"]+
    (?P<value>\d[\d.]*(?:,\d+)?(?:e[-+]?\d+)?)[\s,;|"]*(?P<after>k?hz|k?s/s|[mµu]?s)?[\s,;|"]*$""",
    re.IGNORECASE | re.VERBOSE,
)
# In order of preference: a comma may also be a decimal mark, and a space part of a date.
_SEPARATORS = "\t;| ,"
_NO_SEPARATOR = "\x1f"
_BODY_LINES = 24

Cells = list[str]


@dataclass(frozen=True)
class Layout:
    separator: str
    padded: bool  # columns are aligned with runs of spaces
    quoted: bool
    decimal_comma: bool
    skip: int  # lines before the first samples
    width: int  # cells in a row, without those that trailing separators make
    fields: int  # the same, with them
    columns: list[Column]  # those that hold numbers or time stamps
    sample_rate: float | None
    notes: list[str]


def sniff(name: object, lines: Sequence[str]) -> Layout:
    """Find the layout. The last lines show what a row of samples looks like."""
    body = [line for line in lines if re.search(r"\d", line) and line[0] != "#"][-_BODY_LINES:]
    separator = max(_SEPARATORS, key=lambda each: _fit(body, each))
    if not _fit(body, separator) or (separator == "," and _one_column(name, lines, body)):
        separator = _NO_SEPARATOR
    rows = [_split(line, separator) for line in body]
    rows = [row for row in rows if any(_kind(cell) == "n" for cell in row)]
    if not rows:
        _no_numbers(name)
    # Ties go to the later rows, which are past any preamble.
    usual = Counter("".join(map(_kind, row)) for row in rows[:-6:-1]).most_common(1)[0][0]
    check_channels(name, usual.count("n") - 1)
    table = [_split(line, separator) for line in lines]
    skip = _first_samples(table, usual.rstrip("-"))
    # A column with any numbers in it is a signal, however damaged the last rows are.
    columns_of = zip(*(row for row in table[skip:] if len(row) == len(usual)), strict=True)
    kinds = "".join(
        kind if kind in "ns" else _odd_column(cells)
        for kind, cells in zip(usual, columns_of, strict=True)
    ).rstrip("-")
    width = len(kinds)
    notes: list[str] = []
    names, column_units = _header(table[:skip], width)
    data = [row for row in table[skip : skip + 100] if _is_samples(row, kinds)]
    if skip and _matches(table[skip - 1], kinds) and not _counts(table[skip - 1]):
        notes.append(f"Line {skip} ({lines[skip - 1][:40]!r}) is taken as a heading, not samples.")
    columns = []
    for position, kind in enumerate(kinds):
        if kind in "ns":
            head = np.array([to_number(row[position]) for row in data if kind == "n"])
            unit = column_units[position]
            columns.append(Column(position, names[position], unit, head, stamps=kind == "s"))
        else:
            what = "is empty" if kind == "-" else "holds text"
            notes.append(f"Column {names[position] or position + 1} {what}, so it is left out.")
    numbers = [cell for row in rows + data for cell in row if is_number(cell)]
    padded = separator == " " and any("  " in f" {line.rstrip()}" for line in lines[skip:])
    return Layout(
        separator,
        padded,
        any('"' in line for line in body[len(body) // 2 :]),
        _decimal_comma(name, numbers),
        skip,
        width,
        len(usual),
        columns,
        _preamble_rate(lines[:skip], notes),
        notes,
    )


def _no_numbers(name: object) -> NoReturn:
    raise DataError(
        f"{name} has no table of numbers in its first lines. A recording has one row for each "
        "sample; a manifest has a column headed 'file'."
    )


def _split(line: str, separator: str) -> Cells:
    if separator == " ":
        # Quoted text, and a bracketed unit after a name, stay in one cell.
        cells = re.findall(r'"[^"]*"|\S+(?: [\[(]\S+[\])])?', re.sub(r"^# +", "", line))
        return [cell.strip('"') for cell in cells]
    cells = line.split(separator)
    if '"' in line:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _kind(cell: str) -> str:
    """n for a number, s for a time stamp, - for a missing value, t for text."""
    if is_number(cell):
        return "n"
    return "-" if _MISSING.fullmatch(cell) else "s" if _STAMP.fullmatch(cell) else "t"


def _loose_kind(cell: str) -> str:
    """As `_kind`, but what was meant as a number is one: it must be refused, never passed over."""
    return "n" if _DRESSED.fullmatch(cell) and not _DATE.fullmatch(cell) else _kind(cell)


def _odd_column(cells: Sequence[str]) -> str:
    """The kind of a column whose last rows hold no numbers."""
    counts = Counter(map(_loose_kind, cells))
    return "n" if counts["n"] > counts["t"] else "t" if counts["t"] else "-"


def _fit(lines: Sequence[str], separator: str) -> float:
    """How much of each line a separator turns into values."""
    rows = [_split(line, separator) for line in lines[-8:] if separator in line.strip(" ")]
    cells = ([cell for cell in row if cell] for row in rows if len(row) > 1)
    fit = sum(
        sum(_kind(cell) != "t" or bool(_DATE.fullmatch(cell)) for cell in row) / len(row)
        for row in cells
        if row
    )
    # One stray separator, in a damaged row or a title, does not make columns.
    return fit if 2 * len(rows) >= len(lines[-8:]) else 0.0


def _one_column(name: object, lines: Sequence[str], body: Sequence[str]) -> bool:
    """Whether ``12,5`` is one number with a decimal comma, rather than two whole numbers."""
    values = [line.strip() for line in lines if is_number(line.strip())]
    if not all(is_number(line.strip()) for line in body[-2:]) or "." in "".join(values):
        return False
    if any(re.search(r",-|,.*,", line) for line in body[len(body) // 2 :]):
        return False
    if any(re.search(r",0\d|^-0,|[eE]|^[^,]*$", value) for value in values):
        return True
    start = next(index for index, line in enumerate(lines) if is_number(line.strip()))
    header = [line for line in lines[:start] if line.strip()]
    if not header:
        raise DataError(
            f"{name}: {values[0]!r} on line {start + 1} may be two columns, or one number with a "
            "decimal comma. Add a header row that names each column."
        )
    return "," not in header[-1]


def _decimal_comma(name: object, numbers: Sequence[str]) -> bool:
    commas = [number for number in numbers if "," in number]
    whole = any(re.fullmatch(r"-?\d{3}", number) for number in numbers)
    points = any("." in number for number in numbers)
    if commas and (points or whole) and all(map(may_be_thousands, commas)):
        raise DataError(
            f"{name}: the comma in {commas[0]!r} may be a decimal mark or a thousands separator. "
            "Save the numbers without thousands separators."
        )
    return bool(commas)


def _is_samples(row: Cells, kinds: Sequence[str]) -> bool:
    return (
        len(row) >= len(kinds)
        and all(_kind(cell) == kind for cell, kind in zip(row, kinds, strict=False) if kind in "ns")
        and not any(_kind(cell) == "t" for cell in row[len(kinds) :])
    )


def _is_header(row: Cells, width: int) -> bool:
    """Whether a row names each column. pandas leaves the first empty, and counts from 0."""
    named = [cell for cell in row[:width] if cell]
    if len(row) < width or not named or (width > 1 and len(named) < max(2, width - 1)):
        return _counts(row) and len(row) == width
    if any(row[width:]) and (width == 1 or _kind(row[0]) != "t"):
        return False
    if 0 < sum(cell.endswith(":") for cell in named) < len(named):
        return False  # "Operator: unknown"
    return _counts(row) or all(_kind(cell) == "t" or cell == "-" for cell in named)


def _counts(row: Cells) -> bool:
    """Whether a row numbers its columns: ``0,1,2``, ``,0,1`` or ``time,1,2``."""
    labelled = len(row) > 1 and (not row[0] or seconds_per_tick(*name_and_unit(row[0])))
    rest = row[1:] if labelled else row
    starts = (0, 1) if labelled else (0,) if len(row) > 2 else ()
    return any(rest == [str(first + step) for step in range(len(rest))] for first in starts)


def _first_samples(table: Sequence[Cells], kinds: str) -> int:
    """The first row of samples, damaged or not: a bad row must not vanish into the preamble."""
    whole = (index for index, row in enumerate(table) if _is_samples(row, kinds))
    first, second = next(whole), next(whole, None)
    if second and _counts(table[first]) and not all(map(str.isdigit, table[second])):
        return second
    filled = [index for index in range(first) if any(table[index])]
    while filled:
        above = table[filled[-2]] if len(filled) > 1 else []
        if not _is_damaged(table[filled[-1]], kinds, _is_header(above, len(kinds))):
            break
        first = filled.pop()
    return first


def _matches(row: Cells, kinds: str) -> bool:
    """Whether any cell holds what its column does."""
    return any(k in "ns" and _loose_kind(cell) == k for cell, k in zip(row, kinds, strict=False))


def _is_damaged(row: Cells, kinds: str, after_header: bool) -> bool:
    """Whether a row just above the good ones is a bad row of samples, rather than a heading."""
    found = [_loose_kind(cell) for cell in row if cell]
    if set(found) == {"-"}:
        return bool(re.search(r"\w", "".join(row)))  # NaN, but not a rule of dashes
    if _counts(row) or not _matches(row, kinds):
        return False
    wide = len(row) >= len(kinds) and len(found) >= len(kinds) - 1
    if found[0] != "t":
        return wide or after_header
    setting = row[0].endswith((":", "=")) or declared_rate(name_and_unit(row[0])[0], 1.0)
    return wide and after_header and not setting


def _header(preamble: Sequence[Cells], width: int) -> tuple[Cells, list[str | None]]:
    """Names and units, from the last one or two rows before the samples."""
    rows = [row for row in preamble if re.search(r"[^-=_*\s]", "".join(row))]
    unit_row = [""] * width
    if len(rows) > 1 and _is_header(rows[-2], width) and _is_unit_row(rows[-1]):
        unit_row = [cell.strip("[]()") for cell in rows.pop()] + unit_row
    if not rows or not _is_header(rows[-1], width) or (width == 1 and _is_remark(rows[-1][0])):
        return [""] * width, [None] * width
    header = [cell.lstrip("#% ") or cell for cell in rows[-1][:width]]
    if _counts(header):
        header = ["" if cell.isdigit() else cell for cell in header]
    parts = [name_and_unit(cell) for cell in header]
    return [name for name, _ in parts], [
        unit or (below if below not in ("", "-") else None)
        for (_, unit), below in zip(parts, unit_row, strict=False)
    ]


def _is_remark(cell: str) -> bool:
    return bool(re.search(r"[:=]", cell))


def _is_unit_row(row: Cells) -> bool:
    cells = [cell for cell in row if cell]
    known = sum(units.is_unit(cell) or cell[0] + cell[-1] in ("[]", "()") for cell in cells)
    return 2 * known >= len(cells) and cells[0].casefold() not in ("t", "time")


def _preamble_rate(lines: Sequence[str], notes: list[str]) -> float | None:
    for line in lines:
        setting = _SETTING.search(line[:200])
        if not setting or not is_number(setting["value"]):
            continue
        unit = (setting["after"] or setting["before"] or "").lower()
        scale = 1e3 if unit.startswith("k") else units.factor(unit, "s") or 1.0
        rate = declared_rate(setting["key"], to_number(setting["value"]) * scale)
        if rate and scale == 1 and may_be_thousands(setting["value"]):
            notes.append(f"The rate in the header, {setting['value']}, is ambiguous: not used.")
        elif rate:
            return rate
    return None
