"""From the windows of a cut to its steady levels, and from those to a tool's history."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from judder.quality import Floats
from judder.transforms.bands import AC_RMS, TOTAL, Decibels

Flags = NDArray[np.bool_]

# The ways to look at a level: in this cut, in the tool's first, and over all its cuts so far.
VIEWS = NOW, FIRST, MEAN, PEAK = range(4)

_STEADY = 0.9  # of the level in the cut; entry and exit lie below
_SMOOTHING = 3  # windows, whose median ignores a single knock


def steady(levels: Decibels) -> NDArray[np.intp]:
    """The windows in which the tool is fully in the work, however long it idles around them."""
    amplitudes = 10 ** (levels[..., [TOTAL, AC_RMS]].reshape(len(levels), -1).astype(float) / 20)
    padded = np.pad(amplitudes, ((_SMOOTHING // 2,) * 2, (0, 0)), mode="reflect")
    smooth = np.median(sliding_window_view(padded, _SMOOTHING, axis=0), axis=-1)
    rough = (smooth / smooth.max(axis=0)).mean(axis=1)
    engaged = rough >= (rough.min() + rough.max()) / 2
    # Held at 1, so that a knock on entry, which one sensor may hear tenfold, does not count.
    activity = np.minimum(smooth / np.median(smooth[engaged], axis=0), 1).mean(axis=1)
    return np.flatnonzero(activity >= _STEADY * np.median(activity[engaged]))


def cut_levels(levels: Decibels) -> Floats:
    """``(windows, channels, measures)`` to the steady part's median, ``(channels, measures)``."""
    return np.asarray(np.median(levels[steady(levels)], axis=0), float)


@dataclass(frozen=True)
class ToolHistory:
    """What is kept of a tool's cuts: a fixed amount, however many there have been."""

    cuts: int
    counts: Floats  # for each channel, the cuts in which it was sound
    views: Floats  # (views, channels, measures)

    @classmethod
    def new(cls, shape: tuple[int, ...]) -> "ToolHistory":
        return cls(0, np.zeros(shape[0]), np.zeros((len(VIEWS), *shape)))

    @classmethod
    def from_json(cls, kept: dict[str, Any]) -> "ToolHistory":
        return cls(kept["cuts"], np.array(kept["counts"]), np.array(kept["views"]))

    def to_json(self) -> dict[str, Any]:
        return {name: np.asarray(value).tolist() for name, value in asdict(self).items()}

    def after(self, levels: Floats, sound: Flags) -> "ToolHistory":
        """With one more cut. Channels that were not sound in it stay as they were."""
        counts, (_, first, mean, peak) = self.counts[:, None], self.views
        later = [levels, first, mean + (levels - mean) / (counts + 1), np.maximum(peak, levels)]
        views = np.where(sound[:, None], np.where(counts > 0, later, levels), self.views)
        return ToolHistory(self.cuts + 1, self.counts + sound, views)
