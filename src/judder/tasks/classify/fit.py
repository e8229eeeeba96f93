"""From a plan and some recordings to a finished model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from judder.data.corpus import Part
from judder.data.splits import Split, explain, validation
from judder.model import Model
from judder.model.graph import Graph
from judder.progress import Update
from judder.tasks.classify.card import Validation, WindowCard
from judder.tasks.classify.checkpoint import Checkpoint, TrainingState
from judder.tasks.classify.classical import fit_forest, fit_svm
from judder.tasks.classify.confidence import Calibrator, Classifier, distribution
from judder.tasks.classify.plan import Plan
from judder.tasks.classify.sampler import Sampler
from judder.training.package import noise_like, package, provenance
from judder.transforms import Frontend, Levels

_LEVEL_BATCHES = 16  # of 16 windows, which fix a scale to well within a decibel
_EXPORT_WINDOWS = 12  # on which ONNX Runtime must agree with torch


@dataclass(frozen=True)
class WindowLearner:
    plan: Plan
    validated: bool = True  # without it, there is no calibration and no stopping early

    @property
    def preset(self) -> str:
        return self.plan.preset

    @property
    def window_s(self) -> float:
        return self.plan.frontend.window_s

    def fit(
        self, parts: Sequence[Part], *, seed: int, update: Update, checkpoint: Path | None = None
    ) -> Model:
        split = Split(list(parts), [])
        if self.validated:
            split = validation(parts, window_s=self.window_s, seed=seed)
        return fit(self.plan, split, seed=seed, update=update, checkpoint=checkpoint)


def fit(
    plan: Plan, split: Split, *, seed: int, update: Update, checkpoint: Path | None = None
) -> Model:
    """Train on a split, whose test side is for validation. Nothing else is looked at."""
    parts = split.train + split.test
    labels = tuple(sorted({part.item.label for part in parts}))
    train, everything = Sampler(plan, split.train, labels), Sampler(plan, parts, labels)
    held_out = Sampler(plan, split.test, labels) if split.test else None
    rng = np.random.default_rng(seed)
    frontend, network = plan.frontend, plan.network
    if plan.fitted_levels:
        frontend = frontend.model_copy(update={"levels": _levels(frontend, train, rng)})
    windows = everything.draw(_EXPORT_WINDOWS, rng)[0]
    calibrator = Calibrator(frontend, train, held_out, seed) if held_out else None
    if network is None or network.kind == "Svm":
        fitted = partial(fit_forest if network is None else fit_svm, frontend, len(labels), rng)
        (network, graph), weights = fitted(everything), b""
        classify: Classifier = Graph(graph)
        state = TrainingState()
        if calibrator:
            state.calibration = calibrator.relative(Graph(fitted(train)[1]))
    else:
        # Only now, since importing PyTorch takes longer than a forest does.
        from judder.tasks.classify.loop import Trainer
        from judder.tasks.classify.network import export, run_key, starting_network
        from judder.training.export import logits, verify

        net = starting_network(plan, network, frontend, labels, seed)
        classify = partial(logits, net)
        saved = Checkpoint(checkpoint, run_key(plan, frontend, parts, seed)) if checkpoint else None
        calibrate = partial(calibrator.relative, classify) if calibrator else None
        trainer = Trainer(net, frontend, plan.recipe, seed, update, saved, calibrate)
        state = trainer.run(train, held_out, everything)
        graph, weights = export(net, network, frontend.images(windows))
    spread = calibrator.spread(classify) if calibrator else 1
    card = WindowCard(
        preset=plan.preset,
        labels=labels,
        healthy=tuple(each for each in labels if each in plan.healthy),
        frontend=frontend,
        network=network,
        pretrained=plan.pretrained,
        levels={label: _level_ranges(frontend, parts, label) for label in labels},
        temperature=(state.calibration or 1) * spread,
        distribution=distribution(everything, len(frontend.channels), seed),
        stages=plan.stages,
        provenance=provenance(parts, seed, plan.parent),
        validation=_validation(split, state, labels),
        history=state.history,
        notes=plan.corpus.notes,
        skipped=plan.corpus.failures,
    )
    model = package(card, graph, noise_like(windows), weights)
    return verify(model, net, frontend.images(windows)) if state.history else model


def _levels(frontend: Frontend, sampler: Sampler, rng: np.random.Generator) -> Levels:
    maps = np.concatenate([frontend.maps(sampler.draw(16, rng)[0]) for _ in range(_LEVEL_BATCHES)])
    # Quantiles, since a dead channel or a silent segment lies at the floor, hundreds of dB down.
    low, centre, high = np.quantile(maps, [0.16, 0.5, 0.84], axis=(0, 2, 3)).astype(float).round(3)
    spread = np.clip((high - low) / 2, 3, 30)
    return Levels(centre_db=tuple(centre.tolist()), spread_db=tuple(spread.tolist()))


def _level_ranges(
    frontend: Frontend, parts: Sequence[Part], label: str
) -> list[tuple[float, float]]:
    items = [part.item for part in parts if part.item.label == label]
    levels = np.array([item.profile.std * frontend.gains(item.signal) for item in items])
    highest = levels.max(axis=0)
    lowest = np.where(levels > 0, levels, highest).min(axis=0)  # a dead channel has no level
    return list(zip(lowest.tolist(), highest.tolist(), strict=True))


def _validation(split: Split, state: TrainingState, classes: Sequence[str]) -> Validation | None:
    accuracy = state.history[state.best - 1].validation_accuracy if state.best else None
    if accuracy is None:
        return None
    labels = [part.item.label for part in split.test]
    leakage, meaning = explain(zip(labels, split.leakages(), strict=True), classes)
    return Validation(epoch=state.best, window_accuracy=accuracy, split=leakage, meaning=meaning)
