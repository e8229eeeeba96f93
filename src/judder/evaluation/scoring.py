"""Scoring held-out recordings through the very code that `predict` runs."""

from collections.abc import Sequence

import numpy as np

from judder.data.corpus import Item
from judder.data.splits import Leakage, Split, asset_leakages
from judder.errors import DataError
from judder.model import Model
from judder.model.task import Fold, Result, Said, Scored, Task
from judder.quality import first_copies


def score(task: Task, model: Model, split: Split, examples: bool) -> Fold:
    parts = task.with_history(split)
    found = model.assess_all([part.item.entry for part in parts], lambda n: parts[n].measurement())
    answers = map(dict(zip(parts, found, strict=True)).__getitem__, split.test)
    return Fold(
        preset=model.card.preset,
        said=[str(each) if isinstance(each, DataError) else Said.of(each) for each in answers],
        notes=task.corpus.notes,
        shown=task.illustrate(model, split.test, drawn=examples),
    )


def summarise(
    task: Task, name: str, method: str, folds: Sequence[tuple[Fold, Split, Sequence[Leakage]]]
) -> Result:
    """From each fold's answers, the split that they are for, and what training saw of it."""
    corpus, scored, skipped = task.corpus, [], list(task.corpus.failures)
    for number, (fold, split, leakages) in enumerate(folds, 1):
        for said, part, leakage in zip(fold.said, split.test, leakages, strict=True):
            if isinstance(said, Said):
                scored.append(Scored(part, task.truth(part), said, number, leakage))
            elif task.truth(part) is not None:
                skipped.append({"file": part.item.entry.name, "error": said})
                corpus.note(f"Skipped: {said}")
        for note in fold.notes:  # which may have been made on another machine
            corpus.note(note)
    if not scored:
        raise DataError(skipped[-1]["error"] if skipped else "No recording could be answered for.")
    common = {"model": name, "method": method, "notes": list(corpus.notes), "skipped": skipped}
    return task.summarise(scored, [fold for fold, _, _ in folds], **common)


def score_trained(task: Task, examples: bool) -> Result:
    model = task.trained
    assert model
    with task.store:
        task.read_for(model)
        split = Split([], task.corpus.parts)
        fold = score(task, model, split, examples), split, _leakages(model, task.corpus.items)
    return summarise(task, model.card.preset, "a trained model, scored as it is", [fold])


def _leakages(model: Model, items: Sequence[Item]) -> list[Leakage]:
    """How much a trained model has seen of each, going by the fingerprints in its card."""
    provenance = model.card.provenance
    seen = [np.array(each) for each in provenance.fingerprints]
    firsts = first_copies([*seen, *(item.profile.fingerprint for item in items)])
    by_asset = asset_leakages(items, provenance.assets)
    return [
        Leakage.LEAKY if first < len(seen) else leakage
        for leakage, first in zip(by_asset, firsts[len(seen) :], strict=True)
    ]
