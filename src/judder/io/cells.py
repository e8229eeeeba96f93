"""Splitting a line of delimited text, and what kind of thing a cell holds."""

import csv
import re

from judder.io.strings import is_number

Cells = list[str]

TIME_OF_DAY = r"(\d\d?):(\d\d):(\d\d(?:[.,:]\d+)?)"
_NAMES = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun|day"
_DATE = re.compile(r"\d+[-./](\d+|[a-z]{3})[-./]\d+", re.IGNORECASE)
_STAMP = re.compile(
    rf"(?:[-\d./_ T]|(?:{_NAMES})[a-z]{{0,6}}(?: \d\d?)?,?){{0,24}}{TIME_OF_DAY}"
    r" ?([A-Z]{1,5}|[-+][\d:]+|\d{4})?",
    re.IGNORECASE,
)
# A number as a spreadsheet may dress it: grouped, bracketed, or with a unit.
_DRESSED = re.compile(r"[-+−(]?\d[\d.,'\uff0e\s]{0,30}[-)]?(\s?[a-zA-Zµ°%][\w/^²]{0,3})?")
_NOT_FINITE = re.compile(r"[-+]?(nan|inf|infinity|1\.#\w+)", re.IGNORECASE)
_NO_VALUE = re.compile(r"|na|n/a|null|none|#[\w/]+[!?]?|-+", re.IGNORECASE)


def split(line: str, separator: str) -> Cells:
    if separator == " ":
        line = re.sub(r"^# +", "", line).strip()
        if "  " in line and not re.search(r"\d\s+[-+.\d]|\d[.,]\d", line):
            return re.split(r" {2,}", line)  # aligned names, which may have spaces in them
        # Quoted text, and a bracketed unit after a name, stay in one cell.
        return [cell.strip('"') for cell in re.findall(r'"[^"]*"|\S+(?: [\[(]\S+[\])])?', line)]
    cells = line.split(separator)
    if '"' in line:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def kind(cell: str) -> str:
    """n for a number, s for a time stamp, - for a missing value, t for text."""
    if is_number(cell):
        return "n"
    if _NO_VALUE.fullmatch(cell) or _NOT_FINITE.fullmatch(cell):
        return "-"
    return "s" if ":" in cell and _STAMP.fullmatch(cell) else "t"


def loose_kind(cell: str) -> str:
    """As `kind`, but what was meant as a number is one: it must be refused, never passed over."""
    meant = _NOT_FINITE.fullmatch(cell) or (_DRESSED.fullmatch(cell) and not is_date(cell))
    return "n" if meant else kind(cell)


def is_date(cell: str) -> bool:
    return _DATE.fullmatch(cell) is not None
