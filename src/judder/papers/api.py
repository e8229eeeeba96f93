"""`judder reproduce`."""

import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from judder.data import Dataset, Entry
from judder.data.folder import manifests_in
from judder.data.public import fetch
from judder.errors import ModelError, UsageError, listing, require
from judder.evaluation.jobs import job_key, run_jobs
from judder.files import PathLike, replacing, writable
from judder.papers import p2vit, p2vit_report, serevit, serevit_report
from judder.papers.charts import write_study
from judder.papers.cost import Cost, measure
from judder.papers.protocol import Case, Variant
from judder.papers.study import Study
from judder.papers.summary import INTERVALS, Results, cost_table
from judder.papers.trials import Runs, read, run_trial
from judder.progress import bar
from judder.tasks.classify.presets import BASELINES
from judder.threads import cores

log = logging.getLogger(__name__)

# For each study: its name in print, its protocol, its report, and the data that it takes.
_STUDIES = {
    "serevit": ("SeReViT", serevit, serevit_report, ("cwru", "paderborn")),
    "p2vit": ("P2ViT", p2vit, p2vit_report, ("wear",)),
}
_MOST_PROCESSES = 4  # a large baseline's job takes up to 4 GB


def reproduce(
    study: str,
    out: PathLike,
    *,
    cwru: PathLike | None = None,
    paderborn: PathLike | None = None,
    wear: PathLike | None = None,
    size: str = "small",
    models: Sequence[str] = (),
    pretrained: bool = False,
    seed: int = 0,
    seeds: int | None = None,
    scheduler: str | None = None,
    processes: int | None = None,
    progress: bool = True,
) -> Study:
    """Run a paper's study, and write its tables, figures and report. Repeat it to resume.

    Args:
        study: ``serevit`` or ``p2vit``.
        out: The folder for everything, finished jobs included.
        cwru, paderborn, wear: Each a manifest or a folder. A part without data is skipped.
        size: The budget: ``small``, ``paper``, or ``quick`` to try the whole path.
        models: Run only these models of the study.
        pretrained: Start the baselines from ImageNet weights, where they can be downloaded.
        seed: The first seed.
        seeds: How many seeds every model gets, in place of the budget's.
        scheduler: The address of a Dask scheduler, to run the jobs on its workers.
        processes: Jobs to run at once on this machine.
    """
    if study not in _STUDIES:
        raise UsageError(f"The study must be one of {listing(_STUDIES)}, not {study!r}.")
    title, protocol, report, takes = _STUDIES[study]
    if size not in protocol.BUDGETS:
        raise UsageError(f"size must be one of {listing(protocol.BUDGETS)}, not {size!r}.")
    given = {n: p for n, p in [("cwru", cwru), ("paderborn", paderborn), ("wear", wear)] if p}
    if not given.keys() & takes:
        raise UsageError(f"The {study} study needs data. Pass --{' or --'.join(takes)}.")
    variants = _chosen(protocol.VARIANTS, models, quick=size == "quick")
    out, budget = writable(Path(out) / "results.json").parent, protocol.BUDGETS[size]
    budget = replace(budget, seeds=seeds, baseline_seeds=seeds) if seeds else budget
    notes = [f"The {study} study has no use for --{name}." for name in given if name not in takes]
    data = {name: _dataset(name, Path(given[name]), out) for name in takes if name in given}
    cases = [_checked(each, notes) for each in protocol.cases(data, notes, quick=size == "quick")]
    weights = _pretrained(variants, notes) if pretrained else set()
    for note in (notes := list(dict.fromkeys(notes))):
        log.warning(note)
    # The number of seeds changes no run, so runs that are done stay good when more are asked for.
    each_run = replace(budget, seeds=0, baseline_seeds=0)
    trials = [
        replace(trial, pretrained=variant.name in weights)
        for variant in sorted(variants, key=lambda variant: variant.large)
        for each in range(seed, seed + (budget.seeds if variant.own else budget.baseline_seeds))
        for trial in protocol.trials(cases, each_run, variant, each)
    ]
    if not trials:
        raise UsageError("None of these models runs on the data given.")
    firsts = {trial.variant.name: trial for trial in reversed(trials)}
    full = protocol.BUDGETS["quick" if size == "quick" else "paper"]
    costed = [
        replace(firsts[each.name], budget=full, source=None, pretrained=False, seed=0)
        for each in protocol.COSTED
        if each.name in firsts
    ]
    try:
        with bar(f"Reproducing {title}", show=progress) as update:
            jobs = {job_key(trial): partial(run_trial, trial) for trial in trials}
            count = processes or _processes(size)
            done = run_jobs(jobs, Runs, out / "jobs", update, scheduler=scheduler, processes=count)
        runs = [run for each in done for run in each.runs]
        with replacing(out / "results.json") as temporary:
            temporary.write_text(json.dumps([run.model_dump(mode="json") for run in runs]))
        with bar("Timing each model", show=progress) as update:  # here, and one at a time
            timed = {f"cost-{job_key(trial)}": partial(measure, trial) for trial in costed}
            costs = run_jobs(timed, Cost, out / "jobs", update)
    finally:
        read.cache_clear()
    results = Results(runs)
    windows = listing(sorted({run.window for run in runs}))
    method = [f"{budget.describe()} Windows have {windows} samples.", INTERVALS]
    found = Study(
        title=f"{title}, reproduced at {size} size",
        findings=[each for each in report.findings(results) if each],
        notes=[*method, *notes, _weights_note(results, variants)],
        sections=[*report.sections(results), *([cost_table(costs, variants)] if costs else [])],
    )
    write_study(out, found)
    return found


def _chosen(variants: Sequence[Variant], models: Sequence[str], *, quick: bool) -> list[Variant]:
    names = [variant.name for variant in variants]
    if strange := [name for name in models if name not in names]:
        raise UsageError(f"This study has no {listing(strange)}. It has: {listing(names, 40)}.")
    chosen = [v for v in variants if (v.name in models if models else not (quick and v.large))]
    require("train", "A study")
    if any(variant.large for variant in chosen):
        require("baselines", "A study of every model")
    return chosen


def _dataset(name: str, path: Path, out: Path) -> Dataset:
    """A folder without a manifest may be a public set as its makers publish it."""
    if path.is_dir() and not manifests_in(path):
        public = name if name != "wear" else "phm2010" if any(path.rglob("c?_wear.csv")) else None
        path = fetch(public, out / "data" / public, copy=path).manifest if public else path
    data = Dataset(path)
    data.entries[0].source()  # a wrong path is the more useful thing to say
    return Dataset(map(Entry.absolute, data))


def _checked(case: Case, notes: list[str]) -> Case:
    """Read a case now, so that bad data stop the study at once, and changed data rerun it."""
    corpus = case.read()
    notes += corpus.notes
    return replace(case, digest=corpus.digest())


def _pretrained(variants: Sequence[Variant], notes: list[str]) -> set[str]:
    from judder.nets import Baseline

    reached = set()
    for variant in (each for each in variants if each.large):
        try:
            Baseline(2, name=BASELINES[variant.preset], image_size=64, pretrained=True)
            reached.add(variant.name)
        except ModelError:
            notes.append(f"{variant.title} starts from scratch: its weights cannot be downloaded.")
    return reached


def _weights_note(results: Results, variants: Sequence[Variant]) -> str:
    names: Mapping[str, bool] = {run.model: run.pretrained for run in results.runs}
    titles = [variant.title for variant in variants if names.get(variant.name)]
    if not titles:
        return "No model starts from ImageNet weights. Pass --pretrained for that."
    return f"A star marks those that start from ImageNet weights: {listing(titles)}."


def _processes(size: str) -> int:
    import torch

    alone = size == "paper" or torch.cuda.is_available()
    return 1 if alone else min(cores(), _MOST_PROCESSES)
