"""Filtered resampling and windowing, of signals that arrive in blocks of any size.

`resampled` and `low_passed` yield exactly one block, perhaps empty, for each that they take, and
the rest once their input ends. A live stream relies on that to drive them a block at a time.
"""

from collections.abc import Iterable, Iterator

import numpy as np
import soxr
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from judder.recording import Samples, same_rate

# The shared low-pass filter, in shares of the sample rate: flat to PASS_BAND, and 80 dB down from
# STOP_BAND, where soxr's own filter starts to fall. So nothing that is left tells a resampled
# signal from one recorded at the model's rate.
PASS_BAND = 0.40
STOP_BAND = 0.455
# These are the taps of scipy.signal's kaiserord and firwin, which a test checks. Importing that
# would add 0.6 s to a command that takes as long.
_HALF = 46
_TAPS = np.sinc((PASS_BAND + STOP_BAND) * np.arange(-_HALF, _HALF + 1))
_TAPS *= np.kaiser(len(_TAPS), 7.86)
_TAPS /= _TAPS.sum()
_FFT = 1024  # long enough that the overlap of the taps costs little
_RESPONSE = np.fft.rfft(_TAPS, _FFT)


def resample(samples: ArrayLike, *, sample_rate: float, to: float) -> Samples:
    """Resample ``(time,)`` or ``(channels, time)`` through an anti-aliasing filter."""
    values = np.asarray(samples, dtype=np.float32)
    result = np.concatenate(list(resampled([np.atleast_2d(values)], sample_rate, to)), axis=1)
    return result[0] if values.ndim == 1 else result


def resampled(blocks: Iterable[Samples], sample_rate: float, to: float) -> Iterator[Samples]:
    if same_rate(sample_rate, to):
        yield from blocks
        return
    stream = None
    for block in blocks:
        if stream is None:
            stream = soxr.ResampleStream(sample_rate, to, len(block))
            # soxr takes the signal to be zero beyond its ends, where an offset would ring.
            offset = block[:, :1].copy()
        yield stream.resample_chunk(np.ascontiguousarray((block - offset).T)).T + offset
    if stream is not None:
        yield stream.resample_chunk(np.empty((0, len(offset)), np.float32), last=True).T + offset


def low_passed(blocks: Iterable[Samples]) -> Iterator[Samples]:
    """Apply the shared low-pass filter, with no delay. The ends are held at their last value."""
    held = None
    for block in blocks:
        if block.shape[1]:
            lead = np.repeat(block[:, :1], _HALF, axis=1) if held is None else held
            held = np.concatenate([lead, block], axis=1)
        if held is not None and held.shape[1] > 2 * _HALF:
            yield _filter(held)
            held = held[:, -2 * _HALF :].copy()
        else:
            yield block[:, :0]
    if held is not None:
        yield _filter(np.concatenate([held, np.repeat(held[:, -1:], _HALF, axis=1)], axis=1))


def _filter(block: Samples) -> Samples:
    """Valid-mode convolution, by overlap-save."""
    length, step = block.shape[1] - 2 * _HALF, _FFT - 2 * _HALF
    padded = np.empty((len(block), block.shape[1] + -length % step))
    padded[:, : block.shape[1]], padded[:, block.shape[1] :] = block, block[:, -1:]
    spectra = np.fft.rfft(sliding_window_view(padded, _FFT, axis=1)[:, ::step])
    spectra *= _RESPONSE
    pieces = np.fft.irfft(spectra)[..., 2 * _HALF :].astype(np.float32)
    return pieces.reshape(len(block), -1)[:, :length]


def windowed(blocks: Iterable[Samples], window: int, most: int) -> Iterator[Samples]:
    """Consecutive windows as ``(count, channels, window)``, at most ``most`` at a time.

    A tail shorter than a window is left out.
    """
    held = None
    for block in blocks:
        held = block if held is None else np.concatenate([held, block], axis=1)
        windows, held = cut_windows(held, window)
        for start in range(0, len(windows), most):
            yield windows[start : start + most]


def cut_windows(samples: Samples, window: int) -> tuple[Samples, Samples]:
    """The whole windows of ``(channels, time)``, and what is left over."""
    count = samples.shape[1] // window
    whole = samples[:, : count * window].reshape(len(samples), count, window)
    return whole.swapaxes(0, 1), samples[:, count * window :]
