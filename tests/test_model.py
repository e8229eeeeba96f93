import json
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose

import judder
from judder import JudderError, Recording
from judder.files import replacing
from judder.model import archive
from support import RATE, rewritten, tone, tones

INNER = tone("inner", 99)


def test_the_answer_is_the_same_twice_reloaded_resaved_and_in_any_batch(model, tmp_path):
    long = np.concatenate([tone("healthy", 1, seconds=20), INNER])
    first = model.predict(long, sample_rate=RATE)
    model.save(tmp_path / "copy.judder")
    for other in (model, judder.load(tmp_path / "copy.judder")):
        assert other.predict(Recording(long, RATE)).to_dict() == first.to_dict()
    windows = long[: 70 * 256].reshape(70, 1, 256)
    alone = np.concatenate(
        [model.card.probabilities(model.graph, window[None]) for window in windows]
    )
    assert_allclose(alone, model.card.probabilities(model.graph, windows), atol=1e-5)
    assert sum(first.probabilities.values()) == pytest.approx(1)
    timeline = first.to_dict(windows=True)["windows"]
    assert (timeline[1]["start_s"], timeline[1]["label"]) == (0.128, "healthy")
    assert timeline[-1]["label"] == "inner"


def test_a_higher_rate_is_filtered_and_a_lower_one_is_refused(model):
    # Without a filter, this loud tone would alias onto the healthy pitch.
    alias = 5 * np.sin(2 * np.pi * (RATE + 100) * np.arange(12_000) / 8000)
    assert model.predict(tone("inner", 1, rate=8000) + alias, sample_rate=8000).label == "inner"
    with pytest.raises(JudderError, match="1000 Hz, too low"):
        model.predict(INNER, sample_rate=1000)


def test_units_are_converted_when_known_and_noticed_when_not(model):
    plain = model.predict(Recording(INNER, RATE, units=["g"]))
    converted = model.predict(Recording(INNER * 9.80665, RATE, units=["m/s²"]))
    assert plain.notes == []
    assert converted.notes == ["Converted x from m/s² to g."]
    assert_allclose(converted.windows, plain.windows, atol=1e-4)
    assert "outside the training data" in model.predict(Recording(INNER * 9.80665, RATE)).notes[0]
    with pytest.raises(JudderError, match="mm/s, which does not convert"):
        model.predict(Recording(INNER, RATE, units=["mm/s"]))


def test_a_quiet_machine_gets_an_answer_and_a_dead_sensor_does_not(model):
    quiet = model.predict(INNER * 6e-4, sample_rate=RATE)
    assert quiet.label in model.labels
    assert quiet.notes
    dead = model.predict(np.zeros(3000), sample_rate=RATE)
    assert (dead.label, list(dead.probabilities)) == ("unknown", ["healthy", "inner"])
    assert "dead" in dead.notes[0]


def test_channels_bind_by_name_or_by_selection_and_one_bad_one_gets_a_note():
    def machine(label, seed, names=("a", "b", "c")):
        rows = {"a": tone(label, seed), "b": tone(label, seed + 50), "c": tone("outer", seed)}
        return Recording([rows[name] for name in names], RATE, list(names))

    labels = ["healthy", "inner"] * 2
    data = judder.Dataset.from_recordings(
        [machine(c, n) for n, c in enumerate(labels)], label=labels
    )
    model = judder.train(data, model="serevit", epochs=2, progress=False)
    expected = model.predict(machine("inner", 9))
    assert model.predict(machine("inner", 9, "cab")).probabilities == expected.probabilities
    renamed = Recording(machine("inner", 9, "cab").samples, RATE, ["p", "q", "r"])
    assert model.predict(renamed, channel=["q", "r", "p"]).probabilities == expected.probabilities
    with pytest.raises(JudderError, match=r"no channel 'a'.*--channel from: p, q, r"):
        model.predict(renamed)
    with pytest.raises(JudderError, match=r"gives 1 channel.*takes 3"):
        model.predict(renamed, channel="p")
    damaged = machine("inner", 9)
    damaged.samples[1] = np.clip(damaged.samples[1], -0.8, 0.8)
    damaged.samples[2] = 0
    answer = model.predict(damaged)
    assert answer.label in model.labels
    assert ("b is clipped" in answer.notes[0], "c is dead" in answer.notes[1]) == (True, True)


def test_a_whole_data_set_is_not_one_recording(model, data):
    with pytest.raises(JudderError, match="one recording, not 6"):
        model.predict(data)
    assert model.predict(tones().entries[0]).label == "healthy"


def edited(**fields):
    return lambda card: json.dumps(json.loads(card) | fields)


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        (
            archive.CARD,
            edited(format=7, novelty=1),
            "format 7, and this Judder reads up to format 2",
        ),
        (archive.CARD, edited(labels=["a", "b", "c"]), "damaged"),
        (archive.CARD, edited(levels={}), "damaged"),
        (archive.CARD, lambda _: "[" * 100_000, "not a Judder model"),
        (archive.CARD, lambda card: card.replace(b'"hop":2', b'"hop":1'), "check signal"),
        (archive.GRAPH, lambda graph: graph[:5000], "damaged"),
        (archive.CHECK, lambda _: b"", "damaged"),
    ],
)
def test_a_changed_model_file_is_refused(member, change, message, model_file, tmp_path):
    with pytest.raises(JudderError, match=message):
        judder.load(rewritten(model_file, tmp_path / "m.judder", member, change))


def test_random_damage_is_refused_or_harmless(model, model_file, tmp_path):
    rng, whole = np.random.default_rng(0), model_file.read_bytes()
    for at in [*rng.integers(len(whole), size=10), *(-rng.integers(1, 330, 40))]:
        damaged = bytearray(whole)
        damaged[at] ^= 0xFF
        (tmp_path / "m.judder").write_bytes(damaged)
        try:
            found = judder.load(tmp_path / "m.judder").predict(INNER, sample_rate=RATE)
        except JudderError as error:
            assert "m.judder" in str(error)
        else:
            assert found.probabilities == model.predict(INNER, sample_rate=RATE).probabilities


def test_a_failed_save_leaves_the_old_file(model, tmp_path, monkeypatch):
    (tmp_path / "m.judder").write_bytes(b"old")
    monkeypatch.setattr(zipfile.ZipFile, "writestr", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        model.save(tmp_path / "m.judder")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


@pytest.mark.filterwarnings("error")
def test_an_overload_marker_is_refused_rather_than_answered(model):
    with pytest.raises(JudderError, match="overload"):
        model.predict(np.append(INNER, [9.9e37] * 10), sample_rate=RATE)


def test_a_class_that_is_cut_out_of_a_card_is_missed(tmp_path):
    def without_inner(data):
        card = json.loads(data)
        card["labels"].remove("inner")
        del card["levels"]["inner"]
        return json.dumps(card)

    path = tmp_path / "three.judder"
    judder.train(tones(["healthy", "inner", "outer"]), path, model="forest", progress=False)
    with pytest.raises(JudderError, match="2 labels for 3 classes"):
        judder.load(rewritten(path, tmp_path / "m.judder", archive.CARD, without_inner))


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o444])
def test_a_replaced_model_keeps_its_permissions(mode, model, tmp_path):
    path = tmp_path / "m.judder"
    path.touch()
    path.chmod(mode)
    with replacing(path) as temporary:
        assert temporary.stat().st_mode & 0o077 == 0
    model.save(path)
    assert path.stat().st_mode & 0o777 == mode
