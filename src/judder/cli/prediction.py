"""The command that answers for new recordings."""

from collections.abc import Sequence
from typing import Annotated, Any

from typer import Option

from judder.cli import options
from judder.cli.output import complain, finish, note, show_json, show_table
from judder.errors import DataError, UsageError


def predict(
    model: options.ModelFile,
    data: options.Data,
    windows: Annotated[bool, Option("--windows", help="Answer for each window too.")] = False,
    report: options.Report = None,
    rpm: options.Rpm = None,
    bearing: options.Bearing = None,
    columns: Annotated[
        list[str] | None,
        Option("--set", metavar="COL=VALUE", help="A model's input, for every row. Repeatable."),
    ] = None,
    wear_limit: options.WearLimit = None,
    sample_rate: options.SampleRate = None,
    channel: options.Channel = None,
    where: options.Where = None,
    json: options.Json = False,
) -> None:
    """Give one answer for each recording."""
    options.check_report(report)
    loaded = options.model(model)
    entries = options.entries(data, sample_rate, channel, where)
    given: dict[str, object] = {"rpm": rpm, "bearing": bearing}
    for setting in columns or ():
        column, equals, value = setting.partition("=")
        if not column or not equals:
            raise UsageError(f"--set takes COL=VALUE, not {setting!r}.")
        given[column] = value
    if wear_limit is not None:
        from judder.model.wear import LIMIT_COLUMN, checked_limit

        if loaded.card.task != "wear":
            raise UsageError(f"--wear-limit is for wear models, and {model} is not one.")
        given[LIMIT_COLUMN] = checked_limit(wear_limit)
    entries = loaded.with_columns(entries, given)
    found = loaded.predict_all(entries)
    if report:  # first, so that a closed pipe cannot lose it
        from judder.report import write_trend

        write_trend(report, loaded, entries, found)
        note(f"Wrote {report}")
    answers = [
        {"file": entry.name, "error": str(each)}
        if isinstance(each, DataError)
        else each.to_dict(windows=windows)
        for entry, each in zip(entries, found, strict=True)
    ]
    if json:
        show_json(answers)
    else:
        show_answers(answers, [getattr(each, "summary", "") for each in found])
    errors = [answer["error"] for answer in answers if "error" in answer]
    for text in errors:
        complain(text)
    finish(errors)


def show_answers(answers: list[dict[str, Any]], summaries: Sequence[str] = ()) -> None:
    """``summaries`` are what each answer has to add to its label, such as the wear."""
    rows, detailed = [], any(summaries)
    for answer, summary in zip(answers, summaries or [""] * len(answers), strict=True):
        if "label" in answer:
            lines = [(answer["file"], answer, summary)]
            lines += [(f"  at {w['start_s']:.3f} s", w, "") for w in answer.get("windows", ())]
            rows += [
                (name, each["label"], *[text] * detailed, f"{each['confidence']:.0%}")
                for name, each, text in lines
            ]
    header = ("file", "answer", *["detail"] * detailed, "confidence")
    show_table(header, rows, len(header) - 1)
    for answer in answers:
        for text in answer.get("notes", ()):
            note(f"{answer['file']}: {text}")
