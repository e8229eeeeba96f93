"""Scores of wear in micrometres, beside those of a model that has no sensors."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from judder.data.splits import Leakage
from judder.data.stages import Stages
from judder.model.task import Result, Scored
from judder.tasks.wear.card import COVERAGE


@dataclass(frozen=True)
class Cut:
    """One answer. ``number`` counts the tool's recorded cuts from 1."""

    file: str
    asset: str
    number: int
    true_um: float | None
    wear_um: float | None
    wear_interval_um: tuple[float, float] | None
    baseline_um: float | None
    label: str
    cuts_left: int | None
    split: Leakage

    @classmethod
    def of(cls, scored: Scored, number: int) -> "Cut":
        entry, found = scored.part.item.entry, scored.said.indicators
        return cls(
            entry.name,
            entry.asset,
            number,
            scored.truth,
            found.get("wear_um"),
            (found["wear_low_um"], found["wear_high_um"]) if "wear_um" in found else None,
            found.get("no_sensor_um"),
            scored.said.label,
            int(found["cuts_left"]) if "cuts_left" in found else None,
            scored.leakage,
        )


@dataclass(frozen=True)
class WearScores:
    count: int
    mae_um: float
    rmse_um: float
    stage_accuracy: float

    @classmethod
    def of(cls, pairs: Sequence[tuple[float, float]], stages: Stages) -> "WearScores":
        """From pairs of measured and predicted wear."""
        errors = np.diff(pairs, axis=1)
        right = np.mean([stages.of(true) == stages.of(found) for true, found in pairs])
        mean, rms = np.abs(errors).mean(), np.sqrt((errors**2).mean())
        return cls(len(pairs), float(mean), float(rms), float(right))


@dataclass(frozen=True, kw_only=True)
class WearEvaluation(Result):
    inputs: list[str]
    stages: Stages
    chosen: list[str]  # what each fold's model was
    scores: WearScores
    baseline: WearScores  # of the no-sensor model, on the same cuts
    coverage: float
    width_um: float  # the intervals' mean
    unanswered: int  # measured cuts that got no figure
    answers: list[Cut] = field(repr=False)

    @property
    def mae_um(self) -> float:
        return self.scores.mae_um

    @property
    def convincing(self) -> bool:
        return self.split == Leakage.UNSEEN_ASSET and self.mae_um < self.baseline.mae_um

    @property
    def verdict(self) -> str:
        scores, gain = self.scores, round(self.baseline.mae_um) - round(self.mae_um)
        added = f"take {gain} µm off that" if gain > 0 else "add nothing here"
        lost = f" It gave no figure for {self.unanswered} more." if self.unanswered else ""
        return (
            f"{self.model} is off by {scores.mae_um:.0f} µm on average over {scores.count} cuts, "
            f"and gets {scores.stage_accuracy:.0%} of their stages right.{lost} Its "
            f"{COVERAGE:.0%} interval holds {self.coverage:.0%} of them. With no sensors the error "
            f"is {self.baseline.mae_um:.0f} µm, so the sensors {added}."
        )

    @property
    def by_tool(self) -> dict[str, list[Cut]]:
        found = defaultdict(list)
        for cut in self.answers:
            found[cut.asset].append(cut)
        return dict(sorted(found.items()))

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(self) | {"stages": self.stages.model_dump(mode="json")}
        return {"model": self.model, "verdict": self.verdict, **fields.pop("scores"), **fields}
