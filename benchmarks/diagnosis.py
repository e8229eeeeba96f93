"""Bearing diagnosis on real rigs: python benchmarks/diagnosis.py DATA_FOLDER [PART...]

The folder holds cwru, hit-sm and mfpt, each with a manifest. The parts are table, robustness,
learning and speed. Peers are left out unless installed:
pip install predictive-maintenance-mcp==0.13.0 aeon
"""

import subprocess
import sys
import tempfile
import time
from collections import Counter
from importlib.util import find_spec
from pathlib import Path

import numpy as np

import judder
from judder.physics import BearingRig
from judder.transforms import resample
from timing import machine, medians

SETS = ("cwru", "hit-sm", "mfpt")
MODELS = ("auto", "orders", "forest")
HAS_PEER = find_spec("predictive_maintenance_mcp")


def ours(samples, sample_rate, rpm, orders):
    return judder.diagnose(samples, sample_rate=sample_rate, rpm=rpm, bearing=orders).label


def peer(samples, sample_rate, rpm, orders):
    from predictive_maintenance_mcp.diagnostics.bearing_analyzer import check_frequency_set

    lines = {name.upper(): order * rpm / 60 for name, order in orders._asdict().items()}
    found = check_frequency_set(samples, sample_rate, lines, rpm)["most_likely_fault"]
    return {"BPFI": "inner", "BPFO": "outer", "BSF": "ball", "FTF": "cage"}.get(found, "healthy")


def cases(data):
    for entry in judder.Dataset(data):
        read = entry.open().read()
        told = read.samples[0], read.sample_rate, entry.metadata.rpm, entry.metadata.machine.bearing
        yield entry.label, told


def header(first):
    print(f"\n| {first} | Right | Wrong fault | Unknown | Missed | Healthy flagged |")
    print("|---" * 6 + "|")


def row(name, pairs):
    """Pairs of a truth and an answer. Missed faults were called healthy."""
    faults = Counter("right" if said == true else said for true, said in pairs if true != "healthy")
    sound = [said not in ("healthy", "unknown") for true, said in pairs if true == "healthy"]
    right, unknown, missed = faults["right"], faults["unknown"], faults["healthy"]
    print(
        f"| {name} | {right} of {faults.total()} | {faults.total() - right - unknown - missed} "
        f"| {unknown} | {missed} | {sum(sound)} of {len(sound)} |"
    )


def table(folder):
    header("Data")
    every = []
    for name in SETS:
        pairs = [(true, ours(*told)) for true, told in cases(folder / name)]
        row(name, pairs)
        every += pairs
    row("all", every)
    if HAS_PEER:
        row(
            "all, by the peer",
            [(true, peer(*told)) for true, told in cases(folder / n for n in SETS)],
        )


def robustness(folder):
    changes = {
        "rpm given 4% too high": lambda x, rate, rpm, orders: (x, rate, 1.04 * rpm, orders),
        "rpm given 4% too low": lambda x, rate, rpm, orders: (x, rate, 0.96 * rpm, orders),
        "resampled to 5 kHz": lambda x, rate, *rest: (
            resample(x, sample_rate=rate, to=5000),
            5000,
            *rest,
        ),
        "the first second alone": lambda x, rate, *rest: (x[: int(rate)], rate, *rest),
    }
    every = list(cases(folder / name for name in SETS))
    header("Change")
    for name, change in changes.items():
        row(name, [(true, ours(*change(*told))) for true, told in every])


def minirocket(data):
    """Each recording's answer is the vote of 16 windows, with each fault size held out in turn."""
    from aeon.classification.convolution_based import MiniRocketClassifier

    entries = data.entries
    windows = np.stack([e.open().read().samples[0, : 16 * 2048].reshape(16, -1) for e in entries])
    labels, sizes = np.array([(e.label, e.metadata["mils"].text) for e in entries]).T
    right = 0
    for size in set(sizes):
        known = windows[sizes != size].reshape(-1, 2048)
        rocket = MiniRocketClassifier(random_state=0).fit(known, labels[sizes != size].repeat(16))
        for index in np.flatnonzero(sizes == size):
            right += Counter(rocket.predict(windows[index])).most_common(1)[0][0] == labels[index]
    return right / len(entries)


def likeliest(answer):
    return max(answer.probabilities, key=answer.probabilities.get)


def learning(folder):
    unseen = judder.Dataset(folder / "cwru" / "unseen-size.csv")
    print("\n| Model | Unseen fault size | Seconds |\n|---|---|---|")
    runs = {
        name: lambda name=name: (
            judder.evaluate(
                unseen, model=name, group_by="mils", examples=False, progress=False
            ).accuracy
        )
        for name in MODELS
    }
    if find_spec("aeon"):
        runs["MiniRocket"] = lambda: minirocket(unseen)
    for name, run in runs.items():
        start = time.perf_counter()
        print(f"| {name} | {run():.0%} | {time.perf_counter() - start:.0f} |")

    cwru = judder.Dataset(folder / "cwru").where(fault_end=["DE", "none"], mils=[7, 21, ""])
    model = judder.train(folder / "hit-sm", model=MODELS[0], progress=False)
    for name, data in [
        ("CWRU's 7 and 21 mil races", cwru.where(label=["inner", "outer"])),
        ("CWRU's healthy bearing", cwru.where(label="healthy")),
        ("MFPT", judder.Dataset(folder / "mfpt")),
    ]:
        pairs = zip(data, model.predict_all(data), strict=True)
        right = sum(entry.label == likeliest(answer) for entry, answer in pairs)
        print(f"Trained on hit-sm, {name}: {right} of {len(data)}")

    for left_out in ("inner", "outer", "ball"):
        counts = Counter()
        for load in range(4):
            known = [
                e for e in cwru if e.label != left_out and e.metadata["load_hp"].number != load
            ]
            model = judder.train(known, model="orders", progress=False)
            for entry in cwru.where(load_hp=load):
                counts[entry.label == left_out, model.predict(entry).label == "unknown"] += 1
        new, old = ([counts[each, True], counts[each, False]] for each in (True, False))
        print(
            f"Without {left_out}, unknown: {new[0]} of its {sum(new)}, others {old[0]}/{sum(old)}"
        )


def speed(_):
    print(f"\n{machine()}\n| 10 s at | Judder | Peer |\n|---|---|---|")
    rig = BearingRig("inner", seed=0)
    for rate in (12_000, 48_000, 100_000):
        samples = rig.record(duration_s=10, sample_rate=rate).samples[0]
        told = samples, rate, 1800, rig.bearing.orders
        jobs = [lambda job=job, told=told: job(*told) for job in [ours, peer][: 1 + bool(HAS_PEER)]]
        print(
            f"| {rate // 1000} kHz |", *(f"{1e3 * seconds:.0f} ms |" for seconds in medians(*jobs))
        )
    with tempfile.TemporaryDirectory() as scratch:
        np.save(path := Path(scratch) / "bearing.npy", samples)
        command = f"-m judder diagnose --sample-rate {rate} --rpm 1800 --bearing 6205".split()
        [seconds] = medians(
            lambda: subprocess.run(
                [sys.executable, *command, path], check=True, capture_output=True
            )
        )
    print(f"From the shell: {seconds:.2f} s")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (table, robustness, learning, speed)}
    for name in sys.argv[2:] or parts:
        parts[name](Path(sys.argv[1]))
