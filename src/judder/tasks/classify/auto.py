"""``auto``: cross-validate candidates within the training data, and train the one that wins."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from judder.data.corpus import Part
from judder.data.splits import Split, cross_validation, explain
from judder.errors import DataError, listing
from judder.model import Model
from judder.model.task import Learner
from judder.progress import Update
from judder.tasks.classify.presets import AUTO

log = logging.getLogger(__name__)

Recalls = dict[str, float]  # by class

_FOLDS = 3
_COIN, _LEAD = 0.5, 0.3  # of recall: no better than tossing a coin, and a plain lead over another


@dataclass(frozen=True, eq=False)
class Candidate:
    learner: Learner
    trial: Learner  # the same, or a quicker form of it
    margin: float = 0  # the lead that a later candidate needs to displace it
    merit: str = ""  # why it has that benefit of the doubt
    # The classes that it has no means to separate, though it may recognise training's assets.
    blind_to: Callable[[Sequence[Part]], Sequence[str]] = lambda _: ()


@dataclass(frozen=True)
class _Tried:
    candidate: Candidate
    score: float  # balanced accuracy
    recalls: Recalls
    blind_to: Sequence[str] = ()

    @property
    def bar(self) -> float:
        return self.score + self.candidate.margin

    def misses(self, *others: Recalls) -> list[str]:
        """The classes that it cannot separate, and another can."""
        own = {label: 0 if label in self.blind_to else r for label, r in self.recalls.items()}
        weak = {label: recall for label, recall in own.items() if recall <= _COIN}
        return [c for c in weak if any(_COIN < each[c] >= weak[c] + _LEAD for each in others)]


def _missed(trial: _Tried, trials: Sequence[_Tried]) -> list[str]:
    return trial.misses(*(each.recalls for each in trials if each is not trial))


def _best(trials: Sequence[_Tried]) -> _Tried:
    """Of those that miss the least: the first, unless a later one leads it clearly.

    If each misses something, the worst is a fault that a model has no means to see at all.
    """
    missed = [(each, _missed(each, trials)) for each in trials]
    costs = [(bool({*each.blind_to} & {*own}), len(own)) for each, own in missed]
    best, *others = (each for each, cost in zip(trials, costs, strict=True) if cost == min(costs))
    for each in others:
        best = each if each.score > best.bar else best
    return best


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
        if not splits:
            able = next(each for each in self.candidates if not each.blind_to(parts))
            return able.learner, "There is too little data to hold any out and compare."
        trials: list[_Tried] = []
        found = []
        for candidate in self.candidates:
            rival, last = _best(trials) if trials else None, candidate is self.candidates[-1]
            try:
                recalls = _recalls(candidate.trial, splits, rival, last, seed, update)
            except DataError:
                if last and not trials:
                    raise
                found.append(f"{candidate.learner.preset} cannot read them all")
                continue
            if recalls:
                score = fmean(recalls.values())
                trials.append(_Tried(candidate, score, recalls, candidate.blind_to(parts)))
            told = f"{score:.0%}" if recalls else "could not win"
            found.append(f"{candidate.learner.preset} {told}")
        leakages = [
            (part.item.label, leakage)
            for split in splits
            for part, leakage in zip(split.test, split.leakages(), strict=True)
        ]
        why = [f"Balanced accuracy within the training data, on {explain(leakages)[0]}:"]
        why.append(f"{', '.join(found)}.")
        for each in trials:
            if missed := _missed(each, trials):
                why.append(f"{each.candidate.learner.preset} cannot separate {listing(missed)}.")
        if (best := _best(trials).candidate).margin:
            why.append(
                f"Displacing it takes a lead of {100 * best.margin:.0f} points, {best.merit}."
            )
        return best.learner, " ".join(why)


def _recalls(
    learner: Learner,
    splits: Sequence[Split],
    rival: _Tried | None,
    last: bool,
    seed: int,
    update: Update,
) -> Recalls | None:
    """Over the folds; or None if it can neither beat a rival, nor separate what that cannot.

    Only the ``last`` candidate drops out midway, since later ones are compared with the others.
    """
    totals = Counter(part.item.label for split in splits for part in split.test)
    wrong: Counter[str] = Counter()

    def trying(done: float, total: float, state: str) -> None:
        update(done, total, f"trying {learner.preset}: {state}")

    def at_best() -> Recalls:
        return {label: 1 - wrong[label] / total for label, total in totals.items()}

    for split in splits:
        if rival and (last or split is splits[0]):
            hopes = at_best()
            if fmean(hopes.values()) <= rival.bar and not rival.misses(hopes):
                return None
        model = learner.fit(split.train, seed=seed, update=trying)
        for part in split.test:
            odds = model.assess(part.measurement()).probabilities
            wrong[part.item.label] += max(odds, key=odds.__getitem__) != part.item.label
    return at_best()
