"""Units as people spell them, and the factors between them."""

_G = 9.80665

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
        **dict.fromkeys(["g", "gs", "g's", "gn"], _G),
        **dict.fromkeys(["m/s2", "m/s/s", "ms-2", "m/sec2"], 1.0),
        "mg": _G / 1e3,
        "mm/s2": 1e-3,
        "in/s2": 0.0254,
    },
    "velocity": {"m/s": 1.0, "mm/s": 1e-3, "um/s": 1e-6, "in/s": 0.0254, "ips": 0.0254},
    "displacement": {"m": 1.0, "mm": 1e-3, "um": 1e-6, "mil": 25.4e-6, "mils": 25.4e-6},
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
    "db",
    "counts",
    "-",
}
_SPELLING = str.maketrans({"²": "2", "µ": "u", "μ": "u", "^": None, "*": None, " ": None})


def _fold(unit: str) -> str:
    return unit.translate(_SPELLING).lower()


def is_unit(text: str) -> bool:
    return _fold(text) in _UNITS or _fold(text) in _UNCONVERTED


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
