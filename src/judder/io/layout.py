"""Where a text file's samples lie, and what its columns are."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from judder.io.cells import Cells, ends_early, is_date, split
from judder.io.printed import Template
from judder.io.strings import is_number, numbers_among
from judder.io.table import Column

HEAD_ROWS = 100  # of samples, that show what a column holds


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
    rows: list[Cells]  # the first rows of samples
    replacing: Sequence[Cells] = ()  # first rows that had settings beside them, without those
    template: Template | None = None  # of printed rows

    def is_cut(self, line: str) -> bool:
        """Whether a last line, which has no line end, stops short of its last sample's end."""
        cells, final = split(line, self.separator), self.columns[-1].position
        if not re.match(r"(?!#).*\w", line):
            return line.strip() in ("-", "+")
        if self.template and len(cells) == 1 and not is_number(cells[0]):
            return True
        if len(cells) != final + 1:
            return len(cells) <= final
        above = [row[final] for row in self.rows[:-1] if len(row) > final]
        return ends_early(cells[final], above)

    def dates_of(self, position: int) -> int:
        """The column that has the dates of a column of stamps: one beside it, or else itself."""
        beside = (at for at in (position - 1, position + 1) if 0 <= at < len(self.rows[-1]))
        return next((at for at in beside if is_date(self.rows[-1][at])), position)


def column_of(
    rows: list[Cells], position: int, name: str, unit: str | None, stamps: bool
) -> Column:
    head = numbers_among([] if stamps else [row[position] for row in rows])
    return Column(position, name, unit, np.array(head), stamps)
