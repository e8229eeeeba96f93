"""Envelope spectra in several bands, in multiples of shaft speed and relative to their own floor.

This is the squared envelope spectrum of Randall and Antoni (2011), with the cepstrum pre-whitening
of Borghesani et al. (2013). Nothing here depends on the sample rate, the speed or the amplitude.
"""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

Values = NDArray[np.float32]
Floats = NDArray[np.float64]

BANDS = 7  # of each kind, and one more that spans them all
TOP_HZ = 22_000.0  # accelerometers and their mounts pass little above this
TAPER_POWER = 0.975  # the share of a steady signal's power that `spectrum_of` keeps
_BINS_PER_ORDER = 48  # at least: a short envelope is padded
# SciPy has such lengths, but importing its FFT would add 0.17 s to a command that takes 0.6 s.
_FAST = sorted(2**a * 3**b * 5**c for a in range(1, 27) for b in range(5) for c in range(5))


def fast_length(length: float, *, up: bool = False) -> int:
    """The nearest length, below or above, whose FFT is quick."""
    return int(_FAST[bisect_left(_FAST, length) if up else bisect_right(_FAST, length) - 1])


@dataclass(frozen=True)
class Lines:
    """Spectra over their local floor, so that noise has a mean of 1 at every order."""

    ratio: Values  # (bins, spectra)
    floor: Values
    step: float  # orders from bin to bin
    revolutions: float  # of the shaft, whose inverse is the resolution

    @classmethod
    def of(cls, power: Values, step: float, revolutions: float) -> "Lines":
        """``power`` is ``(spectra, bins)``. Its floor is a running quantile, which lines miss.

        Noise has exponential power, whose 40% quantile is -ln 0.6 of its mean.
        """
        span = min(round(max(1.5, 40 / revolutions) / step), power.shape[1])
        hop = max(span // 2, 1)
        levels = np.sort(sliding_window_view(power, span, axis=1)[:, ::hop])[..., int(0.4 * span)]
        levels = np.ascontiguousarray(levels.T) / np.float32(-np.log(0.6)) + np.float32(1e-30)
        place = ((np.arange(power.shape[1]) - span / 2) / hop).clip(0, len(levels) - 1)
        before = place.astype(int)
        slopes = np.diff(levels, axis=0, append=levels[-1:])
        floor = levels.take(before, 0)
        floor += slopes.take(before, 0) * (place - before).astype(np.float32)[:, None]
        return cls(np.minimum(power.T, 1e8 * floor, order="C") / floor, floor, step, revolutions)

    @property
    def orders(self) -> Floats:
        return np.arange(len(self.ratio), dtype=np.float64) * self.step

    @cached_property
    def _running(self) -> Floats:
        running = np.zeros((len(self.ratio) + 1, self.ratio.shape[1]))
        np.cumsum(self.ratio, axis=0, out=running[1:])
        return running

    def _window(self, orders: ArrayLike, spread: float) -> tuple[Values, Values]:
        """The mean about each order, and how many independent bins it rests on."""
        at = np.abs(np.asarray(orders, np.float64))
        half = np.maximum(spread * at, 0.75 / self.revolutions)
        low, high = (
            np.rint((at + side) / self.step + 0.5).clip(0, len(self.ratio)).astype(int)
            for side in (-half, half)
        )
        count = np.maximum(high - low, 1).astype(np.float32)[..., None]
        total = (self._running.take(high, 0) - self._running.take(low, 0)).astype(np.float32)
        return total / count, np.maximum(count * np.float32(self.step * self.revolutions / 1.4), 1)

    def strength(self, orders: ArrayLike, spread: float = 0.0015) -> Values:
        """How far each order stands out, as ``(..., spectra)``: under 1 is noise, and 3 is plain.

        It is the logarithm of 1 plus the excess in standard deviations. A line is taken to reach
        ``spread`` of its order to either side, since speed and slip wander.
        """
        mean, bins = self._window(orders, spread)
        return np.asarray(np.log1p(np.maximum(mean - 1, 0) * np.sqrt(bins)))

    def power(self, orders: ArrayLike, spread: float = 0.0015) -> Values:
        """The power about each order, with the floor put back."""
        mean, bins = self._window(orders, spread)
        nearest = np.rint(np.asarray(orders) / self.step).clip(0, len(self.floor) - 1).astype(int)
        return np.asarray(mean * bins * self.floor[nearest])

    def without(self, orders: Floats) -> "Lines":
        """The same, with the lines at these orders cut down to the floor."""
        half = np.maximum(0.0012 * orders, 1.6 / self.revolutions)
        ratio = self.ratio.copy()
        for low, high in np.rint(np.c_[orders - half, orders + half] / self.step).astype(int):
            ratio[max(low, 0) : high + 1] = 1
        return Lines(ratio, self.floor, self.step, self.revolutions)


@dataclass(frozen=True)
class Envelopes:
    """``BANDS + 1`` envelopes of the plain signal, then as many of the pre-whitened one."""

    lines: Lines
    bands_hz: Floats  # (envelopes, 2)
    log_kurtosis: Values  # the logarithm of each band's kurtosis, which is 0 for Gaussian noise
    autocorrelations: Values  # (2, lags): of the most impulsive pre-whitened band, and of them all
    lags_per_revolution: float


def spectrum_of(samples: Values) -> NDArray[np.complex64]:
    """Amplitudes in any unit. The ends are tapered, or their step would be heard as an impact."""
    centred = samples[: fast_length(len(samples))] - samples.mean()
    edge = len(centred) // 50
    ramp = np.sin(np.linspace(0, np.pi / 2, edge, dtype=np.float32)) ** 2
    centred[:edge] *= ramp
    centred[len(centred) - edge :] *= ramp[::-1]
    return np.asarray(np.fft.rfft(centred, norm="forward"), np.complex64)


def envelopes(
    spectrum: NDArray[np.complex64], *, sample_rate: float, shaft_hz: float, highest: float
) -> Envelopes:
    """Envelope spectra up to the order ``highest``, from `spectrum_of` a signal.

    The spectrum is cut into overlapping slices just wide enough to hold that modulation, so one
    batch of short inverse FFTs gives all their envelopes. A band's is the sum of its slices'.
    Pre-whitening keeps only the phases, which removes tones and
    resonances, and leaves impacts.
    """
    duration_s = 2 * (len(spectrum) - 1) / sample_rate
    revolutions = shaft_hz * duration_s
    first, last = round(4 * revolutions), min(len(spectrum), round(TOP_HZ * duration_s))
    hop = round(1.1 * highest * revolutions)
    count = max(round((last - first) / hop) - 1, 1)
    hop = min(hop, (last - first) // 2) if count == 1 else (last - first) // (count + 1)
    size = fast_length(max(2.2 * hop, 2.1 * highest * revolutions), up=True)

    starts = np.minimum(np.arange(BANDS), count - 1)  # low bands are narrow, where there is room
    starts = np.maximum(starts, (count * (np.arange(BANDS) / BANDS) ** 1.6).astype(int))
    stops = np.maximum(np.r_[starts[1:], count], starts + 1)
    starts, stops = np.r_[starts, 0], np.r_[stops, count]
    member = (np.arange(count) >= starts[:, None]) & (np.arange(count) < stops[:, None])
    bands = _squared_envelopes(spectrum[first:last], member.astype(np.float32), hop, size)
    bands *= 1 / bands.mean(axis=1, keepdims=True)
    variance = np.einsum("bt,bt->b", bands, bands) / size - 1
    log_kurtosis = np.log((1 + np.tile(stops - starts, 2) * variance.clip(0)) / 2, dtype=np.float32)
    bands *= 1 / np.sort(bands[:, ::7])[:, size // 14, None]  # over its median
    most_impulsive = BANDS + 1 + log_kurtosis[BANDS + 1 : -1].argmax()
    autocorrelations = _autocorrelations(bands[[most_impulsive, -1]])

    # A few loud knocks would drown a squared envelope, so it is compressed above its usual level.
    bands += 2
    np.log(bands, out=bands)
    bands -= bands.mean(axis=1, keepdims=True)
    bands *= _arch(size)
    padded = fast_length(size * max(_BINS_PER_ORDER / revolutions, 1), up=True)
    step = size / padded / revolutions
    power = np.abs(np.fft.rfft(bands, padded, norm="forward")[:, : int(highest / step)])
    power *= padded / size
    power *= power
    bands_hz = (first + hop * np.tile(np.c_[starts + 0.5, stops + 0.5], (2, 1))) / duration_s
    return Envelopes(
        Lines.of(power, step, revolutions),
        bands_hz,
        log_kurtosis,
        autocorrelations,
        size / revolutions,
    )


def _arch(length: int) -> Values:
    """The sine window. Its squares add up to 1 where two overlap by half."""
    return np.sin(np.linspace(0, np.pi, length, dtype=np.float32))


def _squared_envelopes(
    spectrum: NDArray[np.complex64], member: Values, hop: int, size: int
) -> Values:
    """``member`` says which slices each band has. Arrays are reused: fresh memory is slow."""
    sizes, window = np.abs(spectrum), _arch(2 * hop)
    top = sizes.max() + np.float32(1e-30)
    count = member.shape[1]
    bands = np.empty((2, len(member), size), np.float32)
    slices, squared = np.empty((count, size), np.complex64), np.empty((count, size), np.float32)
    for kind, gain in enumerate([1 / top, 1 / (sizes + 1e-7 * top)]):
        views = sliding_window_view(spectrum * gain, 2 * hop)[::hop][:count]
        np.multiply(views, window, out=slices[:, : 2 * hop])
        slices[:, 2 * hop :] = 0
        np.fft.ifft(slices, norm="ortho", out=slices)  # type: ignore[arg-type]
        np.abs(slices, out=squared)
        np.matmul(member, np.square(squared, out=squared), out=bands[kind])
    bands += np.float32(1e-30)
    return bands.reshape(-1, size)


def _autocorrelations(squared: Values) -> Values:
    """The autocorrelation of the peaks alone, which shows the spacing within a burst of impacts.

    A spalled ball often strikes only a few times running, which draws no line in a spectrum.
    """
    edge = squared.shape[1] // 40
    peaks = np.maximum(np.sqrt(squared) - 1.4, 0)
    peaks -= peaks[:, edge:-edge].mean(axis=1, keepdims=True)
    peaks[:, :edge] = peaks[:, -edge:] = 0
    correlation = np.fft.irfft(np.abs(np.fft.rfft(peaks, norm="ortho")) ** 2)
    return np.asarray(correlation / (correlation[:, :1] + 1e-20), np.float32)
