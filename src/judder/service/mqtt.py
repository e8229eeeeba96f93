"""Blocks from an MQTT broker, and each stream's state back to it.

A block is acknowledged to the broker only once its answers are on disk, and the session persists.
So the broker keeps what arrives while the server is down or busy.
"""

import logging
import re
import ssl
import sys
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any
from urllib.parse import unquote, urlsplit

from paho.mqtt.client import Client, MQTTMessage, topic_matches_sub
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode
from pydantic_core import to_json

from judder.errors import JudderError, UsageError
from judder.service.engine import Engine
from judder.service.history import Row
from judder.service.wire import MAX_BLOCK_BYTES, RefusedError, block_of, json_fields
from judder.settings.serving import Broker

log = logging.getLogger(__name__)

_PORTS = {"mqtt": 1883, "mqtts": 8883}
_FILTER = re.compile(r"(([^/+#]*|\+)/)*([^/+#]+|\+|#)")
_IN_TOPIC = str.maketrans({"%": "%25", "+": "%2B", "#": "%23"})


class MqttLink:
    def __init__(self, engine: Engine, broker: Broker) -> None:
        try:
            url = urlsplit(broker.url)
            self._address = url.hostname or "", url.port or _PORTS[url.scheme]
        except (KeyError, ValueError):
            self._address = "", 0
        if not self._address[0] or {"#", "+"} & set(broker.url.rpartition("@")[2]):
            raise UsageError("--mqtt takes mqtt://HOST or mqtts://USER@HOST:PORT/PREFIX.")
        self._engine, self._server = engine, broker.server
        self._prefix = unquote(url.path).strip("/") or "judder"
        self._filters = [f"{self._prefix}/blocks/{each}" for each in broker.streams]
        if wrong := [each for each in broker.streams if not _FILTER.fullmatch(each)]:
            raise UsageError(f"{wrong[0]!r} is not an MQTT topic filter, such as line1/#.")
        self._replies = ThreadPoolExecutor(1)  # in order of arrival, as MQTT requires
        self._stopping, self._taking = threading.Event(), threading.Lock()
        self.problem: str | None = "Not yet connected to the MQTT broker."

        client = self._client = Client(
            CallbackAPIVersion.VERSION2,
            f"{self._prefix}/{broker.server}",
            clean_session=False,
            manual_ack=True,
        )
        if url.username:
            client.username_pw_set(
                unquote(url.username), broker.password or unquote(url.password or "") or None
            )
        if url.scheme == "mqtts":
            client.tls_set_context(_tls(broker))
        elif broker.ca or broker.certificate:
            raise UsageError("Certificates need an mqtts:// URL: mqtt:// is not encrypted.")
        client.will_set(self._topic("servers", self._server), "offline", qos=1, retain=True)
        client.reconnect_delay_set(1, 10)
        client.on_connect, client.on_message = self._connected, self._received
        client.on_connect_fail = lambda *_: self._failed(sys.exception())
        client.on_disconnect = self._disconnected
        engine.on_change = self._publish_state

    def __enter__(self) -> "MqttLink":
        self._client.connect_async(*self._address, keepalive=15)
        self._client.loop_start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        with self._taking:
            self._replies.shutdown()
        self._publish("servers", self._server, b"offline", retain=True)
        self._client.disconnect()
        self._client.loop_stop()

    def _connected(self, client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
        if reason.is_failure:
            self._failed(reason)
            return
        self.problem = None
        log.warning(f"Connected to the MQTT broker, taking {', '.join(self._filters)}")
        client.subscribe([(each, 1) for each in self._filters])
        for name, status in list(self._engine.statuses.items()):
            self._publish_state(name, status)
        self._publish("servers", self._server, b"online", retain=True)

    def _disconnected(self, *_: Any) -> None:
        if not (self.problem or self._stopping.is_set()):  # a refusal has said more
            self._failed("the connection was lost")

    def _failed(self, cause: object) -> None:
        host, port = self._address
        problem = f"No connection to the MQTT broker at {host}:{port}: {cause}. Trying again."
        if problem != self.problem:
            log.warning(problem)
        self.problem = problem

    def _received(self, client: Client, _: Any, message: MQTTMessage) -> None:
        """An old session may still subscribe to other topics, and a retained block is old news."""
        if message.retain or not any(topic_matches_sub(f, message.topic) for f in self._filters):
            client.ack(message.mid, message.qos)
            return
        name = unquote(message.topic.removeprefix(f"{self._prefix}/blocks")[1:])
        with self._taking:
            if self._stopping.is_set():
                return  # the broker keeps what is not acknowledged
            try:
                reply = self._push(name, bytes(message.payload))
            except JudderError as error:
                reply = Future()
                reply.set_exception(error)
            if reply:
                self._replies.submit(self._reply, name, reply, message.mid, message.qos)

    def _push(self, name: str, payload: bytes) -> Future[Row] | None:
        """Waits out an overload, unless the server stops first."""
        if len(payload) > MAX_BLOCK_BYTES:
            raise RefusedError(413, f"The block is past the limit of {MAX_BLOCK_BYTES >> 20} MiB.")
        header, zero, samples = payload.partition(b"\0")
        block = block_of(json_fields(header), samples if zero else None)
        while True:
            try:
                return self._engine.push(name, block, len(payload))
            except RefusedError as error:
                if error.status != 429:
                    raise
            if self._stopping.wait(0.02):  # meanwhile the queue is the broker's
                return None

    def _reply(self, name: str, reply: Future[Row], mid: int, qos: int) -> None:
        try:
            outcome = reply.result()
        except JudderError as error:
            self._engine.refused(name, error)
            outcome = {"stream": name, "error": str(error)}
        self._client.ack(mid, qos)
        if name.isprintable():  # a broker hangs up on a topic with control characters
            self._publish("replies", name, to_json(outcome), retain=False)

    def _publish_state(self, name: str, status: Row | None) -> None:
        state = to_json(status | {"server": self._server}) if status else b""
        self._publish("state", name, state, retain=True)

    def _publish(self, kind: str, name: str, payload: bytes, *, retain: bool) -> None:
        """Nothing is queued while the broker is away: every state is sent again on connecting."""
        if self._client.is_connected():
            self._client.publish(self._topic(kind, name), payload, int(retain), retain)

    def _topic(self, kind: str, name: str) -> str:
        return f"{self._prefix}/{kind}/{name.translate(_IN_TOPIC)}"


def _tls(broker: Broker) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=broker.ca)
        if broker.certificate:
            context.load_cert_chain(broker.certificate)
    except OSError as error:
        raise UsageError(f"Cannot load the certificates for MQTT, as PEM files: {error}.") from None
    return context
