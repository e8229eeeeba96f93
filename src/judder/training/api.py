"""`judder.train`."""

from pathlib import Path

from judder.data import Data, Dataset
from judder.data.corpus import Corpus, Part
from judder.data.stages import Limits, Rule, Stages, find_stages, has_wear
from judder.data.store import Store
from judder.errors import UsageError, require_training
from judder.files import PathLike, writable
from judder.model import Model, archive, load
from judder.progress import bar
from judder.training.plan import check_options, choose_frontend, make_plan


def train(
    data: Data,
    out: PathLike | None = None,
    *,
    model: str | None = None,
    from_model: Model | PathLike | None = None,
    stages: Limits | None = None,
    wear_rule: Rule | None = None,
    epochs: int | None = None,
    window: int | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Model:
    """Train a classifier, or fine-tune one.

    Args:
        data: A manifest, a folder or a `Dataset`.
        out: The ``.judder`` file to write. With it, an interrupted run resumes when repeated.
        model: A preset's name; by default ``serevit``.
        from_model: Start from this model, with a new head if the classes differ.
        stages: Label cuts from their measured wear: ``"em"``, or limits in µm.
        wear_rule: For ``stages``: whether a tool's wear is its flutes' ``mean`` (the default)
            or ``worst``.
        epochs: The most epochs before training stops.
        window: Samples in a window; by default, several turns of the shaft.
        seed: The same seed and data give the same model on the same machine.
        progress: Show progress bars on standard error.
    """
    require_training("Training")
    parent = as_model(from_model)
    name = check_options(model, parent, epochs, window, seed)
    path = writable(out) if out else None
    if path and path.exists() and path.suffix != ".judder" and not archive.is_model(path):
        raise UsageError(f"{path} exists and is not a .judder file. Write the model elsewhere.")
    checkpoint = Path(f"{path}.partial") if path else None
    with Store() as store:
        corpus, found = labelled_corpus(data, store, parent, stages, wear_rule, progress)
        frontend = choose_frontend(corpus, name, parent=parent, window=window)
        plan = make_plan(corpus, name, frontend, parent=parent, stages=found, epochs=epochs)
        with bar(f"Training {name}", show=progress) as update:
            from judder.training.fit import fit

            parts = [Part(item) for item in corpus.items]
            trained = fit(corpus, plan, parts, seed=seed, update=update, checkpoint=checkpoint)
    if path and checkpoint:
        trained.save(path)
        checkpoint.unlink(missing_ok=True)
    return trained


def as_model(model: Model | PathLike | None) -> Model | None:
    return model if model is None or isinstance(model, Model) else load(model)


def labelled_corpus(
    data: Data,
    store: Store,
    model: Model | None,
    limits: Limits | None,
    wear_rule: Rule | None,
    progress: bool,
) -> tuple[Corpus, Stages | None]:
    """Read the data as ``model`` takes them, labelled by the given wear stages or by its own."""
    dataset = Dataset(data)
    if wear_rule and limits is None:
        raise UsageError("--wear-rule says how --stages labels cuts, so it needs --stages.")
    own = model.card.stages if model and has_wear(dataset) else None
    stages = own if limits is None else find_stages(dataset, limits, wear_rule or "mean")
    inputs = model.card.frontend.channels if model else None
    labelled = stages.label(dataset) if stages else dataset
    corpus = Corpus.gather(labelled, store, inputs=inputs, progress=progress)
    if stages:
        corpus.note(stages.describe())
    if own and own != stages:
        corpus.note(f"The model was trained on other stages. {own.describe()}")
    return corpus, stages
