"""Running one trial, through the code that `judder.train` and `Model.predict` run."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
from pydantic import BaseModel

from judder.data.corpus import Corpus, Part
from judder.data.splits import Leakage, Split, cross_validation, explain
from judder.data.store import Stored
from judder.errors import DataError
from judder.evaluation.metrics import Counts, scores
from judder.model import Model
from judder.papers.protocol import Case, Trial, quietly
from judder.progress import Update
from judder.tasks.classify.card import Epoch, window_card
from judder.tasks.classify.examples import head_shares
from judder.tasks.classify.fit import fit
from judder.tasks.classify.plan import Plan, make_plan
from judder.tasks.classify.settings import ClassifySettings

FOLDS = 3  # PHM2010 has three cutters
_BATCH = 32


class Run(BaseModel):
    """One trained model, scored under one split. ``results.json`` is a list of these."""

    study: str
    model: str
    case: str
    split: Leakage
    seed: int
    pretrained: bool
    accuracy: float
    fold: int | None
    window: int
    snr_db: float | None
    labels: list[str]
    confusions: dict[str, list[list[int]]]  # for each asset; rows are true classes
    history: list[Epoch]
    head_shares: list[list[float]] | None
    cpu_s: float


class Runs(BaseModel):
    runs: list[Run]


def run_trial(trial: Trial, update: Update) -> Runs:
    start = time.process_time()
    plan = plan_for(trial)
    if trial.source:
        plan = replace(plan, parent=_source_model(trial, update), new_head=True)
    split, tests = divide(trial, plan)
    model = fit(plan, split, seed=trial.seed, update=update)
    labels = plan.corpus.labels
    scored = [(leakage, _confusions(model, plan, parts, labels)) for leakage, parts in tests]
    shares = head_shares(model, tests[0][1])
    return Runs(
        runs=[
            Run(
                study=trial.study,
                model=trial.variant.name,
                case=trial.case.name,
                split=leakage,
                seed=trial.seed,
                pretrained=trial.pretrained,
                accuracy=scores(list(confusions.values()), labels).accuracy,
                fold=trial.fold,
                window=trial.window,
                snr_db=trial.case.snr_db,
                labels=labels,
                confusions={asset: each.tolist() for asset, each in confusions.items()},
                history=window_card(model).history,
                head_shares=shares,
                cpu_s=round((time.process_time() - start) / len(scored), 1),
            )
            for leakage, confusions in scored
        ]
    )


@lru_cache(maxsize=2)
def read(case: Case) -> tuple[Corpus, dict[Stored, Stored]]:
    """A case's recordings, and a place for their conditioned samples, which all models share."""
    corpus = case.read()
    if case.digest not in ("", corpus.digest()):
        raise DataError(
            f"The data of {case.name} are not those that the study began with. Workers must see "
            "the same recordings at the same paths."
        )
    return corpus, {}


def plan_for(trial: Trial) -> Plan:
    corpus, signals = read(trial.case)
    options = ClassifySettings(pretrained=trial.pretrained)
    with quietly():
        plan = make_plan(replace(corpus), trial.variant.preset, trial.preset(), options)
    # Whatever its own habit, the forest gets the very samples that the others do.
    low_pass = len({item.sample_rate for item in corpus.items}) > 1
    frontend = plan.frontend.model_copy(update={"low_pass": low_pass})
    return replace(plan, frontend=frontend, signals=signals)


_SOURCES: dict[str, Model] = {}  # the latest only. Training it again gives the same model.


def _source_model(trial: Trial, update: Update) -> Model:
    assert trial.source
    source = replace(trial, case=trial.source[0], window=trial.source[1], source=None)
    if repr(source) not in _SOURCES:
        plan = plan_for(source)
        _SOURCES.clear()
        _SOURCES[repr(source)] = fit(plan, divide(source, plan)[0], seed=trial.seed, update=update)
    return _SOURCES[repr(source)]


def asset_folds(plan: Plan, seed: int) -> list[Split]:
    parts = [Part(item) for item in plan.corpus.items]
    return cross_validation(
        parts, group_by="asset", folds=FOLDS, window_s=plan.frontend.window_s, seed=seed
    )


def divide(trial: Trial, plan: Plan) -> tuple[Split, list[tuple[Leakage, list[Part]]]]:
    """Windows to train and validate on, and the sets of windows to score."""
    rng, (validated, tested) = np.random.default_rng(trial.seed), trial.case.shares
    if trial.fold is None:
        whole = [Part(item) for item in plan.corpus.items]
        others = [part for part in whole if part.item.entry.metadata["role"].text == "other"]
        fold = Split([part for part in whole if part not in others], others)
    else:
        fold, tested = asset_folds(plan, trial.seed)[trial.fold], 0
    train, validation, test = [], [], []
    windows = _windows(plan, fold.train, trial.case.points)
    for label in plan.corpus.labels:
        own = [part for part in windows if part.item.label == label]
        own = [own[index] for index in rng.permutation(len(own))]
        first, second = round(tested * len(own)), round((tested + validated) * len(own))
        test += own[:first]
        validation += own[first:second]
        train += own[second:]
    if not validation or (tested and not test):
        raise DataError(
            f"{trial.case.name} has too few windows of {trial.window} samples to split."
        )
    tests = [(Leakage.LEAKY, test)] if test else []
    if fold.test:
        leakage, _ = explain(("", each) for each in fold.leakages())
        tests.append((leakage, _windows(plan, fold.test, trial.case.points)))
    most = trial.budget.scored
    return Split(train, validation), [
        (leakage, [parts[n] for n in sorted(rng.permutation(len(parts))[:most])])
        for leakage, parts in tests
    ]


def _windows(plan: Plan, parts: Sequence[Part], points: int | None) -> list[Part]:
    """End to end, until an asset has given ``points`` samples."""
    window, windows = plan.frontend.window, []
    taken: defaultdict[str, int] = defaultdict(int)
    for part in parts:
        length, asset = plan.conditioned(part.item).length, part.item.entry.asset or part.item.label
        first, last = part.bounds(length)
        for start in range(first, last - window + 1, window):
            taken[asset] += window
            if points and taken[asset] > points:
                break
            windows.append(Part(part.item, start / length, (start + window) / length))
    return windows


def _confusions(
    model: Model, plan: Plan, parts: Sequence[Part], labels: list[str]
) -> dict[str, Counts]:
    shape = len(labels), len(labels)
    by_asset: defaultdict[str, Counts] = defaultdict(lambda: np.zeros(shape, np.int64))
    for first in range(0, len(parts), _BATCH):
        batch = parts[first : first + _BATCH]
        stored = [plan.conditioned(part.item) for part in batch]
        windows = [each.read(*p.bounds(each.length)) for p, each in zip(batch, stored, strict=True)]
        answers = window_card(model).probabilities(model.graph, np.array(windows)).argmax(axis=1)
        for part, answer in zip(batch, answers, strict=True):
            counts = by_asset[part.item.entry.asset or f"recording {part.item.origin}"]
            counts[labels.index(part.item.label), labels.index(model.labels[answer])] += 1
    return dict(by_asset)
