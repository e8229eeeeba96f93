"""What a file holds, and the rules for choosing channels from it."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from judder.errors import DataError, listing
from judder.io.artefacts import Strays, held_notes
from judder.recording import (
    Recording,
    Samples,
    Signal,
    as_samples,
    block_length,
    checked_rate,
    default_names,
    same_rate,
)

Block = NDArray[Any]

# Some loggers start each variable with the recording's number: X105_DE_time.
NUMBERED = re.compile(r"[A-Za-z]?(\d{3,})_(?=\w*[A-Za-z])(.+)")


def general_name(name: str) -> str:
    """The part of a channel's name that stays the same from file to file."""
    numbered = NUMBERED.fullmatch(name)
    return numbered[2] if numbered else name


def distinct(names: Sequence[str]) -> list[str]:
    """Number the repeats, so that each channel can be selected."""
    seen: Counter[str] = Counter()
    result = []
    for name in names:
        seen[name] += 1
        result.append(name if seen[name] == 1 else f"{name} #{seen[name]}")
    return result


@dataclass(frozen=True)
class Channel:
    name: str
    unit: str | None = None
    sample_rate: float | None = None
    length: int | None = None  # None: known only after reading, and the same as the others'
    spare: bool = False  # read only when selected by name


@dataclass(frozen=True)
class Source:
    """The channels of one file. ``load(indices)`` yields them as ``(channels, time)`` blocks."""

    name: str
    channels: list[Channel]
    load: Callable[[Sequence[int]], Iterator[Block]]
    notes: list[str] = field(default_factory=list)
    synchronous: bool = False  # channels of one rate start together, whatever their lengths
    positional: bool = False  # the channels are already a user's selection

    @classmethod
    def of_arrays(
        cls,
        name: object,
        channels: list[Channel],
        arrays: Sequence[Block],
        notes: Sequence[str] = (),
        positional: bool = False,
    ) -> "Source":
        def load(indices: Sequence[int]) -> Iterator[Block]:
            for span in spans(channels, indices):
                yield np.stack([arrays[index][span] for index in indices])

        return cls(str(name), channels, load, list(notes), positional=positional)

    @classmethod
    def of_recording(cls, recording: Recording) -> "Source":
        channels = [
            Channel(name, unit, recording.sample_rate, recording.samples.shape[1])
            for name, unit in zip(recording.channels, recording.units, strict=True)
        ]
        arrays = list(recording.samples)
        return cls.of_arrays(
            recording.name, channels, arrays, recording.notes, recording.positional
        )

    def select(
        self,
        channel: str | Sequence[str] | None = None,
        sample_rate: float | None = None,
        inputs: Sequence[str] | None = None,
    ) -> Signal:
        """Choose channels of one rate.

        Args:
            channel: The user's selection, taken in its order.
            sample_rate: The user's rate, which wins over the file's.
            inputs: A model's channels. A selection or a lone channel binds to them by position;
                otherwise they are found by name. Channels that have no names take the model's.
        """
        names = [channel] if isinstance(channel, str) and channel else list(channel or ())
        indices = [index for index, each in enumerate(self.channels) if not each.spare]
        if names:
            indices = [self._find(name) for name in names]
        elif inputs and len(indices) > 1 and not self.positional:
            indices = [self._find(name, inputs) for name in inputs]
        if inputs and len(indices) != len(inputs):
            raise DataError(
                f"{self.name} gives {len(indices)} channel(s), but the model takes {len(inputs)} "
                f"({listing(inputs)}). Pass --channel once for each, from: {self._catalogue()}."
            )
        if inputs and not names and [c.name for c in self.channels] == default_names(len(inputs)):
            named = [
                replace(self.channels[n], name=inputs[indices.index(n)]) for n in sorted(indices)
            ]
            return replace(self, channels=named).signal(indices, sample_rate, trim=False)
        return self.signal(indices, sample_rate, trim=bool(names))

    def signal(self, indices: Sequence[int], sample_rate: float | None, *, trim: bool) -> Signal:
        chosen = [self.channels[index] for index in indices]
        names = tuple(each.name for each in chosen)
        lengths = [each.length for each in chosen if each.length is not None] or [0]
        trim = trim or self.synchronous or min(lengths) >= 0.99 * max(lengths)
        one_rate = all(same_rate(each.sample_rate, chosen[0].sample_rate) for each in chosen)
        if not (one_rate and trim):
            raise DataError(
                f"{self.name} has channels of different {'lengths' if one_rate else 'rates'}. "
                f"Choose with --channel, or a channel column in the manifest: {self._catalogue()}."
            )
        notes = list(self.notes)
        if min(lengths) < max(lengths):
            notes.append(
                f"Channels hold {min(lengths):,} to {max(lengths):,} samples; "
                f"kept the first {min(lengths):,} of each."
            )
        own, given = chosen[0].sample_rate, checked_rate(sample_rate)
        if own and given and not same_rate(own, given):
            notes.append(f"Used the given rate, {given:g} Hz, though the file says {own:g} Hz.")

        glitches: dict[str, float] = {}

        def blocks() -> Iterator[Samples]:
            offset, held, strays = 0, [], Strays(self.name, names)
            for block in self.load(indices):
                if block.shape[1]:
                    samples = strays.mended(as_samples(block, self.name, names, offset), offset)
                    held += [] if offset else held_notes(samples, names)
                    yield samples
                    offset += block.shape[1]
            if not offset:
                raise DataError(f"{self.name} holds no samples.")
            glitches.update(strays.glitches())
            found = dict.fromkeys(self.notes + strays.notes() + held)
            notes.extend(note for note in found if note not in notes)

        units = tuple(each.unit for each in chosen)
        return Signal(self.name, given or own, names, units, blocks, notes, glitches)

    def _find(self, name: str, inputs: Sequence[str] | None = None) -> int:
        """The channel with this name, or else the only one with it as a whole part of its name."""
        key = name.strip().casefold()
        part = re.compile(rf"(?<![^\W_]){re.escape(key)}(?![^\W_])")
        rules: list[Callable[[Channel], object]] = [
            lambda each: each.name == name,
            lambda each: each.name.strip().casefold() == key,
            lambda each: f"{each.name} [{each.unit}]".casefold() == key.translate(_BRACKETS),
            lambda each: (
                not each.spare
                and (
                    general_name(each.name).casefold() == key
                    if inputs
                    else part.search(each.name.casefold())
                )
            ),
        ]
        for rule in rules:
            found = [index for index, each in enumerate(self.channels) if rule(each)]
            if len(found) == 1:
                return found[0]
        if inputs and len(inputs) == 1 and not found:
            raise DataError(
                f"{self.name} has several channels, and the model takes one ({name}). "
                f"Choose it with --channel from: {self._catalogue()}."
            )
        asked = f"The model takes {listing(inputs)}. " if inputs else ""
        raise DataError(
            f"{self.name} has {'several channels like' if found else 'no channel'} {name!r}. "
            f"{asked}Choose with --channel from: {self._catalogue()}."
        )

    def _catalogue(self) -> str:
        rates = {each.sample_rate for each in self.channels}
        if len(rates) == len({each.length for each in self.channels}) == 1:
            return listing(each.name for each in self.channels)
        return listing(
            f"{each.name} ({each.sample_rate:g} Hz)"
            if len(rates) > 1 and each.sample_rate
            else f"{each.name} ({each.length or 'all'} samples)"
            for each in self.channels
        )


_BRACKETS = str.maketrans("()", "[]")


def spans(channels: Sequence[Channel], indices: Sequence[int]) -> Iterator[slice]:
    """Block-sized slices of the time that the chosen channels share."""
    length = min(channels[index].length or 0 for index in indices)
    step = block_length(len(indices))
    return (slice(start, min(start + step, length)) for start in range(0, length, step))
