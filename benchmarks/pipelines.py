"""From windows to a network's input, as people do it with Matplotlib and PyWavelets."""

from functools import partial

import numpy as np
import pywt
import torch
from matplotlib import colormaps, mlab
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from torch.nn.functional import adaptive_avg_pool2d


def imagers(frontend):
    """By name, functions of ``(count, window)`` that give a batch of images."""
    transform = frontend.transform
    if transform.kind == "scalogram":
        cwt = partial(pywt.cwt, scales=transform.scales, wavelet="cgau8", method="fft")
        return {"PyWavelets": pooled(frontend, lambda window: np.abs(cwt(window)[0]))}
    overlap = transform.n_fft - transform.hop
    options = {"NFFT": transform.n_fft, "Fs": frontend.sample_rate, "noverlap": overlap}
    return {
        "Matplotlib's figure": canvas(frontend.shape, options),
        "Matplotlib's array": pooled(
            frontend, lambda window: np.sqrt(mlab.specgram(window, **options)[0][: transform.bins])
        ),
    }


def pooled(frontend, magnitudes):
    def images(windows):
        maps = (torch.from_numpy(magnitudes(window)).float()[None] for window in windows)
        maps = torch.stack([adaptive_avg_pool2d(each, frontend.shape[1:]) for each in maps])
        if levels := frontend.levels:
            return (20 * maps.log10() - levels.centre_db[0]) / levels.spread_db[0]
        shades = (maps / maps.amax((2, 3), keepdim=True))[:, 0].numpy()
        return as_batch(colormaps["viridis"](shades, bytes=True)[..., :3])

    return images


def canvas(shape, options):
    """Matplotlib at its quickest: one figure, reused, and no file."""
    planes, height, width = shape
    surface = FigureCanvasAgg(Figure((width / 100, height / 100), dpi=100))
    axes = surface.figure.add_axes((0, 0, 1, 1))
    axes.axis("off")

    def drawn(window):
        *_, image = axes.specgram(window, **options)
        surface.draw()
        image.remove()
        return np.array(surface.buffer_rgba())[..., :planes]

    return lambda windows: as_batch(np.stack([drawn(window) for window in windows]))


def as_batch(pixels):
    return torch.from_numpy(pixels).permute(0, 3, 1, 2).contiguous() / 127.5 - 1
