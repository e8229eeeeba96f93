"""Commands that train and score models."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from judder.cli import options
from judder.cli.output import finish, note, say, show_json, show_table
from judder.cli.prediction import show_answers
from judder.cli.serving import PORT, serve_demo
from judder.errors import MissingExtraError, require

if TYPE_CHECKING:
    from judder.evaluation import Evaluation

_PRESETS = (
    "auto (the default), orders, serevit, p2vit, vit, revit, forest, svm, serevit-paper, "
    "p2vit-paper, a baseline such as resnet, your own FILE.py:Class, or novelty for healthy data "
    "alone. For wear: auto, committee, ridge, no-sensor or p2vit"
)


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
        show_answers([each.to_dict() for each in answers], [each.summary for each in answers])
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
        show_answers([outcome.prediction.to_dict()])
    say()
    say(f"Open {' and '.join(map(str, reports))} to see the evidence.")


def train(
    data: options.Data,
    out: Annotated[Path, Option(metavar="MODEL.judder", help="The model file to write.")],
    model: Annotated[str | None, Option(metavar="NAME", help=f"One of {_PRESETS}.")] = None,
    from_model: Annotated[
        Path | None, Option("--from", metavar="MODEL.judder", help="Fine-tune this model.")
    ] = None,
    sample_rate: options.SampleRate = None,
    channel: options.Channel = None,
    where: options.Where = None,
    rpm: options.Rpm = None,
    bearing: options.Bearing = None,
    target: options.Target = None,
    inputs: options.Inputs = None,
    wear_limit: options.WearLimit = None,
    false_alarm: options.FalseAlarm = None,
    stages: options.Stages = None,
    wear_rule: options.WearRule = None,
    epochs: options.Epochs = None,
    window: options.Window = None,
    pretrained: options.Pretrained = False,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """Train a model, or fine-tune one. If it is interrupted, repeat it to resume."""
    from judder.training import train

    card = train(
        options.dataset(data, sample_rate, channel, where, rpm=rpm, bearing=bearing),
        out,
        model=model,
        from_model=from_model,
        target=target,
        inputs=inputs,
        wear_limit_um=wear_limit,
        false_alarm=false_alarm,
        stages=stages,
        wear_rule=wear_rule,  # type: ignore[arg-type]
        epochs=epochs,
        window=window,
        pretrained=pretrained,
        seed=seed,
    ).card
    if json:
        bulky: Any = {"provenance": {"fingerprints"}, "familiar": True, "lessons": True}
        described = card.model_dump(mode="json", exclude=bulky)
        show_json({"file": str(out), **described})
    else:
        say(f"Wrote {out}: {card.preset}, for {', '.join(card.labels)}.")
        for line in card.describe():
            say(line)
    finish(card.skipped)


def evaluate(
    data: options.Data,
    model: Annotated[
        list[str] | None, Option(metavar="NAME", help=f"One of {_PRESETS}. Repeat it to compare.")
    ] = None,
    from_model: Annotated[
        Path | None, Option("--from", metavar="MODEL.judder", help="Score this trained model.")
    ] = None,
    group_by: Annotated[
        str | None, Option(metavar="COL", help="The column to hold out by; by default, asset.")
    ] = None,
    folds: Annotated[
        int | None, Option(metavar="N", help="The most folds; by default 5, or 20 for wear.")
    ] = None,
    snr_db: Annotated[
        float | None, Option("--snr-db", "--snr", metavar="DB", help="Add noise at this SNR.")
    ] = None,
    report: options.Report = None,
    scheduler: options.Scheduler = None,
    sample_rate: options.SampleRate = None,
    channel: options.Channel = None,
    where: options.Where = None,
    rpm: options.Rpm = None,
    bearing: options.Bearing = None,
    target: options.Target = None,
    inputs: options.Inputs = None,
    wear_limit: options.WearLimit = None,
    false_alarm: options.FalseAlarm = None,
    stages: options.Stages = None,
    wear_rule: options.WearRule = None,
    epochs: options.Epochs = None,
    window: options.Window = None,
    pretrained: options.Pretrained = False,
    seed: options.Seed = 0,
    json: options.Json = False,
) -> None:
    """Cross-validate models by asset, or score a trained one."""
    from judder.evaluation import Evaluation, evaluate

    options.check_report(report)
    results = evaluate(
        options.dataset(data, sample_rate, channel, where, rpm=rpm, bearing=bearing),
        model=model or [],
        from_model=from_model,
        group_by=group_by,
        folds=folds,
        snr_db=snr_db,
        target=target,
        inputs=inputs,
        wear_limit_um=wear_limit,
        false_alarm=false_alarm,
        stages=stages,
        wear_rule=wear_rule,  # type: ignore[arg-type]
        epochs=epochs,
        window=window,
        pretrained=pretrained,
        seed=seed,
        scheduler=scheduler,
        examples=bool(report),
    )
    if report:  # first, so that a closed pipe cannot lose it
        from judder.report import write_evaluation

        write_evaluation(report, results)
        note(f"Wrote {report}")
    if json:
        show_json([result.to_dict() for result in results])
    else:
        for result in results:
            say()
            say(result.verdict)
            say(result.meaning)
            say(f"Method: {result.method}. Split: {result.split}.")
            if isinstance(result, Evaluation):
                _show(result)
    finish(results[0].skipped)


def _show(result: "Evaluation") -> None:
    windows, scores = result.windows, result.recordings
    say(
        f"Windows right: {windows.accuracy:.1%} of {windows.count:,} "
        f"({windows.interval[0]:.0%} to {windows.interval[1]:.0%})."
    )
    say()
    rows = [
        (
            label,
            *(f"{value:.2f}" for value in (each.precision, each.recall, each.specificity, each.f1)),
            "|          ",
            *map(str, answers),
        )
        for (label, each), answers in zip(scores.classes.items(), scores.confusion, strict=True)
    ]
    header = ("true", "precision", "recall", "specificity", "F1", "| answered:", *result.labels)
    show_table(header, rows, 1)
