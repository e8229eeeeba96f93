"""Small signals and data sets for the tests, and the oracles that several of them share."""

import zipfile

import numpy as np
import pywt

import judder

RATE = 2000
TONES_HZ = {"healthy": 100, "inner": 300, "outer": 600}


def tone(label, seed, *, rate=RATE, seconds=1.5, gain=1.0):
    """A signal whose class is its pitch."""
    rng = np.random.default_rng(seed)
    time = np.arange(round(seconds * rate)) / rate
    wave = np.sin(2 * np.pi * (TONES_HZ[label] * time + rng.uniform()))
    noise = 0.1 * np.sqrt(rate / RATE) * rng.normal(size=len(time))
    return (gain * (wave + noise)).astype(np.float32)


def tones(labels=("healthy", "inner"), assets=3, each=1, seed=0, **options):
    """A data set in memory, with this many assets of each class and recordings of each asset."""
    rows = [(label, a, n) for label in labels for a in range(assets) for n in range(each)]
    recordings = [
        judder.Recording(
            tone(row[0], [seed, index], **options), options.get("rate", RATE), name=str(row)
        )
        for index, row in enumerate(rows)
    ]
    return judder.Dataset.from_recordings(
        recordings,
        label=[label for label, _, _ in rows],
        asset=[f"{label}-{seed}-{asset}" for label, asset, _ in rows],
        run=[run for _, _, run in rows],
    )


def write_tones(folder, labels=("healthy", "inner"), assets=3, seed=0):
    """The same on disk, in g, with a manifest."""
    folder.mkdir(exist_ok=True)
    lines = ["file,label,asset"]
    for index, (label, asset) in enumerate((each, a) for each in labels for a in range(assets)):
        np.savez(folder / f"{index}.npz", x=tone(label, [seed, index]), fs=RATE, unit="g")
        lines.append(f"{index}.npz,{label},{label}-{seed}-{asset}")
    (folder / "manifest.csv").write_text("\n".join(lines))
    return folder


def rewritten(source, target, member, change):
    """A copy of a model file, with one member changed."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))
    return target


def pywt_scalogram(signal, scales, width, wavelet="cgau8", precision=16):
    """PyWavelets' magnitudes, each sample split into ``width`` so that spans hold whole pieces."""
    coefficients, _ = pywt.cwt(
        signal.astype(float), scales, wavelet, method="fft", precision=precision
    )
    return np.array([row.repeat(width).reshape(width, -1).mean(1) for row in np.abs(coefficients)])


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)
