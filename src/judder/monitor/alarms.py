"""From a run of answers to a steady state, and to one alarm for one fault."""

import logging
import math
from dataclasses import dataclass, field, replace
from typing import Any

from judder.assessment import UNKNOWN, Assessment
from judder.errors import UsageError, listing
from judder.model import Card
from judder.settings.serving import Policy

log = logging.getLogger(__name__)

ALARM, SUSPECT, HEALTHY = "alarm", "suspect", "healthy"
SENSOR_FAULT, STALE, STOPPED, STARTING = "sensor_fault", "stale", "stopped", "starting"
STATES = (ALARM, SUSPECT, SENSOR_FAULT, STALE, UNKNOWN, STOPPED, STARTING, HEALTHY)  # worst first

_MEMORY_S = 2.0  # the time constant of every vote
_FAULT, _GOOD = "fault", ""  # choices of a vote; no label is empty


def settled(policy: Policy | None, card: Card) -> Policy:
    """A policy whose ``alarm_on`` lists a model's faults, which by default its card names."""
    policy, labels = policy or Policy(), card.labels
    if wrong := [each for each in policy.alarm_on or () if each not in (*labels, UNKNOWN)]:
        raise UsageError(
            f"The model has no label {listing(wrong)}. Alarm on any of: "
            f"{listing([*labels, UNKNOWN], 30)}."
        )
    faults = policy.alarm_on or [each for each in labels if each not in card.healthy]
    if not faults:
        raise UsageError(
            f"None of {listing(labels)} is a fault, so nothing would raise an alarm. "
            "Name the labels that should, with --alarm-on."
        )
    if not (policy.alarm_on or card.healthy):
        log.warning(
            f"None of {listing(labels)} is known to be healthy, so every one raises an alarm. "
            "Name only the faults with --alarm-on, or train with --healthy."
        )
    return replace(policy, alarm_on=faults)


@dataclass
class Vote:
    """Recent choices, fading with time. The lead changes only to one that is twice as strong.

    The good choice counts half. So anything else takes the lead from it at one answer in two, and
    gives it back at one in five: answers that hover do not move it to and fro.
    """

    strengths: dict[str, float] = field(default_factory=dict)
    leader: str | None = None
    led_s: float = 0.0

    def add(self, choice: str, weight_s: float) -> None:
        kept = math.exp(-weight_s / _MEMORY_S)
        strengths = self.strengths = {k: v * kept for k, v in self.strengths.items() if v > 1e-6}
        strengths[choice] = strengths.get(choice, 0) + (1 - kept) * (0.5 if choice == _GOOD else 1)
        if self.leader is None or strengths[choice] >= 2 * strengths.get(self.leader, 0):
            self.leader, self.led_s = choice, 0.0
        self.led_s += weight_s


class Verdict:
    """What a stream's answers add up to."""

    def __init__(self, policy: Policy, saved: dict[str, Any] | None = None) -> None:
        self.policy = policy
        self.alarm: str | None = saved["alarm"] if saved else None  # the label of the open alarm
        votes = [Vote(*each) for each in saved["votes"]] if saved else [Vote(), Vote(), Vote()]
        self._readable, self._faulty, self._fault = votes
        # Whether the latest answer has a severe finding that its label leaves out, such as a zone.
        self._troubled: bool = saved.get("troubled", False) if saved else False

    def save(self) -> dict[str, Any]:
        votes = (self._readable, self._faulty, self._fault)
        saved = {"alarm": self.alarm, "troubled": self._troubled}
        return saved | {"votes": [(v.strengths, v.leader, v.led_s) for v in votes]}

    @property
    def state(self) -> str:
        readable = self._readable.leader
        if readable in (STOPPED, SENSOR_FAULT):
            return readable
        if self.alarm:
            return ALARM
        if readable != _GOOD:
            return readable or STARTING
        return SUSPECT if self._faulty.leader == _FAULT or self._troubled else HEALTHY

    def add(self, answer: Assessment, weight_s: float) -> None:
        """Count an answer. One that is unknown neither raises an alarm nor clears it."""
        policy, label = self.policy, answer.label
        faulty = label in (policy.alarm_on or ())
        self._troubled = any(f.severity != "watch" and f.fault != label for f in answer.findings)
        unreadable = answer.halt or (UNKNOWN if label == UNKNOWN and not faulty else None)
        self._readable.add(unreadable or _GOOD, weight_s)
        if unreadable:
            return
        # One long recording may raise an alarm, but it takes a run of them to clear or replace it.
        capped_s = min(weight_s, max(policy.clear_after_s / 10, _MEMORY_S))
        self._faulty.add(_FAULT if faulty else _GOOD, weight_s if faulty else capped_s)
        if not faulty:
            if self._faulty.leader == _GOOD and self._faulty.led_s >= policy.clear_after_s:
                self.alarm, self._fault = None, Vote()
            return
        self._fault.add(label, capped_s if self.alarm else weight_s)
        if self._faulty.leader == _FAULT and self._faulty.led_s >= policy.raise_after_s:
            # Another fault that takes over for good is news, though the first was acknowledged.
            fault = self._fault
            steady = fault.strengths[label] > 0.95 * sum(fault.strengths.values())
            if not self.alarm or (steady and fault.led_s >= policy.clear_after_s):
                self.alarm = fault.leader
