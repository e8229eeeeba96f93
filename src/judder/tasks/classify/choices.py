"""From the names and settings that a user gives, to learners."""

from dataclasses import replace

from judder.data.corpus import Corpus
from judder.data.stages import Stages
from judder.errors import UsageError, installed, listing, require
from judder.model import Model
from judder.model.task import Learner
from judder.tasks.classify.auto import Auto, Candidate
from judder.tasks.classify.fit import WindowLearner
from judder.tasks.classify.own import check_own, is_own, own_preset
from judder.tasks.classify.plan import make_plan
from judder.tasks.classify.presets import AUTO, BASELINES, PRESETS, preset_name
from judder.tasks.classify.settings import ClassifySettings
from judder.tasks.diagnose.learner import ORDERS, OrdersLearner, why_not
from judder.transforms.frontend import MAX_WINDOW, MIN_WINDOW

_CLASSICAL = ("forest", "svm")
_TRIAL_EPOCHS = 4  # enough to show whether a network can compete


def checked_names(settings: ClassifySettings, parent: Model | None) -> list[str]:
    """The presets' own names. It refuses settings that do not suit them."""
    # The built-in diagnoser is an orders model that has been taught no classes yet.
    start = parent and (ORDERS if parent.card.task == ORDERS else parent.card.preset)
    if start and is_own(start):
        raise UsageError(f"A model file holds no code, so {start} cannot be fine-tuned.")
    given, window = settings.model or [AUTO], settings.window
    names = list(dict.fromkeys(each if is_own(each) else preset_name(each) for each in given))
    for name in (names := [start] if start and names == [AUTO] else names):
        if name not in (AUTO, ORDERS, *_CLASSICAL):
            require("baselines" if name in BASELINES else "train", name)
        if parent and name != start:
            raise UsageError(f"The model to start from is a {start}, not a {name}.")
        preset = own_preset(name) if is_own(name) else PRESETS.get(name)
        least = 8 if preset and preset.window else MIN_WINDOW
        if window is not None and not least <= window <= MAX_WINDOW:
            raise UsageError(f"window must be from {least} to {MAX_WINDOW} samples, not {window}.")
    if names == [ORDERS] and (window or settings.epochs):
        raise UsageError(f"{ORDERS} trains no network, so it takes no --epochs or --window.")
    if settings.pretrained and (parent or not BASELINES.keys() & names):
        raise UsageError(f"--pretrained is for a new one of these: {listing(BASELINES)}.")
    return names


def make_learner(
    corpus: Corpus,
    name: str,
    settings: ClassifySettings,
    parent: Model | None = None,
    stages: Stages | None = None,
) -> Learner:
    """Recordings that it cannot take leave the corpus."""
    if name == AUTO:
        return _auto(corpus, settings, stages)
    if name == ORDERS:
        return OrdersLearner(corpus, settings.healthy or (), parent)
    if parent and name in _CLASSICAL:
        corpus.note(f"A {name} has no weights to tune, so a new one learns from these data alone.")
        parent = None
    preset = own_preset(name) if is_own(name) else PRESETS[name]
    plan = replace(make_plan(corpus, name, preset, settings, parent), stages=stages)
    if is_own(name):
        planes, height, width = plan.frontend.shape
        planes = len(corpus.channels) if plan.fitted_levels else planes
        check_own(name, (planes, height, width), len(corpus.labels))
    return WindowLearner(plan)


def _auto(corpus: Corpus, settings: ClassifySettings, stages: Stages | None) -> Auto:
    cuts = stages or any("wear_um" in item.entry.metadata.columns for item in corpus.items)
    name, candidates, left_out = "p2vit" if cuts else "serevit", [], []
    forest, network = (
        replace(make_plan(corpus, each, PRESETS[each], settings), stages=stages)
        for each in ("forest", name)
    )
    # One recording that orders cannot take rules it out, so that choosing it loses no data.
    reasons = (why_not(replace(corpus, items=[item])) for item in corpus.items)
    if reason := next(filter(None, reasons), None):
        left_out += [] if cuts else [f"It did not try orders: {reason}"]
    else:
        orders = OrdersLearner(corpus, settings.healthy or ())
        merit = "since it alone carries over to other machines"
        candidates.append(Candidate(orders, orders, 0.2, merit, orders.lineless_faults))
    quick = WindowLearner(forest, validated=False)
    candidates.append(Candidate(WindowLearner(forest), quick, 0.03, "since it is the simpler"))
    if installed("train"):
        epochs = min(network.recipe.epochs, _TRIAL_EPOCHS)
        brief = replace(network, recipe=replace(network.recipe, epochs=epochs, final_epochs=epochs))
        candidates.append(Candidate(WindowLearner(network), WindowLearner(brief)))
    else:
        left_out.append(f"It did not try {name}, which needs the train extra.")
    return Auto(candidates, " ".join(left_out))
