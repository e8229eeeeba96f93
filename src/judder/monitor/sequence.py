"""A sender's numbering, and its silences: which blocks are new, and which join the last."""

from dataclasses import dataclass, field
from statistics import median_low

from judder.monitor.blocks import Block

QUIET_S = 10.0  # longer than a network's hiccup
_USUAL_PAUSES = 3  # that a stream may miss before it is stale
_RESENT = 100  # blocks that a sender or broker may have under way at once


@dataclass
class Sequencer:
    """All but ``started`` outlasts a restart."""

    started: float
    seq: int | None = None  # the highest so far
    session: str | None = None
    ended: bool = True  # whether the latest block ended a recording
    last_seen: float | None = None
    pauses_s: list[float] = field(default_factory=list)

    def ahead(self, block: Block, now: float) -> int | None:
        """How far a block's number lies past the highest; None if a numbering starts with it."""
        if block.session not in (None, self.session):
            return None
        if block.seq is None or self.seq is None:
            return 1
        ahead = block.seq - self.seq
        # A sender that names no session may have restarted, if it has been silent. But what is
        # sent again after an outage also follows a silence, and lies only a little way back.
        quiet = now - max(self.last_seen or 0, self.started) > QUIET_S
        afresh = ahead < -_RESENT or (ahead < 0 and block.seq <= 1)
        return None if quiet and afresh and block.session is None else ahead

    def take(self, block: Block, now: float, *, afresh: bool) -> None:
        self.seq = block.seq if afresh or block.seq is not None else self.seq
        self.session, self.ended = block.session or self.session, block.last
        self.heard(now)

    def heard(self, now: float) -> None:
        if self.last_seen:
            self.pauses_s = [*self.pauses_s[-4:], round(now - self.last_seen, 3)]
        self.last_seen = now

    def is_stale(self, now: float, limit_s: float | None) -> bool:
        if limit_s is None:
            limit_s = max(QUIET_S, _USUAL_PAUSES * median_low(self.pauses_s or [0]))
        return now - (self.last_seen or self.started) > limit_s
