"""P2ViT (Zheng et al., 2025). Feature maps are ``(batch, height, width, channels)`` inside."""

import math
from collections.abc import Sequence
from itertools import product

import torch
from torch import Tensor, nn
from torch.nn import functional

from judder.errors import UsageError
from judder.nets.patches import pair, patches

POOL_RATIOS = ((12, 16, 20, 24), (6, 8, 10, 12), (3, 4, 5, 6), (1, 2, 3, 4))


def averaging_matrix(side: int, size: int) -> Tensor:
    """Adaptive average pooling along one axis, as a ``(size, side)`` matrix that exports well."""
    matrix = torch.zeros(size, side)
    for row in range(size):
        start, stop = row * side // size, math.ceil((row + 1) * side / size)
        matrix[row, start:stop] = 1 / (stop - start)
    return matrix


class Depthwise(nn.Conv2d):
    """A 3 x 3 depthwise convolution of channels-last maps."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, channels, 3, padding=1, groups=channels)

    def forward(self, input: Tensor) -> Tensor:
        # oneDNN trains five times slower on maps lower than the kernel, unless they come padded.
        low = self.training and input.shape[1] < 3
        maps = (functional.pad(input, (0, 0, 1, 1, 1, 1)) if low else input).permute(0, 3, 1, 2)
        return functional.conv2d(
            maps, self.weight, self.bias, padding=int(not low), groups=self.groups
        ).permute(0, 2, 3, 1)


class Pyramid(nn.Module):
    """Eqs. 6 and 7: pool at each ratio, and encode position. A stage's blocks share one.

    Every level is laid on a map as large as the largest, with zeros round it and channels of its
    own, so that one convolution serves them all.
    """

    pooling: Tensor
    filled: Tensor

    def __init__(self, grid: tuple[int, int], width: int, ratios: Sequence[int]) -> None:
        super().__init__()
        self.sizes = [tuple(max(1, round(side / ratio)) for side in grid) for ratio in ratios]
        self.size = max(self.sizes)
        pooling = torch.zeros(*self.size, len(ratios), math.prod(grid))
        filled = []
        for level, (rows, columns) in enumerate(self.sizes):
            means = torch.kron(*map(averaging_matrix, grid, (rows, columns)))
            pooling[:rows, :columns, level] = means.view(rows, columns, -1)
            cells = product(range(rows), range(columns))
            filled += [(row * self.size[1] + column) * len(ratios) + level for row, column in cells]
        self.register_buffer("pooling", pooling.flatten(0, 2), persistent=False)
        self.register_buffer("filled", torch.tensor(filled), persistent=False)
        self.encode = Depthwise(len(ratios) * width)

    def forward(self, x: Tensor) -> Tensor:
        pooled = self.pooling @ x.flatten(1, 2)
        maps = pooled.view(-1, *self.size, self.encode.in_channels)
        encoded: Tensor = (maps + self.encode(maps)).view(-1, len(self.pooling), int(x.shape[-1]))
        return encoded.index_select(1, self.filled)


class PoolingBlock(nn.Module):
    def __init__(
        self, width: int, heads: int, expansion: int, pre_norm: bool, depthwise: bool
    ) -> None:
        super().__init__()
        self.heads, self.pre_norm = heads, pre_norm
        self.norm1, self.norm2, self.pool_norm = (nn.LayerNorm(width) for _ in range(3))
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.project = nn.Linear(width, width)
        hidden = expansion * width
        self.feed_forward = nn.Sequential(  # Eq. 14, the inverted residual block
            nn.Linear(width, hidden),
            nn.Hardswish(),
            *([Depthwise(hidden), nn.Hardswish()] if depthwise else []),
            nn.Linear(hidden, width),
        )

    def forward(self, x: Tensor, pyramid: Pyramid | None, seen: list[Tensor] | None) -> Tensor:
        if self.pre_norm:
            x = x + self._attend(self.norm1(x), pyramid, seen)
            output: Tensor = x + self.feed_forward(self.norm2(x))
        else:  # Eq. 5
            x = self.norm1(x + self._attend(x, pyramid, seen))
            output = self.norm2(x + self.feed_forward(x))
        return output

    def _attend(self, x: Tensor, pyramid: Pyramid | None, seen: list[Tensor] | None) -> Tensor:
        rows, columns, width = map(int, x.shape[1:])
        each = width // self.heads
        pooled = self.pool_norm(pyramid(x) if pyramid else x.flatten(1, 2))  # Eq. 8
        query = self.query(x).view(-1, rows * columns, self.heads, each).transpose(1, 2)  # Eq. 10
        both = self.key_value(pooled).view(-1, int(pooled.shape[1]), 2 * self.heads, each)
        key, value = both.transpose(1, 2).split(self.heads, dim=1)

        def shares() -> Tensor:  # Eq. 11
            return torch.softmax(query @ (key / math.sqrt(each)).transpose(2, 3), -1)

        if seen is not None:
            mean = shares().mean((1, 2))
            spread = mean @ pyramid.pooling[pyramid.filled] if pyramid else mean
            seen.append(spread.view(-1, rows, columns))
        # The fused kernel is slower for a few pooled keys, but without it all keys take gigabytes.
        fused = functional.scaled_dot_product_attention
        output = shares() @ value if pyramid else fused(query, key, value)
        projected: Tensor = self.project(output.transpose(1, 2).reshape(-1, rows, columns, width))
        return projected


class Stage(nn.Module):
    def __init__(
        self,
        patch: int,
        inputs: int,
        width: int,
        pyramid: Pyramid | None,
        blocks: list[PoolingBlock],
    ) -> None:
        super().__init__()
        self.patch = patch, patch
        self.embed = nn.Linear(patch * patch * inputs, width)
        self.pyramid = pyramid
        self.blocks = nn.ModuleList(blocks)

    def forward(self, x: Tensor, positions: Tensor | None, seen: list[Tensor] | None) -> Tensor:
        tokens: Tensor = self.embed(patches(x, self.patch))
        if positions is not None:
            tokens = tokens + positions.to(tokens.dtype)
        for block in self.blocks:
            tokens = block(tokens, self.pyramid, seen)
        return tokens


class P2ViT(nn.Module):
    """A four-stage ViT whose keys and values come from a pooling pyramid.

    Args:
        classes: Logits to give.
        planes: Of the input image.
        image_size: Its side, or its height and width; multiples of 32.
        pool_ratios: For each stage. None gives full self-attention, for the ablation.
        depthwise: False takes the convolution out of the feed-forward network, likewise.
        pre_norm: Normalise before each branch, which trains more safely than the paper's Eq. 5.
        position_std: Of the learned positions at the start, as in `SeReViT`.
    """

    def __init__(
        self,
        classes: int = 3,
        *,
        planes: int = 3,
        image_size: int | Sequence[int] = 224,
        widths: Sequence[int] = (48, 96, 240, 384),
        depths: Sequence[int] = (2, 2, 6, 3),
        heads: Sequence[int] = (1, 2, 5, 8),
        expansions: Sequence[int] = (8, 8, 4, 4),
        pool_ratios: Sequence[Sequence[int]] | None = POOL_RATIOS,
        depthwise: bool = True,
        pre_norm: bool = False,
        position_std: float = 0.02,
    ) -> None:
        super().__init__()
        size, stride = pair(image_size), 2 ** (len(widths) + 1)
        if size[0] % stride or size[1] % stride:
            raise UsageError(f"image_size must be a multiple of {stride}, not {size}.")
        self.positions = nn.Parameter(
            position_std * torch.randn(size[0] // 4, size[1] // 4, widths[0])
        )
        self.stages = nn.ModuleList()
        for index, (inputs, width) in enumerate(zip([planes, *widths], widths, strict=False)):
            grid = size[0] >> (index + 2), size[1] >> (index + 2)
            pyramid = Pyramid(grid, width, pool_ratios[index]) if pool_ratios else None
            blocks = [
                PoolingBlock(width, heads[index], expansions[index], pre_norm, depthwise)
                for _ in range(depths[index])
            ]
            self.stages.append(Stage(2 if index else 4, inputs, width, pyramid, blocks))
        self.norm = nn.LayerNorm(widths[-1]) if pre_norm else nn.Identity()
        self.head = nn.Linear(widths[-1], classes)

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.head(self.features(images))
        return logits

    def features(self, images: Tensor) -> Tensor:
        """The mean of the last stage's tokens, ``(batch, width)``."""
        features: Tensor = self.norm(self._stages(images)[-1]).mean((1, 2))
        return features

    def feature_maps(self, images: Tensor) -> list[Tensor]:
        """B1 to B4, each ``(batch, channels, height, width)``."""
        return [each.permute(0, 3, 1, 2) for each in self._stages(images)]

    def attention_map(self, images: Tensor) -> Tensor:
        """Attention to pooled tokens, spread back over the patches that they average.

        It is the mean over blocks, heads and queries, as ``(batch, rows, columns)``.
        """
        seen: list[Tensor] = []
        self._stages(images, seen)
        maps = [functional.interpolate(each[:, None], seen[0].shape[1:])[:, 0] for each in seen]
        return torch.stack([each / each.sum((1, 2), keepdim=True) for each in maps]).mean(0)

    def _stages(self, images: Tensor, seen: list[Tensor] | None = None) -> list[Tensor]:
        maps = [images.permute(0, 2, 3, 1)]
        for index, stage in enumerate(self.stages):
            maps.append(stage(maps[-1], None if index else self.positions, seen))
        return maps[1:]
