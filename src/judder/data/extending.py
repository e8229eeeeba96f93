"""`judder manifest --update`: new rows under a manifest's own columns, with the rest as it was."""

import csv
import io
from collections.abc import Mapping, Sequence

from judder.data.manifest import Manifest, encoding_for, escaped, relative_rows
from judder.errors import DataError
from judder.files import replacing
from judder.io.strings import encoding_of

_OWN_UNITS = {"sample_rate": "Hz", "rpm": "rpm", "wear_um": "um"}


def extend_manifest(manifest: Manifest, rows: Sequence[Mapping[str, object]]) -> None:
    """A column is added only for values that no column of the manifest stands for."""
    path, columns, table = manifest.path, list(manifest.columns), []
    for row in relative_rows(path, rows):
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
        encoding = encoding_for(out.getvalue())
    with replacing(path) as temporary:
        temporary.write_text(out.getvalue(), encoding, newline="")
