"""Both networks as the papers' equations read, in plain eager PyTorch, on Judder's weights."""

import math

import torch
from torch.nn import functional


def embedded(linear, images, patch):
    """The patch embedding as the usual strided convolution."""
    weight = linear.weight.view(len(linear.weight), *patch, -1).permute(0, 3, 1, 2)
    return functional.conv2d(images, weight.contiguous(), linear.bias, patch)


def attention(queries, keys, values, heads):
    q, k, v = (each.unflatten(2, (heads, -1)).transpose(1, 2) for each in (queries, keys, values))
    logits = q @ k.transpose(2, 3) / math.sqrt(q.shape[-1])
    return logits, logits.softmax(-1) @ v


def serevit(net, images):
    x = embedded(net.embed, images, net.patch).flatten(2).transpose(1, 2)
    x = torch.cat([net.class_token.expand(len(x), -1, -1), x], 1) + net.positions
    for block in net.blocks:
        normed = block.norm1(x)
        keys, values = block.key_value(normed).chunk(2, -1)
        values = values + block.value_bias.flatten()
        logits, outputs = attention(block.query(normed), keys, values, net.heads)
        strongest = outputs[torch.arange(len(x)), logits.abs().sum((2, 3)).argmax(1)]
        x = x + block.project(outputs.transpose(1, 2).flatten(2)) + strongest
        x = x + block.mlp(block.norm2(x))
    return net.head(net.norm(x)[:, 0])


def p2vit(net, images):
    for index, stage in enumerate(net.stages):
        images = embedded(stage.embed, images, stage.patch)
        x = images.flatten(2).transpose(1, 2) + (0 if index else net.positions.flatten(0, 1))
        grid = images.shape[2:]
        for block in stage.blocks:
            if block.pre_norm:
                x = x + pooled_attention(block, stage.pyramid, block.norm1(x), grid)
                x = x + inverted_residual(block.feed_forward, block.norm2(x), grid)
            else:
                x = block.norm1(x + pooled_attention(block, stage.pyramid, x, grid))
                x = block.norm2(x + inverted_residual(block.feed_forward, x, grid))
        images = as_map(x, grid)
    return net.head(net.norm(x).mean(1))


def as_map(tokens, grid):
    return tokens.transpose(1, 2).unflatten(2, grid).contiguous()


def depthwise(maps, weight, bias):
    return functional.conv2d(maps, weight, bias, padding=1, groups=len(weight))


def pooled_attention(block, pyramid, x, grid):
    maps, levels = as_map(x, grid), []
    conv, count = pyramid.encode, len(pyramid.sizes)
    for size, weight, bias in zip(
        pyramid.sizes, conv.weight.chunk(count), conv.bias.chunk(count), strict=True
    ):
        level = functional.adaptive_avg_pool2d(maps, size)
        levels.append((level + depthwise(level, weight, bias)).flatten(2))
    pooled = block.pool_norm(torch.cat(levels, 2).transpose(1, 2))
    _, outputs = attention(block.query(x), *block.key_value(pooled).chunk(2, -1), block.heads)
    return block.project(outputs.transpose(1, 2).flatten(2))


def inverted_residual(layers, x, grid):
    hidden = depthwise(
        as_map(functional.hardswish(layers[0](x)), grid), layers[2].weight, layers[2].bias
    )
    return layers[4](functional.hardswish(hidden).flatten(2).transpose(1, 2))


FORWARD = {"SeReViT": serevit, "P2ViT": p2vit}
