"""Commands that watch running machines."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Option

from judder.cli import options
from judder.cli.output import complain, finish, note, show_json, show_table
from judder.errors import UsageError, require

PORT = 8765

Token = Annotated[
    str | None,
    Option(
        envvar="JUDDER_TOKEN",
        metavar="TEXT",
        help="The server's secret. Other users can see arguments, so prefer the variable.",
    ),
]


def _seconds(text: str) -> object:
    return Option(metavar="SECONDS", min=0, help=text)


def serve(
    model: options.ModelFile,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes a free one.")] = PORT,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs a token.")
    ] = "127.0.0.1",
    token: Token = None,
    cert: Annotated[
        Path | None, Option(metavar="FILE.pem", help="A certificate and its key, for HTTPS.")
    ] = None,
    sample_rate: options.SampleRate = None,
    channel: options.Channel = None,
    rpm: Annotated[float | None, Option(metavar="N", help="For streams that give none.")] = None,
    bearing: Annotated[str | None, Option(metavar="NAME", help="Likewise, such as 6205.")] = None,
    every: Annotated[
        float | None, _seconds("The least time between a stream's answers. It saves work and disk.")
    ] = None,
    machines: Annotated[
        Path | None, Option(metavar="FILE.toml", help="Settings for each stream, by its name.")
    ] = None,
    alarm_on: Annotated[
        list[str] | None,
        Option(
            metavar="LABEL",
            help="A label that is a fault. Repeatable. By default, all but the likes of healthy.",
        ),
    ] = None,
    raise_after: Annotated[float, _seconds("How long a fault lasts before an alarm.")] = 2,
    clear_after: Annotated[float, _seconds("How long it is gone before that clears.")] = 30,
    stale_after: Annotated[
        float | None, _seconds("The silence of a stale stream; by default, three usual pauses.")
    ] = None,
    history: Annotated[
        Path | None, Option(metavar="FILE", help="By default MODEL-history.sqlite, in this folder.")
    ] = None,
    keep_days: Annotated[float, Option(metavar="N", help="The age limit of history.")] = 90,
    keep_mb: Annotated[float, Option(metavar="N", help="Its size limit.")] = 2000,
    max_streams: Annotated[int, Option(metavar="N", min=1, help="More are refused.")] = 1000,
    watch: Annotated[
        Path | None, Option(metavar="DIR", help="Read each new file here; subfolders are streams.")
    ] = None,
    settle: Annotated[float, _seconds("How long a watched file must stay the same.")] = 2,
    mqtt: Annotated[
        str | None, Option(metavar="URL", help="A broker: mqtt[s]://[USER@]HOST[:PORT][/PREFIX].")
    ] = None,
    mqtt_password: Annotated[
        str | None, Option(envvar="JUDDER_MQTT_PASSWORD", metavar="TEXT", help="For that user.")
    ] = None,
    mqtt_ca: Annotated[
        Path | None, Option(metavar="FILE.pem", help="The authority that signed the broker's key.")
    ] = None,
    mqtt_cert: Annotated[
        Path | None, Option(metavar="FILE.pem", help="A client certificate and its key.")
    ] = None,
    mqtt_streams: Annotated[
        list[str] | None, Option(metavar="FILTER", help="Take only these, as line1/#. Repeatable.")
    ] = None,
    mqtt_name: Annotated[
        str | None, Option(metavar="NAME", help="This server's name there; by default HOST-PORT.")
    ] = None,
) -> None:
    """Watch live streams, raise alarms, and show them on a page."""
    require("serve", "Serving")
    import socket

    from judder.monitor import Policy
    from judder.service import server
    from judder.service.engine import Engine
    from judder.service.folder import Watcher
    from judder.service.history import History
    from judder.service.inputs import Input
    from judder.service.mqtt import Broker, MqttLink

    if not mqtt and (mqtt_ca or mqtt_cert or mqtt_streams or mqtt_name):
        raise UsageError("The --mqtt-... options need a broker: pass --mqtt URL.")
    address = server.Address(host, port, token, cert)
    loaded = options.model(model)
    policy = Policy(alarm_on, raise_after, clear_after, stale_after).for_labels(loaded.labels)
    settings = server.read_machines(machines) if machines else {}
    path = history or Path(f"{Path(model).stem}-history.sqlite")
    with closing(History(path, keep_days=keep_days, keep_mb=keep_mb)) as kept:
        engine = Engine(
            loaded,
            kept,
            policy=policy,
            defaults={
                "sample_rate": sample_rate,
                "channel": channel,
                "rpm": rpm,
                "bearing": bearing,
                "every_s": every,
            },
            machines=settings,
            max_streams=max_streams,
        )
        inputs: list[Input] = [Watcher(engine, watch, settle)] if watch else []
        if mqtt:
            name, streams = mqtt_name or f"{socket.gethostname()}-{port}", mqtt_streams or ["#"]
            broker = Broker(mqtt, name, tuple(streams), mqtt_password, mqtt_ca, mqtt_cert)
            inputs.append(MqttLink(engine, broker))
        note(f"History is in {path}")
        server.run(engine, address, inputs)


def serve_demo(port: int = PORT) -> None:
    """Serve the built-in diagnoser with a simulated plant, keeping nothing afterwards."""
    require("serve", "The live demo")
    from tempfile import TemporaryDirectory

    from judder.model.builtin import bearing_model
    from judder.service import server
    from judder.service.engine import Engine
    from judder.service.history import History
    from judder.service.simulation import NOTICE, Simulation

    with TemporaryDirectory() as folder, closing(History(Path(folder, "demo.sqlite"))) as history:
        engine = Engine(bearing_model(), history)
        note(NOTICE)
        server.run(engine, server.Address(port=port), [Simulation(engine)], banner=NOTICE)


def replay(
    data: options.Data,
    to: Annotated[str, Option(metavar="URL", help="The server.")] = f"http://127.0.0.1:{PORT}",
    stream: Annotated[
        str | None, Option(metavar="NAME", help="Send all as this stream, not one for each asset.")
    ] = None,
    speed: Annotated[
        float, Option(metavar="TIMES", help="Of real time. 0 is as fast as the server answers.")
    ] = 1,
    block: Annotated[float, _seconds("The length of a block.")] = 0.5,
    loop: Annotated[bool, Option("--loop", help="Start again at the end, until Ctrl-C.")] = False,
    rpm: Annotated[float | None, Option(metavar="N", help="It wins over a manifest's.")] = None,
    bearing: Annotated[str | None, Option(metavar="NAME", help="Likewise, such as 6205.")] = None,
    token: Token = None,
    sample_rate: options.SampleRate = None,
    channel: options.Channel = None,
    where: options.Where = None,
    json: options.Json = False,
) -> None:
    """Send recordings to a server as live streams."""
    require("serve", "Replaying")
    from dataclasses import replace

    from judder.monitor.blocks import checked_settings
    from judder.service.replay import Replay, streams_of

    sender = Replay(to, token=token, speed=speed, block_s=block)
    given = checked_settings("The options", {"rpm": rpm, "bearing": bearing})
    entries = options.entries(data, sample_rate, channel, where)
    streams = streams_of([replace(e, cells={**e.cells, **given}) for e in entries], stream)
    note(f"Sending {len(entries)} recording(s) as {len(streams)} stream(s). Ctrl-C stops early.")
    outcomes = sender.run(streams, loop=loop)
    if json:
        show_json([vars(each) for each in outcomes])
    else:
        rows = [
            (
                each.stream,
                each.state or "",
                ", ".join(f"{count} {label}" for label, count in each.answers.most_common()),
                str(each.blocks),
                str(each.alarms),
            )
            for each in outcomes
        ]
        show_table(("stream", "state", "answers", "blocks", "alarms"), rows, 3)
    errors = [error for each in outcomes for error in each.errors]
    for error in errors:
        complain(error)
    finish(errors)
