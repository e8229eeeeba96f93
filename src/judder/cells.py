"""Reading one named value, whether from a manifest, an option, the plant file or a stream."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from numbers import Real
from typing import Any

from judder import units
from judder.errors import listing
from judder.io.strings import is_number, may_be_thousands, name_and_unit, to_number
from judder.times import read_times

_ALIASES = {
    **dict.fromkeys(["filename", "file_name", "files", "path", "filepath", "file_path"], "file"),
    **dict.fromkeys(["samplerate", "sampling_rate", "sample_rate_hz", "fs"], "sample_rate"),
    "channels": "channel",
    "labels": "label",
    "wear_μm": "wear_um",
    "wear_limit": "wear_limit_um",
}
_QUANTITY = re.compile(r"(.*?[\d.])\s*([a-zμ/]*)")
_NOTHING = {"", "-", "na", "n/a", "#n/a", "nan", "null"}
_FLAGS = dict.fromkeys(["true", "1", "yes", "on"], True)
_FLAGS |= dict.fromkeys(["false", "0", "no", "off"], False)
# A lookup that failed, and the 1.0 that pandas writes for a whole number in a column with gaps.
_NO_NAME = re.compile(r"(?i)^(#n/a|nan)$|(?<=^\d)\.0$|(?<=^\d\d)\.0$")


@dataclass(frozen=True, slots=True)
class Cell:
    """Two are equal if they are the same number, or differ only in case and spaces."""

    text: str = field(compare=False)
    key: float | str
    value: Any = field(default=None, compare=False)  # as its setting's kind, if it is a setting

    @classmethod
    def of(cls, given: object, value: Any = None) -> "Cell":
        text = cell_text(given)
        return cls(text, to_number(text) if is_number(text) else folded(text), value)

    @property
    def number(self) -> float | None:
        return None if isinstance(self.key, str) else self.key

    def __bool__(self) -> bool:
        return bool(self.text)


BLANK = Cell("", "")


@lru_cache(1024)
def column_name(header: str) -> str:
    """One spelling for each column: ``Sample Rate (Hz)`` is ``sample_rate``."""
    name, unit = name_and_unit(header.strip('"'))
    name = re.sub(r"[\s\-]+", "_", name.strip().casefold())
    if name == "wear" and units.quantity(unit) == "displacement":
        return "wear_um"
    return _ALIASES.get(name, name)


def folded(text: str) -> str:
    return " ".join(text.split()).casefold()


def cell_text(value: object) -> str:
    """A value as a cell. A float never gets exactly three decimals, which could be thousands."""
    if isinstance(value, float):
        text = f"{value:.{10 if abs(value) < 1e8 else 15}g}".replace("nan", "")
        return text + "0" * may_be_thousands(text)
    if isinstance(value, list | tuple):
        return ";".join(map(cell_text, value))
    return "" if value is None else str(value).strip()


def read_cell(column: str, given: object, term: Mapping[str, Any], header_unit: str = "") -> Cell:
    """As ``term``, which is what `setting` declared, if anything. Raises ValueError."""
    cell, kind = Cell.of(given), term.get("kind")
    if not cell or not kind or (kind is not str and cell.key in _NOTHING):
        return BLANK if kind else cell
    value: Any
    if kind is float:
        exact = isinstance(given, Real) and not header_unit
        value = float(given) if exact else _quantity(column, cell.text, term, header_unit)  # type: ignore[arg-type]
        if not 0 <= value < 1e12 or (term.get("positive") and not value):
            wanted = "positive number" if term.get("positive") else "number, 0 or more"
            raise ValueError(f"{column} must be a {wanted}: {cell.text!r} is out of range")
        return Cell(cell_text(value), value, value)
    if kind is str:
        name = _NO_NAME.sub("", cell.text)
        return Cell.of(name, name)
    if kind is list:
        value = tuple(each.strip() for each in cell.text.split(";"))
    elif kind is datetime:
        try:
            [value] = read_times([cell.text])
        except ValueError as error:
            if cell.number is None:
                raise ValueError(f"{column} {error}") from None
            value = None  # a duration, such as a tool's minutes of cutting
    elif (value := _FLAGS.get(cell.text.lower())) is None:
        raise ValueError(f"{column} is {cell.text!r}, where true or false is wanted")
    return Cell(cell.text, cell.key, value)


def _quantity(column: str, text: str, term: Mapping[str, Any], header_unit: str) -> float:
    """A number in its column's unit."""
    scales: dict[str, float] = {"": 1} | term.get("units", {})
    match = _QUANTITY.fullmatch(text.casefold())
    digits, unit = (match[1], match[2] or header_unit.casefold()) if match else ("", "")
    digits = re.sub(r"(?<=\d)[\s'\u2019_](?=\d{3})", "", digits)
    if re.fullmatch(r"\d{1,3}(,\d{3})+\.\d+|\d{1,3}(\.\d{3})+,\d+", digits):
        digits = re.sub(r"[.,](?=.*[.,])", "", digits)
    if not is_number(digits):
        raise ValueError(f"{column} is {text!r}, which is not a number")
    if unit not in scales:
        known = listing(filter(None, scales)) or "none"
        raise ValueError(f"{column} is in {unit!r}. The units it may have are: {known}")
    if column in ("sample_rate", "rpm") and scales[unit] == 1 and may_be_thousands(digits):
        raise ValueError(
            f"{column} is {text!r}, which may be {re.sub('[.,]', '', digits)} or "
            f"{to_number(digits):g}. Write it without a thousands separator, and not with exactly "
            "three decimals"
        )
    return float(f"{to_number(digits) * scales[unit]:.12g}")
