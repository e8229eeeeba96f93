"""How a structure rings."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

_OVERSAMPLING = 4  # impacts fall between samples; they are placed on a finer grid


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

    def response(self, frequencies_hz: ArrayLike) -> NDArray[np.complex128]:
        """Each mode is a second-order band-pass filter, with its gain at its own frequency."""
        ratio = np.asarray(frequencies_hz)[:, None] / self.frequencies_hz
        friction = 2j * self.damping * ratio
        return np.asarray((friction / (1 - ratio**2 + friction)) @ self.gains)

    def respond(self, force: Floats, sample_rate: float) -> Floats:
        response = self.response(np.fft.rfftfreq(len(force), 1 / sample_rate))
        return np.fft.irfft(np.fft.rfft(force) * response, len(force))


def impulses(at: Floats, sizes: Floats, revolutions: Floats) -> Floats:
    """Blows at these angles of a shaft whose angle at each sample is ``revolutions``, unaliased."""
    length = len(revolutions)
    position = np.interp(at, revolutions, np.arange(length) * _OVERSAMPLING).astype(int)
    fine = np.bincount(position, sizes, length * _OVERSAMPLING)
    return np.fft.irfft(np.fft.rfft(fine)[: length // 2 + 1], length)


def unit_rms(values: Floats) -> Floats:
    return values / (values.std() or 1.0)
