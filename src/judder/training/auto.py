"""``auto``: cross-validate candidates within the training data, and train the one that wins."""

import logging
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

from judder.data.corpus import Corpus, Part
from judder.data.splits import Split, cross_validation, explain
from judder.errors import DataError
from judder.model import Model
from judder.progress import Update
from judder.training.learner import Learner, Options
from judder.training.orders import OrdersLearner, why_not
from judder.training.plan import make_plan
from judder.training.presets import AUTO, PRESETS

log = logging.getLogger(__name__)

_FOLDS = 3
_TRIAL_EPOCHS = 4


@dataclass(frozen=True)
class Candidate:
    learner: Learner
    trial: Learner  # the same, or a quicker form of it
    margin: float = 0  # the lead that a later candidate needs to displace it
    merit: str = ""  # why it has that benefit of the doubt


@dataclass(frozen=True)
class Auto:
    """A few assets cannot resolve small differences, so candidates come in order of preference."""

    candidates: Sequence[Candidate]
    left_out: str = ""  # why a candidate is missing
    preset: str = AUTO

    @property
    def window_s(self) -> float:
        return max(each.learner.window_s for each in self.candidates)

    def fit(
        self, parts: Sequence[Part], *, seed: int, update: Update, checkpoint: Path | None = None
    ) -> Model:
        chosen, why = self._choose(parts, seed, update)
        log.warning(text := f"auto chose {chosen.preset}. {why} {self.left_out}".strip())
        model = chosen.fit(parts, seed=seed, update=update, checkpoint=checkpoint)
        card = model.card.model_copy(update={"notes": [*model.card.notes, text]})
        return Model(card, model.member, model.graph)

    def _choose(self, parts: Sequence[Part], seed: int, update: Update) -> tuple[Learner, str]:
        try:
            splits = cross_validation(
                parts, group_by="asset", folds=_FOLDS, window_s=self.window_s, seed=seed
            )
        except DataError:
            splits = []
        splits = [split for split in splits if len({part.item.label for part in split.train}) > 1]
        best, bar, found = self.candidates[0], -1.0, []
        if not splits:
            return best.learner, "There is too little data to hold any out and compare."
        for candidate in self.candidates:
            try:
                score = _score(candidate.trial, splits, bar, seed, update)
            except DataError:
                if candidate is self.candidates[-1] and bar < 0:
                    raise
                found.append(f"{candidate.learner.preset} cannot read them all")
                continue
            lost = "not tried, as it could not win" if bar >= 1 else f"could not pass {bar:.0%}"
            told = lost if score is None else f"{score:.0%}"
            found.append(f"{candidate.learner.preset} {told}")
            if score is not None:
                best, bar = candidate, score + candidate.margin
        exposures = [
            (part.item.label, exposure)
            for split in splits
            for part, exposure in zip(split.test, split.exposures(), strict=True)
        ]
        kept = f" Displacing it takes a lead of {100 * best.margin:.0f} points, {best.merit}."
        return best.learner, (
            f"Balanced accuracy within the training data, on {explain(exposures)[0]}: "
            f"{', '.join(found)}.{kept if best.margin else ''}"
        )


def make_auto(corpus: Corpus, options: Options) -> Auto:
    cuts = corpus.stages or any("wear_um" in item.entry.cells for item in corpus.items)
    forest, network = (
        make_plan(corpus, name, PRESETS[name], options)
        for name in ("forest", "p2vit" if cuts else "serevit")
    )
    recipe = network.recipe
    epochs = min(recipe.epochs, _TRIAL_EPOCHS)
    brief = replace(network, recipe=replace(recipe, epochs=epochs, final_epochs=epochs))
    simpler = Candidate(forest, replace(forest, validated=False), 0.03, "since it is the simpler")
    candidates = [simpler, Candidate(network, brief)]
    # One recording that orders cannot take rules it out, so that choosing it loses no data.
    if reason := next(
        filter(None, (why_not(replace(corpus, items=[i])) for i in corpus.items)), ""
    ):
        return Auto(candidates, "" if cuts else f"It did not try orders: {reason}")
    orders = OrdersLearner(corpus)
    merit = "since it alone carries over to other machines"
    return Auto([Candidate(orders, orders, 0.2, merit), *candidates])


def _score(
    learner: Learner, splits: Sequence[Split], bar: float, seed: int, update: Update
) -> float | None:
    """Balanced accuracy over the folds; or None, as soon as it cannot pass ``bar``."""
    totals = Counter(part.item.label for split in splits for part in split.test)
    wrong: Counter[str] = Counter()

    def at_best() -> float:
        return fmean(1 - wrong[label] / total for label, total in totals.items())

    def trying(done: float, total: float, state: str) -> None:
        update(done, total, f"trying {learner.preset}: {state}")

    for split in splits:
        if at_best() <= bar:
            break
        model = learner.fit(split.train, seed=seed, update=trying)
        for part in split.test:
            odds = model.predict_signal(part.signal(), part.item.entry.cells).probabilities
            wrong[part.item.label] += max(odds, key=odds.__getitem__) != part.item.label
    return at_best() if at_best() > bar else None
