import json
import tracemalloc
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import judder
from judder import Monitor, Recording
from judder.labels import healthy_labels
from judder.model import Card, Reading
from judder.monitor import Policy
from support import RATE, tone

WINDOW = 256


def of_kind(events, kind):
    return [event for event in events if event.kind == kind]


def odds(events):
    return [list(each.details["probabilities"].values()) for each in of_kind(events, "answer")]


class Clock:
    now = 1e9

    def __call__(self):
        return self.now


class ScriptedCard(Card):
    """A span's mean is its label's index. It counts its answers in the asset's state."""

    span: float

    def trained_labels(self):
        return self.labels

    @property
    def channels(self):
        return ("x",)

    def span_s(self, metadata):
        return self.span

    def probe(self, signal):
        raise NotImplementedError

    def measure(self, graph, measurement):
        graph.append(1)
        return Reading(window_s=0, windows=self.even())

    def judge(self, graph, reading, measurement, state):
        index, profile = round(measurement.profile.mean[0]), measurement.profile
        state["count"] = state.get("count", 0) + 1
        reading.notes.insert(0, f"{state['count']} {profile.length}")
        if index == len(self.labels):
            return self.answer(reading, "It is scripted so.")
        reading.windows = np.eye(len(self.labels))[[index]]
        return self.answer(reading)


class Scripted(judder.Model):
    """A model that is not of windows. In place of a graph, it has a list of its calls."""

    def __init__(self, span_s=1.0, labels=("normal", "worn", "broken")):
        healthy = healthy_labels(labels, None)
        self.card = ScriptedCard.model_construct(labels=labels, healthy=healthy, span=span_s)
        self.graph, self.identity = [], "scripted"


def script(monitor, indices, **options):
    span = round(100 * monitor.model.card.span_s({}))
    signal = np.repeat(indices, span) + np.tile(np.linspace(-0.3, 0.3, span), len(indices))
    return monitor.push(signal, sample_rate=100, **options)


@pytest.mark.parametrize("rate", [RATE, 4410, 8000])
@pytest.mark.parametrize("seed", range(3))
def test_blocks_of_any_size_give_the_answers_of_the_file(model, rate, seed):
    rng = np.random.default_rng(seed)
    samples = 9.80665 * np.concatenate([tone(k, seed, rate=rate) for k in ("healthy", "inner")])
    expected = model.predict(Recording(samples, rate, units=["m/s²"])).windows
    monitor = Monitor(model, rate, unit="m/s²")
    blocks = np.split(samples, np.unique([1, 2, *rng.integers(1, len(samples), 10**seed)]))
    events = [event for block in blocks for event in monitor.push(block)]
    events += monitor.push([], last=True)
    assert_allclose(odds(events), expected, atol=1e-4)
    starts = [each.details["start_s"] for each in of_kind(events, "answer")]
    assert_allclose(starts, np.arange(len(expected)) * WINDOW / RATE, atol=1 / rate)


def test_every_s_leaves_windows_out(model):
    samples = tone("inner", 0, seconds=3)
    events = Monitor(model, RATE, every_s=0.5).push(samples, last=True)
    assert_allclose(odds(events), model.predict(samples, sample_rate=RATE).windows[::4], atol=1e-4)


def test_duplicates_are_dropped_and_no_window_spans_a_gap(model):
    blocks = dict(enumerate(np.split(tone("inner", 0, seconds=1.2), 4), 1))
    monitor = Monitor(model, RATE)
    replies = [monitor.push(blocks[seq], seq=seq) for seq in (1, 2, 4, 4, 3)]
    assert [[e.kind for e in each] for each in replies[3:]] == [["dropped"]] * 2
    assert of_kind(replies[2], "gap")[0].details == {"seq": 4, "missing": 1}
    segments = [np.concatenate([blocks[1], blocks[2]]), blocks[4]]
    expected = np.concatenate([model.predict(s, sample_rate=RATE).windows for s in segments])
    assert_allclose(odds(event for each in replies for event in each), expected, atol=1e-4)


def test_a_sender_that_restarts_its_numbers_is_heard_again():
    clock = Clock()
    monitor = Monitor(Scripted(), clock=clock)
    script(monitor, [0], seq=50, session="a")
    assert script(monitor, [0], seq=0)[0].kind == "dropped"
    assert script(monitor, [0], seq=9, session="b")[0].kind == "answer"
    clock.now += 11
    assert script(monitor, [0], seq=9)[0].kind == "dropped"  # a retry, after a lost reply
    assert script(monitor, [0], seq=0)[0].kind == "answer"


@pytest.mark.parametrize("span_s", [0.17, 1, 5])
@pytest.mark.parametrize("seed", range(4))
def test_a_score_that_hovers_raises_one_alarm(span_s, seed):
    hovering = np.random.default_rng(seed).integers(0, 2, 600) if seed else [0, 1] * 300
    kinds = Counter(event.kind for event in script(Monitor(Scripted(span_s)), hovering))
    assert (kinds["alarm"], kinds["clear"]) == (1, 0)


@pytest.mark.parametrize("span_s", [0.17, 1, 5])
def test_stray_faults_raise_nothing(span_s):
    events = script(Monitor(Scripted(span_s)), [1, *[0] * 9] * 20)
    assert not of_kind(events, "alarm")


def test_an_alarm_outlasts_unknown_answers_gives_way_to_a_worse_one_and_clears():
    monitor = Monitor(Scripted())
    states = []
    for index, count in [(0, 5), (3, 60), (1, 2), (1, 9), (3, 60), (2, 40), (0, 20), (0, 20)]:
        events = script(monitor, [index] * count)
        changes = [(e.kind, e.label) for e in events if e.kind in ("alarm", "clear")]
        states.append((monitor.state, *changes))
    assert states == [
        ("healthy",),
        ("unknown",),
        ("unknown",),
        ("alarm", ("alarm", "worn")),
        ("alarm",),
        ("alarm", ("clear", "worn"), ("alarm", "broken")),
        ("alarm",),
        ("healthy", ("clear", "broken")),
    ]


def test_an_alarm_keeps_the_signal_that_raised_it(model):
    parts = [tone(label, 0, seconds=8) for label in ("healthy", "inner", "healthy")]
    samples = np.concatenate(parts)
    events = Monitor(model, RATE, unit="g", rpm=1500).push(samples)
    (alarm,) = of_kind(events, "alarm")
    cause = events[events.index(alarm) - 1].details
    end = round((cause["start_s"] + cause["duration_s"]) * RATE)
    assert 3 < end / RATE - 8 < 4
    assert_array_equal(alarm.recording.samples[0], samples[end - 5 * RATE : end])
    assert (alarm.recording.units, alarm.details["columns"]) == (("g",), {"rpm": "1500"})


def test_which_labels_raise_an_alarm(caplog):
    def faults(labels, *given):
        return Monitor(Scripted(labels=labels), policy=Policy(*given)).policy.alarm_on

    assert faults(["Normal", "OK", "initial", "severe"]) == ("severe",)
    assert faults(["abnormal", "not ok"]) == ("abnormal", "not ok")
    assert "every one raises an alarm" in caplog.text
    with pytest.raises(judder.JudderError, match="nothing would raise an alarm"):
        faults(["initial", "normal"])
    with pytest.raises(judder.JudderError, match="no label iner"):
        faults(["inner", "outer"], ["iner"])
    monitor = Monitor(Scripted(), policy=Policy(["broken", "unknown"]))
    assert not of_kind(script(monitor, [1] * 20), "alarm")
    assert [each.label for each in of_kind(script(monitor, [3] * 20), "alarm")] == ["unknown"]


def test_silence_is_stale_not_healthy_and_slow_senders_get_longer():
    clock = Clock()
    monitor = Monitor(Scripted(), clock=clock)
    script(monitor, [0])
    clock.now += 11
    assert [(e.state, e.details["before"]) for e in monitor.poll()] == [("stale", "healthy")]
    clock.now += 589
    script(monitor, [0])
    clock.now += 1700
    assert monitor.state == "healthy"
    clock.now += 200
    assert monitor.state == "stale"


@pytest.mark.parametrize(
    ("change", "settings", "state"),
    [
        (lambda x: 0 * x + 3, {}, "sensor_fault"),
        (lambda x: np.clip(x, -0.3, 0.3), {}, "sensor_fault"),
        (lambda x: x, {"rpm": 0}, "stopped"),
        (lambda x: x / 100, {"unit": "g"}, "stopped"),
        (lambda x: x / 100, {"stopped_below": 0.05}, "stopped"),
    ],
)
def test_a_stopped_machine_or_broken_sensor_is_no_fault(model, change, settings, state):
    monitor = Monitor(model, RATE, **settings)
    events = monitor.push(change(tone("inner", 0, seconds=5)))
    assert (monitor.state, monitor.alarm) == (state, None)
    assert all(e.label == "unknown" and e.details["notes"] for e in of_kind(events, "answer"))


def test_level_alone_means_stopped_only_in_known_units():
    for unit, state in [("ug", "unknown"), ("mg", "stopped")]:
        monitor = Monitor(Scripted(), unit=unit)
        script(monitor, [3] * 5)
        assert monitor.state == state


def test_each_asset_has_a_past_which_survives_a_restart():
    def counts(monitor, asset, index=0):
        events = script(monitor, [index] * 3, asset=asset)
        return [int(each.details["notes"][0].split()[0]) for each in of_kind(events, "answer")]

    monitor = Monitor(Scripted())
    assert (counts(monitor, "T1", 1), monitor.alarm) == ([1, 2, 3], "worn")
    assert (counts(monitor, "T2"), monitor.alarm) == ([1, 2, 3], None)
    monitor = Monitor(Scripted(), saved=json.loads(json.dumps(monitor.save())))
    assert (counts(monitor, None), counts(monitor, "T1")) == ([4, 5, 6], [4, 5, 6])


def test_channels_bind_by_name_and_a_refused_block_changes_nothing(model):
    good, other = tone("inner", 0), tone("healthy", 0)
    monitor = Monitor(model, RATE, channels=["y", "x"])
    events = monitor.push([other[:1000], good[:1000]], seq=0)
    for wrong in [{"sample_rate": 4000}, {"channels": ["x", "y"]}, {"rpm": "fast"}]:
        with pytest.raises(judder.JudderError, match=next(iter(wrong))):
            monitor.push([other, other], seq=1, **wrong)
    events += monitor.push([other[1000:], good[1000:]], seq=1, last=True)
    assert_allclose(odds(events), model.predict(good, sample_rate=RATE).windows, atol=1e-4)


def test_memory_is_bounded():
    monitor = Monitor(Scripted())
    tracemalloc.start()
    sizes = []
    for _ in range(3):
        for number in range(120):
            script(monitor, [number % 2], asset=number)
        for _ in range(100):
            script(monitor, [0])
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[2] - sizes[1] < 20_000
    assert len(monitor.save()["pasts"]) == 100


@pytest.mark.parametrize("ending", ["gap", "last"])
def test_a_stream_that_always_breaks_too_soon_does_not_stay_healthy(model, ending):
    monitor = Monitor(model, RATE)
    monitor.push(tone("healthy", 0, seconds=4), seq=0)
    assert monitor.state == "healthy"
    for seq in range(2, 80, 2):
        monitor.push(tone("inner", seq, seconds=0.1), seq=seq, last=ending == "last")
    assert monitor.state == "unknown"
    assert "too little to answer" in monitor.latest["notes"][0]


@pytest.mark.parametrize(("session", "again"), [(None, 27), ("a", 0)])
def test_blocks_sent_again_after_an_outage_are_not_doubled(session, again):
    clock = Clock()
    monitor = Monitor(Scripted(), clock=clock)
    for seq in range(30):
        script(monitor, [0], seq=seq, session=session)
    clock.now += 60
    kinds = [script(monitor, [0], seq=seq, session=session)[0].kind for seq in range(again, 31)]
    assert kinds == ["dropped"] * (30 - again) + ["answer"]


def recordings(monitor, indices):
    return [event for index in indices for event in script(monitor, [index], whole=True, last=True)]


@pytest.mark.parametrize("hovering", [[0, 1] * 50, [0, 0, 0, 1] * 25, [1, 2] * 50])
def test_long_recordings_that_hover_raise_one_alarm(hovering):
    monitor = Monitor(Scripted(60))
    assert len(of_kind(recordings(monitor, hovering), "alarm")) == 1
    assert len(of_kind(recordings(monitor, [0] * 11), "clear")) == 1


def test_one_short_recording_of_a_fault_is_suspect_and_two_are_an_alarm():
    monitor = Monitor(Scripted(1))
    events = recordings(monitor, [0] * 20 + [1, 1])
    assert [e.state for e in of_kind(events, "answer")[-3:]] == ["healthy", "suspect", "alarm"]


def test_a_recording_with_no_asset_leaves_the_alarm_open():
    monitor = Monitor(Scripted())
    script(monitor, [1] * 3, asset="T1")
    events = script(monitor, [1], asset="") + script(monitor, [1] * 3, asset="T1")
    assert {event.kind for event in events} == {"answer"}


def test_a_value_that_changes_with_every_block_costs_no_extra_answers():
    monitor = Monitor(Scripted())
    for number in range(10):
        script(monitor, [0], load=number)
    assert len(monitor.model.graph) == 1 + 10


def test_a_scrap_of_signal_after_a_gap_changes_no_state(model):
    monitor = Monitor(model, RATE)
    monitor.push(tone("healthy", 0, seconds=4), seq=0)
    (scrap,) = of_kind(monitor.push([0.5], seq=2, last=True), "answer")
    assert (monitor.state, "too little" in scrap.details["notes"][0]) == ("healthy", True)
