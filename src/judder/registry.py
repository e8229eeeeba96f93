"""Finding the tasks. Each is a folder of ``judder/tasks``: see docs/architecture.md."""

from importlib import import_module
from pathlib import Path
from typing import Any


def tasks_with(module: str) -> list[str]:
    return sorted(each.parent.name for each in Path(__file__).parent.glob(f"tasks/*/{module}.py"))


def task_module(task: str, module: str) -> Any:
    return import_module(f"judder.tasks.{task}.{module}")


def task_of(thing: object) -> str:
    """The task whose folder defines a card, a result or settings."""
    return type(thing).__module__.split(".")[2]
