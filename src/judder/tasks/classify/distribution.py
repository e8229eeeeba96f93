"""Noticing windows that are out of distribution, by the distance to their nearest neighbour."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat

from judder.recording import Samples
from judder.schema import Schema
from judder.transforms import features

Floats = NDArray[np.float32]


def shape_of(windows: Samples) -> Floats:
    """The classic features of each channel, but for its level, which depends on units."""
    return features.features(windows)[..., features.LEVELS :]


def squared_distances(a: Floats, b: Floats) -> Floats:
    """For each channel, between each row of ``a`` and each of ``b``: ``(channels, a, b)``."""
    a, b = a.transpose(1, 0, 2), b.transpose(1, 2, 0)
    squares: Floats = (a * a).sum(2, keepdims=True) - 2 * a @ b + (b * b).sum(1, keepdims=True)
    return squares.clip(0)


class Distribution(Schema):
    """Statistics of some training windows, and how far from the nearest a window may lie."""

    points_db: list[list[list[float]]] = Field(min_length=1)  # by window, channel and feature
    spreads_db: list[list[PositiveFloat]]  # of each channel's features, within a class
    reach: list[PositiveFloat]  # for each channel, in spreads

    @cached_property
    def _scaled(self) -> tuple[Floats, Floats]:
        spreads = np.array(self.spreads_db, np.float32)
        return np.array(self.points_db, np.float32) / spreads, spreads

    def compare(self, windows: Samples) -> tuple[NDArray[np.bool_], Floats]:
        """Whether each channel of each window is out of reach, and its dB over the nearest."""
        points, spreads = self._scaled
        scaled = shape_of(windows) / spreads
        squares = squared_distances(scaled, points)
        nearest = points[squares.argmin(2).T, np.arange(len(spreads))]
        return np.square(self.reach) < squares.min(2).T, (scaled - nearest) * spreads

    def reason(self, channel: int, name: str, excess_db: Floats, sample_rate: float) -> str:
        """Names the feature that differs most, given a channel's mean excess."""
        index = int(np.abs(excess_db / self._scaled[1][channel]).argmax())
        feature = features.names(sample_rate)[features.LEVELS + index]
        return (
            f"It is unlike the training data: on {name}, {feature} is {abs(excess_db[index]):.0f} "
            f"dB {'above' if excess_db[index] > 0 else 'below'} the nearest. This may be a new "
            "kind of fault, another machine or sensor, or a machine that is not running."
        )
