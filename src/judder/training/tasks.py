"""Which job the options ask for: classes, wear in micrometres, or a healthy baseline."""

from collections.abc import Mapping, Sequence
from typing import Literal

from judder.data.manifest import column_name
from judder.errors import UsageError, listing
from judder.model import Model
from judder.training.choices import check_options
from judder.training.learner import Options
from judder.training.novelty import NOVELTY
from judder.training.wear import SIMPLE, TARGET, WEAR_MODELS

Task = Literal["classes", "wear", "novelty"]

_ASKED_BY = {"classes": "classifiers", "wear": f"--target {TARGET}", "novelty": "--model novelty"}
# The options that only some tasks take.
_TAKEN_BY = {
    "--inputs": ("wear", "novelty"),
    "--wear-limit": ("wear",),
    "--false-alarm": ("novelty",),
    "--stages": ("classes", "wear"),
    "--wear-rule": ("classes", "wear"),
    "--epochs": ("classes", "wear"),
    "--pretrained": ("classes",),
    "--scheduler": ("classes",),
    "--snr-db": ("classes",),
}


def task_of(
    models: Sequence[str], target: str | None, trained: Model | None, given: Mapping[str, object]
) -> Task:
    """Refuses options that it would ignore. ``given`` has None for those that were left out."""
    if not all(isinstance(name, str) for name in models):
        raise UsageError('model takes a name, such as "serevit", or your own "FILE.py:Class".')
    names, target = [name.lower() for name in models], target and column_name(target)
    if target not in (None, "label", TARGET):
        raise UsageError(
            f"target must be label or {TARGET}, not {target!r}. Head a column of wear {TARGET}, or "
            "Wear (mm)."
        )
    task: Task = "classes"
    if trained:
        task = "wear" if trained.card.task == "wear" else task
        task = "novelty" if trained.card.task == "novelty" else task
        if target and (target == TARGET) != (task == "wear"):
            raise UsageError(f"The model given to --from does not predict {target}.")
    elif NOVELTY in names:
        task = "novelty"
        if target or set(names) != {NOVELTY}:
            raise UsageError(
                "novelty learns from healthy data alone: give no other model or target."
            )
    elif target == TARGET or (not target and set(SIMPLE).intersection(names)):
        task = "wear"
        if strange := set(names).difference(WEAR_MODELS):
            raise UsageError(
                f"For wear, model must be one of {listing(WEAR_MODELS)}; not {listing(strange)}."
            )
    for option, value in given.items():
        if value is not None and task not in _TAKEN_BY[option]:
            takers = " or ".join(_ASKED_BY[each] for each in _TAKEN_BY[option])
            raise UsageError(f"{option} is for {takers}.")
    return task


def checked_names(task: Task, models: Sequence[str], options: Options, seed: int) -> list[str]:
    """Refuse wrong options before any data are read. Returns the presets' own names."""
    if task == "classes":
        return check_options(models, options, seed)
    check_options([], Options(options.epochs), seed)
    return list(dict.fromkeys(name.lower() for name in models)) or ["auto"]
