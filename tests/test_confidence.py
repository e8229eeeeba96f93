import numpy as np
import pytest

import judder
from judder import Dataset, Recording
from support import RATE, tone, tones


@pytest.fixture(scope="module")
def forest():
    return judder.train(tones(), model="forest", progress=False)


@pytest.fixture(params=["model", "forest"])
def classifier(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize(
    ("samples", "reason"),
    [
        (tone("outer", 1), "unlike the training data"),
        (np.random.default_rng(0).normal(size=3000), "unlike the training data"),
        (np.sin(2 * np.pi * 300 * np.arange(3000) / RATE), "unlike the training data"),
        (tone("inner", 1).clip(-0.5, 0.5), "heavily clipped"),
    ],
    ids=["new class", "white noise", "pure tone", "clipped"],
)
def test_unfamiliar_input_is_unknown_with_a_reason(classifier, samples, reason):
    answer = classifier.predict(samples, sample_rate=RATE)
    assert (answer.label, list(answer.probabilities)) == ("unknown", ["healthy", "inner"])
    assert reason in answer.notes[0]


def test_new_assets_of_known_classes_are_answered(classifier):
    new = tones(assets=10, seed=5)
    assert [each.label for each in classifier.predict_all(new)] == [each.label for each in new]


def test_each_live_window_is_judged_on_its_own(forest):
    signal = Recording(np.append(tone("inner", 1, seconds=2), tone("outer", 1, seconds=2)), RATE)
    events = judder.Monitor(forest, RATE).push(signal.samples)
    labels = [each.label for each in events if each.kind == "answer"]
    assert (labels[:15].count("inner") > 11, set(labels[16:])) == (True, {"unknown"})


def test_a_low_level_means_stopped_only_when_units_are_known(model):
    quiet = tone("inner", 1, gain=1e-3)
    assert "seems stopped" in model.predict(Recording(quiet, RATE, units=["g"])).notes[0]
    assert model.predict(Recording(quiet, RATE)).label != "unknown"


@pytest.mark.parametrize("name", ["forest", "svm", "serevit"])
def test_confidence_is_low_when_classes_do_not_carry_over_to_new_assets(name):
    """Each asset has a pitch of its own, which a model can only memorise."""
    rng, time = np.random.default_rng(0), np.arange(2000) / RATE
    waves = [np.sin(2 * np.pi * hz * time) for hz in np.linspace(60, 760, 30)]
    recordings = [Recording(each + 0.1 * rng.normal(size=2000), RATE) for each in waves]
    data = Dataset.from_recordings(recordings, label=["a", "b"] * 15, asset=range(30))
    # With six assets held out, a network's figure moves by 0.1 from seed to seed.
    seeds = range(6 if name == "serevit" else 1)
    models = [judder.train(data, model=name, epochs=3, seed=s, progress=False) for s in seeds]
    assert np.mean([a.confidence for model in models for a in model.predict_all(data)]) < 0.65


def test_confidence_is_high_when_they_do(classifier):
    assert classifier.predict(tone("inner", 7), sample_rate=RATE).confidence > 0.7
