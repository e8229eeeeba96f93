"""What a study is made of: cases of data, a budget, and trials of a model on a case."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from judder.data import Dataset, Entry
from judder.data.corpus import Corpus
from judder.data.store import Store
from judder.tasks.classify.card import Architecture
from judder.tasks.classify.presets import BASELINES, PRESETS, Preset, Recipe

# In a few hundred steps, these hardly learn at a rate that the other baselines can bear.
_NORMALISED = BASELINES.keys() - {"alexnet", "squeezenet", "vgg", "vit-b16"}


@dataclass(frozen=True)
class Budget:
    """What every model of a study is given. ``steps`` of None is one pass in each epoch."""

    image: int
    epochs: int
    steps: int | None
    batch: int
    network: Mapping[str, Any]  # the size of the paper's own network and its ablations
    learning_rate: float  # of those
    baseline_rate: float
    seeds: int
    baseline_seeds: int
    scored: int | None  # the most windows that a score rests on
    warmup_steps: int = 0
    normalised_rate: float | None = None  # for baselines that normalise batches, if it differs

    def describe(self) -> str:
        steps = f"{self.steps} steps" if self.steps else "one pass"
        scored = f" A score rests on at most {self.scored} windows." if self.scored else ""
        rate = self.normalised_rate
        higher = f", or {rate:g} with batch normalisation" if rate else ""
        return (
            f"Every model sees images of {self.image} px, for {self.epochs} epochs of {steps} in "
            f"batches of {self.batch}, and keeps the epoch with the lowest validation loss. The "
            f"paper's network and its ablations have {self.seeds} seed(s) and a learning rate of "
            f"{self.learning_rate:g}; the baselines have {self.baseline_seeds} and "
            f"{self.baseline_rate:g}{higher}. The SVM and the forest have no epoch to choose, so "
            f"they learn from the validation windows too.{scored}"
        )


@dataclass(frozen=True)
class Case:
    """Data to train and score on. Rows whose ``role`` is ``other`` are only scored."""

    name: str
    entries: Sequence[Entry] = field(compare=False, repr=False)
    shares: tuple[float, float]  # of the windows: for validation, and for the paper's test
    points: int | None = None  # the most samples to take from an asset
    snr_db: float | None = None
    by_channel: bool = False  # each channel of a window is an image of its own
    digest: str = ""  # of the recordings, once they have been read

    def read(self) -> Corpus:
        with quietly():
            corpus = Corpus.gather(
                [e for e in Dataset(self.entries) if e.label], Store(), classes=True
            )
        if self.snr_db is not None:
            corpus.add_noise(self.snr_db, min(item.sample_rate for item in corpus.items), 0)
        if self.by_channel:
            corpus.separate_channels()
        return corpus


@dataclass(frozen=True)
class Variant:
    """A model of a study: a preset's network, with these options, on the paper's front end."""

    name: str
    title: str
    preset: str
    options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def own(self) -> bool:
        """Whether it is the paper's network or an ablation, rather than a baseline."""
        return self.preset.endswith("-paper")

    @property
    def large(self) -> bool:
        return self.preset in BASELINES


def baselines(**titles: str) -> list[Variant]:
    names = [name.replace("_", "-") for name in titles]
    return [Variant(name, title, name) for name, title in zip(names, titles.values(), strict=True)]


@dataclass(frozen=True)
class Trial:
    """One job: train once, then score under each split that applies."""

    study: str
    variant: Variant
    case: Case
    budget: Budget
    window: int
    seed: int
    source: tuple[Case, int] | None = None  # what to pre-train on, and its window
    n_fft: int | None = None  # in place of the paper's
    fold: int | None = None  # hold out this fold's assets, in place of the paper's split
    pretrained: bool = False
    pictures: bool = True  # False takes the front end that Judder recommends, not the paper's

    def preset(self) -> Preset:
        paper = PRESETS[f"{self.study}-paper" if self.pictures else self.study]
        base = PRESETS[self.variant.preset]
        budget, own = self.budget, self.variant.own
        rate = budget.learning_rate if own else budget.baseline_rate
        if budget.normalised_rate and self.variant.preset in _NORMALISED:
            rate = budget.normalised_rate
        recipe = Recipe(
            learning_rate=rate,
            batch=budget.batch,
            epochs=budget.epochs,
            steps=(budget.steps, budget.steps) if budget.steps else None,
            warmup_steps=budget.warmup_steps,
        )
        if base.network is None:  # the forest keeps its features
            return replace(base, recipe=recipe, window=self.window)
        options = {**base.network.options, **(budget.network if own else {})}
        transform = paper.transform(self.window)
        if self.n_fft:
            transform = transform.model_copy(
                update={"n_fft": self.n_fft, "bins": self.n_fft // 2 + 1}
            )
        return replace(
            paper,
            network=Architecture(
                kind=base.network.kind, options={**options, **self.variant.options}
            ),
            recipe=recipe,
            transform=lambda _: transform,
            image=(budget.image, budget.image),
            window=self.window,
        )


@contextmanager
def quietly() -> Iterator[None]:
    """Hundreds of jobs read the same data, so their notes are given once, in the report."""
    logger = logging.getLogger(Corpus.__module__)
    before, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = before
