"""The vocabulary: names, values, times, and which labels are healthy."""

import inspect
from datetime import date, datetime

import numpy as np
import pandas as pd
import pytest

import judder
from judder import Dataset, JudderError, Monitor, Recording
from judder.data.series import lives
from judder.labels import question, sounds_healthy
from judder.metadata import Metadata
from live import client_of, running, send
from support import RATE, tone, tones


@pytest.mark.parametrize(
    ("wrong", "meant"),
    [("rmp", "rpm"), ("beraing", "bearing"), ("every", "every_s"), ("chanel", "channel"),
     ("sampel_rate", "sample_rate"), ("sesion", "session"), ("Stop Below", "stopped_below")],
)  # fmt: skip
def test_a_block_with_a_misspelt_setting_is_refused(model, tmp_path, wrong, meant):
    with running(model, tmp_path) as engine, client_of(engine) as client:
        reply = send(client, "a", **{wrong: 1})
    assert (reply.status_code, f"Write {meant} if" in reply.json()["error"]) == (422, True)


def test_other_columns_are_still_taken(model):
    own = dict.fromkeys(
        ["load", "item", "line", "rpm2", "bearing_temp", "timestamp", "site"], "007"
    )
    assert Monitor(model, RATE, **own).settings.texts.items() > own.items()


def test_a_misspelling_is_named_in_the_plant_file_a_manifest_and_train(cli, model_file, tmp_path):
    (tmp_path / "p.toml").write_text("[pump]\nstoped_below = 1")
    run = cli("serve", model_file, "--machines", tmp_path / "p.toml", "--history", tmp_path / "h")
    assert "pump: There is no setting 'stoped_below'. Write stopped_below" in run.err
    (tmp_path / "manifest.csv").write_text("file,beraing\na.csv,6205")
    assert "If that means bearing" in cli("inspect", tmp_path).err
    with pytest.raises(JudderError, match="Write epochs"):
        judder.train(tones(), epoch=3)
    with pytest.raises(JudderError, match="no setting 'folds'"):
        judder.train(tones(), folds=3)


@pytest.mark.parametrize("whole", [1, "1", "true", "Yes", True])
def test_whole_is_any_way_of_saying_yes(model, whole):
    monitor = Monitor(model, RATE, whole=whole)
    events = monitor.push(tone("inner", 0)) + monitor.push(tone("inner", 1), last=True)
    assert [each.details["duration_s"] for each in events if each.kind == "answer"] == [3]
    with pytest.raises(JudderError, match="true or false"):
        Monitor(model, RATE, whole="often")


def test_a_number_stays_the_number_that_was_given():
    assert Metadata.given({"rpm": 1e4 / 7}).rpm == 1e4 / 7


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("2026-03-01 14:30", "2026-03-01T14:30:00"),
        ("2026-03-01T14:30:00Z", "2026-03-01T14:30:00+00:00"),
        ("1.3.2026 14:30", "2026-03-01T14:30:00"),
        ("3/13/2026 2:30 PM", "2026-03-13T14:30:00"),
        ("13/3/26", "2026-03-13T00:00:00"),
        ("2026/3/1 14:30", "2026-03-01T14:30:00"),
        ("1 Mar 2026", "2026-03-01T00:00:00"),
        (46082.5, "2026-03-01T12:00:00"),
        (1772375400.25, "2026-03-01T14:30:00.250000+00:00"),
        ("1772375400000", "2026-03-01T14:30:00+00:00"),
        (datetime(2026, 3, 1, 14, 30), "2026-03-01T14:30:00"),
        (date(2026, 3, 1), "2026-03-01T00:00:00"),
        (np.datetime64("2026-03-01T14:30", "ns"), "2026-03-01T14:30:00"),
        (pd.Timestamp("2026-03-01 14:30"), "2026-03-01T14:30:00"),
    ],
)
def test_times(given, expected):
    assert Metadata.given({"time": given}).time.isoformat() == expected


@pytest.mark.parametrize(("text", "words"), [("4/11/2026", "may be"), ("31/2/2026", "not a date")])
def test_a_time_that_is_unclear_is_refused(text, words):
    with pytest.raises(JudderError, match=words):
        Metadata.given({"time": text})


def timed(*times):
    recordings = [Recording([0, 1])] * len(times)
    return Dataset.from_recordings(recordings, time=times, asset=["a"] * len(times)).entries


def test_a_columns_dates_are_read_together_and_other_times_stay_plain(caplog):
    assert [each.metadata.time.month for each in timed("4/11/2026", "4/13/2026")] == [4, 4]
    minutes = timed(9, 2.5)
    assert [(e.metadata.time, e.metadata["time"].number) for e in minutes] == [
        (None, 9),
        (None, 2.5),
    ]
    assert (lives(minutes), caplog.text) == ([[0, 1]], "")
    unclear = timed("4/12/2026", "4/11/2026")
    assert (unclear[0].metadata.time, lives(unclear)) == (None, [[1, 0]])
    assert "'4/12/2026' may be 2026-12-04 or 2026-04-12" in caplog.text
    assert lives(timed("2026-03-02", "", "2026-03-01T23:00-05:00")) == [[0, 2], [1]]


def test_which_labels_sound_healthy():
    healthy = ["healthy_0hp", "no damage", "undamaged", "Normal_1797rpm", "NoFault", "fault-free"]
    healthy += ["OK", "initial wear", "stage 1", "Healthy (left)", "baseline_2", "new tool", "none"]
    faults = [
        "abnormal",
        "unhealthy",
        "not ok",
        "no good",
        "initial crack",
        "new_fault",
        "stage 12",
    ]
    faults += [
        "healthy gear, outer race",
        "normal_leak",
        "OR_007",
        "not healthy",
        "non-healthy",
        "0",
    ]
    healthy += ["Healthy ball bearing", "not damaged"]
    unclear = ["healthy_rub", "healthy_ORF", "50% healthy", "partially intact", "normal_leak"]
    assert all(question(["ok", each], ["ok"]) for each in unclear)
    faults += [*unclear, "Health_4"]
    assert list(filter(sounds_healthy, healthy + faults)) == healthy
    assert question(["inner", "outer", "IR007"], []) is None
    assert question(["healthy", "K004"], ["healthy"]) is None
    assert "good-ish?" in question(["healthy", "good-ish"], ["healthy"])


def relabelled(*names):
    return [e.given(label=names[e.label == "inner"]) for e in tones()]


def test_the_card_keeps_what_is_healthy_and_training_asks_when_it_is_unclear(tmp_path, caplog):
    def trained(*names, **settings):
        judder.train(relabelled(*names), tmp_path / "m.judder", model="forest", **settings)
        return judder.load(tmp_path / "m.judder")

    assert trained("healthy_0hp", "inner").card.healthy == ("healthy_0hp",)
    assert "--healthy" not in caplog.text
    assert trained("A", "B").card.healthy == ()
    assert "Is any of these healthy: A, B?" in caplog.text
    model = trained("A", "B", healthy="a")
    assert model.predict(tone("healthy", 5), sample_rate=RATE).status == "ok"
    assert Monitor(model).policy.alarm_on == ("B",)
    assert judder.train(relabelled("A", "B"), from_model=model).card.healthy == ("A",)
    with pytest.raises(JudderError, match="the classes are A, B"):
        trained("A", "B", healthy="C")


@pytest.mark.parametrize(
    ("faulty", "label", "status"),
    [
        (range(21, 35), "inner", "alert"),
        (range(0, 35, 3), "healthy", "watch"),
        (range(10, 13), "healthy", "watch"),
        ([4, 20], "healthy", "ok"),
    ],
)
def test_a_fault_in_part_of_a_recording_is_a_finding(model, faulty, label, status):
    good, bad = (tone(each, 3, seconds=5)[: 35 * 256].reshape(35, -1) for each in model.labels)
    good[list(faulty)] = bad[list(faulty)]
    answer = model.predict(good.ravel(), sample_rate=RATE)
    assert (answer.label, answer.status) == (label, status)
    told = [f"{len(faulty)} of its 35 windows are like inner" in each for each in answer.notes]
    assert told == [True] * len(answer.findings)


def test_a_stream_with_an_unreadable_clock_is_still_watched(model):
    answer = Monitor(model, RATE).push(tone("inner", 0), time="12:30:05")[0].details
    assert (answer["label"], answer["time"]) == ("inner", None)
    assert "not a clear date" in answer["notes"][0]
    assert Metadata.given({"time": "202603011430"}).time is None


def test_an_empty_cell_of_a_frame_is_not_given(model):
    assert model.predict(tone("inner", 0), sample_rate=RATE, rpm=np.nan).label == "inner"


def test_help_lists_every_setting():
    assert "false_alarm" in inspect.signature(judder.train).parameters
    assert "snr_db: Add white noise" in judder.evaluate.__doc__


def test_a_mistyped_scale_is_refused_and_one_in_words_is_a_plain_column():
    recordings = [Recording([0, 1])] * 2
    with pytest.raises(JudderError, match="scale is in 'o'"):
        Dataset.from_recordings(recordings, scale=["50", "5O"])
    assert len(Dataset.from_recordings(recordings, scale=["lab", "full"]).where(scale="lab")) == 1
