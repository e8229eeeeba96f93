"""`judder.train`."""

from pathlib import Path
from typing import Any

from judder.data import Data
from judder.errors import UsageError, require
from judder.files import PathLike, writable
from judder.model import Model, archive, load
from judder.progress import bar
from judder.training.task import make_task, settings_for, with_settings


@with_settings(scoring=False)
def train(
    data: Data,
    out: PathLike | None = None,
    *,
    from_model: Model | PathLike | None = None,
    progress: bool = True,
    **settings: Any,
) -> Model:
    """Train a classifier, a wear model or a healthy baseline; or fine-tune a classifier.

    Args:
        data: A manifest, a folder or a `Dataset`.
        out: The ``.judder`` file to write. With it, an interrupted run resumes when repeated.
        from_model: Start from this model, with a new head if the classes differ.
        progress: Show progress bars on standard error.
        settings: Listed here.

    >>> from judder.physics import BearingRig
    >>> days = [BearingRig("healthy", seed=0).record(seed=day) for day in range(5)]
    >>> train(days, model="novelty", false_alarm=0.05, progress=False)
    Model('novelty', labels=('healthy', 'anomalous'))
    """
    require("learn", "Training")
    parent = as_model(from_model)
    chosen = settings_for(settings, parent, scoring=False)
    if chosen.model[1:]:
        raise UsageError("train takes one model. To compare several, use evaluate.")
    task, path = make_task(data, chosen, parent, progress=progress), writable(out) if out else None
    if parent and not task.fine_tunes:
        raise UsageError(
            f"A {parent.card.task} model is not fine-tuned. Train a new one on all data."
        )
    if path and path.exists() and path.suffix != ".judder" and not archive.is_model(path):
        raise UsageError(f"{path} exists and is not a .judder file. Write the model elsewhere.")
    with task.store:
        [learner] = task.learners()
        checkpoint = Path(f"{path}.partial") if path and task.resumes else None
        with bar(f"Training {learner.preset}", show=progress) as update:
            parts = task.corpus.parts
            trained = learner.fit(parts, seed=chosen.seed, update=update, checkpoint=checkpoint)
    if path:
        trained.save(path)
    if checkpoint:
        checkpoint.unlink(missing_ok=True)
    return trained


def as_model(model: Model | PathLike | None) -> Model | None:
    return model if model is None or isinstance(model, Model) else load(model)
