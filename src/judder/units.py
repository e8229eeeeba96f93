"""Units as people spell them, and the factors between them."""

import re
import unicodedata
from functools import lru_cache

_G = 9.80665
_LENGTHS = {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "inch": 0.0254, "ft": 0.3048}
_LENGTHS |= {"mil": 25.4e-6, "mils": 25.4e-6, "micron": 1e-6, "microns": 1e-6}


def _lengths_per(*times: str) -> dict[str, float]:
    lengths = _LENGTHS | {"in": 0.0254}  # by itself, "in" is as likely to mean the inlet
    return {length + time: size for length, size in lengths.items() for time in times}


# For each quantity, spellings (as `_fold` leaves them) and their size in the SI unit.
_QUANTITIES: dict[str, dict[str, float]] = {
    "time": {
        **dict.fromkeys(["s", "sec", "secs", "second", "seconds", "sek"], 1.0),
        **dict.fromkeys(["ms", "msec", "millis", "millisecond", "milliseconds"], 1e-3),
        **dict.fromkeys(["us", "usec", "micros", "microsecond", "microseconds"], 1e-6),
        **dict.fromkeys(["ns", "nanosecond", "nanoseconds"], 1e-9),
        **dict.fromkeys(["min", "minutes"], 60.0),
        **dict.fromkeys(["h", "hr", "hours"], 3600.0),
        **{"с": 1.0, "мс": 1e-3, "мкс": 1e-6, "秒": 1.0, "毫秒": 1e-3},  # noqa: RUF001
    },
    "frequency": {"hz": 1.0, "khz": 1e3, "mhz": 1e6, "s/s": 1.0, "ks/s": 1e3, "ms/s": 1e6},
    "acceleration": {
        **dict.fromkeys(["g", "gs", "g's", "g-s", "gn"], _G),
        **_lengths_per("/s2", "/s/s", "/ss", "s-2"),
        **{"mg": _G / 1e3, "м/с2": 1.0},  # noqa: RUF001
    },
    "velocity": {**_lengths_per("/s", "s-1"), "ips": 0.0254, "мм/с": 1e-3},  # noqa: RUF001
    "displacement": _LENGTHS,
    "force": {"n": 1.0, "newton": 1.0, "newtons": 1.0, "kn": 1e3, "lbf": 4.448222},
    "voltage": {"v": 1.0, "volt": 1.0, "volts": 1.0, "mv": 1e-3, "uv": 1e-6},
    "current": {"a": 1.0, "amps": 1.0, "ma": 1e-3},
    "pressure": {"pa": 1.0, "kpa": 1e3, "bar": 1e5},
}
_UNITS = {
    unit: (quantity, size)
    for quantity, sizes in _QUANTITIES.items()
    for unit, size in sizes.items()
}
_UNCONVERTED = {
    "rpm",
    "1/min",
    "deg/s",
    "°/s",
    "rad/s",
    "deg",
    "nm",
    "%",
    "°c",
    "degc",
    "mpa",
    "counts",
    "-",
}
_SPELLING = str.maketrans("μ−\u2215\u2019", "u-/'", "^*·⋅. ")
_PER_SECOND = re.compile(r"(?:/|per)se[ck](?:onds?)?")
_PEAK = re.compile(r"(?<=\w)[_,-]?\(?(0-)?(pk|peak)\)?$")  # which every waveform's samples are
_SPECTRAL = re.compile(r"db(\(?[acz]\)?|u?v|[mug]|fs|spl|\(?re.*)?|.+/(√|sqrt|rt)?\(?hz\)?")


@lru_cache(1024)
def _fold(unit: str) -> str:
    text = unicodedata.normalize("NFKC", unit).translate(_SPELLING).lower()
    return _PEAK.sub("", _PER_SECOND.sub("/s", text))


def is_unit(text: str) -> bool:
    folded = _fold(text)
    return folded.removesuffix("rms") in _UNITS or folded in _UNCONVERTED or is_spectral(text)


def is_spectral(unit: str | None) -> bool:
    """Whether it is decibels or a density, which no waveform is in."""
    return _SPECTRAL.fullmatch(_fold(unit or "")) is not None


def quantity(unit: str | None) -> str | None:
    """What a unit measures, when that is known."""
    return _UNITS.get(_fold(unit or ""), (None, 0.0))[0]


def factor(given: str | None, wanted: str | None) -> float | None:
    """What to multiply by to go from one unit to another, or None when they do not convert."""
    if (
        given is None
        or wanted is None
        or not quantity(given)
        or quantity(given) != quantity(wanted)
    ):
        return None
    return _UNITS[_fold(given)][1] / _UNITS[_fold(wanted)][1]
