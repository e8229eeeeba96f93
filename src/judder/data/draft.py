"""`judder manifest`: a first manifest for a folder, and what it still lacks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from judder.cells import column_name
from judder.data.entry import Entry
from judder.data.folder import not_among
from judder.data.listing import loose_entries
from judder.errors import DataError, UsageError, listing

_MAX_FIELDS = 12
_SUFFIX = re.compile(r"\.[^./]+(\.(gz|bz2|xz))?$")


@dataclass(frozen=True)
class Draft:
    rows: list[dict[str, object]]
    notes: list[str]
    failures: list[dict[str, str]]  # each a file that is left out, and its error


def draft_manifest(
    folder: Path,
    manifest: Path,
    *,
    pattern: str | None = None,
    sample_rate: float | None = None,
    channel: list[str] | None = None,
    listed: Sequence[Entry] = (),
) -> Draft:
    """A row for each new recording. Labels are subfolders' names, unless the pattern has them.

    Args:
        manifest: Where the rows will go.
        pattern: Matched against the end of each path, as in ``{asset}/{label}_{rpm}.mat``.
            ``*`` matches anything, and the suffix may be left off.
        listed: The rows of an earlier manifest, whose files are not new.
    """
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder.")
    matcher, columns = _compile(pattern) if pattern else (None, [])
    found = {Path(each.name): each for each in loose_entries(folder, manifest)}
    labelled = (
        not listed or "label" in listed[0].metadata.columns
    )  # or its subfolders mean something else
    rows, failures = [], []
    wanting: dict[str, list[str]] = {need: [] for need in _NEEDS}
    for path in not_among(found, (each.name for each in listed)):
        name = path.relative_to(folder).as_posix()
        row: dict[str, object] = {"file": path, "label": found[path].label * labelled, "asset": ""}
        row |= {
            "sample_rate": sample_rate,
            "channel": ";".join(channel or ()),
            "rpm": "",
            "bearing": "",
        }
        if matcher:
            match = matcher.search(_SUFFIX.sub("", name)) or matcher.search(name)
            row |= dict(zip(columns, match.groups(), strict=True)) if match else {}
            wanting["pattern"] += [] if match else [name]
        try:
            source = found[path].source()
            rates = {each.sample_rate for each in source.channels if not each.spare}
            if channel:
                rates = {source.select(channel).sample_rate}
        except DataError as error:
            failures.append({"file": str(path), "error": str(error)})
            continue
        # A rate that the file holds is not copied: it would go stale if the file were replaced.
        lacks = {
            "label": not row["label"],
            "asset": not row["asset"],
            "sample_rate": None in rates and not row["sample_rate"],
            "channel": len(rates) > 1,
        }
        for need in filter(lacks.__getitem__, lacks):
            wanting[need].append(name)
        rows.append(row)
    if not (rows or listed):
        raise DataError(failures[0]["error"])
    if len(wanting["pattern"]) >= max(len(rows) + len(failures), 1):
        raise UsageError(f"The pattern {pattern} fits no file, such as {wanting['pattern'][0]}.")
    notes = [
        _NEEDS[need].format(f"{len(names)} of {len(rows)} files ({listing(names, 3)})")
        for need, names in wanting.items()
        if names
    ]
    return Draft(rows, notes, failures)


_NEEDS = {
    "pattern": "The pattern does not fit {}.",
    "label": "label is missing for {}. Training leaves those out.",
    "sample_rate": "sample_rate is missing for {}, which hold no rate of their own.",
    "channel": "channel is missing for {}, whose channels have different rates.",
    "asset": (
        "asset is missing for {}. Name the physical bearing or tool: without that, no score shows "
        "how a model does on the next one."
    ),
}


def _compile(pattern: str) -> tuple[re.Pattern[str], list[str]]:
    pieces = re.split(r"\{([^{}]*)\}", pattern.replace("\\", "/"))
    columns = [column_name(name) for name in pieces[1::2]]
    fields = len(columns) + pattern.count("*")
    if not columns or fields > _MAX_FIELDS or len(set(columns) - {"", "file"}) < len(columns):
        raise UsageError(
            f"A pattern needs 1 to {_MAX_FIELDS} fields with different names, as in "
            f"{{label}}_{{rpm}}.mat; {pattern} will not do."
        )
    literals = [re.escape(piece).replace(r"\*", "[^/]*?") for piece in pieces[::2]]
    # A field of numbers takes only a number, so `inner_race_1800` fits `{label}_{rpm}`.
    numeric = ("rpm", "sample_rate", "wear_um")
    groups = [r"(\d+(?:\.\d+)?)" if column in numeric else "([^/]+?)" for column in columns]
    body = "".join(part for pair in zip(literals, [*groups, ""], strict=True) for part in pair)
    return re.compile(f"(?:^|/){body}$", re.IGNORECASE), columns
