"""The envelope order front end: from a signal, its speed and its bearing to combs of lines."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from judder.errors import DataError
from judder.physics.bearings import Orders
from judder.physics.catalogue import orders_of
from judder.physics.severity import BAND_HZ, velocity_mm_s
from judder.recording import Samples, Signal
from judder.threads import threaded
from judder.transforms.combs import Combs, find_combs
from judder.transforms.envelope import TAPER_POWER, TOP_HZ, Floats, Values, spectrum_of
from judder.transforms.frontend import Settings
from judder.transforms.resampling import PASS_BAND, resampled

MIN_RPM, MAX_RPM = 1, 30_000
_SAMPLES_PER_IMPACT = 10  # at least, or no band is wide enough to carry the impacts' harmonics
_SLOW_TURNS = 64  # a slow shaft's stretch shrinks to this, and then its band does
_MOST_SAMPLES = 1 << 22  # in a stretch, which bounds memory
SHAPE_BANDS = 31
_SHAPE_EDGES_HZ = 100 * 2 ** (np.arange(SHAPE_BANDS + 1) / 4)
_FEW_LEVELS = 7
_TONE_DB, _FLAT_DB = 45, 4


@dataclass(frozen=True)
class Shaft:
    """A nominal speed and a bearing."""

    rpm: float
    bearing: Orders

    @classmethod
    def of(cls, cells: Mapping[str, str], name: str) -> "Shaft":
        """From the manifest's row for the recording called ``name``."""
        if not cells.get("rpm"):
            raise DataError(
                f"{name} has no shaft speed. Pass --rpm, or add an rpm column to the manifest."
            )
        if not MIN_RPM <= (rpm := float(cells["rpm"])) <= MAX_RPM:
            raise DataError(f"{name}: rpm must be from {MIN_RPM} to {MAX_RPM:,}, not {rpm:g}.")
        try:
            return cls(rpm, orders_of(cells))
        except DataError as error:
            raise DataError(f"{name}: {error}") from None

    @property
    def hz(self) -> float:
        return self.rpm / 60

    def check(self, signal: Signal) -> float:
        """The signal's rate, if that is enough for this bearing at this speed."""
        rate = signal.require_rate()
        needed = _SAMPLES_PER_IMPACT * self.hz * max(self.bearing.bpfi, 2 * self.bearing.bsf)
        if rate < needed:
            raise DataError(
                f"{signal.name} is sampled at {rate:g} Hz, too low to show this bearing's impacts "
                f"at {self.rpm:g} rpm. Record at {needed:,.0f} Hz or more."
            )
        return rate


@dataclass(frozen=True)
class Stretch:
    """What a part of a recording shows."""

    duration_s: float
    combs: Combs | None  # None when it cannot be read, for the reason in ``doubt``
    doubt: str = ""  # why this may not be a running machine
    shape_db: tuple[float, ...] = ()  # the spectrum in quarter octaves from 100 Hz, less its mean
    velocity_mm_s: float | None = None


class OrderFrontend(Settings):
    """A long recording is read in stretches, each of which finds its own speed."""

    channels: tuple[str] = ("vibration",)
    least_turns: int = Field(default=10, ge=8)
    # In a stretch. The last has up to half more.
    turns: int = Field(default=256, ge=_SLOW_TURNS, le=1024)

    def stretch_s(self, sample_rate: float, shaft: Shaft) -> float:
        fits = max(_MOST_SAMPLES / sample_rate, _SLOW_TURNS / shaft.hz)
        return min(self.turns / shaft.hz, fits)

    def stretches(self, signal: Signal, shaft: Shaft) -> Iterator[Stretch]:
        rate = shaft.check(signal)
        duration_s = self.stretch_s(rate, shaft)
        lower = min(rate, _MOST_SAMPLES / duration_s)
        pieces = _pieces(resampled(signal.blocks(), rate, lower), round(duration_s * lower))
        return threaded(lambda samples: self.read(samples, lower, shaft, signal.units[0]), pieces)

    def read(
        self, samples: Values, sample_rate: float, shaft: Shaft, unit: str | None = None
    ) -> Stretch:
        duration_s = len(samples) / sample_rate
        if (turns := duration_s * shaft.hz) < self.least_turns - 1e-3:
            reason = (
                f"Too few revolutions: it holds {turns:.2g} at {shaft.rpm:g} rpm, and telling "
                f"fault orders apart takes {self.least_turns}. Record for "
                f"{self.least_turns / shaft.hz:.3g} s, or better for ten times that."
            )
            return Stretch(duration_s, None, reason)
        few = len(np.unique(samples[:: len(samples) // 2048 + 1])) <= _FEW_LEVELS
        if few and (levels := len(np.unique(samples))) <= _FEW_LEVELS:
            reason = (
                f"The signal takes only {levels} value(s): the machine is stopped, or the sensor "
                "is dead or its gain too low."
            )
            return Stretch(duration_s, None, reason)
        peak = float(max(samples.max(), -samples.min()))
        spectrum = spectrum_of(samples / np.float32(peak))
        step_hz = sample_rate / (2 * len(spectrum) - 2)
        power = np.square(np.abs(spectrum[: int(min(TOP_HZ, sample_rate / 2) / step_hz)]))
        low = 2 * peak**2 / TAPER_POWER * power[: int(BAND_HZ[1] / step_hz) + 2].astype(np.float64)
        velocity = velocity_mm_s(low, step_hz, unit)
        if _is_tone(power):
            reason = "The signal is a pure tone, with none of the noise that a machine makes."
            return Stretch(duration_s, None, reason, velocity_mm_s=velocity)
        combs = find_combs(
            spectrum, sample_rate=sample_rate, shaft_hz=shaft.hz, bearing=shaft.bearing
        )
        usable = power[: int(PASS_BAND * sample_rate / step_hz)]
        doubt = ""
        if combs.speed is None and _is_flat(usable):
            doubt = (
                "The signal is featureless noise, with no resonance and no line of the shaft: "
                "the machine may be stopped, or the sensor not on it."
            )
        return Stretch(duration_s, combs, doubt, _shape_db(usable, step_hz), velocity)


def _pieces(blocks: Iterable[Samples], length: int) -> Iterator[Values]:
    """One channel in pieces of this length. The last takes what is left over."""
    held: list[Values] = []
    for block in blocks:
        held.append(block[0])
        if sum(map(len, held)) >= 1.5 * length:
            rest = np.concatenate(held)
            while len(rest) >= 1.5 * length:
                yield rest[:length]
                rest = rest[length:]
            held = [rest]
    yield np.concatenate(held)


def _is_tone(power: Values) -> bool:
    """Whether next to nothing lies beyond the skirts of the strongest line."""
    top = int(power.argmax())
    rest = power[: max(top - 200, 0)].sum() + power[top + 200 :].sum()
    return len(power) > 800 and bool(rest < power[top] * 10 ** (-_TONE_DB / 10))


def _is_flat(power: Values) -> bool:
    medians = [np.median(part) for part in np.array_split(power[:: len(power) // 8192 + 1], 6)]
    return bool(max(medians) < min(medians) * 10 ** (_FLAT_DB / 10))


def _shape_db(power: NDArray[np.float32], step_hz: float) -> tuple[float, ...]:
    edges = (_SHAPE_EDGES_HZ / step_hz).astype(int)
    edges = edges[edges < len(power)]
    if len(edges) < 2:
        return ()
    means = np.add.reduceat(power, edges)[:-1] / np.maximum(np.diff(edges), 1)
    levels: Floats = 10 * np.log10(means + 1e-30)
    return tuple((levels - levels.mean()).round(1).tolist())
