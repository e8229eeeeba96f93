import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import judder
import writers
from judder.errors import require
from judder.physics import BearingRig
from support import RATE, tone, write_tones


def test_train_evaluate_predict(cli, tmp_path):
    old, new = write_tones(tmp_path / "old"), write_tones(tmp_path / "new", seed=1)
    out = tmp_path / "models" / "m.judder"
    run = cli("train", old, "--out", out, "--epochs", 2, "--json")
    assert (run.status, run.json["labels"]) == (0, ["healthy", "inner"])
    assert "Training auto" in run.err
    (result,) = cli("evaluate", new, "--from", out, "--json", "--report", tmp_path / "r.html").json
    assert (result["accuracy"], result["chance"], result["split"]) == (1, 0.5, "held-out assets")
    assert (tmp_path / "r.html").exists()
    assert "got 6 of 6 recordings right" in cli("evaluate", new, "--from", out).out
    answers = cli("predict", out, new, "--where", "label=inner", "--json").json
    assert [answer["label"] for answer in answers] == ["inner"] * 3
    assert set(answers[0]) == {"file", "label", "confidence", "probabilities", "notes"} | {
        *("asset", "time", "status", "findings", "indicators")
    }
    assert "at 0.128 s" in cli("predict", out, new / "0.npz", "--windows").out


def test_each_bad_input_fails_alone_and_in_its_place(cli, model_file, tmp_path):
    good = tone("inner", 0)
    np.save(tmp_path / "no-rate.npy", good)
    for name, samples in [("good", good), ("short", good[:99]), ("nan", np.append(good, np.nan))]:
        np.savez(tmp_path / name, x=samples, fs=RATE)
    (tmp_path / "empty").mkdir()
    causes = {
        "missing.csv": "does not exist",
        "no-rate.npy": "no sample rate.*--sample-rate",
        "short.npz": "shorter than one window of 256",
        "good.npz": None,
        "nan.npz": "sample 3001 of channel x is NaN",
        "empty": "holds no recordings",
    }
    run = cli("predict", model_file, *(tmp_path / name for name in causes), "--json")
    assert run.status == 1
    for answer, (name, cause) in zip(run.json, causes.items(), strict=True):
        assert answer["file"].endswith(name)
        assert re.search(cause, answer["error"]) if cause else answer["label"] == "inner"


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("train nowhere --out m.judder", 1, "nowhere does not exist"),
        ("train DATA --out m.judder --where label=inner", 1, "one class, inner"),
        ("train DATA/0.npz --out m.judder", 1, "No recording has a label"),
        ("train DATA --out m.judder --window 8192", 1, "shorter than one window"),
        ("train DATA --out m.judder --stages em", 1, "need measured wear"),
        ("train DATA --out m.judder --model big", 2, "one of auto"),
        ("train DATA --out m.judder --from MODEL --model p2vit", 2, "is a serevit"),
        ("train DATA --out DATA/manifest.csv", 2, "not a .judder file"),
        ("train DATA --out DATA", 2, "is a folder"),
        ("train DATA --out m.judder --where label", 2, "COL=VALUE"),
        ("train DATA --out m.judder --wear-rule worst", 2, "needs --stages"),
        ("evaluate DATA --group-by load", 2, "no column 'load'"),
        ("evaluate DATA --group-by label", 2, "label"),
        ("evaluate DATA --from MODEL --model vit", 2, "as it is"),
        ("evaluate DATA --report DATA/0.npz", 2, "not an HTML file"),
        ("predict nothing.judder DATA", 1, "Cannot open the model"),
        ("predict cut.judder DATA", 1, "damaged or cut short"),
        ("predict DATA/0.npz DATA", 1, "not a Judder model"),
        ("predict MODEL DATA --sample-rate -1", 2, "positive"),
        ("fetch mnist", 2, "one of cwru"),
    ],
)
def test_one_clear_message(command, status, message, cli, data, model_file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("cut.judder").write_bytes(model_file.read_bytes()[:9000])
    words = [
        w.replace("DATA", str(data)).replace("MODEL", str(model_file)) for w in command.split()
    ]
    run = cli(*words)
    (error,) = [line for line in run.err.splitlines() if line.startswith("error: ")]
    assert (run.status, message in error) == (status, True)
    assert not Path("m.judder").exists()


def test_a_corrupt_file_is_listed_and_the_rest_is_trained_on(cli, tmp_path):
    for n, label in enumerate(["healthy", "inner"] * 2):
        (tmp_path / label).mkdir(exist_ok=True)
        rows = np.column_stack([np.arange(3000) / RATE, tone(label, n)])
        np.savetxt(
            tmp_path / label / f"{n}.csv", rows, "%.5f", ",;\t "[n], header=",;\t "[n].join("tx")
        )
    for name in ("inner/broken.mat", "inner/Thumbs.db", "README"):
        (tmp_path / name).write_text("junk")
    run = cli("train", tmp_path, "--out", tmp_path / "m.judder", "--epochs", 1)
    assert (run.status, run.err.count("Skipped"), "broken.mat" in run.err) == (1, 1, True)
    assert judder.load(tmp_path / "m.judder").card.provenance.recordings == 4


def test_inspect_reports_facts_and_flags_problems(cli, tmp_path):
    signal = tone("inner", 0) + 2
    for name, samples, rate in [
        ("a/1.csv", [signal, np.zeros(3000)], RATE),
        ("a/2.csv", [signal, np.zeros(3000)], RATE),
        ("b/<i>3.csv", [np.clip(tone("inner", 1), -0.5, 0.5), signal], 2 * RATE),
    ]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        writers.text(tmp_path / name, np.array(samples), rate)
    np.save(tmp_path / "b" / "4.npy", signal[:5])
    run = cli("inspect", tmp_path, "--json", "--report", tmp_path / "r.html")
    first, _, bare, clipped = run.json
    assert first["channels"][0] == {
        "name": "x",
        "unit": "g",
        "sample_rate": RATE,
        "samples": 3000,
        "mean": pytest.approx(signal.mean()),
        "rms": pytest.approx(np.sqrt(np.mean(signal**2))),
    }
    assert (bare["channels"][0]["unit"], bare["channels"][0]["sample_rate"]) == (None, None)
    assert re.search("y is dead.*Duplicates.*differ by label", " ".join(first["notes"]))
    assert "x is clipped" in clipped["notes"][0]
    page = (tmp_path / "r.html").read_text("utf-8")
    assert (page.count("<img"), "<i>" in page) == (4, False)
    assert re.search(r"1\.csv +x +g +2000 +3,000 +1\.5", cli("inspect", tmp_path).out)


def test_names_cannot_drive_the_terminal(cli, tmp_path):
    (tmp_path / "a.csv").write_text("\x1b[2Jx,[bold]y\n0.5,1.5\n0.25,1.0\n")
    run = cli("inspect", tmp_path / "a.csv")
    assert ("\x1b" in run.out, "[bold]y" in run.out) == (False, True)


def without(modules, *arguments):
    """Run the command where these modules cannot be imported."""
    script = f"import sys; sys.modules.update(dict.fromkeys({modules})); import judder.__main__"
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_a_plain_install_predicts_and_scores_and_names_the_extra(model_file, data, tmp_path):
    extra = ["torch", "onnx", "sklearn", "safetensors", "pywt", "pandas"]
    assert without([*extra, "matplotlib"], "predict", model_file, data).stdout.count("healthy") == 3
    scored = without(extra, "evaluate", data, "--from", model_file, "--report", tmp_path / "r.html")
    assert scored.returncode == 0, scored.stderr
    demo = without(extra, "demo", "--out", tmp_path / "demo")
    assert (demo.returncode, 'pip install ".[train]"' in demo.stderr) == (0, True)
    assert re.findall(r"(\w+)\.npz +\w+ +\1\b", demo.stdout) == [
        "healthy",
        "inner",
        "outer",
        "ball",
    ]
    refused = without(extra, "train", data, "--out", tmp_path / "m.judder")
    assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
    assert 'pip install ".[train]"' in refused.stderr


def test_help_imports_nothing_heavy():
    assert "predict" in without(["numpy", "pydantic"], "--help").stdout


def test_the_demo_and_the_readmes_examples(cli, tmp_path, monkeypatch):
    readme = (Path(__file__).parents[1] / "README.md").read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    run = cli("demo")
    assert (run.status, "simulated" in run.err) == (0, True)
    assert run.out.count("That is better than chance") == 2
    assert "simulated" in Path("judder-demo/report.html").read_text("utf-8")

    # The README speaks of the user's own folder; a few of the demo's files stand in for it.
    for path in Path("judder-demo/bearings").glob("[hi]*-0[12].npz"):
        folder = Path("recordings", path.stem.split("-")[0])
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder)
    shutil.copy(path, "today.npz")
    section = readme.replace("today.csv", "today.npz").partition("## Use it on your")[2]
    for line in re.findall(r"^judder (.*?)(?: +#.*)?$", section, re.MULTILINE):
        quick = ["--epochs", "1"] * line.startswith(("train", "evaluate"))
        assert cli(*shlex.split(line), *quick).status == 0, line
    exec(re.search(r"```python\n(.*?)```", section, re.DOTALL)[1], {})


def test_the_demo_replaces_nothing_but_its_own_files(cli, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    assert cli("demo", "--out", tmp_path).status == 2
    assert (tmp_path / "report.html").read_text() == "mine"


@pytest.mark.parametrize("page", ["answers.md", "models.md", "papers.md"])
def test_the_docs_python_examples_run(page, tmp_path, monkeypatch):
    text = (Path(__file__).parents[1] / "docs" / page).read_text("utf-8")
    monkeypatch.chdir(tmp_path)
    (example,) = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    exec(example, names := {})
    assert names.keys() & {"model", "logits", "finding"}


@pytest.mark.parametrize(
    ("origin", "source"),
    [
        ({"url": "file:///a/j.whl", "archive_info": {}}, "file:///a/j.whl"),
        ({"url": "ssh://h/j", "vcs_info": {"vcs": "git", "commit_id": "c"}}, "git+ssh://h/j@c"),
    ],
)
def test_a_missing_extra_is_added_from_where_judder_came(origin, source, tmp_path, monkeypatch):
    (record := tmp_path / "judder-0.dist-info").mkdir()
    (record / "direct_url.json").write_text(json.dumps(origin))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    with pytest.raises(ImportError, match=re.escape(f'pip install "judder[serve] @ {source}"')):
        require("serve", "Serving")


def test_predict_takes_the_diagnoser_with_orders_and_notes_a_misspelt_input(cli, tmp_path):
    np.savez(tmp_path / "a.npz", x=BearingRig("outer", seed=0).record().samples[0], fs=12_000)
    told = ["--rpm", 1800, "--bearing", "BPFO=3,585; bpfi=5.415", "--set", "lode=1"]
    run = cli("predict", "bearing", tmp_path / "a.npz", *told, "--json")
    assert (run.json[0]["label"], "no input called lode" in run.err) == ("outer", True)


PRESS_WHILE_IMPORTING = """
import signal, sys
class Pressing:
    def find_spec(self, name, *_):
        if name == sys.argv[-1]:
            try:
                signal.raise_signal(signal.SIGINT)
            except KeyboardInterrupt:
                raise {error}
signal.signal(signal.SIGINT, signal.default_int_handler)
sys.meta_path.insert(0, Pressing())
import judder.__main__
"""


@pytest.mark.parametrize("module", ["typer", "numpy"])
@pytest.mark.parametrize("error", ["", "ImportError('initialization failed')"])
def test_ctrl_c_during_start_up_is_quiet(module, error):
    program = PRESS_WHILE_IMPORTING.format(error=error)
    run = subprocess.run([sys.executable, "-c", program, "inspect", module], capture_output=True)
    assert (run.returncode, run.stderr.strip()) == (130, b"")
