"""Cutting images into patches."""

from collections.abc import Sequence

from torch import Tensor


def pair(size: int | Sequence[int]) -> tuple[int, int]:
    return (size, size) if isinstance(size, int) else (size[0], size[1])


def patches(x: Tensor, size: tuple[int, int]) -> Tensor:
    """``(batch, height, width, channels)`` with each patch flattened into the channels."""
    rows, columns, channels = (
        int(x.shape[1]) // size[0],
        int(x.shape[2]) // size[1],
        int(x.shape[3]),
    )
    x = x.reshape(-1, rows, size[0], columns, size[1] * channels).transpose(2, 3)
    return x.reshape(-1, rows, columns, size[0] * size[1] * channels)
