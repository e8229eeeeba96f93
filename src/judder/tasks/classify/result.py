"""What an evaluation found."""

from dataclasses import asdict, astuple, dataclass, field, replace
from typing import Any

from judder.data.splits import Leakage
from judder.evaluation.metrics import Scores
from judder.model.task import Result
from judder.tasks.classify.card import Epoch
from judder.tasks.classify.examples import Example
from judder.transforms import Frontend

_CAVEATS = {
    Leakage.SEEN_ASSET: " But training saw some of these assets.",
    Leakage.SEEN_RECORDING: " But training saw other segments of these recordings.",
    Leakage.LEAKY: " But it was trained on some of these very recordings.",
}


@dataclass(frozen=True)
class Answer:
    """One scored recording, or segment of one."""

    file: str
    asset: str
    fold: int
    true: str
    label: str
    confidence: float
    unknown: bool  # whether `predict` would answer unknown; the score goes by ``label`` regardless
    windows: int
    windows_right: int
    split: Leakage

    @property
    def right(self) -> bool:
        return self.label == self.true


@dataclass(frozen=True, kw_only=True)
class Evaluation(Result):
    """What the evaluation of a classifier found."""

    snr_db: float | None
    assets: int  # that the intervals are over; a recording of no stated asset counts as one
    labels: list[str]
    recordings: Scores
    windows: Scores
    answers: list[Answer] = field(repr=False)
    presets: list[str] = field(repr=False)  # for each fold; they differ only under ``auto``
    histories: list[list[Epoch]] = field(repr=False)  # for each fold
    frontend: Frontend | None = field(repr=False)
    examples: list[Example] = field(repr=False)  # for a report
    # For SeReViT: in each block of the first fold's model, how often each head is selected.
    head_shares: list[list[float]] | None = field(repr=False)

    @property
    def accuracy(self) -> float:
        """The share of recordings that it got right."""
        return self.recordings.accuracy

    @property
    def convincing(self) -> bool:
        """Whether it is clearly better than chance, in a test of every class on unseen assets."""
        above = self.recordings.interval[0] > self.recordings.chance
        whole = all(each.support for each in self.recordings.classes.values())
        return above and whole and self.split == Leakage.UNSEEN_ASSET

    @property
    def verdict(self) -> str:
        scores = self.recordings
        low, high = scores.interval
        cut = any(answer.split == Leakage.SEEN_RECORDING for answer in self.answers)
        if low > scores.chance:
            judged = "That is better than chance"
        elif scores.accuracy > scores.chance:
            judged = "On so little data, that cannot be told from chance"
        else:
            judged = "That is no better than chance"
        noise = "" if self.snr_db is None else f" with noise at {self.snr_db:g} dB SNR"
        return (
            f"{self.model} got {round(scores.accuracy * scores.count)} of {scores.count} "
            f"{'recordings or segments' if cut else 'recordings'} right{noise}: "
            f"{scores.accuracy:.0%}, with a 95% interval of {low:.0%} to {high:.0%}. "
            f"{judged}, which is {scores.chance:.0%}.{_CAVEATS.get(self.split, '')}"
        )

    def details(self) -> tuple[str, list[list[str]]]:
        windows, (low, high), scores = self.windows, self.windows.interval, self.recordings
        line = (
            f"Windows right: {windows.accuracy:.1%} of {windows.count:,} ({low:.0%} to {high:.0%})."
        )
        rows = [["true", "precision", "recall", "specificity", "F1", "| answered:", *self.labels]]
        for (label, each), counts in zip(scores.classes.items(), scores.confusion, strict=True):
            shares = (f"{value:.2f}" for value in astuple(each)[:4])
            rows.append([label, *shares, "|".ljust(len("| answered:")), *map(str, counts)])
        return line, rows

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(replace(self, histories=[], frontend=None, examples=[]))
        shares = {"accuracy": self.accuracy, "window_accuracy": self.windows.accuracy}
        first = {"model": self.model, "verdict": self.verdict, "chance": self.recordings.chance}
        drawn = ("histories", "frontend", "examples")
        return first | shares | {name: each for name, each in fields.items() if name not in drawn}
