"""The card: everything about a model that is not its weights. It is stored as JSON."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, JsonValue

from judder.data.splits import Exposure
from judder.model.graph import Graph
from judder.model.prediction import Prediction
from judder.recording import Samples, Signal
from judder.transforms.frontend import Settings

FORMAT = 1

Cells = Mapping[str, str]  # a recording's row of the manifest
Past = dict[str, Any]  # what a model keeps of one asset's earlier recordings; it fits in JSON


class Network(Settings):
    """What rebuilds the network for fine-tuning: a class of `judder.nets` and its options."""

    kind: Literal["SeReViT", "P2ViT", "Baseline", "Svm", "Own"]  # a user's own is not rebuilt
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
    """Each task has a subclass, which adds its front end and says how to read its graph."""

    format: int = FORMAT
    task: str
    preset: str
    labels: tuple[str, ...] = Field(min_length=2)
    provenance: Provenance
    notes: list[str]
    skipped: list[dict[str, str]]  # each a file that could not be used, and its error

    @property
    @abstractmethod
    def channels(self) -> tuple[str, ...]:
        """The names of its inputs."""

    @property
    def columns(self) -> list[str]:
        """Those of a manifest that it reads, besides the ones that every manifest may have."""
        return []

    @abstractmethod
    def span_s(self, cells: Cells) -> float:
        """How much signal one live answer takes."""

    @abstractmethod
    def probe(self, signal: Samples) -> Samples:
        """The graph's input for the model file's check signal."""

    @abstractmethod
    def answer(self, graph: Graph, signal: Signal, cells: Cells, past: Past) -> Prediction:
        """Answer for a signal whose channels are the model's. It may read and update ``past``."""

    def describe(self) -> list[str]:
        """A few sentences on what was learned and how well, for whoever trained it."""
        return [f"It learned from {self.provenance.recordings} recordings."]
