"""`judder.evaluate`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from judder.data import Data, Dataset
from judder.data.corpus import Corpus, Part
from judder.data.dataset import cell_key
from judder.data.stages import Limits, Rule
from judder.data.store import Store
from judder.errors import DataError, UsageError, listing, require
from judder.evaluation import novelty, wear
from judder.evaluation.experiment import Experiment
from judder.evaluation.exposure import exposures_to
from judder.evaluation.result import Evaluation
from judder.evaluation.tally import score, summarise
from judder.files import PathLike
from judder.model import Model
from judder.model.windows import WindowCard
from judder.training.api import as_model, labelled_corpus
from judder.training.learner import Options
from judder.training.novelty import NoveltyLearner
from judder.training.tasks import checked_names, task_of
from judder.training.wear import WearLearner

_FOLDS = 5


def evaluate(
    data: Data,
    *,
    model: str | list[str] | None = None,
    from_model: Model | PathLike | None = None,
    target: str | None = None,
    inputs: str | Sequence[str] | None = None,
    wear_limit_um: float | None = None,
    false_alarm: float | None = None,
    group_by: str | None = None,
    folds: int | None = None,
    snr_db: float | None = None,
    stages: Limits | None = None,
    wear_rule: Rule | None = None,
    epochs: int | None = None,
    window: int | None = None,
    pretrained: bool = False,
    scheduler: str | None = None,
    seed: int = 0,
    examples: bool = True,
    progress: bool = True,
) -> Any:
    """Cross-validate a preset, or score a trained model.

    Args:
        data: A manifest, a folder or a `Dataset`.
        model: The preset to cross-validate; by default ``auto``. Several are compared on the
            same recordings and the same folds.
        from_model: Score this trained model instead. Nothing is trained.
        group_by: The column whose values are held out; by default ``asset``.
        folds: The most folds: by default 5, or for wear one for each tool, up to 20.
        snr_db: Add white noise at this signal-to-noise ratio to every recording.
        scheduler: The address of a Dask scheduler, to run the folds on its workers.
        examples: Keep sample windows and attention maps, for a report.

    The other arguments are those of `judder.train`.

    Returns:
        An `Evaluation` of a classifier, a `WearEvaluation` or a `NoveltyEvaluation`; for a list
        of models, a list of them.
    """
    several = isinstance(model, list | tuple)
    models: Any = model if several else [model] * (model is not None)
    if from_model and (models or group_by or epochs or window or pretrained or scheduler):
        raise UsageError(
            "--from scores a trained model as it is, so --model, --group-by, --epochs, --window, "
            "--pretrained and --scheduler do not apply. Leave out --from to cross-validate."
        )
    if folds is not None and folds < 2:
        raise UsageError(f"folds must be 2 or more, not {folds}.")
    if snr_db is not None and not -100 <= snr_db <= 200:
        raise UsageError(f"snr_db must be from -100 to 200, not {snr_db}.")
    trained, names = as_model(from_model), []
    options = Options(
        epochs, window, pretrained, trained, stages, wear_rule, wear_limit_um, inputs, false_alarm
    )
    given = options.given | {"--scheduler": scheduler, "--snr-db": snr_db}
    task = task_of(models, target, trained, given)
    if not trained:
        require("train", "Cross-validation")
        names = checked_names(task, models, options, seed)
    elif task != "classes" and (stored := [name for name, value in given.items() if value]):
        raise UsageError(f"--from scores a model as it is, so leave out {listing(stored)}.")
    dataset = Dataset(data)
    column = dataset.column(group_by) if group_by else "asset"
    if column == "label":
        raise UsageError(
            "Holding out a whole label would leave no way to learn it. Group by asset."
        )
    if group_by and len({cell_key(entry.cells.get(column, "")) for entry in dataset}) < 2:
        raise UsageError(f"Every recording has the same {column}, so none can be held out by it.")
    results: list[Any]
    with Store() as store:
        if trained and task != "classes":
            scorer = wear.score if task == "wear" else novelty.score
            results = [scorer(trained, dataset, store, progress)]
        elif trained:
            corpus = labelled_corpus(dataset, store, options, progress)
            results = [_score(corpus, trained, snr_db, seed, examples)]
        elif task == "wear":
            learner = WearLearner.read(dataset, store, names[0], options, progress)
            results = [
                wear.cross_validate(replace(learner, preset=name), column, folds, seed, progress)
                for name in names
            ]
        elif task == "novelty":
            healthy = NoveltyLearner.read(dataset, store, options, progress)
            by, folds = group_by and column, folds or _FOLDS
            results = [novelty.cross_validate(healthy, dataset, by, folds, seed, progress)]
        else:
            experiment = Experiment(
                dataset.entries, names, options, column, folds or _FOLDS, snr_db, seed, examples
            )
            results = experiment.run(scheduler, progress=progress)
    return results if several else results[0]


def compare(data: Data, models: Sequence[str], **options: Any) -> list[Any]:
    """`evaluate` for several presets."""
    return list(evaluate(data, model=list(models), **options))


def _score(
    corpus: Corpus, model: Model, snr_db: float | None, seed: int, examples: bool
) -> Evaluation:
    sample_rate = min(item.sample_rate for item in corpus.items)
    if isinstance(model.card, WindowCard):
        corpus.keep_usable(model.card.frontend)
        sample_rate = model.card.frontend.sample_rate
    if snr_db is not None:
        corpus.add_noise(snr_db, sample_rate, seed)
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
    exposures = exposures_to(model, corpus.items)
    parts = [Part(item) for item in corpus.items]
    fold = score(model, parts, with_examples=examples), parts, exposures
    method = "a trained model, scored as it is"
    return summarise(model.card.preset, [fold], [*model.labels, *strange], corpus, method, snr_db)
