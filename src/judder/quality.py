"""One streaming pass over a signal: its level, its sensor problems and its fingerprint."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from judder.recording import Samples

Floats = NDArray[np.float64]

# A fingerprint is the signal summed modulo this many samples. That is linear, so rounding and
# rescaling barely move it, while unrelated signals land far apart on a 12-dimensional sphere.
_FOLD = 13
SAME_SIGNAL = 0.01  # the distance that rounding a copy may give
HEAVY_CLIPPING = 0.1  # the share of samples on a rail past which a channel is not to be trusted
_PILE = 3  # the fewest samples on a rail that are more than chance
_DROPOUT = 256  # equal samples in a row that make a dropout


class Profile:
    """Running statistics of each channel."""

    def __init__(self, channels: Sequence[str]) -> None:
        count = len(channels)
        self.channels = channels
        self.length = 0
        self.low = np.full(count, np.inf)
        self.high = np.full(count, -np.inf)
        self._origin = np.zeros((count, 1))
        self._folded = np.zeros((count, _FOLD))
        self._squares = np.zeros(count)
        self._flat = np.zeros(count)
        # For the low and the high rail of each channel: samples on it, and samples just inside.
        self._on_rail = np.zeros((2, count))
        self._near_rail = np.zeros((2, count))

    def watch(self, blocks: Iterable[Samples]) -> Iterator[Samples]:
        """Pass blocks through, taking note of each."""
        for block in blocks:
            self.add(block)
            yield block

    def add(self, block: Samples) -> None:
        count, length = block.shape
        if not length:
            return
        for stale in ("std", "clipped", "trusted"):
            vars(self).pop(stale, None)
        if not self.length:
            self._origin = block[:, :1].astype(np.float64)
        lead = self.length % _FOLD
        padded = np.zeros((count, -(-(lead + length) // _FOLD) * _FOLD))
        np.subtract(block, self._origin, out=padded[:, lead : lead + length])
        self._folded += np.einsum("cnf->cf", padded.reshape(count, -1, _FOLD))
        self._squares += np.einsum("cn,cn->c", padded, padded)
        self.length += length
        starts = np.arange(0, length, _DROPOUT)
        lows, highs = np.minimum.reduceat(block, starts, 1), np.maximum.reduceat(block, starts, 1)
        if (flat := lows == highs).any():
            self._flat += _DROPOUT * flat[:, : length // _DROPOUT].sum(axis=1)
        self._watch_rail(0, block, lows.min(axis=1))
        self._watch_rail(1, block, highs.max(axis=1))

    def _watch_rail(self, side: int, block: Samples, peaks: Samples) -> None:
        sign, rails = (1, self.high) if side else (-1, self.low)
        beyond = sign * (peaks - rails)
        if beyond.max() < 0:
            return
        np.copyto(rails, peaks, where=beyond > 0)
        self._on_rail[side, beyond > 0] = self._near_rail[side, beyond > 0] = 0
        on_rail = block == rails[:, None].astype(block.dtype)
        hits = np.array(list(map(np.count_nonzero, on_rail)))
        self._on_rail[side] += hits
        for index in np.flatnonzero((hits > 1) & (hits < block.shape[1])):
            inside, extent = sign * block[index][~on_rail[index]], float(np.ptp(block[index]))
            step, nearest = sign * peaks[index] - inside.max(), inside.max()
            near = inside >= nearest - 0.01 * extent
            # Any value repeats in a signal of a few evenly spaced levels: that proves nothing.
            next_step = nearest - inside.max(where=~near, initial=-np.inf)
            coarse = step > 0.02 * extent and abs(next_step - step) < 0.05 * step
            self._near_rail[side, index] += hits[index] if coarse else np.count_nonzero(near)

    @classmethod
    def of_each(cls, blocks: Sequence[Samples], names: Sequence[Sequence[str]]) -> list["Profile"]:
        """For many short blocks of one shape. As the channels of one, they cost far less."""
        whole, count = cls([name for each in names for name in each]), len(names[0])
        whole.add(np.concatenate(blocks))
        _ = whole.std, whole.trusted  # so that these too are worked out at once
        parts = [cls.__new__(cls) for _ in blocks]
        for number, part in enumerate(parts):
            rows = slice(number * count, (number + 1) * count)
            for name, value in vars(whole).items():
                own = (
                    value if name == "length" else value[:, rows] if "rail" in name else value[rows]
                )
                setattr(part, name, own)
        return parts

    @property
    def _offset(self) -> Floats:
        offset: Floats = self._folded.sum(axis=1) / self.length
        return offset

    @property
    def mean(self) -> Floats:
        return self._origin[:, 0] + self._offset

    @cached_property
    def std(self) -> Floats:
        std: Floats = np.sqrt(np.maximum(self._squares / self.length - self._offset**2, 0))
        return std

    @property
    def rms(self) -> Floats:
        """Root mean square, with the mean included."""
        return np.asarray(np.hypot(self.mean, self.std))

    @property
    def peak(self) -> Floats:
        return np.asarray(np.maximum(-self.low, self.high))

    @property
    def dead(self) -> NDArray[np.bool_]:
        dead: NDArray[np.bool_] = self.low == self.high
        return dead

    @cached_property
    def clipped(self) -> Floats:
        """Share of samples piled up on a rail. A two-valued (digital) channel is not clipped."""
        if self._on_rail.max() < _PILE:
            return np.zeros(len(self.channels))
        piled = (self._on_rail >= _PILE) & (self._on_rail > 1.5 * self._near_rail)
        analogue = self._on_rail.sum(axis=0) < self.length
        share: Floats = (self._on_rail * piled * analogue).sum(axis=0) / self.length
        return share

    @cached_property
    def trusted(self) -> NDArray[np.bool_]:
        """Which channels are neither dead nor heavily clipped."""
        return ~self.dead & (self.clipped < HEAVY_CLIPPING)

    @property
    def fingerprint(self) -> Floats:
        """A unit vector within `SAME_SIGNAL` of any copy's, whatever its format or gain.

        It is all zeros for a signal that is constant, or too short to tell from others.
        """
        live = self.std > 0
        counts = (self.length - np.arange(_FOLD) + _FOLD - 1) // _FOLD
        centred = self._folded - np.outer(self._offset, counts)
        vector: Floats = (centred[live] / self.std[live, None]).sum(axis=0)
        norm = np.linalg.norm(vector)
        return vector / norm if norm > 1e-3 and self.length > _FOLD else np.zeros(_FOLD)

    def problems(self) -> list[str]:
        notes = []
        for name, dead, level, share, flat in zip(
            self.channels, self.dead, self.low, self.clipped, self._flat / self.length, strict=True
        ):
            if dead and self.length > 1:
                notes.append(f"Channel {name} is dead: every sample is {level:g}.")
            elif share:
                notes.append(f"Channel {name} is clipped: {100 * share:.2g}% of it lies on a rail.")
            elif flat:
                notes.append(f"Channel {name} is flat for {100 * flat:.2g}% of the time.")
        return notes


def first_copies(fingerprints: Sequence[Floats]) -> list[int]:
    """For each fingerprint, the index of the first one of the same signal."""
    first = list(range(len(fingerprints)))
    if len(first) > 1:
        from scipy.spatial import KDTree

        tree = KDTree(fingerprints)
        for index, fingerprint in enumerate(fingerprints):
            if first[index] == index and fingerprint.any():
                for copy in tree.query_ball_point(fingerprint, SAME_SIGNAL):
                    first[copy] = min(first[copy], index)
    return first
