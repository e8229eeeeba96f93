"""Putting the service together, and running it until it is told to stop."""

import gc
import logging
import re
import signal
import socket
import tomllib
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import uvicorn

from judder.errors import UsageError, listing
from judder.service.app import create_app
from judder.service.engine import Engine
from judder.service.guard import is_loopback
from judder.service.inputs import Feed
from judder.settings.serving import Address

log = logging.getLogger(__name__)

MIN_TOKEN = 12


def check(address: Address) -> None:
    make = 'Make one with: python -c "import secrets; print(secrets.token_urlsafe())"'
    if not address.token and not is_loopback(address.host):
        raise UsageError(
            f"Other machines can reach {address.host}, so it needs a token in JUDDER_TOKEN. {make}"
        )
    if address.token and not re.fullmatch(rf"[!-~]{{{MIN_TOKEN},}}", address.token):
        raise UsageError(f"A token is {MIN_TOKEN} or more ASCII characters, no spaces. {make}")


def _listen(address: Address) -> socket.socket:
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        listener = socket.create_server((address.host, address.port), family=family)
    except OSError as error:
        raise UsageError(f"Cannot listen: {error.strerror}. Check --host and --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def read_machines(path: Path) -> dict[str, dict[str, Any]]:
    """A TOML file with one table of settings for each stream."""
    try:
        machines = tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise UsageError(f"{path} is not TOML in UTF-8: {error}.") from None
    for name, table in machines.items():
        if not isinstance(table, dict) or any(isinstance(each, dict) for each in table.values()):
            raise UsageError(
                f'{path}: {name} must be a table of settings under a quoted name, as in ["pump 3"].'
            )
    return machines


def run(
    engine: Engine, address: Address, inputs: Sequence[Feed] = (), banner: str | None = None
) -> None:
    """Serve until SIGINT or SIGTERM, then finish what has been taken in."""
    check(address)
    app = create_app(
        engine,
        token=address.token,
        problems=lambda: [each.problem for each in inputs if each.problem],
        banner=banner,
    )
    config = uvicorn.Config(
        app,
        log_level="error",
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=5,
        ssl_certfile=address.cert,
    )
    try:
        config.load()
    except OSError as error:
        raise UsageError(
            f"{address.cert} must be a PEM file with a certificate and its key: {error}."
        ) from None
    # uvicorn raises the signal again once it has stopped, which must not cut the rest short.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as running:
        listener = running.enter_context(_listen(address))
        running.enter_context(engine)
        for each in inputs:
            running.enter_context(each)
        host = f"[{address.host}]" if ":" in address.host else address.host
        url = f"{'https' if address.cert else 'http'}://{host}:{listener.getsockname()[1]}/"
        log.warning(f"These labels raise an alarm: {listing(engine.policy.alarm_on or ())}.")
        log.warning(f"Serving on {url} until Ctrl-C.")
        gc.freeze()  # or each full collection walks every imported module, and stalls all streams
        uvicorn.Server(config).run([listener])
