"""Cutting a stream into the pieces that each get one answer, and answering many at once."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from judder import units
from judder.errors import DataError
from judder.io.strings import to_number
from judder.model import Model, Prediction
from judder.model.card import Cells, Past
from judder.model.prediction import UNKNOWN
from judder.model.windows import STOPPED_NOTE, WindowCard
from judder.monitor.alarms import SENSOR_FAULT, STOPPED
from judder.quality import Profile
from judder.recording import Recording, Samples, Signal, same_rate
from judder.transforms.resampling import cut_windows

MAX_SPAN_VALUES = 1 << 23  # of all channels, for one answer
KEPT_S, KEPT_VALUES = 5.0, 1 << 21  # of the signal that leads up to an alarm

_STILL_G = 0.005
_FEW = 8  # equal samples of a channel that prove nothing about its sensor
_LEAST_WHOLE_S = 1.5  # enough to take the lead from good answers, but not to raise an alarm


@dataclass(eq=False)
class Piece:
    signal: Signal  # its name, rate, channels and units
    samples: Samples
    context: Samples  # the signal that ends with it, which an alarm keeps
    cells: Cells
    past: Past
    start_s: float
    duration_s: float
    window: Samples | None = None  # conditioned, for a classifier of windows
    whole: bool = False  # it is a recording, and the next may be long in coming
    file: str | None = None
    stopped_levels: Samples | None = None  # the model's own, for a window
    prediction: Prediction | None = None
    trouble: str | None = None  # `STOPPED` or `SENSOR_FAULT`
    level: float = 0.0  # the first channel's RMS about its mean
    notes: list[str] = field(default_factory=list)

    @property
    def weight_s(self) -> float:
        """A stream must repeat itself to be believed, but a long recording speaks for itself."""
        if self.whole:
            return max(self.duration_s, _LEAST_WHOLE_S)
        return min(max(self.duration_s, _number(self.cells, "every_s")), 1)

    def recording(self) -> Recording:
        signal = self.signal
        return Recording(
            self.context.copy(), signal.sample_rate, signal.channels, signal.units, name=signal.name
        )


class Tape:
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


class Cutter:
    """Cuts one unbroken stretch of signal, the same way whatever the size of its blocks."""

    def __init__(self, model: Model, signal: Signal, start_s: float) -> None:
        self._model, self._signal, self._start_s = model, signal, start_s
        self._rate = signal.require_rate()
        self._tape, self._cut, self._answered = Tape(len(signal.channels)), 0, -math.inf
        self._kept = min(round(KEPT_S * self._rate), KEPT_VALUES // len(signal.channels))
        if isinstance(card := model.card, WindowCard):
            self._stopped_levels = card.stopped_levels(signal)
            # The front end pulls its blocks, as from a file. It finds here the one just pushed.
            self._inbox: deque[Samples] = deque()
            self._conditioned = card.frontend.condition(signal, _until_empty(self._inbox))
            self._held, self._windows = np.empty((len(signal.channels), 0), np.float32), 0

    @property
    def end_s(self) -> float:
        return self._start_s + self._tape.end / self._rate

    def push(self, block: Samples, cells: Cells, past: Past) -> list[Piece]:
        self._tape.append(block, keep_from=self._cut - self._kept)
        if isinstance(self._model.card, WindowCard):
            self._inbox.append(block)
            return self._cut_windows([next(self._conditioned)], cells, past)
        span, pieces = span_of(self._model, self._signal, cells), []
        if cells.get("whole") == "True":
            span = MAX_SPAN_VALUES // len(block)
        while self._cut + span <= self._tape.end:
            pieces += self._piece(self._cut + span, cells, past)
        return pieces

    def finish(self, cells: Cells, past: Past, *, whole: bool) -> list[Piece]:
        """What the filters still hold. Every stretch gets an answer, if only `UNKNOWN`: a stream
        that always breaks too soon must not go on showing its old state.
        """
        of_windows = isinstance(self._model.card, WindowCard)
        pieces = self._cut_windows(list(self._conditioned), cells, past) if of_windows else []
        if self._cut:
            return pieces
        (piece,) = self._piece(self._tape.end, cells, past)
        piece.whole = whole and not of_windows
        if not piece.whole and _screen(self._model, piece):
            cause = "a gap in seq, a silence, a new session or a new asset"
            note = (
                f"Only {piece.duration_s:.3g} s of signal came before "
                f"{'the last block' if whole else cause}, which is too little to answer."
            )
            _give_up(self._model, piece, None, note)
        return [piece]

    def _cut_windows(self, blocks: list[Samples], cells: Cells, past: Past) -> list[Piece]:
        frontend = self._model.window_card.frontend
        windows, held = cut_windows(np.concatenate([self._held, *blocks], axis=1), frontend.window)
        self._held, pieces = held.copy(), []
        resampled = not same_rate(self._rate, frontend.sample_rate)
        length = frontend.window * (self._rate / frontend.sample_rate if resampled else 1)
        for window in windows:
            self._windows += 1
            pieces += self._piece(round(self._windows * length), cells, past, window)
        for piece in pieces:
            piece.stopped_levels = self._stopped_levels
        return pieces

    def _piece(
        self, end: int, cells: Cells, past: Past, window: Samples | None = None
    ) -> list[Piece]:
        """The next piece; or none, if ``every_s`` has not passed since the last."""
        start, self._cut = self._cut, end
        if start - self._answered < _number(cells, "every_s") * self._rate:
            return []
        self._answered = start
        samples, context = (
            self._tape.view(at, end) for at in (start, min(start, end - self._kept))
        )
        times = self._start_s + start / self._rate, (end - start) / self._rate
        return [Piece(self._signal, samples, context, cells, past, *times, window)]


def _until_empty(inbox: deque[Samples]) -> Iterator[Samples]:
    while inbox:
        yield inbox.pop()


def span_of(model: Model, signal: Signal, cells: Cells) -> int:
    """How many samples one answer takes."""
    span_s = 1.0 if _at_rest(cells) else model.card.span_s(cells)
    span = max(math.ceil(span_s * signal.require_rate() - 1e-6), 1)
    if span * len(signal.channels) > MAX_SPAN_VALUES:
        raise DataError(
            f"{signal.name}: one answer would take {span_s:.3g} s of signal, past the limit of "
            f"{MAX_SPAN_VALUES:,} samples. Check rpm, send a lower rate, or send whole recordings."
        )
    return span


def rehearse(model: Model, signal: Signal, cells: Cells) -> None:
    """Have the model refuse a rate, unit or setting now, and not a span of signal later."""
    if isinstance(model.card, WindowCard):
        model.card.frontend.condition(signal, [])
    elif not _at_rest(cells):
        shape = len(signal.channels), span_of(model, signal, cells) * 501 // 500
        noise = np.random.default_rng(0).standard_normal(shape, np.float32)
        model.predict_signal(replace(signal, blocks=lambda: iter([noise]), notes=[]), cells, {})


def read_piece(model: Model, signal: Signal, cells: Cells, past: Past) -> Piece:
    """A whole recording as one piece, answered as `Model.predict` would. Its end is kept."""
    tape, kept = Tape(len(signal.channels)), KEPT_VALUES // len(signal.channels)
    for block in signal.blocks():
        tape.append(block, keep_from=tape.end - kept)
    samples, duration_s = tape.view(tape.end - kept, tape.end), tape.end / signal.require_rate()
    piece = Piece(signal, samples, samples, cells, past, 0.0, duration_s, None, True, signal.name)
    if _screen(model, piece):
        piece.prediction = model.predict_signal(signal, cells, past)
    return piece


def answer(model: Model, pieces: Sequence[Piece]) -> None:
    """Give each piece its prediction. Windows go through the graph together, from any streams."""
    asked = [each for each in pieces if not each.prediction and _screen(model, each)]
    if isinstance(card := model.card, WindowCard):
        most = card.frontend.batch
        for start in range(0, len(asked), most):
            batch = asked[start : start + most]
            windows = np.stack([each.window for each in batch if each.window is not None])
            for piece, prediction in zip(batch, model.answer_windows(windows), strict=True):
                piece.prediction = prediction
    else:
        for piece in asked:
            signal = replace(piece.signal, blocks=[piece.samples].__iter__, notes=[])
            try:
                piece.prediction = model.predict_signal(signal, piece.cells, piece.past)
            except Exception as error:  # it must not cost the other streams their answers
                _give_up(model, piece, None, str(error))
    for piece in pieces:
        if piece.prediction and piece.prediction.label == UNKNOWN and not piece.trouble:
            to_g = units.factor(piece.signal.units[0], "g")
            if STOPPED_NOTE in piece.prediction.notes or (to_g and piece.level * to_g < _STILL_G):
                piece.trouble = STOPPED


def _screen(model: Model, piece: Piece) -> bool:
    """Whether to ask the model. A stopped machine or a broken sensor would only mislead it."""
    samples, cells = piece.samples, piece.cells
    centred = samples[0] - samples[0].sum() / samples.shape[1]
    piece.level = math.sqrt(centred @ centred / len(centred))
    if _at_rest(cells):
        return _give_up(model, piece, STOPPED, "The machine is stopped: its rpm is 0.")
    low, high = samples.min(axis=1, keepdims=True), samples.max(axis=1, keepdims=True)
    on_rails = np.count_nonzero((samples == low) | (samples == high))
    if on_rails > max(0.02 * samples.shape[1], _FEW * len(samples)):
        profile = Profile(piece.signal.channels)
        profile.add(samples)
        piece.notes = profile.problems()
        if not profile.trusted.any():
            return _give_up(model, piece, SENSOR_FAULT)
    if piece.level < _number(cells, "stopped_below"):
        return _give_up(model, piece, STOPPED, "The machine is stopped, going by stopped_below.")
    least = piece.stopped_levels
    if least is not None and piece.level < least[0] and (samples.std(axis=1) < least).all():
        return _give_up(model, piece, STOPPED, STOPPED_NOTE)
    return True


def _give_up(model: Model, piece: Piece, trouble: str | None, *notes: str) -> bool:
    share, none = 1 / len(model.labels), np.empty((0, len(model.labels)), np.float32)
    even = dict.fromkeys(model.labels, share)
    piece.trouble = trouble
    piece.prediction = Prediction(
        piece.signal.name, UNKNOWN, share, even, list(notes), piece.duration_s, none
    )
    return False


def _number(cells: Cells, column: str) -> float:
    return to_number(cells[column]) if column in cells else 0


def _at_rest(cells: Cells) -> bool:
    return cells.get("rpm") == "0"
