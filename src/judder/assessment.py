"""What a model says of one measurement: a status, what is wrong, and the numbers behind that."""

from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

UNKNOWN, HEALTHY = "unknown", "healthy"  # labels
Severity = Literal["watch", "alert", "danger"]  # note it; plan work; act now
Halt = Literal["stopped", "sensor_fault"]
STATUSES = ("danger", "alert", "watch", "sensor_fault", UNKNOWN, "stopped", "ok")  # worst first


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One thing that is wrong: what, how bad and where, then the evidence and what to do."""

    fault: str
    severity: Severity
    component: str | None = None
    channel: str | None = None
    confidence: float
    summary: str
    action: str

    @property
    def rank(self) -> tuple[int, float]:
        return get_args(Severity).index(self.severity), self.confidence

    def __str__(self) -> str:
        return f"{self.summary} {self.action}"


@dataclass(eq=False, kw_only=True)
class Assessment:
    """Every model's answer. A task may add fields of its own.

    Attributes:
        label: The answer in one word, or ``unknown``. The first note then gives the reason.
        findings: Worst first.
        indicators: The measured numbers, for trends and exports.
        asset: As given, or None.
        time: When it was measured, in ISO 8601, or None.
        windows: The probabilities of each window, in time order.
    """

    label: str
    confidence: float
    probabilities: dict[str, float]
    findings: list[Finding] = field(default_factory=list)
    indicators: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    file: str = ""
    asset: str | None = None
    time: str | None = None
    halt: Halt | None = field(default=None, repr=False)  # why the gate let no judgement through
    window_s: float = field(repr=False)
    windows: NDArray[np.float32] = field(repr=False)

    @property
    def status(self) -> str:
        """``ok`` or the worst finding's severity; or ``stopped``, ``sensor_fault``, ``unknown``."""
        if self.findings:
            return self.findings[0].severity
        return self.halt or (UNKNOWN if self.label == UNKNOWN else "ok")

    @property
    def summary(self) -> str:
        """What a kind of model has to add to the label, in one line."""
        return ""

    def to_dict(self, *, windows: bool = False) -> dict[str, Any]:
        names = "file", "asset", "time", "status", "label", "confidence", "probabilities"
        result = {name: getattr(self, name) for name in names}
        result |= {"findings": [{**vars(each)} for each in self.findings]}
        result |= {"indicators": self.indicators, "notes": self.notes}
        if windows:
            labels = list(self.probabilities)
            result["windows"] = [
                {
                    "start_s": round(index * self.window_s, 6),
                    "label": UNKNOWN if self.label == UNKNOWN else labels[row.index(max(row))],
                    "confidence": max(row),
                    "probabilities": dict(zip(labels, row, strict=True)),
                }
                for index, row in enumerate(self.windows.astype(float).round(6).tolist())
            ]
        return result


Prediction = Assessment  # its name in 0.1.0
