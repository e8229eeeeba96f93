"""What lets a window classifier doubt itself: its temperature, and the reach of its data."""

from collections.abc import Callable

import numpy as np

from judder.model.graph import Logits
from judder.recording import Samples
from judder.tasks.classify.distribution import Distribution, shape_of, squared_distances
from judder.tasks.classify.sampler import Sampler
from judder.training.calibration import fit_temperature
from judder.transforms import Frontend

Classifier = Callable[[Samples], Logits]

_DRAW = 32  # windows at a time
_HELD_OUT_DRAWS, _DISTRIBUTION_DRAWS = 6, 16  # the second bounds the card's size
_LEAST_SPREAD_DB = 0.5  # no feature is taken to be steadier than a sensor's gain
_SHARE, _MARGIN = 0.95, 1.1  # the reach lies a tenth past this share of training's own distances
_ENOUGH_ASSETS = 3  # the fewest that show how a class's assets differ


class Calibrator:
    """Fits a temperature before the held-out part is put back, and carries it to the final model.

    Further training segments the logits, so the temperature is kept relative to their spread.
    """

    def __init__(self, frontend: Frontend, train: Sampler, held_out: Sampler, seed: int) -> None:
        self._frontend, self._train, self._held_out, self._seed = frontend, train, held_out, seed

    def relative(self, classify: Classifier) -> float:
        rng = np.random.default_rng(self._seed)
        logits, classes, assets = [], [], []
        for _ in range(_HELD_OUT_DRAWS):
            windows, truth, parts = self._held_out.draw_with_parts(_DRAW, rng)
            logits.append(classify(self._frontend.images(windows)))
            classes += truth.tolist()
            assets += [part.item.entry.asset or str(part.item.origin) for part in parts]
        views = self._frontend.views
        temperature = fit_temperature(
            np.concatenate(logits), np.repeat(classes, views), np.repeat(assets, views)
        )
        return temperature / self.spread(classify)

    def spread(self, classify: Classifier) -> float:
        windows, _ = self._train.draw(_DRAW, np.random.default_rng(self._seed))
        return float(classify(self._frontend.images(windows)).std(axis=1).mean()) + 1e-6


def distribution(sampler: Sampler, channels: int, seed: int) -> Distribution:
    """Reach follows from how far training windows lie from the nearest of another asset.

    One or two assets of a class say little of the next, so there other recordings stand in.
    """
    rng = np.random.default_rng(seed)
    drawn, parts = [], []
    for _ in range(max(_DISTRIBUTION_DRAWS * 4 // max(channels, 4), 2)):
        windows, _, own = sampler.draw_with_parts(_DRAW, rng)
        drawn.append(shape_of(windows))
        parts += own
    points = np.concatenate(drawn).round(1)

    def same(keys: list[object]) -> np.ndarray:
        codes = np.unique([str(key) for key in keys], return_inverse=True)[1]
        return np.asarray(codes[:, None] == codes)

    label = same([part.item.label for part in parts])
    recording = same([part.item.origin for part in parts])
    asset = label & same([part.item.entry.asset or part.item.origin for part in parts])
    means = np.einsum("ab,bcf->acf", label / label.sum(axis=1, keepdims=True), points)
    spreads = np.maximum((points - means).std(axis=0), _LEAST_SPREAD_DB).round(2)
    scaled = (points / spreads).astype(np.float32)
    distances = np.sqrt(squared_distances(scaled, scaled))
    assets = (label / asset.sum(axis=0)).sum(axis=1, keepdims=True).round()
    others = label & ~np.where(assets >= _ENOUGH_ASSETS, asset, recording)
    if (rows := others.any(axis=1)).any():
        nearest = np.where(others, distances, np.inf)[:, rows].min(axis=2)
    else:  # drawn windows of one recording may overlap, so every pair counts, not the closest
        nearest = distances[:, recording]
    reach = _MARGIN * np.quantile(nearest, _SHARE, axis=1)
    return Distribution(
        points_db=points.astype(float).round(1).tolist(),
        spreads_db=spreads.astype(float).round(2).tolist(),
        reach=np.maximum(reach, 1).astype(float).round(2).tolist(),
    )
