"""`judder.train`."""

from collections.abc import Sequence
from pathlib import Path

from judder.data import Data, Dataset
from judder.data.corpus import Corpus, Part
from judder.data.stages import Limits, Rule, find_stages, has_wear
from judder.data.store import Store
from judder.errors import UsageError, require
from judder.files import PathLike, writable
from judder.model import Model, archive, load
from judder.progress import bar
from judder.training.choices import make_learners
from judder.training.learner import Learner, Options
from judder.training.novelty import NoveltyLearner
from judder.training.own import is_own
from judder.training.tasks import checked_names, task_of
from judder.training.wear import WearLearner


def train(
    data: Data,
    out: PathLike | None = None,
    *,
    model: str | None = None,
    from_model: Model | PathLike | None = None,
    target: str | None = None,
    inputs: str | Sequence[str] | None = None,
    wear_limit_um: float | None = None,
    false_alarm: float | None = None,
    stages: Limits | None = None,
    wear_rule: Rule | None = None,
    epochs: int | None = None,
    window: int | None = None,
    pretrained: bool = False,
    seed: int = 0,
    progress: bool = True,
) -> Model:
    """Train a classifier, a wear model or a healthy baseline; or fine-tune a classifier.

    Args:
        data: A manifest, a folder or a `Dataset`.
        out: The ``.judder`` file to write. With it, an interrupted run resumes when repeated.
        model: A preset's name; by default ``auto``. ``novelty`` learns from healthy data alone,
            and ``FILE.py:Class`` is a network of your own.
        from_model: Start from this model, with a new head if the classes differ.
        target: ``"wear_um"`` to predict flank wear rather than the label.
        inputs: Columns of the manifest. For wear, the cutting conditions and usage; for
            ``novelty``, those besides ``rpm`` that make a regime.
        wear_limit_um: What a wear model counts the cuts left to; by default, the last stage.
        false_alarm: The share of healthy recordings that ``novelty`` may flag; by default 0.01.
        stages: The stages of measured wear: ``"em"``, or limits in µm.
        wear_rule: Whether a tool's wear is its flutes' ``mean`` (the default) or ``worst``.
        epochs: The most epochs of the search for when to stop, and of the final pass.
        window: Samples in a window; by default, several turns of the shaft.
        pretrained: Start a baseline network from its ImageNet weights, which are downloaded.
        seed: The same seed and data give the same model on the same machine.
        progress: Show progress bars on standard error.
    """
    require("train", "Training")
    parent, models = as_model(from_model), [model] if model else []
    options = Options(
        epochs, window, pretrained, parent, stages, wear_rule, wear_limit_um, inputs, false_alarm
    )
    task = task_of(models, target, parent, options.given)
    if task != "classes" and parent:
        raise UsageError(f"A {task} model is not fine-tuned. Train a new one on all the data.")
    names = checked_names(task, models, options, seed)
    path = writable(out) if out else None
    if path and path.exists() and path.suffix != ".judder" and not archive.is_model(path):
        raise UsageError(f"{path} exists and is not a .judder file. Write the model elsewhere.")
    checkpoint = Path(f"{path}.partial") if path and not is_own(names[0]) else None
    with Store() as store:
        learner: Learner
        if task == "wear":
            learner = wear = WearLearner.read(Dataset(data), store, names[0], options, progress)
            corpus = wear.corpus
        elif task == "novelty":
            learner = healthy = NoveltyLearner.read(Dataset(data), store, options, progress)
            corpus = healthy.corpus
        else:
            corpus = labelled_corpus(data, store, options, progress)
            [learner] = make_learners(corpus, names, options)
        with bar(f"Training {names[0]}", show=progress) as update:
            parts = [Part(item) for item in corpus.items]
            trained = learner.fit(parts, seed=seed, update=update, checkpoint=checkpoint)
    if path:
        trained.save(path)
    if checkpoint:
        checkpoint.unlink(missing_ok=True)
    return trained


def as_model(model: Model | PathLike | None) -> Model | None:
    return model if model is None or isinstance(model, Model) else load(model)


def labelled_corpus(data: Data, store: Store, options: Options, progress: bool) -> Corpus:
    """Read the data as any parent takes them, labelled by the given wear stages or by its own."""
    dataset = Dataset(data)
    model, limits, wear_rule = options.parent, options.stages, options.wear_rule
    if wear_rule and limits is None:
        raise UsageError("--wear-rule says how --stages labels cuts, so it needs --stages.")
    own = getattr(model.card, "stages", None) if model and has_wear(dataset) else None
    stages = own if limits is None else find_stages(dataset, limits, wear_rule or "mean")
    inputs = model.card.channels if model else None
    labelled = stages.label(dataset) if stages else dataset
    corpus = Corpus.gather(labelled, store, inputs=inputs, progress=progress)
    if stages:
        corpus.note(stages.describe())
    if own and own != stages:
        corpus.note(f"The model was trained on other stages. {own.describe()}")
    corpus.stages = stages
    return corpus
