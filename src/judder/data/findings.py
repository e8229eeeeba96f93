"""What shows only across recordings: copies, rates that give the label away, and wild values."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from judder import units
from judder.data.entry import Entry
from judder.errors import listing
from judder.quality import Profile
from judder.recording import Signal, same_rate

# Real recordings of one class differ a hundredfold, so only a far wider, empty gap is corruption.
_WILD_GAP = 500
_WILD_SHARE = 0.1


def linked(pairs: Sequence[tuple[Hashable, Hashable]]) -> list[int]:
    """A number for each pair, the same for pairs that a chain of equal firsts or seconds joins."""
    from scipy.sparse import coo_array, csgraph

    nodes: dict[Hashable, int] = {}
    ends = np.array([[nodes.setdefault(end, len(nodes)) for end in enumerate(p)] for p in pairs]).T
    graph = coo_array((np.ones(len(pairs)), tuple(ends)), shape=(len(nodes), len(nodes)))
    return list(csgraph.connected_components(graph, directed=False)[1][ends[0]].tolist())


def duplicate_groups(firsts: Sequence[int]) -> list[list[int]]:
    """The indices of each signal that occurs more than once, from `first_copies`."""
    copies = defaultdict(list)
    for index, first in enumerate(firsts):
        copies[first].append(index)
    return [group for group in copies.values() if len(group) > 1]


def duplicate_note(copies: Sequence[Entry]) -> str:
    labels = sorted({entry.label for entry in copies} - {""})
    clash = f", under different labels ({listing(labels)})" if len(labels) > 1 else ""
    return f"Duplicates: {listing(entry.name for entry in copies)} hold the same signal{clash}."


def rate_notes(entries: Sequence[Entry], rates: Sequence[float]) -> list[str]:
    kinds: list[float] = []
    by_label = defaultdict(set)
    for rate, label in sorted({(rate, e.label) for e, rate in zip(entries, rates, strict=True)}):
        if not kinds or not same_rate(rate, kinds[-1]):
            kinds.append(rate)
        if label:
            by_label[label].add(kinds[-1])
    if len({frozenset(each) for each in by_label.values()}) > 1:
        details = "; ".join(
            f"{label} at {listing(f'{rate:g}' for rate in sorted(each))} Hz"
            for label, each in sorted(by_label.items())
        )
        return [f"Sample rates differ by label, so the rate predicts the label: {details}."]
    if len(kinds) > 1:
        return [f"Sample rates differ: {listing(f'{rate:g}' for rate in kinds)} Hz."]
    return []


def outliers(recordings: Sequence[tuple[str, Signal, Profile]]) -> dict[int, str]:
    """Given each one's label, signal and profile: the few that dwarf all others, with the reason.

    All the recordings of one class are never outliers: that may be just what the fault is like.
    """
    found: dict[int, str] = {}
    most = max(1, int(_WILD_SHARE * len(recordings)))
    if len(recordings) < 4:
        return found
    labels, signals, profiles = zip(*recordings, strict=True)
    all_units = [signal.units for signal in signals]
    # Replacing its glitches must not make a file of garbage look sound.
    glitches = [[each.glitches.get(name, 0) for name in each.channels] for each in signals]
    usual = [next(filter(None, each), None) for each in zip(*all_units, strict=True)]
    gains = [
        [units.factor(*pair) or 1 for pair in zip(own, usual, strict=True)] for own in all_units
    ]
    for channel, peaks in enumerate(
        (np.maximum([each.peak for each in profiles], glitches) * gains).T
    ):
        order = np.argsort(-peaks)
        gaps = peaks[order[:most]] > _WILD_GAP * peaks[order[1 : most + 1]]
        for count in np.flatnonzero(gaps)[::-1] + 1:
            rest, wild = peaks[order[count]], order[:count]
            has_peers = {labels[i] for i in wild} <= {labels[i] for i in order[count:]}
            if rest > 0 and has_peers:
                for index in wild.tolist():
                    found.setdefault(
                        index,
                        f"channel {profiles[index].channels[channel]} reaches {peaks[index]:.3g} "
                        f"where the others reach {rest:.3g}, so it is corrupt or in another unit.",
                    )
                break
    return dict(sorted(found.items()))
