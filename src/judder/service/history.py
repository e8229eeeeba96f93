"""Answers, alarms and each stream's state, in one SQLite file."""

import io
import json
import sqlite3
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import polars as pl

from judder.errors import DataError, JudderError, UsageError
from judder.files import writable
from judder.monitor import Event
from judder.recording import Recording
from judder.settings.serving import Plant

VERSION = 1
SLOT_S = 600  # of the long-term trend

_OLDEST_SQLITE = (3, 25)  # which brought window functions
_APPLICATION = int.from_bytes(b"Judr")
_SCHEMA = f"""
BEGIN;
CREATE TABLE streams (name TEXT PRIMARY KEY, saved TEXT NOT NULL);
CREATE TABLE pasts (name TEXT PRIMARY KEY REFERENCES streams ON DELETE CASCADE, saved TEXT);
CREATE TABLE results (
    id INTEGER PRIMARY KEY AUTOINCREMENT, stream TEXT NOT NULL, time REAL NOT NULL,
    score REAL, level REAL, wear_um REAL, answer TEXT NOT NULL
);
CREATE INDEX results_of_stream ON results (stream);
CREATE TABLE trend (
    slot INTEGER, stream TEXT, answers INTEGER, scored INTEGER, score REAL, level REAL,
    wear_um REAL, PRIMARY KEY (slot, stream)
) WITHOUT ROWID;
CREATE TABLE alarms (
    id INTEGER PRIMARY KEY AUTOINCREMENT, stream TEXT NOT NULL, label TEXT NOT NULL,
    raised REAL NOT NULL, cleared REAL, cause TEXT, acknowledged REAL, columns TEXT NOT NULL
);
CREATE INDEX alarms_of_stream ON alarms (stream);
CREATE TABLE signals (alarm INTEGER PRIMARY KEY REFERENCES alarms ON DELETE CASCADE, parquet BLOB);
CREATE TABLE files (path TEXT, stamp TEXT, digest TEXT, seen REAL, PRIMARY KEY (path, stamp));
CREATE INDEX files_by_content ON files (digest);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {VERSION};
COMMIT;
"""
_ALARMS = "SELECT *, id IN (SELECT alarm FROM signals) AS has_recording FROM alarms"
_CHUNK = 5000

Row = dict[str, Any]
FileMark = tuple[str, str, str]  # its path, its size and time, and its SHA-256


class History:
    """One thread at a time may write. Any may read, each on a connection of its own."""

    def __init__(
        self, path: Path, *, keep_days: float = Plant.keep_days, keep_mb: float = Plant.keep_mb
    ) -> None:
        if not (keep_days > 0 and keep_mb >= 1):
            raise UsageError("History must be kept for more than 0 days, and in 1 MB or more.")
        if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
            raise JudderError(
                f"The history needs SQLite {'.'.join(map(str, _OLDEST_SQLITE))} or later, and this "
                f"Python has {sqlite3.sqlite_version}. Use a newer build of Python."
            )
        self.path, self._keep_s, self._keep_bytes = writable(path), keep_days * 86400, keep_mb * 1e6
        self._db = sqlite3.connect(path, check_same_thread=False)
        # The system frees this lock however its process ends, which a plain lock file would not be.
        self._lock = sqlite3.connect(f"{path}-lock", timeout=0, check_same_thread=False)
        try:
            self._open()
        except BaseException:
            self.close()
            raise

    def _open(self) -> None:
        other = "Pass another file with --history."
        try:
            self._lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        except sqlite3.OperationalError:
            raise UsageError(f"Another server is using {self.path}. {other}") from None
        try:
            if not self._one("SELECT count(*) FROM sqlite_master"):
                self._db.executescript(_SCHEMA)
        except sqlite3.DatabaseError as error:
            raise DataError(f"{self.path} cannot hold the history: {error}. {other}") from None
        if self._one("PRAGMA application_id") != _APPLICATION:
            raise DataError(f"{self.path} is some other program's database. {other}")
        if (version := self._one("PRAGMA user_version")) != VERSION:
            raise DataError(
                f"{self.path} has schema {version}, and this Judder knows {VERSION}. Upgrade it."
            )
        self._db.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; "
            "PRAGMA journal_size_limit = 16000000"
        )

    def close(self) -> None:
        self._db.close()
        self._lock.close()

    def write(
        self,
        events: Sequence[tuple[str, Event]],
        saved: Mapping[str, Row],
        files: Sequence[FileMark] = (),
    ) -> None:
        """Events by stream, with the states that they led to: all of it is on disk, or none."""
        answers = [(name, event) for name, event in events if event.kind == "answer"]
        rows = [
            (name, event.time, *map(event.details.get, ("score", "level", "wear_um")))
            for name, event in answers
        ]
        with self._db as db:
            db.executemany(
                "INSERT INTO results VALUES (NULL, ?, ?, ?, ?, ?, ?)",
                (
                    (*row, json.dumps({"state": event.state, **event.details}))
                    for row, (_, event) in zip(rows, answers, strict=True)
                ),
            )
            db.executemany(
                f"""INSERT INTO trend
                VALUES (CAST(?2 / {SLOT_S} AS INT), ?1, 1, ?3 NOTNULL, ifnull(?3, 0), ?4, ?5)
                ON CONFLICT (slot, stream) DO UPDATE
                SET answers = answers + 1, scored = scored + excluded.scored,
                score = score + excluded.score, level = level + ?4,
                wear_um = ifnull(?5, wear_um)""",
                rows,
            )
            for name, event in events:
                if event.kind == "clear":
                    self._clear(name, event.time, event.details["cause"])
                elif event.recording:
                    number = db.execute(
                        "INSERT INTO alarms (stream, label, raised, columns) VALUES (?, ?, ?, ?)",
                        (name, event.label, event.time, json.dumps(event.details["columns"])),
                    ).lastrowid
                    db.execute(
                        "INSERT INTO signals VALUES (?, ?)", (number, _parquet(event.recording))
                    )
            db.executemany(
                "INSERT INTO streams VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET saved = ?2",
                ((name, json.dumps(each | {"pasts": {}})) for name, each in saved.items()),
            )
            # A hundred tools' pasts are a megabyte, and only an answer changes them.
            answered = saved.keys() & {name for name, _ in answers}
            db.executemany(
                "INSERT INTO pasts VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET saved = ?2",
                ((name, json.dumps(saved[name]["pasts"])) for name in answered),
            )
            db.executemany(
                "INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?)",
                ((*mark, time.time()) for mark in files),
            )

    def forget_files(self, present: Collection[str], now: float) -> None:
        """Forget expired files, unless their stamp is ``present``: those would be read again."""
        with self._db as db:
            db.execute(
                """DELETE FROM files
                WHERE seen < ? AND stamp NOT IN (SELECT value FROM json_each(?))""",
                (now - self._keep_s, json.dumps(list(present))),
            )

    def acknowledge(self, alarm: int) -> None:
        with self._db as db:
            update = "UPDATE alarms SET acknowledged = ifnull(acknowledged, ?) WHERE id = ?"
            db.execute(update, (time.time(), alarm))

    def forget(self, stream: str) -> None:
        """Drop a stream's state. Its answers and alarms stay until they expire."""
        with self._db as db:
            db.execute("DELETE FROM streams WHERE name = ?", (stream,))
            self._clear(stream, time.time(), "stream removed")

    def _clear(self, stream: str, when: float, cause: str) -> None:
        update = "UPDATE alarms SET cleared = ?, cause = ? WHERE stream = ? AND cleared IS NULL"
        self._db.execute(update, (when, cause, stream))

    def prune(self, now: float) -> None:
        """One short step towards the limits. An open alarm and its signal are never dropped."""
        expired = now - self._keep_s
        oldest = "SELECT id FROM results ORDER BY id LIMIT ?"
        with self._db as db:
            db.execute(
                f"DELETE FROM results WHERE id IN ({oldest}) AND time < ?", (_CHUNK, expired)
            )
            db.execute("DELETE FROM trend WHERE slot < ?", (expired // SLOT_S,))
            db.execute("DELETE FROM alarms WHERE cleared < ?", (expired,))
            if self._used_bytes() <= self._keep_bytes:
                return
            # Cleared alarms' signals may fill a quarter of the file. Answers make way for the rest.
            db.execute(
                """DELETE FROM signals WHERE alarm IN (SELECT alarm FROM (
                    SELECT alarm, sum(length(parquet)) OVER (ORDER BY alarm DESC) AS total
                    FROM signals JOIN alarms ON id = alarm WHERE cleared NOTNULL
                ) WHERE total > ?)""",
                (self._keep_bytes / 4,),
            )
            for _ in range(40):
                if self._used_bytes() <= self._keep_bytes:
                    break
                if not db.execute(f"DELETE FROM results WHERE id IN ({oldest})", (500,)).rowcount:
                    db.execute("DELETE FROM trend WHERE slot = (SELECT min(slot) FROM trend)")

    def _used_bytes(self) -> int:
        pages = self._one("PRAGMA page_count") - self._one("PRAGMA freelist_count")
        return pages * self._one("PRAGMA page_size")

    def _one(self, query: str) -> int:
        return int(self._db.execute(query).fetchone()[0])

    def _rows(self, query: str, *values: object) -> list[Row]:
        with closing(sqlite3.connect(self.path)) as db:
            db.row_factory = sqlite3.Row
            return [dict(row) for row in db.execute(query, values)]

    def streams(self) -> dict[str, Row]:
        rows = self._rows(
            """SELECT name, streams.saved, ifnull(pasts.saved, '{}') AS pasts
            FROM streams LEFT JOIN pasts USING (name)"""
        )
        return {e["name"]: json.loads(e["saved"]) | {"pasts": json.loads(e["pasts"])} for e in rows}

    def results(self, stream: str | None, *, after: int | None, limit: int) -> list[Row]:
        """Answers in order: those that follow the id ``after``, or else the latest."""
        rows = self._rows(
            f"""SELECT id, stream, time, answer FROM results
            WHERE {"?1 IS NULL" if stream is None else "stream = ?1"} AND id > ?2
            ORDER BY id {"DESC" if after is None else "ASC"} LIMIT ?3""",
            *(stream, after or 0, limit),
        )
        rows.sort(key=lambda row: row["id"])
        return [json.loads(answer) | row for row in rows for answer in [row.pop("answer")]]

    def all_results(self, stream: str | None) -> Iterator[list[Row]]:
        """Up to the moment of asking, a chunk at a time."""
        after, end = 0, self._rows("SELECT max(id) AS id FROM results")[0]["id"] or 0
        while after < end and (rows := self.results(stream, after=after, limit=_CHUNK)):
            yield rows
            after = rows[-1]["id"]

    def trend(self, stream: str, span_s: float, points: int = 150) -> list[Row]:
        """Means over the last ``span_s``. Past an hour they come from ten-minute sums."""
        since = time.time() - span_s
        if span_s > 6 * SLOT_S:
            # Looking up each slot spares reading every other stream's rows.
            query = f"""WITH RECURSIVE slots (slot) AS (
                    SELECT max(CAST(?2 / {SLOT_S} AS INT), (SELECT min(slot) FROM trend))
                    UNION ALL SELECT slot + 1 FROM slots WHERE slot < (SELECT max(slot) FROM trend)
                )
                SELECT (avg(slot) + 0.5) * {SLOT_S} AS time, avg(wear_um) AS wear_um,
                sum(score) / sum(scored) AS score, sum(level) / sum(answers) AS level
                FROM slots CROSS JOIN trend USING (slot) WHERE stream = ?1
                GROUP BY CAST(slot * {SLOT_S} / ?3 AS INT) ORDER BY 1"""
        else:
            query = """SELECT avg(time) AS time, avg(score) AS score, avg(level) AS level,
                avg(wear_um) AS wear_um FROM results WHERE stream = ?1 AND id > ifnull((
                    SELECT id FROM results WHERE stream = ?1 AND time < ?2 ORDER BY id DESC LIMIT 1
                ), 0) GROUP BY CAST(time / ?3 AS INT) ORDER BY 1"""
        return self._rows(query, stream, since, span_s / points)

    def alarms(
        self, stream: str | None = None, *, only_open: bool = False, limit: int = -1
    ) -> list[Row]:
        """Newest first."""
        whose = "?1 IS NULL" if stream is None else "stream = ?1"
        still = "AND cleared IS NULL" if only_open else ""
        return self._alarms(f"{whose} {still} ORDER BY id DESC LIMIT ?2", stream, limit)

    def alarm(self, number: int) -> Row | None:
        return next(iter(self._alarms("id = ?", number)), None)

    def _alarms(self, where: str, *values: object) -> list[Row]:
        return [
            row | {"columns": json.loads(row["columns"]), "has_recording": row["has_recording"] > 0}
            for row in self._rows(f"{_ALARMS} WHERE {where}", *values)
        ]

    def signal(self, alarm: int) -> bytes | None:
        rows = self._rows("SELECT parquet FROM signals WHERE alarm = ?", alarm)
        return rows[0]["parquet"] if rows else None

    def has_file(self, path: str, stamp: str, digest: str | None = None) -> bool:
        """Whether it was read before: as it is, or before it was touched or renamed."""
        query = """SELECT 1 FROM files
            WHERE (path = ?1 AND stamp = ?2) OR (digest = ?3 AND (path = ?1 OR stamp = ?2))"""
        return bool(self._rows(query, path, stamp, digest))


def _parquet(recording: Recording) -> bytes:
    """A format that holds any channel name, with its unit and the rate."""
    named = zip(recording.channels, recording.units, recording.samples, strict=True)
    table = pl.DataFrame({f"{name} [{unit}]" if unit else name: row for name, unit, row in named})
    file, rate = io.BytesIO(), {"sample_rate": repr(recording.sample_rate)}
    table.write_parquet(file, compression="uncompressed", statistics=False, metadata=rate)
    return file.getvalue()
