"""Training wear models, and scoring them on held-out tools."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from judder.data import Entry
from judder.data.corpus import Part
from judder.data.series import lives
from judder.data.splits import Split, explain, splits_by
from judder.data.stages import find_stages, labelled_stages, measured
from judder.errors import DataError, UsageError, listing, require
from judder.labels import healthy_labels
from judder.model import Model
from judder.model.task import FOLDS, Fold, Learner, Result, Scored, Task
from judder.tasks.wear.card import WearCard
from judder.tasks.wear.learner import WearLearner
from judder.tasks.wear.result import Cut, WearEvaluation, WearScores
from judder.tasks.wear.settings import WearSettings
from judder.tasks.wear.table import tools
from judder.training.intake import input_columns

MOST_FOLDS = 20  # so that the usual dozen tools are left out one at a time
_MODELS = ("auto", *WearSettings.presets, "p2vit")


class Wear(Task):
    settings: WearSettings

    def learners(self) -> list[Learner]:
        data, settings, rule = self.dataset, self.settings, self.settings.wear_rule or "mean"
        names = list(dict.fromkeys(name.lower() for name in settings.model)) or ["auto"]
        if strange := set(names).difference(_MODELS):
            raise UsageError(
                f"For wear, model must be one of {listing(_MODELS)}; not {listing(strange)}."
            )
        if "p2vit" in names:
            require("train", "p2vit")
        self._require_wear()
        named = [entry.asset for entry in data if entry.asset]
        if data.entries[0].asset and 1 < len(set(named)) == len(named) <= len(data) / 2:
            raise DataError("Each tool is named on one row only. Fill the asset column down.")
        self._inputs, limits = input_columns(data, settings.inputs), settings.stages
        own = labelled_stages(data, rule) if limits is None else None
        found = find_stages(
            data, own.limits_um if own else "em" if limits is None else limits, rule
        )
        self._stages = stages = own or found
        corpus = self.gather(list(map(self._with_inputs, data)))
        if not own and limits is None:
            corpus.note("The stages were found by EM. To set their limits, pass --stages 200,450.")
        if not all(item.entry.asset for item in corpus.items):
            corpus.note("Cuts with no asset are judged alone. Name each cut's tool in that column.")
        healthy = healthy_labels(stages.names, settings.healthy) or stages.names[:1]
        settings = replace(settings, inputs=tuple(self._inputs), healthy=healthy)
        learner = WearLearner.measuring(corpus, stages, settings, progress=self.progress)
        return [replace(learner, preset=name) for name in names]

    def splits(self, learners: Sequence[Learner]) -> tuple[list[Split], str]:
        """Leave out one tool at a time. Every choice, and the interval, is made without it."""
        items, parts, held_out = self.corpus.items, self.corpus.parts, self.group_by
        groups = tools(items, held_out)
        scored = np.unique(groups[[self.truth(part) is not None for part in parts]])
        if len(scored) > 1:
            count = min(len(scored), self.settings.folds or MOST_FOLDS)
            places = np.where(np.isin(groups, scored), np.searchsorted(scored, groups) % count, -1)
        else:
            count, order = self.settings.folds or FOLDS, np.concatenate(self._lives())
            segments = {
                items[index].origin: n * count // len(items) for n, index in enumerate(order)
            }
            places = np.array([segments[item.origin] for item in items])
            held_out = "segments of the cuts in order, for want of a second tool"
        splits = splits_by(places.tolist(), parts)
        return splits, f"{len(splits)}-fold cross-validation by {held_out}"

    def read_for(self, model: Model) -> None:
        assert isinstance(model.card, WearCard)
        self._require_wear()
        self._stages, self._inputs = model.card.stages, [each.column for each in model.card.inputs]
        self.gather(self.dataset.entries)

    def truth(self, part: Part) -> float | None:
        return part.item.entry.metadata.measured_wear_um(self._stages.rule)

    def with_history(self, split: Split) -> list[Part]:
        """As `judder predict` would, it goes through all of each life that holds a held-out cut."""
        assets, tested = {part.item.entry.asset for part in split.test} - {""}, set(split.test)
        return [p for p in self.corpus.parts if p.item.entry.asset in assets or p in tested]

    def summarise(self, scored: Sequence[Scored], folds: Sequence[Fold], **common: Any) -> Result:
        items = self.corpus.items
        numbers = {items[index]: n for life in self._lives() for n, index in enumerate(life, 1)}
        answers = [Cut.of(each, numbers[each.part.item]) for each in scored]
        answers.sort(key=lambda cut: (cut.asset, cut.number))
        known = [cut for cut in answers if cut.true_um is not None]
        if not (cuts := [cut for cut in known if cut.wear_interval_um]):
            first = common["skipped"][0]["error"] if common["skipped"] else "See judder predict."
            raise DataError(f"The model gave a figure for none of the measured cuts. {first}")
        table = [(c.true_um, c.wear_um, c.baseline_um, *(c.wear_interval_um or ())) for c in cuts]
        true, found, baseline, low, high = np.array(table, float).T
        split, meaning = explain((cut.asset, cut.split) for cut in cuts)
        return WearEvaluation(
            **common,
            split=split,
            meaning=meaning,
            inputs=self._inputs,
            stages=self._stages,
            chosen=[fold.preset for fold in folds],
            scores=WearScores.of(list(zip(true, found, strict=True)), self._stages),
            baseline=WearScores.of(list(zip(true, baseline, strict=True)), self._stages),
            coverage=float(np.mean((low <= true) & (true <= high))),
            width_um=float(np.mean(high - low)),
            unanswered=len(known) - len(cuts),
            answers=answers,
        )

    def _lives(self) -> list[list[int]]:
        return lives([item.entry for item in self.corpus.items])

    def _require_wear(self) -> None:
        if not measured(self.dataset):
            raise DataError("The data have no measured wear: a wear_um column, or flute_1, ...")

    def _with_inputs(self, entry: Entry) -> Entry:
        """A measured cut that lacks an input fails. An unmeasured one only serves as history."""
        missing = [column for column in self._inputs if not entry.metadata[column]]
        if not missing or entry.metadata.measured_wear_um() is None:
            return entry
        return replace(entry, error=f"{entry.name} has no {listing(missing)}. Fill in its row.")


TASK = Wear
