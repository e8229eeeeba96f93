"""What a sender says: a block of samples, its number, and the settings of its stream."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from judder.data.manifest import FLUTE, cell_text, checked_cells, column_name
from judder.errors import DataError, listing
from judder.io.source import Channel, Source
from judder.io.strings import is_number, to_number
from judder.model.card import Cells
from judder.recording import OVERLOAD, Samples, Signal, as_samples, default_names

MAX_RATE = 2_000_000
MAX_SETTINGS, MAX_TEXT = 64, 1000
FORMAT = ("sample_rate", "channels", "units", "unit", "channel")  # these describe the samples

_ANSWERS = ("label", "wear_um", "file")  # of a manifest's row; no model is shown them


@dataclass(frozen=True)
class Block:
    """See `Monitor.push`. Bytes are little-endian float32, with the channels interleaved."""

    samples: ArrayLike | bytes
    seq: int | None = None
    session: str | None = None
    last: bool = False
    settings: Mapping[str, object] = field(default_factory=dict)


def checked_settings(
    name: str, settings: Mapping[str, object], earlier: Cells | None = None
) -> dict[str, str]:
    """Settings as the cells of a manifest's row, over ``earlier`` ones.

    None changes nothing, and empty text takes a setting back.
    """
    cells = dict(earlier or {})
    for key, value in settings.items():
        if value is not None:
            values = value if isinstance(value, list | tuple) else [value]
            if any(each != each for each in values):
                raise DataError(f"{name}: {key} is NaN.")
            text = ";".join(map(cell_text, values))
            if len(key) + len(text) > MAX_TEXT or len(cells) > MAX_SETTINGS:
                raise DataError(
                    f"{name}: the limit is {MAX_SETTINGS} settings of {MAX_TEXT} characters each."
                )
            cells |= _cell(name, key, text)
    return {column: text for column, text in cells.items() if text}


@lru_cache(8192)  # most senders repeat their settings with every block
def _cell(name: str, key: str, text: str) -> Cells:
    column = key if key == "channels" else column_name(key)  # in a manifest, that is a selection
    if column in _ANSWERS or FLUTE.fullmatch(column):
        return {}
    finite = is_number(text) and 0 <= to_number(text) < np.inf
    if column in ("stopped_below", "every_s") and text and not finite:
        raise DataError(f"{name}: {column} must be a number, 0 or more, not {text!r}.")
    return checked_cells(name, {column: text}, {})


def shaped(name: str, samples: ArrayLike | bytes, cells: Cells, inputs: Sequence[str]) -> Samples:
    """A block's samples as finite ``(channels, time)``."""
    names = _listed(cells, "channels")
    count = len(names or inputs)
    if isinstance(samples, bytes):
        if len(samples) % (4 * count):
            raise DataError(
                f"{name}: {len(samples)} bytes are not whole float32 samples of {count} channel(s)."
            )
        values = np.frombuffer(samples, "<f4").reshape(-1, count).T
    else:
        try:
            values = np.atleast_2d(samples)
        except ValueError:
            raise DataError(f"{name}: the block's channels differ in length.") from None
    if values.ndim != 2 or values.dtype.kind not in "iuf":
        raise DataError(f"{name}: samples must be numbers, shaped (time,) or (channels, time).")
    if not values.size:
        return np.empty((count, 0), np.float32)
    if len(values) != count:
        whose = "the stream" if names else "the model"
        raise DataError(
            f"{name}: the block has {len(values)} channel(s), but {whose} has {count} "
            f"({listing(names or inputs)}). Send (channels, time), and name the rows in channels."
        )
    block = as_samples(values, name, names or default_names(count))
    if (peak := max(block.max(), -block.min())) > OVERLOAD:
        raise DataError(f"{name}: a sample reaches {peak:.3g}, which marks an overload.")
    return block


def bind(name: str, cells: Cells, inputs: Sequence[str]) -> tuple[Signal, list[int]]:
    """The model's inputs among a stream's channels, by the rules for a file: an empty signal that
    describes them, and their rows in a block.
    """
    if not cells.get("sample_rate"):
        raise DataError(f"{name} has no sample rate. Give sample_rate, in Hz.")
    if (rate := float(cells["sample_rate"])) > MAX_RATE:
        raise DataError(f"{name}: sample_rate is {rate:g} Hz, and the limit is {MAX_RATE:,}.")
    given = _listed(cells, "channels")
    names = given or default_names(len(inputs))
    units = _listed(cells, "units") or _listed(cells, "unit") or [""]
    if len(set(names)) < len(names) or len(units) not in (1, len(names)):
        raise DataError(
            f"{name}: channels ({listing(names)}) must differ, and have one unit each or one for "
            f"all ({listing(units)})."
        )
    channels = [Channel(n, units[i % len(units)] or None, rate, 0) for i, n in enumerate(names)]
    source = Source(name, channels, lambda _: iter(()), positional=not given)
    signal = source.select(_listed(cells, "channel"), None, inputs)
    return signal, [names.index(each) for each in signal.channels]


def _listed(cells: Cells, column: str) -> list[str]:
    return [each.strip() for each in cells[column].split(";")] if cells.get(column) else []
