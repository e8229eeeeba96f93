"""A healthy-only model's false alarms, and the faults that it finds if any are labelled."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from judder.assessment import HEALTHY, UNKNOWN
from judder.data.splits import Leakage
from judder.errors import listing
from judder.evaluation.metrics import interval
from judder.model.task import Result
from judder.tasks.novelty.card import ANOMALOUS


@dataclass(frozen=True)
class Checked:
    file: str
    asset: str
    true: str
    label: str
    anomaly_score: float | None
    split: Leakage


@dataclass(frozen=True)
class Flagged:
    """How many recordings of one class were called anomalous."""

    count: int
    anomalous: int
    unknown: int
    share: float
    interval: tuple[float, float]  # 95%, over assets if there are several

    @classmethod
    def of(cls, answers: Sequence[Checked]) -> "Flagged":
        several = len({each.asset for each in answers}) > 1
        units = [each.asset if several and each.asset else n for n, each in enumerate(answers)]
        totals = Counter(units)
        hits = Counter(u for u, each in zip(units, answers, strict=True) if each.label == ANOMALOUS)
        unknown = sum(each.label == UNKNOWN for each in answers)
        bounds = interval([hits[unit] for unit in totals], list(totals.values()))
        return cls(len(answers), hits.total(), unknown, hits.total() / len(answers), bounds)


@dataclass(frozen=True, kw_only=True)
class NoveltyEvaluation(Result):
    false_alarm: float  # the rate that the threshold was set for
    classes: dict[str, Flagged]
    answers: list[Checked] = field(repr=False)

    @property
    def verdict(self) -> str:
        sentences = []
        if healthy := self.classes.get(HEALTHY):
            sentences.append(
                f"{self.model} flagged {healthy.anomalous} of {healthy.count} healthy recordings "
                f"or segments: {healthy.share:.1%}, where it was set for {self.false_alarm:.1%}."
            )
        faults = {label: each for label, each in self.classes.items() if label != HEALTHY}
        found = listing(f"{each.anomalous} of {each.count} {name}" for name, each in faults.items())
        sentences.append(
            f"Of the faults, it found {found}."
            if faults
            else "No recording is labelled as a fault, so this does not show what it would catch."
        )
        if unknown := sum(each.unknown for each in self.classes.values()):
            sentences.append(f"It answered unknown for {unknown}.")
        return " ".join(sentences)

    def to_dict(self) -> dict[str, Any]:
        return {"model": self.model, "verdict": self.verdict, **asdict(self)}
