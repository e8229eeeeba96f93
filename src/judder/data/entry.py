"""One row of a data set."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from judder.errors import DataError
from judder.io import Source, open_source
from judder.measurement import Measurement, described
from judder.metadata import Metadata
from judder.recording import Recording, Signal


@dataclass(frozen=True)
class Entry:
    """A recording and what is known of it. Its samples are read on demand."""

    recording: Path | Recording
    metadata: Metadata = field(default_factory=Metadata)
    error: str | None = None  # why it cannot be read, when that is known already

    @property
    def name(self) -> str:
        return str(self.recording) if isinstance(self.recording, Path) else self.recording.name

    @property
    def label(self) -> str:
        return self.metadata.label

    @property
    def asset(self) -> str:
        return self.metadata.asset

    def given(self, **values: object) -> "Entry":
        """The same recording, with these values in place of its own."""
        return replace(self, metadata=self.metadata | Metadata.given(values, inputs=values))

    def absolute(self) -> "Entry":
        """The same entry, for a process that works in another folder."""
        path = self.recording
        return replace(self, recording=path.absolute()) if isinstance(path, Path) else self

    def source(self) -> Source:
        if self.error:
            raise DataError(self.error)
        if isinstance(self.recording, Path):
            return open_source(self.recording)
        return Source.of_recording(self.recording)

    def open(self, inputs: Sequence[str] | None = None, source: Source | None = None) -> Signal:
        """Its selected channels, or those that a model with these ``inputs`` takes."""
        metadata, selected = self.metadata, list(filter(None, self.metadata.channel))
        signal = (source or self.source()).select(selected, metadata.sample_rate, inputs)
        return described(signal, metadata)

    def measure(self, inputs: Sequence[str]) -> Measurement:
        return Measurement(self.open(inputs), self.metadata)
