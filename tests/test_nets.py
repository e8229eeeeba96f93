"""Each network against its equations, written out one sample and one head at a time."""

import math

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from judder.nets import P2ViT, SeReViT
from judder.nets.p2vit import averaging_matrix

VIT = {"image_size": (8, 12), "patch": 4, "width": 10, "depth": 3, "heads": 4, "mlp": 14}
P2 = {
    "image_size": (96, 64),
    "widths": (6, 8, 12, 8),
    "depths": (2, 1, 2, 1),
    "heads": (1, 2, 3, 4),
}
RATIOS = ((12, 16, 20, 24), (6, 8, 10, 12), (3, 4, 5, 6), (1, 2, 3, 4))
NORMS = {
    "l1": lambda logits: torch.linalg.vector_norm(logits, 1),
    "l2": lambda logits: torch.linalg.vector_norm(logits, 2),
    "linf": lambda logits: torch.linalg.vector_norm(logits, math.inf),
    "induced": lambda logits: torch.linalg.matrix_norm(logits, 1),
}


def scrambled(net, count=5):
    """The network with no bias at zero and no gain at one, and some images for it."""
    torch.manual_seed(0)
    for parameter in net.parameters():
        parameter.data = 0.3 * torch.randn_like(parameter)
    size = (VIT if isinstance(net, SeReViT) else P2)["image_size"]
    return net.double(), torch.randn(count, 3, *size, dtype=torch.double)


def cut(image, side):
    """A (channels, height, width) image as one row for each patch, in reading order."""
    return torch.stack(
        [
            image[:, top : top + side, left : left + side].permute(1, 2, 0).flatten()
            for top in range(0, image.shape[1], side)
            for left in range(0, image.shape[2], side)
        ]
    )


def literal_vit(net, image, attention, norm):
    x = torch.cat([net.class_token[0], net.embed(cut(image, 4))]) + net.positions[0]
    earlier, choices = None, []
    for block in net.blocks:
        normed = block.norm1(x)
        queries, both = block.query(normed).chunk(4, 1), block.key_value(normed).chunk(8, 1)
        logits = [q @ k.T / math.sqrt(10) for q, k in zip(queries, both[:4], strict=True)]  # Eq. 1
        if attention == "revit" and earlier:
            pairs = zip(logits, earlier, strict=True)
            logits = [net.alpha * now + (1 - net.alpha) * before for now, before in pairs]
        earlier = logits
        values = torch.stack(both[4:]) + block.value_bias[:, None]
        heads = [a.softmax(1) @ v for a, v in zip(logits, values, strict=True)]  # Eqs. 2, 3
        choices.append(max(range(4), key=lambda head: NORMS[norm](logits[head])))  # Eq. 4
        residual = {"selective": heads[choices[-1]], "fixed": heads[0]}.get(attention, 0)
        x = x + block.project(torch.cat(heads, 1)) + residual  # Eq. 5
        x = x + block.mlp[2](functional.gelu(block.mlp[0](block.norm2(x))))
    return net.head(net.norm(x[0])), choices


@pytest.mark.parametrize(
    ("attention", "norm"),
    [*(("selective", norm) for norm in NORMS), ("fixed", "l1"), ("plain", "l1"), ("revit", "l1")],
)
def test_serevit_follows_its_equations_forwards_and_backwards(attention, norm):
    net, images = scrambled(SeReViT(3, **VIT, attention=attention, norm=norm), 12)
    logits, choices = zip(
        *(literal_vit(net, image, attention, norm) for image in images), strict=True
    )

    def gradients(outputs):
        return torch.autograd.grad(outputs.square().sum(), list(net.parameters()))

    expected = gradients(torch.stack(logits))
    for batch in (12, 2):  # with its weights folded, and not
        found = torch.cat([net(each) for each in images.split(batch)])
        assert_close(found, torch.stack(logits))
        assert_close(gradients(found), expected)
    if attention == "selective":
        assert net.head_choices(images).argmax(2).tolist() == list(choices)
        assert len(set(map(tuple, choices))) > 1, "the choice must vary for this test to mean much"


def depthwise(conv, image, level=0):
    own = slice(level * len(image), (level + 1) * len(image))
    return functional.conv2d(image, conv.weight[own], conv.bias[own], padding=1, groups=len(image))


def literal_p2vit(net, image, pre_norm, pyramid, convolve):
    maps = []
    for index, stage in enumerate(net.stages):
        side = 2 if index else 4
        grid = image.shape[1] // side, image.shape[2] // side
        x = stage.embed(cut(image, side)) + (0 if index else net.positions.flatten(0, 1))

        def attend(block, x, index=index, stage=stage, grid=grid):
            pooled = x
            if pyramid:
                levels = []
                for number, ratio in enumerate(RATIOS[index]):
                    size = [max(1, round(each / ratio)) for each in grid]
                    level = functional.adaptive_avg_pool2d(x.T.reshape(-1, *grid), size)  # Eq. 6
                    encoded = depthwise(stage.pyramid.encode, level, number) + level  # Eq. 7
                    levels.append(encoded.flatten(1).T)
                pooled = torch.cat(levels)
            keys, values = block.key_value(block.pool_norm(pooled)).chunk(2, 1)  # Eqs. 8, 10
            split = (each.chunk(P2["heads"][index], 1) for each in (block.query(x), keys, values))
            heads = [
                (q @ k.T / math.sqrt(k.shape[1])).softmax(1) @ v  # Eq. 11
                for q, k, v in zip(*split, strict=True)
            ]
            return block.project(torch.cat(heads, 1))

        def feed(block, x, grid=grid):  # Eqs. 13 to 15
            hidden = functional.hardswish(block.feed_forward[0](x))
            if convolve:
                convolved = depthwise(block.feed_forward[2], hidden.T.reshape(-1, *grid))
                hidden = functional.hardswish(convolved).flatten(1).T
            return block.feed_forward[-1](hidden)

        for block in stage.blocks:
            if pre_norm:
                x = x + attend(block, block.norm1(x))
                x = x + feed(block, block.norm2(x))
            else:  # Eq. 5
                x = block.norm1(x + attend(block, x))
                x = block.norm2(x + feed(block, x))
        image = x.T.reshape(-1, *grid)
        maps.append(image)
    return net.head((net.norm(x) if pre_norm else x).mean(0)), maps


@pytest.mark.parametrize(
    ("pre_norm", "pyramid", "convolve"),
    [(False, True, True), (True, True, True), (False, False, True), (False, True, False)],
)
def test_p2vit_follows_its_equations(pre_norm, pyramid, convolve):
    options = {"pre_norm": pre_norm, "depthwise": convolve} | (
        {} if pyramid else {"pool_ratios": None}
    )
    net, images = scrambled(P2ViT(3, **P2, **options), 2)
    for index, image in enumerate(images):
        logits, maps = literal_p2vit(net, image, pre_norm, pyramid, convolve)
        for training in (True, False):
            assert_close(net.train(training)(images)[index], logits, atol=1e-5, rtol=1e-5)
        assert_close([each[index] for each in net.feature_maps(images)], maps, atol=1e-5, rtol=1e-5)


def test_averaging_matrices_are_torchs_adaptive_pooling():
    for side in range(1, 58):
        for size in range(1, side + 1):
            expected = functional.adaptive_avg_pool1d(torch.eye(side), size).T
            assert_close(averaging_matrix(side, size), expected)


@pytest.mark.parametrize(("kind", "millions"), [(SeReViT, 171), (P2ViT, 11)])
def test_paper_sizes(kind, millions):
    with torch.device("meta"):
        count = sum(parameter.numel() for parameter in kind().parameters())
    assert count / 1e6 == pytest.approx(millions, abs=0.6)


@pytest.mark.parametrize("make", [lambda: SeReViT(3, **VIT), lambda: P2ViT(3, **P2)])
def test_an_answer_does_not_depend_on_its_batch(make):
    net, images = scrambled(make())
    assert_close(torch.cat([net(image[None]) for image in images]), net(images))
    assert_close(net(images.flip(0)).flip(0), net(images))
    shares = net.float().attention_map(images.float())
    assert shares.min() >= 0
    assert_close(shares.sum((1, 2)), torch.ones(5))
