import csv
import io
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from urllib.parse import quote
from zipfile import ZipFile

import httpx
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

import judder
from judder.monitor import Block, Event
from judder.service.history import History
from judder.service.wire import RefusedError
from live import RAW, Server, client_of, running, send, until
from support import RATE, tone

TOKEN = "a-token-for-the-tests"


@pytest.fixture
def engine(model, tmp_path):
    with running(model, tmp_path, max_streams=4) as engine:
        yield engine


@pytest.fixture
def client(engine):
    with client_of(engine) as client:
        yield client


def answers(reply):
    return [event for event in reply["events"] if event["kind"] == "answer"]


def test_json_and_raw_blocks_give_the_same_answers_as_an_upload(client, model, data):
    samples = judder.read(data / "5.npz").samples[0]
    fields = {"sample_rate": RATE, "units": "g", "last": True}
    as_json = client.post("/v1/streams/a/blocks", json={"samples": samples.tolist(), **fields})
    body = np.column_stack([0 * samples, samples]).tobytes()
    fields |= {"channels": "spare;x"}
    as_raw = client.post("/v1/streams/b/blocks", params=fields, content=body, headers=RAW)
    expected = model.predict(data / "5.npz")
    for reply in (as_json, as_raw):
        found = [list(each["probabilities"].values()) for each in answers(reply.json())]
        np.testing.assert_allclose(found, expected.windows, atol=1e-4)
    files = {"file": ("../../5.npz", (data / "5.npz").read_bytes())}
    upload = client.post("/v1/predict", files=files, data={"rpm": "1500", "channel": ""})
    assert upload.json() == expected.to_dict() | {"file": "../../5.npz"}
    (whole,) = answers(client.post("/v1/streams/c/recordings", files=files).json())
    assert (whole["probabilities"], whole["file"]) == (expected.probabilities, "../../5.npz")
    assert [each["name"] for each in client.get("/v1/streams").json()] == ["a", "b", "c"]


NAN = np.array([1, np.nan], "<f4").tobytes()
SOME = tone("healthy", 0, seconds=0.1).tobytes()


@pytest.mark.parametrize(
    ("query", "body", "status", "cause"),
    [
        ("", NAN, 422, "sample 2 of channel ch1 is NaN"),
        ("", '{"samples": [1, NaN]}', 422, "NaN"),
        ("", '{"samples": [1, 1e39]}', 422, "infinite"),
        ("", '{"samples": [1, 9.9e37]}', 422, "overload"),
        ("", '{"samples": [1, null]}', 422, "must be numbers"),
        ("", '{"samples": ["1"]}', 422, "must be numbers"),
        ("", '{"samples": [[1, 2], [3]]}', 422, "differ in length"),
        ("", '{"samples": [[1, 2], [3, 4]]}', 422, "2 channel(s), but the model has 1"),
        ("", '{"samples": []}', 422, "no samples"),
        ("", '{"data": [1, 2]}', 422, 'no "samples"'),
        ("", '{"samples": [1], "load": {}}', 422, "wrong load"),
        ("", "[1, 2]", 422, "JSON object"),
        ("", "[" * 9999, 422, "not JSON"),
        ("", SOME[:-1], 422, "not whole float32"),
        ("", b"", 422, "no samples"),
        ("sample_rate=4000", SOME, 422, "sample_rate 4000, but the stream has 2000"),
        ("sample_rate=500&session=new", SOME, 422, "500 Hz, too low"),
        ("sample_rate=1e9&session=new", SOME, 422, "the limit is 2,000,000"),
        ("sample_rate=nan", SOME, 422, "sample_rate is NaN"),
        ("sample_rate=-1", SOME, 422, "out of range"),
        ("channels=a;b&session=new", SOME, 422, "the model takes one (x)"),
        ("channel=DE&session=new", SOME, 422, "no channel 'DE'"),
        ("units=N&session=new", SOME, 422, "does not convert"),
        ("seq=-1", SOME, 422, "wrong seq"),
        ("rpm=inf", SOME, 422, "rpm"),
        ("every_s=inf", SOME, 422, "every_s must be a number"),
        ("asset=" + "x" * 1000, SOME, 422, "limit is 64 settings"),
        ("", bytes(4 << 20) + SOME, 413, "limit of 4 MiB"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_block_names_its_cause_and_disturbs_nothing(client, query, body, status, cause):
    send(client, "a", seq=0)
    before = client.get("/v1/streams").json()
    headers = RAW if isinstance(body, bytes) else {"content-type": "application/json"}
    reply = client.post(f"/v1/streams/a/blocks?{query}", content=body, headers=headers)
    assert (reply.status_code, cause in reply.json()["error"]) == (status, True), reply.text
    assert client.get("/v1/streams").json() == before
    assert len(answers(send(client, "a", seq=1).json())) == 8


def test_other_refusals(client):
    def refusal(reply):
        return reply.status_code, reply.json()["error"]

    first = client.post("/v1/streams/a/blocks", content=SOME, headers=RAW)
    assert refusal(first) == (422, "a has no sample rate. Give sample_rate, in Hz.")
    assert client.get("/v1/streams/a").status_code == 404
    assert client.get("/v1/server").json()["refusals"][0]["stream"] == "a"
    assert client.post("/v1/streams/a/blocks", content=SOME).status_code == 415
    unsized = iter([bytes(3 << 20)] * 2)
    assert client.post("/v1/streams/a/blocks", content=unsized, headers=RAW).status_code == 413
    for name in ("%2E%2E%2Fup", "a%00b", "x" * 201, "a/results"):
        assert "name" in refusal(send(client, name))[1]
    assert [send(client, n).status_code for n in "abcde"] == [200] * 4 + [409]
    assert (client.delete("/v1/streams/a").status_code, send(client, "e").status_code) == (204, 200)
    broken = client.post("/v1/predict", files={"file": ("pump.mat", b"junk" * 99)})
    assert refusal(broken)[1].startswith("pump.mat cannot be read")
    assert "multipart field 'file'" in refusal(client.post("/v1/predict"))[1]
    assert client.post("/v1/alarms/7/acknowledge").status_code == 404


@pytest.mark.parametrize(
    "headers",
    [
        {"origin": "http://site.example"},
        {"origin": "http://127.0.0.1:9"},
        {"origin": "null"},
        {"sec-fetch-site": "cross-site"},
        {"host": "site.example:8765", "origin": "http://site.example:8765"},
        {"host": "127.0.0.1.site.example"},
    ],
)
def test_another_sites_page_can_neither_read_nor_post(client, headers):
    client.headers.update(headers)
    assert send(client, "a").status_code == client.get("/v1/streams").status_code == 403


def test_a_token_guards_everything_about_the_machines(engine):
    with client_of(engine, token=TOKEN) as client:
        for given, status in [("", 401), (f"Bearer {TOKEN}x", 401), (f"Bearer {TOKEN}", 200)]:
            client.headers.update({"authorization": given, "host": "gateway.example"})
            assert send(client, "a").status_code == status
            for path in ("/metrics", "/v1/streams", "/v1/alarms.csv", "/v1/server"):
                assert client.get(path).status_code == status
            assert client.get("/healthz").json() == {"status": "ok"}


def test_alarms_exports_and_metrics_keep_a_name_as_text(client, tmp_path):
    name = '=1+1/<b>"pump" #3?\\'
    settings = {"channels": "../x [1]", "units": "g", "rpm": 1500, "bearing": 6205}
    reply = send(client, quote(name), "inner", seconds=4, **settings).json()
    assert (reply["state"], reply["alarm"]["label"], reply["alarm"]["id"]) == ("alarm", "inner", 1)
    assert client.post("/v1/alarms/1/acknowledge").json()["acknowledged"]
    assert client.get(f"/v1/streams/{quote(name)}").json()["alarm"]["acknowledged"]

    for file, count in [("results", len(answers(reply))), ("alarms", 1)]:
        text = client.get(f"/v1/{file}.csv").content.decode("utf-8-sig")
        rows = [(row["stream"], row["label"]) for row in csv.DictReader(io.StringIO(text))]
        assert rows == [(f"'{name}", "inner")] * count
    families = text_string_to_metric_families(client.get("/metrics").text)
    metrics = {(s.name, *s.labels.values()): s.value for each in families for s in each.samples}
    assert metrics["judder_stream_alarm", name] == metrics["judder_streams", "alarm"] == 1
    assert metrics["judder_answers_total",] == len(answers(reply))

    ZipFile(io.BytesIO(client.get("/v1/alarms.zip").content)).extractall(tmp_path / "kept")
    (entry,) = judder.Dataset(tmp_path / "kept")
    assert entry.recording.read_bytes() == client.get("/v1/alarms/1/recording").content
    assert (entry.asset, entry.label, entry.metadata["bearing"].text) == (name, "", "6205")
    kept = entry.open().read()
    assert (kept.sample_rate, kept.channels, kept.units) == (RATE, ("../x [1]",), ("g",))
    np.testing.assert_array_equal(kept.samples[0], tone("inner", 0, seconds=4)[: 16 * 256])

    spectrum = client.get(f"/v1/streams/{quote(name)}/spectrum").json()
    assert np.argmax(spectrum["db"]) * spectrum["step_hz"] == pytest.approx(300, abs=1)
    for span_s in (600, 86400):
        (point,) = client.get(f"/v1/streams/{quote(name)}/trend?span_s={span_s}").json()
        assert (point["score"] > 0.5, point["level"]) == (True, pytest.approx(0.71, abs=0.02))


def test_the_interface_is_described_offline(client):
    paths = client.get("/openapi.json").json()["paths"]
    bodies = paths["/v1/streams/{name}/blocks"]["post"]["requestBody"]["content"]
    assert set(bodies) == {"application/json", "application/octet-stream"}
    page = client.get("/docs").text
    assert all(path in page for path in paths)
    assert "//" not in page


def test_streams_share_a_batch_and_overload_is_refused(engine, client, monkeypatch):
    block = Block(tone("inner", 0, seconds=0.2), settings={"sample_rate": RATE})
    real, release, sizes = engine.model.assess_windows, threading.Event(), []

    def slow(windows, measurements):
        sizes.append(len(windows))
        release.wait()
        return real(windows, measurements)

    monkeypatch.setattr(engine.model, "assess_windows", slow)
    try:
        replies = [engine.push("a", block, 1600)]
        until(lambda: sizes)
        replies += [engine.push(name, block, 1600) for name in "bcd"]
        with pytest.raises(RefusedError, match="overloaded"):
            engine.push("a", block, 16 << 20)
        time.sleep(0.6)
        refused = send(client, "a")
    finally:
        release.set()
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
    assert [len(answers(each.result())) for each in replies] == [1] * 4
    assert sizes == [1, 3]
    assert send(client, "a").status_code == 200


def test_nothing_is_acknowledged_while_the_disk_is_full(engine, client):
    engine.history._db.execute("PRAGMA max_page_count = 1")  # it may grow no more
    reply = engine.push("a", Block(tone("inner", 0, seconds=4), settings={"fs": RATE}), 1)
    until(lambda: client.get("/healthz").status_code == 503)
    assert (reply.done(), client.get("/v1/streams").json()) == (False, [])
    engine.history._db.execute("PRAGMA max_page_count = 100000")
    assert len(answers(reply.result(30))) == len(client.get("/v1/streams/a/results").json()) == 31


def test_history_keeps_to_its_limits_but_never_drops_an_open_alarm(tmp_path):
    def alarm(when):
        recording = judder.Recording(np.arange(50_000), RATE)
        return Event("alarm", when, "alarm", {"label": "inner", "columns": {}}, recording)

    with closing(History(tmp_path / "h", keep_days=1, keep_mb=1)) as history:
        history.write([("open", alarm(1))], {})
        for step in range(1, 31):
            answer = Event("answer", step, "healthy", {"level": 1, "notes": ["x" * 200]})
            cleared = Event("clear", step, "healthy", {"cause": "recovered"})
            history.write([("a", each) for each in [alarm(step), cleared, *[answer] * 500]], {})
            history.prune(step)
        assert history._used_bytes() <= 1e6
        assert history.results("a", after=None, limit=1)[0]["id"] == 15_000
        assert [each["id"] for each in history.alarms() if each["has_recording"]] == [31, 1]
        history.prune(2 * 86400)
        assert [each["stream"] for each in history.alarms()] == ["open"]
        assert history.results(None, after=0, limit=1) == history.trend("a", 1e10) == []


def test_history_refuses_a_file_that_is_not_its_own_to_write(tmp_path):
    path = tmp_path / "h"
    with closing(History(path)), pytest.raises(judder.JudderError, match="Another server"):
        History(path)
    for pragma, cause in [("user_version", "schema 9.*knows 1"), ("application_id", "other prog")]:
        with closing(sqlite3.connect(path)) as db:
            db.execute(f"PRAGMA {pragma} = 9")
        with pytest.raises(judder.JudderError, match=cause):
            History(path)
    (tmp_path / "notes").write_text("mine" * 100)
    with pytest.raises(judder.JudderError, match="not a database"):
        History(tmp_path / "notes")
    assert (tmp_path / "notes").read_text() == "mine" * 100


def test_everything_acknowledged_survives_kill_9_under_load(model_file, tmp_path):
    acknowledged = {f"s{number}": [] for number in range(8)}

    def load(name):
        with suppress(httpx.TransportError):
            for seq in range(10_000):
                label = "inner" if int(name[1]) % 2 else "healthy"
                reply = send(server.client, name, label, seconds=0.3, seed=seq, seq=seq)
                if reply.status_code == 200:
                    acknowledged[name].append((seq, reply.json()))

    with ThreadPoolExecutor(8) as pool, Server(tmp_path, "serve", model_file) as server:
        loads = pool.map(load, acknowledged)
        until(lambda: min(map(len, acknowledged.values())) > 15)
        seen = server.client.post("/v1/alarms/1/acknowledge").json()
        server.kill()
        list(loads)
    with Server(tmp_path, "serve", model_file) as server:
        assert seen in server.client.get("/v1/alarms").json()
        for name, replies in acknowledged.items():
            told = [(a["start_s"], a["confidence"]) for _, reply in replies for a in answers(reply)]
            kept = server.client.get(f"/v1/streams/{name}/results?after=0&limit=10000").json()
            assert [(each["start_s"], each["confidence"]) for each in kept[: len(told)]] == told
            seq, last = replies[-1]
            assert not send(server.client, name, seq=seq).json()["accepted"]
            alarm = send(server.client, name, seq=seq + 2).json()["alarm"]
            assert (alarm and alarm["id"]) == (last["alarm"] and last["alarm"]["id"])
        assert len(server.client.get("/v1/alarms?open=true").json()) == 4


def test_replay_sends_each_asset_as_a_stream(cli, model_file, data, tmp_path, monkeypatch):
    (tmp_path / "plant.toml").write_text('["pump 3"]\nsample_rate = 2000\nrpm = 1480')
    arguments = ["serve", model_file, "--machines", "plant.toml", "--raise-after", 1]
    with Server(tmp_path, *arguments, env={"JUDDER_TOKEN": TOKEN}) as server:
        assert "needs its token" in cli("replay", data, "--to", server.url).err
        monkeypatch.setenv("JUDDER_TOKEN", TOKEN)
        run = cli("replay", data, "nowhere.wav", "--to", server.url, "--speed", 10, "--json")
        server.client.headers["authorization"] = f"Bearer {TOKEN}"
        declared = server.client.get("/v1/streams/pump 3").json()
    assert (declared["latest"], declared["settings"]["rpm"]) == (None, "1480")
    assert (run.status, "nowhere.wav does not exist" in run.err) == (1, True)
    assert {
        each["stream"]: (sum(each["answers"].values()), each["alarms"]) for each in run.json[:6]
    } == {
        f"{label}-0-{number}": (11, int(label == "inner"))
        for label in ("healthy", "inner")
        for number in range(3)
    }
    assert "Cannot reach" in cli("replay", data, "--to", server.url).err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--host 0.0.0.0", "needs a token"),
        ("--token short", "12 or more"),
        ("--alarm-on outer", "no label outer"),
        ("--watch nowhere", "not a folder"),
        ("--mqtt 127.0.0.1", "mqtt://HOST"),
        ("--mqtt mqtt://127.0.0.1 --mqtt-ca ca.pem", "not encrypted"),
        ("--mqtt mqtt://127.0.0.1 --mqtt-streams a#", "not an MQTT topic filter"),
        ("--cert nothing.pem", "must be a PEM file"),
        ("--keep-days 0", "more than 0 days"),
    ],
)
def test_wrong_options(cli, model_file, arguments, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("judder.service.server._listen", lambda _: pytest.fail("it started"))
    run = cli("serve", model_file, *arguments.split())
    assert (run.status, cause in run.err) == (2, True)


def test_a_setting_sent_empty_is_taken_back_at_once(client):
    assert len(answers(send(client, "a", every_s=3600, stopped_below=9).json())) == 1
    reply = send(client, "a", every_s="", stopped_below="", whole="").json()
    assert [each["label"] for each in answers(reply)] == ["healthy"] * 8


def test_a_long_trend_holds_its_own_streams_means(tmp_path):
    now = time.time()
    events = [
        (name, Event("answer", now - 3600 * hours, "healthy", {"level": hours, "score": score}))
        for hours in (30, 20, 5, 0)
        for name, score in [("a", 0), ("a", 1), ("a", None), ("b", 1)]
    ]
    with closing(History(tmp_path / "h")) as history:
        history.write(events, {})
        found = [(each["level"], each["score"]) for each in history.trend("a", 86400)]
    assert found == [(20, 0.5), (5, 0.5), (0, 0.5)]


def test_pasts_are_written_with_answers_and_not_with_every_block(tmp_path):
    with closing(History(tmp_path / "h")) as history:
        answer = Event("answer", 1, "healthy", {"level": 1})
        history.write([("a", answer)], {"a": {"seq": 1, "pasts": {"T1": {"cuts": 1}}}})
        history.write([], {"a": {"seq": 2, "pasts": object()}})
        assert history.streams() == {"a": {"seq": 2, "pasts": {"T1": {"cuts": 1}}}}
        history.forget("a")
        history.write([], {"a": {"pasts": {}}})
        assert history.streams() == {"a": {"pasts": {}}}


def test_an_sqlite_that_is_too_old_is_refused_at_the_start(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 22, 0))
    with pytest.raises(judder.JudderError, match=r"needs SQLite 3\.25"):
        History(tmp_path / "history.sqlite")
