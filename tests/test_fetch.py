"""The public sets, on files written here in their layouts and served from loopback."""

import hashlib
import io
import os
import struct
import threading
import zlib
from collections import Counter
from ctypes.util import find_library
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pooch
import pytest
import scipy.io

from judder import Dataset
from judder.data.public import cwru, paderborn

SIGNAL = np.random.default_rng(0).normal(size=640)


@pytest.fixture
def server(monkeypatch):
    """Serves ``replies[name]``, a list of bodies or statuses whose last one repeats."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path[1:]
            replies = httpd.replies.get(name, [404])
            reply = replies[min(httpd.asked[name], len(replies) - 1)]
            httpd.asked[name] += 1
            status, body = (reply, b"") if isinstance(reply, int) else (200, reply)
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    httpd = HTTPServer(("127.0.0.1", 0), Handler)
    httpd.replies, httpd.asked = {}, Counter()
    httpd.url = f"http://127.0.0.1:{httpd.server_port}"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(pooch.core.time, "sleep", lambda _: None)
    threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
    yield httpd
    httpd.shutdown()
    httpd.server_close()


def mat(variables):
    data = io.BytesIO()
    scipy.io.savemat(data, variables)
    return data.getvalue()


def expect(monkeypatch, module, column, bodies):
    """Make a catalogue expect these bodies in place of the official ones."""
    rows = module._catalogue()
    for row in rows:
        if row[column] in bodies:
            row["sha256"] = hashlib.sha256(bodies[row[column]]).hexdigest()
    monkeypatch.setattr(module, "_catalogue", lambda: [dict(row) for row in rows])


def test_the_catalogues_are_whole():
    assert len({row["file"] for row in cwru._catalogue()}) == 161
    assert {row["sample_rate"] for row in cwru._catalogue() if row["label"] == "healthy"} == {
        48_000
    }
    bearings = {row["asset"]: row["label"] for row in paderborn._catalogue()}
    assert Counter(bearings.values()) == {"healthy": 6, "outer": 12, "inner": 11, "both": 3}


def test_cwru_retries_checks_caches_and_lists(cli, server, tmp_path, monkeypatch):
    bodies = {
        "99.mat": mat({"X098_DE_time": SIGNAL, "X099_DE_time": SIGNAL, "X099_FE_time": SIGNAL}),
        "278.mat": mat({"X278_DE_time": SIGNAL, "X278_FE_time": SIGNAL}),
        "3001.mat": mat({"X056_DE_time": SIGNAL}),
    }
    expect(monkeypatch, cwru, "file", bodies)
    monkeypatch.setenv("JUDDER_CACHE", str(tmp_path))
    server.replies = {name: [503, body[:-9], body] for name, body in bodies.items()}
    command = ("fetch", "cwru", "--where", "number=99,278,3001", "--url", server.url)
    run = cli(*command)
    assert (run.status, "Case Western" in run.err, "Licence" in run.err) == (0, True, True)
    found = [
        (
            list(e.metadata.channel),
            e.metadata.sample_rate,
            e.asset,
            e.metadata.rpm,
            e.metadata["bearing"].text,
        )
        for e in Dataset(tmp_path / "cwru")
    ]
    assert found == [
        (["X099_DE_time"], 48_000, "healthy", 1750, "6205"),
        (["X278_FE_time"], 12_000, "FE-inner-7", 1797, "6203"),
        (["X056_DE_time"], 12_000, "DE-inner-28", 1797, "6205"),
    ]
    (tmp_path / "cwru" / "278.mat").write_bytes(b"rotted")
    (tmp_path / "cwru" / "manifest.csv").write_text("my edits")
    assert cli(*command).status == 0
    assert server.asked == {"99.mat": 3, "278.mat": 4, "3001.mat": 3}
    assert (tmp_path / "cwru" / "manifest.1.bak").read_text() == "my edits"


def test_a_bad_download_is_never_kept(cli, server, tmp_path):
    server.replies = {
        "105.mat": [b"wrong"],
        "110.mat": [b"<html>"],
        "111.mat": [mat({"X111_DE_time": SIGNAL})],
    }
    run = cli(
        "fetch", "cwru", "--where", "number=105,110,111", "--url", server.url, "--out", tmp_path
    )
    assert (run.status, "checksum is wrong" in run.err) == (1, True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["111.mat", "manifest.csv"]


def test_a_dead_server_is_not_asked_for_all_161_files(cli, server, tmp_path):
    run = cli("fetch", "cwru", "--url", server.url, "--out", tmp_path)
    assert (run.status, len(server.asked), run.err.count("error:")) == (1, 2, 1)


def paderborn_file(stem):
    def traces(*rows):
        return np.array([list(rows)], [("Name", "O"), ("Data", "O"), ("Raster", "O")])

    axes = traces(
        ("", np.arange(40) / 4000, "Mech_4kHz"), ("", np.arange(640) / 64e3, "HostService")
    )
    signals = traces(
        ("force", SIGNAL[:40], "Mech_4kHz"),
        ("phase_current_1", -SIGNAL, "HostService"),
        ("vibration_1", SIGNAL, "HostService"),
    )
    return mat(
        {stem: {"Info": {"Revision": 1}, "X": axes, "Y": signals, "Description": {"Text": "x"}}}
    )


def rar(members):
    """An uncompressed RAR 4 archive, which no free library writes."""

    def block(kind, flags, body):
        header = struct.pack("<BHH", kind, flags, 7 + len(body)) + body
        return struct.pack("<H", zlib.crc32(header) & 0xFFFF) + header

    archive = b"Rar!\x1a\x07\x00" + block(0x73, 0, bytes(6))
    for name, data in members.items():
        fields = (len(data), len(data), 2, zlib.crc32(data), 0x21 << 16, 20, 0x30, len(name), 0x20)
        archive += block(0x74, 0x8000, struct.pack("<IIBIIBBHI", *fields) + name.encode()) + data
    return archive + block(0x7B, 0x4000, b"")


def test_paderborn_is_unpacked_and_listed_without_its_corrupt_file(
    cli, server, tmp_path, monkeypatch
):
    if not (find_library("archive") or os.environ.get("CI")):
        pytest.skip("needs the system library libarchive")
    stems = ["N09_M07_F10_KA08_1", "N15_M01_F10_KA08_10"]
    members = {f"KA08\\{stem}.mat": paderborn_file(stem) for stem in stems}
    members |= {
        "KA08\\N15_M01_F10_KA08_2.mat": paderborn_file("x")[:500],
        "..\\..\\escape.txt": b"x",
    }
    server.replies = {"KA08.rar": [rar(members)]}
    expect(monkeypatch, paderborn, "asset", {"KA08": rar(members)})
    out = tmp_path / "deep" / "out"
    run = cli("fetch", "paderborn", "--where", "asset=KA08", "--url", server.url, "--out", out)
    assert (run.status, "KA08_2.mat" in run.err, "CC BY-NC" in run.err) == (0, True, True)
    assert not list(tmp_path.rglob("escape*"))
    found = [(e.label, e.asset, e.metadata.rpm, e.metadata["bearing"].text) for e in Dataset(out)]
    assert found == [("outer", "KA08", 900, "6203"), ("outer", "KA08", 1500, "6203")]
    recording = Dataset(out).entries[0].open().read()
    assert (recording.sample_rate, recording.notes) == (64_000, [])
    assert recording.samples[0] == pytest.approx(SIGNAL)
    (facts,) = cli("inspect", out / "KA08" / f"{stems[0]}.mat", "--json").json
    rates = {channel["name"]: channel["sample_rate"] for channel in facts["channels"]}
    assert rates == {"force": 4000, "phase_current_1": 64_000, "vibration_1": 64_000}

    (tmp_path / "archives").mkdir()
    (tmp_path / "archives" / "KA08.rar").write_bytes(rar(members))
    for copy in (out / "KA08", tmp_path / "archives"):
        before = sorted(copy.iterdir())
        run = cli("fetch", "paderborn", "--from", copy, "--out", tmp_path / "again", "--json")
        assert (run.json["recordings"], sorted(copy.iterdir())) == (2, before)
    assert server.asked == {"KA08.rar": 1}


@pytest.mark.parametrize("flat", [False, True])
def test_phm2010_is_listed_from_a_copy_with_the_papers_stages(flat, cli, tmp_path):
    for cutter, cuts in [(1, [47, 48, 146, 147]), (2, [1]), (6, [188, 189])]:
        top = tmp_path / "copy" / ("" if flat else f"c{cutter}")
        folder = top / ("" if flat else f"c{cutter}")
        folder.mkdir(parents=True, exist_ok=True)
        wear = "".join(f"{cut},90,100,{cut + 123}\n" for cut in range(1, 316))
        (top / f"c{cutter}_wear.csv").write_text(f"cut,flute_1,flute_2,flute_3\n{wear}")
        for cut in cuts:
            np.savetxt(
                folder / f"c_{cutter}_{cut:03}.csv", SIGNAL[:630].reshape(-1, 7), "%.3f", ","
            )
    assert "Kaggle" in cli("fetch", "phm2010", "--out", tmp_path / "out").err
    assert (
        cli("fetch", "phm2010", "--from", tmp_path / "copy", "--out", tmp_path / "out").status == 0
    )
    dataset = Dataset(tmp_path / "out")
    stages = ["initial", "normal", "normal", "severe", "normal", "severe"]
    assert [(e.asset, e.label) for e in dataset] == list(
        zip(["c1"] * 4 + ["c6"] * 2, stages, strict=True)
    )
    first = dataset.entries[0]
    assert [first.metadata[column].number for column in ("order", "wear_um", "flute_3")] == [
        47,
        120,
        170,
    ]
    assert (first.open().sample_rate, first.open().read().samples.shape) == (50_000, (7, 90))
