"""A researcher's own network, named as ``FILE.py:Class``. Only a user's option ever loads one.

Its code, or code that it imports, may be edited between runs, so its runs are never resumed.
"""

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
from judder.model.graph import Graph
from judder.tasks.classify.card import Architecture
from judder.tasks.classify.presets import PRESETS, Preset

if TYPE_CHECKING:
    from torch import nn

Shape = tuple[int, int, int]  # of an image: planes, height and width


def is_own(name: str) -> bool:
    return ":" in name or name.endswith(".py")


def own_preset(name: str) -> Preset:
    """The front end and recipe of the preset that the class is ``like``, for a fair comparison."""
    like = getattr(_class(name), "like", "serevit")
    others = [each for each, preset in PRESETS.items() if preset.network and each != "svm"]
    if like not in others:
        raise UsageError(f"{name}: like must be one of {listing(others, 30)}, not {like!r}.")
    return replace(PRESETS[like], network=Architecture(kind="Own", options={}))


def build_own(name: str, shape: Shape, classes: int) -> "nn.Module":
    kind, call = _class(name), f"({classes}, planes={shape[0]}, image_size={shape[1:]})"
    with _explaining(f"{name}{call} cannot be built"):
        net: nn.Module = kind(classes, planes=shape[0], image_size=shape[1:])
    return net


def check_own(name: str, shape: Shape, classes: int) -> None:
    """Run and export it once, so that a mistake shows before anything is trained."""
    import torch

    from judder.training.export import to_onnx

    net, images = build_own(name, shape, classes), np.zeros((3, *shape), np.float32)
    for training in (True, False):
        with _explaining(f"{name} fails on images of shape {images.shape}"), torch.no_grad():
            output = net.train(training)(torch.from_numpy(images))
        found = tuple(output.shape) if torch.is_tensor(output) else f"a {type(output).__name__}"
        if found != (3, classes):
            raise UsageError(f"{name} gives {found} for 3 images, where logits are {(3, classes)}.")
    with _explaining(f"{name} does not export to ONNX"):
        graph = Graph(to_onnx(net, images))
    with _explaining(f"{name} exports for one size of batch only, as len(x) does; use x.shape[0]"):
        graph(images).reshape(3, classes)


def _class(name: str) -> Any:
    from torch import nn

    file, _, attribute = name.rpartition(":")
    if not (path := Path(file).expanduser()).is_file():
        cause = f"{file} does not exist" if file else f"{name} lacks the class"
        raise UsageError(f"Name your own network as FILE.py:Class; {cause}.")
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
        cause = str(error).strip().partition("\n")[0].partition(" Please ")[0][:300]
        raise UsageError(f"{what}{place}. {type(error).__name__}: {cause}") from error
