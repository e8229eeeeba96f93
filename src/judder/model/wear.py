"""Flank wear in micrometres, from a cut, its inputs and the same tool's earlier cuts."""

import math
from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from judder.data.stages import LEAST_WEAR_UM, TOO_LITTLE, Stages
from judder.errors import DataError, UsageError, listing
from judder.io.strings import is_number, to_number
from judder.model.card import Card, Cells, Past
from judder.model.graph import Graph
from judder.model.inputs import Input, terms
from judder.model.prediction import UNKNOWN, Prediction
from judder.quality import Floats, Profile
from judder.recording import Samples, Signal
from judder.transforms import Frontend
from judder.transforms.bands import SWING, TOTAL, BandLevels, Decibels
from judder.transforms.cuts import Flags, History, cut_levels, steady
from judder.transforms.frontend import Images, Settings

COVERAGE = 0.9
QUIET_DB, LOUD_DB = 6.0, 10.0  # how far a sound channel may lie outside the levels of training
LIMIT_COLUMN = "wear_limit_um"

_PICTURES = 4  # of each cut, for a network
_PACE_PRIOR = 0.1  # of a life: how much of one it takes for a tool's own pace to count half


class Range(Settings):
    """Each channel's RMS in the cuts of training, with and without its mean."""

    low_db: list[tuple[float, float]]
    high_db: list[tuple[float, float]]

    def check(self, levels: Floats, profile: Profile) -> tuple[Flags, str | None]:
        """Which channels are sound, and why this is no cut to answer for, if it is not."""
        broad, dead = levels[:, [TOTAL, SWING]], profile.dead
        quiet = (broad < np.array(self.low_db) - QUIET_DB).any(axis=1) & ~dead
        loud = (broad > np.array(self.high_db) + LOUD_DB).any(axis=1) & ~dead
        sound = ~(quiet | loud | dead)
        # One channel on its rail still tells of a worn tool, so it is kept while others vary.
        if not profile.trusted.any():
            return sound, "Every channel is dead or heavily clipped. Check the sensors."
        if sound.any() and (quiet | loud).sum() < max(2, (~dead).sum() / 3):
            return sound, None
        if loud.any():
            return (
                sound,
                "Its levels are far outside the training data: corrupt, or in another unit.",
            )
        return (
            sound,
            "It is far quieter than any cut of training: an air cut, or a bad recording.",
        )


class Life(Settings):
    """How many recorded cuts the tools of training took to reach each wear."""

    wear_um: list[float]
    cuts: list[float]

    def cuts_left(self, wear_um: float, limit_um: float, first_um: float, cuts: int) -> int:
        """By that curve, stretched to the pace that this tool has kept over ``cuts`` cuts."""
        first, now, limit = np.interp([first_um, wear_um, limit_um], self.wear_um, self.cuts)
        prior = _PACE_PRIOR * self.cuts[-2]
        pace = (cuts + prior) / (max(now - first, 0) + prior)
        return max(math.floor(pace * (limit - now)), 0)


@dataclass(frozen=True, eq=False)
class WearPrediction(Prediction):
    """The label is the stage of ``wear_um``. With no cut to judge, the figures are None."""

    wear_um: float | None = None
    wear_interval_um: tuple[float, float] | None = None
    cuts_left: int | None = None
    wear_limit_um: float | None = None
    no_sensor_um: float | None = None  # what the inputs and the count of cuts alone suggest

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


def checked_limit(limit_um: float) -> float:
    if not 0 < limit_um < 1e6:
        raise UsageError(f"The wear limit must be a positive number of µm, not {limit_um:g}.")
    if limit_um < LEAST_WEAR_UM:
        raise UsageError(f"The wear limit, {limit_um:g}, is {TOO_LITTLE}")
    return limit_um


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
    windows = enumerate(frontend.windows(signal, Profile(signal.channels), 1))
    found = {index: window.copy() for index, window in windows if index in wanted}
    return np.concatenate([found[index] for index in wanted])


def with_pictures(rows: Floats | Samples, images: Images) -> Samples:
    """A network's input: a row before each image."""
    each = np.broadcast_to(rows, (len(images), rows.shape[-1]))
    return np.hstack([each, images.reshape(len(images), -1)], dtype=np.float32)


class WearCard(Card):
    """Its graph takes a `row`, and gives wear. Errors are even on the scale log(wear + offset)."""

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

    @model_validator(mode="after")
    def _labels_fit(self) -> Self:
        if self.labels != self.stages.names:
            raise ValueError("its labels are not its stages of wear, in their order")
        return self

    @property
    def channels(self) -> tuple[str, ...]:
        return self.frontend.channels

    @property
    def columns(self) -> list[str]:
        return [LIMIT_COLUMN, *(each.column for each in self.inputs)]

    def span_s(self, cells: Cells) -> float:
        return self.cut_s

    def probe(self, signal: Samples) -> Samples:
        levels, sound = cut_levels(self.frontend.levels(signal)), np.ones(len(self.channels), bool)
        cells = {each.column: (*each.values, repr(each.span[1]))[0] for each in self.inputs}
        views = History.new(levels.shape).after(levels, sound).views
        images = self.pictures.maps(signal) if self.pictures else np.empty((1, 0), np.float32)
        return with_pictures(row(False, sound, terms(self.inputs, cells, "", 0), views), images)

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

    def answer(self, graph: Graph, signal: Signal, cells: Cells, past: Past) -> Prediction:
        text = cells.get(LIMIT_COLUMN) or repr(self.limit_um)
        if not is_number(text) or (limit := to_number(text)) <= 0 or math.isinf(limit):
            raise DataError(f"{signal.name}: {LIMIT_COLUMN} is {text!r}, not a positive number.")
        if limit < LEAST_WEAR_UM:
            raise DataError(f"{signal.name}: {LIMIT_COLUMN} is {text}, {TOO_LITTLE}")
        by_window, profile = self.frontend.measure(signal)
        levels, notes = cut_levels(by_window), signal.notes + profile.problems()
        seconds = profile.length / signal.require_rate()
        sound, reason = self.range.check(levels, profile)
        if reason:
            even = np.full((1, len(self.labels)), 1 / len(self.labels), np.float32)
            shares = dict.fromkeys(self.labels, 1 / len(self.labels))
            confidence = 1 / len(self.labels)
            return WearPrediction(
                signal.name, UNKNOWN, confidence, shares, [reason, *notes], seconds, even
            )
        if left_out := [name for name, ok in zip(signal.channels, sound, strict=True) if not ok]:
            notes.append(
                f"Left out {listing(left_out)}: dead, or far from the levels of training. The "
                "interval may be too narrow."
            )
        before = History.from_json(past["history"]) if past else History.new(levels.shape)
        input_terms = terms(self.inputs, cells, signal.name, before.cuts)
        history, alone = before.after(levels, sound), not past.get("from_new")
        images = np.empty((1, 0), np.float32)
        if self.pictures:
            images = self.pictures.maps(steady_windows(self.frontend, signal, by_window))
        rows = with_pictures(row(alone, sound, input_terms, history.views), images)
        wear = round(max(float(graph(rows).mean()), 0), 1)

        centre = math.log(wear + self.offset_um)
        margin = self.margin_alone if alone else self.margin
        low, high = (max(math.exp(centre + s * margin) - self.offset_um, 0) for s in (-1, 1))
        if not past:
            past.update(from_new=low <= self.new_um, first_um=wear)
        elif alone:
            notes.append("The tool was worn at its first cut here, so each cut is judged alone.")
        past["history"] = history.to_json()
        if wear > self.most_um:
            notes.append(f"Training saw wear up to {self.most_um:g} µm only. It may be far more.")
        strange = list(filter(None, (each.strangeness(cells) for each in self.inputs)))
        notes = [f"{text} The figures are a guess." for text in strange] + notes
        shares, stage = self._shares(centre, margin), self.stages.of(wear)
        life = self.life
        left = life.cuts_left(wear, limit, past["first_um"], before.cuts) if life else None
        return WearPrediction(
            signal.name,
            UNKNOWN if strange else stage,
            shares[stage],
            shares,
            notes,
            seconds,
            np.array([list(shares.values())], np.float32),
            wear_um=wear,
            wear_interval_um=(math.floor(10 * low) / 10, math.ceil(10 * high) / 10),
            cuts_left=left,
            wear_limit_um=limit,
            no_sensor_um=round(self._no_sensor(input_terms), 1),
        )

    def _no_sensor(self, input_terms: tuple[Floats, Floats]) -> float:
        level = np.concatenate([[1], *input_terms]) @ self.no_sensor
        return max(math.exp(min(level, ceiling(self.most_um, self.offset_um))) - self.offset_um, 0)

    def _shares(self, centre: float, margin: float) -> dict[str, float]:
        """Each stage's probability, by the normal curve that has the interval's coverage."""
        curve = NormalDist(centre, margin / NormalDist().inv_cdf((1 + COVERAGE) / 2))
        below = [curve.cdf(math.log(limit + self.offset_um)) for limit in self.stages.limits_um]
        shares = (high - low for low, high in pairwise([0.0, *below, 1.0]))
        return dict(zip(self.labels, shares, strict=True))
