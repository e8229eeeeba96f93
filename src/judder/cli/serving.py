"""Commands that watch running machines."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Option

from judder.cli import options
from judder.cli.output import complain, finish, note, show_json, show_table
from judder.errors import UsageError, require
from judder.settings import declared
from judder.settings.serving import PORT, Address, Broker, Plant, Policy

# A recording's own asset and time are no defaults for every stream.
_DEFAULTS = {k: v for k, v in options.VOCABULARY.items() if k not in ("asset", "time")}


@options.taking(
    address=declared(Address),
    defaults=_DEFAULTS,
    plant=declared(Plant),
    policy=declared(Policy),
    broker=declared(Broker),
)
def serve(
    model: options.ModelFile,
    address: options.Given,
    defaults: options.Given,
    plant: options.Given,
    policy: options.Given,
    broker: options.Given,
) -> None:
    """Watch live streams, raise alarms, and show them on a page."""
    require("serve", "Serving")
    import socket

    from judder.monitor.alarms import settled
    from judder.service import server
    from judder.service.engine import Engine
    from judder.service.folder import Watcher
    from judder.service.history import History
    from judder.service.inputs import Feed
    from judder.service.mqtt import MqttLink

    if "url" not in broker and broker.keys() - {"password"}:
        raise UsageError("The --mqtt-... options need a broker: pass --mqtt URL.")
    at, own = Address(**address), Plant(**plant)
    server.check(at)
    loaded = options.model(model)
    alarms = settled(Policy(**policy), loaded.card)
    machines = server.read_machines(own.machines) if own.machines else {}
    path = own.history or Path(f"{Path(model).stem}-history.sqlite")
    with closing(History(path, keep_days=own.keep_days, keep_mb=own.keep_mb)) as kept:
        engine = Engine(
            loaded,
            kept,
            policy=alarms,
            defaults=defaults | {"every_s": own.every_s},
            machines=machines,
            max_streams=own.max_streams,
        )
        feeds: list[Feed] = [Watcher(engine, own.watch, own.settle_s)] if own.watch else []
        if broker.get("url"):
            broker.setdefault("server", f"{socket.gethostname()}-{at.port}")
            feeds.append(MqttLink(engine, Broker(**broker)))
        note(f"History is in {path}")
        server.run(engine, at, feeds)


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
        server.run(engine, Address(port=port), [Simulation(engine)], banner=NOTICE)


@options.taking(known=options.VOCABULARY, secret={"token": declared(Address)["token"]})
def replay(
    data: options.Data,
    known: options.Given,
    secret: options.Given,
    to: Annotated[str, Option(metavar="URL", help="The server.")] = f"http://127.0.0.1:{PORT}",
    stream: Annotated[
        str | None, Option(metavar="NAME", help="Send all as this stream, not one for each asset.")
    ] = None,
    speed: Annotated[
        float, Option(metavar="TIMES", help="Of real time. 0 is as fast as the server answers.")
    ] = 1,
    block: Annotated[float, Option(metavar="SECONDS", help="The length of a block.")] = 0.5,
    loop: Annotated[bool, Option("--loop", help="Start again at the end, until Ctrl-C.")] = False,
    where: options.Where = None,
    json: options.Json = False,
) -> None:
    """Send recordings to a server as live streams."""
    require("serve", "Replaying")
    from judder.service.replay import Replay, streams_of

    sender = Replay(to, speed=speed, block_s=block, **secret)
    entries = options.entries(data, where, known)
    streams = streams_of(entries, stream)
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
