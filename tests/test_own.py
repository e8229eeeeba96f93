"""A researcher's own network, given as FILE.py:Class."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

import judder
from judder.evaluation.experiment import Experiment, _Prepared
from judder.tasks.classify.settings import ClassifySettings

MANUAL = (Path(__file__).parents[1] / "docs" / "evaluation.md").read_text("utf-8")
NETWORK, COMMANDS = re.search(r"```python\n(.*?)```\n\n```sh\n(.*?)```", MANUAL, re.DOTALL).groups()


@pytest.fixture(autouse=True)
def mine(data, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(data, "recordings")
    Path("mine.py").write_text(NETWORK)


def test_the_manuals_network_is_compared_and_predicts_without_its_code(cli):
    compared, trained = (
        cli(*shlex.split(line)[1:], *options, "--json")
        for line, options in zip(
            COMMANDS.splitlines(),
            [["--epochs=1", "--folds=2", "--report=r.html"], ["--epochs=3"]],
            strict=True,
        )
    )
    assert [each["model"] for each in compared.json] == ["mine.py:Small", "serevit", "forest"]
    assert trained.json["frontend"]["transform"]["kind"] == "spectrogram"
    Path("mine.py").write_text("raise SystemExit('a model file must not run code')")
    assert cli("evaluate", "recordings", "--from", "mine.judder", "--json").json[0]["accuracy"] == 1
    refused = cli("train", "recordings", "--from", "mine.judder", "--out", "tuned.judder")
    assert (refused.status, "holds no code" in refused.err) == (2, True)


def test_it_may_be_like_another_preset():
    Path("mine.py").write_text(f'{NETWORK}\n    like = "p2vit"\n')
    model = judder.train("recordings", model="mine.py:Small", epochs=1, progress=False)
    assert model.card.frontend.transform.kind == "scalogram"


def test_finished_folds_are_never_reused_as_its_code_may_change():
    def key(name):
        entries = judder.Dataset("recordings").entries
        return _Prepared(Experiment(entries, ClassifySettings(model=name), False)).key

    assert key("mine.py:Small") != key("mine.py:Small")
    assert key("serevit") == key("serevit")


def test_torchs_own_attention_and_shared_weights_export():
    layers = """
        layer = nn.TransformerEncoderLayer(32, 2, 16, batch_first=True)
        self.mix = nn.Sequential(layer, layer)

    def forward(self, images):
        return self.head(self.mix(self.body(images).mean(3)).flatten(1))
    """
    Path("mine.py").write_text(NETWORK.partition("\n\n    def forward")[0] + layers)
    judder.train("recordings", "m.judder", model="mine.py:Small", epochs=1, progress=False)
    assert judder.load("m.judder").predict("recordings/0.npz").label == "healthy"


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("mine.py", "", "", "FILE.py:Class"),
        ("other.py:Small", "", "", "does not exist"),
        ("mine.py:Large", "", "", "no torch.nn.Module called 'Large'"),
        ("mine.py:Small", "from torch", "from torhc", r"mine.py, line 1\). ModuleNotFoundError"),
        ("mine.py:Small", ", image_size)", ")", "cannot be built.*image_size"),
        ("mine.py:Small", "Linear(16", "Linear(15", r"fails on images.*mine.py, line 11"),
        ("mine.py:Small", "[0], classes)", "[0], 7)", r"gives \(3, 7\)"),
        ("mine.py:Small", "flatten(1))", "flatten(1)) if images.sum() < 1 else 0", "not export"),
        ("mine.py:Small", "flatten(1))", "flatten(1)), 0", "gives a tuple"),
        ("mine.py:Small", "flatten(1)", "reshape(len(images), -1)", "one size of batch"),
        ("mine.py:Small", "    def f", "    like = 'forest'\n    def f", "like must be one of"),
    ],
)
def test_a_mistake_in_it_is_named(cli, name, old, new, message):
    Path("mine.py").write_text(NETWORK.replace(old, new))
    run = cli("evaluate", "recordings", "--model", "forest", "--model", name)
    assert (run.status, "runs done" in run.err) == (2, False)
    assert re.search(message, run.err)
