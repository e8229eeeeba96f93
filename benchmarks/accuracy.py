"""How far the transforms lie from their oracles: python benchmarks/accuracy.py DATA...

It takes 5,000 samples from the middle of each channel of each recording that is long enough.
"""

import sys

import numpy as np
import pywt
from matplotlib import mlab

import judder
from judder.transforms import scalogram, spectrogram

LENGTH, WIDTH, SCALES = 5000, 224, np.arange(1, 257)


def errors(signal):
    magnitudes = np.abs(pywt.cwt(signal, SCALES, "cgau8", method="fft", precision=16)[0])
    totals = np.pad(magnitudes.cumsum(axis=1), ((0, 0), (1, 0)))
    edges = np.linspace(0, LENGTH, WIDTH + 1)
    areas = np.diff([np.interp(edges, np.arange(LENGTH + 1), row) for row in totals])
    expected, found = areas * WIDTH / LENGTH, scalogram(signal, scales=SCALES, width=WIDTH)
    power = mlab.specgram(signal, 32, 12_000, noverlap=27)[0]
    db = spectrogram(signal, n_fft=32, hop=5, sample_rate=12_000)
    return (
        100 * np.linalg.norm(found - expected) / np.linalg.norm(expected),
        np.abs(db - 10 * np.log10(np.maximum(power, 1e-30))).max(),
    )


def show(name, signals):
    relative, db = np.array([errors(signal) for signal in signals]).T
    print(
        f"{name}: {len(db)} signals; scalogram median {np.median(relative):.2f}%, "
        f"worst {relative.max():.2f}%; spectrogram worst {db.max():.1e} dB"
    )


def middles(data):
    for entry in judder.Dataset(data):
        for row in entry.open().read().samples:
            if len(row) >= LENGTH:
                yield row[(len(row) - LENGTH) // 2 :][:LENGTH].astype(float)


if __name__ == "__main__":
    show("white noise", np.random.default_rng(0).normal(size=(10, LENGTH)))
    for path in sys.argv[1:]:
        show(path, middles(path))
