"""Commands that look at data, list it and get it."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from judder.cli import options
from judder.cli.output import complain, finish, note, say, show_json, show_table
from judder.errors import UsageError

if TYPE_CHECKING:
    from judder.data.inspection import Inspection

_SCREEN_ROWS = 20  # past which the verdict has scrolled away


@options.taking(known=options.READING)
def inspect(
    data: options.Data,
    known: options.Given,
    where: options.Where = None,
    report: options.Report = None,
    json: options.Json = False,
) -> None:
    """Say which files cannot be used and why, and list channels, rates, units and lengths."""
    from judder.data.inspection import inspect

    options.check_report(report)
    entries = options.entries(data, where, known)
    found = inspect(entries, previews=bool(report))
    if report:  # first, so that a closed pipe cannot lose it
        from judder.report import write_inspection

        write_inspection(report, found)
        note(f"Wrote {report}")
    if json:
        files = [file.to_dict() for file in found.files]
        show_json([f | {"notes": f["notes"] + found.notes} if "notes" in f else f for f in files])
    else:
        say(found.verdict)
    for error in found.errors:
        complain(error)
    if not json:
        _show_problems(found)
    for text in found.notes:
        note(text)
    if not json:
        _show_files(found)
    finish(found.errors)


def _show_problems(found: "Inspection") -> None:
    from judder.data.folder import MOST_NAMED

    for problem, names in found.problems:
        say()
        say(problem)
        for name in names[:MOST_NAMED]:
            say(f"  {name}")
        if names[MOST_NAMED:]:
            say(f"  and {len(names) - MOST_NAMED:,} more, which --json lists")
    say()


def _show_files(found: "Inspection") -> None:
    for file in found.files:
        for text in file.notes:
            note(f"{file.entry.name}: {text}")
    rows = [
        (
            "" if index else file.entry.name,
            each.name,
            each.unit or "?",
            f"{each.sample_rate:g}" if each.sample_rate else "?",
            f"{each.samples:,}",
            f"{each.samples / each.sample_rate:.4g}" if each.sample_rate else "?",
            f"{each.mean:.3g}",
            f"{each.rms:.3g}",
        )
        for file in found.files
        for index, each in enumerate(file.channels)
    ]
    show_table(("file", "channel", "unit", "Hz", "samples", "seconds", "mean", "rms"), rows, 3)
    if len(rows) > _SCREEN_ROWS:
        say()
        say(f"{found.verdict} The details are above the table.")


@options.taking(known=options.READING)
def manifest(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="A folder of recordings.")],
    known: options.Given,
    pattern: Annotated[
        str | None, Option(help="Take columns from file names, as in {label}_{rpm}.mat.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Where to write; by default, in the folder.")
    ] = None,
    update: Annotated[bool, Option("--update", help="Add new files to a manifest.")] = False,
    force: Annotated[bool, Option("--force", help="Replace a manifest that is there.")] = False,
    json: options.Json = False,
) -> None:
    """Draft a manifest to edit, and say what it lacks."""
    from judder.data.draft import draft_manifest
    from judder.data.folder import manifests_in
    from judder.data.manifest import read_manifest
    from judder.data.writing import extend_manifest, keeping_a_copy, write_manifest

    there = manifests_in(folder) if folder.is_dir() and (update or not force) else []
    path = out or next(iter(there), folder / "manifest.csv")
    if path.exists() and not (update or force):
        raise UsageError(
            f"{path} exists. Pass --update to add new files, or --force to start anew."
        )
    old = read_manifest(path) if update and path.exists() else None
    if old and not old.separator:
        raise UsageError(f"{path} is a workbook, which --update cannot write. Save it as CSV.")
    listed = old.entries if old else []
    draft = draft_manifest(folder, path, pattern=pattern, listed=listed, **known)
    with keeping_a_copy(path, draft.notes):
        if not old:
            write_manifest(path, draft.rows)
        elif draft.rows:
            extend_manifest(old, draft.rows)
    _listed(path, len(listed) + len(draft.rows), draft.notes, draft.failures, json)


def fetch(
    name: Annotated[str, Argument(metavar="NAME", help="cwru, paderborn or phm2010.")],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="For the files and manifest; by default, a cache.")
    ] = None,
    copy: Annotated[
        Path | None, Option("--from", metavar="DIR", help="Use a copy on disk, with no network.")
    ] = None,
    where: options.Where = None,
    url: Annotated[str | None, Option(help="A mirror to download from.")] = None,
    json: options.Json = False,
) -> None:
    """Get a public data set, and write its manifest."""
    from judder.data.public import fetch, public_set

    public = public_set(name)
    note(f"Credit: {public.credit}.")
    note(f"Licence: {public.licence}")
    got = fetch(name, out, copy=copy, where=options.conditions(where), url=url)
    _listed(got.manifest, got.recordings, got.notes, got.failures, json)


def _listed(
    path: Path, count: int, notes: list[str], failures: list[dict[str, str]], json: bool
) -> None:
    for text in notes:
        note(text)
    for failure in failures:
        complain(failure["error"])
    if json:
        show_json({"manifest": str(path), "recordings": count, "notes": notes, "skipped": failures})
    else:
        say(f"Wrote {path}, listing {count} recording(s).")
    finish(failures)
