"""Learning a baseline from the healthy rows, and scoring it on all of them."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from statistics import median, median_high
from typing import Any

from judder.assessment import HEALTHY
from judder.data import Entry
from judder.data.corpus import Part
from judder.data.splits import Split, cross_validation, explain, splits_by
from judder.errors import DataError, UsageError, listing
from judder.labels import healthy_labels
from judder.model import Model
from judder.model.task import Fold, Learner, Result, Scored, Task
from judder.tasks.novelty.card import NoveltyCard
from judder.tasks.novelty.learner import OWN_RECORDINGS, NoveltyLearner, choose_bands
from judder.tasks.novelty.result import Checked, Flagged, NoveltyEvaluation
from judder.tasks.novelty.settings import NoveltySettings
from judder.training.intake import input_columns

_REGIME_COLUMN = re.compile(r"(^|_)(load|speed|torque|regime)")


class Novelty(Task):
    settings: NoveltySettings

    def learners(self) -> list[Learner]:
        data, settings, self._false_alarm = self.dataset, self.settings, self.settings.false_alarm
        if len(set(map(str.lower, settings.model))) > 1:
            raise UsageError("novelty learns from healthy data alone: give no other model.")
        columns, found = input_columns(data, settings.inputs), {entry.label for entry in data}
        healthy = healthy_labels(data.labels, settings.healthy)
        if not healthy and len(found) > 1:
            raise DataError(
                f"None of the labels ({listing(data.labels)}) says healthy. Name the healthy one "
                "with --healthy LABEL, or choose its rows with --where label=NAME."
            )
        self._healthy = healthy or tuple(found)
        rows = [entry for entry in data if entry.label in self._healthy]
        others, corpus = [e for e in data if e.label not in self._healthy], self.gather(rows)
        if others:
            corpus.note(
                f"Learning from the {len(rows)} recording(s) labelled {listing(healthy)}, and not "
                f"from the other {len(others)}."
            )
        elif data.labels and not healthy:
            corpus.note(f"Taking {data.labels[0]} to mean healthy.")
        if "rpm" not in columns and any(entry.metadata["rpm"] for entry in rows):
            columns.insert(0, "rpm")
        for column in sorted(set(filter(_REGIME_COLUMN.search, data.columns)).difference(columns)):
            if len({entry.metadata[column] for entry in rows}) > 1:
                corpus.note(f"For a baseline at each {column}, pass --inputs {column}.")
        frontend = choose_bands(corpus, _usual_rate(others), settings.window)
        self._learner = NoveltyLearner(corpus, frontend, columns, settings.false_alarm)
        return [self._learner]

    def splits(self, learners: Sequence[Learner]) -> tuple[list[Split], str]:
        """Healthy recordings are held out in turn. Faults meet the model of them all."""
        corpus, count, folding = self.corpus, len(self.corpus.items), self.folding()
        if faults := [e for e in self.dataset if e.label and e.label not in self._healthy]:
            corpus.extend(faults, progress=self.progress)
        parts = corpus.parts[:count]
        runs = [run for by_asset in self._learner.regimes(parts) for run in by_asset.values()]
        if self.settings.group_by or median(map(len, runs)) < OWN_RECORDINGS:
            splits = cross_validation(parts, **folding, window_s=self._learner.window_s)
        else:  # each asset is watched against its own past, so segments of its life are held out
            places = {
                part.item.origin: number * folding["folds"] // len(run)
                for run in runs
                for number, part in enumerate(run)
            }
            splits = splits_by([places[part.item.origin] for part in parts], parts)
        method = f"{len(splits)}-fold cross-validation of healthy data"
        return splits + [Split(parts, corpus.parts[count:])] * bool(faults), method

    def read_for(self, model: Model) -> None:
        """With no labels, every recording counts as healthy."""
        assert isinstance(model.card, NoveltyCard)
        data, self._false_alarm = self.dataset, model.card.false_alarm
        self._healthy = ("", *healthy_labels(data.labels, self.settings.healthy))
        corpus = self.gather([entry for entry in data if entry.label] or data.entries)
        if not data.labels:
            corpus.note("No recording has a label, so all count as healthy.")

    def truth(self, part: Part) -> str:
        return HEALTHY if part.item.entry.label in self._healthy else part.item.entry.label

    def summarise(self, scored: Sequence[Scored], folds: Sequence[Fold], **common: Any) -> Result:
        answers = [
            Checked(
                each.part.item.entry.name,
                each.part.item.entry.asset,
                each.truth,
                each.said.label,
                each.said.indicators.get("anomaly_score"),
                each.leakage,
            )
            for each in scored
        ]
        labels = sorted({each.true for each in answers}, key=lambda name: (name != HEALTHY, name))
        split, meaning = explain((each.true, each.split) for each in answers)
        return NoveltyEvaluation(
            **common,
            split=split,
            meaning=meaning,
            false_alarm=self._false_alarm,
            classes={name: Flagged.of([a for a in answers if a.true == name]) for name in labels},
            answers=answers,
        )


def _usual_rate(entries: Sequence[Entry]) -> float:
    """Going by a few of them."""
    rates = []
    for entry in entries[:: len(entries) // 9 + 1]:
        with suppress(DataError):
            rates.append(entry.open().require_rate())
    return median_high(rates or [math.inf])


TASK = Novelty
