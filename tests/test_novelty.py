import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import spectrogram

import judder
from judder.errors import DataError, UsageError
from judder.physics.bearings import BearingRig
from judder.report import trends
from judder.tasks.novelty.baseline import Gaussian, threshold
from judder.transforms.bands import AC_RMS, BANDS, TOTAL

RATE = 12_000
RIGS = [BearingRig("healthy", seed=seed) for seed in range(4)]


def machine(seed, *, rpm=1800, rig=0, seconds=0.4):
    """Two sensors on a healthy machine, which is louder the faster it runs."""
    both = [RIGS[rig + n].record(rpm=rpm, duration_s=seconds, seed=seed).samples[0] for n in (0, 1)]
    return np.array(both) * (rpm / 1800) ** 2


def recording(samples, rate=RATE):
    return judder.Recording(samples, rate, ["near", "far"], ["g", "g"])


def rows(samples, **columns):
    return judder.Dataset.from_recordings([recording(each) for each in samples], **columns)


def learn(data, **options):
    return judder.train(data, model="novelty", progress=False, **options)


def whine(samples, level, hz=3000):
    samples[1] += (
        level * samples[1].std() * np.sin(2 * np.pi * hz * np.arange(samples.shape[1]) / RATE)
    )
    return samples


@pytest.fixture(scope="module")
def monitor():
    return learn(rows([machine(seed) for seed in range(20)]))


def test_healthy_stays_healthy_and_a_change_is_placed(monitor):
    answers = [monitor.predict(recording(machine(seed))) for seed in range(100, 160)]
    assert {each.label for each in answers} == {"healthy"}
    assert min(each.health_score for each in answers) > 50
    changed = [monitor.predict(recording(whine(machine(99), level))) for level in (1, 3)]
    assert 50 > changed[0].health_score > changed[1].health_score
    for each in changed:
        change = each.changes[0]
        assert (each.label, change.channel) == ("anomalous", "far")
        assert change.low_hz < 3000 < change.high_hz < change.low_hz + 700
        assert change.change_db > 3
        assert each.probabilities["anomalous"] == each.confidence > 0.5


@pytest.mark.parametrize("condition", ["inner", "outer", "ball"])
def test_a_fault_that_grows_in_the_same_bearing(condition):
    rig = BearingRig(condition, seed=0)
    rig.severity = 0
    model = learn([rig.record(duration_s=0.4, seed=seed) for seed in range(12)])
    assert model.predict(rig.record(duration_s=0.4, seed=50)).label == "healthy"
    rig.severity = 1.5
    assert model.predict(rig.record(duration_s=0.4, seed=50)).label == "anomalous"


def test_another_rate_or_unit_is_the_same_machine(monitor):
    samples = machine(99)
    faster = judder.transforms.resample(samples, sample_rate=RATE, to=44_100)
    metric = judder.Recording(9.80665 * samples, RATE, ["near", "far"], ["m/s2"] * 2)
    score = monitor.predict(recording(samples)).anomaly_score
    for each in (recording(faster, 44_100), metric):
        assert monitor.predict(each).anomaly_score == pytest.approx(score, rel=0.05)
    unitless = monitor.predict(9.80665 * samples, sample_rate=RATE)
    assert "change of unit or gain" in unitless.notes[0]


def test_a_stopped_machine_or_dead_sensors_are_unknown(monitor):
    rng, samples = np.random.default_rng(0), machine(99)
    last_bit = 1e-4 * (rng.random(samples.shape) < 0.02)
    for each in (
        0 * samples,
        1e-3 * rng.normal(size=samples.shape),
        last_bit,
        samples.clip(-0.02, 0.02),
    ):
        answer = monitor.predict(recording(each))
        assert (answer.label, answer.health_score) == ("unknown", None)
        assert list(answer.probabilities) == ["healthy", "anomalous"]


def test_a_quiet_fault_and_one_dead_sensor_get_answers(monitor):
    knocks = np.random.default_rng(0).normal(size=(2, 4800)) * (
        1 + 20 * (np.arange(4800) % 120 < 4)
    )
    assert monitor.predict(recording(1e-4 * knocks)).label == "anomalous"
    for gain in (0, 1e-3):
        answer = monitor.predict(recording(machine(99) * [[gain], [1]]))
        assert answer.label == "healthy"
        assert "Left out near" in answer.notes[-1]


def test_an_alarm_holds_until_the_machine_recovers(monitor):
    levels = np.geomspace(0.1, 1, 30)
    scores = [monitor.predict(recording(whine(machine(99), each))).anomaly_score for each in levels]
    edge = levels[np.searchsorted(scores, 1) - 1]
    data = rows([whine(machine(99), each) for each in (edge, 2, edge, 0, edge)], asset=["a"] * 5)
    labels = [each.label[0] for each in monitor.predict_all(data)]
    assert labels == list("haahh")


def test_each_regime_has_its_own_baseline():
    speeds = [rpm + seed for seed in range(6) for rpm in (1200, 1800)]
    samples = [machine(seed, rpm=rpm) for seed, rpm in enumerate(speeds)]
    model, fast = learn(rows(samples, rpm=speeds)), recording(machine(99))
    assert [each.name for each in model.card.baselines] == ["rpm 1200–1205", "rpm 1800–1805"]
    assert [model.predict(fast, rpm=rpm).label for rpm in (1790, 1200, None)] == [
        "healthy",
        "anomalous",
        "healthy",
    ]
    unseen = model.predict(recording(machine(99, rpm=3000)), rpm=3000)
    assert unseen.label == "unknown"
    assert "no healthy data for rpm 3000" in unseen.notes[-1]
    by_load = learn(rows(samples, load=["low", "high"] * 6), inputs="load")
    assert by_load.predict(fast, load="Low").label == "anomalous"
    assert by_load.predict(fast, load="high").label == "healthy"


def test_each_asset_has_its_own_baseline():
    data = rows([machine(n, rig=n % 3) for n in range(18)], asset=list("abc") * 6)
    model, first = learn(data), recording(machine(99))
    assert model.card.baselines[0].held_out_kind == "assets"
    labels = [model.predict(first, asset=asset).label for asset in ("A", "b", "new")]
    assert labels == ["healthy", "anomalous", "healthy"]


def test_one_long_recording_with_a_stop_in_it():
    samples = machine(0, seconds=8)
    samples[:, 20_480:40_960] *= 1e-3
    model = learn(recording(samples))
    assert "machine was stopped" in model.card.notes[-1]
    assert "held-out segments" in model.card.describe()[1]
    assert model.predict(recording(machine(1, seconds=3))).label == "healthy"
    late = model.predict(
        recording(np.hstack([machine(1, seconds=2), whine(machine(2, seconds=1), 2)]))
    )
    assert late.label == "anomalous"
    windows = late.to_dict(windows=True)["windows"]
    assert (windows[0]["label"], windows[-1]["label"]) == ("healthy", "anomalous")


@pytest.mark.parametrize("gains", [[[1], [1]], [[1], [0]]])
def test_a_machine_that_mostly_stands_still(gains):
    stopped = 1e-3 * np.random.default_rng(0).normal(size=(41, 2, 4800))
    model = learn(rows(np.array([*map(machine, range(6)), *stopped[1:]]) * gains))
    answers = model.predict_all(rows(np.array([machine(99), stopped[0]]) * gains))
    assert [each.label for each in answers] == ["healthy", "unknown"]


def test_a_few_knocks_do_not_make_the_rest_a_standstill():
    model = learn(rows([machine(seed) * (30 if seed < 2 else 1) for seed in range(20)]))
    assert model.card.baselines[0].recordings == 20


def test_only_healthy_rows_are_learned():
    samples = [machine(n) if n < 8 else whine(machine(n), 2) for n in range(12)]
    data = rows(samples, label=["Normal"] * 8 + ["whine"] * 3 + [""])
    assert learn(data).card.provenance.recordings == 8
    result = judder.evaluate(data, model="novelty", progress=False)
    found = {label: (each.anomalous, each.count) for label, each in result.classes.items()}
    assert found == {"healthy": (0, 8), "whine": (3, 3)}
    with pytest.raises(DataError, match=r"None of the labels \(a, b\) says healthy"):
        learn(rows(samples, label=list("ab") * 6))


def test_too_little_and_wrong_options():
    with pytest.raises(DataError, match="needs at least 4 windows"):
        learn(recording(machine(0)[:, :600]))
    for options in ({"false_alarm": 5}, {"epochs": 3}, {"target": "wear_um"}, {"stages": "em"}):
        with pytest.raises(UsageError):
            learn(recording(machine(0)), **options)


@pytest.mark.parametrize("rate", [0.01, 0.1])
def test_the_false_alarm_rate_holds_for_heavy_tails(rate):
    rng = np.random.default_rng(0)
    bands = rng.normal(size=(6000, 2, 8)) * rng.lognormal(0, 0.6, (6000, 1, 1))
    found = threshold(np.split(bands[:1000], 1000), [""] * 1000, rate)
    flagged = np.mean(Gaussian.fit(bands[:1000]).distances(bands[1000:]) > found.distance)
    assert rate / 3 < flagged < 1.6 * rate


def test_levels_and_distances_match_the_slow_way(monitor):
    frontend = monitor.card.frontend
    windows = np.array([machine(seed)[:, : frontend.window] for seed in range(20)]) + 0.5
    levels, centred = frontend.levels(windows), windows - windows.mean(axis=-1, keepdims=True)
    _, _, density = spectrogram(
        centred, RATE, np.hanning(frontend.n_fft), noverlap=frontend.n_fft // 2, detrend=False
    )
    pairs = zip(frontend.edges, frontend.edges[1:], strict=False)
    power = np.stack([density[..., a:b, :].sum(axis=-2) for a, b in pairs], axis=-2)
    expected = 10 * np.log10(power * RATE / frontend.n_fft).mean(axis=-1)
    np.testing.assert_allclose(levels[..., BANDS], expected, atol=0.01)
    np.testing.assert_allclose(10 ** (levels[..., AC_RMS] / 20), windows.std(axis=-1), rtol=1e-4)
    np.testing.assert_allclose(10 ** (levels[..., TOTAL] / 10), (windows**2).mean(-1), rtol=1e-4)
    by_graph = monitor.graph(levels[..., BANDS])[:, 0].max(axis=1)
    np.testing.assert_allclose(by_graph, Gaussian.fit(expected).distances(expected), rtol=0.01)


def test_the_commands(cli, tmp_path):
    lines = ["file,asset,order,label"]
    for n in range(10):
        samples = machine(n) * (n != 8) if n < 9 else whine(machine(n), 2)
        np.savez(tmp_path / f"{n}.npz", near=samples[0], far=samples[1], fs=RATE)
        lines.append(f"{n}.npz,<b>,2026-03-{n + 1:02},{'healthy' if n < 8 else '$odd$'}")
    (tmp_path / "manifest.csv").write_text("\n".join([*lines, "gone.npz,<b>,2026-04-01,"]))
    model, page = tmp_path / "m.judder", tmp_path / "r.html"
    run = cli("train", tmp_path, "--model", "novelty", "--false-alarm", 0.05, "--out", model)
    assert "false-alarm rate of 5%" in run.out
    assert "8 held-out recordings" in run.out
    run = cli("predict", model, tmp_path, "--json", "--report", page)
    labels = [each.get("label") for each in run.json]
    assert (run.status, labels) == (1, ["healthy"] * 8 + ["unknown", "anomalous", None])
    assert run.json[9]["changes"][0]["channel"] == "far"
    assert "<b>" not in page.read_text("utf-8")
    assert "far +" in page.read_text("utf-8")
    assert "found 1 of 1 $odd$" in cli("evaluate", tmp_path, "--from", model, "--report", page).out
    assert cli("predict", model, tmp_path, "--wear-limit", 300).status == 2
    assert "not fine-tuned" in cli("train", tmp_path, "--from", model, "--out", model).err


@pytest.mark.parametrize("order", [[3, 1, 2], [7]])
def test_the_trend_of_recordings_with_no_asset(monitor, monkeypatch, order):
    data = rows(map(machine, order), order=order).entries
    [trend] = trends.trends(data, monitor.predict_all(data))
    assert trend.places.tolist() == sorted(order)
    monkeypatch.setattr(trends, "data_url", lambda figure: figure)
    [mesh] = trends.trend(monitor.card, trend).axes[1].collections
    assert (np.diff(mesh.get_coordinates()[0, :, 0]) > 0).all()


def test_a_classifier_has_a_trend_too(cli, model_file, data, tmp_path):
    assert cli("predict", model_file, data, "--report", tmp_path / "r.html").status == 0
    assert (tmp_path / "r.html").read_text("utf-8").count("<img") == 6


def test_femto(shared):
    benchmark = runpy.run_path(Path(__file__).parents[1] / "benchmarks" / "monitoring.py")
    flags, warning, _, _, usual_flags, _ = np.array(benchmark["novelty"](shared)).T
    assert np.median(flags) <= np.median(usual_flags)
    assert np.median(warning) >= 0.11
    assert warning.min() > 0
