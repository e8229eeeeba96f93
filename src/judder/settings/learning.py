"""The settings of `train` and `evaluate`. A task takes these, and declares its own beside them."""

import math
from collections.abc import Sequence
from dataclasses import Field, dataclass
from typing import Any, ClassVar

from judder.registry import task_module, tasks_with
from judder.settings import Settings, declared, setting


@dataclass(frozen=True)
class Learning(Settings):
    """A setting that is marked ``scoring`` is for `evaluate` alone."""

    asked_by: ClassVar[str]  # how a user asks for this task, for messages
    predicts: ClassVar[str | None] = None  # the ``target`` that asks for it
    presets: ClassVar[Sequence[str]] = ()  # the names for ``model`` that ask for it
    cards: ClassVar[Sequence[str]]  # the ``task`` in the cards of its models
    for_trained: ClassVar[Sequence[str]] = ("target", "healthy", "seed", "folds")  # may score one

    model: tuple[str, ...] = setting(
        list,
        "NAME",
        "One of auto (the default), orders, serevit, p2vit, vit, revit, forest, svm, "
        "serevit-paper, p2vit-paper, a baseline such as resnet, your own FILE.py:Class, or novelty "
        "for healthy data alone. For wear: auto, committee, ridge, no-sensor or p2vit. To "
        "evaluate, give several to compare them.",
        (),
    )
    target: str | None = setting(str, "wear_um", "Predict flank wear in µm, not the label.")
    healthy: tuple[str, ...] | None = setting(
        list, "LABEL", "A class that is no fault. Repeatable. By default, the likes of normal."
    )
    window: int | None = setting(int, "SAMPLES", "A window's length; by default, some revolutions.")
    seed: int = setting(int, "N", "The same seed gives the same result.", 0, range=(0, 2**32 - 1))
    group_by: str | None = setting(
        str, "COL", "The column whose values are held out; by default, asset.", scoring=True
    )
    folds: int | None = setting(
        int, "N", "The most folds; by default 5, or 20 for wear.", range=(2, math.inf), scoring=True
    )
    scheduler: str | None = setting(
        str, "ADDRESS", "Run the folds on this Dask scheduler's workers.", scoring=True
    )


@dataclass(frozen=True)
class WithNetworks(Learning):
    epochs: int | None = setting(
        int, "N", "The most epochs of the search, and of the final pass.", range=(1, math.inf)
    )


@dataclass(frozen=True)
class WithStages(Learning):
    stages: str | Sequence[float] | None = setting(
        str, "em|UM,UM", "Stages of measured wear: by EM, or by these limits in µm."
    )
    wear_rule: str | None = setting(
        str, "mean|worst", "Which flute a tool's wear goes by; by default, the mean."
    )


@dataclass(frozen=True)
class WithInputs(Learning):
    inputs: tuple[str, ...] = setting(
        list, "COL,COL", "Columns: for wear, conditions and usage; for novelty, the regime.", ()
    )


def task_settings() -> list[type[Learning]]:
    return [task_module(task, "settings").SETTINGS for task in tasks_with("settings")]


def learning_fields(*, scoring: bool) -> dict[str, Field[Any]]:
    """Those of every task."""
    every = {name: each for kind in task_settings() for name, each in declared(kind).items()}
    return {name: each for name, each in every.items() if scoring or "scoring" not in each.metadata}
