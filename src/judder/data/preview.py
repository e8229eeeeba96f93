"""A waveform's outline and its spectrum, gathered in one pass over a signal of any length."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from judder.recording import Samples, Signal
from judder.transforms import spectrogram

MOST_CHANNELS = 8
_POINTS = 600
_N_FFT = 2048
_FRAMES_PER_BLOCK = 64


@dataclass(frozen=True)
class Preview:
    """Without a sample rate, time is in samples and frequency in cycles for each sample."""

    name: str
    unit: str | None
    sample_rate: float | None
    time: NDArray[np.float64]
    low: Samples
    high: Samples
    frequency: NDArray[np.float64]
    density_db: NDArray[np.float64]


class Sketcher:
    def __init__(self, signal: Signal) -> None:
        self._signal = signal
        self._rate = signal.sample_rate or 1.0
        count = min(len(signal.channels), MOST_CHANNELS)
        self._seen = 0
        self._step = 1  # samples to each point of the outline; it doubles as the signal grows
        self._starts = np.empty(0, np.int64)
        self._low = self._high = np.empty((count, 0), np.float32)
        self._n_fft = 0
        self._spectra: list[NDArray[np.float64]] = []

    def add(self, block: Samples) -> None:
        block = block[: len(self._low)]
        length = block.shape[1]
        while (self._seen + length) > 2 * _POINTS * self._step:
            self._step *= 2
        cuts = np.arange(0, length, self._step)
        starts = np.concatenate([self._starts, self._seen + cuts])
        low = np.hstack([self._low, np.minimum.reduceat(block, cuts, axis=1)])
        high = np.hstack([self._high, np.maximum.reduceat(block, cuts, axis=1)])
        _, merged = np.unique(starts // self._step, return_index=True)
        self._starts = starts[merged]
        self._low = np.minimum.reduceat(low, merged, axis=1)
        self._high = np.maximum.reduceat(high, merged, axis=1)
        self._seen += length

        self._n_fft = self._n_fft or int(np.clip(length // 4, 4, _N_FFT))
        if length >= self._n_fft or not self._spectra:
            hop = max(self._n_fft // 2, length // _FRAMES_PER_BLOCK)
            centred = block - block.mean(axis=1, keepdims=True)
            db = spectrogram(centred, n_fft=self._n_fft, hop=hop, sample_rate=self._rate)
            self._spectra.append((10 ** (db.astype(np.float64) / 10)).mean(axis=2))

    def previews(self) -> list[Preview]:
        signal, time = self._signal, self._starts / self._rate
        frequency = np.fft.rfftfreq(self._n_fft, 1 / self._rate).astype(np.float64)
        density_db = 10 * np.log10(np.mean(self._spectra, axis=0))
        return [
            Preview(name, unit, signal.sample_rate, time, low, high, frequency, density)
            for name, unit, low, high, density in zip(
                signal.channels, signal.units, self._low, self._high, density_db, strict=False
            )
        ]
