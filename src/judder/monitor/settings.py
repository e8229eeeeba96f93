"""A stream's settings: a manifest's row, with what a file would say in its header."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from judder.cells import Cell
from judder.data import Entry
from judder.errors import DataError, JudderError, listing
from judder.io.source import Channel, Source
from judder.measurement import described
from judder.metadata import FLUTE, Metadata
from judder.recording import Signal, default_names
from judder.settings import setting

MAX_RATE = 2_000_000  # Hz, which acoustic emission takes
MAX_SETTINGS, MAX_TEXT = 64, 1000
FORMAT = ("sample_rate", "channels", "units", "unit", "scale", "channel")  # these describe samples

_ANSWERS = ("label", "wear_um", "file")  # of a manifest's row; no model is shown them


@dataclass(frozen=True)
class StreamSettings(Metadata):
    channels: tuple[str, ...] = setting(list, "", "The names of a block's channels.", ())
    units: tuple[str, ...] = setting(list, "", "One for each of those, or one for all.", ())
    whole: bool = setting(bool, "", "Answer once for each recording, at its last block.", False)
    every_s: float = setting(float, "", "The least time between answers, in seconds.", 0)

    def updated(self, other: Metadata, name: str) -> "StreamSettings":
        """With the other's values in place of these. An empty one takes a setting back."""
        if all(self[column].text == cell.text for column, cell in other.columns.items()):
            return self
        columns = (self | other).columns.items()
        kept = {k: v for k, v in columns if v and k not in _ANSWERS and not FLUTE.fullmatch(k)}
        if len(kept) > MAX_SETTINGS or any(len(k + v.text) > MAX_TEXT for k, v in kept.items()):
            raise DataError(
                f"{name}: the limit is {MAX_SETTINGS} settings of {MAX_TEXT} characters."
            )
        return self.of(kept)

    def taking(
        self, given: Mapping[str, object], name: str, inputs: Collection[str]
    ) -> "StreamSettings":
        """As `updated`, from what a sender says. ``inputs`` are the model's own columns."""
        known = (*inputs, "session", "last", "samples")  # which a block's field may misspell too
        try:
            return self.updated(self.given(given, known, name), name)
        except DataError:
            if given.get("time") is None:
                raise
        # A clock that cannot be read is no reason to stop watching a machine.
        rest = self.taking({**given, "time": None}, name, inputs)
        return rest.updated(Metadata.of({"time": Cell.of(given["time"])}), name)

    def under(self, entry: Entry) -> "StreamSettings":
        """These as the defaults of a whole recording. Its empty cells change nothing."""
        return self.updated(entry.metadata.filled(), entry.name)

    @classmethod
    def restored(cls, texts: Mapping[str, str]) -> "StreamSettings":
        """What was saved. One that an earlier release took, and that is wrong, is left out."""
        settings = cls()
        for column, text in texts.items():
            with suppress(JudderError):
                settings = settings.taking({column: text}, "", [column])
        return settings

    def bind(self, name: str, inputs: Sequence[str]) -> tuple[Signal, list[int]]:
        """The model's inputs among a stream's channels, by the rules for a file: an empty signal
        that describes them, and their rows in a block.
        """
        if not (rate := self.sample_rate):
            raise DataError(f"{name} has no sample rate. Give sample_rate, in Hz.")
        if rate > MAX_RATE:
            raise DataError(f"{name}: sample_rate is {rate:g} Hz, and the limit is {MAX_RATE:,}.")
        names, units = self.channels or default_names(len(inputs)), self.units or [""]
        if len(set(names)) < len(names) or len(units) not in (1, len(names)):
            raise DataError(
                f"{name}: channels ({listing(names)}) must differ, and have one unit each or one "
                f"for all ({listing(units)})."
            )
        channels = [Channel(n, units[i % len(units)] or None, rate, 0) for i, n in enumerate(names)]
        source = Source(name, channels, lambda _: iter(()), positional=not self.channels)
        signal = source.select(self.channel, None, inputs)
        rows = [names.index(c) if c in names else n for n, c in enumerate(signal.channels)]
        if self["time"] and not self.time and self["time"].number is None:
            signal.notes.append("Its time is not a clear date. Send ISO 8601 or Unix seconds.")
        return described(signal, self), rows
