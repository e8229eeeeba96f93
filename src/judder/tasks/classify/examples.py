"""Windows that a model was scored on, with where it looked. Looking inside needs PyTorch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from judder.data.corpus import Part
from judder.errors import installed
from judder.model import Model
from judder.recording import Samples
from judder.tasks.classify.card import window_card
from judder.transforms import Frontend
from judder.transforms.resampling import windowed

MOST = 6  # classes that a report has room for
_CHOICE_WINDOWS = 64  # enough to show each head's share


@dataclass(frozen=True)
class Example:
    true: str
    label: str  # the model's answer for this window
    maps: list[list[list[float]]]  # (channels, height, width), before scaling
    attention: list[list[float]] | None  # each patch's share, for the papers' networks


def examples(model: Model, parts: Sequence[Part]) -> list[Example]:
    """The middle window of each part."""
    frontend = window_card(model).frontend
    windows = np.array([_middle(frontend, part) for part in parts])
    attention: Sequence[list[list[float]] | None] = [None] * len(parts)
    if _inspectable(model, "SeReViT", "P2ViT"):
        import torch

        from judder.tasks.classify.network import restore

        images = torch.from_numpy(frontend.images(windows)[:: frontend.views])
        with torch.no_grad():
            attention = restore(model).attention_map(images).tolist()  # type: ignore[operator]
    answers = window_card(model).probabilities(model.graph, windows).argmax(axis=1)
    return [
        Example(part.item.label, model.labels[answer], maps, shares)
        for part, answer, maps, shares in zip(
            parts, answers, frontend.maps(windows).tolist(), attention, strict=True
        )
    ]


def head_shares(model: Model, parts: Sequence[Part]) -> list[list[float]] | None:
    """For each block of a SeReViT, how often each head is selected on these parts."""
    if not _inspectable(model, "SeReViT"):
        return None
    import torch

    from judder.tasks.classify.network import restore

    frontend = window_card(model).frontend
    windows = [_middle(frontend, part) for part in parts[:: -(-len(parts) // _CHOICE_WINDOWS)]]
    images = torch.from_numpy(frontend.images(np.array(windows)))
    with torch.no_grad():
        chosen = restore(model).head_choices(images)  # type: ignore[operator]
    return None if chosen is None else list(chosen.mean(0).tolist())


def _inspectable(model: Model, *kinds: str) -> bool:
    network = window_card(model).network
    return network is not None and network.kind in kinds and installed("train")


def _middle(frontend: Frontend, part: Part) -> Samples:
    span = 3.1 * frontend.window_s / part.item.duration_s
    margin = max(part.stop - part.start - span, 0) / 2
    signal = Part(part.item, part.start + margin, part.stop - margin).signal()
    windows = np.concatenate(list(windowed(frontend.condition(signal), frontend.window, 4)))
    middle: Samples = windows[len(windows) // 2]
    return middle
