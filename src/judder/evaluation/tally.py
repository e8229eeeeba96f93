"""Scoring held-out recordings through the very code that `predict` runs."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from judder.data.corpus import Corpus, Part
from judder.data.dataset import cell_key
from judder.data.splits import Exposure, explain
from judder.evaluation.examples import MOST, Example, examples, head_shares
from judder.evaluation.metrics import Counts, scores
from judder.evaluation.result import Answer, Evaluation
from judder.model import Card, Model


class Tally:
    """Gathers the answers of one model, or of one for each fold."""

    def __init__(self, labels: Sequence[str], *, with_examples: bool) -> None:
        self._labels = list(labels)
        self._with_examples = with_examples
        self._answers: list[Answer] = []
        self._cards: list[Card] = []
        self._examples: list[Example] = []
        self._head_shares: list[list[float]] | None = None
        # For each asset, two confusion matrices: of recordings and of windows.
        shape = (2, len(labels), len(labels))
        self._counts: defaultdict[Hashable, Counts] = defaultdict(lambda: np.zeros(shape, np.int64))

    def add(self, model: Model, parts: Sequence[Part], exposures: Sequence[Exposure]) -> None:
        self._cards.append(model.card)
        columns = np.array([self._labels.index(label) for label in model.labels])
        for part, exposure in zip(parts, exposures, strict=True):
            item, prediction = part.item, model.predict_signal(part.signal())
            true, answers = self._labels.index(item.label), columns[prediction.windows.argmax(1)]
            label = max(prediction.probabilities, key=prediction.probabilities.__getitem__)
            counts = self._counts[
                cell_key(item.entry.asset) if item.entry.asset else (item.origin,)
            ]
            counts[0, true, self._labels.index(label)] += 1
            counts[1, true] += np.bincount(answers, minlength=len(self._labels))
            self._answers.append(
                Answer(
                    item.entry.name,
                    item.entry.asset,
                    len(self._cards),
                    item.label,
                    label,
                    prediction.confidence,
                    len(answers),
                    int(np.count_nonzero(answers == true)),
                    exposure,
                )
            )
        if self._with_examples:
            # One for each class, taken whether the model got it right or not.
            shown = {example.true for example in self._examples}
            firsts = {part.item.label: part for part in reversed(parts)}
            wanted = [firsts[label] for label in sorted(set(firsts) - shown)][: MOST - len(shown)]
            self._examples += examples(model, wanted) if wanted else []
            if len(self._cards) == 1:
                self._head_shares = head_shares(model, parts)

    def result(self, corpus: Corpus, method: str, snr_db: float | None) -> Evaluation:
        split, meaning = explain(((each.true, each.split) for each in self._answers), self._labels)
        counts = list(self._counts.values())
        return Evaluation(
            model=self._cards[0].preset,
            method=method,
            split=split,
            meaning=meaning,
            snr_db=snr_db,
            assets=len(counts),
            labels=self._labels,
            recordings=scores([each[0] for each in counts], self._labels),
            windows=scores([each[1] for each in counts], self._labels),
            answers=self._answers,
            histories=[card.history for card in self._cards],
            notes=list(corpus.notes),
            skipped=list(corpus.failures),
            frontend=self._cards[0].frontend,
            examples=self._examples,
            head_shares=self._head_shares,
        )
