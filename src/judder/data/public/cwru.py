"""Case Western Reserve University's bearing data: 161 MAT files."""

import csv
from importlib.resources import files
from pathlib import Path

import pooch

from judder.data.public.download import Job, PublicSet, Row
from judder.errors import DataError, listing
from judder.io import open_source

_RPM = (1797, 1772, 1750, 1730)  # nominal, at loads of 0 to 3 hp


def _catalogue() -> list[Row]:
    """No file stores its rate, and the healthy ones are at 48 kHz though often taken for 12."""
    rows: list[Row] = []
    for each in csv.DictReader(files(__package__).joinpath("cwru.csv").read_text().splitlines()):
        healthy = each["label"] == "healthy"
        rows.append(
            {
                "file": f"{each['number']}.mat",
                "channel": "",
                "sample_rate": int(each["khz"]) * 1000,
                "label": each["label"],
                # One faulty bearing served at every load, rate and clock position.
                "asset": "healthy" if healthy else "{end}-{label}-{mils}".format(**each),
                "rpm": _RPM[int(each["load_hp"])],
                "bearing": 6203 if each["end"] == "FE" else 6205,
                "fault_end": each["end"],
                "mils": each["mils"],
                "clock": each["clock"],
                "load_hp": each["load_hp"],
                "number": each["number"],
                "sha256": each["sha256"],
            }
        )
    return rows


def _rows(job: Job) -> list[Row]:
    rows, absent, changed = [], [], []
    for row in job.chosen(_catalogue()):
        name, sha256 = str(row["file"]), str(row.pop("sha256"))
        if job.copy and name not in job.on_disk:
            absent.append(name)
            continue
        try:
            path = job.on_disk[name] if job.copy else job.download(name, sha256 or None)
            channel = _channel(path, "FE" if row["fault_end"] == "FE" else "DE")
        except DataError as error:
            job.fail(name, error)
            if not job.copy and not sha256:  # with no checksum, a bad download would stay for good
                (job.folder / name).unlink(missing_ok=True)
            continue
        if job.copy and sha256 and pooch.file_hash(path) != sha256:
            changed.append(name)
        rows.append(row | {"file": path, "channel": channel})
    if absent:
        job.notes.append(f"The copy lacks {len(absent)} of the files: {listing(absent, 5)}.")
    if changed:
        job.notes.append(
            f"{len(changed)} of the copy's files differ from the official ones by checksum "
            f"({listing(changed, 5)}). They are readable, and are listed."
        )
    return rows


def _channel(path: Path, end: str) -> str:
    """The sensor at the faulty end. Variables are not always numbered like their file."""
    return open_source(path).select(f"{end}_time").channels[0]


SET = PublicSet(
    credit="Case Western Reserve University Bearing Data Center",
    licence="No licence is stated. Credit the source, and ask it before passing the data on.",
    url="https://engineering.case.edu/sites/default/files/",
    layout="Files keep their numbers, as in 105.mat.",
    rows=_rows,
)
