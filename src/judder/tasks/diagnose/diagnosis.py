"""What the diagnoser adds to an assessment."""

from dataclasses import dataclass
from typing import Any

from judder.assessment import UNKNOWN, Assessment
from judder.physics.severity import ZONES
from judder.tasks.diagnose.evidence import Evidence


@dataclass(eq=False, kw_only=True)
class Diagnosis(Assessment):
    """Its ``windows`` are segments of up to a few hundred revolutions of the shaft."""

    evidence: Evidence | None = None  # None when the recording could not be read for lines
    velocity_mm_s: float | None = None  # RMS from 10 to 1000 Hz, when the unit is known
    zone: str | None = None  # of ISO 20816-3, when the machine's class is known too

    @property
    def verdict(self) -> str:
        return UNKNOWN if self.label == UNKNOWN else f"{self.label} ({self.confidence:.0%})"

    @property
    def sentences(self) -> list[str]:
        """The speed, the band and the velocity, in sentences."""
        sentences = []
        if seen := self.evidence:
            speed = f"{seen.found_rpm:g} rpm" if seen.found_rpm else "not found in the signal"
            start = f", from {seen.start_s:.0f} s on" if len(self.windows) > 1 else ""
            sentences += [
                f"Speed: {speed} (nominal {seen.kinematics.rpm:g}), over {seen.revolutions:.0f} "
                f"revolutions{start}.",
                f"Envelope: {seen.band}.",
            ]
        if self.velocity_mm_s is not None:
            zone = f": ISO 20816-3 zone {self.zone}, {ZONES[self.zone]}" if self.zone else ""
            sentences.append(f"Velocity: {self.velocity_mm_s:.3g} mm/s RMS, 10–1000 Hz{zone}.")
        return sentences

    @property
    def summary(self) -> str:
        parts = []
        if seen := self.evidence:
            parts += [f"{seen.found_rpm:.0f} rpm"] if seen.found_rpm else []
            parts += [seen.clue] if seen.clue else []
        if self.velocity_mm_s is not None:
            parts.append(f"{self.velocity_mm_s:.3g} mm/s")
        return ", ".join(parts + ([f"zone {self.zone}"] if self.zone else []))

    def to_dict(self, *, windows: bool = False) -> dict[str, Any]:
        return super().to_dict(windows=windows) | {
            "evidence": self.evidence.to_dict() if self.evidence else None,
            "velocity_mm_s": self.velocity_mm_s,
            "zone": self.zone,
        }
