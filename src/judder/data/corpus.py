"""Recordings, read once, checked against each other, and ready to learn from."""

import hashlib
import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from judder.data.entry import Entry
from judder.data.findings import duplicate_groups, duplicate_note, linked, outliers, rate_notes
from judder.data.store import Store, Stored
from judder.errors import DataError
from judder.io import Channel, Source, general_name
from judder.measurement import Measurement
from judder.progress import bar
from judder.quality import Profile, first_copies
from judder.recording import Samples, Signal, refuse_overload
from judder.transforms.frontend import Intake
from judder.transforms.resampling import resampled

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Item:
    entry: Entry
    signal: Signal  # which reads from the store
    stored: Stored
    profile: Profile
    positional: bool
    label: str  # empty for a task that has no classes
    origin: int = 0  # the same for copies of one signal, and for channels of one file

    @property
    def sample_rate(self) -> float:
        return self.signal.require_rate()

    @property
    def duration_s(self) -> float:
        return self.stored.length / self.sample_rate


@dataclass(frozen=True)
class Part:
    """A recording, or the segment of it between two shares of its length."""

    item: Item
    start: float = 0.0
    stop: float = 1.0

    def bounds(self, length: int) -> tuple[int, int]:
        return round(self.start * length), round(self.stop * length)

    def signal(self) -> Signal:
        stored = self.item.stored
        return replace(self.item.signal, blocks=partial(stored.blocks, *self.bounds(stored.length)))

    def measurement(self) -> Measurement:
        return Measurement(self.signal(), self.item.entry.metadata)


@dataclass
class Corpus:
    store: Store
    items: list[Item] = field(default_factory=list)
    channels: tuple[str, ...] = ()
    notes: list[str] = field(default_factory=list)
    failures: list[dict[str, str]] = field(default_factory=list)  # each a file and its error

    @classmethod
    def gather(
        cls,
        entries: Collection[Entry],
        store: Store,
        *,
        inputs: Sequence[str] | None = None,
        classes: bool = False,
        progress: bool = False,
    ) -> "Corpus":
        """Read every recording. ``inputs`` are the channels of an existing model.

        With ``classes``, labels are classes, which splits and checks keep track of.
        """
        corpus = cls(store)
        with bar("Reading", show=progress) as update:
            for done, entry in enumerate(entries, 1):
                try:
                    source, label = entry.source(), entry.label * classes
                    signal = entry.open(inputs, source)
                    positional = bool(inputs or entry.metadata.channel or source.positional)
                    corpus.items.append(corpus._item(entry, signal, positional, label))
                except DataError as error:
                    corpus.failures.append({"file": entry.name, "error": str(error)})
                update(done, len(entries), "")
        corpus._report_failures(0, [entry.label for entry in entries if classes])
        corpus._agree_on_channels()
        corpus._check()
        return corpus

    @property
    def labels(self) -> list[str]:
        return sorted({item.label for item in self.items})

    @property
    def parts(self) -> list[Part]:
        return list(map(Part, self.items))

    def digest(self) -> str:
        """Changes with any recording's samples or row, but not with where its file lies."""
        facts = [
            (
                sorted(item.entry.metadata.texts.items()),
                (item.sample_rate, item.signal.units, item.stored.length),
                [f"{value:.5g}" for value in (*item.profile.std, *item.profile.fingerprint)],
            )
            for item in self.items
        ]
        return hashlib.sha256(repr(facts).encode()).hexdigest()

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)
            log.warning(text)

    def keep_usable(self, intake: Intake) -> None:
        """Recordings that a front end cannot take become failures."""

        def check(item: Item) -> Item:
            refuse_overload(item.signal.name, item.profile.peak.max())
            intake.check(item.signal, item.profile.length)
            return item

        self.keep(check)

    def add_noise(self, snr_db: float, sample_rate: float, seed: int) -> None:
        """Add white Gaussian noise, this far below each channel's variance at ``sample_rate``.

        A faster recording gets more, since resampling will take some out. Otherwise the level of
        the noise would tell its rate, and perhaps its label.
        """
        for index, item in enumerate(self.items):
            in_band = Profile(item.signal.channels)
            for block in resampled(item.signal.blocks(), item.sample_rate, sample_rate):
                in_band.add(block)
            gain = 10 ** (-snr_db / 20) * max(item.sample_rate / sample_rate, 1) ** 0.5
            rng = np.random.default_rng([seed, index])
            blocks = _noisy(item.signal.blocks(), gain * in_band.std[:, None], rng)
            stored = self.store.add(blocks, item.stored.channels)
            signal = replace(item.signal, blocks=stored.blocks)
            self.items[index] = replace(item, signal=signal, stored=stored)

    def separate_channels(self) -> None:
        """Make each channel a recording of its own. Splits still keep a file's together."""
        whole, self.items, self.channels = self.items, [], ("input",)
        for item in whole:
            for index in np.flatnonzero(~item.profile.dead).tolist():
                one, profile = slice(index, index + 1), Profile(self.channels)
                stored = self.store.add(profile.watch(b[one] for b in item.signal.blocks()), 1)
                signal = replace(
                    item.signal, channels=self.channels, units=(None,), blocks=stored.blocks
                )
                self.items.append(replace(item, signal=signal, stored=stored, profile=profile))

    def extend(self, entries: Collection[Entry], *, progress: bool) -> None:
        """Add recordings that are only to be scored, and so have no say in the channels."""
        others = Corpus.gather(entries, self.store, inputs=self.channels, progress=progress)
        self.items += others.items
        self.notes += others.notes
        self.failures += others.failures
        self._link()

    def keep(self, check: Callable[[Item], Item]) -> None:
        """Pass each item through a check. Those that it refuses become failures."""
        items, labels, reported = self.items, self.labels, len(self.failures)
        self.items = []
        for item in items:
            try:
                self.items.append(check(item))
            except DataError as error:
                self.failures.append({"file": item.entry.name, "error": str(error)})
        self._report_failures(reported, labels)

    def _item(self, entry: Entry, signal: Signal, positional: bool, label: str) -> Item:
        signal.require_rate()
        profile = Profile(signal.channels)
        stored = self.store.add(profile.watch(signal.blocks()), len(signal.channels))
        if profile.dead.all():
            raise DataError(f"{entry.name} holds no signal: every sample of a channel is the same.")
        signal = replace(signal, blocks=stored.blocks)
        return Item(entry, signal, stored, profile, positional or len(signal.channels) == 1, label)

    def _report_failures(self, reported: int, labels: Sequence[str]) -> None:
        if not self.items:
            others = len(self.failures) - 1
            rest = f" None of the other {others} recording(s) can be used either." if others else ""
            raise DataError(self.failures[reported]["error"] + rest)
        for failure in self.failures[reported:]:
            self.note(f"Skipped: {failure['error']}")
        for label in sorted(set(labels) - set(self.labels)):
            self.note(f"No recording of the class {label} is left.")

    def _agree_on_channels(self) -> None:
        """Take the channels that most recordings have, in one order."""

        def layout(item: Item) -> object:
            names = item.signal.channels
            return len(names) if item.positional else frozenset(map(general_name, names))

        usual = Counter(map(layout, self.items)).most_common(1)[0][0]
        pattern = next(item for item in self.items if layout(item) == usual).signal.channels
        inputs = [general_name(name) for name in pattern]

        def bind(item: Item) -> Item:
            signal = item.signal
            if item.positional and len(signal.channels) == len(inputs):
                return item
            if [general_name(name) for name in signal.channels] == inputs:
                return item
            channels = [
                Channel(name, unit, signal.sample_rate)
                for name, unit in zip(signal.channels, signal.units, strict=True)
            ]
            source = Source(
                signal.name,
                channels,
                lambda indices: (block[list(indices)] for block in signal.blocks()),
                signal.notes,
                positional=item.positional,
            )
            return self._item(item.entry, source.select(inputs=inputs), False, item.label)

        self.keep(bind)
        names = zip(*(map(general_name, item.signal.channels) for item in self.items), strict=True)
        self.channels = tuple(
            each[0] if len({name.casefold() for name in each}) == 1 else f"input {number}"
            for number, each in enumerate(names, 1)
        )

    def _check(self) -> None:
        wild = outliers([(item.label, item.signal, item.profile) for item in self.items])
        for index, reason in wild.items():
            self.note(f"Skipped {self.items[index].entry.name}: {reason}")
        self.items = [item for index, item in enumerate(self.items) if index not in wild]
        firsts = self._link()
        entries = [item.entry for item in self.items]
        for group in duplicate_groups(firsts):
            note = duplicate_note([entries[index] for index in group])
            self.note(f"{note} Copies stay on one side of every split.")
        for note in rate_notes(entries, [item.sample_rate for item in self.items]):
            self.note(f"{note} All are brought to one rate and one band.")
        flagged = [
            (item.entry.name, notes[0])
            for item in self.items
            if (notes := item.profile.problems() + item.signal.notes)
        ]
        if flagged:
            more = (
                f" {len(flagged) - 1} more have notes: see judder inspect." if flagged[1:] else ""
            )
            self.note(f"{flagged[0][0]}: {flagged[0][1]}{more}")

    def _link(self) -> list[int]:
        """Give one origin to copies of a signal, and to rows that take channels from one file."""
        firsts = first_copies([item.profile.fingerprint for item in self.items])
        files = [item.entry.recording for item in self.items]
        paths = [each.resolve() if isinstance(each, Path) else each for each in files]
        origins = linked(list(zip(firsts, paths, strict=True)))
        self.items = [replace(i, origin=each) for i, each in zip(self.items, origins, strict=True)]
        return firsts


def _noisy(
    blocks: Iterator[Samples], std: np.ndarray, rng: np.random.Generator
) -> Iterator[Samples]:
    for block in blocks:
        yield (block + std * rng.standard_normal(block.shape)).astype(np.float32)
