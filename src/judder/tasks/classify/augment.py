"""Changing windows as another load, mounting or neighbouring machine would."""

import numpy as np

from judder.recording import Samples
from judder.transforms.resampling import PASS_BAND

_KNOTS = 12  # of the frequency response, which keeps it smoother than any resonance
_PATH_DB = 4.0  # at each knot: a little more than a change of load moves a spectrum
_TONES = 4  # at most, of which about half are heard
_TONE_DB = (-30.0, -3.0)  # relative to the window's own power


def augment(windows: Samples, rng: np.random.Generator) -> Samples:
    """Give each window a smooth random frequency response, and a few steady tones."""
    count, channels, length = windows.shape
    spectra = np.fft.rfft(windows)
    bins = spectra.shape[-1]
    # Knots and tones lie closer together at low frequencies, as a machine's lines do.
    position = np.sqrt(np.linspace(0, 1, bins)) * (_KNOTS - 1)
    hats = np.clip(1 - np.abs(position - np.arange(_KNOTS)[:, None]), 0, None).astype(np.float32)
    knots = rng.normal(0, _PATH_DB, (count, 1, _KNOTS)) * rng.random((count, 1, 1))
    knots -= knots.mean(axis=-1, keepdims=True)  # the overall level is evidence, so it stays
    spectra *= 10 ** (np.einsum("nck,kf->ncf", knots.astype(np.float32), hats) / 20)

    shape = (count, channels, _TONES)
    at = 1 + (rng.random(shape) ** 1.5 * PASS_BAND * length).astype(int)
    sizes = 10 ** (rng.uniform(*_TONE_DB, shape) / 20) * (rng.random(shape) < 0.5)
    sizes *= windows.std(axis=-1, keepdims=True) * length / np.sqrt(2)
    tones = sizes * np.exp(2j * np.pi * rng.random(shape))
    np.put_along_axis(spectra, at, np.take_along_axis(spectra, at, -1) + tones, -1)
    return np.fft.irfft(spectra, length).astype(np.float32, copy=False)
