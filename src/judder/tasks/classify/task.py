"""Training and scoring classifiers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from judder.cells import Cell
from judder.data.corpus import Part
from judder.data.splits import Split, cross_validation
from judder.data.stages import Stages, find_stages, measured
from judder.errors import DataError, UsageError, listing
from judder.labels import healthy_labels, question
from judder.model import Model
from judder.model.task import Fold, Learner, Result, Scored, Task
from judder.tasks.classify.card import WindowCard
from judder.tasks.classify.choices import checked_names, make_learner
from judder.tasks.classify.examples import MOST, examples, head_shares
from judder.tasks.classify.own import is_own
from judder.tasks.classify.settings import ClassifySettings
from judder.tasks.classify.tally import Shown, tally

MAX_CLASSES = 200


class Classify(Task):
    fine_tunes = True
    settings: ClassifySettings

    def learners(self) -> list[Learner]:
        names, stages = checked_names(self.settings, self.trained), self._read()
        corpus, self.resumes = self.corpus, not any(map(is_own, names))
        settings = replace(self.settings, healthy=self._healthy(stages))
        learners = [make_learner(corpus, name, settings, self.trained, stages) for name in names]
        if len(corpus.labels) < 2:
            raise DataError(
                f"The data have one class, {corpus.labels[0]}, and training needs at least two. "
                "Add recordings of another, or check the labels and --where."
            )
        if len(corpus.labels) > MAX_CLASSES:
            raise DataError(
                f"The data have {len(corpus.labels)} classes; the limit is {MAX_CLASSES}."
            )
        self._labels = corpus.labels
        self._add_noise(min(item.sample_rate for item in corpus.items))
        return learners

    def splits(self, learners: Sequence[Learner]) -> tuple[list[Split], str]:
        window_s = max(learner.window_s for learner in learners)
        splits = cross_validation(self.corpus.parts, **self.folding(), window_s=window_s)
        for number, split in enumerate(splits, 1):
            if len({part.item.label for part in split.train}) < 2:
                raise DataError(
                    f"Fold {number} leaves one class to train on. Use another --group-by."
                )
        shared = set().union(*(split.shared(self.group_by) for split in splits))
        method = f"{len(splits)}-fold cross-validation"
        if shared < set(self._labels):
            method += f" by {self.group_by}"
            method += f", except for {listing(sorted(shared))}" if shared else ""
        return splits, method

    def read_for(self, model: Model) -> None:
        self._read()
        corpus, intake = self.corpus, model.card.live_windows
        if intake:
            corpus.keep_usable(intake)
        self._add_noise(intake.sample_rate if intake else min(i.sample_rate for i in corpus.items))
        own = {Cell.of(label): label for label in model.labels}
        corpus.items = [replace(i, label=own.get(Cell.of(i.label), i.label)) for i in corpus.items]
        strange = sorted(set(corpus.labels) - set(model.labels))
        if len(strange) == len(corpus.labels):
            raise DataError(
                f"The data's labels ({listing(strange)}) are none of the model's "
                f"({listing(model.labels)}). Rename them, or fine-tune with judder train --from."
            )
        if strange:
            corpus.note(f"The model has no class {listing(strange)}, so those count as wrong.")
        self._labels = [*model.labels, *strange]

    def truth(self, part: Part) -> str:
        return part.item.label

    def illustrate(self, model: Model, parts: Sequence[Part], *, drawn: bool) -> dict[str, Any]:
        if not isinstance(card := model.card, WindowCard):
            return {}
        shown = Shown(history=card.history, frontend=card.frontend)
        if drawn and card.network:
            # One for each class, taken whether the model got it right or not.
            firsts = {part.item.label: part for part in reversed(parts)}
            shown.examples = examples(model, [firsts[label] for label in sorted(firsts)[:MOST]])
            shown.head_shares = head_shares(model, parts)
        return shown.model_dump(mode="json")

    def summarise(self, scored: Sequence[Scored], folds: Sequence[Fold], **common: Any) -> Result:
        return tally(scored, folds, self._labels, snr_db=self.settings.snr_db, **common)

    def _read(self) -> Stages | None:
        """The labelled recordings. Measured cuts get the given stages, or a trained model's."""
        data, model, settings = self.dataset, self.trained, self.settings
        if settings.wear_rule and settings.stages is None:
            raise UsageError("--wear-rule says how --stages labels cuts, so it needs --stages.")
        stages = own = getattr(model.card, "stages", None) if model and measured(data) else None
        if settings.stages is not None:
            stages = find_stages(data, settings.stages, settings.wear_rule or "mean")
        labelled = [entry for entry in (stages.label(data) if stages else data) if entry.label]
        if not labelled:
            for entry in data.entries[:1]:
                entry.source()  # a missing or broken file is the more useful thing to say
            raise DataError(
                "No recording has a label. Add a label column to the manifest, put the files in "
                "one subfolder for each class, or pass --stages to label them from wear_um. "
                "With no labels, try --target wear_um, --model novelty or judder diagnose."
            )
        corpus = self.gather(labelled, classes=True)
        if len(labelled) < len(data):
            corpus.note(f"Left out {len(data) - len(labelled)} recording(s) with no label.")
        if stages:
            corpus.note(stages.describe())
        if own and own != stages:
            corpus.note(f"The model was trained on other stages. {own.describe()}")
        return stages

    def _healthy(self, stages: Stages | None) -> tuple[str, ...]:
        labels, given = self.corpus.labels, self.settings.healthy
        healthy = healthy_labels(labels, given)
        if given is None:
            kept = self.trained.card.healthy if self.trained else ()
            healthy = tuple(each for each in labels if each in healthy or each in kept)
            if not stages and (unclear := question(labels, healthy)):
                self.corpus.note(unclear)
        return healthy

    def _add_noise(self, sample_rate: float) -> None:
        if self.settings.snr_db is not None:
            self.corpus.add_noise(self.settings.snr_db, sample_rate, self.settings.seed)


TASK = Classify
