"""Buffering a stream's samples, and cutting them into pieces."""

import math
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np

from judder.errors import DataError
from judder.io.artefacts import Strays, held_notes
from judder.measurement import Measurement
from judder.model import Model, State
from judder.monitor.pieces import MAX_SPAN_VALUES, Piece, measurements, span_of
from judder.monitor.settings import StreamSettings
from judder.recording import Samples, Signal, same_rate
from judder.transforms.resampling import cut_windows

KEPT_S, KEPT_VALUES = 5.0, 1 << 21  # of the signal that leads up to an alarm


class Buffer:
    """The recent samples of a stream, by their position in it. Views of it stay valid."""

    def __init__(self, channels: int) -> None:
        self._values = np.empty((channels, 0), np.float32)
        self._start = self.end = 0

    def append(self, block: Samples, keep_from: int) -> None:
        end = self.end + block.shape[1]
        if end - self._start > self._values.shape[1]:
            kept = self.view(keep_from, self.end)
            self._start = self.end - kept.shape[1]
            self._values = np.empty((len(block), (end - self._start) * 5 // 4), np.float32)
            self._values[:, : kept.shape[1]] = kept
        self._values[:, self.end - self._start : end - self._start] = block
        self.end = end

    def view(self, start: int, end: int) -> Samples:
        return self._values[:, max(start - self._start, 0) : min(end, self.end) - self._start]


class Segmenter:
    """Cuts one unbroken run of signal, the same way whatever the size of its blocks.

    A ``time`` is that of the first sample of the block that brings it. ``old_time`` is one that an
    earlier run brought, which says nothing of this one.
    """

    def __init__(
        self,
        model: Model,
        signal: Signal,
        start_s: float,
        *,
        whole: bool,
        old_time: datetime | None,
    ) -> None:
        self._model, self._signal, self._start_s, self.whole = model, signal, start_s, whole
        self._rate, count = signal.require_rate(), len(signal.channels)
        self._buffer, self._cut, self._answered = Buffer(count), 0, -math.inf
        self._kept = min(round(KEPT_S * self._rate), KEPT_VALUES // count)
        self._time = old_time
        self._began: datetime | None = None
        self._intake = None if whole else model.card.live_windows
        if self._intake:
            # The front end pulls its blocks, as from a file. It finds here the one just pushed.
            self._inbox: deque[Samples] = deque()
            self._conditioned = self._intake.condition(signal, _until_empty(self._inbox))
            self._held, self._windows = np.empty((count, 0), np.float32), 0
            self._strays, self._noted = Strays(signal.name, signal.channels), list[str]()

    @property
    def end_s(self) -> float:
        return self._start_s + self._buffer.end / self._rate

    def push(self, block: Samples, settings: StreamSettings, state: State) -> list[Piece]:
        if settings.time != self._time:
            self._time, elapsed = settings.time, timedelta(seconds=self._buffer.end / self._rate)
            self._began = settings.time and settings.time - elapsed
        if self._intake:
            with suppress(DataError):  # too many to mend: the gate will find a channel on its rail
                block = self._strays.mended(block, self._buffer.end)
            self._inbox.append(block * settings.scale if settings.scale else block)
        self._buffer.append(block, keep_from=self._cut - self._kept)
        if self._intake:
            return self._cut_windows([next(self._conditioned)], settings, state)
        span, pieces = span_of(self._model, self._signal, settings), []
        span = MAX_SPAN_VALUES // len(block) if self.whole else span
        while self._cut + span <= self._buffer.end:
            pieces += self._piece(self._cut + span, settings, state)
        return pieces

    def finish(self, settings: StreamSettings, state: State, *, last: bool) -> list[Piece]:
        """What the filters still hold. Every run gets an answer, if only ``unknown``: a stream that
        always breaks too soon must not go on showing its old state.
        """
        pieces = self._cut_windows(list(self._conditioned), settings, state) if self._intake else []
        if self._cut:
            return pieces
        (piece,) = self._piece(self._buffer.end, settings, state)
        piece.whole = last and not self._intake
        if not piece.whole:
            cause = "a gap in seq, a silence, a new session or a new asset"
            reason = (
                f"Only {piece.duration_s:.3g} s of signal came before "
                f"{'the last block' if last else cause}, which is too little to answer."
            )
            piece.answer = self._model.decline(measurements([piece])[0], reason)
        return [piece]

    def _cut_windows(
        self, blocks: list[Samples], settings: StreamSettings, state: State
    ) -> list[Piece]:
        intake = self._intake
        assert intake
        windows, held = cut_windows(np.concatenate([self._held, *blocks], axis=1), intake.window)
        self._held, pieces = held.copy(), []
        resampled = not same_rate(self._rate, intake.sample_rate)
        length = intake.window * (self._rate / intake.sample_rate if resampled else 1)
        for window in windows:
            self._windows += 1
            pieces += self._piece(round(self._windows * length), settings, state, window)
        if pieces:  # these answers carry what has been noticed since the last
            strays, signal = self._strays.notes(), self._signal
            new = [note for note in strays if note not in self._noted]
            new += held_notes(pieces[-1].context[:, -4096:], signal.channels)
            self._noted = strays
            for piece in pieces if new else ():
                piece.signal = replace(signal, notes=signal.notes + new)
        return pieces

    def _piece(
        self, end: int, settings: StreamSettings, state: State, window: Samples | None = None
    ) -> list[Piece]:
        """The next piece; or none, if ``every_s`` has not passed since the last."""
        start, self._cut = self._cut, end
        if start - self._answered < settings.every_s * self._rate:
            return []
        self._answered, offset_s = start, start / self._rate
        samples, context = (
            self._buffer.view(at, end) for at in (start, min(start, end - self._kept))
        )
        if settings.time:
            settings = replace(
                settings, time=self._began and self._began + timedelta(seconds=offset_s)
            )
        times = self._start_s + offset_s, (end - start) / self._rate
        scale = settings.scale or 1
        return [Piece(self._signal, samples, context, settings, state, *times, window, scale=scale)]


def _until_empty(inbox: deque[Samples]) -> Iterator[Samples]:
    while inbox:
        yield inbox.pop()


def whole_piece(model: Model, signal: Signal, settings: StreamSettings, state: State) -> Piece:
    """A whole recording as one piece, answered as `Model.predict` would. Its end is kept."""
    buffer, kept = Buffer(len(signal.channels)), KEPT_VALUES // len(signal.channels)
    for block in signal.blocks():
        buffer.append(block, keep_from=buffer.end - kept)
    end, duration_s = buffer.view(buffer.end - kept, buffer.end), buffer.end / signal.require_rate()
    answer = model.assess(Measurement(signal, settings), state)
    return Piece(
        signal, end, end, settings, state, 0.0, duration_s, None, True, signal.name, answer
    )
