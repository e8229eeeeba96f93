"""The part of fitting a window classifier that needs PyTorch."""

import hashlib
from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from judder import __version__
from judder.data.corpus import Part
from judder.model.card import Network
from judder.training.export import build, restore
from judder.training.own import build_own, is_own
from judder.training.plan import Plan
from judder.transforms import Frontend


def starting_network(
    plan: Plan, network: Network, frontend: Frontend, labels: tuple[str, ...], seed: int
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
