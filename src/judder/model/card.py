"""The card: everything about a model that is not its weights. It is stored as JSON."""

from typing import Literal, Self

from pydantic import Field, JsonValue, model_validator

from judder.data.splits import Exposure
from judder.data.stages import Stages
from judder.transforms.frontend import Frontend, Settings

FORMAT = 1


class Network(Settings):
    """What rebuilds the network for fine-tuning: a class of `judder.nets` and its options."""

    kind: Literal["SeReViT", "P2ViT"]
    options: dict[str, JsonValue]


class Epoch(Settings):
    """One point of the training curves. Epochs on all the data have no validation."""

    loss: float
    accuracy: float
    validation_loss: float | None = None
    validation_accuracy: float | None = None


class Validation(Settings):
    """The held-out part that chose when to stop. For that reason its score is optimistic."""

    epoch: int
    window_accuracy: float
    split: Exposure
    meaning: str


class Provenance(Settings):
    judder: str
    created: str
    seed: int
    recordings: int
    parent: str | None  # the preset and date of the model that this one was fine-tuned from
    # Of everything that this model and its parents learned from, so that a later score can say
    # whether it is on seen data. "" stands for recordings of no stated asset.
    assets: list[str]
    fingerprints: list[tuple[float, ...]]


class Card(Settings):
    format: int = FORMAT
    preset: str
    labels: tuple[str, ...] = Field(min_length=2)
    frontend: Frontend
    network: Network
    # For each label and channel: the least and the greatest standard deviation in training.
    levels: dict[str, list[tuple[float, float]]]
    stages: Stages | None
    provenance: Provenance
    validation: Validation | None
    history: list[Epoch]
    notes: list[str]
    skipped: list[dict[str, str]]  # each a file that could not be used, and its error

    @model_validator(mode="after")
    def _levels_for_all(self) -> Self:
        if any(
            len(self.levels.get(each, ())) != len(self.frontend.channels) for each in self.labels
        ):
            raise ValueError("levels must cover every label and channel")
        return self
