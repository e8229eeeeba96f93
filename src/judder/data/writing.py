"""Writing a manifest: a new one, or more rows under the columns of the user's own."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from judder.data.manifest import Manifest, escaped
from judder.errors import DataError, UsageError
from judder.files import replacing
from judder.io import FORMATS
from judder.io.strings import encoding_of

_OWN_UNITS = {"sample_rate": "Hz", "rpm": "rpm", "wear_um": "um"}


@contextmanager
def keeping_a_copy(path: Path, notes: list[str]) -> Iterator[None]:
    """If the block changes the manifest that was there, keep that beside it, with a note."""
    before = path.read_bytes() if path.exists() else None
    yield
    if before and before != path.read_bytes():
        backup = next(
            each for n in count(1) if not (each := path.with_suffix(f".{n}.bak")).exists()
        )
        with replacing(backup, like=path) as temporary:
            temporary.write_bytes(before)
        notes.append(f"The manifest that was there is kept as {backup}.")


def write_manifest(path: Path, rows: Iterable[Mapping[str, object]]) -> None:
    """Write rows that each have a ``file``."""
    if path.suffix.lower() in FORMATS:
        raise UsageError(f"A manifest is written as CSV, so {path.name} will not do as its name.")
    table = _relative_rows(path, rows)
    columns = list(dict.fromkeys(column for row in table for column in row))
    encoding = _encoding_for(str(table))
    with replacing(path) as temporary, temporary.open("w", encoding=encoding, newline="") as out:
        writer = csv.writer(out)
        writer.writerow(map(escaped, columns))
        writer.writerows([escaped(row.get(column)) for column in columns] for row in table)


def extend_manifest(manifest: Manifest, rows: Sequence[Mapping[str, object]]) -> None:
    """A column is added only for values that no column of the manifest stands for."""
    path, columns, table = manifest.path, list(manifest.columns), []
    for row in _relative_rows(path, rows):
        cells: dict[str, str] = {}
        for column, text in zip(row, map(escaped, row.values()), strict=True):
            # Under "Rate (kHz)", a number in Hz needs its unit.
            stated, own = manifest.units.get(column, "").lower(), _OWN_UNITS.get(column, "")
            unit = f" {own}" if own and stated not in ("", own.lower()) else ""
            cells |= {manifest.stand_ins.get(column, column): text + unit} if text else {}
        columns += [column for column in cells if column not in columns]
        table.append(cells)

    encoding = encoding_of(path, most=-1)
    with path.open(encoding=encoding, newline="") as file:
        lines = file.readlines()
    header = lines[manifest.header_line - 1].rstrip("\r\n")
    line_end = lines[manifest.header_line - 1].removeprefix(header)
    added = map(escaped, columns[len(manifest.columns) :])
    lines[manifest.header_line - 1] = manifest.separator.join([header, *added]) + line_end
    out = io.StringIO(newline="")
    out.write("".join(lines).rstrip("\r\n") + line_end)
    writer = csv.writer(out, delimiter=manifest.separator, lineterminator=line_end)
    writer.writerows([cells.get(column, "") for column in columns] for cells in table)
    out.seek(0)
    *_, last = csv.reader(out, delimiter=manifest.separator, skipinitialspace=True)
    if last[columns.index("file") :][:1] != [table[-1]["file"]]:
        raise DataError(f"{path}: a quote in its last rows is never closed. Close or delete it.")
    if not encoding.startswith("utf_16"):  # the others may lack a new name's letters
        encoding = _encoding_for(out.getvalue())
    with replacing(path) as temporary:
        temporary.write_text(out.getvalue(), encoding, newline="")


def _relative_rows(path: Path, rows: Iterable[Mapping[str, object]]) -> list[dict[str, object]]:
    """Files below the manifest's folder become relative to it."""
    folder = path.absolute().parent
    table = [dict(row) for row in rows]
    for row in table:
        file = Path(str(row["file"])).absolute()
        name = (file.relative_to(folder) if file.is_relative_to(folder) else file).as_posix()
        row["file"] = f"./{name}" if re.match(r"[\s#'=+\-@]", name) else name
    return table


def _encoding_for(text: str) -> str:
    """With its mark, Excel opens a file as UTF-8. Pure ASCII needs none."""
    return "utf-8" if text.isascii() else "utf-8-sig"
