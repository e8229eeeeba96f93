"""Classifiers of windows: the papers' networks, the baselines, the SVM and the forest."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat, model_validator

from judder import units
from judder.data.stages import Stages
from judder.model.card import Card, Cells, Epoch, Network, Past, Validation
from judder.model.familiar import Familiar, Floats
from judder.model.graph import Graph, softmax
from judder.model.prediction import UNKNOWN, Prediction
from judder.quality import Profile
from judder.recording import Samples, Signal
from judder.threads import pieces, threaded
from judder.transforms import Frontend

STOPPED_NOTE = "The machine seems stopped: it is far quieter than any in training."

_LEVEL_MARGIN = 3.0
_STOPPED = 0.05  # of the lowest level in training
_COMPARED = 4  # a recording is compared with the training data at one window in this many


class WindowCard(Card):
    task: Literal["windows"] = "windows"
    frontend: Frontend
    network: Network | None  # a forest has none
    pretrained: bool  # whether it began from ImageNet weights
    # For each label and channel: the least and the greatest standard deviation in training.
    levels: dict[str, list[tuple[float, float]]]
    temperature: PositiveFloat  # which divides the logits
    familiar: Familiar
    stages: Stages | None
    validation: Validation | None
    history: list[Epoch]

    @model_validator(mode="after")
    def _labels_fit(self) -> Self:
        # Training gives the graph one output for each class, in sorted order.
        if list(self.labels) != sorted(self.levels):
            raise ValueError("its labels are not the classes of training, in their order")
        if any(len(each) != len(self.channels) for each in self.levels.values()):
            raise ValueError("its levels do not cover every channel")
        return self

    @property
    def channels(self) -> tuple[str, ...]:
        return self.frontend.channels

    def span_s(self, cells: Cells) -> float:
        return self.frontend.window / self.frontend.sample_rate

    def probe(self, signal: Samples) -> Samples:
        return self.frontend.images(signal)

    def answer(self, graph: Graph, signal: Signal, cells: Cells, past: Past) -> Prediction:
        frontend, profile = self.frontend, Profile(signal.channels)
        rows, strange, excess_db = [], [], np.zeros(1, np.float32)
        for row, out, excess in threaded(
            lambda batch: (
                self.probabilities(graph, batch),
                *self.familiar.compare(batch[::_COMPARED]),
            ),
            frontend.windows(signal, profile, frontend.batch),
        ):
            rows.append(row)
            strange.append(out)
            excess_db = excess_db + excess.sum(axis=0)
        windows, far = np.concatenate(rows), np.concatenate(strange)
        label = self.labels[int(windows.sum(axis=0).argmax())]
        sound = profile.trusted
        doubt = self._doubt(
            signal.channels, far.mean(axis=0) > 0.5, excess_db / np.float32(len(far)), sound
        )
        notes = signal.notes + profile.problems() + self._scale_notes(signal, profile, label)
        if sound.any() and (profile.std < self.stopped_levels(signal)).all():
            doubt = STOPPED_NOTE
        return self._prediction(signal.name, windows, notes, doubt)

    def describe(self) -> list[str]:
        lines = [
            f"It learned from {self.provenance.recordings} recordings, in windows of "
            f"{self.frontend.window} samples at {self.frontend.sample_rate:g} Hz."
        ]
        if not self.validation:
            return [*lines, "For its score on held-out assets, run judder evaluate."]
        return [
            *lines,
            f"Validation: {self.validation.window_accuracy:.0%} of windows right.",
            self.validation.meaning,
            "That figure chose when to stop, so it is optimistic. Quote judder evaluate's.",
        ]

    def answer_windows(self, graph: Graph, windows: Samples) -> list[Prediction]:
        rows, sound = self.probabilities(graph, windows), np.ptp(windows, axis=2) > 0
        return [
            self._prediction("", row[None], [], self._doubt(self.channels, *evidence))
            for row, *evidence in zip(rows, *self.familiar.compare(windows), sound, strict=True)
        ]

    def probabilities(self, graph: Graph, windows: Samples) -> NDArray[np.float32]:
        def of(part: slice) -> NDArray[np.float32]:
            logits = graph(self.frontend.images(windows[part])) / np.float32(self.temperature)
            by_view = softmax(logits).reshape(-1, self.frontend.views, len(self.labels))
            return np.asarray(by_view.mean(axis=1))

        return np.concatenate(list(threaded(of, pieces(len(windows), self.frontend.batch))))

    def _prediction(
        self, name: str, windows: NDArray[np.float32], notes: list[str], doubt: str | None
    ) -> Prediction:
        mean = windows.mean(axis=0, dtype=np.float64)
        probabilities = dict(zip(self.labels, (mean / mean.sum()).tolist(), strict=True))
        label = self.labels[int(mean.argmax())]
        return Prediction(
            name,
            UNKNOWN if doubt else label,
            probabilities[label],
            probabilities,
            [*notes, doubt] if doubt else notes,
            self.span_s({}),
            windows,
        )

    def _doubt(
        self,
        names: Sequence[str],
        far: NDArray[np.bool_],
        excess_db: Floats,
        sound: NDArray[np.bool_],
    ) -> str | None:
        """Why not to answer, if most sound channels are far from the training data."""
        if not sound.any():
            return "No channel can be trusted: each is dead or heavily clipped."
        if far[sound].mean() <= 0.5:
            return None
        index = int((far & sound).argmax())
        return self.familiar.reason(
            index, names[index], excess_db[index], self.frontend.sample_rate
        )

    def stopped_levels(self, signal: Signal) -> Floats:
        """Each channel's RMS under which the machine is stopped; zero unless units are known."""
        known = all(map(units.factor, signal.units, self.frontend.units))
        lowest = np.min(list(self.levels.values()), axis=(0, 2))
        return np.asarray(known * _STOPPED * lowest / self.frontend.gains(signal))

    def _scale_notes(self, signal: Signal, profile: Profile, label: str) -> list[str]:
        frontend, notes = self.frontend, []
        levels = profile.std * frontend.gains(signal)
        for index, (name, unit) in enumerate(zip(signal.channels, signal.units, strict=True)):
            if units.factor(unit, frontend.units[index]) not in (None, 1):
                notes.append(f"Converted {name} from {unit} to {frontend.units[index]}.")
            low, high = self.levels[label][index]
            if levels[index] and not low / _LEVEL_MARGIN <= levels[index] <= high * _LEVEL_MARGIN:
                notes.append(
                    f"Channel {name} is outside the training data: its level is "
                    f"{levels[index]:.3g}, where {label} ranged from {low:.3g} to {high:.3g}. "
                    "Check its unit and its sensor before trusting this answer."
                )
        return notes
