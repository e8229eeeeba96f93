"""Inputs for scale.py: python benchmarks/simulated.py KIND PATH SIZE"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
import soundfile
from nptdms import ChannelObject, TdmsWriter

from judder.physics import BearingRig, Cutter

RATE, FAST_RATE = 12_000, 48_000
LABELS = ("healthy", "outer")


def ten_seconds(label="outer", sample_rate=FAST_RATE, seed=0):
    return (
        BearingRig(label, seed=0)
        .record(sample_rate=sample_rate, duration_s=10, seed=seed)
        .samples[0]
    )


def files(path, count):
    """Of half a second, each of another bearing."""
    for n in range(count):
        label = LABELS[n % 2]
        (path / label).mkdir(parents=True, exist_ok=True)
        samples = BearingRig(label, seed=n).record(duration_s=0.5).samples[0]
        soundfile.write(path / label / f"{n}.wav", samples, RATE, "FLOAT")


def wav(path, seconds, label="outer"):
    with soundfile.SoundFile(path, "w", RATE, 1, "FLOAT") as file:
        for seed in range(seconds // 10):
            file.write(ten_seconds(label, RATE, seed))


def halves(path, seconds):
    for label in LABELS:
        (path / label).mkdir(parents=True)
        wav(path / label / "long.wav", seconds // 2, label)


def csv(path, size):
    lines = pl.DataFrame({"x": ten_seconds()}).write_csv(include_header=False, float_precision=6)
    with path.open("w") as out:
        out.writelines([f"Sample rate: {FAST_RATE} Hz\n", *[lines] * (size // len(lines))])


def tdms(path, size):
    """In one chunk."""
    samples = np.resize(ten_seconds(), size // 4)
    with TdmsWriter(path) as writer:
        writer.write_segment([ChannelObject("g", "x", samples, {"wf_increment": 1 / FAST_RATE})])


def cuts(path, count):
    """As large as PHM2010's."""
    path.mkdir()
    rows = ["file,sample_rate,asset,wear_um"]
    for n in range(count):
        cutter = Cutter(seed=n // 315)
        wear = cutter.wear_um(n % 315 / 314)
        table = pl.DataFrame(np.tile(cutter.cut(wear, duration_s=0.55, seed=n).samples, 8).T)
        table.write_csv(path / f"{n}.csv", include_header=False, float_precision=3)
        rows.append(f"{n}.csv,50000,c{n // 315},{wear:.0f}")
    (path / "manifest.csv").write_text("\n".join(rows))


if __name__ == "__main__":
    kind, path, size = sys.argv[1:]
    {each.__name__: each for each in (files, wav, halves, csv, tdms, cuts)}[kind](
        Path(path), int(size)
    )
