"""Nothing in a folder that may be a recording is passed over in silence."""

import json
import os
import shutil
from pathlib import Path

import pytest

import writers
from judder import Dataset
from support import RATE, tone

SAMPLES = tone("inner", 0, seconds=0.6).reshape(2, -1)


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "inner").mkdir()
    writers.text(tmp_path / "inner" / "a.csv", SAMPLES, RATE)
    return tmp_path


def names(folder):
    return [entry.recording.name for entry in Dataset(folder)]


def test_a_recording_is_taken_whatever_it_is_called(folder, caplog):
    taken = ["notes-2.csv", "README.1", "c.tmp.csv", "notes.txt"]
    for name in taken:
        shutil.copy(folder / "inner" / "a.csv", folder / name)
    writers.mat(folder / "notes.mat", SAMPLES, RATE)
    writers.compressed(folder / "b.csv.gz", SAMPLES, RATE)
    (folder / "inner" / "notes.txt").write_text("Bearing 6205 changed on 3 March, at 1480 rpm.")
    (folder / "inner").rename(folder / "__raw")
    assert set(names(folder)) == {*taken, "notes.mat", "b.csv.gz", "a.csv"}
    assert caplog.text == ""


def test_what_may_hold_recordings_is_named(folder, cli):
    passed = ["march.zip", "april.tar.gz", "a.pkl", "a.csv.bak", "setup.json", "notes.csv"]
    for name in passed:
        (folder / name).write_text('{"operator": "night shift"}')
    run = cli("inspect", folder)
    assert run.status == 0
    assert all(name in run.err for name in passed)
    (folder / "b.json").write_text(json.dumps(SAMPLES.tolist()))
    run = cli("inspect", folder)
    assert (run.status, "b.json is JSON" in run.err) == (1, True)


@pytest.mark.parametrize("command", ["inspect", "manifest"])
def test_a_subfolder_that_cannot_be_opened_fails(command, folder, cli, monkeypatch):
    def scandir(path, real=os.scandir):  # chmod would not stop root
        if Path(str(path)).name in ("outer", "lost+found"):
            raise PermissionError(13, "Permission denied", path)
        return real(path)

    (folder / "outer").mkdir()
    (folder / "lost+found").mkdir()
    monkeypatch.setattr(os, "scandir", scandir)
    run = cli(command, folder)
    assert (run.status, run.err.count("error:")) == (1, 1)
    assert "outer cannot be opened: Permission denied" in run.err


@pytest.mark.parametrize("name", ["labels.csv", "inner/manifest.csv", "list"])
def test_a_manifest_under_another_name_is_no_recording(name, folder, caplog):
    (folder / name).write_text("Trial 3\nFile Name;Label\ninner/a.csv;inner\n", "utf-16")
    assert names(folder) == ["a.csv"]
    assert f"manifest(s) {name}" in caplog.text


def test_recordings_that_the_folders_manifest_lacks_are_named(folder, caplog):
    (folder / "manifest.csv").write_text("file\n./inner/../inner/a.csv\n")
    shutil.copy(folder / "manifest.csv", folder / "subset.csv")
    assert (names(folder), caplog.text) == (["a.csv"], "")
    shutil.copy(folder / "inner" / "a.csv", folder / "new.csv")
    assert names(folder) == ["a.csv"]
    assert "does not list: new.csv." in caplog.text


@pytest.mark.parametrize(
    ("heading", "row"),
    [
        ("File,run1.dat\nat,x", "01-Mar-2026 10:00:00.{n:03},{x}"),
        ("File,run1.dat\nstate,x", "OK,{x}"),
        ("x,file", "{x},inner/a.csv"),
    ],
)
def test_a_recording_that_mentions_a_file_is_no_manifest(heading, row, folder):
    rows = (row.format(n=n, x=x) for n, x in enumerate(SAMPLES[0]))
    (folder / "b.csv").write_text("\n".join([heading, *rows]))
    (folder / "b.json").write_text('{"time": "2026-03-01T10:00:00", "rpm": 1797, "fs": 12000}')
    assert names(folder) == ["b.csv", "a.csv"]
