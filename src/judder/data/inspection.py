"""`judder inspect`: what each file holds, and what is wrong with it."""

from collections import defaultdict
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from judder.data.dataset import Data, Dataset
from judder.data.entry import Entry
from judder.data.findings import duplicate_groups, duplicate_note, outliers, rate_notes
from judder.data.preview import Preview, Sketcher
from judder.errors import DataError
from judder.io import Source
from judder.quality import Profile, first_copies
from judder.recording import GIVE_RATE, OVERLOAD, Signal
from judder.transforms.frontend import LEAST_WINDOW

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
    problems: list[str] = field(default_factory=list)  # why it cannot be used, though it is read
    error: str | None = None
    first: tuple[Signal, Profile] | None = None  # its first group of channels
    previews: list[Preview] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        if self.error:
            return {"file": self.entry.name, "error": self.error}
        channels = [asdict(channel) for channel in self.channels]
        return {
            "file": self.entry.name,
            "channels": channels,
            "problems": self.problems,
            "notes": self.problems + self.notes,
        }


@dataclass(frozen=True)
class Inspection:
    files: list[FileFacts]
    notes: list[str]  # on the files as a whole

    @property
    def errors(self) -> list[str]:
        return [file.error for file in self.files if file.error]

    @property
    def problems(self) -> list[tuple[str, list[str]]]:
        """Each problem with the files that have it. The rarest is first, since it is news."""
        names = defaultdict(list)
        for file in self.files:
            for problem in file.problems:
                names[problem].append(file.entry.name)
        return sorted(names.items(), key=lambda each: len(each[1]))

    @property
    def verdict(self) -> str:
        unusable = sum(bool(file.error or file.problems) for file in self.files)
        noted = sum(bool(file.notes and not file.problems) for file in self.files)
        count = len(self.files)
        if not unusable:
            verdict = f"All {count:,} files can be used." if count > 1 else "The file can be used."
        elif count > 1:
            verdict = f"{unusable:,} of {count:,} files cannot be used as they are."
        else:
            verdict = "The file cannot be used as it is."
        usable = f" {noted:,} usable {'files have' if noted > 1 else 'file has'} notes."
        return verdict + usable * bool(noted and count > 1)


def inspect(data: Data, *, previews: bool = False) -> Inspection:
    """Read every recording once. With ``previews``, keep waveforms and spectra of some to draw."""
    entries = Dataset(data).entries
    shown = _spread(entries) if previews else set()
    files = [_facts(entry, index in shown) for index, entry in enumerate(entries)]
    read = [(file, *file.first) for file in files if file.first]

    for group in duplicate_groups(first_copies([profile.fingerprint for *_, profile in read])):
        note = duplicate_note([read[index][0].entry for index in group])
        for index in group:
            read[index][0].notes.append(note)
    alike = defaultdict(list)
    for file, signal, profile in read:
        alike[len(profile.channels)].append((file, signal, profile))
    for peers in alike.values():
        wild = outliers([(file.entry.label, signal, profile) for file, signal, profile in peers])
        for index, reason in wild.items():
            peers[index][0].problems.append(f"Training will skip this file: {reason}")
    rated = [(file.entry, rate) for file, *_ in read if (rate := file.channels[0].sample_rate)]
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
        signals, profiles = _signals(entry, entry.source()), []
        for signal in signals:
            profile = Profile(signal.channels)
            sketcher = Sketcher(signal) if preview else None
            for block in profile.watch(signal.blocks()):
                if sketcher:
                    sketcher.add(block)
            profiles.append(profile)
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
    # Without its reader, which would keep the whole of some files in memory.
    facts.first = replace(signals[0], blocks=().__iter__), profiles[0]
    facts.problems = _problems(signals, profiles)
    return facts


def _problems(signals: list[Signal], profiles: list[Profile]) -> list[str]:
    """What would stop every model from using a file."""
    problems = []
    rates = {signal.sample_rate for signal in signals}
    if rates == {None}:
        problems.append(f"No sample rate. {GIVE_RATE}")
    elif len(rates) > 1:
        problems.append("Its channels have different rates: choose among them with --channel.")
    if max(each.length for each in profiles) < LEAST_WINDOW:
        problems.append(f"Too short: no model can use fewer than {LEAST_WINDOW} samples.")
    elif not any(each.trusted.any() for each in profiles):
        problems.append("Every channel is dead or heavily clipped. Check the sensors and the gain.")
    if max(each.peak.max() for each in profiles) > OVERLOAD:
        problems.append(f"Values past {OVERLOAD:g} mark an overload or a corrupt file.")
    return problems


def _signals(entry: Entry, source: Source) -> list[Signal]:
    """The selected channels, or else all of them, grouped by rate and length."""
    groups = defaultdict(list)
    for index, channel in enumerate(source.channels):
        if not channel.spare:
            groups[channel.sample_rate, channel.length].append(index)
    if entry.metadata.channel or len(groups) == 1:
        return [entry.open(source=source)]
    return [source.signal(each, entry.metadata.sample_rate, trim=True) for each in groups.values()]
