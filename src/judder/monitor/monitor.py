"""One stream, from its blocks to its events. Each job on the way has a module beside this."""

import copy
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from numpy.typing import ArrayLike

from judder.assessment import UNKNOWN
from judder.data import Entry
from judder.errors import DataError
from judder.metadata import BEARING_COLUMNS
from judder.model import Model, State
from judder.monitor.alarms import STALE, Verdict, settled
from judder.monitor.blocks import Block, shaped
from judder.monitor.buffer import Segmenter, whole_piece
from judder.monitor.pieces import Piece, answer, rehearse, span_of
from judder.monitor.sequence import Sequencer
from judder.monitor.settings import FORMAT, StreamSettings
from judder.monitor.states import AssetStates
from judder.recording import Recording, Signal
from judder.settings.serving import Policy

_SELDOM = (*FORMAT, "asset", "machine_class", *BEARING_COLUMNS)
_SEQUENCE = ("seq", "session", "ended", "last_seen", "pauses_s")


@dataclass(frozen=True)
class Event:
    """Something that happened on a stream, at ``time`` (Unix), leaving it in ``state``.

    ``kind`` is ``answer``, ``alarm``, ``clear``, ``state``, ``gap`` or ``dropped``. An answer's
    ``details`` are its assessment's fields. An alarm has the ``recording`` that raised it.
    """

    kind: str
    time: float
    state: str
    details: dict[str, Any] = field(default_factory=dict)
    recording: Recording | None = field(default=None, repr=False)

    @property
    def label(self) -> str | None:
        return self.details.get("label")

    def to_dict(self) -> dict[str, Any]:
        return {"kind": self.kind, "state": self.state, **self.details, "time": self.time}


Step = Piece | Event


class Monitor:
    """Watch one machine: push blocks of any size, and get events. Its memory is bounded.

    Args:
        model: Any kind of model.
        sample_rate: Hz.
        name: What messages call the stream.
        policy: When to raise and clear alarms.
        saved: What an earlier monitor's `save` gave, to carry on from.
        clock: Gives the Unix time.
        settings: ``channels`` (names of a block's rows), ``units``, ``every_s`` (the least time
            between answers), ``whole`` (answer only at ``last``), and a manifest's columns, such as
            ``channel``, ``rpm``, ``bearing``, ``asset``, ``stopped_below`` and the model's inputs.

    >>> from judder.model.builtin import bearing_model
    >>> from judder.physics import BearingRig
    >>> monitor = Monitor(bearing_model(), 12_000, rpm=1800, bearing="6205")
    >>> events = monitor.push(BearingRig("outer", seed=1).record(duration_s=12).samples)
    >>> monitor.state, monitor.alarm, events[0].details["status"]
    ('alarm', 'outer', 'alert')
    """

    def __init__(
        self,
        model: Model,
        sample_rate: float | None = None,
        *,
        name: str = "the stream",
        policy: Policy | None = None,
        saved: Mapping[str, Any] | None = None,
        clock: Callable[[], float] = time.time,
        **settings: object,
    ) -> None:
        self.model, self.name, self._clock = model, name, clock
        self.policy, saved = settled(policy, model.card), copy.deepcopy(dict(saved or {}))
        self.sequence = Sequencer(clock(), **{k: saved[k] for k in _SEQUENCE if k in saved})
        self._verdict = Verdict(self.policy, saved.get("verdict"))
        self._states = AssetStates(model, saved.get("pasts", {}))
        self._given = StreamSettings.restored(saved.get("given", {}))
        self.set_defaults({"sample_rate": sample_rate, **settings})
        self._asset: str = saved.get("asset", "")  # of the latest answer
        self._position_s: float = saved.get("position_s", 0.0)
        self._state = saved.get("state", self._verdict.state)
        self.latest: dict[str, Any] | None = saved.get("latest")  # the latest answer's details
        self.piece: Piece | None = None  # and its signal
        self._segmenter: Segmenter | None = None
        self._bound: tuple[object, Signal, list[int]] | None = None

    def set_defaults(self, settings: Mapping[str, object]) -> None:
        """The settings that hold wherever blocks have given none."""
        self._defaults = StreamSettings().taking(settings, self.name, self.model.card.columns)
        self.settings = self._defaults | self._given

    def save(self) -> dict[str, Any]:
        """Its state, for JSON. Samples that have no answer yet are left out."""
        saved = {name: getattr(self.sequence, name) for name in _SEQUENCE}
        saved |= {"given": self._given.texts, "pasts": self._states.saved, "asset": self._asset}
        saved |= {"position_s": self._position_s, "state": self._state, "latest": self.latest}
        return saved | {"verdict": self._verdict.save()}

    @property
    def alarm(self) -> str | None:
        """The label of the open alarm. It stays open while the stream is stopped or stale."""
        return self._verdict.alarm

    @property
    def state(self) -> str:
        """One of `STATES`."""
        stale = self.sequence.is_stale(self._clock(), self.policy.stale_after_s)
        return STALE if stale else self._verdict.state

    def push(
        self,
        samples: ArrayLike,
        *,
        seq: int | None = None,
        session: str | None = None,
        last: bool = False,
        **settings: object,
    ) -> list[Event]:
        """Take the next samples. A block that is refused, with `DataError`, changes nothing.

        Args:
            samples: ``(time,)`` or ``(channels, time)``.
            seq: The block's number. One that is not past the highest so far is dropped, and no
                window spans a missing one.
            session: A name for the sender's numbering, which a new name starts afresh.
            last: This block ends a recording, so the next does not join it.
            settings: Changes, which hold from here on. A new ``asset`` is a tool change.
        """
        steps = self.accept(Block(samples, seq, session, last, settings))
        answer(self.model, [each for each in steps if isinstance(each, Piece)])
        return self.judge(steps)

    def poll(self) -> list[Event]:
        """An event if the state has changed, as it does when nothing arrives."""
        before, self._state = self._state, self.state
        return [self._event("state", before=before)] if before != self._state else []

    def accept(self, block: Block) -> list[Step]:
        """The first half of `push`. A server answers many streams' pieces before `judge`."""
        card, before, sequence = self.model.card, self.settings, self.sequence
        given = self._given.taking(block.settings, self.name, card.columns)
        settings = before if given is self._given else self._defaults | given
        samples = shaped(self.name, block.samples, settings.channels, card.channels)
        if not (samples.size or block.last):
            raise DataError(f"{self.name}: the block holds no samples.")
        ahead = sequence.ahead(block, self._clock())
        if ahead is not None and ahead <= 0:
            return [self._event("dropped", seq=block.seq, expected=(sequence.seq or 0) + 1)]
        if ahead and not sequence.ended:
            self._check_format(settings)
        signal, rows = self._bind(settings)

        steps: list[Step] = []
        if ahead and ahead > 1:
            steps.append(self._event("gap", seq=block.seq, missing=ahead - 1))
        numbered = block.seq is not None and sequence.seq is not None
        joins = ahead == 1 and (numbered or self.state != STALE) and before.whole == settings.whole
        if not joins or any(before[key].text != settings[key].text for key in ("asset", *FORMAT)):
            steps += self._finish(last=False)
        self._given, self.settings = given, settings
        sequence.take(block, self._clock(), afresh=ahead is None)
        if samples.size:
            old = settings.time if self._position_s and block.settings.get("time") is None else None
            self._segmenter = self._segmenter or Segmenter(
                self.model, signal, self._position_s, whole=settings.whole, old_time=old
            )
            steps += self._segmenter.push(samples[rows], settings, self._asset_state())
            self._position_s = self._segmenter.end_s
        return [*steps, *self._finish(last=True)] if block.last else steps

    def read(self, entry: Entry) -> Piece:
        """A whole recording, answered and ready for `judge`. It changes nothing in the monitor."""
        settings = self._defaults.under(entry)
        signal = replace(entry, metadata=settings).open(self.model.card.channels)
        return whole_piece(
            self.model, signal, settings, copy.deepcopy(self._states.get(settings.asset))
        )

    def accept_whole(self, piece: Piece) -> list[Step]:
        """As `accept`, for what `read` gave."""
        self.sequence.heard(self._clock())
        self._states.keep(piece.settings.asset, piece.state)
        piece.start_s, self._position_s = self._position_s, self._position_s + piece.duration_s
        return [piece]

    def judge(self, steps: Sequence[Step]) -> list[Event]:
        events = []
        for step in steps:
            events += self._judge(step) if isinstance(step, Piece) else [step]
        return events + self.poll()

    def _judge(self, piece: Piece) -> list[Event]:
        assert piece.answer
        events, found, asset = [], piece.answer, piece.settings.asset
        if asset not in ("", self._asset):  # a file sent with none is no tool change
            old, self._verdict, self._asset = self.alarm, Verdict(self.policy), asset
            events += [self._event("clear", label=old, cause="asset changed")] if old else []
        before = self.alarm
        self._verdict.add(found, piece.weight_s)
        faults = sum(found.probabilities.get(each, 0) for each in self.policy.alarm_on or ())
        details = found.to_dict() | {
            "file": piece.file,
            "score": None if found.label == UNKNOWN else round(faults, 6),
            "level": found.indicators["rms"],
            "start_s": round(piece.start_s, 6),
            "duration_s": round(piece.duration_s, 6),
            "summary": found.summary,
        }
        self.latest, self.piece = details, piece
        events.append(Event("answer", self._clock(), self._verdict.state, details))
        if before and before != self.alarm:
            cause = "replaced" if self.alarm else "recovered"
            events.append(self._event("clear", label=before, cause=cause))
        if self.alarm and before != self.alarm:
            columns = {key: text for key, text in piece.settings.texts.items() if key not in FORMAT}
            raised = self._event("alarm", label=self.alarm, columns=columns)
            events.append(replace(raised, recording=piece.recording(piece.context * piece.scale)))
        return events + self.poll()

    def _check_format(self, settings: StreamSettings) -> None:
        for key in FORMAT:
            if (old := self.settings[key].text) != (new := settings[key].text):
                raise DataError(
                    f"{self.name}: this block has {key} {new or '(none)'}, but the stream has "
                    f"{old or '(none)'}. If it has really changed, start a new session."
                )

    def _bind(self, settings: StreamSettings) -> tuple[Signal, list[int]]:
        """Speed, load or a time may change with every block, and a rehearsal costs as much as an
        answer. So it is only for new kinds of setting, or new values of those that seldom change.
        """
        key = list(settings.columns), [settings[each].text for each in _SELDOM], settings.rpm == 0
        if not self._bound or self._bound[0] != key:
            signal, rows = settings.bind(self.name, self.model.card.channels)
            rehearse(self.model, signal, settings)
            self._bound = key, signal, rows
        span_of(self.model, self._bound[1], settings)
        return self._bound[1:]

    def _finish(self, *, last: bool) -> list[Piece]:
        segmenter, self._segmenter = self._segmenter, None
        return segmenter.finish(self.settings, self._asset_state(), last=last) if segmenter else []

    def _asset_state(self) -> State:
        return self._states.keep(self.settings.asset, self._states.get(self.settings.asset))

    def _event(self, kind: str, **details: Any) -> Event:
        return Event(kind, self._clock(), self.state, details)
