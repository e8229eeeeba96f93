"""The benchmark's plain networks must compute what Judder's do, or its ratios mean nothing."""

import runpy
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from judder.nets import P2ViT, SeReViT

PLAIN = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "plain.py"))["FORWARD"]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (SeReViT, {"width": 12, "depth": 2, "mlp": 20}),
        (P2ViT, {"depths": (1, 1, 1, 1)}),
        (P2ViT, {"depths": (1, 1, 1, 1), "pre_norm": True}),
    ],
)
def test_the_plain_networks_give_the_same_logits(kind, options):
    torch.manual_seed(0)
    net, images = kind(3, image_size=64, **options), torch.randn(4, 3, 64, 64)
    assert_close(PLAIN[kind.__name__](net, images), net(images), atol=1e-4, rtol=1e-4)
