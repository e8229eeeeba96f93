"""`judder train --model novelty`: a baseline for each regime, from healthy recordings alone."""

import math
from bisect import bisect_right
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from judder.data import Entry
from judder.data.corpus import Corpus, Part
from judder.data.series import in_order
from judder.errors import DataError, listing
from judder.model import Model
from judder.progress import Update
from judder.tasks.novelty.baseline import Gaussian, threshold
from judder.tasks.novelty.card import SAME_REGIME, STOPPED_DB, HealthyBaseline, NoveltyCard
from judder.training.intake import band_intake, band_levels, usual_length
from judder.training.package import graph_of, noise_like, package, provenance
from judder.transforms.bands import AC_RMS, BANDS, BandLevels, Decibels
from judder.transforms.frontend import LEAST_WINDOW
from judder.transforms.resampling import STOP_BAND

MAX_BASELINES = 1000

_BANDS = 32  # narrow enough to place a change, and wide enough to bear a drift of speed
_WINDOW_S, _REVOLUTIONS = 0.25, 8  # at least, so that a window's levels are steady
_LEAST_WINDOWS = 4  # for any baseline
OWN_RECORDINGS = 5  # that give an asset a baseline of its own
_LEAST_DUTY, _AWAKE_DB = 0.05, 20.0  # a machine that seldom runs: how often, and how much louder
_GRAPH = """
novelty (float[N, C, B] bands) => (float[N, K, C] distances) {
    axis = Constant <value_ints = [1]> ()
    each = Unsqueeze (bands, axis)
    offsets = Sub (each, centres)
    by_baseline = Transpose <perm = [1, 2, 0, 3]> (offsets)
    whitened = MatMul (by_baseline, whitening)
    last = Constant <value_ints = [3]> ()
    lengths = ReduceL2 <keepdims = 0> (whitened, last)
    distances = Transpose <perm = [2, 0, 1]> (lengths)
}
"""


def choose_bands(corpus: Corpus, rate: float, window: int | None) -> BandLevels:
    """``rate`` is the most that other recordings, which it will be asked about, have."""
    intake = band_intake(corpus, _window(corpus, rate) if window is None else window)
    if rate < intake.lowest_rate:
        corpus.note(f"The model's rate is {rate:g} Hz, so that it can judge the other rows.")
        intake = intake.model_copy(update={"sample_rate": rate})
        corpus.keep_usable(intake)
    # Bands widen with frequency, and end where a resampled signal would start to fall off.
    shares = STOP_BAND * np.linspace(0, 1, _BANDS + 2)[1:] ** 2
    return band_levels(intake, 1 << int(math.log2(intake.window / 4)), shares, low_pass=False)


@dataclass
class NoveltyLearner:
    corpus: Corpus
    frontend: BandLevels
    columns: list[str]  # whose values make a regime
    false_alarm: float
    preset: str = "novelty"
    _levels: dict[Part, Decibels] = field(default_factory=dict)

    @property
    def window_s(self) -> float:
        return self.frontend.window_s

    def levels(self, part: Part) -> Decibels:
        if part not in self._levels:
            self._levels[part] = self.frontend.measure(part.signal())
        return self._levels[part]

    def regimes(self, parts: Sequence[Part]) -> list[dict[str, list[Part]]]:
        """For each regime, each asset's parts in order."""
        entries = [part.item.entry for part in parts]
        keys = [_regime_key(entries, column) for column in self.columns]
        found: dict[Hashable, dict[str, list[Part]]] = {}
        for index in in_order(entries):
            by_asset = found.setdefault(tuple(key(entries[index]) for key in keys), {})
            by_asset.setdefault(entries[index].asset, []).append(parts[index])
        return list(found.values())

    def fit(
        self, parts: Sequence[Part], *, seed: int, update: Update, checkpoint: Path | None = None
    ) -> Model:
        """A baseline for each regime; with several assets, also one for each that has the data."""
        firsts = {
            (part.item.origin, part.start, *part.item.entry.metadata.channel): part
            for part in parts
        }
        parts = list(firsts.values())  # a copy would vouch for its twin when that is held out
        for done, part in enumerate(parts, 1):
            self.levels(part)
            update(done, len(parts), "")
        groups: list[tuple[str, dict[Part, Decibels]]] = []
        for by_asset in self.regimes(parts):
            own = {asset: self._running(each) for asset, each in by_asset.items()}
            together = {part: levels for each in own.values() for part, levels in each.items()}
            if sum(map(len, together.values())) >= _LEAST_WINDOWS:
                groups.append(("", together))
                if len(own) > 1:
                    groups += [(a, e) for a, e in own.items() if a and len(e) >= OWN_RECORDINGS]
            elif together:
                names = listing((part.item.entry.name for part in together), 3)
                self.corpus.note(f"There is too little to learn the regime of {names} from.")
        if not groups:
            raise DataError(
                f"A baseline needs at least {_LEAST_WINDOWS} windows of {self.window_s:.3g} s from "
                "a running machine in one regime. Record for longer, or more often."
            )
        if len(groups) > MAX_BASELINES:
            raise DataError(
                f"The assets and regimes make {len(groups)} baselines; the limit is "
                f"{MAX_BASELINES}. Name fewer --inputs, or divide the assets with --where."
            )
        baselines, gaussians = zip(*(self._baseline(*group) for group in groups), strict=True)
        card = NoveltyCard(
            preset=self.preset,
            frontend=self.frontend,
            false_alarm=self.false_alarm,
            baselines=list(baselines),
            provenance=provenance(parts, seed),
            notes=self.corpus.notes,
            skipped=self.corpus.failures,
        )
        constants = {
            "centres": [each.centre for each in gaussians],
            "whitening": [each.whitening for each in gaussians],
        }
        check = noise_like(parts[0].item.stored.read(0, self.frontend.window)[None])
        return package(card, graph_of(_GRAPH, constants), check)

    def _running(self, parts: Sequence[Part]) -> dict[Part, Decibels]:
        """The windows of one asset and regime in which the machine ran and every sensor worked."""
        parts = [part for part in parts if part.item.entry.metadata.rpm != 0]
        if not parts:
            return {}
        ac_levels = np.concatenate([self.levels(part)[..., AC_RMS] for part in parts])
        least = _running_level(ac_levels) - STOPPED_DB
        kept = {p: self.levels(p)[(self.levels(p)[..., AC_RMS] > least).all(axis=1)] for p in parts}
        if stopped := [p.item.entry.name for p in parts if len(kept[p]) < len(self.levels(p))]:
            self.corpus.note(
                f"Left out the time in {listing(stopped, 3)} when the machine was stopped or a "
                "sensor was silent."
            )
        return {part: levels for part, levels in kept.items() if len(levels)}

    def _baseline(
        self, asset: str, running: dict[Part, Decibels]
    ) -> tuple[HealthyBaseline, Gaussian]:
        entries = [part.item.entry for part in running]
        levels = np.concatenate(list(running.values()))
        gaussian = Gaussian.fit(levels[..., BANDS])
        recordings = [each[..., BANDS] for each in running.values()]
        found = threshold(recordings, [entry.asset for entry in entries], self.false_alarm)
        regime: dict[str, str | tuple[float, float]] = {}
        for column in self.columns:
            cells = [entry.metadata[column] for entry in entries]
            numbers = [cell.number for cell in cells if cell.number is not None]
            regime[column] = (min(numbers), max(numbers)) if numbers else cells[0].text
        baseline = HealthyBaseline(
            asset=asset,
            regime=regime,
            centre_db=gaussian.centre.round(2).tolist(),
            spread_db=gaussian.spread.round(2).tolist(),
            quietest_db=levels[..., AC_RMS].min(axis=0).tolist(),
            threshold=found.distance,
            release=found.release,
            recordings=len({part.item for part in running}),
            seconds=len(levels) * self.window_s,
            held_out=found.held_out,
            held_out_kind=found.kind,
            over=found.over,
        )
        return baseline, gaussian


def _running_level(ac_levels: Decibels) -> Decibels:
    """Each channel's level while the machine runs, though it may stand still most of the time."""
    usual: Decibels = np.quantile(ac_levels, 0.75, axis=0)
    count = min(max(int(_LEAST_DUTY * len(ac_levels)), _LEAST_WINDOWS), len(ac_levels))
    loud: Decibels = np.sort(ac_levels, axis=0)[-count]
    live = np.ptp(ac_levels, axis=0) > 0
    return loud if (loud > usual + _AWAKE_DB)[live].all() else usual


def _window(corpus: Corpus, rate: float) -> int:
    """Several revolutions, or less if the recordings are shorter or would give too few."""
    speeds = [rpm for item in corpus.items if (rpm := item.entry.metadata.rpm)]
    wanted_s = max(_WINDOW_S, _REVOLUTIONS * 60 / min(speeds, default=math.inf))
    wanted = max(wanted_s * min(rate, *(item.sample_rate for item in corpus.items)), 1024)
    length = usual_length(corpus, rate)
    window = min(1 << math.ceil(math.log2(wanted)), length, 1 << 18)
    while window >= 512 and len(corpus.items) * (length // window) < 3 * _LEAST_WINDOWS:
        window //= 2
    return max(window, LEAST_WINDOW)


def _regime_key(entries: Sequence[Entry], column: str) -> Callable[[Entry], Hashable]:
    """What is the same for rows of one regime: a text, or a range of numbers 5% wide."""
    starts: list[float] = []
    numbers = {entry.metadata[column].number for entry in entries}
    for number in sorted(each for each in numbers if each is not None):
        if not starts or number - starts[-1] > SAME_REGIME * abs(number):
            starts.append(number)

    def key(entry: Entry) -> Hashable:
        cell = entry.metadata[column]
        return cell if cell.number is None else bisect_right(starts, cell.number)

    return key
