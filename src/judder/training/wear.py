"""`judder train --target wear_um`: choosing a wear model, and calibrating its interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from judder.data import Dataset, Entry
from judder.data.corpus import Corpus, Item, Part
from judder.data.stages import Stages, find_stages, has_wear, labelled_stages, wear_um
from judder.data.store import Store, Stored
from judder.errors import DataError, UsageError, listing
from judder.model import Model
from judder.model.wear import COVERAGE, WearCard, checked_limit, steady_windows
from judder.progress import Update, bar
from judder.quality import Floats
from judder.training import survey
from judder.training.committee import Committee
from judder.training.cuts import Indices, Table, tabulate
from judder.training.learner import Options
from judder.training.package import noise_like, package, provenance
from judder.transforms import Frontend
from judder.transforms.bands import BandLevels
from judder.transforms.cuts import cut_levels
from judder.transforms.frontend import LEAST_WINDOW, MIN_WINDOW, Images
from judder.transforms.resampling import PASS_BAND

if TYPE_CHECKING:
    from judder.training.wear_net import Network

TARGET = "wear_um"
BASELINE = "no-sensor"
SIMPLE = ("committee", "ridge", BASELINE)
WEAR_MODELS = ("auto", *SIMPLE, "p2vit")

_WINDOWS = 24  # the fewest in a cut
_WINDOW_RANGE = (LEAST_WINDOW, 4096)
_BAND_EDGES = (0, PASS_BAND / 16, PASS_BAND / 4, PASS_BAND)
_NETWORK_FOLDS = 3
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
    columns: list[str]
    stages: Stages
    limit_um: float
    preset: str
    epochs: int | None
    _maps: dict[Item, Stored] = field(default_factory=dict)

    @classmethod
    def read(
        cls, dataset: Dataset, store: Store, preset: str, options: Options, progress: bool
    ) -> "WearLearner":
        stages, window, limit = options.stages, options.window, options.wear_limit_um
        if limit is not None:
            checked_limit(limit)
        if not has_wear(dataset):
            raise DataError("The data have no measured wear: a wear_um column, or flute_1, ...")
        named = [entry.asset for entry in dataset if entry.asset]
        if dataset.entries[0].asset and 1 < len(set(named)) == len(named) <= len(dataset) / 2:
            raise DataError("Each tool is named on one row only. Fill the asset column down.")
        columns, rule = survey.input_columns(dataset, options.inputs), options.wear_rule or "mean"
        own = labelled_stages(dataset, rule) if stages is None else None
        found = find_stages(dataset, own.limits_um if own else stages or "em", rule)
        rows = [_with_inputs(entry, columns) for entry in dataset]
        corpus = Corpus.gather(survey.labelled(rows, "cut"), store, progress=progress)
        if not own and stages is None:
            corpus.note("The stages were found by EM. To set their limits, pass --stages 200,450.")
        if not all(item.entry.asset for item in corpus.items):
            corpus.note("Cuts with no asset are judged alone. Name each cut's tool in that column.")
        fitting = 1 << int(math.log2(max(survey.usual_length(corpus) / _WINDOWS, 1)))
        scalograms = survey.scalograms(
            corpus, int(np.clip(fitting, *_WINDOW_RANGE)) if window is None else window
        )
        frontend = survey.band_levels(
            scalograms, scalograms.window // 2, _BAND_EDGES, low_pass=True
        )
        levels = {}
        with bar("Measuring", show=progress) as update:
            for item in corpus.items:
                levels[item] = cut_levels(frontend.measure(item.signal)[0])
                update(len(levels), len(corpus.items), "")
        found, limit = own or found, limit or found.limits_um[-1]
        return cls(
            corpus, frontend, scalograms, levels, columns, found, limit, preset, options.epochs
        )

    @property
    def window_s(self) -> float:
        return self.frontend.window_s

    def fit(
        self, parts: Sequence[Part], *, seed: int, update: Update, checkpoint: Path | None = None
    ) -> Model:
        table = tabulate(
            {p.item: self.levels[p.item] for p in parts}, self.columns, self.stages.rule
        )
        for name, reason in table.left_out.items():
            self.corpus.note(f"Left out {name}. {reason}")
        names = [name for name in SIMPLE if self.preset in ("auto", name) or name == BASELINE]
        simple = {name: Committee(table, name) for name in names}
        tried = {name: HeldOut(each.answers, each.answers_alone) for name, each in simple.items()}

        def error(name: str) -> float:
            return float(np.abs(tried[name].answers - table.wear_um).mean())

        notes: list[str] = []
        train = partial(self._network, table, seed=seed, update=update)
        if self.preset == "p2vit" or (self.preset == "auto" and self.frontend.window >= MIN_WINDOW):
            rival = tried[min(tried, key=error)] if self.preset == "auto" else None
            if held_out := _race(table, train, rival, notes):
                tried["p2vit"] = held_out
        chosen = self.preset
        if chosen == "auto":
            best = min(tried, key=error)
            chosen = best if error(best) < _CLEARLY * error("committee") else "committee"
        network = train(np.arange(len(table.items))) if chosen == "p2vit" else None
        card = WearCard(
            preset=chosen,
            labels=self.stages.names,
            frontend=self.frontend,
            pictures=self.scalograms if network else None,
            inputs=table.inputs,
            range=table.range,
            stages=self.stages,
            limit_um=self.limit_um,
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

    def _network(self, table: Table, cuts: Indices, *, seed: int, update: Update) -> "Network":
        if self.frontend.window < MIN_WINDOW:
            raise UsageError(
                f"These cuts give windows of {self.frontend.window} samples, too few for p2vit. "
                f"Pass --window {MIN_WINDOW}, or choose another model."
            )
        from judder.training.wear_net import Network

        return Network(table, self._maps_of, cuts, epochs=self.epochs, seed=seed, update=update)

    def _maps_of(self, item: Item) -> Images:
        """A cut's scalograms. They are made once, and wait on disk."""
        if item not in self._maps:
            by_window = self.frontend.measure(item.signal)[0]
            maps = self.scalograms.maps(steady_windows(self.frontend, item.signal, by_window))
            self._maps[item] = self.corpus.store.add([maps.reshape(1, -1)], 1)
        stored, frontend = self._maps[item], self.scalograms
        shape = (-1, len(frontend.channels), frontend.height, frontend.width)
        return stored.read(0, stored.length).reshape(shape)


def _with_inputs(entry: Entry, columns: Sequence[str]) -> Entry:
    """A measured cut that lacks an input fails. An unmeasured one only serves as history."""
    missing = [column for column in columns if not entry.cells.get(column)]
    if not missing or wear_um(entry, "mean") is None:
        return entry
    return replace(entry, error=f"{entry.name} has no {listing(missing)}. Fill in its row.")


def _race(
    table: Table, train: "partial[Network]", rival: HeldOut | None, notes: list[str]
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


def _margin(table: Table, answers: Floats) -> float:
    """Half the interval: the held-out errors' quantile, widened for how few tools gave them."""
    errors = np.abs(np.log((answers + table.offset_um) / (table.wear_um + table.offset_um)))
    level = min(COVERAGE * (1 + 1 / len(errors)), 1)
    return max(float(np.quantile(errors, level)) * math.sqrt(1 + 1 / len(set(table.groups))), 1e-3)
