"""The command that reproduces a paper."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from judder.cli import options
from judder.cli.output import say, show_table
from judder.errors import UsageError


def reproduce(
    study: Annotated[str, Argument(metavar="serevit|p2vit", help="The paper.")],
    out: Annotated[Path, Option(metavar="DIR", help="For results, tables, figures and report.")],
    cwru: Annotated[
        Path | None, Option(metavar="DATA", help="For serevit's source and T1.")
    ] = None,
    paderborn: Annotated[Path | None, Option(metavar="DATA", help="For serevit's T2.")] = None,
    wear: Annotated[
        Path | None, Option(metavar="DATA", help="For p2vit: PHM2010, or any cuts.")
    ] = None,
    size: Annotated[
        str | None, Option(metavar="small|paper", help="The budget; by default, small.")
    ] = None,
    quick: Annotated[bool, Option("--quick", help="Only try the whole path, in minutes.")] = False,
    model: Annotated[
        list[str] | None, Option(metavar="NAME", help="Run only this model. Repeatable.")
    ] = None,
    pretrained: Annotated[
        bool, Option("--pretrained", help="Start the baselines from their ImageNet weights.")
    ] = False,
    seed: options.Seed = 0,
    seeds: Annotated[
        int | None, Option(metavar="N", min=1, help="How many seeds every model gets.")
    ] = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run the jobs on this Dask scheduler's workers.")
    ] = None,
    processes: Annotated[
        int | None, Option(metavar="N", min=1, help="Jobs at once on this machine.")
    ] = None,
    json: options.Json = False,
) -> None:
    """Regenerate a paper's tables and figures. Repeat it to resume."""
    from judder.papers import reproduce
    from judder.papers.study import Table

    if quick and size:
        raise UsageError("--quick is a size of its own. Leave out --size or --quick.")
    found = reproduce(
        study,
        out,
        cwru=cwru,
        paderborn=paderborn,
        wear=wear,
        size="quick" if quick else size or "small",
        models=model or (),
        pretrained=pretrained,
        seed=seed,
        seeds=seeds,
        scheduler=scheduler,
        processes=processes,
    )
    if json:
        print((out / "results.json").read_text())
        return
    for table in found.sections:
        if isinstance(table, Table) and table.name.startswith("summary"):
            say(f"{table.title}: per cent of windows right")
            show_table(table.header, [[str(cell or "") for cell in row] for row in table.rows], 1)
            say()
    for finding in found.findings:
        say(finding)
    say(f"Open {out / 'report.html'} for every table and figure.")
