"""The ``.judder`` file: one zip, whose members are read by name and never extracted."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile, ZipFile, ZipInfo

from pydantic import ValidationError

from judder.errors import ModelError
from judder.files import PathLike, replacing
from judder.model.card import FORMAT, Card
from judder.model.migration import upgraded
from judder.registry import task_module, tasks_with

CARD = "card.json"
GRAPH = "model.onnx"
WEIGHTS = "weights.safetensors"
CHECK = "check.npy"
EXPECTED = "expected.npy"

_FOLDERS = {"windows": "classify", "orders": "diagnose"}  # of tasks that files name otherwise
_MAX_BYTES = {
    CARD: 256 << 20,
    GRAPH: 2 << 30,
    WEIGHTS: 2 << 30,
    CHECK: 256 << 20,
    EXPECTED: 1 << 24,
}


def write(path: PathLike, members: Mapping[str, bytes]) -> None:
    with replacing(path) as temporary, ZipFile(temporary, "w") as archive:
        for name, data in members.items():
            archive.writestr(ZipInfo(name), data)  # undated, so equal models make equal files


def read(path: Path, name: str) -> bytes:
    with _refusing(path), ZipFile(path) as archive:
        if archive.getinfo(name).file_size > _MAX_BYTES[name]:
            raise ModelError(f"{path}: {name} is past the limit of {_MAX_BYTES[name] >> 20} MiB.")
        return archive.read(name)


def read_card(path: Path) -> Card:
    with _refusing(path):
        fields = json.loads(read(path, CARD))
        if fields["format"] > FORMAT:
            raise ModelError(
                f"{path} is in model format {fields['format']}, and this Judder reads up to format "
                f"{FORMAT}. Upgrade Judder."
            )
        folders = {task: task for task in tasks_with("card")} | _FOLDERS
        kind: type[Card] = task_module(folders[fields["task"]], "card").CARD
        try:
            return kind.model_validate(upgraded(fields))
        except ValidationError as error:
            first = error.errors()[0]
            cause = " ".join([*map(str, first["loc"]), first["msg"].removeprefix("Value error, ")])
            raise ModelError(
                f"{path} is damaged, or its card was edited: {cause}. Copy it again, or train anew."
            ) from error


def is_model(path: Path) -> bool:
    try:
        return bool(read(path, CARD))
    except ModelError:
        return False


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except ModelError:
        raise
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise ModelError(f"Cannot open the model {path}: {error.strerror}.") from error
    except (
        BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        LookupError,
        TypeError,
        ValueError,
        RuntimeError,
    ) as error:
        raise ModelError(
            f"{path} is not a Judder model, or is damaged or cut short. Copy it again, or make "
            "one with judder train."
        ) from error
