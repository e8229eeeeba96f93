import gzip
import io
import os
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from judder.service.folder import Watcher, _stream_of
from live import running, until
from support import RATE, tone

SETTLE_S = 0.1


def recording(label, seed=0):
    text = io.BytesIO()
    np.savetxt(text, np.column_stack([np.arange(3000) / RATE, tone(label, seed)]), header="t x")
    return text.getvalue()[2:]


def read_so_far(engine):
    found = engine.history.results(None, after=0, limit=99)
    return [(each["stream"], each["file"], each["label"], each["duration_s"]) for each in found]


def test_each_file_is_read_once_in_order_even_across_a_restart(model, tmp_path):
    folder = tmp_path / "drop"
    (folder / "pump").mkdir(parents=True)
    for age, (name, label) in enumerate([("pump/a.txt", "inner"), ("pump/b.txt", "healthy")]):
        (folder / name).write_bytes(recording(label))
        os.utime(folder / name, (1e9 - age, 1e9 - age))
    for name in ("broken.mat", "Thumbs.db", "c.txt.part"):
        (folder / name).write_text("junk")
    expected = [("pump", "pump/b.txt", "healthy", 1.5), ("pump", "pump/a.txt", "inner", 1.5)]
    with running(model, tmp_path) as engine, Watcher(engine, folder, SETTLE_S):
        (refusal,) = until(lambda: list(engine.refusals))
        assert ("broken.mat" in refusal["error"], read_so_far(engine)) == (True, expected)

    (folder / "pump/a.txt").touch()
    (folder / "pump/b.txt").rename(folder / "pump/done.txt")
    with running(model, tmp_path) as engine, Watcher(engine, folder, SETTLE_S):
        for count, label in enumerate(["inner", "healthy"], 3):  # a logger that reuses one name
            (folder / "latest.txt").write_bytes(recording(label, 1))
            expected.append(("drop", "latest.txt", label, 1.5))
            until(lambda count=count: len(read_so_far(engine)) >= count)
        assert read_so_far(engine) == expected


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells that a file is open")
def test_a_file_is_not_read_while_its_writer_pauses(model, tmp_path):
    (folder := tmp_path / "drop").mkdir()
    content = recording("inner")
    with running(model, tmp_path) as engine, Watcher(engine, folder, SETTLE_S):
        with (folder / "slow.txt").open("wb", buffering=0) as file:
            file.write(content[:70_000])
            time.sleep(8 * SETTLE_S)
            file.write(content[70_000:])
        assert until(lambda: read_so_far(engine)) == [("drop", "slow.txt", "inner", 1.5)]
        assert not engine.refusals


def test_a_manifest_gives_the_rows_and_says_when_a_file_is_ready(model, tmp_path):
    (folder := tmp_path / "drop").mkdir()
    for name in ("listed.npy", "unlisted.npy"):
        np.save(folder / name, tone("inner", 0))
    (folder / "manifest.csv").write_text("file,stream,asset,sample_rate\nlisted.npy,mill,T7,2000")
    with running(model, tmp_path) as engine, Watcher(engine, folder, SETTLE_S):
        assert until(lambda: engine.statuses.get("mill"))["latest"]["asset"] == "T7"
        (refusal,) = until(lambda: list(engine.refusals))
        assert "unlisted.npy is not in the manifest" in refusal["error"]
        assert len(read_so_far(engine)) == 1
        with (folder / "manifest.csv").open("a") as manifest:
            manifest.write("\nunlisted.npy,mill,T7,2000")
        until(lambda: len(read_so_far(engine)) == 2)


def test_what_may_be_a_recording_is_read_or_reported_once(model, tmp_path, caplog, monkeypatch):
    def scandir(path, real=os.scandir):  # chmod would not stop root
        if Path(str(path)).name == "locked":
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    (folder := tmp_path / "drop").joinpath("locked").mkdir(parents=True)
    (folder / "notes-2.csv").write_bytes(recording("inner"))
    (folder / "b.csv.gz").write_bytes(gzip.compress(recording("healthy")))
    (folder / "march.zip").write_bytes(b"PK")
    (folder / "labels.csv").write_text("file,label\nnotes-2.csv,inner\n")
    (folder / "empty.csv").touch()
    (folder / "gone.csv").symlink_to(tmp_path / "unmounted")
    monkeypatch.setattr(os, "scandir", scandir)
    with running(model, tmp_path) as engine, Watcher(engine, folder, SETTLE_S):
        until(lambda: len(read_so_far(engine)) == 2 and len(engine.refusals) == 5)
        time.sleep(3 * SETTLE_S)
    for said in "march.zip is not read", "labels.csv is a manifest", "locked cannot be opened":
        assert caplog.text.count(said) == 1


@pytest.mark.parametrize(
    ("folders", "stream"),
    [
        ("pump/2026-03-01", "pump"),
        ("2026-03/20260301_14/line1/pump", "line1/pump"),
        ("pump/2026/03/01", "pump"),
        ("2026_03_01", ""),
        ("line1/2031", "line1/2031"),
        ("2031-A/200417", "2031-A/200417"),
    ],
)
def test_a_folder_for_each_day_is_not_a_stream_for_each_day(folders, stream):
    assert _stream_of(Path(folders, "a.csv")) == stream


def test_a_file_that_is_locked_at_first_is_read_later(model, tmp_path, monkeypatch, caplog):
    (folder := tmp_path / "drop").mkdir()
    (folder / "a.txt").write_bytes(recording("inner"))
    errors = [PermissionError("another program is using it")] * 3

    def locked(_):
        if errors:
            raise errors.pop()

    monkeypatch.setattr("judder.service.folder._being_written", locked)
    with running(model, tmp_path) as engine, Watcher(engine, folder, SETTLE_S):
        assert until(lambda: read_so_far(engine), 10) == [("drop", "a.txt", "inner", 1.5)]
    assert caplog.text.count("another program") == 1


def test_files_that_are_gone_are_forgotten_but_no_others(model, tmp_path):
    (folder := tmp_path / "drop").mkdir()
    for seed, name in enumerate(["gone.txt", "kept.txt"]):
        (folder / name).write_bytes(recording("inner", seed))

    def known():
        return sorted(Path(e["path"]).name for e in engine.history._rows("SELECT path FROM files"))

    with running(model, tmp_path) as engine, Watcher(engine, folder, SETTLE_S):
        until(lambda: len(known()) == 2)
        os.utime(folder / "kept.txt", (1e9, 1e9))
        until(lambda: len(known()) == 3)
        (folder / "gone.txt").unlink()
    with running(model, tmp_path) as engine:
        with engine.writing, engine.history._db as db:
            db.execute("UPDATE files SET seen = 0")
        with Watcher(engine, folder, SETTLE_S):
            until(lambda: known() == ["kept.txt"], 10)
        assert len(read_so_far(engine)) == 2
