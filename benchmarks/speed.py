"""Judder beside its peers, in one run: python benchmarks/speed.py [--cwru FOLDER] [PART...]

The parts are transforms, networks, paper, rocket, commands and text. A peer that is not installed
is left out: pip install aeon fCWT ssqueezepy. CWRU's folder, with its manifest, adds real signals
to the transforms, and the comparison with MiniRocket.
"""

import argparse
import copy
import multiprocessing
import os
import subprocess
import sys
import tempfile
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pywt
import soundfile
import torch
from scipy import signal

import judder
import plain
from judder.physics import BearingRig
from judder.tasks.classify.loop import Trainer
from judder.tasks.classify.network import restore
from judder.tasks.classify.presets import PRESETS
from judder.training.device import has_bf16
from judder.transforms import resample, scalogram, spectrogram
from pipelines import imagers
from timing import machine, medians, named, row, shown

RNG = np.random.default_rng(0)
RATE, WINDOW = 12_000, 2048
CPU = torch.device("cpu")


def simulated(label, samples, seed=0):
    recording = BearingRig(label, seed=seed).record(duration_s=max(samples / RATE, 1) + 0.01)
    return recording.samples[0, :samples]


def briefly_trained(preset):
    """Speed does not depend on the weights."""
    window, labels = PRESETS[preset].window or WINDOW, ["healthy", "outer"] * 2
    each = [judder.Recording(simulated(x, 4 * window, n), RATE) for n, x in enumerate(labels)]
    data = judder.Dataset.from_recordings(each, label=labels, asset=list("abcd"))
    return judder.train(data, model=preset, epochs=1, progress=False)


def transforms(cwru):
    scalograms("simulated fault", simulated("outer", 5000))
    for name, precision in [("105.mat", 16), ("130.mat", 16), ("130.mat", None)] if cwru else ():
        [entry] = [each for each in judder.Dataset(cwru) if Path(each.name).name == name]
        samples, exact = entry.open().read().samples[0, :5000], ", exact wavelet" * (not precision)
        scalograms(f"CWRU's {name}{exact}", samples, precision)
    spectrograms(count=1024, window=100, n_fft=32, hop=5)
    spectrograms(count=256, window=WINDOW, n_fft=80, hop=31)


def scalograms(name, samples, precision=16):
    scales = np.arange(1, 257)
    peers = {named("PyWavelets"): lambda: pywt.cwt(samples, scales, "cgau8", method="fft")}
    if find_spec("fcwt"):
        import fcwt

        wavelet = fcwt.Morlet(2.0)
        band = fcwt.Scales(wavelet, fcwt.FCWT_LOGSCALES, RATE, 30, RATE / 2, len(scales))
        transform = fcwt.FCWT(wavelet, os.cpu_count(), False, True)
        out = np.empty((len(scales), len(samples)), np.csingle)
        peers[named("fCWT")] = lambda: transform.cwt(samples, band, out)
    if find_spec("ssqueezepy"):
        import ssqueezepy

        morlet, spaced = ssqueezepy.Wavelet("morlet"), np.geomspace(4, 1024, len(scales))
        peers[named("ssqueezepy")] = lambda: ssqueezepy.cwt(samples, morlet, spaced)
    ours = partial(scalogram, samples, scales=scales, width=224, precision=precision)
    row(f"Scalogram, 5,000 × 256: {name}", ours, peers)


def spectrograms(count, window, n_fft, hop):
    windows = simulated("outer", count * window).reshape(count, window)
    tensor, taper = torch.from_numpy(windows), torch.hann_window(n_fft, periodic=False)

    def stft():
        return torch.stft(tensor, n_fft, hop, window=taper, center=False, return_complex=True)

    def by_scipy():
        *_, power = signal.spectrogram(
            windows, RATE, taper.numpy(), noverlap=n_fft - hop, detrend=False
        )
        return 10 * np.log10(power)

    peers = {
        "`torch.stft` alone": stft,
        "`torch.stft`, then dB": lambda: stft().abs().log10_().mul_(20),
        f"{named('SciPy')}, then dB": by_scipy,
    }
    ours = partial(spectrogram, windows, n_fft=n_fft, hop=hop, sample_rate=RATE)
    row(f"Spectrogram, each of {count:,} windows of {window:,}", ours, peers, count)


def networks(_, presets=("serevit", "p2vit")):
    for preset in presets:
        model = briefly_trained(preset)
        training(model)
        for count in (1, 256):
            prediction(model, count)


def paper(_):
    networks(_, ("serevit-paper", "p2vit-paper"))


def training(model):
    card, net = model.card, restore(model).train()
    recipe, twin = PRESETS[card.preset].recipe, copy.deepcopy(net)
    images = torch.randn(recipe.batch, *card.frontend.shape)
    targets = torch.randint(len(card.labels), (recipe.batch,))
    trainer = Trainer(net, card.frontend, recipe, 0, print, device=CPU)
    optimizer = torch.optim.AdamW(twin.parameters(), 1e-5)

    def theirs():
        logits = plain.FORWARD[card.network.kind](twin, images)
        torch.nn.functional.cross_entropy(logits, targets).backward()
        if recipe.max_gradient:
            torch.nn.utils.clip_grad_norm_(twin.parameters(), recipe.max_gradient)
        optimizer.step()
        optimizer.zero_grad()

    ours = partial(trainer.step, images, targets, 1e-5)
    row(f"Training step, `{card.preset}`, batch {recipe.batch}", ours, {"eager fp32": theirs})


def prediction(model, count):
    card, net = model.card, restore(model)
    samples = simulated("outer", count * card.frontend.window)

    @torch.inference_mode()
    def theirs(images):
        batches = images(samples.reshape(count, -1)).split(32)
        logits = torch.cat([plain.FORWARD[card.network.kind](net, each) for each in batches])
        return logits.softmax(1).mean(0).argmax()

    ours = partial(model.predict, samples, sample_rate=RATE)
    peers = {f"{n} and eager": partial(theirs, f) for n, f in imagers(card.frontend).items()}
    row(f"Prediction, `{card.preset}`, batch {count}", ours, peers)


def rocket(cwru):
    """Both learn from loads 0 to 2 of every drive-end fault and the healthy bearing."""
    if not (cwru and find_spec("aeon")):
        return
    from aeon.classification.convolution_based import MiniRocketClassifier

    def windows_of(entries):
        read = [entry.open().read() for entry in entries]
        signals = [resample(r.samples[0], sample_rate=r.sample_rate, to=RATE) for r in read]
        cut = [each[: len(each) // WINDOW * WINDOW].reshape(-1, WINDOW) for each in signals]
        return cut, np.repeat([entry.label for entry in entries], [len(each) for each in cut])

    data = judder.Dataset(cwru).where(fault_end=["DE", "none"])
    known, new = data.where(load_hp=[0, 1, 2]), data.where(load_hp=3).entries
    model = judder.train(known, model="serevit", window=WINDOW, progress=False)
    (windows, labels), (test, truth) = windows_of(known.entries), windows_of(new)
    peer = MiniRocketClassifier(n_jobs=-1, random_state=0).fit(np.concatenate(windows), labels)

    def ours():
        answers = [model.predict(each.ravel(), sample_rate=RATE).windows for each in test]
        return np.array(model.labels)[np.concatenate(answers).argmax(1)]

    def right(answers):
        by_recording = np.split(answers == truth, np.cumsum([len(each) for each in test])[:-1])
        recordings = sum(each.mean() > 0.5 for each in by_recording)
        return f"right: {np.mean(answers == truth):.1%}, {recordings} of {len(test)} recordings"

    theirs = partial(peer.predict, np.concatenate(test))
    mine, other = right(ours()), right(theirs())
    work = f"`serevit`, each of {len(truth):,} windows at an unseen load ({mine})"
    row(work, ours, {f"MiniRocket in {named('aeon')} ({other})": theirs}, len(truth))


def commands(_):
    with tempfile.TemporaryDirectory() as scratch:
        model, file = Path(scratch, "m.judder"), Path(scratch, "a.wav")
        briefly_trained("serevit").save(model)
        soundfile.write(file, simulated("outer", 10 * RATE), RATE, "FLOAT")
        for work, arguments in [
            ("`judder --help`", ["--help"]),
            ("`judder predict`, one file of 10 s", ["predict", model, file]),
        ]:
            command = [sys.executable, "-m", "judder", *arguments]
            [seconds] = medians(partial(subprocess.run, command, check=True, capture_output=True))
            print(f"| {work} | {shown(seconds)} | | |", flush=True)


def text(_):
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "table.csv")
        for rows, columns in [(20_000, 4), (220_000, 7), (5_000_000, 1), (5_000_000, 4)]:
            pl.DataFrame(RNG.normal(size=(rows, columns))).write_csv(path, float_precision=6)
            peers = {named("pandas"): partial(pd.read_csv, path)}
            row(f"Reading CSV, {rows:,} × {columns}", partial(judder.read, path), peers)


if __name__ == "__main__":
    parts = {p.__name__: p for p in (transforms, networks, paper, rocket, commands, text)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cwru", type=Path)
    parser.add_argument("parts", nargs="*", default=parts)
    given = parser.parse_args()
    print(f"{machine()}, {named('torch')}, {'with' if has_bf16(CPU) else 'no'} bfloat16\n")
    print("| Work | Judder | Peer | Judder's speed |\n|---|---|---|---|", flush=True)
    for part in given.parts:  # each alone, since one peer's thread pool slows the next
        process = multiprocessing.get_context("spawn").Process(None, parts[part], args=[given.cwru])
        process.start()
        process.join()
