import re
from dataclasses import dataclass

import numpy as np
import pytest

import judder
from judder import Dataset
from judder.data.corpus import Part
from judder.physics import BearingRig
from judder.tasks.classify.auto import Auto, Candidate, _best, _Tried
from support import task_for, tones


def bearings(rpm):
    labels = ["good", "Pump race"] * 3
    conditions = ["healthy", "outer"] * 3
    recordings = [BearingRig(c, seed=n).record(rpm=1770) for n, c in enumerate(conditions)]
    return Dataset.from_recordings(
        recordings, label=labels, asset=range(6), rpm=rpm, bearing=[6205] * 6
    )


def test_it_is_the_default_and_says_what_it_chose_and_why(cli, data, tmp_path):
    run = cli("train", data, "--out", tmp_path / "m.judder")
    assert (run.status, "m.judder: forest" in run.out) == (0, True)
    assert "auto chose forest" in run.err
    assert "on held-out assets: forest 100%, serevit could not win" in run.err
    assert "did not try orders" in judder.load(tmp_path / "m.judder").card.notes[-1]
    again = cli("train", data, "--from", tmp_path / "m.judder", "--out", tmp_path / "n.judder")
    assert (again.status, "no weights to tune" in again.err) == (0, True)


def test_it_uses_speed_and_bearing_but_drops_no_recording_for_them():
    assert judder.train(bearings([1770] * 6), epochs=1, progress=False).card.preset == "orders"
    card = judder.train(bearings([1770] * 5 + [None]), epochs=1, progress=False).card
    assert (card.task, card.provenance.recordings, card.skipped) == ("windows", 6, [])


@dataclass
class Spy:
    """A forest that learns with the labels right, or swapped."""

    preset: str
    learner: object
    swapped: bool
    seen: list

    @property
    def window_s(self):
        return self.learner.window_s

    def fit(self, parts, **options):
        self.seen.append({part.item.entry.asset for part in parts})
        model = self.learner.fit(parts, **options)
        labels = model.labels[:: -1 if self.swapped else 1]
        card = model.card.model_copy(update={"labels": labels, "preset": self.preset})
        return judder.Model(card, model.member, model.graph)


@pytest.mark.parametrize("margin", [0.2, 1.0])
def test_the_choice_sees_only_the_training_part_and_no_margin_saves_a_blind_model(margin):
    task, seen = task_for(tones(), model="forest"), []
    [forest], corpus = task.learners(), task.corpus
    wrong, right = Spy("wrong", forest, True, seen), Spy("right", forest, False, seen)
    auto = Auto([Candidate(wrong, wrong, margin, "for a test"), Candidate(right, right)])
    parts = [Part(item) for item in corpus.items if not item.entry.asset.endswith("2")]
    assert auto.fit(parts, seed=0, update=lambda *_: None).card.preset == "right"
    assert set().union(*seen) == seen[-1] == {part.item.entry.asset for part in parts}
    assert all(len(assets) == 2 for assets in seen[:-1])


def test_evaluation_names_each_folds_choice():
    result = judder.evaluate(tones(assets=2), progress=False)
    assert (result.model, result.presets, result.accuracy) == ("auto", ["forest"] * 2, 1)


def test_a_stray_file_too_short_to_use_sets_no_candidates_rate():
    data = [tones(rate=8000), tones(["inner"], assets=1, rate=3000, seconds=0.1, seed=1)]
    [auto] = task_for(data).learners()
    assert [each.learner.plan.frontend.sample_rate for each in auto.candidates] == [8000, 8000]


def test_options_give_a_folder_its_speed_and_bearing_and_the_model_keeps_them(cli, tmp_path):
    for condition in ("healthy", "outer"):
        (tmp_path / condition).mkdir()
        for seed in range(2):
            samples = BearingRig(condition, seed=seed).record(rpm=1770).samples[0]
            np.savez(tmp_path / condition / f"{seed}.npz", x=samples, fs=12_000)
    out = tmp_path / "m.judder"
    run = cli("train", tmp_path, "--rpm", 1770, "--bearing", 6205, "--out", out, "--json")
    assert run.json["preset"] == "orders"
    for given in ([], ["--rpm", 1780], ["--set", "bearing=9x7.94/39.04"]):
        [answer] = cli("predict", out, tmp_path / "outer" / "0.npz", *given, "--json").json
        assert answer["label"] == "outer"
    assert cli("predict", out, tmp_path, "--set", "rpm=fast").status == 2


@pytest.mark.parametrize(
    ("first", "second", "winner"),
    [
        ([0.8, 0.8], [0.95, 0.95], 0),  # no clear lead
        ([0.6, 0.6], [0.95, 0.95], 1),
        ([1.0, 0.5], [0.7, 0.8], 1),  # only the second separates b
        ([1.0, 0.5], [0.7, 0.7], 0),  # neither does
    ],
)
def test_a_later_candidate_needs_a_clear_lead_or_a_class_of_its_own(first, second, winner):
    trials = [
        _Tried(Candidate(None, None, 0.2), np.mean(each), dict(zip("ab", each, strict=True)))
        for each in (first, second)
    ]
    assert _best(trials) is trials[winner]


def unbalanced(seed, mm_s=18):
    samples = BearingRig("healthy", seed=seed).record().samples[0]
    g = mm_s * 2**0.5 * 2 * np.pi * 30 / 9807
    return judder.Recording(samples + g * np.sin(np.arange(len(samples)) * np.pi / 200), 12_000)


@pytest.mark.parametrize("count", [1, 4])
def test_it_never_chooses_orders_for_a_fault_that_draws_no_bearing_lines(count):
    labels = ["healthy", "inner", "outer", "ball"] * 4 + ["unbalance"] * count
    recordings = [
        unbalanced(n) if label == "unbalance" else BearingRig(label, seed=n).record()
        for n, label in enumerate(labels)
    ]
    data = Dataset(
        Dataset.from_recordings(recordings, label=labels, asset=range(len(labels))),
        rpm=1800,
        bearing=6205,
    )
    model = judder.train(data, epochs=2, progress=False)
    assert re.search("orders cannot separate [a-z, ]*unbalance", model.card.notes[-1])
    answers = [model.predict(unbalanced(seed)) for seed in range(50, 55)]
    assert {max(each.probabilities, key=each.probabilities.get) for each in answers} == {
        "unbalance"
    }
    assert (
        "finds none in unbalance"
        in judder.train(data, model="orders", progress=False).card.notes[0]
    )
