"""History as files: CSV for a spreadsheet, and alarms' signals as a data set."""

import csv
import io
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from zipfile import ZipFile

from judder.data.manifest import escaped
from judder.data.writing import write_manifest
from judder.service.history import History, Row

_TIMES = ("time", "raised", "cleared", "acknowledged")
_RESULT = ("id", "stream", "time", "asset", "start_s", "duration_s", "state", "label", "confidence")
_RESULT_EXTRAS = ("score", "level", "wear_um", "file", "summary", "notes", "status")
_ALARM = ("id", "stream", "label", "raised", "acknowledged", "cleared", "cause")


def results_csv(history: History, stream: str | None) -> Iterator[str]:
    return _csv((*_RESULT, *_RESULT_EXTRAS), history.all_results(stream))


def alarms_csv(history: History, stream: str | None) -> Iterator[str]:
    return _csv(_ALARM, [history.alarms(stream)])


def alarms_zip(history: History, stream: str | None) -> Iterator[bytes]:
    """With a manifest whose labels are left to whoever opens the machine: a model's own guess is
    nothing to train on.
    """
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as packed:
        rows, manifest = [], Path(folder, "manifest.csv")
        with ZipFile(packed, "w") as archive:
            for alarm in history.alarms(stream):
                if signal := history.signal(alarm["id"]):
                    archive.writestr(name := signal_name(alarm["id"]), signal)
                    row = {"file": Path(folder, name), "label": "", "asset": alarm["stream"]}
                    row |= {key: value for key, value in alarm["columns"].items() if value}
                    rows.append(row | {"alarm": alarm["label"], "raised": _iso(alarm["raised"])})
            write_manifest(manifest, rows)
            archive.write(manifest, manifest.name)
        packed.seek(0)
        yield from iter(lambda: packed.read(1 << 20), b"")


def signal_name(alarm: int) -> str:
    return f"alarm-{alarm}.parquet"


def _csv(columns: Sequence[str], chunks: Iterable[list[Row]]) -> Iterator[str]:
    yield "\ufeff" + ",".join(columns) + "\r\n"  # with its mark, Excel reads it as UTF-8
    for rows in chunks:
        text = io.StringIO()
        csv.writer(text).writerows([_cell(key, row.get(key)) for key in columns] for row in rows)
        yield text.getvalue()


def _cell(column: str, value: object) -> str:
    if column in _TIMES and isinstance(value, float):
        return _iso(value)
    return escaped(" ".join(value) if isinstance(value, list) else value)


def _iso(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds")
