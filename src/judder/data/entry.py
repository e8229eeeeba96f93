"""One row of a data set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from judder.errors import DataError
from judder.io import Source, open_source
from judder.recording import Recording, Signal


@dataclass(frozen=True)
class Entry:
    """A recording and what is known of it. Its samples are read on demand."""

    recording: Path | Recording
    cells: Mapping[str, str] = field(default_factory=dict)  # by column; numbers have a point
    error: str | None = None  # why it cannot be read, when that is known already

    @property
    def name(self) -> str:
        return str(self.recording) if isinstance(self.recording, Path) else self.recording.name

    @property
    def label(self) -> str:
        return self.cells.get("label", "")

    @property
    def asset(self) -> str:
        return self.cells.get("asset", "")

    @property
    def channels(self) -> list[str]:
        return [name.strip() for name in self.cells.get("channel", "").split(";") if name.strip()]

    def number(self, column: str) -> float | None:
        return float(self.cells[column]) if self.cells.get(column) else None

    def source(self) -> Source:
        if self.error:
            raise DataError(self.error)
        if isinstance(self.recording, Path):
            return open_source(self.recording)
        return Source.of_recording(self.recording)

    def open(self, inputs: Sequence[str] | None = None) -> Signal:
        """Its selected channels, or those that a model with these ``inputs`` takes."""
        return self.source().select(self.channels, self.number("sample_rate"), inputs)
