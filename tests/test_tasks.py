"""One battery of checks, which every kind of model must pass."""

import json
import subprocess
import sys
from dataclasses import dataclass, field

import numpy as np
import pytest

import judder
from judder import Monitor, Recording
from judder.model.builtin import bearing_model
from judder.physics import BearingRig
from judder.quality import Profile
from judder.registry import task_of, tasks_with
from judder.report import write_trend
from support import RATE, cut, cuts, tone, tones

G = 9.80665


@dataclass
class Case:
    model: judder.Model
    good: np.ndarray  # in g
    bad: np.ndarray
    fault: str
    known: dict = field(default_factory=lambda: {"sample_rate": RATE})


def rig(condition, seed=0):
    return BearingRig(condition, seed=seed).record(duration_s=3).samples[0]


def make(name):
    good, bad = tone("healthy", 9, seconds=3), tone("inner", 9, seconds=3)
    in_g = judder.Dataset(tones(each=3), unit="g")
    spinning = {"sample_rate": 12_000, "rpm": 1800, "bearing": "6205"}
    if name == "bearing":
        return Case(bearing_model(), rig("healthy"), rig("outer"), "outer", spinning)
    if name == "orders":
        recordings = [Recording(rig(each, 1)) for each in ("healthy", "outer")]
        data = judder.Dataset.from_recordings(recordings, label=["no damage", "spall"])
        model = judder.train(judder.Dataset(data, **spinning), model=name, progress=False)
        return Case(model, rig("healthy"), rig("outer"), "spall", spinning)
    if name == "committee":
        model = judder.train(cuts(), model=name, stages=[80, 140], progress=False)
        return Case(
            model, *(cut(1, um).samples[0] for um in (40, 190)), "wear", {"sample_rate": 25e3}
        )
    model = judder.train(in_g, model=name, progress=False)
    return Case(model, good, bad, "change" if name == "novelty" else "inner")


NAMES = ["forest", "svm", "bearing", "orders", "committee", "novelty"]


@pytest.fixture(scope="module", params=NAMES)
def case(request):
    return make(request.param)


def test_the_battery_covers_every_task():
    assert sorted({task_of(make(name).model.card) for name in NAMES}) == tasks_with("card")


def with_sentinel(samples):
    return np.where(np.arange(len(samples)) == 700, np.float32(-999), samples)


# From a case to its samples, their settings, and the status that they must get.
SIGNALS = {
    "good": lambda c: (c.good, {"unit": "g"}, "ok"),
    "bad": lambda c: (c.bad, {"unit": "g"}, "alert|danger"),
    "other unit": lambda c: (G * c.good, {"unit": "m/s2"}, "ok"),
    "counts": lambda c: (c.good * 4096, {"unit": "g", "scale": 1 / 4096}, "ok"),
    "louder": lambda c: (c.good * 5, {"unit": "g"}, None),
    "sentinel": lambda c: (with_sentinel(c.good), {"unit": "g"}, "ok"),
    "marks in counts": lambda c: (with_sentinel(c.good / 2), {"unit": "g", "scale": 2}, "ok"),
    "dead": lambda c: (0 * c.good + 1, {}, "sensor_fault"),
    "clipped": lambda c: (c.bad.clip(*np.quantile(c.bad, [0.3, 0.7])), {}, "sensor_fault"),
    "at rest": lambda c: (c.bad, {"rpm": 0}, "stopped"),
    "under its level": lambda c: (c.bad, {"stopped_below": 10}, "stopped"),
    "silent": lambda c: (
        np.random.default_rng(0).normal(0, 2e-4, len(c.good)),
        {"unit": "g"},
        "stopped",
    ),
}


@pytest.mark.parametrize("kind", SIGNALS)
def test_a_file_an_array_and_a_stream_get_the_same_answer(case, kind, tmp_path, cli):
    samples, settings, status = SIGNALS[kind](case)
    samples = samples.astype(np.float32)
    known = case.known | settings | {"asset": "pump 3", "time": "2026-03-01T14:30+01:00"}
    np.save(tmp_path / "a.npy", samples)
    case.model.save(tmp_path / "m.judder")
    options = [f"--{name.replace('_', '-')}={value}" for name, value in known.items()]
    monitor = Monitor(case.model, whole=True, **known)
    events = [e for block in np.array_split(samples, 7) for e in monitor.push(block)]
    [streamed] = [e.details for e in events + monitor.push([], last=True) if e.kind == "answer"]
    expected = case.model.predict(samples, **known).to_dict()
    expected = json.loads(json.dumps(expected))
    del expected["file"]
    for found in [
        case.model.predict(tmp_path / "a.npy", **known).to_dict(),
        *cli("predict", tmp_path / "m.judder", tmp_path / "a.npy", *options, "--json").json,
        streamed,
    ]:
        assert {key: json.loads(json.dumps(found[key])) for key in expected} == expected
    assert (expected["asset"], expected["time"]) == ("pump 3", "2026-03-01T14:30:00+01:00")
    assert status is None or expected["status"] in status.split("|")
    if expected["status"] in ("stopped", "sensor_fault"):
        assert (expected["label"], expected["findings"]) == ("unknown", [])
        assert expected["notes"]
    if kind == "sentinel":
        assert "stray sample" in expected["notes"][0]


@pytest.mark.parametrize("kind", [k for k in SIGNALS if k not in ("louder", "silent")])
def test_a_live_stream_reaches_the_files_status(case, kind):
    samples, settings, status = SIGNALS[kind](case)
    monitor = Monitor(case.model, **case.known | settings)
    events = monitor.push(samples[:1000]) + monitor.push(samples[1000:], last=True)
    answers = [each.details for each in events if each.kind == "answer"]
    found = [each["status"] for each in answers]
    assert max(found, key=found.count) in status.split("|")
    assert ("stray sample" in str([each["notes"] for each in answers])) == (samples.min() == -999)


def test_a_given_unit_wins_over_a_streams_own_as_over_a_files(case):
    known = case.known | {"unit": "g", "scale": 10}
    expected = case.model.predict(Recording(case.bad / 10, units=["V"]), **known)
    [event, *_] = Monitor(case.model, units="V", whole=True, **known).push(case.bad / 10, last=True)
    assert event.details["indicators"] == expected.indicators
    assert event.details["status"] in ("alert", "danger")


def test_a_dead_first_channel_does_not_make_a_machine_stopped():
    two = [Recording(e.recording.samples.repeat(2, axis=0), RATE) for e in tones()]
    data = judder.Dataset.from_recordings(two, label=[e.label for e in tones()])
    model, bad = judder.train(data, model="forest", progress=False), tone("inner", 9)
    assert model.predict([0 * bad, bad], sample_rate=RATE, stopped_below=0.01).status != "stopped"


def test_a_stream_in_zone_d_is_not_healthy():
    known = {"rpm": 1800, "bearing": 6205, "unit": "g", "machine_class": "large-rigid"}
    monitor = Monitor(bearing_model(), 12_000, **known)
    samples = BearingRig("healthy", seed=1).record(duration_s=4).samples[0]
    monitor.push(samples + 0.5 * np.sin(np.arange(len(samples)) * np.pi / 200))
    assert (monitor.latest["label"], monitor.latest["status"]) == ("healthy", "danger")
    assert monitor.state == "suspect"


def test_a_finding_says_what_how_bad_and_what_to_do(case):
    answer = case.model.predict(case.bad, **case.known)
    [finding] = answer.to_dict()["findings"]
    assert list(finding) == [
        "fault",
        "severity",
        "component",
        "channel",
        "confidence",
        "summary",
        "action",
    ]
    assert (finding["fault"], finding["severity"]) == (case.fault, answer.status)
    assert 0.5 < finding["confidence"] <= 1
    assert finding["summary"].endswith(".") and finding["action"].endswith(".")
    assert answer.indicators["rms"] == pytest.approx(case.bad.std(), rel=1e-4)
    assert all(type(each) in (int, float) for each in answer.indicators.values())
    assert (answer.asset, answer.time) == (None, None)


def test_a_misspelt_setting_is_refused_with_the_nearest_name(case):
    for call in [
        lambda **wrong: case.model.predict(case.good, **case.known, **wrong),
        lambda **wrong: Monitor(case.model, **case.known, **wrong),
        lambda **wrong: Monitor(case.model, **case.known).push(case.good, **wrong),
    ]:
        with pytest.raises(judder.JudderError, match=r"'stoped_below'.*Write stopped_below"):
            call(stoped_below=1)


def test_a_history_goes_by_time_and_is_drawn(case, tmp_path):
    recordings = [Recording(each) for each in (case.bad, 0 * case.good, case.good)]
    times = ["14/03/2026", "02/03/2026", "01/02/2026"]
    data = judder.Dataset.from_recordings(recordings, asset=["a"] * 3, time=times)
    data = judder.Dataset(data, **case.known)
    answers = case.model.predict_all(data)
    assert [each.time[:10] for each in answers] == ["2026-03-14", "2026-03-02", "2026-02-01"]
    write_trend(tmp_path / "r.html", case.model, data, answers)
    first_row = (tmp_path / "r.html").read_text("utf-8").split("</table>")[0]
    assert f">{answers[0].status}<" in first_row


def test_a_windows_stream_keeps_the_note_on_its_level():
    forest = make("forest")
    events = Monitor(forest.model, RATE).push(forest.good * 5)
    notes = [each.details["notes"] for each in events if each.kind == "answer"]
    assert all("outside the training data" in str(each) for each in notes)
    assert len(notes) > 20


def test_each_answer_of_a_stream_has_its_own_time():
    forest = make("forest")
    monitor = Monitor(forest.model, RATE)
    events = monitor.push(forest.good[:600], time=1772375400) + monitor.push(
        forest.good[600:900], last=True
    )
    events += monitor.push(forest.good[:300], last=True)  # after a break, its time is not known
    answers = [each for each in events if each.kind == "answer"]
    times = [f"2026-03-01T14:30:00{part}+00:00" for part in ("", ".128000", ".256000")]
    assert [each.details["time"] for each in answers] == [*times, None]
    assert answers[0].to_dict()["time"] == answers[0].time


def test_a_tools_state_is_not_restored_into_another_model_of_the_same_day():
    first, other = (
        judder.train(cuts(), model="committee", stages=[80], window=window, progress=False)
        for window in (256, 64)
    )

    def wear(model, saved, *worn):
        monitor = Monitor(model, 25_000, whole=True, asset="T", saved=saved)
        found = [monitor.push(cut(7, um).samples, last=True)[0].details["wear_um"] for um in worn]
        return found[-1], json.loads(json.dumps(monitor.save()))

    _, saved = wear(first, None, 30, 170)
    assert wear(other, saved, 100)[0] == wear(other, None, 100)[0]
    assert wear(first, saved, 100)[0] == wear(first, None, 30, 170, 100)[0]
    assert wear(first, saved, 100)[0] != wear(first, None, 100)[0]


_LIGHT = """
import sys
sys.modules.update(dict.fromkeys(["onnxscript", "safetensors"]))
import judder
from support import cuts, tones
from judder.physics import BearingRig
labels = ["healthy", "outer"] * 2
rigs = [BearingRig(label, seed=n).record() for n, label in enumerate(labels)]
bearings = judder.Dataset.from_recordings(rigs, label=labels, rpm=[1800] * 4, bearing=[6205] * 4)
for data, names, more in [
    (tones(), ["forest", "svm", "auto", "novelty"], {}),
    (bearings, ["orders"], {}),
    (cuts(), ["ridge", "committee", "auto"], {"target": "wear_um"}),
]:
    for name in names:
        print(judder.train(data, model=name, progress=False, **more).card.preset)
        assert judder.evaluate(data, model=name, folds=2, progress=False, **more).verdict
try:
    judder.train(tones(), model="serevit")
except judder.JudderError as error:
    print(error)
assert "torch" not in sys.modules
"""


def test_the_simple_models_train_and_evaluate_without_pytorch(request):
    run = subprocess.run(
        [sys.executable, "-c", _LIGHT], cwd=request.path.parent, capture_output=True, text=True
    )
    *presets, refusal = run.stdout.splitlines()
    assert (run.returncode, len(presets)) == (0, 8), run.stderr
    assert "needs the train extra" in refusal


@pytest.mark.parametrize("seed", range(3))
def test_profiles_made_together_equal_those_made_alone(seed):
    blocks = np.random.default_rng(seed).normal(size=(5, 2, 600)).astype(np.float32)
    blocks[1, 0], blocks[2], blocks[3, 1, :300] = 4, blocks[2].clip(-0.5, 1), 0
    for block, together in zip(blocks, Profile.of_each(blocks, [["x", "y"]] * 5), strict=True):
        alone = Profile(["x", "y"])
        alone.add(block)
        assert together.problems() == alone.problems()
        for name in ("std", "mean", "peak", "clipped", "trusted", "fingerprint"):
            assert getattr(together, name) == pytest.approx(getattr(alone, name))
