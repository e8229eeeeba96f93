"""Models that read envelope orders: the built-in diagnoser, and the preset that builds on it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from judder import units
from judder.errors import DataError
from judder.model.card import Card, Cells, Past
from judder.model.diagnosis import DESCRIPTIONS, Diagnosis, Evidence
from judder.model.graph import Graph, softmax
from judder.model.lessons import (
    SYMPTOMS,
    Calibration,
    Example,
    Lesson,
    Usual,
    class_scores,
    symptoms_of,
)
from judder.model.prediction import UNKNOWN
from judder.physics import severity
from judder.physics.bearings import CONDITIONS, Bearing
from judder.quality import HEAVY_CLIPPING, Profile
from judder.recording import Samples, Signal
from judder.transforms.envelope import Floats
from judder.transforms.frontend import refuse_overload
from judder.transforms.orders import OrderFrontend, Shaft, Stretch

CHECK_RATE, CHECK_SHAFT = 12_000, Shaft(1800, Bearing().orders)
_LIVE_TURNS = 100
_FEW_TURNS = 30
_BEYOND_DOUBT = 0.99  # impacts this plain show that the machine runs
_SOME_STRETCHES = 0.03


@dataclass
class Reading:
    """The diagnoser's view of a recording, gathered stretch by stretch."""

    shaft: Shaft
    stretches: list[Stretch] = field(default_factory=list)  # without their combs
    verdicts: list[Floats | None] = field(default_factory=list)  # probabilities of `CONDITIONS`
    # For each condition, its clearest stretch: whether the machine ran and how sure, and evidence.
    best: dict[str, tuple[tuple[bool, float], Evidence]] = field(default_factory=dict)

    @classmethod
    def of(cls, graph: Graph, stretches: Iterable[Stretch], shaft: Shaft) -> "Reading":
        reading, start_s = cls(shaft), 0.0
        for stretch in stretches:
            verdict = None
            if combs := stretch.combs:
                verdict = softmax(graph(combs.features[None])[0].astype(np.float64))
                if verdict[1:].max() > _BEYOND_DOUBT:
                    stretch = replace(stretch, doubt="")
                condition, rank = CONDITIONS[verdict.argmax()], (not stretch.doubt, verdict.max())
                if condition not in reading.best or rank > reading.best[condition][0]:
                    fault = condition if condition in DESCRIPTIONS else None
                    evidence = Evidence.of(combs, shaft, start_s, fault)
                    reading.best[condition] = rank, evidence
            reading.stretches.append(replace(stretch, combs=None))
            reading.verdicts.append(verdict)
            start_s += stretch.duration_s
        return reading

    @property
    def read(self) -> list[int]:
        """The stretches that hold a running machine; or if none does, those that hold noise."""
        running = [index for index, stretch in enumerate(self.stretches) if not stretch.doubt]
        return running or [n for n, verdict in enumerate(self.verdicts) if verdict is not None]

    def verdict(self, among: list[int]) -> Floats:
        weights = [self.stretches[index].duration_s for index in among]
        return np.asarray(np.average(np.array([self.verdicts[i] for i in among]), 0, weights))

    def example(self, among: list[int], label: str = "", asset: str = "") -> Example:
        shapes = [self.stretches[index].shape_db for index in among]
        return Example(
            label=label,
            asset=asset,
            rpm=self.shaft.rpm,
            bearing=self.shaft.bearing,
            featureless=bool(self.stretches[among[0]].doubt),
            symptoms=symptoms_of(self.verdict(among)).round(5).tolist(),
            shape_db=tuple(round(float(np.mean(band)), 1) for band in zip(*shapes, strict=False)),
        )

    def passing_fault(self, threshold: float) -> tuple[str, int] | None:
        """The fault that most stretches name by themselves, and how many do, if enough do."""
        if len(read := self.read) < 2:
            return None
        named = (np.array([self.verdicts[n] for n in read])[:, 1:] >= threshold).sum(axis=0)
        enough = named.max() >= _SOME_STRETCHES * len(read)
        return (CONDITIONS[1 + named.argmax()], int(named.max())) if enough else None

    def evidence(self, threshold: float) -> Evidence | None:
        """Of the stretch that best shows the most probable condition, or else a passing fault."""
        if not self.best:
            return None
        shown = CONDITIONS[self.verdict(self.read).argmax()]
        if shown not in DESCRIPTIONS and (passing := self.passing_fault(threshold)):
            shown = passing[0]
        return self.best[max(self.best, key=lambda name: (name == shown, self.best[name][0]))][1]

    def velocity_mm_s(self) -> float | None:
        """While the machine ran, since a stop would flatter it."""
        running = [each for each in self.stretches if not each.doubt] or self.stretches
        known = [(s.velocity_mm_s, s.duration_s) for s in running if s.velocity_mm_s]
        speeds, weights = np.array(known).reshape(-1, 2).T
        return float(np.sqrt(np.average(speeds**2, weights=weights))) if known else None


class OrdersCard(Card):
    """Its graph gives the logits of `CONDITIONS`. ``lessons`` make a user's classes of them."""

    task: Literal["orders"] = "orders"
    frontend: OrderFrontend
    threshold: float = Field(gt=0, lt=1)  # the probability from which the diagnoser names a fault
    healthy_threshold: float = Field(default=0.5, ge=0.5, lt=1)  # and from which it says healthy
    simulated: dict[str, tuple[float, ...]]  # each condition's symptoms on simulated machines
    lessons: list[Lesson] | None = None  # one for each label
    calibration: Calibration | None = None
    usual: Usual | None = None  # stands in for a speed or bearing that is not given

    @model_validator(mode="after")
    def _labels_fit(self) -> Self:
        taught = tuple(each.examples[0].label for each in self.lessons or ())
        if self.labels != (taught or CONDITIONS):
            raise ValueError("its labels are not the classes of training, in their order")
        return self

    @property
    def channels(self) -> tuple[str, ...]:
        return self.frontend.channels

    def span_s(self, cells: Cells) -> float:
        return _LIVE_TURNS / Shaft.of({**cells, **self._assumed(cells)}, "The stream").hz

    def probe(self, signal: Samples) -> Samples:
        stretches = (self.frontend.read(each, CHECK_RATE, CHECK_SHAFT) for each in signal)
        return np.stack([each.combs.features for each in stretches if each.combs])

    def answer(self, graph: Graph, signal: Signal, cells: Cells, past: Past) -> Diagnosis:
        assumed, profile = self._assumed(cells), Profile(signal.channels)
        shaft = Shaft.of({**cells, **assumed}, signal.name)
        if machine_class := cells.get("machine_class"):
            try:
                severity.zone_limits(machine_class)
            except DataError as error:
                raise DataError(f"{signal.name}: {error}") from None
        unit = cells.get("unit") or signal.units[0]
        watched = replace(signal, units=(unit,), blocks=lambda: profile.watch(signal.blocks()))
        reading = Reading.of(graph, self.frontend.stretches(watched, shaft), shaft)
        refuse_overload(signal.name, profile.peak[0])
        windows = [
            self._probabilities(reading, [] if verdict is None else [index])
            for index, verdict in enumerate(reading.verdicts)
        ]
        chances = self._probabilities(reading, reading.read)
        doubt = self._doubt(reading, chances)
        evidence, velocity = reading.evidence(self.threshold), reading.velocity_mm_s()
        if clipped := profile.clipped[0] > HEAVY_CLIPPING:
            doubt, velocity = "The signal is clipped too heavily to judge. Lower the gain.", None
        notes = [doubt, *signal.notes, *profile.problems(), *self._remarks(reading, evidence)]
        if assumed:
            taken = ["bearing"] * ("bpfo" in assumed) + [f"{shaft.rpm:g} rpm"] * ("rpm" in assumed)
            notes.append(f"Took training's {' and '.join(taken)}. See --rpm and --bearing.")
        if (own := signal.units[0]) and own != unit and units.factor(own, unit) != 1:
            notes.append(f"Used the given unit, {unit}, though the recording says {own}.")
        zone = severity.zone(velocity, machine_class) if velocity and machine_class else None
        if machine_class and reading.read and not (zone or clipped):
            notes.append("No zone: that needs a unit of vibration (--unit), and a rate over 2 kHz.")
        if velocity and shaft.hz < severity.BAND_HZ[0]:
            notes.append("The shaft turns under 10 Hz, so the velocity leaves out its unbalance.")
        return Diagnosis(
            file=signal.name,
            label=UNKNOWN if doubt else self.labels[chances.argmax()],
            confidence=float(chances.max()),
            probabilities=dict(zip(self.labels, chances.tolist(), strict=True)),
            notes=[note for note in notes if note],
            window_s=reading.stretches[0].duration_s,
            windows=np.array(windows, np.float32),
            evidence=evidence,
            velocity_mm_s=velocity,
            zone=zone,
        )

    def describe(self) -> list[str]:
        if not self.lessons:
            return [f"It learned from {self.provenance.recordings:,} simulated recordings alone."]
        lines = super().describe()
        for label, lesson in zip(self.labels, self.lessons, strict=True):
            usual = np.mean([each.symptoms for each in lesson.examples], axis=0).argmax()
            lines.append(f"{label} mostly shows {SYMPTOMS[usual]}.")
        if not self.calibration:
            return [*lines, "No class has two assets to hold one out, so it is not calibrated."]
        accuracy, meaning = self.calibration.accuracy, self.calibration.meaning
        return [*lines, f"It was calibrated where it got {accuracy:.0%} right. {meaning}"]

    def _assumed(self, cells: Cells) -> dict[str, str]:
        return self.usual.missing(cells) if self.usual else {}

    def _probabilities(self, reading: Reading, among: list[int]) -> Floats:
        if not among:
            return np.full(len(self.labels), 1 / len(self.labels))
        if not self.lessons:
            return reading.verdict(among)
        temperature = self.calibration.temperature if self.calibration else 1
        return softmax(class_scores(self.lessons, reading.example(among)) / temperature)

    def _doubt(self, reading: Reading, chances: Floats) -> str:
        """Why the most probable class is not given as the answer, if it is not."""
        if not reading.read:
            return reading.stretches[0].doubt
        best = int(chances.argmax())
        taught = self.lessons and any(each.featureless for each in self.lessons[best].examples)
        if (doubt := reading.stretches[reading.read[0]].doubt) and not taught:
            return doubt
        sound = self.lessons[best].sound if self.lessons else best == 0
        if sound and (doubt := self._unexplained(reading)):
            return doubt
        if self.lessons:
            return self.lessons[best].doubt(reading.example(reading.read), self.labels[best])
        if chances[best] >= (self.threshold if best else self.healthy_threshold):
            return ""
        suspect = 1 + int(chances[1:].argmax())
        return (
            f"There are signs of {DESCRIPTIONS[CONDITIONS[suspect]]} ({chances[suspect]:.0%}), too "
            f"weak or mixed to name it, which takes {self.threshold:.0%}. Record for longer or "
            "nearer the bearing, and watch whether they grow."
        )

    def _unexplained(self, reading: Reading) -> str:
        """What forbids calling a bearing healthy, though on the whole it seems so."""
        if passing := reading.passing_fault(self.threshold):
            fault, count = passing
            return (
                f"{count} of its {len(reading.read)} stretches show {DESCRIPTIONS[fault]}, most "
                f"clearly from {reading.best[fault][1].start_s:.0f} s on; the rest do not."
            )
        evidence = reading.evidence(self.threshold)
        if not self.lessons and evidence and evidence.stray_hz:
            return (
                f"Something strikes hard at {evidence.stray_hz:.4g} Hz, which is not a fault "
                "frequency of this bearing at this speed. Check rpm and the bearing, and then "
                "the machine's other bearings and gears."
            )
        return ""

    def _remarks(self, reading: Reading, evidence: Evidence | None) -> Iterable[str]:
        read, count = reading.read, len(reading.verdicts)
        if not (read and evidence):
            return
        if unread := [reading.stretches[n].doubt for n in sorted(set(range(count)) - set(read))]:
            yield f"Left out {len(unread)} of {count} stretches. {unread[0]}"
        if evidence.turns < _FEW_TURNS:
            yield f"It holds only {evidence.turns:.0f} revolutions, so a slight fault may not show."
        if evidence.found_rpm is None:
            yield "No line of the shaft confirms the speed. Check that rpm is within 6%."
