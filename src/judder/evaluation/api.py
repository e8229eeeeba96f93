"""`judder.evaluate`."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from judder.data import Data, Dataset
from judder.data.corpus import Corpus, Item, Part
from judder.data.splits import Exposure, Split, asset_exposure, cross_validation
from judder.data.stages import Limits, Rule
from judder.data.store import Store
from judder.errors import DataError, UsageError, listing, require_training
from judder.evaluation.result import Evaluation
from judder.evaluation.tally import Tally
from judder.files import PathLike
from judder.model import Model
from judder.progress import bar
from judder.quality import first_copies
from judder.training import DEFAULT
from judder.training.api import as_model, labelled_corpus
from judder.training.plan import Plan, check_options, make_plan


def evaluate(
    data: Data,
    *,
    model: str | None = None,
    from_model: Model | PathLike | None = None,
    group_by: str | None = None,
    folds: int = 5,
    snr_db: float | None = None,
    stages: Limits | None = None,
    wear_rule: Rule = "mean",
    epochs: int | None = None,
    window: int | None = None,
    seed: int = 0,
    examples: bool = True,
    progress: bool = True,
) -> Evaluation:
    """Cross-validate a preset, or score a trained model.

    Args:
        data: A manifest, a folder or a `Dataset`.
        model: The preset to cross-validate; by default ``serevit``.
        from_model: Score this trained model instead. Nothing is trained.
        group_by: The column whose values are held out; by default ``asset``.
        folds: The most folds. With fewer groups than that, each is held out in turn.
        snr_db: Add white noise at this signal-to-noise ratio to every recording.
        examples: Keep sample windows and attention maps, for a report.

    The other arguments are those of `judder.train`.
    """
    return compare(
        data,
        [model] if model else [],
        from_model=from_model,
        group_by=group_by,
        folds=folds,
        snr_db=snr_db,
        stages=stages,
        wear_rule=wear_rule,
        epochs=epochs,
        window=window,
        seed=seed,
        examples=examples,
        progress=progress,
    )[0]


def compare(
    data: Data,
    models: Sequence[str],
    *,
    from_model: Model | PathLike | None = None,
    group_by: str | None = None,
    folds: int = 5,
    snr_db: float | None = None,
    stages: Limits | None = None,
    wear_rule: Rule = "mean",
    epochs: int | None = None,
    window: int | None = None,
    seed: int = 0,
    examples: bool = True,
    progress: bool = True,
) -> list[Evaluation]:
    """`evaluate` for several presets, on the same recordings and the same folds."""
    if from_model and (models or group_by or epochs or window):
        raise UsageError(
            "--from scores a trained model as it is, so --model, --group-by, --epochs and "
            "--window do not apply. Leave out --from to cross-validate."
        )
    if folds < 2:
        raise UsageError(f"folds must be 2 or more, not {folds}.")
    if snr_db is not None and not -100 <= snr_db <= 200:
        raise UsageError(f"snr_db must be from -100 to 200, not {snr_db}.")
    names = [
        check_options(name, None, epochs, window, seed)
        for name in dict.fromkeys(models or [DEFAULT])
    ]
    if not from_model:
        require_training("Cross-validation")
    trained, dataset = as_model(from_model), Dataset(data)
    column = dataset.column(group_by) if group_by else "asset"
    if column == "label":
        raise UsageError(
            "Holding out a whole label would leave no way to learn it. Group by asset."
        )
    with Store() as store:
        corpus, _ = labelled_corpus(dataset, store, trained, stages, wear_rule, progress)
        if snr_db is not None:
            corpus.add_noise(snr_db, seed)
        if trained:
            return [_score(corpus, trained, snr_db, examples)]
        plans = [make_plan(corpus, name, epochs=epochs, window=window) for name in names]
        splits = cross_validation(
            [Part(item) for item in corpus.items],
            group_by=column,
            folds=folds,
            window_s=max(plan.window_s for plan in plans),
            seed=seed,
        )
        grouped = any(item.entry.cells.get(column) for item in corpus.items)
        method = f"{len(splits)}-fold cross-validation by {column if grouped else 'recording'}"
        tallies = [
            _cross_validate(corpus, plan, splits, seed, examples, progress) for plan in plans
        ]
        return [tally.result(corpus, method, snr_db) for tally in tallies]


def _cross_validate(
    corpus: Corpus, plan: Plan, splits: Sequence[Split], seed: int, examples: bool, progress: bool
) -> Tally:
    from judder.training.fit import fit

    tally = Tally(corpus.labels, with_examples=examples)
    for number, split in enumerate(splits, 1):
        if len({part.item.label for part in split.train}) < 2:
            raise DataError(f"Fold {number} leaves one class to train on. Use another --group-by.")
        with bar(
            f"Training {plan.preset}, fold {number} of {len(splits)}", show=progress
        ) as update:
            model = fit(corpus, plan, split.train, seed=seed, update=update)
        tally.add(model, split.test, split.exposures())
    return tally


def _score(corpus: Corpus, model: Model, snr_db: float | None, examples: bool) -> Evaluation:
    frontend = model.card.frontend
    spellings = {label.casefold(): label for label in model.labels}

    def fitting(item: Item) -> Item:
        frontend.condition(item.signal)  # which refuses a wrong rate or unit at once
        if math.floor(item.duration_s * frontend.sample_rate + 1e-6) < frontend.window:
            raise frontend.too_short(item.entry.name, item.duration_s)
        label = spellings.get(item.label.casefold(), item.label)
        return replace(item, entry=replace(item.entry, cells={**item.entry.cells, "label": label}))

    corpus.keep(fitting)
    strange = sorted(set(corpus.labels) - set(model.labels))
    if len(strange) == len(corpus.labels):
        raise DataError(
            f"The data's labels ({listing(strange)}) are none of the model's "
            f"({listing(model.labels)}). Rename them, or fine-tune with judder train --from."
        )
    if strange:
        corpus.note(f"The model has no class {listing(strange)}, so those count as wrong.")
    provenance = model.card.provenance
    seen = [np.array(each) for each in provenance.fingerprints]
    firsts = first_copies([*seen, *(item.profile.fingerprint for item in corpus.items)])
    assets = {asset.casefold() for asset in provenance.assets}
    exposures = [
        Exposure.LEAKY if first < len(seen) else asset_exposure(item.entry.asset, assets)
        for item, first in zip(corpus.items, firsts[len(seen) :], strict=True)
    ]
    tally = Tally([*model.labels, *strange], with_examples=examples)
    tally.add(model, [Part(item) for item in corpus.items], exposures)
    return tally.result(corpus, "a trained model, scored as it is", snr_db)
