"""The envelope order front end: from a signal, its speed and its bearing to harmonic families."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from judder.errors import DataError
from judder.physics.machine import Kinematics
from judder.physics.severity import BAND_HZ, velocity_mm_s
from judder.recording import Samples, Signal
from judder.schema import Schema
from judder.threads import threaded
from judder.transforms.envelope import TAPER_POWER, TOP_HZ, Floats, Values, spectrum_of
from judder.transforms.families import Families, find_families
from judder.transforms.resampling import PASS_BAND, resampled

_SAMPLES_PER_IMPACT = 10  # at least, or no band is wide enough to carry the impacts' harmonics
_SLOW_REVOLUTIONS = 64  # a slow shaft's segment shrinks to this, and then its band does
_MOST_SAMPLES = 1 << 22  # in a segment, which bounds memory
SHAPE_BANDS = 31  # quarter octaves, from 100 Hz to `TOP_HZ`
_SHAPE_EDGES_HZ = 100 * 2 ** (np.arange(SHAPE_BANDS + 1) / 4)
_FEW_LEVELS = 7  # a converter's own noise spans about this many
_TONE_DB = 45  # no machine's strongest line stands this far over all the rest of its spectrum
_FLAT_DB = 4  # within which white noise keeps its level across the band


def check_rate(signal: Signal, kinematics: Kinematics) -> float:
    """The signal's rate, if that is enough for this bearing at this speed."""
    rate, bearing = signal.require_rate(), kinematics.bearing
    needed = _SAMPLES_PER_IMPACT * kinematics.hz * max(bearing.bpfi, 2 * bearing.bsf)
    if rate < needed:
        raise DataError(
            f"{signal.name} is sampled at {rate:g} Hz, too low to show this bearing's impacts "
            f"at {kinematics.rpm:g} rpm. Record at {needed:,.0f} Hz or more."
        )
    return rate


@dataclass(frozen=True)
class Segment:
    """What a part of a recording shows."""

    duration_s: float
    families: Families | None  # None when it cannot be read, for the reason in ``reason``
    reason: str = ""  # why this may not be a running machine
    shape_db: tuple[float, ...] = ()  # the spectrum in quarter octaves from 100 Hz, less its mean
    velocity_mm_s: float | None = None


class OrderFrontend(Schema):
    """A long recording is read in segments, each of which finds its own speed."""

    channels: tuple[str] = ("vibration",)
    least_revolutions: int = Field(default=10, ge=8)
    # In a segment. The last has up to half more.
    revolutions: int = Field(default=256, ge=_SLOW_REVOLUTIONS, le=1024)

    def segment_s(self, sample_rate: float, kinematics: Kinematics) -> float:
        fits = max(_MOST_SAMPLES / sample_rate, _SLOW_REVOLUTIONS / kinematics.hz)
        return min(self.revolutions / kinematics.hz, fits)

    def segments(self, signal: Signal, kinematics: Kinematics) -> Iterator[Segment]:
        rate = check_rate(signal, kinematics)
        duration_s = self.segment_s(rate, kinematics)
        lower = min(rate, _MOST_SAMPLES / duration_s)
        pieces = _pieces(resampled(signal.blocks(), rate, lower), round(duration_s * lower))
        return threaded(
            lambda samples: self.read(samples, lower, kinematics, signal.units[0]), pieces
        )

    def read(
        self, samples: Values, sample_rate: float, kinematics: Kinematics, unit: str | None = None
    ) -> Segment:
        duration_s = len(samples) / sample_rate
        if (revolutions := duration_s * kinematics.hz) < self.least_revolutions - 1e-3:
            reason = (
                f"Too few revolutions: it holds {revolutions:.2g} at {kinematics.rpm:g} rpm, "
                f"and telling fault orders apart takes {self.least_revolutions}. Record for "
                f"{self.least_revolutions / kinematics.hz:.3g} s, or better for ten times that."
            )
            return Segment(duration_s, None, reason)
        few = len(np.unique(samples[:: len(samples) // 2048 + 1])) <= _FEW_LEVELS
        if few and (levels := len(np.unique(samples))) <= _FEW_LEVELS:
            reason = (
                f"The signal takes only {levels} value(s): the machine is stopped, or the sensor "
                "is dead or its gain too low."
            )
            return Segment(duration_s, None, reason)
        peak = float(max(samples.max(), -samples.min()))
        spectrum = spectrum_of(samples / np.float32(peak))
        step_hz = sample_rate / (2 * len(spectrum) - 2)
        power = np.square(np.abs(spectrum[: int(min(TOP_HZ, sample_rate / 2) / step_hz)]))
        low = 2 * peak**2 / TAPER_POWER * power[: int(BAND_HZ[1] / step_hz) + 2].astype(np.float64)
        velocity = velocity_mm_s(low, step_hz, unit)
        if _is_tone(power):
            reason = "The signal is a pure tone, with none of the noise that a machine makes."
            return Segment(duration_s, None, reason, velocity_mm_s=velocity)
        families = find_families(
            spectrum, sample_rate=sample_rate, shaft_hz=kinematics.hz, bearing=kinematics.bearing
        )
        usable = power[: int(PASS_BAND * sample_rate / step_hz)]
        reason = ""
        if families.speed is None and _is_flat(usable):
            reason = (
                "The signal is featureless noise, with no resonance and no line of the shaft: "
                "the machine may be stopped, or the sensor not on it."
            )
        return Segment(duration_s, families, reason, _shape_db(usable, step_hz), velocity)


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
