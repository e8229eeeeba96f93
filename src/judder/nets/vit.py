"""SeReViT (Sharma and Verma, 2026), with the plain ViT and ReViT as its attention variants."""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, get_args

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, linear

from judder.errors import UsageError
from judder.nets.patches import pair, patches

Attention = Literal["selective", "fixed", "plain", "revit"]
Norm = Literal["l1", "l2", "linf", "induced"]


class Trace(NamedTuple):
    """What one block's attention did."""

    logits: Tensor  # (batch, queries, heads, keys), before softmax
    chosen: Tensor | None  # (batch,): the head whose output is the residual


def head_norms(logits: Tensor, norm: Norm) -> Tensor:
    """Eq. 4's norm of each head's logits, as ``(batch, heads)``. It carries no gradient."""
    sizes = logits.detach().abs()
    if norm == "linf":
        return sizes.amax((1, 3))
    columns = (sizes.square() if norm == "l2" else sizes).sum(1, dtype=torch.float32)
    return columns.amax(-1) if norm == "induced" else columns.sum(-1)  # a root keeps the order


class EncoderBlock(nn.Module):
    """A pre-norm encoder block. Every head is as wide as the embedding, as Eq. 5 requires.

    Tokens meet each head's query and key weights one after the other, and later its value and
    output weights. With many tokens, or in an export, it is quicker to ``fold`` each pair into one
    matrix first. Keys have no bias, since the softmax would hide it from every gradient.
    """

    def __init__(self, width: int, heads: int, mlp: int, attention: Attention, norm: Norm) -> None:
        super().__init__()
        self.heads, self.attention, self.norm = heads, attention, norm
        self.norm1 = nn.LayerNorm(width)
        self.query = nn.Linear(width, heads * width)
        self.key_value = nn.Linear(width, 2 * heads * width, bias=False)
        self.value_bias = nn.Parameter(torch.zeros(heads, width))
        self.project = nn.Linear(heads * width, width)
        self.norm2 = nn.LayerNorm(width)
        self.mlp = nn.Sequential(nn.Linear(width, mlp), nn.GELU(), nn.Linear(mlp, width))

    def forward(
        self, x: Tensor, earlier: Trace | None, alpha: Tensor | None, class_token_only: bool
    ) -> tuple[Tensor, Trace]:
        """With ``class_token_only``, no other token is given an output."""
        tokens, width = int(x.shape[1]), int(x.shape[2])
        rows = 1 if class_token_only else tokens
        fold = torch.compiler.is_exporting() or len(x) * tokens > 2 * width
        key, value = self.key_value.weight.to(x.dtype).view(2, self.heads, width, width).unbind()
        normed, probe = self.norm1(x), self._probe(key, fold)

        def logits_of(asking: Tensor) -> Tensor:  # Eq. 1
            count = int(asking.shape[1])
            probes = probe(asking).reshape(-1, count * self.heads, width)
            return torch.bmm(probes, normed.transpose(1, 2)).view(-1, count, self.heads, tokens)

        logits = logits_of(normed[:, :rows])
        if earlier is not None and alpha is not None:
            logits = alpha * logits + (1 - alpha) * earlier.logits[:, :rows]  # ReViT
        shares = logits.softmax(-1).view(-1, rows * self.heads, tokens)  # Eq. 2
        mixed = (shares @ normed).view(-1, rows, self.heads, width)
        chosen = added = None
        if self.attention == "selective":
            with torch.no_grad():  # Eq. 4, for each sample
                whole = logits_of(normed.detach()) if class_token_only else logits
                chosen = added = head_norms(whole, self.norm).argmax(1)
        elif self.attention == "fixed":
            added = torch.zeros_like(x[:, 0, 0], dtype=torch.long)
        x = x[:, :rows] + self._output(mixed, value, added, fold)
        return x + self.mlp(self.norm2(x)), Trace(logits, chosen)

    def _probe(self, key: Tensor, fold: bool) -> Callable[[Tensor], Tensor]:
        """From a token to what, for each head, multiplies another token to give their logit."""
        heads, width, _ = map(int, key.shape)
        if fold:
            scaled = key.transpose(1, 2) / math.sqrt(width)
            weight = (scaled @ self.query.weight.view(heads, width, width)).flatten(0, 1)
            bias = (scaled @ self.query.bias.view(heads, width, 1)).flatten()
            return lambda x: linear(x, weight, bias)
        return lambda x: torch.einsum(
            "bthq,hqi->bthi", self.query(x).unflatten(2, (heads, width)) / math.sqrt(width), key
        )

    def _output(self, mixed: Tensor, value: Tensor, added: Tensor | None, fold: bool) -> Tensor:
        """Eqs. 3 and 5, from each head's mix of tokens and each sample's head to add, if any."""
        rows, heads, width = map(int, mixed.shape[1:])
        samples = torch.arange(mixed.shape[0], device=mixed.device)
        if not fold:
            values = torch.einsum("bthi,hvi->bthv", mixed, value) + self.value_bias.to(value.dtype)
            output: Tensor = self.project(values.flatten(2))
            return output if added is None else output + values[samples, :, added]
        weight = self.project.weight.view(width, heads, width).transpose(0, 1) @ value
        bias = self.project(self.value_bias.flatten())
        output = linear(
            mixed.view(-1, rows, heads * width), weight.transpose(0, 1).flatten(1), bias
        )
        if added is None:
            return output
        own = embedding(added, value.flatten(1)).view(-1, width, width).transpose(1, 2)
        own_bias = embedding(added, self.value_bias.to(value.dtype))[:, None]
        return output + mixed[samples, :, added] @ own + own_bias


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
        self.blocks = nn.ModuleList(
            EncoderBlock(width, heads, mlp, attention, norm) for _ in range(depth)
        )
        self.alpha = nn.Parameter(torch.tensor(0.5)) if attention == "revit" else None
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, classes)
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.xavier_uniform_(module.weight)
                if module.bias is not None:
                    nn.init.zeros_(module.bias)

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.head(self.features(images))
        return logits

    def features(self, images: Tensor, traces: list[Trace] | None = None) -> Tensor:
        """The class token, ``(batch, width)``. Each block's `Trace` is added to ``traces``."""
        embedded = self.embed(patches(images.permute(0, 2, 3, 1), self.patch)).flatten(1, 2)
        x = torch.cat([self.class_token.expand(images.shape[0], -1, -1), embedded], 1)
        x = (x + self.positions).to(embedded.dtype)  # under autocast, this saves many conversions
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
            attention = trace.logits.softmax(-1).mean(2)
            share = (share + share[..., : attention.shape[1]] @ attention) / 2
        share = share[:, 0, 1:]
        return (share / share.sum(1, keepdim=True)).view(-1, *self.grid)

    def head_choices(self, images: Tensor) -> Tensor | None:
        """The selected heads, one-hot as ``(batch, depth, heads)``; None for other variants."""
        chosen = [trace.chosen for trace in self._traces(images) if trace.chosen is not None]
        return torch.eye(self.heads)[torch.stack(chosen, 1).cpu()] if chosen else None
