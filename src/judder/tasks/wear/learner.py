"""`judder train --target wear_um`: choosing a wear model, and calibrating its interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from judder.data.corpus import Corpus, Item, Part
from judder.data.stages import Stages
from judder.data.store import Stored
from judder.errors import UsageError, installed
from judder.model import Model
from judder.progress import Update, bar
from judder.quality import Floats
from judder.tasks.classify.presets import PRESETS
from judder.tasks.wear.card import COVERAGE, WearCard, steady_windows
from judder.tasks.wear.committee import Committee
from judder.tasks.wear.levels import cut_levels
from judder.tasks.wear.settings import WearSettings
from judder.tasks.wear.table import CutTable, Indices, tabulate
from judder.training.intake import band_intake, band_levels, usual_length
from judder.training.package import noise_like, package, provenance
from judder.transforms import Frontend
from judder.transforms.bands import BandLevels
from judder.transforms.frontend import LEAST_WINDOW, MIN_WINDOW, Images
from judder.transforms.resampling import PASS_BAND

if TYPE_CHECKING:
    from judder.tasks.wear.network import WearNetwork

BASELINE = "no-sensor"

_WINDOWS = 24  # the fewest in a cut, so that its entry and exit take only a few
_WINDOW_RANGE = (LEAST_WINDOW, 4096)  # longer ones add nothing to three broad bands
_BAND_EDGES = (0, PASS_BAND / 16, PASS_BAND / 4, PASS_BAND)  # few, since tools are few
_NETWORK_FOLDS = 3  # few, since each trains a network
_CLEARLY = 0.9  # of the committee's error. On a dozen tools, a smaller gain is mostly luck


@dataclass(frozen=True)
class HeldOut:
    """A candidate's answers for held-out tools, with and without their earlier cuts."""

    answers: Floats
    answers_alone: Floats


@dataclass
class WearLearner:
    corpus: Corpus
    frontend: BandLevels
    scalograms: Frontend
    levels: dict[Item, Floats]
    stages: Stages
    settings: WearSettings  # with its inputs and healthy stages as the data spell them
    preset: str = "auto"
    _maps: dict[Item, Stored] = field(default_factory=dict)

    @classmethod
    def measuring(
        cls, corpus: Corpus, stages: Stages, settings: WearSettings, *, progress: bool
    ) -> "WearLearner":
        """Each cut is measured once, however often it is fitted."""
        fitting = 1 << int(math.log2(max(usual_length(corpus) / _WINDOWS, 1)))
        window = (
            int(np.clip(fitting, *_WINDOW_RANGE)) if settings.window is None else settings.window
        )
        intake, levels = band_intake(corpus, window), {}
        frontend = band_levels(intake, intake.window // 2, _BAND_EDGES, low_pass=True)
        with bar("Measuring", show=progress) as update:
            for item in corpus.items:
                levels[item] = cut_levels(frontend.measure(item.signal))
                update(len(levels), len(corpus.items), "")
        return cls(corpus, frontend, PRESETS["p2vit"].frontend(intake), levels, stages, settings)

    @property
    def window_s(self) -> float:
        return self.frontend.window_s

    def fit(
        self, parts: Sequence[Part], *, seed: int, update: Update, checkpoint: Path | None = None
    ) -> Model:
        table = tabulate(
            {p.item: self.levels[p.item] for p in parts}, self.settings.inputs, self.stages.rule
        )
        for name in table.left_out:
            self.corpus.note(f"Left out {name}: an air cut, a bad sensor or a corrupt file.")
        names = [
            name
            for name in WearSettings.presets
            if self.preset in ("auto", name) or name == BASELINE
        ]
        simple = {name: Committee(table, name) for name in names}
        tried = {name: HeldOut(each.answers, each.answers_alone) for name, each in simple.items()}

        def error(name: str) -> float:
            return float(np.abs(tried[name].answers - table.wear_um).mean())

        notes: list[str] = []
        train = partial(self._network, table, seed=seed, update=update)
        able = self.frontend.window >= MIN_WINDOW and installed("train")
        if self.preset == "p2vit" or (self.preset == "auto" and able):
            rival = tried[min(tried, key=error)] if self.preset == "auto" else None
            if held_out := _race(table, train, rival, notes):
                tried["p2vit"] = held_out
        elif self.preset == "auto" and not installed("train"):
            notes.append("auto did not try p2vit, which needs the train extra.")
        chosen = self.preset
        if chosen == "auto":
            best = min(tried, key=error)
            chosen = best if error(best) < _CLEARLY * error("committee") else "committee"
        network = train(np.arange(len(table.items))) if chosen == "p2vit" else None
        card = WearCard(
            preset=chosen,
            labels=self.stages.names,
            healthy=self.settings.healthy or (),
            frontend=self.frontend,
            pictures=self.scalograms if network else None,
            inputs=table.inputs,
            range=table.range,
            stages=self.stages,
            limit_um=self.settings.wear_limit_um or self.stages.limits_um[-1],
            life=table.life,
            cut_s=float(np.median([item.duration_s for item in table.items])),
            new_um=table.new_um,
            most_um=table.wear_um.max(),
            offset_um=table.offset_um,
            margin=_margin(table, tried[chosen].answers),
            margin_alone=_margin(table, tried[chosen].answers_alone),
            no_sensor=simple[BASELINE].last_line(),
            held_out=table.held_out,
            errors_um={name: round(error(name), 1) for name in sorted(tried, key=error)},
            provenance=provenance(parts, seed),
            notes=[*self.corpus.notes, *notes],
            skipped=self.corpus.failures,
        )
        check = noise_like(table.items[0].stored.read(0, self.frontend.window)[None])
        model = package(card, (network or simple[chosen]).graph(), check)
        if network:
            from judder.training.export import verify

            verify(model, network.net, network.values(0, alone=False))
        return model

    def _network(
        self, table: CutTable, cuts: Indices, *, seed: int, update: Update
    ) -> "WearNetwork":
        if self.frontend.window < MIN_WINDOW:
            raise UsageError(
                f"These cuts give windows of {self.frontend.window} samples, too few for p2vit. "
                f"Pass --window {MIN_WINDOW}, or choose another model."
            )
        from judder.tasks.wear.network import WearNetwork

        return WearNetwork(
            table, self._maps_of, cuts, epochs=self.settings.epochs, seed=seed, update=update
        )

    def _maps_of(self, item: Item) -> Images:
        """A cut's scalograms. They are made once, and wait on disk."""
        if item not in self._maps:
            by_window = self.frontend.measure(item.signal)
            maps = self.scalograms.maps(steady_windows(self.frontend, item.signal, by_window))
            self._maps[item] = self.corpus.store.add([maps.reshape(1, -1)], 1)
        stored, frontend = self._maps[item], self.scalograms
        shape = (-1, len(frontend.channels), frontend.height, frontend.width)
        return stored.read(0, stored.length).reshape(shape)


def _race(
    table: CutTable, train: "partial[WearNetwork]", rival: HeldOut | None, notes: list[str]
) -> HeldOut | None:
    """Cross-validate the network. It is slow, so it drops out once it trails its rival."""
    folds = np.unique(table.groups, return_inverse=True)[1] % _NETWORK_FOLDS
    found = HeldOut(*np.zeros((2, len(folds))))
    for fold in range(folds.max() + 1):
        cuts, network = np.flatnonzero(folds == fold), train(np.flatnonzero(folds != fold))
        found.answers[cuts] = network.answers(cuts, alone=False)
        found.answers_alone[cuts] = network.answers(cuts, alone=True)
        if rival and fold < folds.max():
            own, other = (
                np.abs(each.answers - table.wear_um)[folds <= fold].mean()
                for each in (found, rival)
            )
            if own > other:
                notes.append(
                    f"p2vit dropped out after {fold + 1} of {folds.max() + 1} folds, with an error "
                    f"of {own:.0f} µm against {other:.0f} µm."
                )
                return None
    return found


def _margin(table: CutTable, answers: Floats) -> float:
    """Half the interval: the held-out errors' quantile, widened for how few tools gave them."""
    errors = np.abs(np.log((answers + table.offset_um) / (table.wear_um + table.offset_um)))
    level = min(COVERAGE * (1 + 1 / len(errors)), 1)
    return max(float(np.quantile(errors, level)) * math.sqrt(1 + 1 / len(set(table.groups))), 1e-3)
