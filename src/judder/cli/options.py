"""Options that several commands share, and options made from declared settings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import Field
from datetime import datetime
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from judder.errors import DataError, UsageError
from judder.settings import declared, flags
from judder.settings.vocabulary import Vocabulary

if TYPE_CHECKING:
    from judder.data import Dataset, Entry
    from judder.model import Model

Given = dict[str, Any]  # the options of one group that were given, by their settings' names
Command = Callable[..., None]

Data = Annotated[
    list[Path],
    Argument(metavar="DATA...", help="Recordings, manifests or folders.", readable=False),
]
ModelFile = Annotated[
    str, Argument(metavar="MODEL.judder", help="From judder train; or bearing, the built-in one.")
]
Where = Annotated[
    list[str] | None,
    Option(
        metavar="COL=VALUE[,VALUE]",
        help="Keep these rows only; an empty value matches empty cells. Repeatable.",
    ),
]
Json = Annotated[bool, Option("--json", help="Print JSON alone on standard output.")]
Seed = Annotated[int, Option(metavar="N", min=0, help="The same seed gives the same result.")]
Report = Annotated[
    Path | None, Option(metavar="FILE.html", help="Write a report, as one offline page.")
]
VOCABULARY = declared(Vocabulary)
READING = {name: VOCABULARY[name] for name in ("sample_rate", "channel")}


def taking(**groups: Mapping[str, Field[Any]]) -> Callable[[Command], Command]:
    """Give a command an option for each setting. Each group's parameter gets a `Given`."""

    def decorate(command: Any) -> Command:
        @wraps(command)
        def run(**values: Any) -> None:
            for group, fields in groups.items():
                found = {name: values.pop(name) for name in fields}
                values[group] = {k: v for k, v in found.items() if v is not None and v is not False}
            command(**values)

        parameters = []
        for own in signature(command).parameters.values():
            spelled = map(_option, groups[own.name].values()) if own.name in groups else [own]
            parameters += [each.replace(kind=Parameter.KEYWORD_ONLY) for each in spelled]
        run.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return decorate


def _option(setting: Field[Any]) -> Parameter:
    about = setting.metadata
    usual = isinstance(setting.default, int | float | str) and setting.default
    option = Option(
        *flags(setting),
        metavar=about["metavar"] or None,
        help=about["help"] + (f" By default, {usual}." if usual else ""),
        envvar=about.get("envvar"),
    )
    kind: Any = {list: list[str], datetime: str}.get(about["kind"], about["kind"])
    annotation = Annotated[kind | None, option]
    return Parameter(setting.name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def pairs(texts: Sequence[str] | None, option: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts or ():
        column, equals, value = text.partition("=")
        if not column or not equals:
            raise UsageError(f"{option} takes COL=VALUE, not {text!r}.")
        if column in found and option == "--where":
            raise UsageError(f"--where names {column} twice. List its values once: {column}=A,B")
        found[column] = value
    return found


def conditions(where: Sequence[str] | None) -> dict[str, list[str]]:
    return {column: text.split(",") for column, text in pairs(where, "--where").items()}


def dataset(data: Path | Sequence[Path], where: Sequence[str] | None, known: Given) -> "Dataset":
    from judder.data import Dataset

    wanted, found = conditions(where), Dataset(data)
    return Dataset(found.where(**wanted) if wanted else found, **known)


def entries(data: Sequence[Path], where: Sequence[str] | None, known: Given) -> "list[Entry]":
    """As `dataset`, but a bad manifest or an empty folder fails alone, in its place in the list."""
    from judder.data import Entry

    found: list[Entry] = []
    for path in data:
        try:
            found += dataset(path, where, known)
        except DataError as error:
            found.append(Entry(path, error=str(error)))
    return found


def model(name: str) -> "Model":
    from judder.model import load
    from judder.model.builtin import bearing_model

    return bearing_model() if name == "bearing" and not Path(name).is_file() else load(name)


def check_report(path: Path | None) -> None:
    """Fail before the work if the report could not be written, or would replace someone's data."""
    from judder.files import writable

    if path and writable(path).exists() and path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{path} exists and is not an HTML file. Write the report elsewhere.")
