"""What `train` and `evaluate` need of a classifier that has yet to learn."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from pydantic import BaseModel

from judder.data.corpus import Part
from judder.data.stages import Limits, Rule
from judder.model import Model
from judder.model.card import Epoch
from judder.progress import Update


@dataclass(frozen=True)
class Options:
    """What a user may ask of a model. They are explained in `judder.train`."""

    epochs: int | None = None
    window: int | None = None
    pretrained: bool = False
    parent: Model | None = None
    stages: Limits | None = None
    wear_rule: Rule | None = None
    wear_limit_um: float | None = None
    inputs: str | Sequence[str] | None = None
    false_alarm: float | None = None

    @property
    def given(self) -> dict[str, object]:
        """Those that only some tasks take, as the command spells them; None if not given."""
        return {
            "--inputs": self.inputs,
            "--wear-limit": self.wear_limit_um,
            "--false-alarm": self.false_alarm,
            "--stages": self.stages,
            "--wear-rule": self.wear_rule,
            "--epochs": self.epochs,
            "--pretrained": self.pretrained or None,
        }


class State(BaseModel):
    """How far training has come."""

    history: list[Epoch] = []
    best: int = 0  # the epoch with the lowest validation loss, counted from 1
    searched: int | None = None  # how many epochs ran before the final ones, once that is known
    calibration: float | None = None  # what ``calibrate`` made of the best epoch


class Learner(Protocol):
    """It is made for a corpus, from which it drops the recordings that it cannot take."""

    @property
    def preset(self) -> str: ...

    @property
    def window_s(self) -> float:
        """The shortest stretch of a recording that it can learn from, or answer for."""

    def fit(
        self, parts: Sequence[Part], *, seed: int, update: Update, checkpoint: Path | None = None
    ) -> Model:
        """Train on ``parts`` alone. Nothing else in the corpus is looked at."""
