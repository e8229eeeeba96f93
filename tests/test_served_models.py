"""Every kind of model but the classifier of windows, through the service."""

import io
import itertools
import re
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest

import judder
from judder.data.writing import write_manifest
from judder.model.builtin import bearing_model
from judder.physics import BearingRig, Cutter
from judder.service.simulation import FAILING, Simulation
from live import RAW, Server, client_of, running, until
from support import RATE, tone


def test_the_diagnoser_with_no_training_library(cli, tmp_path):
    samples = BearingRig("inner", seed=1).record(rpm=1750, duration_s=8).samples[0]

    def send(block, **fields):
        url, fields = "/v1/streams/fan/blocks", {"sample_rate": 12_000, "unit": "g"} | fields
        return server.client.post(url, params=fields, content=block.tobytes(), headers=RAW).json()

    with Server(tmp_path, "serve", "bearing", "--bearing", 6205) as server:
        assert "rpm" in send(samples[:99])["error"]
        assert "nothing" in send(samples[:99], rpm=1750, bearing="nothing")["error"]
        assert send(samples[:24_000], rpm=0)["state"] == "stopped"
        replies = [send(block, rpm=1750 + n % 3) for n, block in enumerate(samples.reshape(16, -1))]
        assert replies[-1]["alarm"]["label"] == "inner"
        kept = ZipFile(io.BytesIO(server.client.get("/v1/alarms.zip").content))
        files = {"file": ("a.parquet", kept.read("alarm-1.parquet"))}
        upload = server.client.post("/v1/predict", files=files, data={"rpm": 1750}).json()
    kept.extractall(tmp_path / "kept")
    (found,) = cli("diagnose", tmp_path / "kept", "--json").json
    assert (found["label"], upload["label"]) == ("inner", "inner")
    assert found["velocity_mm_s"] == pytest.approx(upload["velocity_mm_s"])


def test_one_simulated_machine_fails(tmp_path):
    with running(bearing_model(), tmp_path) as engine, Simulation(engine, speed=1000):
        until(engine.history.alarms)
    (alarm,) = engine.history.alarms()
    assert (alarm["stream"], alarm["label"]) == (FAILING, "outer")
    assert engine.history.results(FAILING, after=0, limit=1)[0]["label"] == "healthy"
    assert {"alarm", "healthy", "stopped"} <= {each["state"] for each in engine.statuses.values()}


def test_the_demo_serves_with_no_training_library_and_leaves_nothing(tmp_path):
    with Server(tmp_path, "demo", "--serve") as server:
        until(lambda: len(server.client.get("/v1/streams").json()) == 5)
        assert "simulated" in server.client.get("/v1/server").json()["banner"]
    assert [each.name for each in tmp_path.iterdir()] == ["server.log"]


def test_the_manuals_example_runs(capsys):
    text = (Path(__file__).parents[1] / "docs" / "monitoring.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], {})
    assert capsys.readouterr().out.startswith("outer Recording(")


def test_a_wear_model_remembers_each_tool_across_a_restart(cli, tmp_path):
    rows = []
    for tool, cut in itertools.product(range(5), range(8)):
        cutter, file = Cutter(seed=tool), tmp_path / f"{tool}-{cut}.npz"
        wear_um = cutter.wear_um(cut / 7)
        recording = cutter.cut(wear_um, duration_s=0.13 * (1 + cut % 3), seed=cut)
        np.savez(file, x=recording.samples[:2].T, fs=recording.sample_rate)
        cells = {"asset": f"T{tool}", "order": cut, "wear_um": wear_um, "minutes": 2 * cut}
        rows.append({"file": file, **cells})
    write_manifest(tmp_path / "manifest.csv", rows)
    data = judder.Dataset(tmp_path)
    options = {"target": "wear_um", "inputs": "minutes", "stages": [80, 110], "progress": False}
    model = judder.train(data, tmp_path / "m.judder", model="committee", **options)
    for where in ("order=0,1,2", "order=3,4,5,6,7"):
        with Server(tmp_path, "serve", "m.judder") as server:
            sent = [tmp_path, "--where", "asset=T0,T1", "--where", where, "--stream", "mill"]
            assert (
                cli("replay", *sent, "--to", server.url, "--speed", 0, "--block", 0.1).status == 0
            )
            results = server.client.get("/v1/streams/mill/results").json()
            alarms = server.client.get("/v1/alarms").json()
    for tool in ("T0", "T1"):
        expected = [each.wear_um for each in model.predict_all(data.where(asset=tool))]
        assert [each["wear_um"] for each in results if each["asset"] == tool] == expected
    assert [(each["label"], each["columns"]["asset"], each["cause"]) for each in alarms] == [
        ("severe", "T1", None),
        ("severe", "T0", "asset changed"),
    ]


def test_a_novelty_model_raises_an_alarm_on_a_change(tmp_path):
    rig = BearingRig("healthy", seed=0)
    known = [rig.record(duration_s=0.5, seed=seed) for seed in range(20)]
    model = judder.train(known, model="novelty", progress=False)
    samples = rig.record(duration_s=10, seed=99).samples[0]
    samples[60_000:] += samples.std() * np.sin(np.arange(60_000))
    with running(model, tmp_path) as engine, client_of(engine) as client:
        url = "/v1/streams/pump/blocks?sample_rate=12000&units=g"
        replies = [client.post(url, content=b.tobytes(), headers=RAW) for b in np.split(samples, 2)]
    assert [each.json()["state"] for each in replies] == ["healthy", "alarm"]
    assert replies[1].json()["alarm"]["label"] == "anomalous"


@pytest.mark.parametrize("share", [0.02, 0.15, 0.6])
def test_clipping_is_a_sensor_fault_just_where_the_file_is_unknown(model, share):
    rig = BearingRig("outer", seed=1).record(duration_s=8)
    cases = [(model, tone("inner", 0, seconds=5), RATE), (bearing_model(), rig.samples[0], 12_000)]
    for each, samples, rate in cases:
        clipped = np.clip(samples, *np.quantile(samples, [share / 2, 1 - share / 2]))
        settings = {"sample_rate": rate, "rpm": 1800, "bearing": "6205"}
        monitor = judder.Monitor(each, **settings)
        monitor.push(clipped)
        unknown = each.predict(clipped, **settings).label == "unknown"
        assert monitor.state == ("sensor_fault" if unknown else "alarm")


def test_a_replayed_scale_is_applied_once(cli, tmp_path):
    samples = BearingRig("healthy", seed=1).record(duration_s=4).samples[0]
    np.savez(tmp_path / "a.npz", x=samples / 50, fs=12_000)
    known = ["--rpm", 1800, "--bearing", 6205, "--unit", "g", "--scale", 50]
    with Server(tmp_path, "serve", "bearing", *known) as server:
        cli("replay", tmp_path / "a.npz", *known, "--to", server.url, "--speed", 0)
        latest = server.client.get("/v1/streams/a").json()["latest"]
    assert latest["level"] == pytest.approx(samples.std(), rel=0.05)
