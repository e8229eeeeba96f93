"""The spectrogram, as ``matplotlib.mlab.specgram`` defines it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from judder.errors import UsageError

_FLOOR, _CEILING = 1e-30, 1e38  # of the PSD, which keep its logarithm finite in float32
_CHUNK_VALUES = 1 << 15  # frames are transformed in chunks that stay in the processor's cache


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
    density = np.full(n_fft // 2 + 1, 1 / (sample_rate * taper @ taper))
    density[1 : (n_fft + 1) // 2] *= 2  # every bin but 0 Hz and Nyquist stands for two

    result = np.empty((*frames.shape[:2], len(density)), np.float32)
    step = max(_CHUNK_VALUES // (frames.shape[1] * n_fft), 1)
    for start in range(0, len(flat), step):
        # In float64: float32 is 0.01 dB off in a bin 80 dB below the strongest.
        parts = np.fft.rfft(frames[start : start + step] * taper).view(np.float64)
        parts *= parts
        power = parts[..., ::2] + parts[..., 1::2]
        power *= density
        np.clip(power, _FLOOR, _CEILING, out=result[start : start + step], casting="same_kind")
    np.log(result, out=result)
    result *= np.float32(10 / np.log(10))
    return result.swapaxes(1, 2).reshape(*values.shape[:-1], len(density), frames.shape[1])
