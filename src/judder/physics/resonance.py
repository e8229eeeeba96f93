"""How a structure rings."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Modes:
    """Damped resonances on the path from a force to a sensor."""

    frequencies_hz: Floats
    damping: Floats
    gains: Floats

    @classmethod
    def random(cls, rng: np.random.Generator, low_hz: float, high_hz: float) -> "Modes":
        count = rng.integers(2, 5)
        return cls(
            rng.uniform(low_hz, high_hz, count),
            rng.uniform(0.02, 0.08, count),
            rng.uniform(0.3, 1.0, count),
        )

    def respond(self, force: Floats, sample_rate: float) -> Floats:
        """Each mode is a second-order band-pass filter, with its gain at its own frequency."""
        ratio = np.fft.rfftfreq(len(force), 1 / sample_rate)[:, None] / self.frequencies_hz
        friction = 2j * self.damping * ratio
        response = (friction / (1 - ratio**2 + friction)) @ self.gains
        return np.fft.irfft(np.fft.rfft(force) * response, len(force))


def unit_rms(values: Floats) -> Floats:
    return values / (values.std() or 1.0)
