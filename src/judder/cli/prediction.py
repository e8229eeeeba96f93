"""The commands that answer for new recordings."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from judder.cli import options
from judder.cli.output import complain, finish, note, say, show_json, show_table
from judder.errors import DataError
from judder.settings.learning import learning_fields

if TYPE_CHECKING:
    from judder.assessment import Assessment
    from judder.data import Entry
    from judder.diagnosis import Diagnosis

_DETAILED = 3  # the most recordings whose evidence is printed in full
_OF_TASKS = {k: v for k, v in learning_fields(scoring=False).items() if "column" in v.metadata}


@options.taking(known=options.VOCABULARY, own=_OF_TASKS)
def predict(
    model: options.ModelFile,
    data: options.Data,
    known: options.Given,
    own: options.Given,
    columns: Annotated[
        list[str] | None,
        Option("--set", metavar="COL=VALUE", help="A model's input, for every row. Repeatable."),
    ] = None,
    windows: Annotated[bool, Option("--windows", help="Answer for each window too.")] = False,
    where: options.Where = None,
    report: options.Report = None,
    json: options.Json = False,
) -> None:
    """Give one answer for each recording."""
    from judder.data.dataset import with_metadata

    options.check_report(report)
    loaded = options.model(model)
    if own:
        from judder.training.task import settings_for

        settings_for(own, loaded, scoring=False)  # which refuses another task's, or a wrong value
    given = loaded.given(known | options.pairs(columns, "--set") | own)
    entries = with_metadata(options.entries(data, where, {}), given)
    answers = loaded.predict_all(entries)
    if report:  # first, so that a closed pipe cannot lose it
        from judder.report import write_trend

        write_trend(report, loaded, entries, answers)
        note(f"Wrote {report}")
    _conclude(entries, answers, lambda done: show_answers(done, windows), json, windows)


@options.taking(known=options.VOCABULARY)
def diagnose(
    data: options.Data,
    known: options.Given,
    where: options.Where = None,
    report: options.Report = None,
    json: options.Json = False,
) -> None:
    """Find inner-race, outer-race and ball faults, with no training data."""
    from judder.diagnosis import diagnose_all

    options.check_report(report)
    entries = options.entries(data, where, {})
    answers = diagnose_all(entries, **known)
    if report:
        from judder.tasks.diagnose.figures import write_diagnosis

        write_diagnosis(report, *_divided(answers))
        note(f"Wrote {report}")
    _conclude(entries, answers, _show_diagnoses, json)


def _divided(answers: Sequence[Any]) -> tuple[list[Any], list[str]]:
    errors = [str(each) for each in answers if isinstance(each, DataError)]
    return [each for each in answers if not isinstance(each, DataError)], errors


def _conclude(
    entries: "Sequence[Entry]",
    answers: "Sequence[Assessment | DataError]",
    show: Callable[[Any], None],
    json: bool,
    windows: bool = False,
) -> None:
    done, errors = _divided(answers)
    if json:
        show_json(
            [
                {"file": entry.name, "error": str(each)}
                if isinstance(each, DataError)
                else each.to_dict(windows=windows)
                for entry, each in zip(entries, answers, strict=True)
            ]
        )
    else:
        show(done)
    for text in errors:
        complain(text)
    finish(errors)


def show_answers(answers: "Sequence[Assessment]", windows: bool = False) -> None:
    rows, detailed = [], any(each.summary for each in answers)
    for answer in answers:
        lines = [(answer.file, answer.status, answer.label, answer.summary, answer.confidence)]
        for each in answer.to_dict(windows=True)["windows"] if windows else ():
            lines.append(
                (f"  at {each['start_s']:.3f} s", "", each["label"], "", each["confidence"])
            )
        rows += [(*line[: 3 + detailed], f"{line[-1]:.0%}") for line in lines]
    header = ("file", "status", "answer", *["detail"] * detailed, "confidence")
    show_table(header, [list(map(str, row)) for row in rows], len(header) - 1)
    for answer in answers:
        _show_notes(answer)


def _show_notes(answer: "Assessment") -> None:
    for text in answer.notes:
        note(f"{answer.file}: {text}")


def _show_diagnoses(answers: "Sequence[Diagnosis]") -> None:
    if len(answers) > _DETAILED:
        show_answers(answers)
        return
    for answer in answers:
        if answer is not answers[0]:
            say()
        say(f"{answer.file}: {answer.verdict}")
        for line in [*answer.sentences, f"Status: {answer.status}.", *map(str, answer.findings)]:
            say(line)
        if answer.evidence:
            say()
            header = (
                "part",
                "line",
                "expected Hz",
                "found Hz",
                "1× dB",
                "2× dB",
                "3× dB",
                "autocorr.",
            )
            show_table(header, [line.cells for line in answer.evidence.lines], 2)
        _show_notes(answer)
