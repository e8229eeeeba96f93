"""`judder.evaluate`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from judder.data import Data, Dataset
from judder.data.corpus import Corpus, Part
from judder.data.dataset import cell_key
from judder.data.splits import Exposure, Split, asset_exposures, cross_validation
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
from judder.training.plan import Plan, check_options, choose_frontend, make_plan


def evaluate(
    data: Data,
    *,
    model: str | None = None,
    from_model: Model | PathLike | None = None,
    group_by: str | None = None,
    folds: int = 5,
    snr_db: float | None = None,
    stages: Limits | None = None,
    wear_rule: Rule | None = None,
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
        folds: The most folds. There are fewer if no class has that many groups.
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
    wear_rule: Rule | None = None,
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
    names = list(dict.fromkeys(models or [DEFAULT]))
    if not from_model:
        for name in names:
            check_options(name, None, epochs, window, seed)
        require_training("Cross-validation")
    trained, dataset = as_model(from_model), Dataset(data)
    column = dataset.column(group_by) if group_by else "asset"
    if column == "label":
        raise UsageError(
            "Holding out a whole label would leave no way to learn it. Group by asset."
        )
    if group_by and len({cell_key(entry.cells.get(column, "")) for entry in dataset}) < 2:
        raise UsageError(f"Every recording has the same {column}, so none can be held out by it.")
    with Store() as store:
        corpus, _ = labelled_corpus(dataset, store, trained, stages, wear_rule, progress)
        if trained:
            return [_score(corpus, trained, snr_db, seed, examples)]
        frontends = [choose_frontend(corpus, name, window=window) for name in names]
        if snr_db is not None:
            corpus.add_noise(snr_db, frontends[0].sample_rate, seed)
        plans = [
            make_plan(corpus, name, frontend, epochs=epochs)
            for name, frontend in zip(names, frontends, strict=True)
        ]
        splits = cross_validation(
            [Part(item) for item in corpus.items],
            group_by=column,
            folds=folds,
            window_s=max(plan.window_s for plan in plans),
            seed=seed,
        )
        shared = set().union(*(split.shared(column) for split in splits))
        method = f"{len(splits)}-fold cross-validation"
        if shared < set(corpus.labels):
            method += f" by {column}" + (
                f", except for {listing(sorted(shared))}" if shared else ""
            )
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


def _score(
    corpus: Corpus, model: Model, snr_db: float | None, seed: int, examples: bool
) -> Evaluation:
    corpus.keep_usable(model.card.frontend)
    if snr_db is not None:
        corpus.add_noise(snr_db, model.card.frontend.sample_rate, seed)
    spellings = {cell_key(label): label for label in model.labels}
    for index, item in enumerate(corpus.items):
        cells = {**item.entry.cells, "label": spellings.get(cell_key(item.label), item.label)}
        corpus.items[index] = replace(item, entry=replace(item.entry, cells=cells))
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
    by_asset = asset_exposures(corpus.items, provenance.assets)
    exposures = [
        Exposure.LEAKY if first < len(seen) else exposure
        for exposure, first in zip(by_asset, firsts[len(seen) :], strict=True)
    ]
    tally = Tally([*model.labels, *strange], with_examples=examples)
    tally.add(model, [Part(item) for item in corpus.items], exposures)
    return tally.result(corpus, "a trained model, scored as it is", snr_db)
