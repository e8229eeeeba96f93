"""`judder train --model novelty`: a baseline for each regime, from healthy recordings alone."""

import math
import re
from bisect import bisect_right
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median_high

import numpy as np

from judder.data import Dataset, Entry
from judder.data.corpus import Corpus, Part
from judder.data.dataset import cell_key
from judder.data.series import in_order
from judder.data.store import Store
from judder.errors import DataError, UsageError, listing
from judder.io.strings import is_number, to_number
from judder.model import Model
from judder.model.novelty import HEALTHY, SAME_REGIME, STOPPED_DB, Baseline, NoveltyCard
from judder.progress import Update
from judder.training import survey
from judder.training.baseline import Gaussian, threshold
from judder.training.learner import Options
from judder.training.package import noise_like, package, provenance
from judder.transforms.bands import BANDS, SWING, BandLevels, Decibels
from judder.transforms.frontend import LEAST_WINDOW
from judder.transforms.resampling import STOP_BAND

NOVELTY = "novelty"
FALSE_ALARM = 0.01
MAX_BASELINES = 1000

_HEALTHY_LABELS = {"healthy", "normal", "good", "ok", "baseline"}
_REGIME_COLUMN = re.compile(r"(^|_)(load|speed|torque|regime)")
_BANDS = 32
_WINDOW_S, _TURNS = 0.25, 8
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


def is_healthy(label: str) -> bool:
    return cell_key(label) in _HEALTHY_LABELS


def healthy_rows(dataset: Dataset) -> tuple[list[Entry], str | None]:
    """The rows to learn from, and a note if that was a choice."""
    labels = dataset.labels
    if healthy := [label for label in labels if is_healthy(label)]:
        rows = [entry for entry in dataset if entry.label in healthy]
        others = len(dataset) - len(rows)
        note = f"Learning from the {len(rows)} recording(s) labelled {listing(healthy)}"
        return rows, f"{note}, and not from the other {others}." if others else None
    if len({entry.label for entry in dataset}) > 1:
        raise DataError(
            f"None of the labels ({listing(labels)}) says healthy. Rename the healthy one, or "
            "choose its rows with --where label=NAME."
        )
    return dataset.entries, f"Taking {labels[0]} to mean healthy." if labels else None


@dataclass
class NoveltyLearner:
    corpus: Corpus
    frontend: BandLevels
    columns: list[str]  # whose values make a regime
    false_alarm: float
    preset: str = NOVELTY
    _levels: dict[Part, Decibels] = field(default_factory=dict)

    @classmethod
    def read(
        cls, dataset: Dataset, store: Store, options: Options, progress: bool
    ) -> "NoveltyLearner":
        false_alarm, window = options.false_alarm, options.window
        if false_alarm is not None and not 1e-6 <= false_alarm <= 0.25:
            raise UsageError(
                f"false_alarm is a share from 0.000001 to 0.25, such as 0.01; not {false_alarm:g}."
            )
        columns = survey.input_columns(dataset, options.inputs)
        rows, note = healthy_rows(dataset)
        if "rpm" not in columns and any(entry.cells.get("rpm") for entry in rows):
            columns.insert(0, "rpm")
        corpus = Corpus.gather(survey.labelled(rows, HEALTHY), store, progress=progress)
        if note:
            corpus.note(note)
        for column in set(filter(_REGIME_COLUMN.search, dataset.columns)).difference(columns):
            if len({entry.cells.get(column) for entry in rows}) > 1:
                corpus.note(f"For a baseline at each {column}, pass --inputs {column}.")
        rate = _usual_rate(dataset, rows)
        intake = survey.scalograms(corpus, _window(corpus, rate) if window is None else window)
        if rate < intake.lowest_rate:
            corpus.note(f"The model's rate is {rate:g} Hz, so that it can judge the other rows.")
            intake = intake.model_copy(update={"sample_rate": rate})
            corpus.keep_usable(intake)
        # Bands widen with frequency, and end where a resampled signal would start to fall off.
        shares = STOP_BAND * np.linspace(0, 1, _BANDS + 2)[1:] ** 2
        n_fft = 1 << int(math.log2(intake.window / 4))
        frontend = survey.band_levels(intake, n_fft, shares, low_pass=False)
        return cls(corpus, frontend, columns, false_alarm or FALSE_ALARM)

    @property
    def window_s(self) -> float:
        return self.frontend.window_s

    def levels(self, part: Part) -> Decibels:
        if part not in self._levels:
            self._levels[part] = self.frontend.measure(part.signal())[0]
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
        firsts = {(part.item.origin, part.start, *part.item.entry.channels): part for part in parts}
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
        return package(card, survey.graph(_GRAPH, constants), check)

    def _running(self, parts: Sequence[Part]) -> dict[Part, Decibels]:
        """The windows of one asset and regime in which the machine ran and every sensor worked."""
        parts = [part for part in parts if part.item.entry.number("rpm") != 0]
        if not parts:
            return {}
        swings = np.concatenate([self.levels(part)[..., SWING] for part in parts])
        least = _running_level(swings) - STOPPED_DB
        kept = {p: self.levels(p)[(self.levels(p)[..., SWING] > least).all(axis=1)] for p in parts}
        if stopped := [p.item.entry.name for p in parts if len(kept[p]) < len(self.levels(p))]:
            self.corpus.note(
                f"Left out the time in {listing(stopped, 3)} when the machine was stopped or a "
                "sensor was silent."
            )
        return {part: levels for part, levels in kept.items() if len(levels)}

    def _baseline(self, asset: str, running: dict[Part, Decibels]) -> tuple[Baseline, Gaussian]:
        entries = [part.item.entry for part in running]
        levels = np.concatenate(list(running.values()))
        gaussian = Gaussian.fit(levels[..., BANDS])
        recordings = [each[..., BANDS] for each in running.values()]
        found = threshold(recordings, [entry.asset for entry in entries], self.false_alarm)
        regime: dict[str, str | tuple[float, float]] = {}
        for column in self.columns:
            texts = [entry.cells.get(column, "") for entry in entries]
            numbers = [to_number(text) for text in texts if is_number(text)]
            regime[column] = (min(numbers), max(numbers)) if numbers else texts[0]
        baseline = Baseline(
            asset=asset,
            regime=regime,
            centre_db=gaussian.centre.round(2).tolist(),
            spread_db=gaussian.spread.round(2).tolist(),
            quietest_db=levels[..., SWING].min(axis=0).tolist(),
            threshold=found.distance,
            release=found.release,
            recordings=len({part.item for part in running}),
            seconds=len(levels) * self.window_s,
            held_out=found.held_out,
            held_out_kind=found.kind,
            over=found.over,
        )
        return baseline, gaussian


def _running_level(swings: Decibels) -> Decibels:
    """Each channel's level while the machine runs, though it may stand still most of the time."""
    usual: Decibels = np.quantile(swings, 0.75, axis=0)
    count = min(max(int(_LEAST_DUTY * len(swings)), _LEAST_WINDOWS), len(swings))
    loud: Decibels = np.sort(swings, axis=0)[-count]
    live = np.ptp(swings, axis=0) > 0
    return loud if (loud > usual + _AWAKE_DB)[live].all() else usual


def _usual_rate(dataset: Dataset, healthy: Sequence[Entry]) -> float:
    """Of the rows that are not learned from, going by a few of them."""
    learned, rates = set(map(id, healthy)), []
    others = [entry for entry in dataset if id(entry) not in learned]
    for entry in others[:: len(others) // 9 + 1]:
        with suppress(DataError):
            rates.append(entry.open().require_rate())
    return median_high(rates or [math.inf])


def _window(corpus: Corpus, rate: float) -> int:
    """Several turns of the shaft, or less if the recordings are shorter or would give too few."""
    speeds = [rpm for item in corpus.items if (rpm := item.entry.number("rpm"))]
    wanted_s = max(_WINDOW_S, _TURNS * 60 / min(speeds, default=math.inf))
    wanted = max(wanted_s * min(rate, *(item.sample_rate for item in corpus.items)), 1024)
    length = survey.usual_length(corpus, rate)
    window = min(1 << math.ceil(math.log2(wanted)), length, 1 << 18)
    while window >= 512 and len(corpus.items) * (length // window) < 3 * _LEAST_WINDOWS:
        window //= 2
    return max(window, LEAST_WINDOW)


def _regime_key(entries: Sequence[Entry], column: str) -> Callable[[Entry], Hashable]:
    """What is the same for rows of one regime: a text, or a range of numbers 5% wide."""
    texts = {entry.cells.get(column, "") for entry in entries}
    starts: list[float] = []
    for number in sorted(map(to_number, filter(is_number, texts))):
        if not starts or number - starts[-1] > SAME_REGIME * abs(number):
            starts.append(number)

    def key(entry: Entry) -> Hashable:
        text = entry.cells.get(column, "")
        return bisect_right(starts, to_number(text)) if is_number(text) else cell_key(text)

    return key
