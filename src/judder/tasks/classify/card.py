"""Classifiers of windows: the papers' networks, the baselines, the SVM and the forest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import JsonValue, PositiveFloat

from judder import units
from judder.assessment import Assessment
from judder.data.splits import Leakage
from judder.data.stages import Stages
from judder.errors import UsageError
from judder.measurement import Measurement
from judder.metadata import Metadata
from judder.model import Card, Graph, Model, Reading, State
from judder.model.graph import softmax
from judder.recording import Samples
from judder.schema import Schema
from judder.tasks.classify.distribution import Distribution, Floats
from judder.tasks.classify.findings import findings_of
from judder.threads import pieces, threaded
from judder.transforms import Frontend

_LEVEL_MARGIN = 3.0  # a change of load seldom moves a level by more, and a change of unit does
_STOPPED_DB = 26  # under the lowest level in training: a twentieth of it
_COMPARED = 4  # a recording is compared with the training data at one window in this many


class Architecture(Schema):
    """What rebuilds the network for fine-tuning: a class of `judder.nets` and its options."""

    kind: Literal["SeReViT", "P2ViT", "Baseline", "Svm", "Own"]  # the last two are not rebuilt
    options: dict[str, JsonValue]


class Epoch(Schema):
    """One point of the training curves. Epochs on all the data have no validation."""

    loss: float
    accuracy: float
    validation_loss: float | None = None
    validation_accuracy: float | None = None


class Validation(Schema):
    """The held-out part that chose when to stop. For that reason its score is optimistic."""

    epoch: int
    window_accuracy: float
    split: Leakage
    meaning: str


@dataclass(kw_only=True)
class WindowReading(Reading):
    levels: Floats  # each channel's AC RMS, in the model's units
    far: NDArray[np.bool_]  # for each channel, whether most windows are out of distribution
    excess_db: Floats  # each channel's features, over those of the nearest training window


class WindowCard(Card):
    bulky = ("distribution",)

    task: Literal["windows"] = "windows"
    frontend: Frontend
    network: Architecture | None  # a forest has none
    pretrained: bool  # whether it began from ImageNet weights
    # For each label and channel: the least and the greatest AC RMS in training.
    levels: dict[str, list[tuple[float, float]]]
    temperature: PositiveFloat  # which divides the logits
    distribution: Distribution
    stages: Stages | None
    validation: Validation | None
    history: list[Epoch]

    def trained_labels(self) -> tuple[str, ...]:
        """Training gives the graph one output for each class, in sorted order."""
        if any(len(each) != len(self.channels) for each in self.levels.values()):
            raise ValueError("its levels do not cover every channel")
        return tuple(sorted(self.levels))

    @property
    def channels(self) -> tuple[str, ...]:
        return self.frontend.channels

    @property
    def live_windows(self) -> Frontend:
        return self.frontend

    def span_s(self, metadata: Metadata) -> float:
        return self.frontend.window_s

    def probe(self, signal: Samples) -> Samples:
        return self.frontend.images(signal)

    def describe(self) -> list[str]:
        window, rate = self.frontend.window, self.frontend.sample_rate
        lines = [*super().describe(), f"Its windows have {window} samples at {rate:g} Hz."]
        if not self.validation:
            return [*lines, "For its score on held-out assets, run judder evaluate."]
        return [
            *lines,
            f"Validation: {self.validation.window_accuracy:.0%} of windows right.",
            self.validation.meaning,
            "That figure chose when to stop, so it is optimistic. Quote judder evaluate's.",
        ]

    def probabilities(self, graph: Graph, windows: Samples) -> Floats:
        """For ``(count, channels, window)``, already through `Frontend.condition`."""

        def of(part: slice) -> Floats:
            logits = graph(self.frontend.images(windows[part])) / np.float32(self.temperature)
            by_view = softmax(logits).reshape(-1, self.frontend.views, len(self.labels))
            return np.asarray(by_view.mean(axis=1))

        return np.concatenate(list(threaded(of, pieces(len(windows), self.frontend.batch))))

    def measure(self, graph: Graph, measurement: Measurement) -> WindowReading:
        def of(batch: Samples) -> tuple[Floats, NDArray[np.bool_], Floats]:
            far, excess_db = self.distribution.compare(batch[::_COMPARED])
            return self.probabilities(graph, batch), far, excess_db.sum(axis=0)

        batches = self.frontend.windows(measurement.signal, self.frontend.batch)
        rows, strange, excess_db = [], [], np.zeros(1, np.float32)
        for row, out, excess in threaded(of, batches):
            rows.append(row)
            strange.append(out)
            excess_db = excess_db + excess
        far = np.concatenate(strange)
        mostly, mean_db = far.mean(axis=0) > 0.5, excess_db / np.float32(len(far))
        return self._reading(measurement, np.concatenate(rows), mostly, mean_db)

    def measure_windows(
        self, graph: Graph, windows: Samples, measurements: Sequence[Measurement]
    ) -> list[WindowReading]:
        rows = self.probabilities(graph, windows)[:, None]
        return list(map(self._reading, measurements, rows, *self.distribution.compare(windows)))

    def _reading(
        self, measurement: Measurement, windows: Floats, far: NDArray[np.bool_], excess_db: Floats
    ) -> WindowReading:
        signal = measurement.signal
        levels = (measurement.profile.std * self.frontend.gains(signal)).astype(np.float32)
        reading = WindowReading(
            window_s=self.frontend.window_s,
            windows=windows,
            units_known=self.frontend.knows_units(signal),
            levels=levels,
            far=far,
            excess_db=excess_db,
        )
        if reading.units_known:  # or else the level is only noted: the shape may still tell
            drop_db = -20 * math.log10(max(*(levels / self._lowest).tolist(), 1e-15))
            reading.quiet_db = drop_db if drop_db > _STOPPED_DB else 0
        return reading

    @cached_property
    def _lowest(self) -> list[float]:
        return list((np.min(list(self.levels.values()), axis=(0, 2)) + 1e-30).tolist())

    def judge(
        self, graph: Graph, reading: WindowReading, measurement: Measurement, state: State
    ) -> Assessment:
        chances, names = reading.chances, measurement.signal.channels
        label, sound = self.labels[int(chances.argmax())], measurement.profile.trusted
        reading.notes += self._level_notes(measurement, reading.levels, label)
        if reading.far.any() and 2 * (reading.far & sound).sum() > sound.sum():
            index, rate = int((reading.far & sound).argmax()), self.frontend.sample_rate
            reason = self.distribution.reason(index, names[index], reading.excess_db[index], rate)
            return self.answer(reading, reason)
        findings = findings_of(reading, self.labels, self.healthy, names)
        if label in self.healthy and findings:
            reading.notes.append(findings[0].summary)
            if findings[0].severity != "watch":
                worst = findings[0]
                return self.answer(
                    reading, findings=findings, label=worst.fault, confidence=worst.confidence
                )
        return self.answer(reading, findings=findings)

    def _level_notes(self, measurement: Measurement, levels: Floats, label: str) -> list[str]:
        signal, notes = measurement.signal, []
        for name, unit, own, level, (low, high) in zip(
            signal.channels,
            signal.units,
            self.frontend.units,
            levels,
            self.levels[label],
            strict=True,
        ):
            if units.factor(unit, own) not in (None, 1):
                notes.append(f"Converted {name} from {unit} to {own}.")
            if level and not low / _LEVEL_MARGIN <= level <= high * _LEVEL_MARGIN:
                notes.append(
                    f"Channel {name} is outside the training data: its level is {level:.3g}, where "
                    f"{label} ranged from {low:.3g} to {high:.3g}. Check its unit and its sensor "
                    "before trusting this answer."
                )
        return notes


def window_card(model: Model) -> WindowCard:
    if not isinstance(model.card, WindowCard):
        raise UsageError(f"A {model.card.preset} model does not classify windows.")
    return model.card


CARD = WindowCard
