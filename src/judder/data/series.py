"""Putting an asset's recordings in the order of its life."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from judder.cells import BLANK, Cell
from judder.data.entry import Entry
from judder.errors import listing
from judder.io.strings import is_number, to_number
from judder.times import NUMERIC_DATE, instant, read_time

log = logging.getLogger(__name__)

_GROUPED = re.compile(r"\d{1,3}(,\d{3})*(\.\d+)?")
# Where the numbers in a text do not run from the greatest to the least, or do not rise.
_MISLEADING = re.compile(
    rf"(?<!\d){NUMERIC_DATE.pattern}|\b\d\d?\W+\w*\W*(19|20)\d\d\b|\d ?[ap]m\b|(^|\s)-\d", re.I
)


def lives(entries: Sequence[Entry]) -> list[list[int]]:
    """The indices of each asset's recordings, from first to last.

    They go by ``order``, or else by ``time``, or else as the rows do. A recording whose place
    cannot be told is a life of its own, so that nothing later is ever taken for its past.
    """
    by_asset, found = defaultdict(list), []
    for index, entry in enumerate(entries):
        by_asset[entry.asset].append(index)
    for asset, rows in by_asset.items():
        places = {row: place for row in rows if (place := entries[row].metadata["order"])}
        places = places or {row: place for row in rows if (place := _dated(entries[row]))}
        placed, ranks = list(places) or rows, list(range(len(rows))) if asset else []
        if asset and places and not (ranks := _ranks_of(list(places.values()))):
            texts = listing((each.text for each in places.values()), 3)
            log.warning(
                f"The order of {asset} is unclear ({texts}), so each of its recordings is taken "
                "alone. Use numbers, or times such as 2026-03-01T14:30."
            )
        elif asset and not places and not any(entries[row].metadata["file"] for row in rows):
            # Files that were named one by one come in a shell's order, with 10 before 2.
            files = [str(entries[row].recording) for row in rows]
            ranks = (isinstance(entries[rows[0]].recording, Path) and _ranks(files)) or ranks
        life = [placed[rank] for rank in ranks]
        found += [life] * bool(life) + [[row] for row in sorted(set(rows).difference(life))]
    return found


def in_order(entries: Sequence[Entry]) -> list[int]:
    """Indices with all assets together in order; where that is unclear, life after life."""
    ranks = _ranks_of([place_of(entry) for entry in entries])
    return ranks or [index for life in lives(entries) for index in life]


def place_of(entry: Entry) -> Cell:
    return entry.metadata["order"] or _dated(entry)


def _dated(entry: Entry) -> Cell:
    """Dates whose day and month cannot be told apart may still have a clear order."""
    cell = entry.metadata["time"]
    return cell if cell.value or NUMERIC_DATE.match(cell.text) else BLANK


def _ranks_of(places: Sequence[Cell]) -> list[int]:
    if all(each.value for each in places):
        return sorted(range(len(places)), key=lambda index: instant(places[index].value))
    return _ranks([each.text for each in places])


def _ranks(texts: Sequence[str]) -> list[int]:
    """Indices in order, or none if there is no reading of the texts, or two that disagree."""
    unit = re.split(r"[\d\s]", texts[0])[-1] if texts else ""
    kinds: list[list[Callable[[str], Any]]] = [
        [partial(_number, unit=unit), partial(_thousands, unit=unit)],
        [partial(_time, day_first=True), partial(_time, day_first=False)],
        [lambda text: _numbered(text, like=texts[0])],
    ]
    for readings in kinds:
        orders = set()
        for read in readings:
            with suppress(ValueError, OverflowError):
                keys = list(map(read, texts))
                orders.add(tuple(sorted(range(len(keys)), key=keys.__getitem__)))
        if orders:
            return list(orders.pop()) if len(orders) == 1 else []
    return []


def _number(text: str, *, unit: str) -> float:
    if not is_number(bare := text.removesuffix(unit).strip()):
        raise ValueError(text)
    return to_number(bare)


def _thousands(text: str, *, unit: str) -> float:
    if not _GROUPED.fullmatch(bare := text.removesuffix(unit).strip()):
        raise ValueError(text)
    return float(bare.replace(",", ""))


def _time(text: str, *, day_first: bool) -> object:
    return instant(read_time(text, day_first=day_first))


def _numbered(text: str, *, like: str) -> list[int]:
    """The numbers in ``cut 12`` or ``2026/3/1 14:30``, if its words are those of another text."""
    words, others = (re.sub(r"[\W\d_]", "", each.casefold()) for each in (text, like))
    if words != others or _MISLEADING.search(text):
        raise ValueError(text)
    return [int(digits) for digits in re.findall(r"\d+", text)]
