"""The papers' public data sets: getting them, or finding a copy on disk, and listing them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from judder.data.public import cwru, paderborn, phm2010
from judder.data.public.download import Job, PublicSet, cache_folder
from judder.data.writing import keeping_a_copy, write_manifest
from judder.errors import DataError, UsageError, listing
from judder.files import PathLike

SETS: dict[str, PublicSet] = {"cwru": cwru.SET, "paderborn": paderborn.SET, "phm2010": phm2010.SET}


@dataclass(frozen=True)
class Fetched:
    manifest: Path
    recordings: int
    notes: list[str]
    failures: list[dict[str, str]]  # each a file that could not be had or read, and its error


def public_set(name: str) -> PublicSet:
    if name.lower() not in SETS:
        raise UsageError(f"The data set must be one of {listing(SETS)}, not {name!r}.")
    return SETS[name.lower()]


def fetch(
    name: str,
    out: PathLike | None = None,
    *,
    copy: PathLike | None = None,
    where: Mapping[str, Sequence[str]] | None = None,
    url: str | None = None,
    progress: bool = True,
) -> Fetched:
    """Get a public data set and write its manifest.

    Args:
        name: ``cwru``, ``paderborn`` or ``phm2010``.
        out: The folder for downloads and ``manifest.csv``; by default, in the user's cache.
        copy: A copy on disk to use instead of the network. It is searched, and never written to.
        where: The subset to get, as values for columns of the manifest.
        url: A mirror's folder, in place of the official one.
    """
    public = public_set(name)
    if copy is not None and not Path(copy).is_dir():
        raise DataError(f"{copy} is not a folder. Name the folder that holds your copy.")
    folder = Path(out) if out else cache_folder() / name.lower()
    job = Job(folder, Path(copy) if copy else None, where or {}, url or public.url, progress)
    manifest = folder / "manifest.csv"
    rows = public.rows(job)
    if not rows:
        found = job.failures[0]["error"] if job.failures else None
        raise DataError(
            found or f"{copy} holds none of the chosen files of {name}. {public.layout}"
        )
    with keeping_a_copy(manifest, job.notes):
        write_manifest(manifest, rows)
    return Fetched(manifest, len(rows), job.notes, job.failures)
