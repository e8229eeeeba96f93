import numpy as np
import pytest

import judder
from judder.errors import DataError, UsageError
from judder.metadata import Metadata
from judder.model.builtin import BEARING
from judder.physics import BearingRig
from judder.training.calibration import fit_temperature

HERE = {"rpm": 1800, "sample_rate": 12_000}
ELSEWHERE = {"rpm": 1100, "sample_rate": 25_600}


def rigs(names, seeds, *, geometry="9x7.94/39.04", place=HERE, **columns):
    """A data set with a rig for each seed and condition, labelled by ``names``."""
    rows = [(condition, seed) for condition in names for seed in seeds]
    bearing = judder.physics.find_bearing(geometry)
    return judder.Dataset.from_recordings(
        [BearingRig(each, seed=seed, bearing=bearing).record(**place) for each, seed in rows],
        **{
            "label": [names[condition] for condition, _ in rows],
            "asset": [f"{condition}{seed}" for condition, seed in rows],
            "rpm": [place["rpm"]] * len(rows),
            "bearing": [geometry] * len(rows),
            **columns,
        },
    )


def trained(data, out=None, **options):
    return judder.train(data, out, **{"model": "orders", "progress": False, **options})


def answers(model, data):
    return [answer.label for answer in model.predict_all(data)]


@pytest.mark.parametrize(
    "names",
    [
        {"healthy": "D", "inner": "A", "outer": "C", "ball": "B"},
        {"healthy": "good", "inner": "bad", "outer": "bad"},
        {"inner": "outer", "outer": "inner"},  # the recordings overrule the names
    ],
)
def test_any_class_names_and_one_asset_each_carry_to_another_rig(names):
    model = trained(rigs(names, [0]))
    other = rigs(names, [1, 2], geometry="12x8/50", place=ELSEWHERE)
    assert answers(model, other) == [entry.label for entry in other]


def test_it_is_calibrated_only_where_assets_can_be_held_out(tmp_path):
    names = {"healthy": "ok", "outer": "OR"}
    assert "not calibrated" in trained(rigs(names, [0])).card.describe()[-1]
    model = trained(rigs(names, range(4)), tmp_path / "m.judder")
    assert (model.card.calibration.split, model.card.calibration.accuracy) == ("held-out assets", 1)
    [entry] = rigs({"outer": "OR"}, [9])
    answer = model.predict(entry)
    assert 0.7 < answer.confidence < 0.99  # eight assets do not prove certainty
    loaded = judder.load(tmp_path / "m.judder")
    assert loaded.predict(entry).to_dict() == answer.to_dict()
    assert loaded.card == model.card


def test_a_fault_that_training_lacked_is_unknown_and_counts_as_bad():
    model = trained(rigs({"healthy": "x", "inner": "y"}, range(2)))
    for answer in model.predict_all(rigs({"outer": "", "ball": ""}, [5])):
        assert answer.label == "unknown"
        assert "clear signs of" in answer.notes[0]
        assert answer.probabilities["y"] > 0.5


@pytest.mark.parametrize("place", [HERE, ELSEWHERE])
def test_noise_tones_and_sound_bearings_never_get_a_fault(place):
    model = trained(rigs({"inner": "A", "outer": "B", "ball": "C"}, range(2)))
    noise = np.random.default_rng(0).normal(size=48_000)
    tone = np.sin(2 * np.pi * 162.4 * np.arange(48_000) / place["sample_rate"])
    sound = BearingRig("healthy", seed=0).record(**place).samples[0]
    for samples in (noise, tone, tone + 0.1 * noise, sound):
        assert model.predict(samples, bearing="6205", **place).label == "unknown"


def test_classes_with_the_same_lines_are_told_apart_by_their_spectra():
    def takes(seed):
        recordings = [BearingRig("outer", seed=rig).record(seed=seed) for rig in (0, 1)]
        told = {"label": ["small", "large"], "rpm": [1800] * 2, "bearing": ["6205"] * 2}
        return judder.Dataset.from_recordings(recordings, **told)

    assert answers(trained(takes(0)), takes(1)) == ["small", "large"]


def test_a_bare_recording_is_taken_to_be_of_the_one_machine_in_training():
    names, bare = {"healthy": "a", "outer": "b"}, BearingRig("outer", seed=3).record(rpm=1770)
    model = trained(rigs(names, [0]))
    answer = model.predict(bare)
    assert answer.label == "b"
    assert "training's bearing and 1800 rpm" in answer.notes[-1]
    assert model.card.span_s(Metadata()) == pytest.approx(100 / 30)
    with pytest.raises(DataError, match="--rpm"):
        model.predict(bare, bearing="6203")
    with pytest.raises(DataError, match="--rpm"):
        trained([rigs(names, [0]), rigs(names, [1], place=ELSEWHERE)]).predict(bare)


def test_fine_tuning_keeps_what_the_parent_knew():
    parent = trained(rigs({"healthy": "good", "inner": "bad"}, [0]), model=None, from_model=BEARING)
    child = trained(rigs({"healthy": "good", "outer": "bad"}, [1]), from_model=parent)
    assert answers(child, rigs({"inner": "", "outer": ""}, [2])) == ["bad", "bad"]


def test_data_that_it_cannot_use_are_refused_or_skipped_with_the_reason():
    names = {"healthy": "a", "outer": "b"}
    with pytest.raises(DataError, match="add an rpm column"):
        trained(rigs(names, [0], rpm=[1800, ""]))
    with pytest.raises(DataError, match="revolutions"):
        trained(rigs(names, [0], rpm=[60, 60]))
    with pytest.raises(UsageError, match="--epochs"):
        trained(rigs(names, [0]), epochs=3)
    [skipped] = trained(rigs(names, range(3), bearing=["6205"] * 5 + ["?"])).card.skipped
    assert "not in the catalogue" in skipped["error"]


def test_a_temperature_undoes_overconfidence():
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(4000, 3))
    truth = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    assert fit_temperature(3 * logits, truth) == pytest.approx(3, rel=0.1)


@pytest.fixture(scope="module")
def drive_end(shared):
    return judder.Dataset(shared / "cwru").where(fault_end=["DE", "none"], mils=[7, 21, ""])


def test_a_real_fault_size_that_it_never_saw(shared):
    data = shared / "cwru" / "unseen-size.csv"
    assert judder.evaluate(data, model="orders", group_by="mils", progress=False).accuracy >= 0.8


def test_from_one_real_rig_to_another(shared, drive_end):
    model = trained(shared / "hit-sm")
    others = judder.Dataset([drive_end.where(label=["healthy", "inner", "outer"]), shared / "mfpt"])
    assert answers(model, others) == [entry.label for entry in others]


@pytest.mark.parametrize("left_out", ["inner", "outer", "ball"])
def test_a_real_fault_left_out_of_training_is_unknown(drive_end, left_out):
    model = trained([e for e in drive_end.where(load_hp=[0, 1, 2]) if e.label != left_out])
    held = drive_end.where(load_hp=3)
    expected = ["unknown" if entry.label == left_out else entry.label for entry in held]
    assert answers(model, held) == expected
