from dataclasses import replace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

import judder
from judder import Dataset, JudderError, Recording
from judder.model import archive
from judder.tasks.classify import checkpoint, loop
from judder.tasks.classify.card import Architecture
from judder.tasks.classify.network import restore
from judder.tasks.classify.presets import BASELINES, PRESETS
from judder.tasks.classify.sampler import Sampler
from judder.training import export
from support import RATE, tone, tones


def train(data, out=None, **options):
    named = {} if "from_model" in options else {"model": "serevit"}
    return judder.train(data, out, **{"epochs": 2, "progress": False} | named | options)


def answers(model, dataset):
    return [model.predict(entry).label for entry in dataset]


@pytest.mark.parametrize("name", [name for name in PRESETS if name not in BASELINES])
def test_every_preset_learns_exports_and_reloads(name, tmp_path, monkeypatch):
    """Paper presets keep their front end here, on a thinner network and a quicker recipe."""
    preset, window = PRESETS[name], None
    if preset.pictures:
        thin = {"width": 16, "depth": 2, "mlp": 16}
        if preset.network.kind == "P2ViT":
            thin, window = {"widths": [16] * 4, "depths": [1] * 4, "heads": [1] * 4}, 500
        network = Architecture(kind=preset.network.kind, options=thin | {"position_std": 0.3})
        recipe = replace(preset.recipe, learning_rate=3e-3, batch=8, steps=(60, 60))
        monkeypatch.setitem(PRESETS, name, replace(preset, network=network, recipe=recipe))

    def stereo(seed):
        return [
            replace(
                e,
                recording=Recording([e.recording.samples[0], -e.recording.samples[0, ::-1]], RATE),
            )
            for e in tones(seed=seed)
        ]

    model = train(stereo(0), tmp_path / "m.judder", model=name, window=window)
    loaded, new = judder.load(tmp_path / "m.judder"), stereo(1)
    assert answers(loaded, new) == [entry.label for entry in new]
    assert_allclose(loaded.predict(new[0]).windows, model.predict(new[0]).windows, atol=1e-6)
    assert [path.name for path in tmp_path.iterdir()] == ["m.judder"]


def test_a_seed_repeats_and_leaves_torchs_generator_alone():
    before = torch.get_rng_state()
    first, again, other = (train(tones(), epochs=1, seed=seed) for seed in (1, 1, 2))
    assert first.member(archive.WEIGHTS) == again.member(archive.WEIGHTS)
    assert first.member(archive.WEIGHTS) != other.member(archive.WEIGHTS)
    assert torch.equal(before, torch.get_rng_state())


def interrupt(monkeypatch, after):
    real = loop.Trainer._epoch

    def epoch(self, state, sampler):
        if len(state.history) == after:
            raise KeyboardInterrupt
        return real(self, state, sampler)

    monkeypatch.setattr(loop.Trainer, "_epoch", epoch)
    monkeypatch.setattr(checkpoint, "_OVERHEAD", 1e9)


@pytest.mark.parametrize("after", [1, 2, 3])
def test_an_interrupted_run_spares_the_old_model_and_resumes_exactly(after, tmp_path, caplog):
    out = tmp_path / "m.judder"
    out.write_bytes(b"the old model")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt(patch, after)
        train(tones(), out)
    assert out.read_bytes() == b"the old model"
    resumed = train(tones(), out)
    assert f"Resuming an interrupted run after epoch {after}" in caplog.text
    assert resumed.member(archive.WEIGHTS) == train(tones()).member(archive.WEIGHTS)
    assert list(tmp_path.iterdir()) == [out]


def test_another_runs_checkpoint_is_not_resumed(tmp_path, caplog):
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        interrupt(patch, 1)
        train(tones(), tmp_path / "m.judder")
    train(tones(seed=1), tmp_path / "m.judder")
    assert "Starting afresh" in caplog.text


def test_training_stops_early_and_goes_on_from_the_best_epoch(monkeypatch):
    losses = iter([3.0, 1.0, 2.0, 2.0, 2.0])
    monkeypatch.setattr(loop.Trainer, "_validate", lambda *_: (next(losses), 0.5))
    card = train(tones(), epochs=50).card
    assert card.validation.epoch == 2
    assert sum(epoch.validation_loss is not None for epoch in card.history) == 5


def test_a_rare_class_is_drawn_as_often_as_a_common_one(monkeypatch):
    drawn, real = [], Sampler.draw
    monkeypatch.setattr(Sampler, "draw", lambda *a: drawn.append(real(*a)) or drawn[-1])
    data = [tones(["healthy"], assets=30), tones(["inner"], assets=2, seed=1, seconds=0.3)]
    model = train(data, epochs=6)
    assert np.concatenate([classes for _, classes in drawn]).mean() == pytest.approx(0.5, abs=0.05)
    assert answers(model, tones(assets=1, seed=2)) == ["healthy", "inner"]


def test_fine_tuning_keeps_the_body_and_renews_the_head_only_for_new_classes(model, monkeypatch):
    three = ("healthy", "inner", "outer")
    tuned = train(tones(three, seed=1), from_model=model)
    assert answers(tuned, tones(three, assets=1, seed=2)) == list(three)
    assert set(tuned.card.provenance.assets) > set(model.card.provenance.assets)

    still = replace(PRESETS["serevit"].recipe, learning_rate=0.0)
    monkeypatch.setitem(PRESETS, "serevit", replace(PRESETS["serevit"], recipe=still))
    before = restore(model)
    for labels, same_head in [(three[:2], True), (three[1:], False)]:
        after = restore(train(tones(labels), from_model=model, epochs=1))
        assert torch.equal(after.embed.weight, before.embed.weight)
        assert torch.equal(after.head.weight, before.head.weight) == same_head


def test_mixed_rates_become_one_rate_and_band_with_a_note():
    model = train([tones(["healthy"], rate=4 * RATE), tones(["inner"], seed=1)])
    assert (model.card.frontend.sample_rate, model.card.frontend.low_pass) == (RATE, True)
    assert "the rate predicts the label" in model.card.notes[0]
    swapped = Dataset([tones(["healthy"], 1, seed=2), tones(["inner"], 1, seed=3, rate=4 * RATE)])
    assert answers(model, swapped) == ["healthy", "inner"]


def test_one_recording_for_each_class_still_trains():
    assert train(tones(assets=1)).card.validation.split == "held-out time"
    assert train(tones(assets=1, seconds=0.15)).card.validation is None


def test_the_wear_rule_and_limits_are_stored_and_used_again():
    recordings = [
        Recording(tone(label, n), RATE) for n, label in enumerate(["healthy", "inner"] * 2)
    ]
    cuts = Dataset.from_recordings(recordings, flute_1=[90] * 4, flute_2=[100, 170] * 2)
    model = train(cuts, stages=[150], wear_rule="worst")
    assert (model.card.stages.rule, model.card.stages.limits_um) == ("worst", (150,))
    result = judder.evaluate(cuts, from_model=model, progress=False)
    assert [answer.true for answer in result.answers] == ["normal", "severe"] * 2


@pytest.mark.parametrize("name", ["serevit", "p2vit"])
def test_training_in_bfloat16_learns(name, monkeypatch):
    monkeypatch.setattr(loop, "has_bf16", lambda _: True)
    quick = replace(PRESETS[name].recipe, batch=16, steps=(20, 20))
    monkeypatch.setitem(PRESETS, name, replace(PRESETS[name], recipe=quick))
    assert answers(train(tones(), model=name), tones(assets=1, seed=1)) == ["healthy", "inner"]


def test_an_export_that_disagrees_with_torch_is_not_kept(tmp_path, monkeypatch):
    real = export.logits
    monkeypatch.setattr(export, "logits", lambda *given: real(*given) + 0.1)
    with pytest.raises(JudderError, match="does not give torch's answers"):
        train(tones(), tmp_path / "m.judder", epochs=1)
    assert not (tmp_path / "m.judder").exists()


def test_a_stray_short_file_does_not_set_the_rate():
    model = train([tones(), tones(["inner"], assets=1, rate=100, seconds=0.5)], epochs=1)
    assert (model.card.frontend.sample_rate, len(model.card.skipped)) == (RATE, 1)
