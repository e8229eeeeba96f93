"""Universal File Format, data sets 58 and 58b."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyuff

from judder import units
from judder.errors import DataError, listing
from judder.io.clock import Clock, tidy_rate
from judder.io.limits import check_channels, check_size
from judder.io.source import Channel, Source, distinct

_GROWTH = 5  # pyuff holds each value as a Python float: bytes in memory for each on disk
_TIME_RESPONSE, _TIME_AXIS = 1, 17
_FUNCTIONS = {
    2: "an auto spectrum",
    3: "a cross spectrum",
    4: "a frequency response function (FRF)",
    5: "a transmissibility",
    6: "a coherence",
    7: "an autocorrelation",
    8: "a cross-correlation",
    9: "a power spectral density (PSD)",
    10: "an energy spectral density",
    12: "a spectrum",
}


def open_source(path: Path) -> Source:
    check_size(path, _GROWTH * path.stat().st_size, loaded_whole=True)
    sets, cut_short = _functions(path)
    if not sets:
        raise DataError(f"{path} has no whole data set 58: it is cut short, or holds no signals.")
    signals = [each for each in sets if _is_time_signal(each)]
    others = listing(
        dict.fromkeys(
            _FUNCTIONS.get(each["func_type"], f"a function of type {each['func_type']}")
            for each in sets
            if not _is_time_signal(each)
        )
    )
    if not signals:
        raise DataError(f"{path} holds {others}, not a time signal. Export the time history.")
    notes = [f"Left out {others}: not a time signal."] if others else []
    if cut_short:
        notes.append("The file is cut short inside its last data set, which is left out.")
    channels, arrays = [], []
    names = distinct([_text(each["id1"]) or f"ch{n}" for n, each in enumerate(signals, 1)])
    for name, each in zip(names, signals, strict=True):
        values = each["data"][: each["num_pts"]]
        if len(values) < each["num_pts"]:
            notes.append(f"{name} has {len(values):,} of its {each['num_pts']:,} stated samples.")
        tick = units.factor(_text(each["abscissa_axis_units_lab"]), "s") or 1.0
        if each["abscissa_spacing"]:
            rate = (
                tidy_rate(1 / (each["abscissa_inc"] * tick)) if each["abscissa_inc"] > 0 else None
            )
        else:
            clock = Clock(path).add(each["x"] * tick)
            rate = clock.rate
            notes += clock.notes()
        channels.append(Channel(name, _text(each["ordinate_axis_units_lab"]), rate, len(values)))
        arrays.append(values)
    return Source.of_arrays(path, channels, arrays, notes)


def _functions(path: Path) -> tuple[list[Any], bool]:
    """Every whole data set 58, and whether the file ends inside a set."""
    data = path.read_bytes().rstrip()
    with TemporaryDirectory(prefix="judder-") as folder:
        copy = Path(folder, "copy.uff")
        copy.write_bytes(data + b"\n")  # pyuff loses the last set if its line has no end
        file = pyuff.UFF(str(copy))
        indices = [index for index, kind in enumerate(file.get_set_types()) if kind == 58]
        check_channels(path, len(indices))
        return [file.read_sets(index) for index in indices], not data.endswith(b"    -1")


def _is_time_signal(function: Any) -> bool:
    unnamed = function["func_type"] == 0 and function["abscissa_spec_data_type"] == _TIME_AXIS
    is_real = function["ord_data_type"] in (2, 4)
    return bool(is_real and (unnamed or function["func_type"] == _TIME_RESPONSE))


def _text(field: str) -> str | None:
    text = field.strip().replace("/s\ufffd", "/s²")  # pyuff cannot decode a Latin-1 ²
    return None if text.upper() in ("", "NONE") else text
