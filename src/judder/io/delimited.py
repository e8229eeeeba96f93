"""Working out a delimited text file's layout from its first lines."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import islice

from judder.errors import DataError
from judder.io import axes
from judder.io.cells import (
    NO_SEPARATOR,
    Cells,
    ambiguous_comma,
    comma_is_decimal,
    is_date,
    kind,
    loose_kind,
    split,
)
from judder.io.heading import counts_columns, is_header, names_and_units
from judder.io.layout import HEAD_ROWS, Layout, column_of
from judder.io.limits import check_channels
from judder.io.settings import (
    described,
    lift_settings,
    refuse_other_than_waveforms,
    settings_under_keys,
    stated_rate,
)
from judder.io.strings import is_number, may_be_thousands, name_and_unit

# In order of preference: a comma may also be a decimal mark, and a space part of a date.
_SEPARATORS = "\t;| ,"
_MAY_BE_SAMPLES = re.compile(r"(?!#)\D*\d")
_BODY_LINES = 24
_FEW_ROWS, _MANY_COLUMNS = 30, 32  # a table with both holds a channel in each row


def delimited_layout(name: object, lines: Sequence[str]) -> Layout:
    body = list(islice(filter(_MAY_BE_SAMPLES.match, reversed(lines)), _BODY_LINES))[::-1]
    fits = {each: _fit(body, each) for each in _SEPARATORS}
    fits[" "] *= not fits["\t"]  # between tabs, a space is part of a cell
    separator = max(fits, key=fits.__getitem__)
    if not fits[separator] or (separator == "," and _one_column(name, lines, body)):
        separator = NO_SEPARATOR
    rows = [split(line, separator) for line in body]
    rows = [row for row in rows if any(kind(cell) == "n" for cell in row)]
    if not rows:
        raise DataError(
            f"{name} has no table of numbers in its first lines. A recording has one row for each "
            "sample; a manifest has a column headed 'file'."
        )
    # Ties go to the later rows, which are past any preamble.
    usual = Counter("".join(map(kind, row)) for row in rows[:-6:-1]).most_common(1)[0][0]
    check_channels(name, usual.count("n") - 1)
    table = [split(line, separator) for line in lines]
    beside, beside_end = lift_settings(table, usual)
    skip = _first_samples(table, usual.rstrip("-"))
    if len(table) - skip < _FEW_ROWS and usual.count("n") > _MANY_COLUMNS:
        raise DataError(
            f"{name} has {usual.count('n')} columns and only {len(table) - skip} row(s). "
            "Save one row for each sample and one column for each channel."
        )
    # A column with any numbers in it is a signal, however damaged the last rows are.
    kinds = "".join(
        each
        if each in "ns"
        else _odd_column([row[at] for row in table[skip:] if len(row) == len(usual)])
        for at, each in enumerate(usual)
    ).rstrip("-")
    width = len(kinds)
    notes: list[str] = []
    if skip and _matches(table[skip - 1], kinds) and not counts_columns(table[skip - 1]):
        notes.append(f"Line {skip} ({lines[skip - 1][:40]!r}) is taken as a heading, not samples.")
    data = [row for row in table[skip : skip + HEAD_ROWS] if len(row) >= width]
    columns, rate = [], None
    # A header may name last columns that are empty, as those of unused inputs are.
    heading = [row[:width] if len(row) == len(usual) else row for row in table[:skip]]
    for position, (title, unit) in enumerate(names_and_units(heading, kinds)):
        if kinds[position] in "ns":
            columns.append(column_of(data, position, title, unit, kinds[position] == "s"))
        elif _takes_turns([row[position] for row in data]):
            raise DataError(
                f"{name}: column {title or position + 1} names channels that take turns in the "
                "rows. Save one row for each sample and one column for each channel."
            )
        elif not (beside and kinds[position] == "-") and not _is_dates(data[-1], kinds, position):
            what = "is empty" if kinds[position] == "-" else "holds text"
            notes.append(f"Column {title or position + 1} {what} at the start, so it is left out.")
    quoted = any('"' in line for line in body[len(body) // 2 :])
    padded = separator == " " and any("  " in f" {line.rstrip()}" for line in lines[skip:])
    if skip or beside:
        pairs = ["\t".join(each) for each in beside + settings_under_keys(table[:skip], width)]
        rate = stated_rate([*lines[:skip], *pairs], notes)
        columns = described(columns, rate, table[:skip], beside)
        refuse_other_than_waveforms(name, table[:skip] + beside, columns)
    return Layout(
        separator=separator,
        padded=padded,
        quoted=quoted,
        decimal_comma=_decimal_comma(name, [c for row in rows + data for c in row], separator)
        if separator != "," or quoted
        else False,
        skip=skip,
        width=width,
        fields=len(usual),
        columns=columns,
        sample_rate=rate,
        notes=notes,
        rows=data,
        replacing=table[skip:beside_end],
    )


def _is_dates(row: Cells, kinds: str, position: int) -> bool:
    """Whether a column holds the dates of the times beside it."""
    return "s" in kinds[max(position - 1, 0) : position + 2] and is_date(row[position])


def _odd_column(cells: Sequence[str]) -> str:
    """The kind of a column whose last rows hold no numbers."""
    counts = Counter(map(loose_kind, cells))
    return "n" if counts["n"] > counts["t"] else "t" if counts["t"] else "-"


def _takes_turns(cells: Sequence[str]) -> bool:
    """Whether a few names repeat in turn, perhaps with a value after each: ``Accel: 0.1``."""
    for names in cells, [re.sub(r"[:= ]+[-+.\d]+$", "", cell) for cell in cells]:
        period = len(set(names))
        if 1 < period <= len(names) / 4 and names[period:] == names[:-period]:
            return True
    return False


def _fit(lines: Sequence[str], separator: str) -> float:
    """How much of each line a separator turns into values."""
    rows = [split(line, separator) for line in lines[-8:] if separator in line.strip(" ")]
    cells = ([cell for cell in row if cell] for row in rows if len(row) > 1)
    fit = sum(
        sum(kind(cell) != "t" or is_date(cell) for cell in row) / len(row) for row in cells if row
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
    if not all("," in value for value in values):
        return True
    if (decimal := comma_is_decimal(values)) is not None:
        return decimal
    start = next(index for index, line in enumerate(lines) if is_number(line.strip()))
    header = [line for line in lines[:start] if line.strip()]
    if not header:
        raise ambiguous_comma(name, values[0], start + 1)
    return "," not in header[-1]


def _decimal_comma(name: object, cells: Sequence[str], separator: str) -> bool:
    commas = [cell for cell in cells if "," in cell and is_number(cell)]
    if not commas or not all(map(may_be_thousands, commas)):
        return bool(commas)
    numbers = list(filter(is_number, cells))
    whole = any(re.fullmatch(r"-?\d{3}", number) for number in numbers)
    points = any("." in number for number in numbers)
    if points or whole or separator == ",":
        raise DataError(
            f"{name}: the comma in {commas[0]!r} may be a decimal mark or a thousands separator. "
            "Save the numbers without thousands separators."
        )
    if comma_is_decimal(dict.fromkeys(commas)) is False:
        raise ambiguous_comma(name, commas[0])
    return True


def _is_samples(row: Cells, kinds: Sequence[str]) -> bool:
    return (
        len(row) >= len(kinds)
        and all(kind(cell) == k for cell, k in zip(row, kinds, strict=False) if k in "ns")
        and not any(kind(cell) == "t" for cell in row[len(kinds) :])
    )


def _first_samples(table: Sequence[Cells], kinds: str) -> int:
    """The first row of samples, damaged or not: a bad row must not vanish into the preamble."""
    whole = (index for index, row in enumerate(table) if _is_samples(row, kinds))
    first, second = next(whole), next(whole, None)
    if second and _is_numbering(table[first], table[second : second + 20]):
        return second
    filled = [index for index in range(first) if any(table[index])]
    while filled:
        above = table[filled[-2]] if len(filled) > 1 else []
        if not _is_damaged(table[filled[-1]], kinds, is_header(above, kinds)):
            break
        first = filled.pop()
    return first


def _is_numbering(row: Cells, below: Sequence[Cells]) -> bool:
    """Whether a first row of numbers is pandas' default header.

    ``0`` or ``0,1`` could be samples, but not among floats that are written in full.
    """
    cells = [cell for each in below for cell in each if cell]
    if row in (["0"], ["0", "1"]):
        return sum(len(cell.lstrip("-0.")) > 7 for cell in cells) > len(cells) / 2 > 2
    return counts_columns(row) and not all(map(str.isdigit, cells))


def _matches(row: Cells, kinds: str) -> bool:
    """Whether any cell holds what its column does."""
    return any(k in "ns" and loose_kind(cell) == k for cell, k in zip(row, kinds, strict=False))


def _is_damaged(row: Cells, kinds: str, after_header: bool) -> bool:
    """Whether a row just above the good ones is a bad row of samples, rather than a heading."""
    found = [loose_kind(cell) for cell in row if cell]
    if all(kind(cell) == "-" for cell in row):
        return bool(re.search(r"\w", "".join(row)))  # NaN, but not a rule of dashes
    if counts_columns(row) or not _matches(row, kinds):
        return False
    wide = len(row) >= len(kinds) and len(found) >= len(kinds) - 1
    if found[0] != "t":
        return wide or after_header
    setting = row[0].endswith((":", "=")) or axes.declared_rate(name_and_unit(row[0])[0], 1.0)
    return wide and after_header and not setting
