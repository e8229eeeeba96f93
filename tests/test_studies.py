import csv
import json
from dataclasses import replace
from statistics import fmean

import pytest
from scipy import stats

from judder import Dataset
from judder.papers import p2vit, serevit, trials
from judder.papers.serevit_report import REPORTED
from judder.papers.summary import Results, verdict
from support import write_tones


@pytest.fixture(scope="module")
def bearing_cases(shared):
    data = {name: Dataset(shared / name) for name in ("cwru", "paderborn")}
    return serevit.cases(data, [], quick=False)


def test_the_serevit_study_runs_reports_and_resumes(cli, shared, tmp_path, monkeypatch):
    command = ["reproduce", "serevit", "--quick", "--cwru", shared / "cwru", "--out", tmp_path]
    command += ["--model", "serevit", "--model", "vit", "--model", "svm", "--processes", 1]
    run = cli(*command)
    assert (run.status, "T2 is skipped" in run.err) == (0, True)
    assert "Does the selective residual help?" in run.out
    runs = json.loads((tmp_path / "results.json").read_text())
    assert {(r["case"], r["split"]) for r in runs} == {
        (case, split)
        for case in ("T1 1 hp", "T1 1 hp, 10 dB")
        for split in ("leaky", "held-out assets")
    }
    assert len(runs) == 12
    assert runs[0].keys() >= {"study", "model", "case", "split", "seed", "pretrained", "accuracy"}
    table = list(csv.DictReader((tmp_path / "tables/table-1-leaky.csv").open(encoding="utf-8-sig")))
    svm = next(r for r in runs if r["model"] == "svm")
    assert (float(table[0]["value"]), table[0]["reported"]) == (100 * svm["accuracy"], "95.9")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.count("<img") == len(list((tmp_path / "figures").iterdir())) == 6
    assert "GFLOPs" in page

    monkeypatch.setattr("judder.tasks.classify.fit.fit", None)
    assert cli(*command, "--json").json == runs


def test_the_p2vit_study_takes_any_wear_manifest_in_several_processes(cli, tmp_path):
    data = write_tones(tmp_path / "cuts", assets=2)
    models = ["--model", "p2vit", "--model", "forest", "--processes", 2]
    run = cli("reproduce", "p2vit", "--quick", "--wear", data, "--out", tmp_path, *models, "--json")
    assert (run.status, "do not compare" in run.err) == (0, True)
    forest = [each for each in run.json if each["model"] == "forest"]
    assert [(each["fold"], each["accuracy"]) for each in forest] == [(None, 1), (0, 1), (1, 1)] * 2
    assert {path.stem for path in (tmp_path / "figures").iterdir()} > {"figure-17", "figure-18"}
    assert (tmp_path / "tables" / "table-4-held-out.csv").exists()


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["other"], 2, "one of serevit, p2vit"),
        (["p2vit"], 2, "Pass --wear"),
        (["p2vit", "--wear", "nowhere"], 1, "nowhere"),
        (["p2vit", "--wear", ".", "--size", "huge"], 2, "size must be"),
        (["p2vit", "--wear", ".", "--model", "revit"], 2, "no revit"),
        (["serevit", "--cwru", "."], 1, "none of the chosen files"),
    ],
)
def test_bad_input_to_a_study_is_named(arguments, status, message, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = cli("reproduce", *arguments, "--out", "out")
    assert (run.status, message in run.err) == (status, True)


def test_the_split_is_the_papers_and_other_bearings_are_never_trained_on(bearing_cases):
    found = list(serevit.trials(bearing_cases, serevit.BUDGETS["paper"], serevit.SEREVIT, 0))
    assert {(serevit.SEREVIT.name, trial.case.name) for trial in found} < REPORTED.keys()
    assert len(found) == 14
    trial = found[1]
    plan = trials.plan_for(trial)
    assert (plan.frontend.sample_rate, plan.frontend.shape) == (12_000, (3, 128, 128))
    split, [(_, test), (leakage, others)] = trials.divide(trial, plan)
    sides = split.train, split.test, test
    assert [sum(part.item.label == "ball" for part in side) for side in sides] == [256, 64, 80]
    assert len(set().union(*sides)) == sum(map(len, sides))
    assert {part.item.entry.metadata["mils"].text for side in sides for part in side} == {"", "21"}
    assert (leakage, {part.item.entry.metadata["mils"].text for part in others}) == (
        "held-out assets",
        {"14"},
    )


@pytest.mark.parametrize("size", ["small", "paper"])
def test_every_model_gets_the_same_budget(size, bearing_cases):
    budget = serevit.BUDGETS[size]
    firsts = [next(serevit.trials(bearing_cases, budget, each, 0)) for each in serevit.COSTED]
    presets = [trial.preset() for trial in firsts if trial.variant.name != "forest"]
    assert (
        len({(p.image, replace(p.recipe, learning_rate=0), p.transform(100)) for p in presets}) == 1
    )
    assert [bool(trial.source) for trial in firsts] == [each.own for each in serevit.COSTED]


def test_held_out_tools_keep_all_their_channels_out_of_training(shared):
    cases = p2vit.cases({"wear": Dataset(shared / "nasa-milling")}, [], quick=False)
    held = []
    for trial in list(p2vit.trials(cases[:1], p2vit.BUDGETS["paper"], p2vit.P2VIT, 0))[1:]:
        split, [(_, test)] = trials.divide(trial, trials.plan_for(trial))
        held += (tools := {part.item.entry.asset for part in test})
        assert not tools & {part.item.entry.asset for part in split.train + split.test}
    assert len(held) == len(set(held)) > 12


def results(**accuracies):
    fixed = {"study": "", "case": "", "split": "leaky", "pretrained": False, "fold": None}
    fixed |= {"window": 1, "snr_db": None, "history": [], "head_shares": None, "cpu_s": 0}
    return Results(
        [
            trials.Run(
                model=model,
                seed=seed,
                accuracy=right / 100,
                labels=["a", "b"],
                confusions={"x": [[right, 100 - right], [0, 0]]},
                **fixed,
            )
            for model, each in accuracies.items()
            for seed, right in enumerate(each)
        ]
    )


def test_intervals_cover_the_seeds_and_the_size_of_the_test():
    spread = results(vit=[50, 60, 70]).accuracy()
    assert (spread.low, spread.high) == pytest.approx(stats.t.interval(0.95, 2, 60, 10 / 3**0.5))
    steady = results(vit=[60, 60, 60]).accuracy()
    assert steady.low == pytest.approx(100 * stats.beta.ppf(0.025, 60.5, 40.5), abs=0.5)


@pytest.mark.parametrize(
    ("ours", "said"),
    [([55, 66, 74], "it helps"), ([45, 56, 66], "it hurts"), ([59, 55, 75], "no measurable")],
)
def test_a_verdict_follows_the_paired_seeds(ours, said):
    text = verdict(results(serevit=ours, vit=[50, 60, 70]), "it", serevit.SEREVIT, serevit.PLAIN)
    assert said in text
    assert f"{fmean(ours) - 60:+.1f}" in text
