"""The card: everything about a model that is not its weights, and how its task gives an answer."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from judder.assessment import UNKNOWN, Assessment
from judder.measurement import Measurement
from judder.metadata import Metadata
from judder.model.graph import Graph
from judder.recording import Samples
from judder.schema import Schema
from judder.transforms.frontend import Intake

FORMAT = 2

State = dict[str, Any]  # what a model keeps of one asset's earlier recordings; it fits in JSON


@dataclass(kw_only=True)
class Reading:
    """What a model measured, before anything is decided. A task adds its own numbers."""

    window_s: float
    windows: NDArray[np.float32]  # (windows, classes) probabilities; even, if they are not known
    notes: list[str] = field(default_factory=list)
    # For the gate. If the model hears no machine: how far under the quietest one of training the
    # signal lies, and whether the units of both are known, without which that may mean nothing.
    quiet_db: float = 0
    units_known: bool = False

    @cached_property
    def chances(self) -> NDArray[np.float64]:
        """Each class's probability over the whole recording."""
        total = np.add.reduce(self.windows, dtype=np.float64)
        return np.asarray(total / total.sum())


class Provenance(Schema):
    judder: str
    created: str
    seed: int
    recordings: int
    parent: str | None  # the preset and date of the model that this one was fine-tuned from
    # Of everything that this model and its parents learned from, so that a later score can say
    # whether it is on seen data. "" stands for recordings of no stated asset.
    assets: list[str]
    fingerprints: list[tuple[float, ...]]


class Card(Schema):
    """Each task has a subclass, which adds its front end, and says how to measure and judge."""

    answer_type: ClassVar[type[Assessment]] = Assessment
    whole_recordings: ClassVar[bool] = False  # whether an answer should take a recording whole
    bulky: ClassVar[Sequence[str]] = ()  # the fields that are too long to print

    format: int = FORMAT  # of the file that it was read from
    task: str
    preset: str
    labels: tuple[str, ...] = Field(min_length=2)
    healthy: tuple[str, ...]  # the labels that are no fault
    provenance: Provenance
    notes: list[str]
    skipped: list[dict[str, str]]  # each a file that could not be used, and its error

    @model_validator(mode="after")
    def _labels_fit(self) -> Self:
        if self.labels != self.trained_labels() or not set(self.healthy) <= set(self.labels):
            raise ValueError("its labels are not the classes of training, in their order")
        return self

    @abstractmethod
    def trained_labels(self) -> tuple[str, ...]:
        """What the rest of the card says that the labels are, so that an edit is noticed."""

    @property
    @abstractmethod
    def channels(self) -> tuple[str, ...]:
        """The names of its inputs."""

    @property
    def columns(self) -> list[str]:
        """Those of a manifest that it reads, besides the vocabulary."""
        return []

    @abstractmethod
    def probe(self, signal: Samples) -> Samples:
        """The graph's input for the model file's check signal."""

    @abstractmethod
    def measure(self, graph: Graph, measurement: Measurement) -> Reading:
        """Take in the signal, which may be of a stopped machine or a dead sensor."""

    @abstractmethod
    def judge(
        self, graph: Graph, reading: Any, measurement: Measurement, state: State
    ) -> Assessment:
        """Answer for a reading that has passed the gate. It may read and update ``state``."""

    @abstractmethod
    def span_s(self, metadata: Metadata) -> float:
        """How much signal a live stream must buffer for one answer."""

    @property
    def live_windows(self) -> Intake | None:
        """What cuts a stream into windows for `measure_windows`, if it takes those singly."""
        return None

    def measure_windows(
        self, graph: Graph, windows: Samples, measurements: Sequence[Measurement]
    ) -> Sequence[Reading]:
        """As `measure`, for one window of each of many streams at once."""
        raise NotImplementedError

    def describe(self) -> list[str]:
        """A few sentences on what was learned and how well, for whoever trained it."""
        healthy = ", ".join(self.healthy) or "none"
        return [f"It learned from {self.provenance.recordings} recordings. Healthy: {healthy}."]

    def even(self, windows: int = 1) -> NDArray[np.float32]:
        return np.full((windows, len(self.labels)), 1 / len(self.labels), np.float32)

    def answer(self, reading: Reading, reason: str | None = None, **own: Any) -> Assessment:
        """The most probable class; or ``unknown``, if there is a ``reason`` not to give that."""
        chances = reading.chances
        fields: dict[str, Any] = {
            "label": self.labels[int(chances.argmax())],
            "confidence": float(chances.max()),
            "probabilities": dict(zip(self.labels, chances.tolist(), strict=True)),
            "notes": reading.notes,
            "window_s": reading.window_s,
            "windows": reading.windows,
        }
        own |= {"label": UNKNOWN, "notes": [reason, *reading.notes]} if reason else {}
        return self.answer_type(**fields | own)
