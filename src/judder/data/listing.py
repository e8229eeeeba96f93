"""A folder as a data set. Whatever may be a recording and is not taken gets named."""

import logging
from pathlib import Path

from judder.cells import Cell
from judder.data.entry import Entry
from judder.data.folder import contents_of, label_of, manifests_in, names_under, not_among
from judder.data.manifest import is_manifest, read_manifest
from judder.errors import DataError
from judder.metadata import Metadata

log = logging.getLogger(__name__)

PASSED_OVER = "Unpack or export any that is a recording."


def folder_entries(folder: Path) -> list[Entry]:
    """The rows of its manifest, if it has one, or else its `loose_entries`."""
    if not (manifests := manifests_in(folder)):
        return loose_entries(folder)
    if manifests[1:]:
        log.warning(f"Used {manifests[0]}, not {manifests[1].name}. Name that to use it.")
    entries, contents = read_manifest(manifests[0]).entries, contents_of(folder)
    others = not_among(contents.recordings, (entry.name for entry in entries))
    if left := [path for path in others if not is_manifest(path)] + list(contents.locked):
        log.warning(
            f"Did not read what {manifests[0]} does not list: {names_under(folder, left)}. "
            "To add recordings, run judder manifest --update."
        )
    _note_passed_over(folder, not_among(contents.passed_over, (entry.name for entry in entries)))
    return entries


def loose_entries(folder: Path, own_manifest: Path | None = None) -> list[Entry]:
    """Every recording, labelled by its subfolder. A locked subfolder is an entry that fails."""
    contents, entries, manifests = contents_of(folder), [], []
    for path in contents.recordings:
        if is_manifest(path):
            manifests.append(path)
        else:
            name = path.relative_to(folder).as_posix()
            entries.append(Entry(path, _row(name, label_of(path, folder))))
    for path, error in contents.locked.items():
        parts = path.relative_to(folder).parts
        entries.append(Entry(path, _row("/".join(parts), parts[0]), error))
    if manifests := not_among(manifests, [str(own_manifest)]):
        log.warning(
            f"Did not use the manifest(s) {names_under(folder, manifests)} in {folder}. To use "
            "one, name it in place of the folder."
        )
    _note_passed_over(folder, contents.passed_over)
    if not entries:
        raise DataError(f"{folder} holds no recordings.")
    return entries


def _row(file: str, label: str) -> Metadata:
    return Metadata.of({"file": Cell.of(file), "label": Cell.of(label, label)})


def _note_passed_over(folder: Path, paths: list[Path]) -> None:
    if paths:
        log.warning(f"Did not read {names_under(folder, paths)} in {folder}. {PASSED_OVER}")
