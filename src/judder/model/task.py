"""What `train` and `evaluate` ask of a task. They never look at which one it is."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Protocol

import numpy as np
from pydantic import BaseModel

from judder.assessment import Assessment
from judder.cells import column_name
from judder.data import Dataset, Entry
from judder.data.corpus import Corpus, Part
from judder.data.splits import Leakage, Split
from judder.data.store import Store
from judder.model.model import Model
from judder.progress import Update

FOLDS = 5  # the usual number: each model still learns from four fifths of the data


class Learner(Protocol):
    @property
    def preset(self) -> str: ...

    @property
    def window_s(self) -> float:
        """The shortest segment of a recording that it can learn from, or answer for."""

    def fit(
        self, parts: Sequence[Part], *, seed: int, update: Update, checkpoint: Path | None = None
    ) -> Model:
        """Train on ``parts`` alone. Nothing else in the corpus is looked at."""


class Said(BaseModel):
    """As much of an assessment as any score needs."""

    label: str
    probabilities: dict[str, float]
    indicators: dict[str, float]
    windows: dict[str, int]  # how many were given each label

    @classmethod
    def of(cls, answer: Assessment) -> "Said":
        counts = np.bincount(answer.windows.argmax(1), minlength=len(answer.probabilities))
        windows = dict(zip(answer.probabilities, counts.tolist(), strict=True))
        return cls.model_validate(vars(answer) | {"windows": windows})


class Fold(BaseModel):
    """One model's answers for one split. As a job's result, it is kept as JSON."""

    preset: str
    said: list[Said | str]  # for each part that was held out: the answer, or else the error
    notes: list[str]
    shown: dict[str, Any]  # from `Task.illustrate`


@dataclass(frozen=True)
class Scored:
    part: Part
    truth: Any
    said: Said
    fold: int  # counted from 1
    leakage: Leakage


@dataclass(frozen=True, kw_only=True)
class Result(ABC):
    """What an evaluation found. Each task adds its scores."""

    model: str
    method: str
    split: Leakage  # the weakest kind of evidence in the score
    meaning: str
    notes: list[str] = field(repr=False)
    skipped: list[dict[str, str]] = field(repr=False)

    @property
    @abstractmethod
    def verdict(self) -> str: ...

    @abstractmethod
    def to_dict(self) -> dict[str, Any]: ...

    def details(self) -> tuple[str, list[list[str]]]:
        """For the terminal: a line, and a table with its header."""
        return "", []


class Task(ABC):
    """One job on one data set. Making it checks the settings, and reads no recording."""

    fine_tunes: ClassVar[bool] = False
    corpus: Corpus  # from `learners` or `read_for` on
    resumes = True  # whether an interrupted run may be taken up again

    def __init__(
        self, dataset: Dataset, settings: Any, trained: Model | None, *, progress: bool
    ) -> None:
        self.dataset, self.settings, self.trained = dataset, settings, trained
        self.store, self.progress = Store(), progress

    @abstractmethod
    def learners(self) -> Sequence[Learner]:
        """One for each preset that is asked for. The corpus keeps what all of them can take."""

    @abstractmethod
    def splits(self, learners: Sequence[Learner]) -> tuple[list[Split], str]:
        """The folds of a cross-validation, and its method in words."""

    @abstractmethod
    def read_for(self, model: Model) -> None:
        """Read the corpus that a trained model is to be scored on."""

    @abstractmethod
    def truth(self, part: Part) -> Any:
        """The right answer, or None if it is not known."""

    @abstractmethod
    def summarise(self, scored: Sequence[Scored], folds: Sequence[Fold], **common: Any) -> Result:
        """``common`` holds the fields of `Result`, but for ``split`` and ``meaning``."""

    def with_history(self, split: Split) -> Sequence[Part]:
        """The parts to answer for: those held out, and any that their answers build on."""
        return split.test

    def illustrate(self, model: Model, parts: Sequence[Part], *, drawn: bool) -> dict[str, Any]:
        """What a report shows of one fold's model, as JSON. Unless ``drawn``, skip what is slow."""
        return {}

    def gather(self, entries: Sequence[Entry], *, classes: bool = False) -> Corpus:
        """Read the corpus, with the channels of the trained model if there is one."""
        inputs = self.trained.card.channels if self.trained else None
        self.corpus = Corpus.gather(
            entries, self.store, inputs=inputs, classes=classes, progress=self.progress
        )
        return self.corpus

    @property
    def group_by(self) -> str:
        return column_name(self.settings.group_by or "asset")

    def folding(self) -> dict[str, Any]:
        """The settings of `cross_validation`."""
        folds = self.settings.folds or FOLDS
        return {"group_by": self.group_by, "folds": folds, "seed": self.settings.seed}
