"""What lies above the samples in delimited text: names, units, and perhaps the rate."""

import re
from collections.abc import Sequence

from judder import units
from judder.io import axes
from judder.io.cells import Cells, kind
from judder.io.strings import is_number, may_be_thousands, name_and_unit, to_number

_SETTING = re.compile(
    r"""\b(?P<key>[a-z][a-z_ ]{0,30}?)\s?(?:[\[(](?P<before>[\w/]+)[\])])?[\s:=,;|"]+
    (?P<value>\d[\d.]*(?:,\d+)?(?:e[-+]?\d+)?)
    (?:[\s,;|"]*(?P<after>[km]?hz|min|(?:[kmµun]|milli|micro)?s(?:/s|ec\w*)?)\b|(?=\s*(?:[,;|"\t]|$)))""",
    re.IGNORECASE | re.VERBOSE,
)
# Headers that loggers put over columns with no cells below them.
_EXTRAS = {"", "comment", "comments", "note", "notes", "marker", "event", "start", "increment"}


def is_header(row: Cells, kinds: str) -> bool:
    """Whether a row names each column of these kinds. pandas leaves the first name empty."""
    if len(row) < len(kinds) or any(cell.lower() not in _EXTRAS for cell in row[len(kinds) :]):
        return False
    names = [cell for cell, each in zip(row, kinds, strict=False) if each != "-"]
    named = [cell for cell in names if cell]
    if len(named) < max(len(names) - 1, min(len(names), 2)):
        return counts_columns(row)
    remarks = sum(cell.endswith(":") or "=" in cell for cell in named)
    if (remarks and len(named) > sum(c.endswith(":") for c in named)) or (
        len(kinds) == 1 and ":" in row[0]
    ):
        return False  # "Operator: unknown"
    return counts_columns(row) or all(kind(cell) == "t" or cell == "-" for cell in named)


def counts_columns(row: Cells) -> bool:
    """Whether a row numbers its columns: ``0,1,2``, ``,0,1`` or ``x-axis,1,2``."""
    label = row[0] if len(row) > 1 else "0"
    labelled = label.lower() in ("", "x", "x-axis") or axes.names_time(*name_and_unit(label))
    rest = row[1:] if labelled else row
    starts = (0, 1) if labelled else (0,) if len(row) > 2 else ()
    return any(rest == [str(first + step) for step in range(len(rest))] for first in starts)


def names_and_units(preamble: Sequence[Cells], kinds: str) -> list[tuple[str, str | None]]:
    """From the last rows before the samples: a header, and a row of units under it."""
    rows = [row for row in preamble if re.search(r"[^-=_*\s]", "".join(row))]
    unit_row = [""] * len(kinds)
    for back in (1, 2):  # a row of descriptions may follow the units
        if len(rows) > back and is_header(rows[-back - 1], kinds) and _is_units(rows[-back], kinds):
            unit_row = [cell.strip("[]()") for cell in rows[-back]] + unit_row
            rows = rows[:-back]
            break
    if not rows or not is_header(rows[-1], kinds):
        return [("", None)] * len(kinds)
    header = [cell.lstrip("#% ") or cell for cell in rows[-1][: len(kinds)]]
    if counts_columns(header):
        header = ["" if cell.isdigit() else cell for cell in header]
    return [
        (name, unit or (None if below in ("", "-") else below))
        for (name, unit), below in zip(map(name_and_unit, header), unit_row, strict=False)
    ]


def _is_units(row: Cells, kinds: str) -> bool:
    cells = [cell for cell in row[: len(kinds)] if cell]
    known = sum(units.is_unit(cell) or cell[0] + cell[-1] in ("[]", "()") for cell in cells)
    if not known or cells[0].casefold() in ("t", "time") or row[:2] in (["a", "b"], ["A", "B"]):
        return False
    return 2 * known >= len(cells) or units.quantity(cells[0]) == "time"


def stated_rate(lines: Sequence[str], notes: list[str]) -> float | None:
    for setting in (found for line in lines for found in _SETTING.finditer(line[:200])):
        value, unit = setting["value"], setting["after"] or setting["before"] or ""
        rate = axes.declared_rate(setting["key"], to_number(value), unit) if is_number(value) else 0
        if rate and rate == to_number(value) and may_be_thousands(value):
            notes.append(f"The rate in the header, {value}, is ambiguous: not used.")
        elif rate:
            return rate
    return None
