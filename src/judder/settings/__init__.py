"""What a user may set. Each setting is declared once, as a field of a dataclass, and from there
becomes a keyword in Python, an option of the command and a line of help.

Nothing here imports NumPy, so that ``judder --help`` stays quick.
"""

import math
from collections.abc import Iterable
from dataclasses import Field, dataclass, field, fields
from difflib import get_close_matches
from typing import Any

from judder.errors import UsageError

_LIKENESS = 0.8  # difflib's ratio, which one wrong letter in five reaches


def setting(kind: type, metavar: str, help: str, default: Any = None, **more: Any) -> Any:
    """A field that a user gives as ``kind``; a ``list`` holds texts.

    ``more`` may hold the ``range`` of a number, the ``units`` that it may be written in, the
    option's ``flags`` if they are not its name, and an ``envvar``.
    """
    return field(default=default, metadata={"kind": kind, "metavar": metavar, "help": help} | more)


def declared(group: Any) -> dict[str, Field[Any]]:
    return {each.name: each for each in fields(group) if each.metadata}


def flags(each: Field[Any]) -> list[str]:
    return list(each.metadata.get("flags", [f"--{each.name.replace('_', '-')}"]))


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The known name that this one misspells. ``rpm2`` and ``bearing_temp`` are other names."""
    if name in (known := list(known)):
        return None
    others = [each for each in known if not _extends(name, each)]
    swaps = {name[:n] + name[n + 1] + name[n] + name[n + 2 :] for n in range(len(name) - 1)}
    return next(
        iter(swaps.intersection(others) or get_close_matches(name, others, 1, _LIKENESS)), None
    )


def _extends(name: str, known: str) -> bool:
    return name.startswith(known) and not name[len(known)].isalpha()


@dataclass(frozen=True)
class Settings:
    """A group of settings. Lists become tuples, and numbers are held to their ranges."""

    def __post_init__(self) -> None:
        for name, each in declared(self).items():
            if (value := getattr(self, name)) is None:
                continue
            if each.metadata["kind"] is list:
                many = isinstance(value, Iterable) and not isinstance(value, str)
                object.__setattr__(self, name, tuple(value) if many else (value,))
            low, high = each.metadata.get("range", (None, None))
            if low is not None and not (low <= value <= high and value < math.inf):
                span = f"{low:g} or more" if high == math.inf else f"from {low:g} to {high:.10g}"
                raise UsageError(f"{name} must be {span}, not {value}.")
