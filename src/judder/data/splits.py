"""Splitting by physical asset, and saying truthfully what a split shows.

A class that lies in one group cannot be held out by group and still be learned. That class alone
falls back: to assets, then to recordings, then to stretches of time.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from judder.data.corpus import Item, Part
from judder.data.dataset import cell_key
from judder.errors import DataError, listing

_VALIDATION_FOLDS = 5


class Exposure(StrEnum):
    """How much training saw of something scored, from least to most."""

    UNSEEN_ASSET = "held-out assets"
    UNKNOWN_ASSET = "held-out recordings"
    SEEN_ASSET = "seen assets"
    SEEN_RECORDING = "held-out time"
    LEAKY = "leaky"


_MEANINGS = {
    Exposure.UNSEEN_ASSET: "assets that training never saw, as the next bearing or tool will be",
    Exposure.UNKNOWN_ASSET: (
        "held-out recordings. With no asset column they may be of assets that training saw, so "
        "this does not show how it does on a new one"
    ),
    Exposure.SEEN_ASSET: (
        "held-out recordings of assets that training saw, which does not show how it does on a "
        "new asset"
    ),
    Exposure.SEEN_RECORDING: (
        "held-out time in recordings that training saw, which does not show how it does on a new "
        "recording or asset"
    ),
    Exposure.LEAKY: "recordings that it was trained on, which is leaky and shows nothing",
}


def explain(exposures: Iterable[tuple[str, Exposure]]) -> tuple[Exposure, str]:
    """The weakest kind of evidence among (label, exposure) pairs, and all of it in words."""
    labels = defaultdict(set)
    for label, exposure in exposures:
        labels[exposure].add(label)
    found = [exposure for exposure in Exposure if exposure in labels]
    if len(found) == 1:
        return found[0], f"Scored on {_MEANINGS[found[0]]}."
    return found[-1], " ".join(
        f"For {listing(sorted(labels[each]))}: scored on {_MEANINGS[each]}." for each in found
    )


def asset_exposure(asset: str, trained: Collection[str]) -> Exposure:
    """``trained`` holds the casefolded assets in training, with "" for any that are unknown."""
    if asset and asset.casefold() in trained:
        return Exposure.SEEN_ASSET
    return Exposure.UNSEEN_ASSET if asset and "" not in trained else Exposure.UNKNOWN_ASSET


@dataclass(frozen=True)
class Split:
    train: list[Part]
    test: list[Part]

    def exposures(self) -> list[Exposure]:
        """For each part of the test side."""
        recordings = {_original(part.item) for part in self.train}
        assets = {part.item.entry.asset.casefold() for part in self.train}
        return [
            Exposure.SEEN_RECORDING
            if _original(part.item) in recordings
            else asset_exposure(part.item.entry.asset, assets)
            for part in self.test
        ]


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


def validation(parts: Sequence[Part], *, window_s: float, seed: int) -> Split:
    """About a fifth of each class's assets, held out. The test side is empty if nothing can be."""
    groups, _ = _groups(parts, "asset", _VALIDATION_FOLDS, window_s)
    return _split(groups, _place(groups, _VALIDATION_FOLDS, seed, fill_first=True), 0)


# The key None holds what is too short to divide, and so is always trained on.
Groups = Mapping[Hashable, list[Part]]


def _original(item: Item) -> Item:
    return item.original or item


def _key(item: Item, columns: Sequence[str]) -> Hashable:
    """The first of these columns that has a value, or else the recording itself."""
    cells = item.entry.cells
    return next(
        ((column, cell_key(cells[column])) for column in columns if cells.get(column)), item
    )


def _groups(
    parts: Sequence[Part], group_by: str, folds: int, window_s: float
) -> tuple[Groups, int]:
    """What must stay together, and how many folds that gives. Copies follow their original."""
    by_label = defaultdict(list)
    for part in parts:
        by_label[_original(part.item).label].append(part)
    levels = [[group_by, "asset"], ["asset"], []]
    groups: defaultdict[Hashable, list[Part]] = defaultdict(list)
    counts = defaultdict(list)
    for members in by_label.values():
        for level, columns in enumerate(levels):
            keys = [_key(_original(part.item), columns) for part in members]
            if len(set(keys)) > 1:
                for key, part in zip(keys, members, strict=True):
                    groups[key].append(part)
                counts[level].append(len(set(keys)))
                break
        else:
            for part in members:
                pieces = _pieces(part, folds, window_s)
                for piece in pieces:
                    key = (_original(part.item), round(piece.start, 9)) if len(pieces) > 1 else None
                    groups[key].append(piece)
            counts[len(levels)].append(folds)
    return groups, min(folds, max(counts[min(counts)]))


def _pieces(part: Part, most: int, window_s: float) -> list[Part]:
    duration_s = _original(part.item).duration_s * (part.stop - part.start)
    count = max(1, min(most, int(duration_s / (1.02 * window_s))))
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
