"""From the names and options that a user gives, to learners."""

from collections.abc import Sequence
from dataclasses import replace

from judder.data.corpus import Corpus
from judder.errors import DataError, UsageError, listing, require
from judder.training.auto import make_auto
from judder.training.learner import Learner, Options
from judder.training.orders import OrdersLearner
from judder.training.own import check_own, is_own, own_preset
from judder.training.plan import make_plan
from judder.training.presets import AUTO, BASELINES, ORDERS, PRESETS, preset_name
from judder.transforms.frontend import MAX_WINDOW, MIN_WINDOW

MAX_CLASSES = 200


def check_options(models: Sequence[str], options: Options, seed: int) -> list[str]:
    """Refuse wrong options before any data are read. Returns the presets' own names."""
    parent, window = options.parent, options.window
    # The built-in diagnoser is an orders model that has had no lessons yet.
    start = parent and (ORDERS if parent.card.task == ORDERS else parent.card.preset)
    if start and is_own(start):
        raise UsageError(f"A model file holds no code, so {start} cannot be fine-tuned.")
    given = models or [start or AUTO]
    names = list(dict.fromkeys(each if is_own(each) else preset_name(each) for each in given))
    if start and names == [AUTO]:
        names = [start]
    for name in names:
        if name in BASELINES:
            require("baselines", name)
        if parent and name != start:
            raise UsageError(f"The model to start from is a {start}, not a {name}.")
        preset = own_preset(name) if is_own(name) else PRESETS.get(name)
        least = 8 if preset and preset.window else MIN_WINDOW
        if window is not None and not least <= window <= MAX_WINDOW:
            raise UsageError(f"window must be from {least} to {MAX_WINDOW} samples, not {window}.")
    if names == [ORDERS] and (window or options.epochs):
        raise UsageError(f"{ORDERS} trains no network, so it takes no --epochs or --window.")
    if options.pretrained and (parent or not BASELINES.keys() & names):
        raise UsageError(f"--pretrained is for a new one of these: {listing(BASELINES)}.")
    if options.epochs is not None and options.epochs < 1:
        raise UsageError(f"epochs must be 1 or more, not {options.epochs}.")
    if not 0 <= seed < 2**32:
        raise UsageError(f"seed must be from 0 to {2**32 - 1}, not {seed}.")
    return names


def make_learners(corpus: Corpus, names: Sequence[str], options: Options) -> list[Learner]:
    """Afterwards the corpus holds only recordings that all of them can take."""
    learners = [_learner(corpus, name, options) for name in names]
    if len(corpus.labels) < 2:
        raise DataError(
            f"The data have one class, {corpus.labels[0]}, and training needs at least two. "
            "Add recordings of another, or check the labels and --where."
        )
    if len(corpus.labels) > MAX_CLASSES:
        raise DataError(f"The data have {len(corpus.labels)} classes; the limit is {MAX_CLASSES}.")
    return learners


def _learner(corpus: Corpus, name: str, options: Options) -> Learner:
    if name == AUTO:
        return make_auto(corpus, options)
    if name == ORDERS:
        return OrdersLearner(corpus, options.parent)
    if options.parent and name in ("forest", "svm"):
        corpus.note(f"A {name} has no weights to tune, so a new one learns from these data alone.")
        options = replace(options, parent=None)
    plan = make_plan(corpus, name, own_preset(name) if is_own(name) else PRESETS[name], options)
    if is_own(name):
        planes, height, width = plan.frontend.shape
        planes = len(corpus.channels) if plan.fitted_levels else planes
        check_own(name, (planes, height, width), len(corpus.labels))
    return plan
