"""Commands that train and score models."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from judder.cli import options
from judder.cli.output import finish, note, say, show_json, show_table
from judder.cli.prediction import show_answers
from judder.cli.serving import serve_demo
from judder.errors import MissingExtraError, require
from judder.settings.learning import learning_fields
from judder.settings.serving import PORT


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="For its data, models and report.")] = Path(
        "judder-demo"
    ),
    serve: Annotated[
        bool, Option("--serve", help="Instead, watch a simulated plant live in a browser.")
    ] = False,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="For --serve.")] = PORT,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """Diagnose, train, evaluate and predict on simulated machines."""
    if serve:
        serve_demo(port)
        return
    from judder.demo import DIAGNOSIS, NOTICE, REPORT, diagnose_demo, learn_demo

    note(NOTICE)
    answers, outcomes, reports = diagnose_demo(out, seed=seed), [], [out / DIAGNOSIS]
    if not json:
        say(f"$ judder diagnose {out / 'machines'}")
        show_answers(answers)
    try:
        require("train", "The rest of the demo trains networks, and")
        outcomes, reports = learn_demo(out, seed=seed), [*reports, out / REPORT]
    except MissingExtraError as error:
        note(str(error))
    if json:
        found = {
            "diagnoses": [each.to_dict() for each in answers],
            "evaluations": [outcome.evaluation.to_dict() for outcome in outcomes],
        }
        show_json({"simulated": True, "report": str(reports[-1]), **found})
        return
    for outcome in outcomes:
        say()
        say(f"On simulated {outcome.model.stem}: {outcome.evaluation.verdict}")
        say(outcome.evaluation.meaning)
        say(f"$ judder predict {outcome.model} {outcome.prediction.file}")
        show_answers([outcome.prediction])
    say()
    say(f"Open {' and '.join(map(str, reports))} to see the evidence.")


@options.taking(settings=learning_fields(scoring=False), known=options.VOCABULARY)
def train(
    data: options.Data,
    out: Annotated[Path, Option(metavar="MODEL.judder", help="The model file to write.")],
    settings: options.Given,
    known: options.Given,
    from_model: Annotated[
        Path | None, Option("--from", metavar="MODEL.judder", help="Fine-tune this model.")
    ] = None,
    where: options.Where = None,
    json: options.Json = False,
) -> None:
    """Train a model, or fine-tune one. If it is interrupted, repeat it to resume."""
    from judder.training import train

    card = train(options.dataset(data, where, known), out, from_model=from_model, **settings).card
    if json:
        bulky: Any = {"provenance": {"fingerprints"}} | dict.fromkeys(card.bulky, True)
        show_json({"file": str(out), **card.model_dump(mode="json", exclude=bulky)})
    else:
        say(f"Wrote {out}: {card.preset}, for {', '.join(card.labels)}.")
        for line in card.describe():
            say(line)
    finish(card.skipped)


@options.taking(settings=learning_fields(scoring=True), known=options.VOCABULARY)
def evaluate(
    data: options.Data,
    settings: options.Given,
    known: options.Given,
    from_model: Annotated[
        Path | None, Option("--from", metavar="MODEL.judder", help="Score this trained model.")
    ] = None,
    where: options.Where = None,
    report: options.Report = None,
    json: options.Json = False,
) -> None:
    """Cross-validate models by asset, or score a trained one."""
    from judder.evaluation import compare

    options.check_report(report)
    recordings, models = options.dataset(data, where, known), settings.pop("model", [])
    results = compare(recordings, models, from_model=from_model, examples=bool(report), **settings)
    if report:  # first, so that a closed pipe cannot lose it
        from judder.report import write_evaluation

        write_evaluation(report, results)
        note(f"Wrote {report}")
    if json:
        show_json([result.to_dict() for result in results])
    for result in () if json else results:
        line, table = result.details()
        method = f"Method: {result.method}. Split: {result.split}."
        for text in ["", result.verdict, result.meaning, method, *([line, ""] if line else [])]:
            say(text)
        if table:
            show_table(table[0], table[1:], 1)
    finish(results[0].skipped)
