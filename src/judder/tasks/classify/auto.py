"""``auto``: cross-validate candidates within the training data, and train the one that wins."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from judder.data.corpus import Part
from judder.data.splits import Split, cross_validation, explain
from judder.errors import DataError, listing
from judder.evaluation.metrics import scores
from judder.model import Model
from judder.model.task import Learner
from judder.progress import Update
from judder.tasks.classify.presets import AUTO

log = logging.getLogger(__name__)

_FOLDS = 3  # few, since every candidate is trained in each
# Of a class's F1: no better than tossing a coin, and a plain lead over another candidate. Recall
# alone would reward a model that gives everything that class.
_COIN, _LEAD = 0.5, 0.3


@dataclass(frozen=True, eq=False)
class Candidate:
    learner: Learner
    trial: Learner  # the same, or a quicker form of it
    margin: float = 0  # the lead that a later candidate needs to displace it
    merit: str = ""  # why it has that benefit of the doubt
    # The classes that it has no means to separate, though it may recognise training's assets.
    blind_to: Callable[[Sequence[Part]], Sequence[str]] = lambda _: ()


@dataclass(frozen=True, eq=False)
class _Tried:
    candidate: Candidate
    score: float  # balanced accuracy
    f1: dict[str, float]
    blind_to: Sequence[str] = ()

    def missed(self, others: "Sequence[_Tried]") -> list[str]:
        """The classes that it cannot separate, and another can."""
        own = {label: 0 if label in self.blind_to else f1 for label, f1 in self.f1.items()}
        rest = [each.f1 for each in others if each is not self]
        return [c for c in own if any(own[c] <= min(_COIN, f1[c] - _LEAD) for f1 in rest)]

    def beats(self, earlier: "_Tried") -> bool:
        return self.score > earlier.score + earlier.candidate.margin


def _best(trials: Sequence[_Tried]) -> _Tried:
    """Of those that miss the least: the first, unless a later one leads it clearly.

    If each misses something, the worst is a fault that a model has no means to see at all.
    """
    missed = [(each, each.missed(trials)) for each in trials]
    costs = [(bool({*each.blind_to} & {*own}), len(own)) for each, own in missed]
    best, *others = (each for each, cost in zip(trials, costs, strict=True) if cost == min(costs))
    for each in others:
        best = each if each.beats(best) else best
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
                tried = _try(candidate, splits, rival, last, seed, update)
            except DataError:
                if last and not trials:
                    raise
                found.append(f"{candidate.learner.preset} cannot read them all")
                continue
            trials += [replace(tried, blind_to=candidate.blind_to(parts))] if tried else []
            told = f"{tried.score:.0%}" if tried else "could not win"
            found.append(f"{candidate.learner.preset} {told}")
        leakages = [
            (part.item.label, leakage)
            for split in splits
            for part, leakage in zip(split.test, split.leakages(), strict=True)
        ]
        why = [f"Balanced accuracy within the training data, on {explain(leakages)[0]}:"]
        why.append(f"{', '.join(found)}.")
        for each in trials:
            if missed := each.missed(trials):
                why.append(f"{each.candidate.learner.preset} cannot separate {listing(missed)}.")
        if (best := _best(trials).candidate).margin:
            why.append(
                f"Displacing it takes a lead of {100 * best.margin:.0f} points, {best.merit}."
            )
        return best.learner, " ".join(why)


def _try(
    candidate: Candidate,
    splits: Sequence[Split],
    rival: _Tried | None,
    last: bool,
    seed: int,
    update: Update,
) -> _Tried | None:
    """Over the folds; or None if it can neither beat a rival, nor separate what that cannot.

    Only the ``last`` candidate drops out midway, since later ones are compared with the others.
    """
    truths = [part.item.label for split in splits for part in split.test]
    labels, answers = sorted({p.item.label for p in splits[0].train + splits[0].test}), list[str]()

    def trying(done: float, total: float, state: str) -> None:
        update(done, total, f"trying {candidate.trial.preset}: {state}")

    def at_best() -> _Tried:
        """If it gets all the rest right."""
        pairs = Counter(zip(truths, answers + truths[len(answers) :], strict=True))
        found = scores(
            [np.array([[pairs[true, said] for said in labels] for true in labels])], labels
        )
        # A class that no fold can hold out is given the benefit of the doubt.
        f1 = {label: each.f1 if each.support else 1 for label, each in found.classes.items()}
        return _Tried(candidate, found.macro.recall, f1)

    for split in splits:
        if (
            rival
            and (last or not answers)
            and not ((hope := at_best()).beats(rival) or rival.missed([hope]))
        ):
            return None
        model = candidate.trial.fit(split.train, seed=seed, update=trying)
        for part in split.test:
            odds = model.assess(part.measurement()).probabilities
            answers.append(max(odds, key=odds.__getitem__))
    return at_best()
