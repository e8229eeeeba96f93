"""Named models. Each is a front end, a network and a recipe, over one code path."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from judder.errors import UsageError, listing
from judder.tasks.classify.card import Architecture
from judder.transforms import Features, Frontend, Scalogram, Spectrogram, features
from judder.transforms.frontend import Intake, Transform
from judder.transforms.resampling import PASS_BAND
from judder.transforms.wavelet import CGAU8_CENTRE


@dataclass(frozen=True)
class Recipe:
    """Adam with cross-entropy, on batches that hold every class equally often.

    Up to ``epochs`` run on the training part, stopping once ``patience`` of them bring no lower
    validation loss. From the best, ``final_epochs`` run on all the data as the rate falls to zero.
    """

    learning_rate: float
    batch: int
    epochs: int
    patience: int | None = None
    final_epochs: int = 0
    steps: tuple[int, int] | None = None  # least and most in an epoch; None is one pass
    weight_decay: float = 0.0
    label_smoothing: float = 0.0
    warmup_steps: int = 0
    max_gradient: float | None = None  # its norm is clipped to this
    augment: bool = False  # cut windows at any sample, not end to end, and vary their spectra


@dataclass(frozen=True)
class Preset:
    network: Architecture | None  # None is a random forest
    recipe: Recipe  # the SVM and the forest take only ``augment`` from it, to place their windows
    transform: Callable[[int], Transform]  # for a window of this length
    image: tuple[int, int]
    window: int | None = None  # a paper's own; otherwise it is fitted to the data
    pictures: bool = False  # the papers' colour pictures, in place of fitted dB levels

    def frontend(self, intake: Intake) -> Frontend:
        (height, width), transform = self.image, self.transform(intake.window)
        return Frontend(**dict(intake), transform=transform, height=height, width=width)


_ROWS, _COLUMNS = 32, 64  # the smallest image that both networks' patches divide


def _spectrogram(window: int) -> Spectrogram:
    """Frames short enough to show each impact; their bins within the shared band fill the rows."""
    n_fft = 80 * max(1, window // 2048)
    hop = max(1, (window - n_fft) // (_COLUMNS - 1))
    return Spectrogram(n_fft=n_fft, hop=hop, bins=round(PASS_BAND * n_fft), remove_mean=True)


def _scalogram(window: int) -> Scalogram:
    """Log-spaced scales: close together where structures ring, and wider apart below that."""
    knee = max(32, window / 64)
    fine = np.geomspace(CGAU8_CENTRE / PASS_BAND, knee, _ROWS - 4)
    scales = np.concatenate([fine, np.geomspace(knee, max(2 * knee, window / 12), 5)[1:]]).round(4)
    return Scalogram(scales=tuple(scales.tolist()), precision=None, decibels=True)


_SMALL = Recipe(
    learning_rate=1.5e-3,
    batch=32,
    epochs=15,
    patience=3,
    final_epochs=20,
    steps=(15, 50),
    weight_decay=0.05,
    label_smoothing=0.05,
    warmup_steps=15,
    max_gradient=1.0,
    augment=True,
)


def _small_vit(attention: str) -> Preset:
    options: dict[str, Any] = {"patch": 8, "width": 48, "depth": 3, "heads": 4, "mlp": 96}
    network = Architecture(
        kind="SeReViT", options=options | {"attention": attention, "position_std": 0.5}
    )
    return Preset(network, _SMALL, _spectrogram, (_ROWS, _COLUMNS))


_SMALL_P2VIT: dict[str, Any] = {
    "widths": [32, 48, 64, 64],
    "depths": [1, 1, 1, 1],
    "heads": [1, 2, 2, 2],
    "expansions": [2, 2, 2, 2],
    "pool_ratios": [[2, 3, 4, 8], [2, 3, 4, 8], [1, 2], [1, 2]],
    "pre_norm": True,
    "position_std": 0.3,
}

# The papers' baselines, and what timm or torchvision calls each.
BASELINES = {
    "alexnet": "alexnet",
    "densenet": "densenet121",
    "efficientnet": "efficientnet_b1",
    "googlenet": "googlenet",
    "mobilenet": "mobilenetv1_100",
    "resnet": "resnet34",
    "resnext": "resnext50_32x4d",
    "shufflenet": "shufflenet_v2_x1_0",
    "squeezenet": "squeezenet1_0",
    "vgg": "vgg16",
    "vit-b16": "vit_base_patch16_224",
}
# Batch normalisation needs many steps before its statistics settle, so there is more patience.
_LARGE = replace(_SMALL, learning_rate=2e-4, batch=16, epochs=10, patience=4, final_epochs=6)

AUTO = "auto"
PRESETS = {
    "serevit": _small_vit("selective"),
    "vit": _small_vit("plain"),
    "revit": _small_vit("revit"),
    "p2vit": Preset(
        Architecture(kind="P2ViT", options=_SMALL_P2VIT),
        replace(_SMALL, learning_rate=3e-3, final_epochs=28),
        _scalogram,
        (_ROWS, _COLUMNS),
    ),
    "forest": Preset(None, _SMALL, lambda _: Features(), (1, features.COUNT)),
    "svm": Preset(Architecture(kind="Svm", options={}), _SMALL, _spectrogram, (_ROWS, _COLUMNS)),
    **{
        name: Preset(
            Architecture(kind="Baseline", options={"name": full}), _LARGE, _spectrogram, (64, 64)
        )
        for name, full in BASELINES.items()
    },
    "serevit-paper": Preset(
        Architecture(kind="SeReViT", options={}),
        Recipe(learning_rate=1e-5, batch=16, epochs=40),
        lambda _: Spectrogram(n_fft=32, hop=5, bins=17, remove_mean=False),
        (128, 128),
        window=100,
        pictures=True,
    ),
    "p2vit-paper": Preset(
        Architecture(kind="P2ViT", options={}),
        Recipe(learning_rate=2e-4, batch=64, epochs=100),
        lambda _: Scalogram(scales=tuple(range(1, 257)), precision=16, decibels=False),
        (224, 224),
        window=5000,
        pictures=True,
    ),
}


def preset_name(given: str) -> str:
    """A preset's own name. A baseline also answers to its full one, such as ``ResNet-34``."""

    def plain(name: str) -> str:
        return re.sub(r"[-_./ ]", "", name.lower())

    names = [AUTO, "orders", *PRESETS]  # the first two are not classifiers of windows
    for name in names:
        full = plain(BASELINES.get(name, name))
        if plain(given) == plain(name) or (
            full.startswith(plain(given)) and plain(given).startswith(plain(name))
        ):
            return name
    raise UsageError(
        f"model must be one of {listing(names, 30)}, novelty, or FILE.py:Class; not {given!r}. For "
        "the models of wear, pass --target wear_um."
    )
