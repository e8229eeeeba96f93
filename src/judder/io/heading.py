"""What lies above the samples in delimited text: the names and units of its columns."""

import re
from collections.abc import Sequence
from itertools import chain, pairwise

from judder import units
from judder.io import axes
from judder.io.cells import Cells, kind
from judder.io.strings import name_and_unit

# Headers that loggers put over columns with no cells below them.
_EXTRAS = {"", "comment", "comments", "note", "notes", "marker", "event", "start", "increment"}
_HEADING_ROWS = 60  # how far above the samples a header may lie


def is_header(row: Cells, kinds: str) -> bool:
    """Whether a row names each column of these kinds. pandas leaves the first name empty."""
    extras = (cell.lower() in _EXTRAS or "=" in cell for cell in row[len(kinds) :])
    if len(row) < len(kinds) or not all(extras):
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
    if len(named) > 1 and all(
        cell.startswith(named[0].partition(": ")[0] + ": ") for cell in named
    ):
        return False  # "Filter: off" for each column
    return counts_columns(row) or all(kind(cell) == "t" or cell == "-" for cell in named)


def counts_columns(row: Cells) -> bool:
    """Whether a row numbers its columns: ``0,1,2``, ``,0,1`` or ``x-axis,1,2``."""
    label = row[0] if len(row) > 1 else "0"
    labelled = label.lower() in ("", "x", "x-axis") or axes.names_time(*name_and_unit(label))
    rest = row[1:] if labelled else row
    starts = (0, 1) if labelled else (0,) if len(row) > 2 else ()
    return any(rest == [str(first + step) for step in range(len(rest))] for first in starts)


def names_and_units(preamble: Sequence[Cells], kinds: str) -> list[tuple[str, str | None]]:
    """From the rows before the samples: a header, and perhaps a row of units under it.

    More rows may follow the units, with a description or a setting for each column.
    """
    rows = [row for row in preamble if re.search(r"[^-=_*\s]", "".join(row))][-_HEADING_ROWS:]
    pairs = [
        (len(rows) - index, _titles(header, row, kinds))
        for index, (above, row) in enumerate(pairwise(rows), 1)
        if _is_units(row, kinds) and is_header(header := _without_settings(above, kinds), kinds)
    ][::-1]
    last = [_titles(rows[-1], [], kinds)] if rows and is_header(rows[-1], kinds) else []
    near = [titles for back, titles in pairs if back <= 2]
    candidates = near + last + [titles for back, titles in pairs if back > 2]
    timed = (titles for titles in candidates if any(axes.names_time(*each) for each in titles))
    return next(chain(timed, candidates), [("", None)] * len(kinds))


def _without_settings(row: Cells, kinds: str) -> Cells:
    """``Spindle CH=2`` is the name ``Spindle``."""
    names = [re.sub(r"(?<=\S)\s+\w+=\S+$", "", cell) for cell in row[: len(kinds)]]
    return names + row[len(kinds) :]


def _titles(header: Cells, unit_row: Cells, kinds: str) -> list[tuple[str, str | None]]:
    header = [cell.lstrip("#%/ ") or cell for cell in header[: len(kinds)]]
    if counts_columns(header):
        header = ["" if cell.isdigit() else cell for cell in header]
    stated = [cell.strip("[]()") for cell in unit_row] + [""] * len(kinds)
    return [
        (name, unit or (None if below in ("", "-") else below))
        for (name, unit), below in zip(map(name_and_unit, header), stated, strict=False)
    ]


def _is_units(row: Cells, kinds: str) -> bool:
    cells = [cell for cell in row[: len(kinds)] if cell]
    known = sum(units.is_unit(cell) or cell[0] + cell[-1] in ("[]", "()") for cell in cells)
    if not known or cells[0].casefold() in ("t", "time") or row[:2] in (["a", "b"], ["A", "B"]):
        return False
    return 2 * known >= len(cells) or units.quantity(cells[0]) == "time"
