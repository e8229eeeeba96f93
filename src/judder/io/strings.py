"""Bytes to text, and text to numbers and names, for every reader of text."""

import re
from collections.abc import Iterable
from pathlib import Path

from charset_normalizer import from_bytes

from judder import units
from judder.errors import DataError

_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_HALF_CHARACTER = bytes(range(128, 256))  # where the first bytes of a file may end
_NUMBER = re.compile(r"[-+−]?(?:\d+(?:[.,]\d+|\.)?|[.,]\d+)(?:[eE][-+]?\d+)?", re.ASCII)
_NUMBER_LINE = re.compile(f"^{_NUMBER.pattern}$", re.ASCII | re.MULTILINE)
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_WIDE = str.maketrans("\uff08\uff09\uff3b\uff3d\xa0", "()[] ")  # as East Asian keyboards type them
_BRACKETED = re.compile(r"(.*)[\[(]([^\[\]()]*)[\])]")


def encoding_in(data: bytes) -> str | None:
    """The encoding of text that starts with these bytes; None if they are not text."""
    matches = from_bytes(data.rstrip(_HALF_CHARACTER), cp_isolation=_ENCODINGS, threshold=1.0)
    # Valid UTF-8 is UTF-8, though the library may rank "m/sÂ²" above "m/s²".
    texts = (each for each in matches if "\0" not in str(each))
    match = max(texts, key=lambda each: each.encoding == "utf_8", default=None)
    encoding = match.encoding if match else None
    return "utf_8_sig" if encoding in ("ascii", "utf_8") else encoding


def encoding_of(path: Path, most: int = 1 << 14) -> str:
    with path.open("rb") as file:
        encoding = encoding_in(file.read(most))
    if not encoding:
        raise DataError(
            f"{path} is not text, and not in another format that Judder reads. Unpack it if it is "
            "an archive, or export it as CSV, WAV or MAT."
        )
    return encoding


def is_number(text: str) -> bool:
    """Whether text is a number with a decimal point, a decimal comma or neither."""
    return _NUMBER.fullmatch(text) is not None


def may_be_thousands(text: str) -> bool:
    """Whether the mark in a number could be either decimal or a thousands separator: 12,000."""
    return _GROUPED.fullmatch(text) is not None


def to_number(text: str) -> float:
    return float(text.replace(",", ".").replace("−", "-"))


def numbers_among(cells: Iterable[str]) -> list[float]:
    """As `to_number` of each that `is_number`, in a third of the time."""
    text = "\n".join(cells).replace(",", ".").replace("−", "-")
    return list(map(float, _NUMBER_LINE.findall(text)))


def name_and_unit(header: str) -> tuple[str, str | None]:
    """``Zeit [s]`` is the name ``Zeit`` and the unit ``s``. ``Sensor (left)`` has no unit."""
    header = header.translate(_WIDE).strip()
    match = _BRACKETED.fullmatch(header)
    if match and (units.is_unit(match[2]) or (header[-1] == "]" and not match[2].isdigit())):
        return match[1].strip(), match[2].strip() or None
    name, _, unit = re.sub(r" in | / ", "\n", header, count=1).partition("\n")
    return (name, unit) if units.is_unit(unit) else (header, None)
