"""Splitting a line of delimited text, and what kind of thing a cell holds."""

import csv
import re
from collections.abc import Iterable

from judder.errors import DataError
from judder.io.strings import is_number

Cells = list[str]

NO_SEPARATOR = "\x1f"
TIME_OF_DAY = r"(\d\d?):(\d\d?):(\d\d?)(?:[.,:](\d+))?"
_NAMES = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec|mon|tue|wed|thu|fri|sat|sun|day"
_DATE = re.compile(r"\d+[-./](\d+|[a-z]{3})[-./]\d+", re.IGNORECASE)
_STAMP = re.compile(
    rf"(?:[-\d./_ T]|(?:{_NAMES})[a-z]{{0,6}}(?: \d\d?)?,?){{0,24}}{TIME_OF_DAY}"
    r" ?([A-Z]{1,5}|[-+][\d:]+|\d{4})?",
    re.IGNORECASE,
)
# A number as a spreadsheet may dress it: grouped, bracketed, or with a unit.
_DRESSED = re.compile(r"[-+−(]?\d[\d.,'\uff0e\s]{0,30}[-)]?(\s?[a-zA-Zµ°%][\w/^²]{0,3})?")
_PARTS = re.compile(r"[-+−]?(\d*)[.,]?(\d*)(?:[eE][-+]?(\d*))?")  # of a number, or of its start
_ENOUGH_PAIRS = 90  # so that chance fails once in 10,000 files
_NOT_FINITE = re.compile(r"[-+]?(nan|inf|infinity|1\.#\w+)", re.IGNORECASE)
# A spreadsheet's errors end in ! or ?, except #N/A and its translations. "#time" is a header.
_NO_VALUE = re.compile(r"|na|n/a|null|none|#\S+[!?]|#\w/\w|#nv|##+|-+", re.IGNORECASE)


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
    return list(map(str.strip, cells))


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


def comma_is_decimal(rows: Iterable[str]) -> bool | None:
    """Whether ``12,5`` in these rows is one number or two; None if nothing in them tells."""
    text = "\n".join(rows)
    if not re.search(r"\d,\d", text) or re.search(r"\d\.\d|,[-+]|,\d+,\d|(?<![\d,])0\d+,", text):
        return False
    if re.search(r",0\d|-0,|\d[eE][-+]?\d", text):
        return True
    # A tenth of the fractions would start with 0, in a signal that crosses whole numbers.
    wholes = re.findall(r"(\d+),\d\d", text)
    return False if len(wholes) >= _ENOUGH_PAIRS and len(set(wholes)) > 2 else None


def ambiguous_comma(name: object, row: str, line: int | None = None) -> DataError:
    where = f" on line {line}" if line else ""
    return DataError(
        f"{name}: {row[:60]!r}{where} may be two columns, or one number with a decimal "
        "comma. Add a header row that names each column, or save it with decimal points."
    )


def ends_early(cell: str, above: Cells) -> bool:
    """Whether a number lacks digits that all those above it have: ``-3.2`` under ``-1.2e-04``."""
    if not (parts := _PARTS.fullmatch(cell)):
        return False
    if not is_number(cell):
        return True
    found = (each.groups("") for each in map(_PARTS.fullmatch, above) if each)
    others = [tuple(map(len, each)) for each in found]
    own = list(map(len, parts.groups("")))
    for place in (2, 1, 0):  # the exponent, or else the decimals, or else the whole number
        lengths = {each[place] for each in others}
        if own[place] or lengths != {0}:
            fixed = len(others) > 1 and (len(lengths) == 1 or place == 2)
            return fixed and own[place] < min(lengths)
    return False
