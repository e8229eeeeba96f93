"""Monitoring from healthy data alone: how far a recording's band levels lie from a baseline."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat

from judder.data.dataset import cell_key
from judder.errors import listing
from judder.io.strings import is_number, to_number
from judder.model.card import Card, Cells, Past
from judder.model.graph import Graph
from judder.model.prediction import UNKNOWN, Prediction
from judder.recording import Samples, Signal
from judder.transforms.bands import BANDS, SWING, BandLevels, Decibels
from judder.transforms.frontend import Settings

HEALTHY, ANOMALOUS = "healthy", "anomalous"
STOPPED_DB = 12.0  # this far below its quietest healthy level, a channel hears no machine
SAME_REGIME = 0.05  # numbers that differ by this share or less

_MOST_CHANGES = 3
_BATCH = 64


class Baseline(Settings):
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
    held_out_kind: Literal["assets", "recordings", "stretches"]
    over: int  # how many of those lay above it

    @property
    def name(self) -> str:
        def text(value: str | tuple[float, float]) -> str:
            numbers = () if isinstance(value, str) else dict.fromkeys(f"{v:g}" for v in value)
            return "–".join(numbers) or str(value)

        parts = [self.asset, *(f"{column} {text(value)}" for column, value in self.regime.items())]
        return ", ".join(filter(None, parts))

    def covers(self, cells: Cells) -> bool:
        """Whether nothing in a row speaks against this regime."""
        for column, value in self.regime.items():
            if not (text := cells.get(column)):
                continue
            if isinstance(value, str):
                if cell_key(text) != cell_key(value):
                    return False
            else:
                slack = SAME_REGIME / 2 * max(map(abs, value))
                if not (
                    is_number(text) and value[0] - slack <= to_number(text) <= value[1] + slack
                ):
                    return False
        return True


@dataclass(frozen=True)
class Change:
    channel: str
    low_hz: float
    high_hz: float
    change_db: float

    def __str__(self) -> str:
        return f"{self.channel} {self.change_db:+.1f} dB at {self.low_hz:.0f}–{self.high_hz:.0f} Hz"


@dataclass(frozen=True, eq=False)
class NoveltyPrediction(Prediction):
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


class NoveltyCard(Card):
    """Its graph takes band levels, and gives each channel's distance from each baseline."""

    task: Literal["novelty"] = "novelty"
    labels: tuple[Literal["healthy"], Literal["anomalous"]] = ("healthy", "anomalous")
    frontend: BandLevels
    false_alarm: float = Field(gt=0, lt=1)
    baselines: list[Baseline] = Field(min_length=1)

    @property
    def channels(self) -> tuple[str, ...]:
        return self.frontend.channels

    @property
    def columns(self) -> list[str]:
        return list(self.baselines[0].regime)

    def span_s(self, cells: Cells) -> float:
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
        if any(each.held_out_kind == "stretches" for each in self.baselines):
            lines.append("Stretches of one recording miss how the machine varies from day to day.")
        return lines

    def answer(self, graph: Graph, signal: Signal, cells: Cells, past: Past) -> Prediction:
        levels, profile = self.frontend.measure(signal)
        notes = signal.notes + profile.problems()
        candidates, in_regime = self._candidates(cells, notes)

        def unknown(reason: str) -> NoveltyPrediction:
            even = np.full((len(levels), 2), 0.5, np.float32)
            shares = dict.fromkeys(self.labels, 0.5)
            seconds = self.frontend.window_s
            return NoveltyPrediction(
                signal.name, UNKNOWN, 0.5, shares, [reason, *notes], seconds, even
            )

        sound = profile.trusted
        if not sound.any():
            return unknown("Every channel is dead or heavily clipped. Check the sensors.")
        quietest = np.min([self.baselines[index].quietest_db for index in candidates], axis=0)
        drops = np.where(sound, quietest - levels[..., SWING], np.inf)  # (windows, channels)
        heard = drops < STOPPED_DB
        # One silent channel is a sensor's fault only if another is about as loud as ever.
        running = (heard == sound).all(axis=1) | (drops < STOPPED_DB / 2).any(axis=1)
        if 2 * running.sum() < len(running):
            drop = np.median(drops, axis=0).min()
            quiet = f"The signal is {drop:.0f} dB below the quietest healthy one"
            if not self.frontend.has_impacts(signal)[sound].any():
                return unknown(
                    f"{quiet}: the machine has stopped, a sensor has come off, or the unit is not "
                    "that of training."
                )
            notes.append(f"{quiet}, but its impacts show that the machine runs.")
            heard[:], running[:] = sound, True
        used = heard[running].any(axis=0)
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
        if not in_regime and score > 1:
            return unknown("It is unlike the healthy data, but its regime alone may explain that.")

        limit = baseline.release / baseline.threshold if past.get("alarm") and in_regime else 1
        past["alarm"] = alarm = score > limit
        if alarm and score <= 1:
            notes.append("It is just under the threshold, but has not recovered since the alarm.")
        elif alarm and (asset := cells.get("asset")) and self._is_new(asset):
            notes.append(f"Training never saw {asset}, which may just differ from the others.")
        elif not alarm and (over := int((scores > 1).sum())):
            notes.append(f"{over} of its {len(scores)} windows are anomalous: see --windows.")
        telling = running & (scores >= score)
        change_db = levels[telling][..., BANDS].mean(axis=0) - np.array(baseline.centre_db)
        change_db[~heard[telling].all(axis=0)] = np.nan
        if alarm and np.nanstd(change_db) < abs(shift := np.nanmean(change_db)) / 6:
            notes.append(
                f"Every band has moved by about {shift:+.0f} dB, which a change of unit or gain "
                "would do too. That is outside the training data: check the sensor's settings."
            )
        healthy = float(_health(score / limit))
        by_window = _health(scores / limit)
        return NoveltyPrediction(
            signal.name,
            ANOMALOUS if alarm else HEALTHY,
            max(healthy, 1 - healthy),
            {HEALTHY: healthy, ANOMALOUS: 1 - healthy},
            notes,
            self.frontend.window_s,
            np.array([by_window, 1 - by_window], np.float32).T,
            anomaly_score=round(score, 4),
            health_score=round(100 * float(_health(score)), 1),
            changes=self._changes(signal, baseline, change_db) if alarm else [],
            change_db=change_db,
        )

    def _is_new(self, asset: str) -> bool:
        return not {cell_key(asset), ""} & set(map(cell_key, self.provenance.assets))

    def _candidates(self, cells: Cells, notes: list[str]) -> tuple[list[int], bool]:
        """The baselines that a recording may be held against, and whether its regime has any."""
        fitting = [index for index, each in enumerate(self.baselines) if each.covers(cells)]
        given = {column: cells.get(column) for column in self.baselines[0].regime}
        if not fitting:
            regime = listing(f"{column} {text}" for column, text in given.items() if text)
            notes.append(f"The model has no healthy data for {regime}. Train on some.")
        pool = fitting or range(len(self.baselines))
        for asset in (cell_key(cells.get("asset", "")), ""):
            if chosen := [i for i in pool if cell_key(self.baselines[i].asset) == asset]:
                break
        missing = [column for column, text in given.items() if not text]
        if missing and fitting and chosen[1:]:
            notes.append(f"With no {listing(missing)} given, the closest regime was taken.")
        return chosen, bool(fitting)

    def _changes(self, signal: Signal, baseline: Baseline, change_db: Decibels) -> list[Change]:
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
