"""A researcher's own network, named as ``FILE.py:Class``. Only a user's option ever loads one."""

import hashlib
import runpy
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from judder.errors import UsageError, listing
from judder.model.card import Network
from judder.training.presets import PRESETS, Preset
from judder.transforms import Frontend

if TYPE_CHECKING:
    from torch import nn


def is_own(name: str) -> bool:
    return ":" in name or name.endswith(".py")


def own_preset(name: str) -> Preset:
    """The front end and recipe of the preset that the class is ``like``, for a fair comparison."""
    like = getattr(_class(name), "like", "serevit")
    others = [each for each, preset in PRESETS.items() if preset.network and each != "svm"]
    if like not in others:
        raise UsageError(f"{name}: like must be one of {listing(others, 30)}, not {like!r}.")
    # The digest keeps an interrupted run from resuming once the file has been edited.
    digest = hashlib.sha256(Path(name.rpartition(":")[0]).expanduser().read_bytes()).hexdigest()
    return replace(PRESETS[like], network=Network(kind="Own", options={"sha256": digest}))


def build_own(name: str, frontend: Frontend, classes: int) -> "nn.Module":
    """It is run and exported once, so that a mistake shows now rather than after training."""
    import torch

    from judder.model.graph import Graph
    from judder.training.export import to_onnx

    kind, (planes, *size) = _class(name), frontend.shape
    images = np.zeros((3, *frontend.shape), np.float32)
    with _explaining(f"{name} cannot be built"):
        net: nn.Module = kind(classes, planes=planes, image_size=tuple(size))
    with _explaining(f"{name} fails on images of shape {images.shape}"), torch.no_grad():
        shape = tuple(net.eval()(torch.from_numpy(images)).shape)
    if shape != (len(images), classes):
        raise UsageError(f"{name} gives {shape} for 3 images, where logits are {(3, classes)}.")
    with _explaining(f"{name} does not export to ONNX for batches of any size"):
        Graph(to_onnx(net, images))(images).reshape(shape)
    return net.train()


def _class(name: str) -> Any:
    from torch import nn

    file, _, attribute = name.rpartition(":")
    if not (path := Path(file).expanduser()).is_file():
        raise UsageError(f"Name your own network as FILE.py:Class. There is no file in {name!r}.")
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)  # so that it can import its neighbours
    with _explaining(f"{file} cannot be imported"):
        kind = runpy.run_path(str(path)).get(attribute)
    if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
        raise UsageError(f"{file} has no torch.nn.Module called {attribute!r}.")
    return kind


@contextmanager
def _explaining(what: str) -> Iterator[None]:
    """An error in the user's code, with its last line outside the libraries."""
    try:
        yield
    except Exception as error:
        libraries = (sys.prefix, sys.base_prefix, str(Path(__file__).parents[1]), "<")
        frames = traceback.extract_tb(error.__traceback__)
        own = [each for each in frames if not each.filename.startswith(libraries)]
        place = f" ({Path(own[-1].filename).name}, line {own[-1].lineno})" if own else ""
        cause = str(error).strip().partition("\n")[0][:300]
        raise UsageError(f"{what}{place}. {type(error).__name__}: {cause}") from error
