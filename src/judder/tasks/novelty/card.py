"""Monitoring from healthy data alone: how far a recording's band levels lie from a baseline."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat

from judder.assessment import HEALTHY, Assessment, Finding
from judder.cells import Cell, folded
from judder.errors import listing
from judder.measurement import Measurement
from judder.metadata import Metadata
from judder.model import Card, Graph, Reading, State
from judder.recording import Samples, Signal
from judder.schema import Schema
from judder.transforms.bands import AC_RMS, BANDS, BandLevels, Decibels

ANOMALOUS = "anomalous"
STOPPED_DB = 12.0  # this far below its quietest healthy level, a channel hears no machine
SAME_REGIME = 0.05  # numbers that differ by this share or less

_MOST_CHANGES = 3  # which fit in one sentence
_BATCH = 64  # windows
_PART, _LEAST_WINDOWS = 0.1, 3  # of a recording, that make a finding: more than a knock or two


class HealthyBaseline(Schema):
    """What healthy is in one regime, for one asset or, with none, for any."""

    asset: str
    regime: dict[str, str | tuple[float, float]]  # by column: a text, or a range of numbers
    centre_db: list[list[float]]  # (channels, bands)
    spread_db: list[list[PositiveFloat]]
    quietest_db: list[float]
    threshold: PositiveFloat  # of the distance
    release: PositiveFloat  # an alarm holds until the distance is back under this
    recordings: int
    seconds: float
    held_out: int  # how many of `held_out_kind` set the threshold
    held_out_kind: Literal["assets", "recordings", "segments"]
    over: int  # how many of those lay above it

    @property
    def name(self) -> str:
        def text(value: str | tuple[float, float]) -> str:
            numbers = () if isinstance(value, str) else dict.fromkeys(f"{v:g}" for v in value)
            return "–".join(numbers) or str(value)

        parts = [self.asset, *(f"{column} {text(value)}" for column, value in self.regime.items())]
        return ", ".join(filter(None, parts))

    def covers(self, metadata: Metadata) -> bool:
        """Whether nothing in a row speaks against this regime."""

        def fits(cell: Cell, value: str | tuple[float, float]) -> bool:
            if isinstance(value, str):
                return cell == Cell.of(value)
            slack = SAME_REGIME / 2 * max(map(abs, value))
            return cell.number is not None and value[0] - slack <= cell.number <= value[1] + slack

        return all(fits(metadata[k], value) for k, value in self.regime.items() if metadata[k])


@dataclass(frozen=True)
class Change:
    channel: str
    low_hz: float
    high_hz: float
    change_db: float

    def __str__(self) -> str:
        return f"{self.channel} {self.change_db:+.1f} dB at {self.low_hz:.0f}–{self.high_hz:.0f} Hz"


@dataclass(eq=False, kw_only=True)
class NoveltyAssessment(Assessment):
    """``anomaly_score`` is 1 at the threshold, where ``health_score`` is 50 of 100."""

    anomaly_score: float | None = None
    health_score: float | None = None
    changes: list[Change] = field(default_factory=list)  # the clearest first; none when healthy
    # Every band's change from the baseline, (channels, bands); NaN on a channel that was left out.
    change_db: Decibels | None = field(default=None, repr=False)

    @property
    def summary(self) -> str:
        if self.health_score is None:
            return ""
        return "; ".join([f"health {self.health_score:.0f}", *map(str, self.changes[:1])])

    def to_dict(self, *, windows: bool = False) -> dict[str, Any]:
        return super().to_dict(windows=windows) | {
            "health_score": self.health_score,
            "anomaly_score": self.anomaly_score,
            "changes": [asdict(change) for change in self.changes],
        }


def overall(distances: NDArray[np.floating[Any]]) -> Any:
    """A recording's distance from its windows': the one that a quarter of them reach."""
    return np.quantile(distances, 0.75, axis=0, method="higher")


@dataclass(kw_only=True)
class BandReading(Reading):
    levels: Decibels
    heard: NDArray[np.bool_]  # for each window and channel, whether it is sound and not silent
    running: NDArray[np.bool_]  # for each window
    candidates: list[int]  # the baselines that it may be held against
    in_regime: bool


class NoveltyCard(Card):
    """Its graph takes band levels, and gives each channel's distance from each baseline."""

    answer_type = NoveltyAssessment

    task: Literal["novelty"] = "novelty"
    labels: tuple[str, ...] = (HEALTHY, ANOMALOUS)
    healthy: tuple[str, ...] = (HEALTHY,)
    frontend: BandLevels
    false_alarm: float = Field(gt=0, lt=1)
    baselines: list[HealthyBaseline] = Field(min_length=1)

    def trained_labels(self) -> tuple[str, ...]:
        return HEALTHY, ANOMALOUS

    @property
    def channels(self) -> tuple[str, ...]:
        return self.frontend.channels

    @property
    def columns(self) -> list[str]:
        return list(self.baselines[0].regime)

    def span_s(self, metadata: Metadata) -> float:
        return self.frontend.window_s

    def probe(self, signal: Samples) -> Samples:
        return self.frontend.levels(signal)[..., BANDS]

    def describe(self) -> list[str]:
        lines = [f"It is set for a false-alarm rate of {100 * self.false_alarm:g}%."]
        for each in self.baselines[:12]:
            lines.append(
                f"{each.name or 'Its baseline'}: {each.recordings} recording(s), "
                f"{each.seconds:.3g} s in all. The threshold rests on {each.held_out} held-out "
                f"{each.held_out_kind}, of which {each.over} lay above it."
            )
        if self.baselines[12:]:
            lines.append(f"It has {len(self.baselines) - 12} more baselines.")
        if min(each.held_out for each in self.baselines) + 1 < 1 / self.false_alarm:
            lines.append(
                f"Showing so low a rate takes {round(1 / self.false_alarm)} recordings for each "
                "baseline. With fewer, the threshold is an estimate, and more may be flagged."
            )
        if any(each.held_out_kind == "segments" for each in self.baselines):
            lines.append("Segments of one recording miss how the machine varies from day to day.")
        return lines

    def measure(self, graph: Graph, measurement: Measurement) -> BandReading:
        signal, levels = measurement.signal, self.frontend.measure(measurement.signal)
        sound, notes, quiet_db = measurement.profile.trusted, list[str](), 0.0
        candidates, in_regime = self._candidates(measurement.metadata, notes)
        quietest = np.min([self.baselines[index].quietest_db for index in candidates], axis=0)
        drops = np.where(sound, quietest - levels[..., AC_RMS], np.inf)  # (windows, channels)
        heard = drops < STOPPED_DB
        # One silent channel is a sensor's fault only if another is about as loud as ever.
        running = (heard == sound).all(axis=1) | (drops < STOPPED_DB / 2).any(axis=1)
        if 2 * running.sum() < len(running):
            quiet_db = max(float(np.median(drops, axis=0).min()), STOPPED_DB / 2)
            if self.frontend.has_impacts(signal)[sound].any():
                notes.append(
                    f"The signal is {quiet_db:.0f} dB below the quietest healthy one, but its "
                    "impacts show that the machine runs."
                )
                heard[:], running[:], quiet_db = sound, True, 0
        return BandReading(
            window_s=self.frontend.window_s,
            windows=self.even(len(levels)),
            notes=notes,
            quiet_db=quiet_db,
            units_known=self.frontend.knows_units(signal),
            levels=levels,
            heard=heard,
            running=running,
            candidates=candidates,
            in_regime=in_regime,
        )

    def judge(
        self, graph: Graph, reading: BandReading, measurement: Measurement, state: State
    ) -> Assessment:
        signal, notes, levels = measurement.signal, reading.notes, reading.levels
        heard, running, candidates = reading.heard, reading.running, reading.candidates
        used = np.asarray(heard[running].any(axis=0))
        if left_out := [name for name, kept in zip(signal.channels, used, strict=True) if not kept]:
            notes.append(f"Left out {listing(left_out)}: silent or clipped. Check the sensor.")
        if not running.all():
            notes.append(f"The machine was stopped in {np.mean(~running):.0%} of the recording.")

        batches = np.split(levels[..., BANDS], range(_BATCH, len(levels), _BATCH))
        by_channel = np.concatenate([graph(batch)[:, candidates] for batch in batches])
        counted = heard & running[:, None]
        distances = (by_channel * counted[:, None]).max(axis=2)  # (windows, candidates)
        scores = distances / [self.baselines[index].threshold for index in candidates]
        nearest = int(overall(scores[running]).argmin())
        baseline, scores = self.baselines[candidates[nearest]], scores[:, nearest]
        score = float(overall(scores[running]))
        if not reading.in_regime and score > 1:
            reason = "It is unlike the healthy data, but its regime alone may explain that."
            return self.answer(reading, reason)

        held = state.get("alarm") and reading.in_regime
        limit, over = baseline.release / baseline.threshold if held else 1, int((scores > 1).sum())
        state["alarm"] = alarm = score > limit
        partly = f"{over} of its {len(scores)} windows are anomalous: see --windows."
        if alarm and score <= 1:
            notes.append("It is just under the threshold, but has not recovered since the alarm.")
        elif alarm and (asset := measurement.metadata.asset) and self._is_new(asset):
            notes.append(f"Training never saw {asset}, which may just differ from the others.")
        elif not alarm and over:
            notes.append(partly)
        telling = running & (scores >= score)
        change_db = levels[telling][..., BANDS].mean(axis=0) - np.array(baseline.centre_db)
        change_db[~heard[telling].all(axis=0)] = np.nan
        if alarm and np.nanstd(change_db) < abs(shift := np.nanmean(change_db)) / 6:
            notes.append(
                f"Every band has moved by about {shift:+.0f} dB, which a change of unit or gain "
                "would do too. That is outside the training data: check the sensor's settings."
            )
        by_window, healthy = _health(scores / limit), float(_health(score / limit))
        reading.windows = np.array([by_window, 1 - by_window], np.float32).T
        numbers: dict[str, Any] = {
            "anomaly_score": round(score, 4),
            "health_score": round(100 * float(_health(score)), 1),
        }
        changes = self._changes(signal, baseline, change_db) if alarm else []
        finding = Finding(
            fault="change",
            severity="alert" if alarm else "watch",
            channel=changes[0].channel if changes else None,
            confidence=1 - healthy,
            summary=f"It has changed from its baseline: {listing(changes)}." if alarm else partly,
            action="Find the cause: for a bearing, try judder diagnose."
            if alarm
            else "Measure again.",
        )
        return self.answer(
            reading,
            label=ANOMALOUS if alarm else HEALTHY,
            confidence=max(healthy, 1 - healthy),
            probabilities={HEALTHY: healthy, ANOMALOUS: 1 - healthy},
            findings=[finding] * (alarm or over >= max(_PART * len(scores), _LEAST_WINDOWS)),
            indicators=numbers,
            **numbers,
            changes=changes,
            change_db=change_db,
        )

    def _is_new(self, asset: str) -> bool:
        return not {folded(asset), ""} & set(map(folded, self.provenance.assets))

    def _candidates(self, metadata: Metadata, notes: list[str]) -> tuple[list[int], bool]:
        """The baselines that a recording may be held against, and whether its regime has any."""
        fitting = [index for index, each in enumerate(self.baselines) if each.covers(metadata)]
        given = {column: metadata[column].text for column in self.baselines[0].regime}
        if not fitting:
            regime = listing(f"{column} {text}" for column, text in given.items() if text)
            notes.append(f"The model has no healthy data for {regime}. Train on some.")
        pool = fitting or range(len(self.baselines))
        for asset in (folded(metadata.asset), ""):
            if chosen := [i for i in pool if folded(self.baselines[i].asset) == asset]:
                break
        missing = [column for column, text in given.items() if not text]
        if missing and fitting and chosen[1:]:
            notes.append(f"With no {listing(missing)} given, the closest regime was taken.")
        return chosen, bool(fitting)

    def _changes(
        self, signal: Signal, baseline: HealthyBaseline, change_db: Decibels
    ) -> list[Change]:
        """The bands that moved most for their spread, each with the neighbours that moved too."""
        changes: list[Change] = []
        moved = np.nan_to_num(change_db / np.array(baseline.spread_db))
        least, bands = np.abs(moved).max() / 2, self.frontend.bands_hz
        while len(changes) < _MOST_CHANGES and np.abs(moved).max() > least:
            channel, peak = np.unravel_index(np.abs(moved).argmax(), moved.shape)
            gaps = np.flatnonzero(np.r_[True, moved[channel] / moved[channel, peak] < 0.5, True])
            start, stop = gaps[gaps <= peak].max(), gaps[gaps > peak].min() - 1
            decibels = round(float(change_db[channel, start:stop].mean()), 1)
            low, high = round(bands[start][0], 1), round(bands[stop - 1][1], 1)
            changes.append(Change(signal.channels[channel], low, high, decibels))
            moved[channel, start:stop] = 0
        return changes


def _health(score: Any) -> Any:
    """From 1 at no distance, through a half at the threshold, towards 0."""
    return 1 / (1 + np.float64(score) ** 4)


CARD = NoveltyCard
