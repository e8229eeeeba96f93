"""A rolling-element bearing: its fault frequencies, and the vibration of a machine that has one."""

import math
from dataclasses import dataclass

import numpy as np

from judder.errors import UsageError
from judder.physics.resonance import Floats, Modes, unit_rms
from judder.recording import Recording

CONDITIONS = ("healthy", "inner", "outer", "ball")
_OVERSAMPLING = 4  # impacts fall between samples; they are placed on a finer grid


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
        """The ball's spin. A defect on it strikes twice in each turn."""
        return self.pitch_diameter_mm / (2 * self.ball_diameter_mm) * (1 - self._ratio**2)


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
        self.slip = rng.uniform(0.0, 0.015)
        self.jitter = rng.uniform(0.003, 0.015)  # of the time between impacts
        self.load_zone = rng.uniform(0.5, 0.9)  # Stribeck's epsilon; 0.5 loads half the ring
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
        turns = shaft_hz * (time + np.cumsum(wander) / sample_rate) + rng.uniform()

        signal = np.zeros(length)
        for order, size in enumerate(self.harmonics, 1):
            signal += size * np.sin(2 * np.pi * (order * turns + rng.uniform()))
        slope = (np.fft.rfftfreq(length, 1 / sample_rate) + 20) ** -self.noise_slope
        signal += 0.7 * unit_rms(np.fft.irfft(np.fft.rfft(rng.normal(size=length)) * slope, length))
        signal += 0.7 * unit_rms(self.modes.respond(rng.normal(size=length), sample_rate))
        if self.condition != "healthy":
            force = self._impacts(rng, turns)
            signal += self.severity * unit_rms(self.modes.respond(force, sample_rate))
        name = f"simulated {self.condition} bearing"
        return Recording(self.level_g * signal, sample_rate, ["vibration"], ["g"], name=name)

    def _impacts(self, rng: np.random.Generator, turns: Floats) -> Floats:
        """The force of each passage over the defect, sampled without aliasing."""
        cage = self.bearing.ftf * (1 - self.slip)
        balls = self.bearing.balls
        # Impacts in each turn of the shaft, and how fast the defect goes round the load zone.
        order, carried = {
            "outer": (balls * cage, 0.0),
            "inner": (balls * (1 - cage), 1.0),
            "ball": (2 * self.bearing.bsf * (1 - self.slip), cage),
        }[self.condition]
        count = int((turns[-1] - turns[0]) * order * 1.1) + 2
        at = turns[0] + np.cumsum(1 + self.jitter * rng.normal(size=count)) / order
        at = at[at < turns[-1]]
        # Stribeck's load distribution for point contact. Outside the zone a defect still rattles.
        angle = 2 * np.pi * carried * at
        load = np.clip(1 - (1 - np.cos(angle)) / (2 * self.load_zone), 0, None) ** 1.5
        sizes = (0.1 + load) * rng.lognormal(0, 0.15, len(at))
        if self.condition == "ball":
            sizes[::2] *= 0.7  # it strikes the inner race, further from the sensor, in turn
        length = len(turns)
        position = np.interp(at, turns, np.arange(length) * _OVERSAMPLING).astype(int)
        fine = np.bincount(position, sizes, length * _OVERSAMPLING)
        return np.fft.irfft(np.fft.rfft(fine)[: length // 2 + 1], length)
