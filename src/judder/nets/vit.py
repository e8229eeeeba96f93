"""SeReViT (Sharma and Verma, 2026), with the plain ViT and ReViT as its attention variants."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

import torch
from torch import Tensor, nn

from judder.errors import UsageError
from judder.nets.patches import pair, patches

Attention = Literal["selective", "fixed", "plain", "revit"]
Norm = Literal["l1", "l2", "linf", "induced"]


class Trace(NamedTuple):
    """What one block's attention did."""

    logits: Tensor  # (batch, heads, tokens, tokens), before softmax
    chosen: Tensor | None  # (batch,): the head whose output is the residual


def head_norms(logits: Tensor, norm: Norm) -> Tensor:
    """Eq. 4's norm of each head's logits, as ``(batch, heads)``. It carries no gradient."""
    sizes = logits.detach().float().abs()
    if norm == "induced":
        return sizes.sum(-2).amax(-1)
    if norm == "linf":
        return sizes.amax((-2, -1))
    return (sizes.square() if norm == "l2" else sizes).sum((-2, -1))  # a root keeps the order


class Block(nn.Module):
    """A pre-norm encoder block. Every head is as wide as the embedding, as Eq. 5 requires."""

    def __init__(self, width: int, heads: int, mlp: int, attention: Attention, norm: Norm) -> None:
        super().__init__()
        self.heads, self.attention, self.norm = heads, attention, norm
        self.norm1 = nn.LayerNorm(width)
        self.query = nn.Linear(width, heads * width)
        self.key_value = nn.Linear(width, 2 * heads * width)
        self.project = nn.Linear(heads * width, width)
        self.norm2 = nn.LayerNorm(width)
        self.mlp = nn.Sequential(nn.Linear(width, mlp), nn.GELU(), nn.Linear(mlp, width))

    def forward(
        self, x: Tensor, earlier: Trace | None, alpha: Tensor | None, class_token_only: bool
    ) -> tuple[Tensor, Trace]:
        tokens, width = int(x.shape[1]), int(x.shape[2])
        normed = self.norm1(x)
        query = self.query(normed).view(-1, tokens, self.heads, width).transpose(1, 2)
        both = self.key_value(normed).view(-1, tokens, 2 * self.heads, width).transpose(1, 2)
        key, value = both.split(self.heads, dim=1)
        logits = query @ key.transpose(2, 3) / math.sqrt(width)  # Eq. 1
        if earlier is not None and alpha is not None:
            logits = alpha * logits + (1 - alpha) * earlier.logits  # ReViT
        if class_token_only:  # the head reads no other token of the last block
            tokens, x = 1, x[:, :1]
        outputs = logits[:, :, :tokens].softmax(-1) @ value  # Eqs. 2 and 3
        x = x + self.project(outputs.transpose(1, 2).reshape(-1, tokens, self.heads * width))
        chosen = None
        if self.attention == "selective":
            chosen = head_norms(logits, self.norm).argmax(1)  # Eq. 4, for each sample
            x = x + outputs[torch.arange(outputs.shape[0], device=x.device), chosen]  # Eq. 5
        elif self.attention == "fixed":
            x = x + outputs[:, 0]
        return x + self.mlp(self.norm2(x)), Trace(logits, chosen)


class SeReViT(nn.Module):
    """A ViT that adds the output of its strongest attention head as a residual.

    Args:
        classes: Logits to give.
        planes: Of the input image.
        image_size: Its side, or its height and width.
        patch: A patch's side, or its height and width.
        attention: ``selective`` is the paper's. At equal size, ``fixed`` always adds the first
            head, ``plain`` adds none, and ``revit`` carries logits from block to block instead.
        norm: What ranks the heads: the entrywise ``l1``, ``l2`` or ``linf`` norm of their
            logits, or the ``induced`` 1-norm.
        position_std: Of the learned positions at the start. Height in these images is frequency,
            so a small network learns much sooner from a large value.
    """

    def __init__(
        self,
        classes: int = 4,
        *,
        planes: int = 3,
        image_size: int | Sequence[int] = 128,
        patch: int | Sequence[int] = 16,
        width: int = 768,
        depth: int = 12,
        heads: int = 4,
        mlp: int = 3072,
        attention: Attention = "selective",
        norm: Norm = "l1",
        position_std: float = 0.02,
    ) -> None:
        super().__init__()
        for name, given, kind in [("attention", attention, Attention), ("norm", norm, Norm)]:
            if given not in get_args(kind):
                raise UsageError(f"{name} must be one of {get_args(kind)}, not {given!r}.")
        size, self.patch = pair(image_size), pair(patch)
        if size[0] % self.patch[0] or size[1] % self.patch[1]:
            raise UsageError(f"image_size {size} is not a multiple of patch {self.patch}.")
        self.heads = heads
        self.grid = size[0] // self.patch[0], size[1] // self.patch[1]
        self.embed = nn.Linear(planes * math.prod(self.patch), width)
        self.class_token = nn.Parameter(0.02 * torch.randn(1, 1, width))
        self.positions = nn.Parameter(
            position_std * torch.randn(1, math.prod(self.grid) + 1, width)
        )
        self.blocks = nn.ModuleList(Block(width, heads, mlp, attention, norm) for _ in range(depth))
        self.alpha = nn.Parameter(torch.tensor(0.5)) if attention == "revit" else None
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, classes)
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.xavier_uniform_(module.weight)
                nn.init.zeros_(module.bias)

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.head(self.features(images))
        return logits

    def features(self, images: Tensor, traces: list[Trace] | None = None) -> Tensor:
        """The class token, ``(batch, width)``. Each block's `Trace` is added to ``traces``."""
        x = self.embed(patches(images.permute(0, 2, 3, 1), self.patch)).flatten(1, 2)
        x = torch.cat([self.class_token.expand(x.shape[0], -1, -1), x], 1) + self.positions
        trace = None
        for number, block in enumerate(self.blocks, 1):
            x, trace = block(x, trace, self.alpha, number == len(self.blocks))
            if traces is not None:
                traces.append(trace)
        features: Tensor = self.norm(x[:, 0])
        return features

    def _traces(self, images: Tensor) -> list[Trace]:
        traces: list[Trace] = []
        self.features(images, traces)
        return traces

    def attention_map(self, images: Tensor) -> Tensor:
        """Each patch's share of the class token's attention rollout: ``(batch, rows, columns)``."""
        share = torch.eye(self.positions.shape[1], device=images.device)[:1]
        for trace in reversed(self._traces(images)):
            share = (share + share @ trace.logits.softmax(-1).mean(1)) / 2
        share = share[:, 0, 1:]
        return (share / share.sum(1, keepdim=True)).view(-1, *self.grid)

    def head_choices(self, images: Tensor) -> Tensor | None:
        """The selected heads, one-hot as ``(batch, depth, heads)``; None for other variants."""
        chosen = [trace.chosen for trace in self._traces(images) if trace.chosen is not None]
        return torch.eye(self.heads)[torch.stack(chosen, 1).cpu()] if chosen else None
