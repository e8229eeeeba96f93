"""Whole jobs on small and large inputs: python benchmarks/scale.py [jobs] [formats] [cuts]

It needs Linux. The jobs take about twenty minutes, and the cuts 25 GB of temporary disk.
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from timing import machine, shown

JUDDER = (sys.executable, "-m", "judder")
TOLD = "--rpm 1800 --bearing 6205"
# Each job as a command and as a call. They take a data set, but for those that need no labels.
JOBS = {
    "inspect": ("inspect DATA", "inspect(data)"),
    "inspect --report": (
        "inspect DATA --report r.html",
        "write_inspection('r.html', inspect(data, previews=True))",
    ),
    "predict": ("predict m.judder DATA", "model.predict_all(data)"),
    "predict --report": (
        "predict m.judder DATA --report r.html",
        "write_trend('r.html', model, data, model.predict_all(data))",
    ),
    "diagnose": (f"diagnose DATA {TOLD}", "diagnose_all(data, **told)"),
    "diagnose --report": (
        f"diagnose DATA {TOLD} --report r.html",
        "write_diagnosis('r.html', diagnose_all(data, **told))",
    ),
    "train": ("train DATA --out t.judder", "train(data, 't.judder', progress=False)"),
    "evaluate --report": (
        "evaluate DATA --report r.html",
        "write_evaluation('r.html', evaluate(data, progress=False))",
    ),
}
CALLER = """
import sys, time
from judder import evaluate, load, train
from judder.data.inspection import inspect
from judder.diagnosis import diagnose_all
from judder.report import write_evaluation, write_inspection, write_trend
from judder.tasks.diagnose.figures import write_diagnosis

model, told = load("m.judder"), {"rpm": 1800, "bearing": 6205}
for data in sys.argv[2:]:
    start = time.perf_counter()
    eval(sys.argv[1])
    print(time.perf_counter() - start)
"""


def run(*arguments):
    """A command's time and peak memory."""
    start, command = time.perf_counter(), [*JUDDER, *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return f"{shown(time.perf_counter() - start)}, {usage.ru_maxrss / 1024:.0f} MB"


def called(call, inputs):
    """A call's time on each input, in a process that has made it once before."""
    command = [sys.executable, "-c", CALLER, call, inputs[0], *inputs]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    return [shown(float(line)) for line in lines[1:]]


def make(kind, name, size):
    """In a process of its own, since a child starts with its parent's peak memory."""
    script = Path(__file__).with_name("simulated.py")
    subprocess.run([sys.executable, script, kind, name, str(size)], check=True)
    return name


@contextmanager
def serving():
    import httpx

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [*JUDDER, "serve", "m.judder", "--port", str(port)]
    server = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        transport = httpx.HTTPTransport(retries=7)
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", transport=transport) as client:
            client.get("/healthz")
            yield client, server
    finally:
        server.terminate()
        server.wait()


def uploaded(data):
    """Each file posted in turn to a fresh server: the time, and the server's peak memory."""
    with serving() as (client, server):
        start = time.perf_counter()
        for path in sorted(Path(data).rglob("*.wav")) or [Path(data)]:
            with path.open("rb") as file:
                client.post("/v1/predict", files={"file": file}, timeout=None).raise_for_status()
        peak_kb = Path(f"/proc/{server.pid}/status").read_text().partition("VmHWM:")[2].split()[0]
        return f"{shown(time.perf_counter() - start)}, {int(peak_kb) / 1024:.0f} MB"


def table(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def jobs():
    """Learning takes 20 small files in place of one, and half of a long time for each class."""
    folders = [make("files", f"files-{count}", count) for count in (1000, 10_000)]
    long = [make("wav", f"{minutes}.wav", minutes * 60) for minutes in (6, 60)]
    halves = [make("halves", f"halves-{minutes}", minutes * 60) for minutes in (6, 60)]
    table("Job", "One small file", "1,000 files", "10,000 files", "6 minutes", "An hour")
    table(*["---"] * 6)
    for name, (command, call) in JOBS.items():
        learns = name.startswith(("train", "evaluate"))
        inputs = ["few", *folders, *halves] if learns else ["few/outer/1.wav", *folders, *long]
        table(f"`{name}`", *(run(*command.replace("DATA", each).split()) for each in inputs))
        table("from Python", *called(call, inputs))
    table("`POST /v1/predict`", *map(uploaded, ["few/outer/1.wav", *folders, *long]))


def formats():
    for kind in ("csv", "tdms"):
        for size in (10**8, 10**9):
            path = make(kind, f"long.{kind}", size)
            table(
                f"`predict`, {size / 1e9:g} GB of {kind.upper()}", run("predict", "m.judder", path)
            )
        Path(path).unlink()


def cuts():
    options = ("--model", "p2vit", "--stages", "em", "--out", "t.judder")
    table("`train`, 945 CSV cuts of 220,000 × 7", run("train", make("cuts", "cuts", 945), *options))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (jobs, formats, cuts)}
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        print(machine())
        few = make("files", "few", 20)
        print("Training serevit:", run("train", few, "--model", "serevit", "--out", "m.judder"))
        for part in sys.argv[1:] or parts:
            parts[part]()
