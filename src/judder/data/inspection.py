"""`judder inspect`: what each file holds, and what is wrong with it."""

from collections import defaultdict
from dataclasses import asdict, dataclass, field
from typing import Any

from judder.data.dataset import Data, Dataset
from judder.data.entry import Entry
from judder.data.findings import duplicate_groups, duplicate_note, outliers, rate_notes
from judder.data.preview import Preview, Sketcher
from judder.errors import DataError
from judder.io import Source
from judder.quality import Profile, first_copies
from judder.recording import Signal

PREVIEWED_FILES = 40


@dataclass(frozen=True)
class ChannelFacts:
    name: str
    unit: str | None
    sample_rate: float | None
    samples: int
    mean: float
    rms: float


@dataclass
class FileFacts:
    entry: Entry
    channels: list[ChannelFacts] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error: str | None = None
    profile: Profile | None = None  # of its first group of channels
    previews: list[Preview] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        if self.error:
            return {"file": self.entry.name, "error": self.error}
        channels = [asdict(channel) for channel in self.channels]
        return {"file": self.entry.name, "channels": channels, "notes": self.notes}


@dataclass(frozen=True)
class Inspection:
    files: list[FileFacts]
    notes: list[str]  # on the files as a whole


def inspect(data: Data, *, previews: bool = False) -> Inspection:
    """Read every recording once. With ``previews``, keep waveforms and spectra of some to draw."""
    entries = Dataset(data).entries
    shown = _spread(entries) if previews else set()
    files = [_facts(entry, index in shown) for index, entry in enumerate(entries)]
    read = [(file, file.profile) for file in files if file.profile]

    for group in duplicate_groups(first_copies([profile.fingerprint for _, profile in read])):
        note = duplicate_note([read[index][0].entry for index in group])
        for index in group:
            read[index][0].notes.append(note)
    alike = defaultdict(list)
    for file, profile in read:
        alike[len(profile.channels)].append((file, profile))
    for count, peers in alike.items():
        wild = outliers(
            [(f.entry.label, [c.unit for c in f.channels[:count]], profile) for f, profile in peers]
        )
        for index, reason in wild.items():
            peers[index][0].notes.append(f"Training will skip this file: {reason}")
    rated = [(file.entry, rate) for file, _ in read if (rate := file.channels[0].sample_rate)]
    return Inspection(files, rate_notes([entry for entry, _ in rated], [rate for _, rate in rated]))


def _spread(entries: list[Entry]) -> set[int]:
    """Files to preview, taking turns among the labels."""
    seen: defaultdict[str, int] = defaultdict(int)
    turns = []
    for index, entry in enumerate(entries):
        seen[entry.label] += 1
        turns.append((seen[entry.label], index))
    return {index for _, index in sorted(turns)[:PREVIEWED_FILES]}


def _facts(entry: Entry, preview: bool) -> FileFacts:
    facts = FileFacts(entry)
    try:
        signals = _signals(entry, entry.source())
        for signal in signals:
            profile = Profile(signal.channels)
            sketcher = Sketcher(signal) if preview else None
            for block in profile.watch(signal.blocks()):
                if sketcher:
                    sketcher.add(block)
            facts.profile = facts.profile or profile
            facts.previews += sketcher.previews() if sketcher else []
            facts.notes += [n for n in signal.notes + profile.problems() if n not in facts.notes]
            facts.channels += [
                ChannelFacts(name, unit, signal.sample_rate, profile.length, mean, rms)
                for name, unit, mean, rms in zip(
                    signal.channels,
                    signal.units,
                    profile.mean.tolist(),
                    profile.rms.tolist(),
                    strict=True,
                )
            ]
    except DataError as error:
        return FileFacts(entry, error=str(error))
    if len({signal.sample_rate for signal in signals}) > 1:
        facts.notes.append("Its channels have different rates: choose among them with --channel.")
    return facts


def _signals(entry: Entry, source: Source) -> list[Signal]:
    """The selected channels, or else all of them, grouped by rate and length."""
    rate = entry.number("sample_rate")
    if entry.channels:
        return [source.select(entry.channels, rate)]
    groups = defaultdict(list)
    for index, channel in enumerate(source.channels):
        if not channel.spare:
            groups[channel.sample_rate, channel.length].append(index)
    return [source.signal(indices, rate, trim=True) for indices in groups.values()]
