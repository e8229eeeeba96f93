"""Flank wear in micrometres, from a cut, its inputs and the same tool's earlier cuts."""

import math
from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist
from typing import Any, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from judder.assessment import Assessment, Finding, Severity
from judder.cells import Cell
from judder.data.stages import LEAST_WEAR_UM, TOO_LITTLE, Stages
from judder.errors import DataError, listing
from judder.measurement import Measurement
from judder.metadata import Metadata
from judder.model import Card, Graph, Reading, State
from judder.quality import Floats, Profile
from judder.recording import Samples, Signal
from judder.schema import Schema
from judder.tasks.wear.inputs import Input, terms
from judder.tasks.wear.levels import Flags, ToolHistory, cut_levels, steady
from judder.transforms import Frontend
from judder.transforms.bands import AC_RMS, TOTAL, BandLevels, Decibels
from judder.transforms.frontend import Images

COVERAGE = 0.9  # of the interval: a dozen tools could not fix a higher one
QUIET_DB, LOUD_DB = 6.0, 10.0  # how far a sound channel may lie outside the levels of training
LIMIT_COLUMN = "wear_limit_um"

_PICTURES = 4  # of each cut, for a network
_NEAR_LIMIT = 0.8  # of the limit. About there, steady wear gives way to runaway
_ACTIONS = {
    "watch": "Have a new tool ready.",
    "alert": "Change the tool at the next stop.",
    "danger": "Change the tool before the next cut.",
}
_PACE_PRIOR = 0.1  # of a life: how much of one it takes for a tool's own pace to count half


class Range(Schema):
    """Each channel's RMS in the cuts of training, with and without its mean."""

    low_db: list[tuple[float, float]]
    high_db: list[tuple[float, float]]

    def check(self, levels: Floats, profile: Profile) -> tuple[Flags, float]:
        """Which channels are sound; and if too few are for a cut, by how many dB the rest lie
        outside the range: above it if any does, and otherwise below, which is negative.
        """
        broad, live = levels[:, [TOTAL, AC_RMS]], ~profile.dead
        under = (np.array(self.low_db) - broad).max(axis=1) * live
        over = (broad - np.array(self.high_db)).max(axis=1) * live
        quiet, loud = under > QUIET_DB, over > LOUD_DB
        # One channel on its rail still tells of a worn tool, so it is kept.
        sound = live & ~(quiet | loud)
        if sound.any() and (quiet | loud).sum() < max(2, live.sum() / 3):
            return sound, 0
        return sound, float(over.max() if loud.any() else -under.max())


class Life(Schema):
    """How many recorded cuts the tools of training took to reach each wear."""

    wear_um: list[float]
    cuts: list[float]

    def cuts_left(self, wear_um: float, limit_um: float, first_um: float, cuts: int) -> int:
        """By that curve, stretched to the pace that this tool has kept over ``cuts`` cuts."""
        first, now, limit = np.interp([first_um, wear_um, limit_um], self.wear_um, self.cuts)
        prior = _PACE_PRIOR * self.cuts[-2]
        pace = (cuts + prior) / (max(now - first, 0) + prior)
        return max(math.floor(pace * (limit - now)), 0)


@dataclass(eq=False, kw_only=True)
class WearAssessment(Assessment):
    """The label is the stage of ``wear_um``. With no cut to judge, the figures are None."""

    wear_um: float | None = None
    wear_interval_um: tuple[float, float] | None = None
    cuts_left: int | None = None
    wear_limit_um: float | None = None

    @property
    def summary(self) -> str:
        if self.wear_um is None or self.wear_interval_um is None:
            return ""
        wear = "{:.0f} µm ({:.0f}–{:.0f})".format(self.wear_um, *self.wear_interval_um)
        left = f", {self.cuts_left} cut(s) left to {self.wear_limit_um:g} µm"
        return wear if self.cuts_left is None else wear + left

    def to_dict(self, *, windows: bool = False) -> dict[str, Any]:
        return super().to_dict(windows=windows) | {
            "wear_um": self.wear_um,
            "wear_interval_um": self.wear_interval_um and list(self.wear_interval_um),
            "cuts_left": self.cuts_left,
            "wear_limit_um": self.wear_limit_um,
        }


@dataclass(kw_only=True)
class CutReading(Reading):
    by_window: Decibels
    levels: Floats  # of its steady part
    sound: Flags
    too_loud: bool


def ceiling(most_um: float, offset_um: float) -> float:
    """No answer goes past twice the most wear in training. This is that, as log(wear + offset)."""
    return math.log(2 * most_um + offset_um)


def row(alone: bool, sound: Flags, input_terms: tuple[Floats, Floats], views: Floats) -> Floats:
    """What every wear graph takes. Its first columns say what the graph must do without."""
    return np.concatenate([[alone], ~sound, *input_terms, (views * sound[:, None]).ravel()])


def steady_windows(frontend: BandLevels, signal: Signal, levels: Decibels) -> Samples:
    """A few windows, evenly spread over the steady part of a cut."""
    engaged = steady(levels)
    wanted = engaged[((np.arange(_PICTURES) + 0.5) * len(engaged) / _PICTURES).astype(int)]
    windows = enumerate(frontend.windows(signal, 1))
    found = {index: window.copy() for index, window in windows if index in wanted}
    return np.concatenate([found[index] for index in wanted])


def with_pictures(rows: Floats | Samples, images: Images) -> Samples:
    """A network's input: a row before each image."""
    each = np.broadcast_to(rows, (len(images), rows.shape[-1]))
    return np.hstack([each, images.reshape(len(images), -1)], dtype=np.float32)


class WearCard(Card):
    """Its graph takes a `row`, and gives wear. Errors are even on the scale log(wear + offset)."""

    answer_type, whole_recordings = WearAssessment, True

    task: Literal["wear"] = "wear"
    frontend: BandLevels
    pictures: Frontend | None  # for a network, which also sees scalograms
    inputs: list[Input]
    range: Range
    stages: Stages
    limit_um: PositiveFloat
    life: Life | None
    cut_s: PositiveFloat
    new_um: float  # the most that a new tool's first cut usually wears it
    most_um: float  # in training
    offset_um: PositiveFloat
    margin: PositiveFloat  # half the interval, on that scale
    margin_alone: PositiveFloat  # likewise, without earlier cuts
    no_sensor: list[float]  # the baseline: an intercept, and a slope for each of the `terms`
    held_out: str  # what the margins and errors come from
    errors_um: dict[str, float] = Field(min_length=1)  # each candidate's mean absolute error

    def trained_labels(self) -> tuple[str, ...]:
        return self.stages.names

    @property
    def channels(self) -> tuple[str, ...]:
        return self.frontend.channels

    @property
    def columns(self) -> list[str]:
        return [LIMIT_COLUMN, *(each.column for each in self.inputs)]

    def span_s(self, metadata: Metadata) -> float:
        return self.cut_s

    def probe(self, signal: Samples) -> Samples:
        levels, sound = cut_levels(self.frontend.levels(signal)), np.ones(len(self.channels), bool)
        cells = {each.column: Cell.of((*each.values, each.span[1])[0]) for each in self.inputs}
        views = ToolHistory.new(levels.shape).after(levels, sound).views
        images = self.pictures.maps(signal) if self.pictures else np.empty((1, 0), np.float32)
        return with_pictures(
            row(False, sound, terms(self.inputs, Metadata.of(cells), "", 0), views), images
        )

    def describe(self) -> list[str]:
        errors = listing(f"{name} {error:.0f} µm" for name, error in self.errors_um.items())
        inputs = listing(f"{each.column} ({each.kind})" for each in self.inputs) or "none"
        return [
            f"It learned from {self.provenance.recordings} cuts, measured or not.",
            f"Its inputs are: {inputs}.",
            f"Mean error on {self.held_out}: {errors}. The {COVERAGE:.0%} intervals come from "
            "there too. For a figure to quote, run judder evaluate.",
            f"{self.stages.describe()} Cuts left are counted to {self.limit_um:g} µm.",
        ]

    def measure(self, graph: Graph, measurement: Measurement) -> CutReading:
        signal, by_window = measurement.signal, self.frontend.measure(measurement.signal)
        levels = cut_levels(by_window)
        sound, outside_db = self.range.check(levels, measurement.profile)
        return CutReading(
            window_s=measurement.profile.length / signal.require_rate(),
            windows=self.even(),
            quiet_db=max(-outside_db, 0),
            units_known=self.frontend.knows_units(signal),
            by_window=by_window,
            levels=levels,
            sound=sound,
            too_loud=outside_db > 0,
        )

    def judge(
        self, graph: Graph, reading: CutReading, measurement: Measurement, state: State
    ) -> Assessment:
        signal, metadata, notes = measurement.signal, measurement.metadata, reading.notes
        levels, sound, limit = reading.levels, reading.sound, self._limit_um(measurement)
        if reading.too_loud:
            reason = "Its levels are far outside the training data: corrupt, or in another unit."
            return self.answer(reading, reason)
        if left_out := [name for name, ok in zip(signal.channels, sound, strict=True) if not ok]:
            notes.append(
                f"Left out {listing(left_out)}: dead, or far from the levels of training. The "
                "interval may be too narrow."
            )
        before = ToolHistory.from_json(state["history"]) if state else ToolHistory.new(levels.shape)
        input_terms = terms(self.inputs, metadata, signal.name, before.cuts)
        history, alone = before.after(levels, sound), not state.get("from_new")
        images = np.empty((1, 0), np.float32)
        if self.pictures:
            images = self.pictures.maps(steady_windows(self.frontend, signal, reading.by_window))
        rows = with_pictures(row(alone, sound, input_terms, history.views), images)
        wear = round(max(float(graph(rows).mean()), 0), 1)

        centre = math.log(wear + self.offset_um)
        margin = self.margin_alone if alone else self.margin
        low, high = (max(math.exp(centre + s * margin) - self.offset_um, 0) for s in (-1, 1))
        if not state:
            state.update(from_new=low <= self.new_um, first_um=wear)
        elif alone:
            notes.append("The tool was worn at its first cut here, so each cut is judged alone.")
        state["history"] = history.to_json()
        if wear > self.most_um:
            notes.append(f"Training saw wear up to {self.most_um:g} µm only. It may be far more.")
        strange = " ".join(filter(None, (each.strangeness(metadata) for each in self.inputs)))
        shares, stage = self._shares(centre, margin), self.stages.of(wear)
        reading.windows = np.array([shares], np.float32)
        life, interval = self.life, (math.floor(10 * low) / 10, math.ceil(10 * high) / 10)
        left = life.cuts_left(wear, limit, state["first_um"], before.cuts) if life else None
        numbers = {"wear_um": wear, "wear_low_um": interval[0], "wear_high_um": interval[1]}
        numbers["no_sensor_um"] = round(self._no_sensor(input_terms), 1)
        return self.answer(
            reading,
            strange and f"{strange} The figures are a guess.",
            label=stage,
            confidence=shares[self.labels.index(stage)],
            findings=[] if strange else self._findings(wear, low, limit, centre, margin),
            indicators=numbers | ({} if left is None else {"cuts_left": left}),
            wear_um=wear,
            wear_interval_um=interval,
            cuts_left=left,
            wear_limit_um=limit,
        )

    def _limit_um(self, measurement: Measurement) -> float:
        cell, name = measurement.metadata[LIMIT_COLUMN], measurement.signal.name
        if not 0 < (limit := cell.number or 0 if cell else self.limit_um) < math.inf:
            raise DataError(f"{name}: {LIMIT_COLUMN} is {cell.text!r}, not a positive number.")
        if limit < LEAST_WEAR_UM:
            raise DataError(f"{name}: {LIMIT_COLUMN} is {cell.text}, {TOO_LITTLE}")
        return limit

    def _findings(
        self, wear: float, low: float, limit: float, centre: float, margin: float
    ) -> list[Finding]:
        """``danger`` takes the whole interval past the limit."""
        stage, starts = self.stages.of(wear), (0, *self.stages.limits_um)
        level: Severity = "danger" if low >= limit else "alert"
        passed = limit if wear >= limit else starts[self.labels.index(stage)]
        if wear < limit and stage in self.healthy:
            level, passed = "watch", _NEAR_LIMIT * limit
        if wear < passed:
            return []
        summary = f"Flank wear is about {wear:.0f} µm ({stage}), and the limit is {limit:g} µm."
        confidence = 1 - self._below(passed, centre, margin)
        return [
            Finding(
                fault="wear",
                severity=level,
                component="tool",
                confidence=confidence,
                summary=summary,
                action=_ACTIONS[level],
            )
        ]

    def _no_sensor(self, input_terms: tuple[Floats, Floats]) -> float:
        level = np.concatenate([[1], *input_terms]) @ self.no_sensor
        return max(math.exp(min(level, ceiling(self.most_um, self.offset_um))) - self.offset_um, 0)

    def _shares(self, centre: float, margin: float) -> list[float]:
        below = [self._below(limit, centre, margin) for limit in self.stages.limits_um]
        return [high - low for low, high in pairwise([0.0, *below, 1.0])]

    def _below(self, wear_um: float, centre: float, margin: float) -> float:
        """The probability of less wear, by the normal curve that has the interval's coverage."""
        curve = NormalDist(centre, margin / NormalDist().inv_cdf((1 + COVERAGE) / 2))
        return curve.cdf(math.log(wear_um + self.offset_um))


CARD = WearCard
