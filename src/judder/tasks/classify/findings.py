"""From the classes of a recording's windows to findings. A fault in part of it is one too."""

from collections.abc import Sequence

import numpy as np

from judder.assessment import Finding, Severity
from judder.model import Reading

_CHANCE = 0.01  # that scattered errors alone make so long a run of windows
_LASTING_S, _LASTING_SHARE = 2.0, 0.2  # as long as a live alarm takes, or this much of a recording
_SCATTERED_SHARE = 0.1  # well over the errors of a classifier that knows the machine
_LEAST_RUN = 3  # one knock may fall across two windows


def findings_of(
    reading: Reading, labels: Sequence[str], healthy: Sequence[str], channels: Sequence[str]
) -> list[Finding]:
    """The most probable class if it is a fault, and then any other that enough windows show."""
    chances, count, findings = reading.chances, len(reading.windows), []
    best, winners = int(chances.argmax()), reading.windows.argmax(axis=1)

    def add(index: int, severity: Severity, confidence: float, summary: str, action: str) -> None:
        findings.append(
            Finding(
                fault=labels[index],
                severity=severity,
                channel=None if channels[1:] else channels[0],
                confidence=confidence,
                summary=summary,
                action=action,
            )
        )

    if labels[best] not in healthy:
        summary = f"It is like the {labels[best]} recordings of training."
        add(best, "alert", float(chances[best]), summary, "Inspect the machine, and plan work.")
    if count < _LEAST_RUN:
        return findings
    flags = np.isin(
        winners, [n for n, each in enumerate(labels) if n != best and each not in healthy]
    )
    if not flags.any():
        return findings
    edges = np.flatnonzero(np.diff(np.r_[False, flags, False]))
    longest = int((edges[1::2] - edges[::2]).argmax())
    start, stop = edges[2 * longest : 2 * longest + 2].tolist()
    # Errors elsewhere give their rate, by Laplace's rule of succession.
    run, rate = stop - start, (flags.sum() - (stop - start) + 1) / (count - (stop - start) + 2)
    unbroken = run >= _LEAST_RUN and count * rate**run < _CHANCE
    other = int(np.bincount(winners[start:stop] if unbroken else winners[flags]).argmax())
    confidence = float(reading.windows[winners == other, other].mean())
    summary = f"{(winners == other).sum()} of its {count} windows are like {labels[other]}"
    if unbroken:
        summary += f", from {start * reading.window_s:.1f} to {stop * reading.window_s:.1f} s"
    if unbroken and (run * reading.window_s >= _LASTING_S or run >= _LASTING_SHARE * count):
        add(other, "alert", confidence, f"{summary}.", "Inspect the machine, and plan work.")
    elif not findings and (unbroken or flags.sum() >= max(_SCATTERED_SHARE * count, _LEAST_RUN)):
        add(other, "watch", confidence, f"{summary}.", "Measure again, for longer.")
    return findings
