"""Samples that travel with their rate, channel names and units."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from judder.errors import DataError, UsageError

Samples = NDArray[np.float32]
T = TypeVar("T")

MAX_CHANNELS = 512
BLOCK_VALUES = 1 << 20
OVERLOAD = 1e12  # past any measurement; instruments write 9.9e37


GIVE_RATE = "Pass --sample-rate, or add a sample_rate column to the manifest."


def block_length(channels: int) -> int:
    """How many samples of each channel to handle at a time."""
    return max(BLOCK_VALUES // channels, 1)


def default_names(count: int) -> list[str]:
    return [f"ch{number}" for number in range(1, count + 1)]


def checked_rate(sample_rate: float | None) -> float | None:
    if sample_rate is not None and not (math.isfinite(sample_rate) and sample_rate > 0):
        raise UsageError(f"sample_rate must be a positive number of Hz, not {sample_rate}.")
    return None if sample_rate is None else float(sample_rate)


def same_rate(a: float | None, b: float | None) -> bool:
    """Whether two rates differ by no more than clocks and rounded headers do."""
    return a == b if a is None or b is None else math.isclose(a, b, rel_tol=1e-3)


def refuse_overload(name: str, peak: float) -> None:
    if peak > OVERLOAD:
        raise DataError(
            f"{name} reaches {peak:.3g}, which marks an overload or a corrupt file. "
            "Cut that part out."
        )


def as_samples(values: ArrayLike, name: str, channels: Sequence[str], offset: int = 0) -> Samples:
    """A ``(channels, time)`` block as float32, refusing NaN and infinity by position."""
    with np.errstate(over="ignore"):
        block = np.asarray(values, dtype=np.float32)
    if not np.isfinite(block).all():
        at, channel = np.argwhere(~np.isfinite(block.T))[0]
        raise DataError(
            f"{name}: sample {offset + at + 1} of channel {channels[channel]} is "
            f"{'NaN' if np.isnan(block[channel, at]) else 'infinite'}. "
            "Cut the damaged part out, or select other channels."
        )
    return block


@dataclass(frozen=True)
class Signal:
    """Channels at one rate, read block by block so that any length fits in memory.

    ``blocks()`` starts a new pass and yields finite float32 ``(channels, time)`` arrays.
    ``notes`` and ``glitches`` may grow during a pass.
    """

    name: str
    sample_rate: float | None
    channels: tuple[str, ...]
    units: tuple[str | None, ...]
    blocks: Callable[[], Iterator[Samples]]
    notes: list[str] = field(default_factory=list)
    glitches: dict[str, float] = field(default_factory=dict)  # by channel: the greatest replaced

    def require_rate(self) -> float:
        if self.sample_rate is None:
            # The reader's notes say why a time column or a stated rate was of no use.
            raise DataError(" ".join([f"{self.name} has no sample rate.", *self.notes, GIVE_RATE]))
        return self.sample_rate

    def read(self) -> "Recording":
        """The whole signal, in memory."""
        samples = np.concatenate(list(self.blocks()), axis=1)
        recording = Recording(
            samples[:, :1],
            self.sample_rate,
            self.channels,
            self.units,
            name=self.name,
            notes=self.notes,
        )
        recording.samples = samples  # which were checked as they were read
        return recording


class Recording:
    """A recording in memory.

    Args:
        samples: ``(time,)`` or ``(channels, time)``; kept as float32.
        sample_rate: Hz, or None when unknown.
        channels: Names. Without them, channels bind to a model's inputs by position.
        units: One for each channel, None where unknown.
        name: What messages call this recording.
        notes: What its reader chose or noticed.

    >>> Recording(np.zeros((2, 1000)), 12_000, ["x", "y"], ["g", "g"], name="pump")
    Recording('pump', channels=('x', 'y'), samples=1000, sample_rate=12000.0)
    """

    def __init__(
        self,
        samples: ArrayLike,
        sample_rate: float | None = None,
        channels: Sequence[str] | None = None,
        units: Sequence[str | None] | None = None,
        *,
        name: str = "the recording",
        notes: Iterable[str] = (),
    ) -> None:
        values = np.atleast_2d(samples)
        if values.ndim != 2 or values.size == 0 or values.dtype.kind not in "biuf":
            raise DataError(
                f"{name}: samples must be real numbers shaped (time,) or (channels, time), "
                f"not {values.dtype} shaped {values.shape}."
            )
        count, length = values.shape
        if count > (MAX_CHANNELS if channels else min(length, MAX_CHANNELS)):
            raise DataError(
                f"{name} would have {count} channels of {length} samples (at most {MAX_CHANNELS} "
                "channels are allowed). Time goes on the last axis: pass samples.T."
            )
        self.name = name
        self.sample_rate = checked_rate(sample_rate)
        self.positional = channels is None
        self.channels = _one_each(channels or default_names(count), count, "channels")
        self.units = _one_each(units or [None] * count, count, "units")
        self.samples = as_samples(values, name, self.channels)
        self.notes = list(notes)

    def __repr__(self) -> str:
        return (
            f"Recording({self.name!r}, channels={self.channels}, "
            f"samples={self.samples.shape[1]}, sample_rate={self.sample_rate})"
        )


def _one_each(given: Sequence[T], count: int, parameter: str) -> tuple[T, ...]:
    values = cast("tuple[T, ...]", (given,) if isinstance(given, str) else tuple(given))
    if len(values) != count:
        raise UsageError(f"{parameter} has {len(values)} entries for {count} channels of samples.")
    return values
