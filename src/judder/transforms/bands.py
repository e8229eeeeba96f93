"""The front end of wear and healthy-only models: each window's levels, with amplitude kept."""

from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from pydantic import Field, model_validator

from judder.recording import Samples, Signal
from judder.transforms.frontend import Intake

Decibels = NDArray[np.float32]

# Along the last axis of levels: the RMS with the mean, the AC RMS without it, and then the bands.
TOTAL, AC_RMS, BANDS = 0, 1, slice(2, None)

_BATCH_VALUES = 1 << 17  # which stay in the processor's cache
_RANGE = 1e-10  # of a window's power: what lies further down is rounding, not signal
_TINY = 1e-30  # keeps the logarithm of silence finite
_IMPACTS = 6.0  # of kurtosis, which is 3 for noise


class BandLevels(Intake):
    """A band's level is the mean over half-overlapping Hann frames of its power in dB.

    The frames are those of Welch (1967). Averaging decibels, not power, keeps one knock or spike
    from moving a level much.
    """

    n_fft: int = Field(ge=8)
    edges: tuple[int, ...] = Field(min_length=2)  # each band runs from one FFT bin up to the next

    @model_validator(mode="after")
    def _fits(self) -> Self:
        rising = all(a < b for a, b in pairwise([0, *self.edges, self.n_fft // 2 + 1]))
        if not rising or self.n_fft > self.window or len(self.units) != len(self.channels):
            raise ValueError("the bands, frames and units must fit the window and the channels")
        return self

    @cached_property
    def bands_hz(self) -> list[tuple[float, float]]:
        step = self.sample_rate / self.n_fft
        return list(pairwise((edge - 0.5) * step for edge in self.edges))

    def levels(self, windows: Samples) -> Decibels:
        """``(count, channels, window)`` to ``(count, channels, 2 + bands)``, in dB re 1 unit."""
        mean = windows.mean(axis=-1, keepdims=True, dtype=np.float64)
        centred = np.subtract(windows, mean, order="C")
        variance = np.einsum("...t,...t->...", centred, centred)[..., None] / self.window
        floor = _RANGE * (variance + 1e-4 * mean**2) + _TINY
        taper = np.hanning(self.n_fft)
        frames = sliding_window_view(centred, self.n_fft, axis=-1)[..., :: self.n_fft // 2, :]
        parts = np.fft.rfft(frames * taper).view(np.float64)[..., : 2 * self.edges[-1]]
        power = np.add.reduceat(parts * parts, 2 * np.array(self.edges[:-1]), axis=-1)
        bands = np.log10(power * (2 / (self.n_fft * taper @ taper)) + floor[..., None])
        broad = np.log10(np.concatenate([variance + mean**2, variance], axis=-1) + floor)
        return np.array(10 * np.concatenate([broad, bands.mean(axis=-2)], axis=-1), np.float32)

    def measure(self, signal: Signal) -> Decibels:
        """The levels of every window of a signal, in one pass."""
        return np.concatenate([self.levels(each) for each in self.windows(signal, self._batch)])

    def has_impacts(self, signal: Signal) -> NDArray[np.bool_]:
        """For each channel, whether most windows are spiky, as a sensor's own noise never is.

        A converter that only now and then flips its last bit is spiky too, but repeats itself.
        """
        spiky = []
        for windows in self.windows(signal, self._batch):
            squares = (windows - windows.mean(axis=-1, keepdims=True, dtype=np.float64)) ** 2
            peaked = (squares**2).mean(axis=-1) > _IMPACTS * squares.mean(axis=-1) ** 2
            spiky.append(peaked & ((np.diff(windows) == 0).mean(axis=-1) < 0.5))
        return np.asarray(np.concatenate(spiky).mean(axis=0) > 0.5)

    @property
    def _batch(self) -> int:
        return max(_BATCH_VALUES // (self.window * len(self.channels)), 1)
