"""Which task the settings ask for."""

from collections.abc import Callable, Mapping
from inspect import Parameter, signature
from typing import Any, TypeVar

from judder.cells import column_name
from judder.data import Data, Dataset
from judder.errors import UsageError, listing
from judder.model import Model
from judder.model.task import Task
from judder.registry import task_module, task_of
from judder.settings import declared, flags, nearest
from judder.settings.learning import Learning, learning_fields, task_settings

Function = TypeVar("Function", bound=Callable[..., Any])


def settings_for(given: Mapping[str, Any], trained: Model | None, *, scoring: bool) -> Learning:
    """Refuses a setting that is misspelt, or that the task would ignore."""
    known, kinds = learning_fields(scoring=scoring), task_settings()
    for name in given.keys() - known.keys():
        meant = nearest(name, [*known, "from_model", "progress"])
        hint = f"Write {meant} if you meant that" if meant else f"There are: {listing(known, 30)}"
        raise UsageError(f"There is no setting {name!r}. {hint}.")
    given = {
        name: value for name, value in given.items() if value is not None and value is not False
    }
    asked = Learning(model=given.get("model", ()))
    if not all(isinstance(name, str) for name in asked.model):
        raise UsageError('model takes a name, such as "serevit", or your own "FILE.py:Class".')
    names, target = {name.lower() for name in asked.model}, column_name(given.get("target", ""))
    if target and target not in (targets := [each.predicts for each in kinds if each.predicts]):
        raise UsageError(
            f"target must be {' or '.join(targets)}, not {target!r}. Head a column of wear "
            "wear_um, or Wear (mm)."
        )
    if trained:
        fitting = [each for each in kinds if trained.card.task in each.cards]
    else:
        fitting = [each for each in kinds if names.intersection(each.presets)]
    kind = (fitting or [each for each in kinds if each.predicts == (target or "label")])[0]
    if target and target != kind.predicts:
        whose = "The model given to --from" if trained else listing(names)
        raise UsageError(f"{whose} does not predict {target}.")
    for name in given.keys() - declared(kind).keys():
        takers = " or ".join(each.asked_by for each in kinds if name in declared(each))
        raise UsageError(f"{flags(known[name])[0]} is for {takers}.")
    return kind(**given)


def make_task(data: Data, settings: Learning, trained: Model | None, *, progress: bool) -> Task:
    kind: type[Task] = task_module(task_of(settings), "task").TASK
    return kind(Dataset(data), settings, trained, progress=progress)


def with_settings(*, scoring: bool) -> Callable[[Function], Function]:
    """Spell out a function's ``**settings`` in its signature and its docstring, for ``help``."""

    def decorate(function: Any) -> Any:
        known, own = learning_fields(scoring=scoring), signature(function)
        added = [Parameter(k, Parameter.KEYWORD_ONLY, default=v.default) for k, v in known.items()]
        function.__signature__ = own.replace(parameters=[*own.parameters.values()][:-1] + added)
        lines = "".join(
            f"\n        {name}: {each.metadata['help']}" for name, each in known.items()
        )
        function.__doc__ = (function.__doc__ or "").replace(
            "\n        settings: Listed here.", lines
        )
        return function

    return decorate
