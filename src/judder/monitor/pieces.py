"""The pieces of a stream that each get one answer, and answering many at once."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from judder.assessment import Assessment
from judder.errors import DataError
from judder.io import Source
from judder.measurement import Measurement, scaled
from judder.model import Model, State
from judder.monitor.settings import StreamSettings
from judder.quality import Profile
from judder.recording import Recording, Samples, Signal

MAX_SPAN_VALUES = 1 << 23  # of all channels, for one answer

_LEAST_WHOLE_S = 1.5  # enough to take the lead from good answers, but not to raise an alarm


@dataclass(eq=False)
class Piece:
    signal: Signal  # its name, rate, channels, units and notes
    samples: Samples
    context: Samples  # the signal that ends with it, which an alarm keeps
    settings: StreamSettings
    state: State
    start_s: float
    duration_s: float
    window: Samples | None = None  # conditioned, for a model that has ``live_windows``
    whole: bool = False  # it is a recording, and the next may be long in coming
    file: str | None = None
    answer: Assessment | None = None
    scale: float = 1  # which its samples still lack, since a logger's marks are in its own units

    @property
    def weight_s(self) -> float:
        """A stream must repeat itself to be believed, but a long recording speaks for itself."""
        if self.whole:
            return max(self.duration_s, _LEAST_WHOLE_S)
        return min(max(self.duration_s, self.settings.every_s), 1)

    def recording(self, samples: Samples) -> Recording:
        own = self.signal
        return Recording(
            samples, own.sample_rate, own.channels, own.units, name=own.name, notes=own.notes
        )

    def measurement(self, profile: Profile | None = None) -> Measurement:
        """With no profile of its samples yet, they are read as a file is, strays and all."""
        signal = replace(self.signal, blocks=[self.samples].__iter__)
        if not profile:
            signal = Source.of_recording(self.recording(self.samples)).select()
        return Measurement(scaled(signal, self.scale), self.settings, profile)


def span_of(model: Model, signal: Signal, settings: StreamSettings) -> int:
    """How many samples one answer takes."""
    span_s = 1.0 if settings.rpm == 0 else model.card.span_s(settings)
    span = max(math.ceil(span_s * signal.require_rate() - 1e-6), 1)
    if span * len(signal.channels) > MAX_SPAN_VALUES:
        raise DataError(
            f"{signal.name}: one answer would take {span_s:.3g} s of signal, past the limit of "
            f"{MAX_SPAN_VALUES:,} samples. Check rpm, send a lower rate, or send whole recordings."
        )
    return span


def rehearse(model: Model, signal: Signal, settings: StreamSettings) -> None:
    """Have the model refuse a rate, unit or setting now, and not a span of signal later."""
    if intake := model.card.live_windows:
        intake.condition(signal, [])
    else:
        shape = len(signal.channels), span_of(model, signal, settings) * 501 // 500
        noise = np.random.default_rng(0).standard_normal(shape, np.float32)
        model.assess(Measurement(replace(signal, blocks=[noise].__iter__), settings))


def answer(model: Model, pieces: Sequence[Piece]) -> None:
    """Give each piece its assessment. Windows go through the graph together, from any streams."""
    by_shape = defaultdict(list)  # of those that are windows
    for piece in (each for each in pieces if not each.answer):
        if piece.window is not None:
            by_shape[piece.samples.shape].append((piece, piece.window))
            continue
        try:
            piece.answer = model.assess(piece.measurement(), piece.state)
        except Exception as error:  # it must not cost the other streams their answers
            piece.answer = model.decline(measurements([piece])[0], str(error))
    for pairs in by_shape.values():
        alike, windows = zip(*pairs, strict=True)
        found = model.assess_windows(np.stack(windows), measurements(alike))
        for piece, each in zip(alike, found, strict=True):
            piece.answer = each


def measurements(pieces: Sequence[Piece]) -> list[Measurement]:
    """Of pieces of one shape, just as they are."""
    blocks = [each.samples * each.scale for each in pieces]
    profiles = Profile.of_each(blocks, [each.signal.channels for each in pieces])
    return list(map(Piece.measurement, pieces, profiles))
