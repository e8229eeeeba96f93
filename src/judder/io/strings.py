"""Bytes to text, and text to numbers and names, for every reader of text."""

import re
from pathlib import Path

from charset_normalizer import from_bytes

from judder import units
from judder.errors import DataError

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d+|\.)?|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_WIDE = str.maketrans("\uff08\uff09\uff3b\uff3d\xa0", "()[] ")  # as East Asian keyboards type them
_BRACKETED = re.compile(r"(.*)[\[(]([^\[\]()]*)[\])]")


def encoding_of(path: Path) -> str:
    with path.open("rb") as file:
        match = from_bytes(file.read(1 << 14), cp_isolation=_ENCODINGS, threshold=1.0).best()
    if match is None or "\0" in str(match):
        raise DataError(
            f"{path} is not text, and its suffix is not that of a format that Judder reads. "
            "Give it its format's suffix, or export it as CSV, WAV or MAT."
        )
    return "utf_8_sig" if match.encoding in ("ascii", "utf_8") else match.encoding


def is_number(text: str) -> bool:
    """Whether text is a number with a decimal point, a decimal comma or neither."""
    return _NUMBER.fullmatch(text) is not None


def may_be_thousands(text: str) -> bool:
    """Whether the mark in a number could be either decimal or a thousands separator: 12,000."""
    return _GROUPED.fullmatch(text) is not None


def to_number(text: str) -> float:
    return float(text.replace(",", ".").replace("−", "-"))


def name_and_unit(header: str) -> tuple[str, str | None]:
    """``Zeit [s]`` is the name ``Zeit`` and the unit ``s``. ``Sensor (left)`` has no unit."""
    header = header.translate(_WIDE).strip()
    match = _BRACKETED.fullmatch(header)
    if match and (units.is_unit(match[2]) or (header[-1] == "]" and not match[2].isdigit())):
        return match[1].strip(), match[2].strip() or None
    name, _, unit = re.sub(r" in | / ", "\n", header, count=1).partition("\n")
    return (name, unit) if units.is_unit(unit) else (header, None)
