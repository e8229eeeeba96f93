"""What shows only across recordings: copies, rates that give the label away, and wild values."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from judder.data.entry import Entry
from judder.errors import listing
from judder.quality import Profile
from judder.recording import same_rate

# Real recordings of one class differ a hundredfold, so only a far wider, empty gap is corruption.
_WILD_GAP = 500
_WILD_SHARE = 0.1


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


def outliers(profiles: Sequence[Profile], labels: Sequence[str]) -> dict[int, str]:
    """The few recordings that dwarf all others, by index and with the reason.

    All the recordings of one class are never outliers: that may be just what the fault is like.
    """
    found: dict[int, str] = {}
    most = max(1, int(_WILD_SHARE * len(profiles)))
    if len(profiles) < 4:
        return found
    for channel, peaks in enumerate(np.array([profile.peak for profile in profiles]).T):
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
