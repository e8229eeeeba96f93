"""Splitting by physical asset, and saying truthfully what a split shows.

A class that lies in one group cannot be held out by group and still be learned. That class alone
falls back: to assets, then to recordings, then to segments of time.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from judder.cells import folded
from judder.data.corpus import Item, Part
from judder.data.findings import linked
from judder.errors import DataError, listing

_VALIDATION_FOLDS = 5


class Leakage(StrEnum):
    """How much training saw of something scored, from least to most."""

    UNSEEN_ASSET = "held-out assets"
    UNKNOWN_ASSET = "held-out recordings"
    SEEN_ASSET = "seen assets"
    SEEN_RECORDING = "held-out time"
    LEAKY = "leaky"


_MEANINGS = {
    Leakage.UNSEEN_ASSET: "assets that training never saw, as the next bearing or tool will be",
    Leakage.UNKNOWN_ASSET: (
        "held-out recordings. With no asset column they may be of assets that training saw, so "
        "this does not show how it does on a new one"
    ),
    Leakage.SEEN_ASSET: (
        "held-out recordings of assets that training saw, which does not show how it does on a "
        "new asset"
    ),
    Leakage.SEEN_RECORDING: (
        "held-out time in recordings that training saw, which does not show how it does on a new "
        "recording or asset"
    ),
    Leakage.LEAKY: "recordings that it was trained on, which is leaky and shows nothing",
}


def explain(
    leakages: Iterable[tuple[str, Leakage]], classes: Collection[str] = ()
) -> tuple[Leakage, str]:
    """The weakest kind of evidence among (label, leakage) pairs, and all of it in words."""
    labels = defaultdict(set)
    for label, leakage in leakages:
        labels[leakage].add(label)
    found = [leakage for leakage in Leakage if leakage in labels]
    words = [f"For {listing(sorted(labels[each]))}: scored on {_MEANINGS[each]}." for each in found]
    if len(found) == 1:
        words = [f"Scored on {_MEANINGS[found[0]]}."]
    if unscored := set(classes).difference(*labels.values()):
        words.append(f"It says nothing of {listing(sorted(unscored))}: none could be scored.")
    return found[-1], " ".join(words)


def asset_leakages(items: Iterable[Item], trained: Iterable[str]) -> list[Leakage]:
    """``trained`` holds the assets in training, with "" for any that are unknown."""
    seen = set(map(folded, trained))

    def leakage(asset: str) -> Leakage:
        if asset and folded(asset) in seen:
            return Leakage.SEEN_ASSET
        return Leakage.UNSEEN_ASSET if asset and "" not in seen else Leakage.UNKNOWN_ASSET

    return [leakage(item.entry.asset) for item in items]


@dataclass(frozen=True)
class Split:
    train: list[Part]
    test: list[Part]

    def leakages(self) -> list[Leakage]:
        """For each part of the test side."""
        origins, items = {part.item.origin for part in self.train}, [p.item for p in self.test]
        by_asset = asset_leakages(items, (part.item.entry.asset for part in self.train))
        return [
            Leakage.SEEN_RECORDING if item.origin in origins else leakage
            for item, leakage in zip(items, by_asset, strict=True)
        ]

    def shared(self, column: str) -> set[str]:
        """The classes that this split does not hold out by a column."""
        trained = {_value(part.item, [column]) for part in self.train}
        tested = ((part.item.label, _value(part.item, [column])) for part in self.test)
        return {label for label, value in tested if value is None or value in trained}


def cross_validation(
    parts: Sequence[Part], *, group_by: str, folds: int, window_s: float, seed: int
) -> list[Split]:
    """At most ``folds`` splits, in which each group is held out once."""
    groups, count = _groups(parts, group_by, folds, window_s)
    places = _place(groups, count, seed, fill_first=False)
    splits = [_split(groups, places, fold) for fold in range(count)]
    splits = [split for split in splits if split.test and split.train]
    if not splits:
        raise DataError(
            "There is too little to hold any out: each class needs two recordings, or one that "
            f"lasts {2 * window_s:.3g} s."
        )
    return splits


def splits_by(folds: Sequence[int], parts: Sequence[Part]) -> list[Split]:
    """A split for each fold. Parts of the fold -1 are always trained on."""
    placed = list(zip(folds, parts, strict=True))
    return [
        Split([p for own, p in placed if own != fold], [p for own, p in placed if own == fold])
        for fold in sorted(set(folds) - {-1})
    ]


def validation(parts: Sequence[Part], *, window_s: float, seed: int) -> Split:
    """About a fifth of each class's assets, held out. The test side is empty if nothing can be."""
    groups, _ = _groups(parts, "asset", _VALIDATION_FOLDS, window_s)
    return _split(groups, _place(groups, _VALIDATION_FOLDS, seed, fill_first=True), 0)


# The key None holds what is too short to divide, and so is always trained on.
Groups = Mapping[Hashable, list[Part]]


def _value(item: Item, columns: Sequence[str]) -> Hashable:
    """The first of these columns that has a value, if any does."""
    return next(((name, cell) for name in columns if (cell := item.entry.metadata[name])), None)


def _groups(
    parts: Sequence[Part], group_by: str, folds: int, window_s: float
) -> tuple[Groups, int]:
    """What must stay together, and how many folds that gives."""
    # Whatever their labels, parts of one origin follow the first, so no level divides them.
    firsts = {part.item.origin: part.item for part in reversed(parts)}
    by_label = defaultdict(list)
    for index, part in enumerate(parts):
        by_label[firsts[part.item.origin].label].append(index)
    # Two assets that hold the same signal are one asset.
    levels = [
        linked([(_value(p.item, columns) or p.item.origin, p.item.origin) for p in parts])
        for columns in ([group_by, "asset"], ["asset"], [])
    ]
    groups: defaultdict[Hashable, list[Part]] = defaultdict(list)
    counts = defaultdict(list)
    for members in by_label.values():
        for level, keys in enumerate(levels):
            if (count := len({keys[index] for index in members})) > 1:
                for index in members:
                    groups[level, keys[index]].append(parts[index])
                counts[level].append(count)
                break
        else:
            for part in (parts[index] for index in members):
                pieces = _pieces(part, folds, window_s / firsts[part.item.origin].duration_s)
                for piece in pieces:
                    key = ("time", part.item.origin, round(piece.start, 9))
                    groups[key if len(pieces) > 1 else None].append(piece)
            counts[len(levels)].append(folds)
    return groups, min(folds, max(counts[min(counts)]))


def _pieces(part: Part, most: int, window_share: float) -> list[Part]:
    count = max(1, min(most, int((part.stop - part.start) / (1.02 * window_share))))
    edges = np.linspace(part.start, part.stop, count + 1).tolist()
    return [replace(part, start=edges[n], stop=edges[n + 1]) for n in range(count)]


def _place(groups: Groups, folds: int, seed: int, *, fill_first: bool) -> dict[Hashable, int]:
    """Deal groups, in seeded order, each to the fold that has least of its classes so far."""
    keys = [key for key in groups if key is not None]
    labels = sorted({part.item.label for key in keys for part in groups[key]})
    counts = np.zeros((len(keys), len(labels)))
    for row, key in zip(counts, keys, strict=True):
        for part in groups[key]:
            row[labels.index(part.item.label)] += 1
    shares = counts / counts.sum(axis=0)
    held = np.zeros((folds, len(labels)))
    places = {}
    for index in np.random.default_rng(seed).permutation(len(keys)):
        tie_break = np.arange(folds) if fill_first else held.sum(axis=1)
        places[keys[index]] = fold = int(np.argmin(held @ shares[index] + 1e-12 * tie_break))
        held[fold] += shares[index]
    return places


def _split(groups: Groups, places: Mapping[Hashable, int], fold: int) -> Split:
    train = [part for key, parts in groups.items() if places.get(key) != fold for part in parts]
    test = [part for key, parts in groups.items() if places.get(key) == fold for part in parts]
    return Split(train, test)
