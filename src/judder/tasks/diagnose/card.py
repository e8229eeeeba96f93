"""Models that read envelope orders: the built-in diagnoser, and the preset that builds on it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import Field

from judder.assessment import Assessment, Finding, Severity
from judder.errors import naming
from judder.measurement import Measurement
from judder.metadata import Metadata
from judder.model import Card, Graph, Reading, State
from judder.model.graph import softmax
from judder.physics import severity
from judder.physics.bearings import CONDITIONS, Bearing
from judder.physics.machine import Kinematics
from judder.recording import Samples
from judder.tasks.diagnose.diagnosis import Diagnosis
from judder.tasks.diagnose.evidence import DESCRIPTIONS, Evidence
from judder.tasks.diagnose.profiles import SYMPTOMS, Calibration, ClassProfile, Usual, class_scores
from judder.tasks.diagnose.segments import Segments
from judder.transforms.envelope import Floats
from judder.transforms.orders import OrderFrontend

# What the check signal in a model file was simulated at.
CHECK_RATE, CHECK_KINEMATICS = 12_000, Kinematics(1800, Bearing().orders)
_LIVE_REVOLUTIONS = 100  # which resolve orders a hundredth apart
_FEW_REVOLUTIONS = 30  # under which a fault's line is hard to tell from the shaft's harmonics
_ZONES: dict[str, Severity] = {"C": "alert", "D": "danger"}
_ACTIONS: dict[Severity, str] = {
    "watch": "Record for longer or nearer the bearing, and watch whether it grows.",
    "alert": "Plan work on it, and measure more often until then.",
    "danger": "Find the cause now, or stop the machine.",
}

Sign = tuple[str, float, str]  # a fault, its probability, and the evidence in words


@dataclass(kw_only=True)
class OrdersReading(Reading):
    seen: Segments


class OrdersCard(Card):
    """Its graph gives the logits of `CONDITIONS`. ``profiles`` make a user's classes of them."""

    answer_type, bulky = Diagnosis, ("profiles",)

    task: Literal["orders"] = "orders"
    frontend: OrderFrontend
    threshold: float = Field(gt=0, lt=1)  # the probability from which the diagnoser names a fault
    healthy_threshold: float = Field(default=0.5, ge=0.5, lt=1)  # and from which it says healthy
    simulated: dict[str, tuple[float, ...]]  # each condition's symptoms on simulated machines
    profiles: list[ClassProfile] | None = None  # one for each label
    calibration: Calibration | None = None
    usual: Usual | None = None  # stands in for a speed or bearing that is not given

    def trained_labels(self) -> tuple[str, ...]:
        return tuple(each.examples[0].label for each in self.profiles or ()) or CONDITIONS

    @property
    def channels(self) -> tuple[str, ...]:
        return self.frontend.channels

    def span_s(self, metadata: Metadata) -> float:
        return _LIVE_REVOLUTIONS / self._kinematics(metadata, "The stream").hz

    def probe(self, signal: Samples) -> Samples:
        segments = (self.frontend.read(each, CHECK_RATE, CHECK_KINEMATICS) for each in signal)
        return np.stack([each.families.features for each in segments if each.families])

    def describe(self) -> list[str]:
        if not self.profiles:
            return [f"It learned from {self.provenance.recordings:,} simulated recordings alone."]
        lines = super().describe()
        for label, profile in zip(self.labels, self.profiles, strict=True):
            usual = np.mean([each.symptoms for each in profile.examples], axis=0).argmax()
            lines.append(f"{label} mostly shows {SYMPTOMS[usual]}.")
        if not self.calibration:
            return [*lines, "No class has two assets to hold one out, so it is not calibrated."]
        accuracy, meaning = self.calibration.accuracy, self.calibration.meaning
        return [*lines, f"It was calibrated where it got {accuracy:.0%} right. {meaning}"]

    def measure(self, graph: Graph, measurement: Measurement) -> OrdersReading:
        kinematics = self._kinematics(measurement.metadata, measurement.signal.name)
        seen = Segments.of(
            graph, self.frontend.segments(measurement.signal, kinematics), kinematics
        )
        windows = [
            self._probabilities(seen, [] if verdict is None else [index])
            for index, verdict in enumerate(seen.verdicts)
        ]
        reading = OrdersReading(
            window_s=seen.segments[0].duration_s, windows=np.array(windows, np.float32), seen=seen
        )
        reading.chances = self._probabilities(seen, seen.read)  # which no mean of segments gives
        return reading

    def judge(
        self, graph: Graph, reading: OrdersReading, measurement: Measurement, state: State
    ) -> Assessment:
        seen, machine, best = reading.seen, measurement.metadata.machine, reading.chances.argmax()
        evidence, velocity = seen.evidence(self.threshold), seen.velocity_mm_s()
        limits = machine.zone_limits_mm_s
        zone = severity.zone(velocity, limits) if velocity and limits else None
        reason, sign = self._reason(seen, reading.chances, evidence)

        def finding(sign: Sign, level: Severity, component: str | None = "bearing") -> Finding:
            return Finding(
                fault=sign[0],
                severity=level,
                component=component,
                channel=measurement.signal.channels[0],
                confidence=sign[1],
                summary=sign[2],
                action=_ACTIONS[level],
            )

        findings = [finding(sign, "watch")] if sign else []
        if not reason and (label := self.labels[best]) not in self.healthy:
            shown = f"It is like {label}" if self.profiles else f"It shows {DESCRIPTIONS[label]}"
            shown += f": {evidence.clue}." if evidence and evidence.clue else "."
            findings.append(finding((label, float(reading.chances[best]), shown), "alert"))
        if zone and zone in _ZONES:
            shown = f"{velocity:.3g} mm/s is in zone {zone}, {severity.ZONES[zone]}."
            findings.append(finding(("vibration", 1.0, shown), _ZONES[zone], None))
        reading.notes += _remarks(seen, evidence)
        taken = ["bearing"] * (not machine.bearing)
        if taken := taken + [f"{seen.kinematics.rpm:g} rpm"] * (machine.rpm is None):
            reading.notes.append(f"Took training's {' and '.join(taken)}. See --rpm and --bearing.")
        if limits and seen.read and not zone:
            reading.notes.append("No zone: that needs a unit (--unit), and a rate over 2 kHz.")
        if velocity and seen.kinematics.hz < severity.BAND_HZ[0]:
            reading.notes.append(
                "The shaft turns under 10 Hz, so the velocity omits its unbalance."
            )
        numbers = {"velocity_mm_s": velocity} | (evidence.indicators if evidence else {})
        return self.answer(
            reading,
            reason,
            findings=findings,
            indicators={name: value for name, value in numbers.items() if value is not None},
            evidence=evidence,
            velocity_mm_s=velocity,
            zone=zone,
        )

    def _kinematics(self, metadata: Metadata, name: str) -> Kinematics:
        with naming(name):
            machine = metadata.machine
            return (self.usual.completing(machine) if self.usual else machine).kinematics()

    def _probabilities(self, seen: Segments, among: list[int]) -> Floats:
        if not among:
            return np.full(len(self.labels), 1 / len(self.labels))
        if not self.profiles:
            return seen.verdict(among)
        temperature = self.calibration.temperature if self.calibration else 1
        return softmax(class_scores(self.profiles, seen.specimen(among)) / temperature)

    def _reason(
        self, seen: Segments, chances: Floats, evidence: Evidence | None
    ) -> tuple[str, Sign | None]:
        """Why the most probable class is not the answer, if it is not; and any sign to watch."""
        if not seen.read:
            return seen.segments[0].reason, None
        best = int(chances.argmax())
        profile = self.profiles[best] if self.profiles else None
        taught = profile and any(each.featureless for each in profile.examples)
        if (reason := seen.segments[seen.read[0]].reason) and not taught:
            return reason, None
        if (profile.sound if profile else best == 0) and (
            sign := self._unexplained(seen, evidence)
        ):
            return sign[2], sign
        if profile:
            return profile.reason(seen.specimen(seen.read), self.labels[best]), None
        if chances[best] >= (self.threshold if best else self.healthy_threshold):
            return "", None
        suspect, chance = CONDITIONS[1 + int(chances[1:].argmax())], float(chances[1:].max())
        weak = (
            f"There are signs of {DESCRIPTIONS[suspect]} ({chance:.0%}), too weak or mixed to "
            f"name it, which takes {self.threshold:.0%}."
        )
        return weak, ("bearing", chance, weak)

    def _unexplained(self, seen: Segments, evidence: Evidence | None) -> Sign | None:
        """What forbids calling a bearing healthy, though on the whole it seems so."""
        if passing := seen.passing_fault(self.threshold):
            fault, count = passing
            (_, chance), clearest = seen.best[fault]
            shown = (
                f"{count} of its {len(seen.read)} segments show {DESCRIPTIONS[fault]}, most "
                f"clearly from {clearest.start_s:.0f} s on; the rest do not."
            )
            return fault, float(chance), shown
        if not self.profiles and evidence and evidence.stray_hz:
            shown = (
                f"Something strikes hard at {evidence.stray_hz:.4g} Hz, which is not a fault "
                "frequency of this bearing at this speed. Check rpm and the bearing, and then "
                "the machine's other bearings and gears."
            )
            return "impacts", 1.0, shown
        return None


def _remarks(seen: Segments, evidence: Evidence | None) -> Iterator[str]:
    read, count = seen.read, len(seen.verdicts)
    if not (read and evidence):
        return
    if unread := [seen.segments[n].reason for n in sorted(set(range(count)) - set(read))]:
        yield f"Left out {len(unread)} of {count} segments. {unread[0]}"
    if (revolutions := evidence.revolutions) < _FEW_REVOLUTIONS:
        yield f"It holds only {revolutions:.0f} revolutions, so a slight fault may not show."
    if evidence.found_rpm is None:
        yield "No line of the shaft confirms the speed. Check that rpm is within 6%."


CARD = OrdersCard
