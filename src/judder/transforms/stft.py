"""The spectrogram, as ``matplotlib.mlab.specgram`` defines it."""

from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from judder.errors import UsageError
from judder.threads import pieces, threaded

_FLOOR, _CEILING = 1e-15, 1e19  # of the PSD's root, which keep its logarithm finite in float32
_ALONE = np.float32(0.5**0.5)  # 0 Hz and Nyquist have no negative twin
_CHUNK_VALUES = 1 << 17  # frames are transformed in chunks that stay in the processor's cache


def spectrogram(
    windows: ArrayLike, *, n_fft: int, hop: int, sample_rate: float
) -> NDArray[np.float32]:
    """One-sided power spectral density, in dB relative to 1 unit²/Hz, floored at -300 dB.

    Frames get a symmetric Hann window, and are neither detrended nor centred. A window shorter
    than ``n_fft`` gives one zero-padded frame.

    Args:
        windows: ``(..., time)``.
        n_fft: Samples in a frame.
        hop: Samples from one frame to the next.
        sample_rate: Hz.

    Returns:
        ``(..., n_fft // 2 + 1, frames)``, lowest frequency first.
    """
    if n_fft < 3 or hop < 1 or not sample_rate > 0:
        raise UsageError(
            "spectrogram needs n_fft of 3 or more, and a positive hop and sample_rate, "
            f"not {n_fft}, {hop} and {sample_rate}."
        )
    values = np.atleast_1d(windows)
    flat = values.reshape(-1, values.shape[-1])
    if flat.shape[1] < n_fft:
        flat = np.pad(flat, ((0, 0), (0, n_fft - flat.shape[1])))
    frames = sliding_window_view(flat, n_fft, axis=1)[:, ::hop]
    taper = np.hanning(n_fft)
    taper *= np.sqrt(2 / (sample_rate * taper @ taper))  # a bin stands for two frequencies
    result = np.empty((*frames.shape[:2], n_fft // 2 + 1), np.float32)

    def fill(chunk: tuple[slice, slice]) -> None:
        # In float64: float32 is 0.01 dB off in a bin 80 dB below the strongest.
        tapered, part = frames[chunk].astype(np.float64, order="C"), result[chunk]
        tapered *= taper
        np.abs(np.fft.rfft(tapered).astype(np.complex64), out=part)
        part[..., 0] *= _ALONE
        if not n_fft % 2:
            part[..., -1] *= _ALONE
        np.log(part.clip(_FLOOR, _CEILING, out=part), out=part)
        part *= np.float32(20 / np.log(10))

    columns = max(_CHUNK_VALUES // n_fft, 1)
    rows = max(columns // frames.shape[1], 1)
    chunks = product(pieces(len(frames), rows), pieces(frames.shape[1], columns))
    list(threaded(fill, chunks))
    return result.swapaxes(1, 2).reshape(*values.shape[:-1], result.shape[2], result.shape[1])
