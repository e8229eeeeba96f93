"""Deciding what to train: the front end, network and recipe for a corpus. It needs no PyTorch."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from judder.data.corpus import Corpus, Item, Part
from judder.data.splits import Split, validation
from judder.data.store import Stored
from judder.errors import listing
from judder.model import Model
from judder.model.card import Network
from judder.progress import Update
from judder.recording import same_rate
from judder.training.learner import Options
from judder.training.presets import BASELINES, Preset, Recipe
from judder.transforms import Frontend
from judder.transforms.frontend import MAX_WINDOW, MIN_WINDOW

_WINDOW_S = 0.17  # five turns of a shaft at 1,800 rpm
_TURNS = 4


@dataclass(frozen=True)
class Plan:
    """The `Learner` of a window classifier."""

    preset: str
    network: Network | None
    recipe: Recipe
    frontend: Frontend  # its levels are fitted later, on training data alone
    fitted_levels: bool
    corpus: Corpus
    parent: Model | None = None
    pretrained: bool = False
    new_head: bool = False  # even if the parent has the same classes
    validated: bool = True  # without it, there is no calibration and no stopping early
    signals: dict[Stored, Stored] = field(default_factory=dict)  # what `conditioned` has made

    @property
    def window_s(self) -> float:
        return self.frontend.window / self.frontend.sample_rate

    def conditioned(self, item: Item) -> Stored:
        """A recording's samples through `Frontend.condition`, which runs once for each."""
        if item.stored not in self.signals:
            blocks = self.frontend.condition(item.signal)
            self.signals[item.stored] = self.corpus.store.add(blocks, item.stored.channels)
        return self.signals[item.stored]

    def fit(
        self, parts: Sequence[Part], *, seed: int, update: Update, checkpoint: Path | None = None
    ) -> Model:
        from judder.training.fit import fit

        split = Split(list(parts), [])
        if self.validated:
            split = validation(parts, window_s=self.window_s, seed=seed)
        return fit(self, split, seed=seed, update=update, checkpoint=checkpoint)


def make_plan(corpus: Corpus, name: str, preset: Preset, options: Options) -> Plan:
    """Settle the front end and recipe. Recordings that they cannot take leave the corpus."""
    parent, recipe = options.parent, preset.recipe
    if epochs := options.epochs:
        recipe = replace(recipe, epochs=epochs, final_epochs=min(recipe.final_epochs, epochs))
    frontend = _choose_frontend(corpus, preset, parent, options.window)
    network = parent.window_card.network if parent else preset.network
    pretrained = options.pretrained and name in BASELINES
    return Plan(name, network, recipe, frontend, not preset.pictures, corpus, parent, pretrained)


def _choose_frontend(
    corpus: Corpus, preset: Preset, parent: Model | None, window: int | None
) -> Frontend:
    # A stray file that is too short to use must not set the rate for the rest.
    least = window or preset.window or MIN_WINDOW
    usable = [item for item in corpus.items if item.stored.length >= least] or corpus.items
    frontend = _frontend(corpus, usable, preset, window)
    long = [item for item in usable if _holds(item, frontend)]
    if long and not any(same_rate(item.sample_rate, frontend.sample_rate) for item in long):
        usable, frontend = long, _frontend(corpus, long, preset, window)
    if parent:
        inherited = parent.window_card.frontend
        fits = frontend.sample_rate >= inherited.lowest_rate and window in (None, inherited.window)
        if fits and _usual_duration_s(usable) * inherited.sample_rate >= inherited.window:
            same_kind = {"low_pass": frontend.low_pass or inherited.low_pass, "levels": None}
            named = {"channels": frontend.channels, "units": frontend.units}
            frontend = inherited.model_copy(update=same_kind | named)
        else:
            corpus.note(
                f"Fine-tuning at {frontend.sample_rate:g} Hz with windows of {frontend.window}; "
                f"the first model had {inherited.sample_rate:g} Hz and {inherited.window}."
            )
    slowest = [i.entry.name for i in usable if same_rate(i.sample_rate, frontend.sample_rate)]
    if slowest and 5 * len(slowest) <= len(usable):
        corpus.note(f"The model's rate is {frontend.sample_rate:g} Hz, for {listing(slowest, 3)}.")
    corpus.keep_usable(frontend)
    return frontend


def _holds(item: Item, frontend: Frontend) -> bool:
    return item.duration_s * frontend.sample_rate + 0.5 >= frontend.window


def _frontend(
    corpus: Corpus, items: Sequence[Item], preset: Preset, window: int | None
) -> Frontend:
    """At the lowest rate in the data, so that every recording fills the whole band."""
    rates = [item.sample_rate for item in items]
    rate = Counter(each for each in rates if same_rate(each, min(rates))).most_common(1)[0][0]
    window = window or preset.window or _window(items, rate)
    units = [
        Counter(filter(None, each)).most_common(1) or [(None, 0)]
        for each in zip(*(item.signal.units for item in items), strict=True)
    ]
    return Frontend(
        sample_rate=rate,
        low_pass=not preset.window or not same_rate(rate, max(rates)),
        window=window,
        channels=corpus.channels,
        units=tuple(commonest[0][0] for commonest in units),
        transform=preset.transform(window),
        height=preset.image[0],
        width=preset.image[1],
    )


def _window(items: Sequence[Item], rate: float) -> int:
    """A power of two that holds several turns of the shaft, if the recordings are that long."""
    speeds = [rpm for item in items if (rpm := item.entry.number("rpm"))]
    wanted_s = max(_WINDOW_S, _TURNS * 60 / float(np.median(speeds)) if speeds else 0)
    exponent = min(
        round(math.log2(wanted_s * rate)), int(math.log2(_usual_duration_s(items) * rate + 0.5))
    )
    return int(np.clip(2.0**exponent, MIN_WINDOW, MAX_WINDOW))


def _usual_duration_s(items: Sequence[Item]) -> float:
    """A length that most recordings of every class reach."""
    durations = defaultdict(list)
    for item in items:
        durations[item.label].append(item.duration_s)
    return min(float(np.quantile(each, 0.25, method="higher")) for each in durations.values())
