"""The command that diagnoses bearings with no training data."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from judder.cli import options
from judder.cli.output import complain, finish, note, say, show_json, show_table
from judder.errors import DataError, UsageError

if TYPE_CHECKING:
    from judder.model.diagnosis import Diagnosis

_DETAILED = 3  # the most recordings whose evidence is printed in full


def _order(meaning: str) -> object:
    return Option(metavar="ORDER", help=f"{meaning}, in multiples of shaft speed.")


def diagnose(
    data: options.Data,
    rpm: options.Rpm = None,
    bearing: options.Bearing = None,
    bpfo: Annotated[float | None, _order("In place of --bearing: the outer race's rate")] = None,
    bpfi: Annotated[float | None, _order("With --bpfo: the inner race's rate")] = None,
    bsf: Annotated[float | None, _order("Optional: a ball's spin, not twice it")] = None,
    ftf: Annotated[float | None, _order("Optional: the cage's speed")] = None,
    unit: Annotated[
        str | None,
        Option("--unit", metavar="UNIT", help="Such as g, m/s2 or mm/s. It gives the velocity."),
    ] = None,
    machine_class: Annotated[
        str | None,
        Option(
            metavar="SIZE-SUPPORT",
            help="For the ISO 20816-3 zone: medium (15 to 300 kW) or large, then rigid or "
            "flexible, as in medium-rigid.",
        ),
    ] = None,
    report: options.Report = None,
    sample_rate: options.SampleRate = None,
    channel: options.Channel = None,
    where: options.Where = None,
    json: options.Json = False,
) -> None:
    """Find inner-race, outer-race and ball faults, with no training data."""
    from judder.diagnosis import diagnose_all
    from judder.physics.bearings import Orders

    orders = [bpfo, bpfi, bsf, ftf]
    by_orders = any(order is not None for order in orders)
    if by_orders and bearing:
        raise UsageError("Give --bearing or the bearing's orders, not both.")
    options.check_report(report)
    entries = options.entries(data, sample_rate, channel, where)
    answers = diagnose_all(
        entries,
        rpm=rpm,
        bearing=Orders(*(order or 0 for order in orders)) if by_orders else bearing,
        unit=unit,
        machine_class=machine_class,
    )
    done = [each for each in answers if not isinstance(each, DataError)]
    errors = [str(each) for each in answers if isinstance(each, DataError)]
    if report:  # first, so that a closed pipe cannot lose it
        from judder.report.diagnosis import write_diagnosis

        write_diagnosis(report, done, errors)
        note(f"Wrote {report}")
    if json:
        show_json(
            [
                {"file": entry.name, "error": str(each)}
                if isinstance(each, DataError)
                else each.to_dict()
                for entry, each in zip(entries, answers, strict=True)
            ]
        )
    else:
        _show(done)
    for text in errors:
        complain(text)
    finish(errors)


def _show(answers: "list[Diagnosis]") -> None:
    if len(answers) > _DETAILED:
        rows = [(a.file, a.label, a.summary, f"{a.confidence:.0%}") for a in answers]
        show_table(("file", "answer", "evidence", "confidence"), rows, 3)
    for place, answer in enumerate(answers):
        if len(answers) <= _DETAILED:
            _show_in_full(answer, first=not place)
        for text in answer.notes:
            note(f"{answer.file}: {text}")


def _show_in_full(answer: "Diagnosis", *, first: bool) -> None:
    if not first:
        say()
    say(f"{answer.file}: {answer.verdict}")
    for sentence in answer.findings:
        say(sentence)
    if answer.evidence:
        say()
        header = ("part", "line", "expected Hz", "found Hz", "1× dB", "2× dB", "3× dB", "echo")
        show_table(header, [line.cells for line in answer.evidence.lines], 2)
