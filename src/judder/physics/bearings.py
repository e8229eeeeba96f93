"""A rolling-element bearing: its fault frequencies, and the vibration of a machine that has one."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from judder.errors import UsageError
from judder.physics.resonance import Floats, Modes, impulses, unit_rms
from judder.recording import Recording

CONDITIONS = ("healthy", "inner", "outer", "ball")


class Orders(NamedTuple):
    """A bearing's fault frequencies, in multiples of shaft speed. ``bsf`` is the ball's spin.

    A user may leave out ``bsf`` and ``ftf``, which the catalogue then derives from the others.
    """

    bpfo: float
    bpfi: float
    bsf: float = 0.0
    ftf: float = 0.0

    def impacts(self, fault: str) -> float:
        """How often a defect strikes in each revolution of the shaft."""
        return {"outer": self.bpfo, "inner": self.bpfi, "ball": 2 * self.bsf}[fault]


@dataclass(frozen=True)
class Bearing:
    """Geometry, and fault frequencies in multiples of shaft speed, with a fixed outer race."""

    balls: int = 9
    ball_diameter_mm: float = 7.94
    pitch_diameter_mm: float = 39.04
    contact_angle_deg: float = 0.0

    @property
    def _ratio(self) -> float:
        cosine = math.cos(math.radians(self.contact_angle_deg))
        return self.ball_diameter_mm / self.pitch_diameter_mm * cosine

    @property
    def ftf(self) -> float:
        return (1 - self._ratio) / 2

    @property
    def bpfo(self) -> float:
        return self.balls * self.ftf

    @property
    def bpfi(self) -> float:
        return self.balls - self.bpfo

    @property
    def bsf(self) -> float:
        """The ball's spin. A defect on it strikes twice in each revolution."""
        return self.pitch_diameter_mm / (2 * self.ball_diameter_mm) * (1 - self._ratio**2)

    @property
    def orders(self) -> Orders:
        return Orders(self.bpfo, self.bpfi, self.bsf, self.ftf)


@dataclass(frozen=True)
class Defect:
    """A spall on the ``inner`` race, the ``outer`` race or a ``ball``."""

    place: str
    slip: float  # how far the cage lags pure rolling, as a share of its speed
    jitter: float  # of the time between impacts
    load_zone: float  # Stribeck's epsilon; 0.5 loads half the ring
    scatter: float = 0.15  # of the logarithm of an impact's size
    rattle: float = 0.1  # an impact's size outside the load zone
    far_side: float = 0.7  # a ball strikes the inner race, further from the sensor, in turn

    def strikes(
        self, rng: np.random.Generator, bearing: Bearing, start: float, stop: float
    ) -> tuple[Floats, Floats]:
        """When each passage over the defect comes, in revolutions of the shaft, and its force."""
        cage = bearing.ftf * (1 - self.slip)
        # Impacts in each revolution of the shaft, and how fast the defect goes round the load zone.
        order, carried = {
            "outer": (bearing.balls * cage, 0.0),
            "inner": (bearing.balls * (1 - cage), 1.0),
            "ball": (2 * bearing.bsf * (1 - self.slip), cage),
        }[self.place]
        count = int((stop - start) * order * 1.1) + 2
        at = start + np.cumsum(1 + self.jitter * rng.normal(size=count)) / order
        at = at[at < stop]
        load = stribeck(carried * at, self.load_zone)
        sizes = (self.rattle + load) * rng.lognormal(0, self.scatter, len(at))
        if self.place == "ball":
            sizes[::2] *= self.far_side
        return at, sizes


def stribeck(revolutions: Floats, load_zone: float) -> Floats:
    """Stribeck's load distribution for point contact, around the ring from the load's direction."""
    share: Floats = 1 - (1 - np.cos(2 * np.pi * revolutions)) / (2 * load_zone)
    return np.asarray(share.clip(0) ** 1.5)


class BearingRig:
    """One simulated asset. Its seed fixes its resonances, slip, severity, harmonics and noise."""

    def __init__(self, condition: str, *, seed: int, bearing: Bearing | None = None) -> None:
        if condition not in CONDITIONS:
            raise UsageError(
                f"condition must be one of {', '.join(CONDITIONS)}, not {condition!r}."
            )
        rng = np.random.default_rng([seed, CONDITIONS.index(condition)])
        self.condition = condition
        self.bearing = bearing or Bearing()
        self.modes = Modes.random(rng, 1500, 4500)
        self.defect = Defect(
            condition, rng.uniform(0.0, 0.015), rng.uniform(0.003, 0.015), rng.uniform(0.5, 0.9)
        )
        self.severity = rng.uniform(1.5, 4.0)  # RMS of the impacts, relative to the noise
        self.harmonics = rng.uniform(0.1, 1.0, 8) / np.arange(1, 9)
        self.noise_slope = rng.uniform(0.0, 0.5)
        self.level_g = 0.05 * 2 ** rng.uniform(-1, 1)

    def record(
        self,
        *,
        rpm: float = 1800,
        duration_s: float = 2,
        sample_rate: float = 12_000,
        seed: int = 0,
    ) -> Recording:
        """Acceleration in g."""
        rng = np.random.default_rng([seed, int(self.level_g * 1e9)])
        length, shaft_hz = round(duration_s * sample_rate), rpm / 60
        time = np.arange(length) / sample_rate
        wander = 0.002 * np.sin(2 * np.pi * (rng.uniform(0.1, 0.5) * time + rng.uniform()))
        revolutions = shaft_hz * (time + np.cumsum(wander) / sample_rate) + rng.uniform()

        signal = np.zeros(length)
        for order, size in enumerate(self.harmonics, 1):
            signal += size * np.sin(2 * np.pi * (order * revolutions + rng.uniform()))
        slope = (np.fft.rfftfreq(length, 1 / sample_rate) + 20) ** -self.noise_slope
        signal += 0.7 * unit_rms(np.fft.irfft(np.fft.rfft(rng.normal(size=length)) * slope, length))
        signal += 0.7 * unit_rms(self.modes.respond(rng.normal(size=length), sample_rate))
        if self.condition != "healthy":
            force = impulses(
                *self.defect.strikes(rng, self.bearing, revolutions[0], revolutions[-1]),
                revolutions,
            )
            signal += self.severity * unit_rms(self.modes.respond(force, sample_rate))
        name = f"simulated {self.condition} bearing"
        return Recording(self.level_g * signal, sample_rate, ["vibration"], ["g"], name=name)
