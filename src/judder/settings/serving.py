"""The settings of a monitor, and of `judder serve`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from judder.settings import Settings, setting

PORT = 8765


def _seconds(help: str, default: float | None, flag: str) -> Any:
    return setting(float, "SECONDS", help, default, range=(0, math.inf), flags=[flag])


@dataclass(frozen=True)
class Policy(Settings):
    """When to raise and clear an alarm. Its times are seconds of signal, but for the silence."""

    alarm_on: Sequence[str] | None = setting(
        list, "LABEL", "A fault, or unknown. Repeatable. By default, all but the healthy classes."
    )
    raise_after_s: float = _seconds("How long a fault lasts before an alarm.", 2, "--raise-after")
    clear_after_s: float = _seconds("How long it is gone before that clears.", 30, "--clear-after")
    stale_after_s: float | None = _seconds(
        "The silence of a stale stream; by default, three usual pauses.", None, "--stale-after"
    )


@dataclass(frozen=True)
class Address(Settings):
    host: str = setting(str, "ADDRESS", "Any but loopback needs a token.", "127.0.0.1")
    port: int = setting(int, "N", "0 takes a free one.", PORT, range=(0, 65535))
    token: str | None = setting(
        str,
        "TEXT",
        "The server's secret. Other users can see arguments, so prefer the variable.",
        envvar="JUDDER_TOKEN",
    )
    cert: Path | None = setting(Path, "FILE.pem", "A certificate and its key, for HTTPS.")


@dataclass(frozen=True)
class Plant(Settings):
    """What a server watches, and what it keeps."""

    machines: Path | None = setting(Path, "FILE.toml", "Settings for each stream, by its name.")
    every_s: float | None = _seconds("The least time between a stream's answers.", None, "--every")
    max_streams: int = setting(int, "N", "More are refused.", 1000, range=(1, math.inf))
    watch: Path | None = setting(Path, "DIR", "Read each new file here; subfolders are streams.")
    settle_s: float = _seconds("How long a watched file must stay the same.", 2, "--settle")
    history: Path | None = setting(Path, "FILE", "By default MODEL-history.sqlite, in this folder.")
    keep_days: float = setting(float, "N", "The age limit of history.", 90)
    keep_mb: float = setting(float, "N", "Its size limit.", 2000)


@dataclass(frozen=True)
class Broker(Settings):
    url: str = setting(
        str, "URL", "A broker: mqtt[s]://[USER@]HOST[:PORT][/PREFIX].", "", flags=["--mqtt"]
    )
    server: str = setting(
        str, "NAME", "This server's name there; by default HOST-PORT.", "", flags=["--mqtt-name"]
    )
    streams: tuple[str, ...] = setting(
        list, "FILTER", "Take only these, as line1/#. Repeatable.", ("#",), flags=["--mqtt-streams"]
    )
    password: str | None = setting(
        str, "TEXT", "For that user.", flags=["--mqtt-password"], envvar="JUDDER_MQTT_PASSWORD"
    )
    ca: Path | None = setting(
        Path, "FILE.pem", "The authority that signed the broker's key.", flags=["--mqtt-ca"]
    )
    certificate: Path | None = setting(
        Path, "FILE.pem", "A client certificate and its key.", flags=["--mqtt-cert"]
    )
