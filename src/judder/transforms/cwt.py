"""The scalogram: the magnitude of a continuous wavelet transform, averaged over spans of time.

The filters are built once, in the frequency domain. A wavelet at a large scale is narrow there,
so a short inverse FFT of its band gives samples of the transform at a coarser step. One sparse
matrix then interpolates their magnitudes and averages them over each span.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from judder.errors import UsageError
from judder.threads import pieces, threaded
from judder.transforms.wavelet import REACH, band, kernel

Spectra = NDArray[np.complex64]

_CHUNK_VALUES = 1 << 16  # which stay in the processor's cache
_LANES = 4  # SciPy transforms this many rows in little more than the time of one
_LEAK_TOLERANCE = 0.004  # of the image: how much of it may rest on the leaks' mean alone
_LEAK_SHARE = 0.6  # of a leak's power in a mean magnitude: 0.5 under a stronger signal, 1 alone
_LEAK_GROUP = 8  # bins that share one entry of the table of leaks


def scalogram(
    windows: ArrayLike,
    *,
    scales: ArrayLike,
    wavelet: str = "cgau8",
    width: int,
    precision: int | None = 16,
) -> NDArray[np.float32]:
    """Wavelet magnitudes, averaged over ``width`` equal spans of time.

    The signal is taken to be zero beyond its ends. For ``cgau8``, a scale stands for about
    ``0.7 * sample_rate / scale`` Hz.

    Args:
        windows: ``(..., time)``.
        scales: In samples; each at least 1.
        wavelet: ``cgau1`` to ``cgau8``, as PyWavelets defines them.
        width: Spans of time. A sample that straddles two is shared between them.
        precision: Follow ``pywt.cwt`` at this precision, to within 1%. Its table of the wavelet
            lets a little of any strong resonance into the largest scales. None takes the exact
            wavelet instead, which is cleaner and quicker.

    Returns:
        ``(..., scales, width)``, in the order of ``scales``.
    """
    from scipy import fft

    values = np.atleast_1d(np.asarray(windows, dtype=np.float32))
    flat = values.reshape(-1, values.shape[-1])
    listed = tuple(np.ravel(scales).tolist())
    if not listed or not all(1 <= scale < math.inf for scale in listed) or width < 1:
        raise UsageError("scalogram needs scales of 1 or more, and a width of 1 or more.")
    bank = _bank(flat.shape[1], listed, wavelet, width, precision)
    result = np.empty((len(flat), len(listed), width), np.float32)

    def fill(chunk: slice) -> None:
        spectra, images = fft.fft(flat[chunk], bank.size), result[chunk]
        for each in bank.bands:
            images[:, each.rows] = each.apply(spectra)
        if precision:
            for spectrum, image in zip(spectra, images, strict=True):
                bank.add_leaks(spectrum, image)

    step = max(_CHUNK_VALUES // max(each.filters.size for each in bank.bands), 1)
    list(threaded(fill, pieces(len(flat), step)))
    return result.reshape(*values.shape[:-1], len(listed), width)


@dataclass(frozen=True)
class _Band:
    """Scales that share one length of inverse FFT."""

    rows: NDArray[np.intp]
    bins: NDArray[np.intp] | slice
    filters: Spectra  # (rows, bins)
    pooling: Any  # sparse (width, bins)

    def apply(self, spectra: Spectra) -> NDArray[np.float32]:
        from scipy import fft

        product = np.multiply(spectra[:, None, self.bins], self.filters, order="C").reshape(
            -1, self.filters.shape[1]
        )
        # The FFT's output has time down its first axis, which is what the pooling is quick on.
        magnitudes = np.abs(fft.ifft(product.T, axis=0, norm="forward"))
        pooled: NDArray[np.float32] = self.pooling @ magnitudes
        return pooled.T.reshape(len(spectra), len(self.rows), -1)


@dataclass(frozen=True)
class _Bank:
    size: int
    bands: list[_Band]
    filters: Spectra  # (scales, size)
    leaks: NDArray[np.float32]  # (scales, size / group): each filter's power outside its band
    pooling: Any  # sparse (width, size)

    def add_leaks(self, spectrum: Spectra, image: NDArray[np.float32]) -> None:
        """Add the mean of what lies outside each band; where it matters, redo the scale in full."""
        parts = spectrum.view(np.float32).reshape(-1, 2 * _LEAK_GROUP)
        leaked = _LEAK_SHARE * np.vecdot(self.leaks, np.einsum("fg,fg->f", parts, parts))
        inside = image.copy()
        np.sqrt(np.square(inside) + leaked[:, None], out=image)
        inside -= image
        changes = np.vecdot(inside, inside)
        order = np.argsort(changes)
        allowed = _LEAK_TOLERANCE**2 * np.vecdot(image, image).sum()
        redo = order[np.cumsum(changes[order]) > allowed]
        for start in range(0, len(redo), 2 * _LANES):
            rows = redo[start : start + 2 * _LANES]
            whole = _Band(rows, slice(None), self.filters[rows], self.pooling)
            image[rows] = whole.apply(spectrum[None])[0]


@lru_cache(maxsize=4)
def _bank(
    length: int, scales: tuple[float, ...], wavelet: str, width: int, precision: int | None
) -> _Bank:
    from scipy import fft

    padded = length + REACH * max(scales) + 2
    size = _LEAK_GROUP * int(fft.next_fast_len(math.ceil(padded / _LEAK_GROUP), real=True))
    quick = sorted(factor << shift for factor in (4, 5, 6) for shift in range(size.bit_length()))

    def needs(row: int) -> tuple[int, float, float]:
        """The length of a scale's inverse FFT, and the ends of its band, in bins."""
        per_radian = size / (2 * math.pi * scales[row])
        low, high = (per_radian * end for end in band(wavelet, scales[row], length / width))
        # Interpolation errors average out over a span that holds several samples. Where it
        # would hold few, sample finer than the band needs.
        needed = max(high - low, min(2.5 * (high - low), 1.5 * width * size / length), 16)
        return min([size, *(each for each in quick if each >= needed)]), low, high

    groups: list[tuple[int, int, list[int]]] = []  # a length, its first bin, and its rows
    for row in sorted(range(len(scales)), key=needs, reverse=True):
        count, low, high = needs(row)
        for have, first, rows in groups:
            fits = have == size or first - 1 <= low < high <= first + have + 1
            if fits and (have == count or len(rows) % _LANES):
                rows.append(row)
                break
        else:
            groups.append((count, round(count * low / (high - low)), [row]))

    filters = np.empty((len(scales), size), np.complex64)
    for row, scale in enumerate(scales):
        filters[row] = fft.fft(kernel(wavelet, scale, size, precision)) / size
    outside = np.square(np.abs(filters)) * np.float32(size / length)
    bands = []
    for count, first, group in groups:
        members, bins = np.array(group), (np.arange(count) + first) % size
        pooling = _pooling(length, width, size, count)
        bands.append(_Band(members, bins, filters[np.ix_(members, bins)], pooling))
        outside[np.ix_(members, bins)] = 0
    leaks = outside.reshape(len(scales), -1, _LEAK_GROUP).mean(axis=2)
    return _Bank(size, bands, filters, leaks, _pooling(length, width, size, size))


def _pooling(length: int, width: int, size: int, count: int) -> Any:
    """From ``count`` samples across ``size``, to their linear interpolant's mean over each span."""
    from scipy import sparse

    position = np.arange(length) * count / size
    left = position.astype(int)
    weights = np.concatenate([1 - (position - left), position - left])
    cells = (np.tile(np.arange(length), 2), np.concatenate([left, (left + 1) % count]))
    interpolate = sparse.csr_array((weights, cells), shape=(length, count))
    # Cut time at the edges of both samples and spans; each piece belongs to one of each.
    cuts = np.union1d(np.arange(length + 1) * width, np.arange(width + 1) * length)
    cells = (cuts[:-1] // length, cuts[:-1] // width)
    average = sparse.csr_array((np.diff(cuts) / length, cells), shape=(width, length))
    return (average @ interpolate).astype(np.float32)
