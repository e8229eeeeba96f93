"""What a release's docs show keeps working: its commands, and its Python programs."""

import json
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat
from typer.main import get_command

import judder
from judder.cli.app import app
from judder.data.writing import write_manifest
from judder.physics import BearingRig, Cutter
from live import Server

RELEASE = Path(__file__).with_name("released") / "20d252e"
PAGES = dict(
    re.findall(r"^## (\S+)\n(.*?)(?=^## |\Z)", (RELEASE / "manual.md").read_text(), re.S | re.M)
)
# These need public data sets or a broker, or never end. Other tests run their like.
ONLY_PARSED = re.compile(r"^(serve|replay|demo|fetch|reproduce) |cwru|phm2010|nasa|unseen-size")


def blocks(page, kind):
    return re.findall(rf"```(?:{kind})\n(.*?)```", PAGES[page], re.S)


def commands(page):
    text = "".join(blocks(page, "sh|bash")).replace("\\\n", " ")
    rows = re.search(r'ROWS="(.*?)"|$', text)[1] or ""
    lines = re.findall(r"^(?:\w+=\S+ )?judder (.*)", text.replace("$ROWS", rows), re.M)
    return [shlex.split(line, comments=True) for line in lines]


def save(folder, rows):
    folder.mkdir()
    for number, (recording, row) in enumerate(rows):
        row["file"] = folder / row.get("label", "") / f"{number}.npz"
        row["file"].parent.mkdir(exist_ok=True)
        np.savez(row["file"], x=recording.samples[0], fs=recording.sample_rate, unit="g")
    write_manifest(folder / "manifest.csv", [row for _, row in rows])


def bearings(first, labels=("healthy", "outer")):
    rows = [(label, first + asset, load) for label in labels for asset in (0, 1) for load in (0, 1)]
    return [
        (
            BearingRig(label, seed=asset).record(rpm=1770, duration_s=1.5, seed=load),
            {
                "label": label,
                "asset": f"{label}{asset}",
                "load": load,
                "rpm": 1770,
                "bearing": 6205,
            },
        )
        for label, asset, load in rows
    ]


def cuts(tools):
    return [
        (
            Cutter(seed=tool).cut(40 + 20 * cut, duration_s=0.2, sample_rate=12_000, seed=cut),
            {"asset": f"T{tool}", "order": cut, "wear_um": 100 + 90 * cut + tool, "minutes": cut}
            | {"depth": 1 + tool % 2, "feed": 0.25, "material": "steel"},
        )
        for tool in tools
        for cut in range(6)
    ]


@pytest.fixture(scope="module")
def users_files(tmp_path_factory):
    """Everything that the docs take the reader to have."""
    folder = tmp_path_factory.mktemp("user")
    for name, rows in {
        "recordings": bearings(0),
        "new-site": bearings(5),
        "labelled": bearings(0),
        "first-week": bearings(0, ["healthy"]),
        "all-weeks": bearings(0),
        "cuts": cuts([0, 1]),
        "today": cuts([3]),
    }.items():
        save(folder / name, rows)
    shutil.copytree(folder / "recordings", folder, dirs_exist_ok=True)
    samples = BearingRig("outer", seed=0).record(rpm=1770, seed=9).samples[0]
    table = np.c_[np.arange(len(samples)) / 12_000, samples]
    np.savetxt(folder / "today.csv", table, delimiter=",", header="time,x", comments="")
    savemat(folder / "130.mat", {"X130_DE_time": samples, "X130_FE_time": -samples})
    samples[:6000].astype("<f4").tofile(folder / "block.f32")
    judder.train(folder / "recordings", folder / "pump.judder", model="forest", progress=False)
    (folder / "mine.py").write_text(blocks("docs/evaluation.md", "python")[0])
    return folder


@pytest.fixture
def home(users_files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(users_files, tmp_path / "home"))
    return Path()


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_the_commands_work(page, home, cli):
    for name, *words in commands(page):
        get_command(app).commands[name].make_context(name, list(words))
        if ONLY_PARSED.search(" ".join([name, *words])):
            continue
        if name == "manifest":
            (home / "recordings" / "manifest.csv").unlink()
        trains = name == "train" or (name == "evaluate" and "--from" not in words)
        brief = ["--epochs", 1] if trains and not {"orders", "novelty"} & set(words) else []
        run = cli(name, *words, *brief)
        assert run.status == 0, run.err
        assert run.out
        for option in {"--out", "--report"} & set(words):
            assert Path(words[words.index(option) + 1]).stat().st_size
        if name in ("diagnose", "predict") and words[0].startswith(("today", "130", "pump")):
            assert re.search("outer|anomalous", run.out)


@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("README.md", r"outer 0\.\d+ \[.*\]"),
        ("docs/diagnosis.md", r"outer 14[78]\d\.\d+ \d\.\d+"),
        ("docs/models.md", r"\{'healthy': 0\.[0-4]\d+, 'outer': 0\.[5-9]\d+\}"),
        ("docs/monitoring.md", r"outer Recording\(.*"),
        ("docs/novelty.md", r"anomalous health \d+; vibration \+.* Hz"),
        ("docs/papers.md", ""),
        ("docs/wear.md", r"(\d+ µm \(\d+–\d+\), \d+ cut\(s\) left to 140 µm\n?){3}"),
    ],
)
def test_the_programs_work(page, printed, home, capsys):
    (program,) = blocks(page, "python")
    exec(program, {})
    assert re.fullmatch(printed, capsys.readouterr().out.strip())


def test_the_requests_and_the_plant_file_work(home):
    (home / "plant.toml").write_text(*blocks("docs/monitoring.md", "toml"))
    text = "".join(blocks("docs/monitoring.md", "sh")).replace("\\\n", " ")
    requests = [shlex.split(line) for line in re.findall("^curl (.*)", text, re.M)]
    with Server(home.absolute(), "serve", "bearing", "--machines", "plant.toml") as server:
        for url, _, header, _, body in requests:
            reply = server.client.post(
                url.removeprefix("http://127.0.0.1:8765"),
                headers=[header.split(": ")],
                content=Path(body[1:]).read_bytes() if body[0] == "@" else body,
            )
            assert json.loads(reply.text).keys() >= {"accepted", "state", "alarm", "events"}
        stream = server.client.get("/v1/streams/line1/pump3").json()
    assert len(requests) == 2
    assert stream["seq"] == 1
    assert (
        stream["settings"].items() >= {"sample_rate": "12000", "rpm": "1480", "units": "g"}.items()
    )
