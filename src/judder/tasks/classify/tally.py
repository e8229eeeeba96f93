"""Adding up a classifier's answers. Each is scored by its most probable class."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel

from judder.assessment import UNKNOWN
from judder.data.splits import explain
from judder.evaluation.metrics import Counts, scores
from judder.model.task import Fold, Scored
from judder.tasks.classify.card import Epoch
from judder.tasks.classify.examples import MOST, Example
from judder.tasks.classify.result import Answer, Evaluation
from judder.transforms import Frontend


class Shown(BaseModel):
    """What a report shows of one fold's model."""

    history: list[Epoch] = []
    frontend: Frontend | None = None
    examples: list[Example] = []
    head_shares: list[list[float]] | None = None


def tally(
    scored: Sequence[Scored], folds: Sequence[Fold], labels: list[str], **common: Any
) -> Evaluation:
    # For each asset, two confusion matrices: of recordings and of windows.
    shape, answers = (2, len(labels), len(labels)), []
    by_asset: defaultdict[Hashable, Counts] = defaultdict(lambda: np.zeros(shape, np.int64))
    for each in scored:
        item, said, true = each.part.item, each.said, labels.index(each.truth)
        label = max(said.probabilities, key=said.probabilities.__getitem__)
        counts = by_asset[item.entry.metadata["asset"] or item.origin]
        counts[0, true, labels.index(label)] += 1
        counts[1, true] += [said.windows.get(name, 0) for name in labels]
        answers.append(
            Answer(
                item.entry.name,
                item.entry.asset,
                each.fold,
                each.truth,
                label,
                said.probabilities[label],
                said.label == UNKNOWN,
                sum(said.windows.values()),
                said.windows.get(each.truth, 0),
                each.leakage,
            )
        )
    split, meaning = explain(((each.true, each.split) for each in answers), labels)
    shown = [Shown.model_validate(fold.shown) for fold in folds]
    alike = [own for own, fold in zip(shown, folds, strict=True) if fold.preset == folds[0].preset]
    examples = {each.true: each for own in reversed(alike) for each in own.examples}
    return Evaluation(
        **common,
        split=split,
        meaning=meaning,
        assets=len(by_asset),
        labels=labels,
        recordings=scores([each[0] for each in by_asset.values()], labels),
        windows=scores([each[1] for each in by_asset.values()], labels),
        answers=answers,
        presets=[fold.preset for fold in folds],
        histories=[own.history for own in shown if own.history],
        frontend=shown[0].frontend,
        examples=[examples[label] for label in sorted(examples)[:MOST]],
        head_shares=shown[0].head_shares,
    )
