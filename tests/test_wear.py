import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import judder
from judder.errors import DataError, UsageError
from judder.physics.milling import Cutter
from judder.tasks.wear.committee import Committee
from judder.tasks.wear.levels import FIRST, MEAN, NOW, PEAK, ToolHistory
from judder.tasks.wear.table import tabulate
from support import task_for

CUTS = 10
HARDNESS = {"steel": 1.5, "iron": 1.0}
OPTIONS = {"target": "wear_um", "stages": [80, 140], "progress": False}


def tools(seeds, duration_s=0.13):
    """Simulated tools at PHM2010's rate and channels. Odd ones cut steel, which is harder."""
    recordings, rows = [], []
    for seed in seeds:
        cutter, material = Cutter(seed=seed), "steel" if seed % 2 else "iron"
        cutter.pressure *= HARDNESS[material]
        for number in range(CUTS):
            wear = cutter.wear_um(number / (CUTS - 1))
            recordings.append(cutter.cut(wear, duration_s=duration_s, seed=number))
            rows.append((f"tool{seed}", number + 1, wear, material, 2.5 * number))
    names = ("asset", "order", "wear_um", "material", "minutes")
    columns = dict(zip(names, zip(*rows, strict=True), strict=True))
    return judder.Dataset.from_recordings(recordings, **columns).entries


def with_cells(entry, **cells):
    return entry.given(**cells)


def with_samples(entry, change):
    old = entry.recording
    samples = change(old.samples.copy())
    return replace(entry, recording=judder.Recording(samples, 50_000, old.channels, old.units))


def air(samples):
    levels = np.array([0.3] * 3 + [0.02] * 3 + [0.01])[:, None]
    return levels * np.random.default_rng(0).normal(size=samples.shape)


def clipped(samples):
    return samples.clip(*np.quantile(samples, [0.15, 0.85], axis=1, keepdims=True))


def figures(answers):
    return [(each.wear_um, each.wear_interval_um, each.cuts_left) for each in answers]


def error(answers, entries):
    pairs = zip(answers, entries, strict=True)
    return np.mean([abs(each.wear_um - entry.metadata.wear_um) for each, entry in pairs])


@pytest.fixture(scope="module")
def known():
    return tools(range(6))


@pytest.fixture(scope="module")
def new():
    return tools([11])


@pytest.fixture(scope="module")
def wear_model(known):
    return judder.train(known, model="committee", inputs="material", **OPTIONS)


@pytest.fixture(scope="module")
def folder(known, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cuts")
    lines = ["file,asset,order,wear_um,material,minutes"]
    for index, entry in enumerate(known[: 4 * CUTS]):
        np.savez(folder / f"{index}.npz", x=entry.recording.samples[:2].T, fs=50_000)
        lines.append(
            ",".join([f"{index}.npz", *entry.metadata.texts.values()]).replace("tool", "<b>")
        )
    (folder / "manifest.csv").write_text("\n".join(lines))
    return folder


def test_new_tools_are_told_better_than_without_sensors(wear_model):
    result = judder.evaluate(tools(range(20, 26)), from_model=wear_model, progress=False)
    assert result.split == "held-out assets"
    assert result.mae_um < min(8, 0.6 * result.baseline.mae_um)
    assert result.coverage >= 0.8
    assert result.width_um < 45


def test_an_answer_holds_together(wear_model, new):
    answers = wear_model.predict_all(new)
    for each in answers:
        low, high = each.wear_interval_um
        assert low <= each.wear_um <= high
        assert each.label == wear_model.card.stages.of(each.wear_um)
        assert list(each.probabilities) == ["initial", "normal", "severe"]
        assert sum(each.probabilities.values()) == pytest.approx(1)
    severe = next(n for n, entry in enumerate(new) if entry.metadata.wear_um >= 140)
    for number, each in enumerate(answers):
        assert abs(each.cuts_left - max(severe - 1 - number, 0)) <= 2
    assert wear_model.predict(new[0], wear_limit_um=300).cuts_left > answers[0].cuts_left + 2


def test_only_the_past_of_the_same_tool_is_used(wear_model, new):
    expected = figures(wear_model.predict_all(new))
    assert figures(wear_model.predict_all(new[:4])) == expected[:4]
    assert figures(wear_model.predict_all(new[::-1])) == expected[::-1]
    assert figures(wear_model.predict_all([*tools([12]), *new]))[CUTS:] == expected
    blind = [
        with_cells(e, wear_um=999, label="x", asset="y", minutes=0, order=f"2026-01-{n + 1:02}")
        for n, e in enumerate(new)
    ]
    assert figures(wear_model.predict_all(blind)) == expected
    past, one_by_one = {}, []
    for entry in new:
        one_by_one.append(wear_model.predict(entry, past=past))
        past = json.loads(json.dumps(past, allow_nan=False))
    assert figures(one_by_one) == expected


def test_a_worn_cut_is_no_reference(wear_model, new):
    alone = [wear_model.predict(entry) for entry in new]
    assert error(alone, new) < 12
    late = wear_model.predict_all(new[6:])
    assert [each.wear_um for each in late] == [each.wear_um for each in alone[6:]]
    assert "judged alone" in late[-1].notes[0]


def test_idling_around_a_cut_is_ignored(wear_model, new):
    def idling(samples):
        return np.hstack([air(np.tile(samples, 4)), samples, air(np.tile(samples, 3))])

    plain = wear_model.predict_all(new)
    padded = wear_model.predict_all([with_samples(entry, idling) for entry in new])
    assert max(abs(a.wear_um - b.wear_um) for a, b in zip(plain, padded, strict=True)) < 8


@pytest.mark.parametrize(
    "spoil", [air, clipped, np.zeros_like, lambda x: 1000 * x, lambda x: 1e30 * x]
)
@pytest.mark.parametrize("at", [0, 4])
def test_what_is_no_cut_leaves_the_history_alone(wear_model, new, spoil, at):
    answers = wear_model.predict_all(
        [*new, with_cells(with_samples(new[at], spoil), order=at + 0.5)]
    )
    odd = answers.pop()
    assert isinstance(odd, DataError) or (odd.label, odd.wear_um) == ("unknown", None)
    assert figures(answers) == figures(wear_model.predict_all(new))


def test_the_other_channels_answer_for_a_dead_one(wear_model, new):
    for channel in range(7):
        gains = (np.arange(7) != channel)[:, None]
        answers = wear_model.predict_all([with_samples(e, gains.__mul__) for e in new])
        assert error(answers, new) < 12
        assert "Left out" in answers[0].notes[-1]


def test_inputs_that_are_new_or_missing(wear_model, new):
    assert wear_model.predict(new[3], material=" STEEL").label != "unknown"
    strange = wear_model.predict(new[3], material="titanium")
    assert strange.label == "unknown"
    assert "only iron, steel" in strange.notes[0]
    with pytest.raises(DataError, match=r"has no material.*--set material="):
        wear_model.predict(new[3].recording)


def test_training_leaves_out_air_cuts_and_corrupt_ones(known, new, wear_model):
    spoiled = [with_cells(with_samples(known[n], air), order=n % CUTS + 1.5) for n in (3, 14, 27)]
    spoiled.append(with_cells(with_samples(known[0], lambda x: 300 * x[:, ::-1]), order=0))
    model = judder.train([*known, *spoiled], model="committee", inputs="material", **OPTIONS)
    assert model.card.range == wear_model.card.range
    assert figures(model.predict_all(new)) == figures(wear_model.predict_all(new))


@pytest.mark.parametrize(("count", "cells"), [(1, {}), (2, {}), (3, {"asset": "", "order": ""})])
def test_few_tools_or_none_named(known, count, cells):
    iron = [with_cells(e, **cells) for e in known if e.metadata["material"].text == "iron"][
        : count * CUTS
    ]
    model, unseen = judder.train(iron, model="ridge", **OPTIONS), tools([12])
    assert error(model.predict_all(unseen), unseen) < 20
    assert ("no second tool" in model.card.held_out) == (count != 2)
    result = judder.evaluate(iron, model="ridge", **OPTIONS)
    assert result.scores.count + result.unanswered == len(iron)
    assert (result.split == "held-out assets") == (count == 2)


def test_stages_come_from_labels_and_usage_is_recognised(known):
    rows = [with_cells(e, label="worn" if e.metadata.wear_um > 100 else "sharp") for e in known]
    card = judder.train(rows, model="no-sensor", inputs="Minutes,material", progress=False).card
    assert card.labels == ("sharp", "worn")
    assert 100 < card.stages.limits_um[0] == card.limit_um < 110
    assert [each.kind for each in card.inputs] == ["usage", "text"]
    with pytest.raises(DataError, match="'n/a', amid numbers"):
        judder.train([with_cells(rows[0], minutes="n/a"), *rows[1:]], inputs="minutes", **OPTIONS)


@pytest.mark.parametrize("count", [2, 4])
def test_held_out_answers_are_those_of_refitting(known, count):
    [learner] = task_for(known[: count * CUTS], target="wear_um", stages=[100]).learners()
    table = tabulate(learner.levels, [], "mean")
    fitted = Committee(table, "ridge").fitted[2]
    design = np.c_[np.ones(len(table.rows)), table.standardised()[0][:, fitted.member.columns]]
    penalty = np.diag([0] + [fitted.member.penalty] * len(fitted.member.columns))

    def answers(*left_out):
        kept = ~np.isin(table.groups, left_out)
        x, y = design[kept], np.log(table.wear_um[kept] + table.offset_um)
        logs = design @ np.linalg.solve(x.T @ x + penalty, x.T @ y)
        return np.exp(np.minimum(logs, table.ceiling)) - table.offset_um

    for group in range(count):
        own = table.groups == group
        np.testing.assert_allclose(fitted.answers[own], answers(group)[own], rtol=1e-6)
        errors = [
            np.abs(answers(other, *[group] * (count > 2)) - table.wear_um)[table.groups == other]
            for other in set(range(count)) - {group}
        ]
        assert fitted.errors[group] == pytest.approx(np.concatenate(errors).mean())


def test_history_is_that_of_each_channels_sound_cuts():
    rng = np.random.default_rng(0)
    levels, sound = rng.normal(size=(20, 3, 2)), rng.random((20, 3)) < 0.6
    history = ToolHistory.new((3, 2))
    for each in zip(levels, sound, strict=True):
        history = history.after(*each)
    for channel in range(3):
        seen = levels[sound[:, channel], channel]
        expected = [seen[-1], seen[0], seen.mean(axis=0), seen.max(axis=0)]
        np.testing.assert_allclose(history.views[[NOW, FIRST, MEAN, PEAK], channel], expected)


def test_p2vit_learns_and_reloads(known, new, tmp_path):
    options = {"inputs": "material", "epochs": 8, **OPTIONS}
    model = judder.train(known[: 4 * CUTS], tmp_path / "m.judder", model="p2vit", **options)
    answers = model.predict_all(new)
    assert error(answers, new) < 18
    assert figures(judder.load(tmp_path / "m.judder").predict_all(new)) == figures(answers)


def test_auto_drops_a_network_that_trails(known):
    card = judder.train(known, inputs="material", epochs=1, **OPTIONS).card
    assert card.preset in ("committee", "ridge")
    assert set(card.errors_um) == {"committee", "ridge", "no-sensor"}
    assert "p2vit dropped out after 1 of 3" in card.notes[-1]


def test_the_commands(cli, folder, tmp_path):
    model, page = tmp_path / "m.judder", tmp_path / "r.html"
    options = ["--target", "wear_um", "--model", "ridge", "--inputs", "material,minutes"]
    assert "4 held-out tools" in cli("train", folder, "--out", model, *options).out
    run = cli(
        "predict", model, folder, "--where", "asset=<b>1", "--wear-limit", 170, "--report", page
    )
    assert "left to 170 µm" in run.out
    assert "&lt;b&gt;1" in page.read_text("utf-8")
    [result] = cli("evaluate", folder, *options, "--json", "--report", page).json
    assert (result["count"], result["method"]) == (40, "4-fold cross-validation by asset")
    assert f"{result['baseline']['mae_um']:.0f} µm" in page.read_text("utf-8")
    assert "leaky" in cli("evaluate", folder, "--from", model).out
    code = (
        "import sys; sys.modules.update(torch=None, sklearn=None, onnx=None); "
        "from judder.cli import main; main(sys.argv[1:])"
    )
    command = [sys.executable, "-c", code, "predict", model, folder, "--json"]
    first = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)[0]
    assert first["wear_interval_um"][0] <= first["wear_um"] <= first["wear_interval_um"][1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "depth"}, "target must be"),
        ({"model": "forest"}, "For wear, model must be"),
        ({"inputs": "wear_um"}, "cannot be an input"),
        ({"inputs": "colour"}, "no column 'colour'"),
        ({"wear_limit_um": -1}, "positive number"),
        ({"false_alarm": 0.1}, "--false-alarm is for --model novelty"),
        ({"target": None, "inputs": "material"}, "--inputs is for"),
        ({"window": 0}, "window must be"),
    ],
)
def test_wrong_options(known, options, message):
    with pytest.raises(UsageError, match=message):
        judder.train(known[:CUTS], **OPTIONS | options)


def test_too_few_measured_cuts(known):
    rows = [*known[:3], *(with_cells(entry, wear_um="") for entry in known[3:CUTS])]
    with pytest.raises(DataError, match=r"at least 6 usable cuts.*there are 3"):
        judder.train(rows, **OPTIONS)


def test_wear_in_millimetres_is_refused(known):
    rows = [with_cells(e, wear_um=e.metadata.wear_um / 1000) for e in known[:CUTS]]
    with pytest.raises(DataError, match="millimetres"):
        judder.train(rows, **OPTIONS)


def test_a_cut_that_its_fold_cannot_answer_is_listed(known):
    rows = [
        with_cells(e, grade=["1", "2", "x"][n // CUTS]) for n, e in enumerate(known[: 3 * CUTS])
    ]
    result = judder.evaluate(rows, model="ridge", inputs="grade", **OPTIONS)
    assert len(result.skipped) == CUTS
    assert "grade is 'x'" in result.skipped[0]["error"]


@pytest.mark.parametrize(("usage", "most_um"), [("", 90), (",usage", 55)])
def test_nasa_milling(shared, usage, most_um):
    inputs = f"depth_mm,feed_mm_rev,material{usage}"
    result = judder.evaluate(
        shared / "nasa-milling", model="committee", inputs=inputs, progress=False
    )
    assert (result.scores.count, result.stages.limits_um) == (145, (200, 450))
    assert result.mae_um < min(most_um, result.baseline.mae_um)
    assert 0.85 <= result.coverage <= 0.95


@pytest.mark.parametrize("page", ["wear.md", "novelty.md"])
def test_the_docs_examples_run(page, capsys):
    text = (Path(__file__).parents[1] / "docs" / page).read_text("utf-8")
    exec(re.findall(r"```python\n(.*?)```", text, re.DOTALL)[0], {})
    assert re.search("cut.s. left|anomalous health", capsys.readouterr().out)


def test_a_spreadsheets_habits_are_refused_by_name(tmp_path):
    rows = [f"{n}.csv,{f'T{n}' * (n % 4 == 0)},{10 * n}" for n in range(8)]
    (tmp_path / "manifest.csv").write_text("\n".join(["file,tool,wear_um", *rows]))
    with pytest.raises(judder.JudderError, match="Fill the asset column down"):
        judder.train(tmp_path, target="wear_um")
    with pytest.raises(judder.JudderError, match="millimetres"):
        judder.train(tmp_path, target="wear_um", wear_limit_um=0.3)
