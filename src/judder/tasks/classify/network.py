"""The part of fitting a window classifier that needs PyTorch."""

import hashlib
from collections.abc import Sequence
from typing import Any

import safetensors.torch
import torch
from torch import nn

from judder import __version__, nets
from judder.data.corpus import Part
from judder.errors import ModelError
from judder.model import Model, archive
from judder.recording import Samples
from judder.tasks.classify.card import Architecture, window_card
from judder.tasks.classify.own import build_own, is_own
from judder.tasks.classify.plan import Plan
from judder.training.export import to_onnx
from judder.transforms import Frontend


def build(network: Architecture, frontend: Frontend, classes: int) -> nn.Module:
    planes, *size = frontend.shape
    net: nn.Module = getattr(nets, network.kind)(
        classes, planes=planes, image_size=size, **network.options
    )
    return net


def restore(model: Model) -> nn.Module:
    """A model's network in torch."""
    card, weights = window_card(model), model.member(archive.WEIGHTS)
    if card.network is None or not hasattr(nets, card.network.kind):
        raise ModelError(f"A {card.preset} model has none of Judder's networks.")
    try:
        with torch.random.fork_rng(devices=[]):
            net = build(card.network, card.frontend, len(model.labels))
        net.load_state_dict(safetensors.torch.load(weights))
    except (safetensors.SafetensorError, RuntimeError, TypeError) as error:
        raise ModelError("The model's weights are damaged, or are not its card's.") from error
    return net.eval()


def export(net: nn.Module, network: Architecture, example: Samples) -> tuple[bytes, bytes]:
    """A network's ONNX graph, and its weights."""
    # Copies, since safetensors refuses weights that layers share.
    weights = safetensors.torch.save({k: v.clone() for k, v in net.state_dict().items()})
    # A user's own code may have changed since the last export.
    return to_onnx(net, example, None if network.kind == "Own" else repr(network)), weights


def starting_network(
    plan: Plan, network: Architecture, frontend: Frontend, labels: tuple[str, ...], seed: int
) -> nn.Module:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        if plan.parent is None:
            if is_own(plan.preset):
                return build_own(plan.preset, frontend.shape, len(labels))
            options = network.options | ({"pretrained": True} if plan.pretrained else {})
            return build(network.model_copy(update={"options": options}), frontend, len(labels))
        net: Any = restore(plan.parent)
        if plan.new_head or labels != plan.parent.labels:
            net.head = nn.Linear(net.head.in_features, len(labels))
        return net  # type: ignore[no-any-return]


def run_key(plan: Plan, frontend: Frontend, parts: Sequence[Part], seed: int) -> str:
    """What an interrupted run must share with this one to be resumed by it."""
    data = [
        (part.item.label, part.item.entry.asset, part.item.profile.fingerprint.tolist())
        for part in parts
    ]
    parent = plan.parent.card if plan.parent else None
    run = (__version__, plan.network, plan.pretrained, plan.recipe, frontend, parent, seed, data)
    return hashlib.sha256(repr(run).encode()).hexdigest()
