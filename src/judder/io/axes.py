"""Telling time and row numbers from signals, and rates from other settings, by name and shape."""

import re
from functools import lru_cache

import numpy as np

from judder import units
from judder.errors import DataError
from judder.io.clock import Times, tidy_rate

_SECONDS = {"t", "time", "times", "elapsedtime", "relativetime", "tout"}
_TIME_WORDS = _SECONDS | {
    *("timestamp", "timestamps", "datetime", "elapsed", "epoch", "uptime"),
    *("zeit", "temps", "tiempo", "tempo", "tijd"),
}
_ROW_NUMBER = re.compile(
    r"#|i|n|nr|no|id|idx|index|row|record|scan|seq|sequence|count|counter|samples?(no|number|index)?"
    r"|unnamed0\d*|indexlevel0|xvalue"
)
_FREQUENCY_WORDS = {
    *("f", "freq", "freqs", "frequency", "frequencies", "hz", "khz", "cpm", "bin", "bins"),
    *("frequenz", "fréquence", "frequence", "frecuencia", "frequenza", "frequentie", "频率"),
}
_SPECTRUM_WORDS = {"psd", "fft", "spectrum", "spektrum"}
_RATE = re.compile(r"(fs|sr|srate|sfreq|sampl(e|ing)(rate|freq|frequency)|abtastrate)(hz)?")
_STEP = re.compile(r"(dt|deltat|[tx]inc(r|rement)?|tinterval|sampl(e|ing)(interval|period))s?")
_LATEST_S = 1e11  # of any clock that counts seconds since 1970

# Enough values for a slow wave to turn round, which a clock never does.
EVIDENCE = 1 << 16


def _fold(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def declared_rate(name: str, value: float, unit: str = "") -> float | None:
    """The rate that a setting states, if it is one. A bare "rate" is often the shaft's."""
    if not 0 < value < np.inf:
        return None
    if _RATE.fullmatch(_fold(name)):
        return value * (units.factor(unit or "Hz", "Hz") or 0) or None
    step = value * (units.factor(unit or "s", "s") or 0)
    return tidy_rate(1 / step) if step and _STEP.fullmatch(_fold(name)) else None


def seconds_per_tick(name: str, unit: str | None, first: float = 0.0) -> float | None:
    """The time unit that a header states, in seconds. ``time`` or ``t`` alone means seconds."""
    if unit:
        return units.factor(unit, "s")
    words = _words(name)
    # A short unit counts only beside a word for time: `time_s`, but not `bearing_s`.
    named = [word for word in words if len(word) > 3 or _TIME_WORDS.intersection(words)]
    stated = next(filter(None, (units.factor(word, "s") for word in named)), None)
    return stated or (1.0 if _fold(name) in _SECONDS and abs(first) < _LATEST_S else None)


@lru_cache(1024)  # the files of a folder have the same headers
def names_time(name: str, unit: str | None) -> bool:
    """Whether a header may be that of time. `runs_like_time` then decides."""
    if unit and units.quantity(unit) != "time":
        return _fold(name) in _TIME_WORDS - {"t"}  # T [°C] is a temperature
    return bool(seconds_per_tick(name, unit) or _TIME_WORDS.intersection(_words(name)))


def runs_like_time(name: str, values: Times) -> bool:
    """Whether values run one way. Time that is plainly named may also stand still."""
    moves = _moves(values)
    if _fold(name) in _TIME_WORDS - {"t"}:
        return not len(moves) or bool(abs(moves.mean()) > 0.8)
    return bool(len(moves) and abs(moves.mean()) > 0.96)


def names_frequency(name: str, unit: str | None) -> bool:
    """Whether a header may be that of a spectrum's axis, which also `rises`."""
    if units.quantity(unit):
        return units.quantity(unit) == "frequency"
    return bool(_FREQUENCY_WORDS.intersection(_words(f"{name} {unit or ''}")))


def names_spectrum(name: str) -> bool:
    return bool(_SPECTRUM_WORDS.intersection(_words(name)))


def not_a_waveform(name: object, holds: str = "a spectrum") -> DataError:
    return DataError(f"{name} holds {holds}, not a time signal. Export the waveform.")


def names_row_number(name: str) -> bool:
    return bool(_ROW_NUMBER.fullmatch(_fold(name) or name))


def rises(values: Times) -> bool:
    """Whether values keep going up, as a clock or a row number does, restarts and gaps aside."""
    moves = _moves(values)
    return len(moves) >= max(2, len(values) // 100) and bool(moves.mean() > 0.96)


def _moves(values: Times) -> Times:
    signs = np.sign(np.diff(values[np.isfinite(values)]))
    return np.asarray(signs[signs != 0])


def rising_note(what: object) -> str:
    return (
        f"{what} only rises, so it is taken as a row number or as time in an unknown unit. "
        "It gives no rate, and is read only if you select it."
    )


def agreed_rate(stated: float | None, measured: float | None, notes: list[str]) -> float | None:
    """The rate, from a setting and from a time axis. If they disagree, neither is believed."""
    if not (stated and measured) or abs(measured / stated - 1) < 0.01:
        return stated or measured
    note = f"The file states {stated:g} Hz, but its time axis gives {measured:g}: neither is used."
    notes.extend({note} - set(notes))
    return None
