"""What labelled recordings add to the built-in diagnoser: which class shows which symptoms.

The diagnoser's verdict is sorted into seven symptoms: no fault lines, and weak or clear lines of
each of three faults. A class is a distribution over them, so nothing in it belongs to one rig.
Only among like machines does the spectrum's shape count too.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from pydantic import Field, PositiveFloat

from judder.data.splits import Leakage
from judder.physics.bearings import Orders
from judder.physics.machine import Machine
from judder.schema import Schema
from judder.tasks.diagnose.evidence import DESCRIPTIONS
from judder.transforms.envelope import Floats
from judder.transforms.families import FAULTS
from judder.transforms.orders import SHAPE_BANDS

SYMPTOMS = (
    "no fault lines",
    *(f"{grade} signs of {DESCRIPTIONS[fault]}" for grade in ("weak", "clear") for fault in FAULTS),
)
WEAK, CLEAR = slice(1, 1 + len(FAULTS)), slice(1 + len(FAULTS), None)
_CLEAR_LOG_ODDS = 4.5  # a probability of 99%, where a fault is half weak and half clear
_EXPECTED = 0.25  # the share of a class that must be expected to show a symptom
_OVERLAP = 0.5  # of symptoms, with at least one of its recordings
_LIKE_SPEED, _LIKE_BEARING = 1.12, 1.03  # ratios within which spectra can be compared
_ONE_SPEED, _ONE_BEARING = 1.04, 0.005  # the first lies well within the search for the speed
_RECOGNITION, _RECOGNITION_DB = 3.0, 3.0  # the log odds that a twin spectrum adds, and their reach


def symptoms_of(probabilities: Floats) -> Floats:
    """From ``(..., 4)`` probabilities of the diagnoser, healthy first, to ``(..., 7)`` shares."""
    faults = probabilities[..., 1:]
    clear = faults / (faults + (1 - faults).clip(0) * np.exp(_CLEAR_LOG_ODDS))
    return np.concatenate([probabilities[..., :1], (faults - clear).clip(0), clear], axis=-1)


class Specimen(Schema):
    """One recording, as far as a class profile needs it. It holds none of its samples."""

    label: str
    asset: str
    rpm: PositiveFloat
    bearing: Orders
    featureless: bool  # it is plain noise, which only a class like it may claim
    symptoms: tuple[float, ...] = Field(min_length=len(SYMPTOMS), max_length=len(SYMPTOMS))
    shape_db: tuple[float, ...] = Field(max_length=SHAPE_BANDS)


@dataclass(frozen=True, eq=False)
class _Spectra:
    machines: Floats  # the logarithms of each example's speed and outer-race order
    shapes: Floats  # NaN above each one's band


class ClassProfile(Schema):
    """One class."""

    symptoms: tuple[PositiveFloat, ...] = Field(min_length=len(SYMPTOMS), max_length=len(SYMPTOMS))
    sound: bool  # whether it is the class of a bearing with no fault
    reach_db: PositiveFloat  # how far a spectrum may lie from its nearest example's
    examples: list[Specimen] = Field(min_length=1)

    @cached_property
    def _spectra(self) -> _Spectra:
        machines = np.log([(each.rpm, each.bearing.bpfo) for each in self.examples]).reshape(-1, 2)
        shapes = np.full((len(machines), SHAPE_BANDS), np.nan)
        for row, each in zip(shapes, self.examples, strict=True):
            row[: len(each.shape_db)] = each.shape_db
        return _Spectra(machines, shapes)

    def distances_db(self, example: Specimen) -> Floats:
        """To each example's spectrum, over the band that both have; infinite if it is unlike."""
        machines, shapes = self._spectra.machines, self._spectra.shapes
        apart = np.abs(machines - np.log([example.rpm, example.bearing.bpfo]))
        differences = shapes[:, : len(example.shape_db)] - example.shape_db
        like = (apart < np.log([_LIKE_SPEED, _LIKE_BEARING])).all(axis=1)
        like &= np.isfinite(differences).sum(axis=1) > 1
        distances = np.full(len(shapes), np.inf)
        distances[like] = np.nanstd(differences[like], axis=1)
        return distances

    def distance_db(self, example: Specimen) -> float:
        return float(self.distances_db(example).min(initial=np.inf))

    def likelihood(self, example: Specimen) -> float:
        return float(np.dot(self.symptoms, example.symptoms))

    def reason(self, example: Specimen, label: str) -> str:
        """Why a recording is unlike this class, if it is."""
        shown, distance = SYMPTOMS[int(np.argmax(example.symptoms))], self.distance_db(example)
        unlike = f"It shows {shown}, unlike the nearest class in training, {label}."
        overlaps = np.minimum([each.symptoms for each in self.examples], example.symptoms)
        seen = overlaps.sum(axis=1).max() >= _OVERLAP
        if sum(example.symptoms[CLEAR]) > 0.5:  # clear lines mean the same on any machine
            return "" if seen or self.likelihood(example) > _EXPECTED else unlike
        if distance == np.inf:
            own = np.dot(
                self.symptoms[CLEAR], np.add(example.symptoms[WEAK], example.symptoms[CLEAR])
            )
            fits = example.symptoms[0] > 0.5 if self.sound else own > _EXPECTED
            if fits:
                return ""
            return (
                f"It shows {shown}, which cannot confirm the nearest class, {label}, on a bearing "
                "or at a speed that training did not have."
            )
        # On a like machine, the class's own recordings say how it looks when its lines are faint.
        if not seen:
            return unlike
        if distance > self.reach_db:
            return (
                f"It shows {shown}, and its spectrum lies {distance:.1f} dB from any of the "
                f"nearest class, {label}, where {self.reach_db:.1f} dB is allowed."
            )
        return ""


class Usual(Schema):
    """The bearing that all of training had, and its speed if that hardly varied."""

    bearing: Orders
    rpm: PositiveFloat | None

    @classmethod
    def of(cls, examples: Sequence[Specimen]) -> "Usual | None":
        bearing, speeds = examples[0].bearing, [each.rpm for each in examples]
        if not np.allclose([each.bearing for each in examples], bearing, rtol=_ONE_BEARING):
            return None
        middle = (min(speeds) + max(speeds)) / 2
        return cls(
            bearing=bearing, rpm=round(middle, 1) if max(speeds) < _ONE_SPEED * middle else None
        )

    def completing(self, machine: Machine) -> Machine:
        """With what it lacks. Training's speed says nothing of another bearing's."""
        bearing = machine.bearing or self.bearing
        own = machine.rpm is not None or not np.allclose(bearing, self.bearing, rtol=_ONE_BEARING)
        return replace(machine, bearing=bearing, rpm=machine.rpm if own else self.rpm)


class Calibration(Schema):
    temperature: PositiveFloat
    accuracy: float  # by most probable class, on what was held out
    split: Leakage
    meaning: str


def class_scores(profiles: Sequence[ClassProfile], example: Specimen) -> Floats:
    """Each class's log odds, before calibration."""
    distances = np.array([profile.distance_db(example) for profile in profiles])
    likelihood = np.log([profile.likelihood(example) for profile in profiles])
    return np.asarray(likelihood + _RECOGNITION * np.exp(-((distances / _RECOGNITION_DB) ** 2)))
