"""Sending recordings to a server, as the sensors that made them would have."""

import threading
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

import httpx
import numpy as np

from judder.data import Entry
from judder.data.series import in_order
from judder.errors import DataError, JudderError, UsageError
from judder.monitor import Block
from judder.monitor.settings import StreamSettings
from judder.recording import Samples, Signal
from judder.service.wire import MAX_BLOCK_BYTES
from judder.threads import finished

MAX_AT_ONCE = 200
_PATIENCE_S = 30.0  # with a server that is overloaded or restarting
_NOT_SENT = ("file", "label", "wear_um", "stream", *Block.__annotations__)


@dataclass
class Outcome:
    """What the server made of one stream."""

    stream: str
    recordings: int = 0
    blocks: int = 0
    answers: Counter[str] = field(default_factory=Counter)
    alarms: int = 0
    state: str | None = None
    errors: list[str] = field(default_factory=list)


def streams_of(entries: Sequence[Entry], name: str | None = None) -> dict[str, list[Entry]]:
    """One stream for each asset, in the order of its life; or else for each file."""
    streams = defaultdict(list)
    for entry in entries if name else (entries[index] for index in in_order(entries)):
        file = PurePath(entry.metadata["file"].text or PurePath(entry.name).name)
        stem = file.stem if file.suffix[1:2].isalpha() else file.name  # 2004.02.12 has no suffix
        own = "/".join([*(part for part in file.parent.parts[-1:] if part.strip("./")), stem])
        streams[name or entry.metadata["stream"].text or entry.asset or own].append(entry)
    return dict(streams)


class Replay:
    def __init__(
        self, url: str, *, token: str | None = None, speed: float = 1, block_s: float = 0.5
    ) -> None:
        if not url.startswith(("http://", "https://")):
            raise UsageError(
                f"--to takes a server's URL, such as http://127.0.0.1:8765, not {url}."
            )
        if not (speed >= 0 and 0 < block_s < 1e6):
            raise UsageError("--speed must be 0 or more, and --block more than 0.")
        self._url, self._speed, self._block_s = url.rstrip("/"), speed, block_s
        self._headers = {"authorization": f"Bearer {token}"} if token else {}
        self._stop, self._whole, self._inputs = threading.Event(), False, list[str]()

    def run(self, streams: dict[str, list[Entry]], *, loop: bool = False) -> list[Outcome]:
        """Send the streams side by side. Ctrl-C ends it early, with what has been sent."""
        outcomes = [Outcome(name) for name in streams]
        limits = httpx.Limits(max_connections=MAX_AT_ONCE)
        with (
            httpx.Client(headers=self._headers, limits=limits, timeout=_PATIENCE_S) as client,
            ThreadPoolExecutor(MAX_AT_ONCE) as pool,
        ):
            try:
                server = client.get(f"{self._url}/v1/server").raise_for_status().json()
                self._whole, self._inputs = server["whole"], server["inputs"]
            except httpx.HTTPStatusError as error:
                wanted = (
                    "needs its token in JUDDER_TOKEN" if error.response.status_code == 401 else ""
                )
                raise UsageError(f"{self._url} {wanted or 'is not a Judder server'}.") from None
            except (httpx.HTTPError, httpx.InvalidURL, ValueError, KeyError) as error:
                raise JudderError(f"Cannot reach {self._url}: {error}. Is it serving?") from None
            jobs = [pool.submit(self._stream, client, streams[o.stream], o, loop) for o in outcomes]
            try:
                for job in finished(jobs):
                    job.result()
            except KeyboardInterrupt:
                pass
            finally:
                self._stop.set()
        return outcomes

    def _stream(self, client: httpx.Client, entries: list[Entry], out: Outcome, loop: bool) -> None:
        while True:
            for entry in entries:
                if self._stop.is_set():
                    return
                try:
                    self._recording(client, entry, out)
                except DataError as error:
                    out.errors.append(str(error))
            if not loop or out.errors:
                return

    def _recording(self, client: httpx.Client, entry: Entry, out: Outcome) -> None:
        signal = entry.given(unit="", scale="").open()  # the server applies those
        rate, names = signal.require_rate(), ";".join(signal.channels)
        fields: dict[str, Any] = {}
        for column, cell in entry.metadata.columns.items():
            text = cell.value.isoformat() if isinstance(cell.value, datetime) else cell.text
            with suppress(JudderError):  # a manifest's own column may look like a wrong setting
                StreamSettings().taking({column: text}, "", self._inputs)
                fields |= {} if column in _NOT_SENT else {column: text}
        fields |= {"sample_rate": rate, "channels": names, "session": uuid.uuid4().hex}
        fields |= {"units": ";".join(unit or "" for unit in signal.units)}
        fields |= {"channel": names if entry.metadata.channel else "", "whole": self._whole}
        url, due = f"{self._url}/v1/streams/{quote(out.stream, safe='')}/blocks", time.monotonic()
        for seq, (block, last) in enumerate(_blocks(signal, round(self._block_s * rate))):
            due += block.shape[1] / rate / self._speed if self._speed else 0
            if self._stop.wait(due - time.monotonic()):
                return
            reply = self._post(client, url, fields | {"seq": seq, "last": last}, block, entry.name)
            out.blocks += 1
            out.answers.update(e["label"] for e in reply["events"] if e["kind"] == "answer")
            out.alarms += sum(event["kind"] == "alarm" for event in reply["events"])
            out.state = reply["state"]
        out.recordings += 1

    def _post(
        self, client: httpx.Client, url: str, fields: dict[str, Any], block: Samples, file: str
    ) -> Any:
        """Sending a numbered block again is safe."""
        body, kind = block.T.astype("<f4").tobytes(), {"content-type": "application/octet-stream"}
        give_up = time.monotonic() + _PATIENCE_S
        while True:
            try:
                response = client.post(url, params=fields, content=body, headers=kind)
                if response.is_success:
                    return response.json()
                cause, again = response.json()["error"], response.status_code in (429, 503)
            except (httpx.TransportError, ValueError) as error:
                cause, again = f"{self._url} does not answer: {error}", True
            if not again or time.monotonic() > give_up or self._stop.wait(0.25):
                raise DataError(f"{file}: {cause}")


def _blocks(signal: Signal, length: int) -> Iterator[tuple[Samples, bool]]:
    """Blocks of one length, and whether each is the last."""
    length = min(max(length, 1), MAX_BLOCK_BYTES // 4 // len(signal.channels))
    held = np.empty((len(signal.channels), 0), np.float32)
    for block in signal.blocks():
        held = np.concatenate([held, block], axis=1)
        while held.shape[1] > length:
            yield held[:, :length], False
            held = held[:, length:]
    yield held, True
