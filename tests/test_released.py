"""What users stored with a release opens whole. Each folder of released/ was made by one."""

import json
import shutil
from contextlib import closing
from pathlib import Path

import pytest

import judder
from judder.model import archive
from judder.model.builtin import BEARING
from judder.service.history import History
from support import rewritten

RELEASED = Path(__file__).with_name("released")
MODELS = sorted(RELEASED.glob("*/*.judder"))


def expected(path):
    return json.loads(path.with_name("expected.json").read_text())[path.name]


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_a_model_answers_as_it_did(path):
    model = judder.load(path)
    for before in expected(path):
        now = model.predict(path.with_name(before["file"]), rpm=1800, bearing="6205").to_dict()
        for key in before.keys() - {"file"}:
            assert now[key] == pytest.approx(before[key], abs=2e-3)


@pytest.mark.parametrize("path", [*MODELS, BEARING], ids=lambda path: path.stem)
@pytest.mark.parametrize("edit", [slice(None, None, -1), slice(1, None), slice(-1)])
def test_a_card_whose_labels_were_reversed_or_cut_is_refused(path, edit, tmp_path):
    def change(data):
        card = json.loads(data)
        return json.dumps(card | {"labels": card["labels"][edit]})

    with pytest.raises(judder.JudderError, match=r"m\.judder is damaged.*labels"):
        judder.load(rewritten(path, tmp_path / "m.judder", archive.CARD, change))


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*/history.sqlite")))
def test_a_history_keeps_its_alarms_and_answers(path, tmp_path):
    before = expected(path)
    with closing(History(Path(shutil.copy(path, tmp_path)))) as history:
        assert history.alarms() == before["alarms"]
        for stream, count in before["results"].items():
            assert len(history.results(stream, after=None, limit=100)) == count


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*/monitor.json")))
def test_a_saved_stream_goes_on_with_its_tools_earlier_cuts(path):
    before, cut = json.loads(path.read_text()), judder.read(path.with_name("cut.npz"))
    model = judder.load(path.with_name("wear-committee.judder"))
    monitor = judder.Monitor(model, cut.sample_rate, whole=True, asset="T1", saved=before["saved"])
    answer = monitor.push(cut.samples, last=True)[0]
    assert answer.details["wear_um"] == before["next_wear_um"]
