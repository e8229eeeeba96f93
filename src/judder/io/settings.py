"""Settings that an instrument writes above or beside its samples, and what they say of them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise

import numpy as np

from judder import units
from judder.errors import DataError
from judder.io import axes
from judder.io.cells import Cells, kind
from judder.io.strings import is_number, may_be_thousands, to_number
from judder.io.table import Column

_SETTING = re.compile(
    r"""\b(?P<key>[a-z][a-z_ ]{0,30}?)\s?(?:[\[(](?P<before>[\w/]+)[\])])?[\s:=,;|"]+
    (?P<value>\d[\d.]*(?:,\d+)?(?:e[-+]?\d+)?)
    (?:[\s,;|"]*(?P<after>[km]?hz|min|(?:[kmµun]|milli|micro)?s(?:/s|ec\w*)?)\b|(?=\s*(?:[,;|"\t]|$)))""",
    re.IGNORECASE | re.VERBOSE,
)
_Y_UNIT = re.compile(r"((vertical|y|y.axis|signal|channel).?)?units?", re.IGNORECASE)
_X_UNIT = re.compile(r"(horizontal|x|x.axis).?units?", re.IGNORECASE)
_SOURCE = re.compile(r"source|channel", re.IGNORECASE)
_DECIBELS = re.compile(r"(?<!\d)(?<!\d )\bdB\w{0,2}\b(?!/|.*\d)")  # a scale, and not "gain 20 dB"
_INTERLEAVED = re.compile(r"alternate (lines|rows)|\binterleaved\b", re.IGNORECASE)


def lift_settings(table: list[Cells], kinds: str) -> tuple[list[Cells], int]:
    """Take out of the table a block of settings that lies beside its first rows, as on many scopes.

    ``kinds`` are those of the last rows, where the block's columns are empty. Returns each setting
    as its key and values, and how many rows reach down to the last of them.
    """
    width = len(kinds.rstrip("-"))
    holes = [position for position in range(width) if kinds[position] == "-"]
    if not holes and max(map(len, table)) <= width:
        return [], 0
    found: dict[int, list[list[int]]] = {}
    for index, row in enumerate(table):
        if len(row) >= width and (any(row[width:]) or any(row[position] for position in holes)):
            runs = groupby(range(len(row)), lambda position: position in holes or position >= width)
            filled = ([at for at in run if row[at]] for aside, run in runs if aside)
            found[index] = [run for run in filled if run and kind(row[run[0]]) == "t"]
    beside = [
        index
        for index, runs in found.items()
        if runs
        and all(kind(c) == k for c, k in zip(table[index], kinds, strict=False) if k in "ns")
    ]
    # Unlike a column of remarks, settings have keys that differ, and values.
    keys = {table[index][run[0]] for index in beside for run in found[index] if run[1:]}
    if len(keys) < max(2, len(beside) / 2):
        return [], 0
    settings = []
    for index in sorted({beside[0] - 1, *beside} & found.keys()):  # a header may have one too
        row = table[index]
        settings += [[row[at] for at in run] for run in found[index]]
        lifted = {at for run in found[index] for at in run}
        row[:] = ["" if at in lifted else cell for at, cell in enumerate(row)]
        row[len(kinds) :] = filter(None, row[len(kinds) :])
    return settings, beside[-1] + 1


def settings_under_keys(preamble: Sequence[Cells], width: int) -> list[Cells]:
    """Those that a header names past the columns of samples, with their values in the next row."""
    return [
        ["x increment" if key.casefold() == "increment" else key, value]
        for keys, values in pairwise(preamble)
        for key, value in zip(keys[width:], values[width:], strict=False)
        if is_number(value)
    ]


def stated_rate(lines: Sequence[str], notes: list[str]) -> float | None:
    for setting in (
        found for line in lines for found in _SETTING.finditer(line[:200].replace("\xa0", " "))
    ):
        value, unit = setting["value"], setting["after"] or setting["before"] or ""
        rate = axes.declared_rate(setting["key"], to_number(value), unit) if is_number(value) else 0
        if rate and rate == to_number(value) and may_be_thousands(value):
            notes.append(f"The rate in the header, {value}, is ambiguous: not used.")
        elif rate:
            return rate
    return None


def described(
    columns: list[Column], rate: float | None, above: Sequence[Cells], beside: Sequence[Cells]
) -> list[Column]:
    """Columns with what their header left out: which is time, and the others' units and names."""
    columns = [
        replace(each, name="time", unit="s") if not each.name and _steps_at(each, rate) else each
        for each in columns
    ]
    signals = _signals(columns)
    stated, names = _values([*above, *beside], _Y_UNIT), _values(beside, _SOURCE)
    known = all(units.is_unit(each) and units.quantity(each) != "time" for each in stated)
    known = known and not any(map(_is_counts, signals))  # the unit is that of their scale
    # A setting counts only if it has one value for each signal.
    unit_of = (
        dict(zip(signals, stated, strict=True)) if known and len(stated) == len(signals) else {}
    )
    name_of = dict(zip(signals, names, strict=True)) if len(names) == len(signals) else {}
    return [
        replace(each, name=each.name or name_of.get(each, ""), unit=each.unit or unit_of.get(each))
        for each in columns
    ]


def refuse_other_than_waveforms(
    name: object, settings: Sequence[Cells], columns: Sequence[Column]
) -> None:
    if "frequency" in map(units.quantity, _values(settings, _X_UNIT)):
        raise axes.not_a_waveform(name)
    text = "\n".join(" ".join(row)[:200] for row in settings)
    signals = _signals(columns)
    if _DECIBELS.search(text) and not any(each.unit or _is_counts(each) for each in signals):
        lowest = [each.head.min(initial=np.inf) for each in signals]
        highest = [each.head.max(initial=-np.inf) for each in signals]
        if all(low >= 0 or high <= 0 for low, high in zip(lowest, highest, strict=True)):
            raise axes.not_a_waveform(name, "levels in decibels (dB), by its heading")
    if len(signals) == 1 and _INTERLEAVED.search(text):
        raise DataError(
            f"{name}: by its heading, channels take turns in the rows. Save one row for each "
            "sample and one column for each channel."
        )


def _signals(columns: Sequence[Column]) -> list[Column]:
    return [each for each in columns if not (each.stamps or axes.names_time(each.name, each.unit))]


def _is_counts(column: Column) -> bool:
    return bool((column.head == column.head.round()).all())


def _steps_at(column: Column, rate: float | None) -> bool:
    if not rate or column.stamps or not axes.rises(column.head):
        return False
    return bool(abs(np.diff(column.head).mean() * rate - 1) < 0.01)


def _values(settings: Sequence[Cells], key: re.Pattern[str]) -> list[str]:
    rows = ([*re.split("[:=]", row[0], maxsplit=1), *row[1:]] for row in settings if row)
    chosen = (row[1:] for row in rows if key.fullmatch(row[0].strip("#% ")))
    return [cell.strip() for cells in chosen for cell in cells if cell.strip()]
