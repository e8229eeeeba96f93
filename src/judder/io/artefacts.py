"""What a logger writes that its sensor never measured: stray values, and values held for rows."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from judder.errors import DataError, listing
from judder.recording import OVERLOAD, Samples

# What loggers write for a missing reading: -999, 9999.9 and the like, or an integer type's limit.
_NINES = re.compile(r"-\d?9{3,}(\.25)?|-99|9{4,}|-?9{2,}\.9+")
_LIMITS = {999, 2**15 - 1, 2**15, 2**16 - 1, 2**23 - 1, 2**23, 2**31, 2**32}
# How far a stray lies from all other samples, in multiples of their whole range. An impact rings,
# so it leaves no such gap: none of some 1,700 sound public recordings has one.
_MARKER_GAP, _ANY_GAP = 2, 20
_FEW = 8  # distinct strays at each end of the range, and stray samples in a short recording
_FINE = 32  # levels. A coarser signal, such as a load in whole per cent, may truly jump so far
_LONGEST = 3  # samples in a row that their neighbours can stand in for
_MOST_SHARE = 0.01  # of samples, likewise
_HELD_EVIDENCE = 4096  # samples
_LONGEST_HOLD = 32  # rows. A slow quantity beside fast ones is held for longer, and rightly


@dataclass
class _Seen:
    """Of one channel so far: the range of its true samples, and its strays."""

    channel: str
    low: float = math.inf
    high: float = -math.inf
    fine: bool = False  # whether it has shown `_FINE` levels
    strays: dict[float, None] = field(default_factory=dict)
    count: int = 0
    first: int = 0
    doubt: str = ""  # of far values that were left in

    def note(self) -> str:
        values = listing((f"{each:.7g}" for each in self.strays), 4)
        return (
            f"Channel {self.channel} has {self.count:,} stray sample(s) of {values}, the first at "
            f"sample {self.first:,}: a mark for a missing reading, or a glitch. Each is replaced "
            "from its neighbours."
        )


class Strays:
    """Replaces a few values that lie far from all others, block by block, and names them.

    One -999 among thousands of samples in g would otherwise decide every level.
    """

    def __init__(self, name: str, channels: Sequence[str]) -> None:
        self._name, self._seen = name, list(map(_Seen, channels))

    def mended(self, block: Samples, offset: int) -> Samples:
        some = np.sort(block[:, :: block.shape[1] // 256 + 1], axis=1)
        tenth = some.shape[1] // 10
        ranges = np.array([block.min(1), block.max(1), some[:, tenth], some[:, -1 - tenth]])
        for row, (seen, (low, high, lower, upper)) in enumerate(
            zip(self._seen, ranges.T.tolist(), strict=True)
        ):
            wide = max(lower - low, high - upper) > _ANY_GAP * (upper - lower)
            wide |= max(seen.low - low, high - seen.high) > _ANY_GAP * (seen.high - seen.low) > 0
            if wide or _is_marker(low) or _is_marker(high):
                values = block[row]
                if len(at := self._find(values, seen, offset)):
                    seen.strays |= dict.fromkeys(np.unique(values[at]).tolist())
                    seen.count, seen.first = seen.count + len(at), seen.first or offset + at[0] + 1
                    block = block.copy()  # it may be the caller's own array
                    rest = np.delete(np.arange(len(values)), at)
                    block[row, at] = np.interp(at, rest, values[rest]) if len(rest) else seen.low
                    low, high = float(block[row].min()), float(block[row].max())
            seen.fine = seen.fine or bool(
                np.count_nonzero(some[row, 1:] != some[row, :-1]) >= _FINE
            )
            seen.low, seen.high = min(seen.low, low), max(seen.high, high)
        return block

    def _find(self, values: Samples, seen: _Seen, offset: int) -> NDArray[np.intp]:
        found = np.zeros(len(values), bool)
        far = _far_levels(np.unique(values).tolist(), seen)
        marks = list(filter(_is_marker, far))
        for levels in filter(None, [marks, [each for each in far if each not in marks]]):
            at = np.flatnonzero(np.isin(values, levels))
            follows = np.diff(at, prepend=-2) == 1
            starts = np.flatnonzero(~follows)
            missing = levels is marks and (min(marks) < 0 or _NINES.fullmatch(f"{marks[0]:.7g}"))
            rings = levels is not marks and np.diff(values[at], prepend=0)[follows].any()
            if not missing and (rings or _are_pulses(at[starts])):
                continue
            short = np.diff(starts, append=len(at)).max() <= _LONGEST
            if short and len(at) <= max(_FEW, _MOST_SHARE * len(values)):
                found[at] = True
            elif levels is marks:
                raise DataError(
                    f"{self._name}: from sample {offset + at[0] + 1:,} on, channel {seen.channel} "
                    f"holds {values[at[0]]:.7g}, the mark of a missing reading, too often to "
                    "bridge. Cut the damaged part out, or select other channels."
                )
            elif values[at[0]]:  # a stretch of zeros is noted as a flat one
                seen.doubt = seen.doubt or (
                    f"From sample {offset + at[0] + 1:,} on, channel {seen.channel} often holds "
                    f"{values[at[0]]:.7g}, far outside its other values. If that marks a missing "
                    "reading, cut it out: it will decide every level."
                )
        return np.flatnonzero(found)

    def glitches(self) -> dict[str, float]:
        """Each channel's greatest stray that is no known mark. All of the file may be corrupt."""
        return {
            seen.channel: max((abs(x) for x in seen.strays if not _is_marker(x)), default=0)
            for seen in self._seen
        }

    def notes(self) -> list[str]:
        mended = [seen.note() for seen in self._seen if seen.count]
        return mended + [seen.doubt for seen in self._seen if seen.doubt]


def _is_marker(value: float) -> bool:
    return abs(value) in _LIMITS or _NINES.fullmatch(f"{value:.7g}") is not None


def _far_levels(levels: list[float], seen: _Seen) -> list[float]:
    """Of sorted levels, the outermost ones that a wide gap parts from the rest."""
    ends = min(_FEW, (len(levels) - 1) // 2)
    core = levels[ends : len(levels) - ends]
    outer = levels[:ends] + levels[len(levels) - ends :]
    if len(core) <= 2:
        known = seen.low < seen.high
        core, outer = [each for each in core if not (known or _is_marker(each))], levels
    low, high = min([seen.low, *core[:1]]), max([seen.high, *core[-1:]])

    def is_far(level: float) -> bool:
        fine = seen.fine or len(levels) >= _FINE
        gap = _MARKER_GAP if _is_marker(level) else _ANY_GAP if fine else None
        return gap is not None and max(low - level, level - high) > gap * (high - low)

    while near := [level for level in outer if not is_far(level)]:
        low, high = min(low, *near), max(high, *near)
        outer = [level for level in outer if level not in near]
    # An overload is a real reading that was too large, which models refuse.
    return [level for level in outer if abs(level) <= OVERLOAD] if low < high else []


def _are_pulses(starts: NDArray[np.intp]) -> bool:
    """Whether they come as evenly as a tachometer's or a fault's, though the speed may drift."""
    spacing = np.diff(starts)
    return len(spacing) > 2 and bool(np.mean(np.abs(np.diff(np.log(spacing))) < 0.25) > 0.6)


def held_notes(block: Samples, channels: Sequence[str]) -> list[str]:
    """Of channels that were logged faster than their sensors gave new values."""
    held = defaultdict(list)
    for name, values in zip(channels, block[:, :_HELD_EVIDENCE], strict=True):
        repeats = np.count_nonzero(values[1:] == values[:-1])
        if 4 * repeats > len(values) and (rows := _held_rows(values)):
            held[f"{rows:.2g}"].append(name)
    return [
        f"In {listing(names)}, each value is held for {rows} rows. The sensor's own rate is that "
        "many times lower, and the repeats add false high frequencies."
        for rows, names in held.items()
    ]


def _held_rows(values: Samples) -> float | None:
    steps = np.diff(values.astype(float))
    changes = np.flatnonzero(steps)
    runs, jumps = np.diff(changes), steps[changes]
    # Clipping and pulses repeat only a level or two.
    if len(runs) < 20 or len(np.unique(values[changes[1:][runs > 1]])) < 5:
        return None
    usual = np.median(runs)
    even = (runs >= usual / 2) & (runs <= 2 * usual + 1)
    # A slow signal repeats too, but then it moves on by the least step that can be written.
    leaps = np.median(np.abs(jumps)) > 2.5 * np.abs(jumps).min()
    noisy = np.mean(runs == 1) < 0.02 and np.mean(np.diff(np.sign(jumps)) != 0) > 0.5
    held = (
        usual <= _LONGEST_HOLD
        and even.mean() > 0.8
        and np.mean(runs > 1) > 0.3
        and (leaps or noisy)
    )
    exact = np.mean(runs % usual == 0) > 0.95 and usual > 1  # a sensor may repeat a value itself
    return float(usual if exact else runs[even].mean()) if held else None
