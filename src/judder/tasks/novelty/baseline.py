"""Learning one healthy baseline, and setting its threshold on data that it has not seen.

Novelty is the Mahalanobis distance, as in the outlier analysis of Worden et al. (2000).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from judder.quality import Floats
from judder.tasks.novelty.card import overall
from judder.transforms.bands import Decibels

_FOLDS = 10  # so that a held-out distance is nearly that from the whole baseline
_LEAST_SPREAD_DB = 0.5  # no band, and no sensor's gain, is taken to be steadier than this
# Of the distance's logarithm. A machine varies more over weeks than in the first days' data.
_LEAST_SPREAD = 0.25
_RUN_IN = 0.2  # the first share of the data, whose oddities do not come back
_STRAYS = 2  # odd recordings, such as a knock, that must not set the threshold

Kind = Literal["assets", "recordings", "segments"]


@dataclass(frozen=True)
class Gaussian:
    """For each channel: its bands' mean, and how they vary together.

    A few dozen windows cannot fix a covariance of as many bands, so each band's variance is added
    to the diagonal once more. Changes like those in training then count for little, and new ones
    in full.
    """

    centre: Floats  # (channels, bands)
    spread: Floats
    whitening: Floats  # (channels, bands, bands)

    @classmethod
    def fit(cls, bands: Decibels) -> "Gaussian":
        centre = bands.mean(axis=0, dtype=np.float64)
        offsets = (bands - centre).swapaxes(0, 1)
        covariance = offsets.mT @ offsets / max(len(bands) - 1, 1)
        own = covariance.diagonal(0, 1, 2) + _LEAST_SPREAD_DB**2
        covariance += own[..., None] * np.eye(own.shape[1]) + _LEAST_SPREAD_DB**2
        root = np.linalg.cholesky(covariance * own.shape[1])
        return cls(centre, np.sqrt(own), np.linalg.inv(root).mT)

    def distances(self, bands: Decibels) -> Floats:
        """For each window: the greatest of its channels' Mahalanobis distances, per band."""
        whitened = (bands - self.centre).swapaxes(0, 1) @ self.whitening
        return np.asarray(np.linalg.norm(whitened, axis=2).max(axis=0))


@dataclass(frozen=True)
class Threshold:
    distance: float
    release: float
    held_out: int
    kind: Kind
    over: int


def threshold(
    recordings: Sequence[Decibels], assets: Sequence[str], false_alarm: float
) -> Threshold:
    """From the distances of held-out assets, recordings or segments: the best that there are.

    The logarithm of the distance is taken to be normal, with a robust centre and spread. The
    threshold is its prediction limit, or higher if more held-out data lie beyond than strays and
    the false-alarm rate account for. ``recordings`` are in order of time.
    """
    from scipy.special import ndtri, stdtrit

    bands = np.concatenate(recordings)
    kind, units = _units([len(each) for each in recordings], assets)
    count = int(units.max()) + 1
    folds = units * min(_FOLDS, count) // count
    distances = np.empty(len(bands))
    for fold in range(folds.max() + 1):
        distances[folds == fold] = Gaussian.fit(bands[folds != fold]).distances(
            bands[folds == fold]
        )
    logs = np.log(np.maximum(distances, 0.1))  # a signal may repeat itself exactly
    centre = np.median(logs)
    spread = 1.4826 * np.median(np.abs(logs - centre))  # the MAD, as a normal deviation
    pieces = np.split(logs[units.argsort(kind="stable")], np.bincount(units).cumsum()[:-1])
    by_unit = np.array([overall(each) for each in pieces])
    widening = math.sqrt(1 + 1 / count)
    measured = stdtrit(count - 1, 1 - false_alarm) * spread * widening
    # From three or four unlike recordings, that limit would lie beyond any fault.
    measured = min(measured, by_unit.max() + _LEAST_SPREAD - centre)
    margin = max(measured, ndtri(1 - false_alarm) * _LEAST_SPREAD * widening)
    settled = np.sort(by_unit if kind == "assets" else by_unit[int(_RUN_IN * count) :])[::-1]
    allowed = int(false_alarm * len(settled)) + _STRAYS
    limit = max([centre + margin, *settled[allowed : allowed + 1]])
    over = int((by_unit > limit).sum())
    return Threshold(math.exp(limit), math.exp((centre + limit) / 2), count, kind, over)


def _units(lengths: Sequence[int], assets: Sequence[str]) -> tuple[Kind, NDArray[np.intp]]:
    """What is held out, and for each window the number of the one that it belongs to."""
    if len(set(assets)) >= 3:
        return "assets", np.unique(assets, return_inverse=True)[1].repeat(lengths)
    if len(lengths) >= 3:
        return "recordings", np.arange(len(lengths)).repeat(lengths)
    windows = sum(lengths)
    return "segments", np.arange(windows) * min(_FOLDS, windows) // windows
