"""What a model is given: one signal, with what is known of it."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from judder import units
from judder.errors import DataError, listing
from judder.metadata import Metadata
from judder.quality import Profile
from judder.recording import Samples, Signal, refuse_overload


class Measurement:
    """A file, an array and a piece of a stream all become one of these before they are judged.

    Attributes:
        signal: Its channels are the model's, in order.
        metadata: The asset, the time, the speed, the machine, and the user's own columns.

    Unless its ``profile`` is given, the first pass makes one, and refuses an overload.
    """

    def __init__(self, signal: Signal, metadata: Metadata, profile: Profile | None = None) -> None:
        profiles = [profile] if profile else []

        def watched() -> Iterator[Samples]:
            profile = Profile(signal.channels)
            for block in profile.watch(signal.blocks()):
                refuse_overload(signal.name, max(profile.peak.tolist()))
                yield block
            profiles.append(profile)

        def blocks() -> Iterator[Samples]:
            return signal.blocks() if profiles else watched()

        self.signal = signal if profile else replace(signal, blocks=blocks)
        self.metadata, self._profiles = metadata, profiles

    @property
    def profile(self) -> Profile:
        """Gathered during the first pass over the signal, so that no file is read twice for it."""
        if not self._profiles:
            deque(self.signal.blocks(), maxlen=0)
        return self._profiles[0]


def described(signal: Signal, metadata: Metadata) -> Signal:
    """A signal with its given unit and scale."""
    given, count = metadata.unit, len(signal.channels)
    if len(given) not in (0, 1, count):
        raise DataError(
            f"{signal.name} has {count} channel(s), but {len(given)} units ({listing(given)}). "
            "Give one for each, or one for all."
        )
    if given:
        found = list(signal.units)
        for index, (own, unit) in enumerate(zip(found, given * count, strict=False)):
            # One unit for all is not meant for a channel of another kind, such as a tachometer.
            other = len(given) < count and units.quantity(own) not in (None, units.quantity(unit))
            if unit and not (own and (other or not units.is_unit(unit))):
                found[index] = unit
                note = f"Used the given unit, {unit}, though the recording says {own}."
                if own and own != unit and units.factor(own, unit) != 1 and not metadata.scale:
                    signal.notes.extend({note}.difference(signal.notes))
        signal = replace(signal, units=tuple(found))
    return scaled(signal, metadata.scale or 1)


def scaled(signal: Signal, scale: float) -> Signal:
    if scale == 1:
        return signal
    return replace(signal, blocks=lambda: (block * scale for block in signal.blocks()))
