"""Small signals and data sets for the tests, and the oracles that several of them share."""

import zipfile

import numpy as np
import pywt

import judder
from judder.physics import Cutter
from judder.training.task import make_task, settings_for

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


def cut(tool, wear_um, seed=0):
    """One channel of vibration, in g."""
    whole = Cutter(seed=tool).cut(wear_um, duration_s=0.3, sample_rate=25_000, seed=seed)
    return judder.Recording(whole.samples[3], 25_000, ["x"], ["g"], name=f"T{tool} cut {seed}")


def cuts(tools=range(4)):
    rows = [(tool, n, Cutter(seed=tool).wear_um(n / 7)) for tool in tools for n in range(8)]
    assets, orders, wear = zip(*rows, strict=True)
    recordings = [cut(tool, wear_um, n) for tool, n, wear_um in rows]
    return judder.Dataset.from_recordings(recordings, asset=assets, order=orders, wear_um=wear)


def write_tones(folder, labels=("healthy", "inner"), assets=3, seed=0):
    """The same on disk, in g, with a manifest."""
    folder.mkdir(exist_ok=True)
    lines = ["file,label,asset"]
    for index, (label, asset) in enumerate((each, a) for each in labels for a in range(assets)):
        np.savez(folder / f"{index}.npz", x=tone(label, [seed, index]), fs=RATE, unit="g")
        lines.append(f"{index}.npz,{label},{label}-{seed}-{asset}")
    (folder / "manifest.csv").write_text("\n".join(lines))
    return folder


def task_for(data, **settings):
    return make_task(data, settings_for(settings, None, scoring=True), None, progress=False)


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
