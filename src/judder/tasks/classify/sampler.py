"""Drawing training windows from disk."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from judder.data.corpus import Part
from judder.recording import Samples
from judder.tasks.classify.plan import Plan


class Sampler:
    """Draws every class equally often, and within a class every asset, however much each has."""

    def __init__(self, plan: Plan, parts: Sequence[Part], labels: Sequence[str]) -> None:
        self._parts, self._window = parts, plan.frontend.window
        self._step = 1 if plan.recipe.augment else self._window
        self._stored = [plan.conditioned(part.item) for part in parts]
        bounds = [part.bounds(each.length) for part, each in zip(parts, self._stored, strict=True)]
        starts, stops = np.array(bounds).T
        self._starts = np.minimum(starts, stops - self._window).clip(0)
        self._positions = (stops - self._starts - self._window) // self._step + 1
        self._targets = np.array([labels.index(part.item.label) for part in parts])
        self.windows = int(((stops - self._starts) // self._window).sum())

        groups = [(part.item.label, part.item.entry.asset) for part in parts]
        sizes, assets = Counter(groups), Counter(label for label, _ in set(groups))
        self._cumulative = np.cumsum([1 / (sizes[group] * assets[group[0]]) for group in groups])

    def draw(self, count: int, rng: np.random.Generator) -> tuple[Samples, NDArray[np.int64]]:
        """Windows as ``(count, channels, window)``, and their classes."""
        return self.draw_with_parts(count, rng)[:2]

    def draw_with_parts(
        self, count: int, rng: np.random.Generator
    ) -> tuple[Samples, NDArray[np.int64], list[Part]]:
        chosen = np.searchsorted(self._cumulative, rng.random(count) * self._cumulative[-1])
        starts = self._starts[chosen] + self._step * rng.integers(self._positions[chosen])
        windows = [
            self._stored[index].read(start, start + self._window)
            for index, start in zip(chosen.tolist(), starts.tolist(), strict=True)
        ]
        parts = [self._parts[index] for index in chosen]
        return np.array(windows), self._targets[chosen].astype(np.int64), parts
