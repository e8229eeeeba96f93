"""Every stream's monitor, and the one thread that feeds them.

It works in rounds: take all the blocks that wait, answer them in one batch, write the outcome in
one transaction, and only then reply. The busier it gets, the larger and cheaper the batches.
"""

import logging
import sqlite3
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from judder.data import Entry
from judder.errors import JudderError
from judder.model import Model
from judder.monitor import Block, Event, Monitor, Policy
from judder.monitor.alarms import settled
from judder.monitor.monitor import Step
from judder.monitor.pieces import Piece, answer
from judder.monitor.settings import StreamSettings
from judder.service.history import FileMark, History, Row
from judder.service.metrics import Metrics
from judder.service.wire import RefusedError, checked_name
from judder.settings.serving import Plant

log = logging.getLogger(__name__)

MAX_WAIT_S = 0.5  # a queue older than this takes nothing more
MAX_WAITING_BYTES, MAX_WAITING_OF_STREAM = 16 << 20, 32

_ROUND_S = 0.02  # at the least: it makes batches, and spares a gateway's flash
_ROUND_BYTES = 1 << 20
_CHORES_S = 1.0


@dataclass
class _Queued:
    name: str
    accept: Callable[[Monitor], list[Step]]
    size: int = 0
    mark: FileMark | None = None
    arrived: float = field(default_factory=time.monotonic)
    reply: Future[Row] = field(default_factory=Future)


class Engine:
    """Use it as a context manager. ``machines`` gives settings by stream, over ``defaults``."""

    def __init__(
        self,
        model: Model,
        history: History,
        *,
        policy: Policy | None = None,
        defaults: Mapping[str, Any] | None = None,
        machines: Mapping[str, Mapping[str, Any]] | None = None,
        max_streams: int = Plant.max_streams,
    ) -> None:
        self.model, self.history, self.max_streams = model, history, max_streams
        self.policy = settled(policy, model.card)
        self._defaults, self._machines = dict(defaults or {}), machines or {}
        self.defaults = StreamSettings().taking(self._defaults, "The options", model.card.columns)
        self.statuses: dict[str, Row] = {}  # as last written; each is replaced, never changed
        self.refusals: deque[Row] = deque(maxlen=20)
        self.trouble: str | None = None  # why the history cannot be written, while it cannot
        self.on_change: Callable[[str, Row | None], None] = lambda name, status: None
        self.metrics = Metrics(self.statuses)
        self._jobs: deque[_Queued] = deque()
        self._waiting: Counter[str] = Counter()
        self._waiting_bytes = 0
        self._queue, self._stopping = threading.Condition(), False
        self.writing = threading.Lock()  # held for a round, and for any other change to the history
        self._reading = threading.Lock()
        self._thread = threading.Thread(target=self._work, name="engine")
        saved = history.streams()
        self.monitors = {
            name: self._monitor(checked_name(name), saved.get(name))
            for name in dict.fromkeys([*saved, *self._machines])
        }
        self._alarms: dict[str, Row | None] = {
            alarm["stream"]: alarm for alarm in history.alarms(only_open=True)
        }
        for name in self.monitors:
            self._publish(name)

    def __enter__(self) -> "Engine":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._queue:
            self._stopping = True
            self._queue.notify()
        self._thread.join()

    def push(self, name: str, block: Block, size: int) -> Future[Row]:
        """Queue a block that arrived as ``size`` bytes, or refuse it at once with 429."""
        job = _Queued(checked_name(name), partial(Monitor.accept, block=block), size)
        with self._queue:
            late = bool(self._jobs) and job.arrived - self._jobs[0].arrived > MAX_WAIT_S
            if late or self._waiting_bytes + size > MAX_WAITING_BYTES:
                raise RefusedError(429, "The server is overloaded. Send this block again shortly.")
            if self._waiting[name] >= MAX_WAITING_OF_STREAM:
                raise RefusedError(429, f"{name} has too many blocks waiting. Send larger ones.")
            return self._submit(job)

    def push_recording(
        self, name: str, entry: Entry, file: str, mark: FileMark | None = None
    ) -> Row:
        """Give a whole recording one answer. It may be long, so the caller's thread reads it."""
        with self._reading:
            piece = (self.monitors.get(name) or self._monitor(checked_name(name))).read(entry)
            piece.file = file
            job = _Queued(name, partial(Monitor.accept_whole, piece=piece), mark=mark)
            return self._submit(job).result()

    def acknowledge(self, number: int) -> Row:
        with self.writing:
            self.history.acknowledge(number)
            if not (alarm := self.history.alarm(number)):
                raise RefusedError(404, f"There is no alarm {number}.")
            if not alarm["cleared"]:
                self._alarms[alarm["stream"]] = alarm
                self._publish(alarm["stream"])
            return alarm

    def remove(self, name: str) -> None:
        with self.writing:
            self.history.forget(name)
            for each in (self.monitors, self.statuses, self._alarms):
                each.pop(name, None)
            self.on_change(name, None)

    def refused(self, name: str, error: JudderError) -> None:
        """Keep a refusal for the page, since a sensor or a folder tells no one."""
        self.metrics.refused.labels(getattr(error, "status", 422)).inc()
        refusal = {"stream": name[:200], "error": str(error)[:1000]}
        if not any(refusal.items() <= each.items() for each in list(self.refusals)):
            self.refusals.append(refusal | {"time": time.time()})

    def _submit(self, job: _Queued) -> Future[Row]:
        with self._queue:
            if self._stopping:
                raise RefusedError(503, "The server is shutting down.")
            job.reply.set_running_or_notify_cancel()  # a sender that hangs up cannot cancel it
            self._jobs.append(job)
            self._waiting[job.name] += 1
            self._waiting_bytes += job.size
            self._queue.notify()
        return job.reply

    def _take(self) -> list[_Queued] | None:
        with self._queue:
            self._queue.wait_for(lambda: self._jobs or self._stopping, _CHORES_S)
            if self._stopping and not self._jobs:
                return None
            jobs, size = [], 0
            while self._jobs and size < _ROUND_BYTES:
                jobs.append(self._jobs.popleft())
                size += jobs[-1].size
            self._waiting -= Counter(job.name for job in jobs)
            self._waiting_bytes -= size
            return jobs

    def _work(self) -> None:
        chores_at = 0.0
        while (jobs := self._take()) is not None:
            started = time.monotonic()
            with self.writing:
                try:
                    self._answer(jobs, chores=started > chores_at)
                except Exception as error:  # whatever went wrong, the other rounds must go on
                    log.exception(f"A round of blocks failed: {error!r}")
                    for job in jobs:
                        if not job.reply.done():
                            job.reply.set_exception(RefusedError(500, f"It failed: {error!r}."))
            chores_at = started + _CHORES_S if started > chores_at else chores_at
            time.sleep(max(started + _ROUND_S - time.monotonic(), 0))

    def _answer(self, jobs: list[_Queued], *, chores: bool) -> None:
        accepted = []
        for job in jobs:
            try:
                monitor = self.monitors.get(job.name) or self._new_monitor(job.name)
                accepted.append((job, monitor, job.accept(monitor)))
                self.monitors[job.name] = monitor
            except JudderError as error:
                job.reply.set_exception(error)
            except Exception as error:  # it must not cost the other streams their answers
                job.reply.set_exception(RefusedError(500, f"{job.name} failed: {error!r}."))
        answer(self.model, [s for _, _, steps in accepted for s in steps if isinstance(s, Piece)])
        outcomes = [(job, monitor.judge(steps)) for job, monitor, steps in accepted]
        events = [(job.name, event) for job, each in outcomes for event in each]
        if chores:
            events += [(name, e) for name, each in self.monitors.items() for e in each.poll()]
        names = dict.fromkeys([*(job.name for job, _ in outcomes), *(name for name, _ in events)])
        saved = {name: self.monitors[name].save() for name in names}
        files = [job.mark for job, _ in outcomes if job.mark]
        self._write(events, saved, files, prune=chores)

        for name in {name for name, event in events if event.kind in ("alarm", "clear")}:
            self._alarms[name] = next(iter(self.history.alarms(name, only_open=True)), None)
        for name in names:
            self._publish(name)
        self.metrics.count(event.kind for _, event in events)
        for job, each in outcomes:
            self.metrics.latency.observe(time.monotonic() - job.arrived)
            status = self.statuses[job.name]
            job.reply.set_result(
                {
                    "stream": job.name,
                    "accepted": not any(event.kind == "dropped" for event in each),
                    "state": status["state"],
                    "alarm": status["alarm"],
                    "events": [event.to_dict() for event in each],
                }
            )

    def _write(
        self,
        events: list[tuple[str, Event]],
        saved: dict[str, Row],
        files: list[FileMark],
        *,
        prune: bool,
    ) -> None:
        """Wait out a full disk. Nothing is acknowledged meanwhile, so senders keep their blocks."""
        while True:
            try:
                if prune:
                    self.history.prune(time.time())
                self.history.write(events, saved, files)
            except sqlite3.OperationalError as error:
                if self._stopping:
                    raise
                if not self.trouble:
                    self.trouble = f"Cannot write to {self.history.path}: {error}."
                    log.warning(f"{self.trouble} Nothing is answered until it works again.")
                time.sleep(_CHORES_S)
            else:
                self.trouble = None
                return

    def _publish(self, name: str) -> None:
        monitor, before = self.monitors[name], self.statuses.get(name, {})
        status = self.statuses[name] = {
            "name": name,
            "state": monitor.state,
            "alarm": self._alarms.get(name),
            "latest": monitor.latest,
            "last_seen": monitor.sequence.last_seen,
            "seq": monitor.sequence.seq,
            "settings": monitor.settings.texts,
        }
        if any(status[key] != before.get(key) for key in ("state", "alarm")):
            self.on_change(name, status)

    def _new_monitor(self, name: str) -> Monitor:
        if len(self.monitors) >= self.max_streams:
            raise RefusedError(
                409,
                f"The server has its limit of {self.max_streams} streams, so {name} is refused. "
                "Delete some, or raise --max-streams.",
            )
        return self._monitor(name)

    def _monitor(self, name: str, saved: Row | None = None) -> Monitor:
        settings = self._defaults | dict(self._machines.get(name, {}))
        monitor = Monitor(self.model, name=name, policy=self.policy, saved=saved)
        monitor.set_defaults(settings)
        return monitor
