"""Judder beside its peers, in one run: python benchmarks/speed.py [RECORDING...]

Each recording given adds a row for the scalogram of its first 5,000 samples.
"""

import io
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pywt
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import judder
from judder.training import PRESETS
from judder.transforms import Frontend, scalogram
from timing import machine, medians

RNG = np.random.default_rng(0)


def row(work, ours, peer, theirs):
    mine, other = medians(ours, theirs)
    print(f"{work:48}{1e3 * mine:9.2f} ms {1e3 * other:9.2f} ms {other / mine:7.1f}x  {peer}")


def scalograms(name, signal):
    scales = np.arange(1, 257)
    row(
        f"Scalogram 5,000 x 256 x 224, {name}",
        lambda: scalogram(signal, scales=scales, width=224),
        f"PyWavelets {version('PyWavelets')}, FFT",
        lambda: pywt.cwt(signal, scales, "cgau8", method="fft"),
    )


def spectrogram_images():
    """SeReViT's pictures. Matplotlib is at its quickest: one figure, reused, and no file."""
    windows = RNG.normal(size=(16, 1, 100)).astype(np.float32)
    frontend = Frontend(
        sample_rate=12_000,
        low_pass=False,
        window=100,
        channels=["x"],
        units=[None],
        transform=PRESETS["serevit-paper"].transform(100),
        height=128,
        width=128,
    )
    canvas = FigureCanvasAgg(Figure((1.28, 1.28), dpi=100))
    axes = canvas.figure.add_axes((0, 0, 1, 1))
    axes.axis("off")

    def drawn():
        images = []
        for window in windows:
            *_, image = axes.specgram(window[0], NFFT=32, Fs=12_000, noverlap=27)
            canvas.draw()
            images.append(np.array(canvas.buffer_rgba())[..., :3])
            image.remove()
        return np.stack(images).transpose(0, 3, 1, 2).astype(np.float32, order="C") / 127.5 - 1

    def saved():
        for window in windows:
            figure = Figure((1.28, 1.28), dpi=100)
            fresh = figure.add_axes((0, 0, 1, 1))
            fresh.specgram(window[0], NFFT=32, Fs=12_000, noverlap=27)
            fresh.axis("off")
            figure.savefig(io.BytesIO(), format="png")

    work, peer = "16 spectrogram images, 128 x 128", f"Matplotlib {version('matplotlib')}"
    row(work, lambda: frontend.images(windows), f"{peer}, a figure saved for each", saved)
    row(work, lambda: frontend.images(windows), f"{peer}, one canvas redrawn", drawn)


def text(folder, rows, columns):
    path = Path(folder, "table.csv")
    pl.DataFrame(RNG.normal(size=(rows, columns))).write_csv(path, float_precision=6)
    row(
        f"Read CSV, {rows:,} x {columns} ({path.stat().st_size / 1e6:.1f} MB)",
        lambda: judder.read(path),
        f"pandas {pd.__version__}, read_csv",
        lambda: pd.read_csv(path),
    )


if __name__ == "__main__":
    print(machine())
    print(f"{'':48}{'Judder':>12} {'Peer':>12}")
    scalograms("white noise", RNG.normal(size=5000))
    for file in sys.argv[1:]:
        scalograms(Path(file).name, judder.read(file).samples[0, :5000].astype(float))
    spectrogram_images()
    with tempfile.TemporaryDirectory() as scratch:
        for shape in [(20_000, 4), (220_000, 7), (5_000_000, 1), (5_000_000, 4)]:
            text(scratch, *shape)
