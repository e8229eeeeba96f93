"""`judder.evaluate`."""

from collections.abc import Sequence
from typing import Any

from judder.data import Data, Dataset
from judder.errors import UsageError, listing, require
from judder.evaluation.experiment import Experiment
from judder.evaluation.scoring import score_trained
from judder.files import PathLike
from judder.model import Model
from judder.settings import declared, flags
from judder.training.api import as_model
from judder.training.task import make_task, settings_for, with_settings


@with_settings(scoring=True)
def evaluate(
    data: Data,
    *,
    from_model: Model | PathLike | None = None,
    examples: bool = True,
    progress: bool = True,
    **settings: Any,
) -> Any:
    """Cross-validate presets on the same folds, or score a trained model.

    Args:
        data: A manifest, a folder or a `Dataset`.
        from_model: Score this trained model instead. Nothing is trained.
        examples: Keep sample windows and attention maps, for a report.
        progress: Show progress bars on standard error.
        settings: Listed here.

    Returns:
        An `Evaluation` of a classifier, a `WearEvaluation` or a `NoveltyEvaluation`; for a list
        of models, a list of them.

    >>> from judder.physics import BearingRig
    >>> labels = ["healthy", "outer"] * 3
    >>> recordings = [BearingRig(label, seed=n).record() for n, label in enumerate(labels)]
    >>> data = Dataset.from_recordings(recordings, label=labels, asset=range(6))
    >>> result = evaluate(Dataset(data, rpm=1800, bearing=6205), model="orders", progress=False)
    >>> result.accuracy, str(result.split)
    (1.0, 'held-out assets')
    """
    trained = as_model(from_model)
    chosen, dataset = settings_for(settings, trained, scoring=True), Dataset(data)
    if trained:
        fixed = (each for each in declared(chosen).values() if each.name not in chosen.for_trained)
        if unused := [flags(f)[0] for f in fixed if getattr(chosen, f.name) != f.default]:
            raise UsageError(
                f"--from scores a trained model as it is, so leave out {listing(unused)}. Or leave "
                "out --from, to cross-validate."
            )
        results = [score_trained(make_task(dataset, chosen, trained, progress=progress), examples)]
    else:
        require("learn", "Cross-validation")
        _check_groups(dataset, chosen.group_by)
        results = Experiment(dataset.entries, chosen, examples).run(progress=progress)
    return results if isinstance(settings.get("model"), list | tuple) else results[0]


def compare(data: Data, models: Sequence[str], **options: Any) -> list[Any]:
    """`evaluate` for several presets."""
    return list(evaluate(data, model=list(models), **options))


def _check_groups(dataset: Dataset, group_by: str | None) -> None:
    if not group_by:
        return
    if (column := dataset.column(group_by)) == "label":
        raise UsageError("Holding out a whole label leaves no way to learn it. Group by asset.")
    if len({entry.metadata[column] for entry in dataset}) < 2:
        raise UsageError(f"Every recording has the same {column}, so none can be held out by it.")
