"""The classic statistics of vibration analysis (Lei et al., 2008), as a forest takes them."""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from judder.recording import Samples

_BANDS, _ENVELOPE_BANDS = 16, 8  # wide, so that a change of speed moves few lines between them
_STATISTICS = (
    *("RMS", "peak", "crest factor", "shape factor", "impulse factor", "clearance factor"),
    *("kurtosis", "ratio of peaks", "spectral centroid", "spectral spread", "spectral flatness"),
)
COUNT = len(_STATISTICS) + _BANDS + _ENVELOPE_BANDS
LEVELS = 2  # the first features, which alone change with gain


def names(sample_rate: float) -> list[str]:
    edges = np.linspace(0, sample_rate / 2, _BANDS + 1)
    bands = [f"band from {low:.0f} to {high:.0f} Hz" for low, high in pairwise(edges)]
    return [f"the {name}" for name in (*_STATISTICS, *bands, *["modulation"] * _ENVELOPE_BANDS)]


def features(windows: Samples) -> Samples:
    """``(..., window)`` to ``(..., COUNT)``, all in dB.

    The statistics come first, then each band's share of the spectrum, and then of the squared
    envelope's spectrum.
    """
    tiny = 1e-20
    x = windows - windows.mean(axis=-1, keepdims=True, dtype=np.float64)
    length = x.shape[-1]
    rms = np.sqrt(np.vecdot(x, x) / length) + tiny
    x /= rms[..., None]
    size, squares = np.abs(x), x * x
    high, low = x.max(axis=-1) + tiny, tiny - x.min(axis=-1)
    crest, mean = np.maximum(high, low), size.mean(axis=-1) + tiny
    power = _shares(x)
    frequency, band_starts, envelope_starts = _axes(power.shape[-1])
    centroid = power @ frequency
    statistics = [
        rms,
        rms * crest,
        crest,
        1 / mean,
        crest / mean,
        crest / (np.sqrt(size).mean(axis=-1) ** 2 + tiny),
        np.vecdot(squares, squares) / length,
        high / low,
        centroid,
        np.sqrt(np.abs(power @ frequency**2 - centroid**2)),
        np.exp(np.log(power).mean(axis=-1)) * power.shape[-1],
    ]
    bands = np.add.reduceat(power, band_starts, axis=-1)
    envelope = np.add.reduceat(_shares(squares), envelope_starts, axis=-1)
    values = np.concatenate([np.stack(statistics, -1), np.sqrt(bands), np.sqrt(envelope)], -1)
    return np.array(20 * np.log10(values + tiny), np.float32)


@lru_cache(maxsize=8)
def _axes(bins: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each bin's frequency, and the first bin of each band of the spectrum and of the envelope."""
    # Impacts repeat slowly, so the envelope's bands are closest at the low end.
    envelope = np.geomspace(1, bins / 4, _ENVELOPE_BANDS).astype(int) - 1
    return np.linspace(0, 1, bins + 1)[1:], np.arange(_BANDS) * bins // _BANDS, envelope


def _shares(x: np.ndarray) -> np.ndarray:
    """Each frequency's share of the power, leaving out 0 Hz."""
    power = np.abs(np.fft.rfft(x)[..., 1:]) ** 2 + 1e-12
    shares: np.ndarray = power / power.sum(axis=-1, keepdims=True)
    return shares
