"""Putting an asset's recordings in the order of its life."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from judder.data.entry import Entry
from judder.errors import listing
from judder.io.strings import is_number, to_number

log = logging.getLogger(__name__)

_DATE = re.compile(
    r"(\d\d?)([./-])(\d\d?)\2(\d{4}|\d\d)(?:[ ,T]+(\d\d?):(\d\d)(?::([\d.]+))? ?([ap]m)?)?", re.I
)
_GROUPED = re.compile(r"\d{1,3}(,\d{3})*(\.\d+)?")
# Where the numbers in a text do not run from the greatest to the least, or do not rise.
_MISLEADING = re.compile(
    rf"(?<!\d){_DATE.pattern}|\b\d\d?\W+\w*\W*(19|20)\d\d\b|\d ?[ap]m\b|(^|\s)-\d", re.I
)


def lives(entries: Sequence[Entry]) -> list[list[int]]:
    """The indices of each asset's recordings, from first to last.

    An asset with no ``order`` keeps the order of its rows. A recording whose place cannot be told
    is a life of its own, so that nothing later is ever taken for its past.
    """
    by_asset, found = defaultdict(list), []
    for index, entry in enumerate(entries):
        by_asset[entry.asset].append(index)
    for asset, rows in by_asset.items():
        placed = [row for row in rows if entries[row].cells.get("order")] or rows
        texts = [entries[row].cells.get("order", "") for row in placed]
        ranks = _ranks(texts) if asset else []
        if asset and not any(texts) and not any("file" in entries[row].cells for row in rows):
            # Files that were named one by one come in a shell's order, with 10 before 2.
            files = [str(entries[row].recording) for row in rows]
            ranks = (isinstance(entries[rows[0]].recording, Path) and _ranks(files)) or ranks
        if asset and not ranks:
            log.warning(
                f"The order of {asset} is unclear ({listing(texts, 3)}), so each of its recordings "
                "is taken alone. Use numbers, or times such as 2026-03-01T14:30."
            )
        life = [placed[rank] for rank in ranks]
        found += [life] * bool(life) + [[row] for row in sorted(set(rows).difference(life))]
    return found


def in_order(entries: Sequence[Entry]) -> list[int]:
    """Indices with all assets together by ``order``; where that is unclear, life after life."""
    ranks = _ranks([entry.cells.get("order", "") for entry in entries])
    return ranks or [index for life in lives(entries) for index in life]


def _ranks(texts: Sequence[str]) -> list[int]:
    """Indices in order, or none if there is no reading of the texts, or two that disagree."""
    unit = re.split(r"[\d\s]", texts[0])[-1] if texts else ""
    kinds: list[list[Callable[[str], Any]]] = [
        [partial(_number, unit=unit), partial(_thousands, unit=unit)],
        [_iso],
        [partial(_date, day_first=True), partial(_date, day_first=False)],
        [lambda text: _numbered(text, like=texts[0])],
    ]
    for readings in kinds:
        orders = set()
        for read in readings:
            with suppress(ValueError):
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


def _iso(text: str) -> datetime:
    time = datetime.fromisoformat(text)
    return time if time.tzinfo else time.replace(tzinfo=UTC)


def _date(text: str, *, day_first: bool) -> tuple[float, ...]:
    """As a spreadsheet writes it. Only dates with points always have the day first."""
    if not (match := _DATE.fullmatch(text)):
        raise ValueError(text)
    first, mark, second, year, hour, minute, seconds, half = match.groups("")
    day, month = (first, second) if day_first or mark == "." else (second, first)
    if int(month) > 12:
        raise ValueError(text)
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour or 0)
    return int(year), int(month), int(day), hours, int(minute or 0), float(seconds or 0)


def _numbered(text: str, *, like: str) -> list[int]:
    """The numbers in ``cut 12`` or ``2026/3/1 14:30``, if its words are those of another text."""
    words, others = (re.sub(r"[\W\d_]", "", each.casefold()) for each in (text, like))
    if words != others or _MISLEADING.search(text):
        raise ValueError(text)
    return [int(digits) for digits in re.findall(r"\d+", text)]
