import html
import re
import subprocess
import sys
import tracemalloc
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy import signal

import judder
from judder.diagnosis import diagnose_all
from judder.errors import DataError, UsageError
from judder.metadata import Metadata
from judder.model.builtin import BEARING, bearing_model
from judder.physics import Bearing, BearingRig, Orders, RandomMachine
from judder.physics.bearings import CONDITIONS
from judder.recording import Signal
from judder.tasks.diagnose.figures import write_diagnosis
from judder.transforms.envelope import BANDS, envelopes, spectrum_of

RATE = 12_000
TOLD = {"rpm": 1800, "bearing": "6205"}
TIME = np.arange(4 * RATE) / RATE


def recorded(condition, seed=0, **options):
    return BearingRig(condition, seed=seed).record(**{"duration_s": 4, **options})


def diagnosed(samples, **options):
    return judder.diagnose(samples, **{"sample_rate": RATE, **TOLD, **options})


def ringing(hz, seed=0):
    """Impacts that the simulator did not make: a pulse train through one resonance, in noise."""
    pulses = np.diff(np.floor(hz * TIME), prepend=0)
    rung = signal.lfilter(*signal.iirpeak(3100, 8, fs=RATE), pulses)
    noise = np.random.default_rng(seed).normal(size=len(TIME))
    return rung / rung.std() + noise + np.sin(2 * np.pi * 30 * TIME) + np.sin(2 * np.pi * 90 * TIME)


def test_the_sliced_envelope_matches_a_hilbert_envelope():
    samples = recorded("inner").samples[0]
    found = envelopes(spectrum_of(samples), sample_rate=RATE, shaft_hz=30, highest=25)
    band = signal.butter(8, found.bands_hz[BANDS], "band", fs=RATE, output="sos")
    squared = np.abs(signal.hilbert(signal.sosfiltfilt(band, samples))) ** 2
    orders, power = signal.periodogram(squared, RATE / 30, "hann")
    lines = orders[signal.find_peaks(power * (orders < 12), power[orders > 0.5].max() / 10)[0]]
    assert len(lines) >= 3
    assert found.lines.strength(lines)[:, BANDS].min() > 3
    assert np.median(found.lines.strength(np.arange(0.5, 20, 0.013))[:, BANDS]) < 0.5


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize(
    ("rpm", "rate", "seconds", "bearing"),
    [
        (1800, 12_000, 2, Bearing()),
        (900, 5000, 4, Bearing(8, 6.75, 28.5)),
        (3000, 100_000, 1, Bearing(16, 8.4, 71.5, 15)),
        (90, 10_000, 30, Bearing(13, 3.5, 25.6)),
    ],
)
def test_any_speed_rate_and_geometry(condition, rpm, rate, seconds, bearing):
    rig = BearingRig(condition, seed=1, bearing=bearing)
    recording = rig.record(rpm=rpm, sample_rate=rate, duration_s=seconds)
    assert judder.diagnose(recording, rpm=rpm, bearing=bearing).label == condition


@pytest.mark.parametrize("error", [-0.05, 0, 0.05])
def test_it_finds_the_true_speed_and_the_fault_s_line(error):
    answer = diagnosed(ringing(107.2), rpm=1800 * (1 + error))
    [line] = [each for each in answer.evidence.lines if each.part == "outer"]
    assert answer.label == "outer"
    assert answer.evidence.found_rpm == pytest.approx(1800, rel=0.002)
    assert line.found_hz == pytest.approx(107.2, abs=0.3)
    assert answer.evidence.band_hz[0] < 3100 < answer.evidence.band_hz[1]


def test_a_speed_with_three_decimals_is_not_taken_for_thousands():
    assert diagnosed(ringing(107.2), rpm=1797.125).evidence.kinematics.rpm == 1797.125
    assert diagnosed(ringing(107.2), rpm=179.125).evidence.kinematics.rpm == 179.125


def test_gain_and_offset_change_nothing():
    samples = recorded("ball").samples[0]
    first, *others = (
        diagnosed(x).probabilities for x in (samples, 1e-9 * samples, 1e9 * samples, samples + 5)
    )
    assert others == [pytest.approx(first, abs=0.01)] * 3


@pytest.mark.parametrize("hz", [100, 120, 113.5, 150, 77])
def test_mains_shaft_and_neighbours_near_a_fault_order_are_no_fault(hz):
    assert diagnosed(ringing(hz)).label in ("healthy", "unknown")


def test_a_wrong_speed_does_not_make_a_spalled_bearing_healthy():
    answer = judder.diagnose(recorded("outer"), rpm=1500 * 0.97, bearing="6203")
    assert answer.label == "unknown"


def test_machines_that_training_never_saw():
    said = Counter()
    for machine in map(RandomMachine, range(100_000, 100_030)):
        for condition in CONDITIONS:
            told = {"rpm": machine.nominal_rpm, "bearing": machine.nominal_bearing}
            label = judder.diagnose(machine.record(condition), **told).label
            if label not in ("healthy", "unknown"):
                said[label == condition] += 1
    assert said[True] >= 65
    assert said[False] <= 3


@pytest.mark.parametrize(
    ("samples", "reason"),
    [
        (np.random.default_rng(0).normal(size=len(TIME)), "featureless noise"),
        (np.sin(2 * np.pi * 107.54 * TIME), "pure tone"),
        (np.sin(2 * np.pi * 3000.3 * TIME).round(3), "pure tone"),
        (np.zeros(len(TIME)), "dead or heavily clipped"),
        (ringing(107.5)[: RATE // 10], "Too few revolutions: it holds 3 "),
        (ringing(107.5)[:1], "Too few revolutions"),
        (ringing(107.5).clip(-0.5, 0.5), "dead or heavily clipped"),
    ],
)
def test_what_cannot_be_judged_is_unknown_with_the_reason(samples, reason):
    answer = diagnosed(samples)
    assert answer.label == "unknown"
    assert reason in answer.notes[0]
    assert tuple(answer.probabilities) == CONDITIONS
    assert sum(answer.probabilities.values()) == pytest.approx(1)


def test_any_allowed_rate_speed_and_bearing_gets_an_answer():
    rng = np.random.default_rng(0)
    for _ in range(40):
        balls = int(rng.choice([4, 9, 30, 60]))
        bearing = Bearing(balls, rng.uniform(0.3, 0.6) * np.sin(np.pi / balls), 1)
        rpm = float(np.exp(rng.uniform(0, np.log(30_000))))
        per_turn = 10 * max(bearing.bpfi, 2 * bearing.bsf) * rng.choice([1.001, 3])
        samples = rng.standard_t(3, int(per_turn * rng.choice([10.1, 60])))
        answer = diagnosed(samples, sample_rate=per_turn * rpm / 60, rpm=rpm, bearing=bearing)
        assert answer.label in ("healthy", "unknown")
        assert np.isfinite(answer.confidence)


def streamed(blocks):
    source = Signal("stream", RATE, ("x",), (None,), lambda: iter(blocks))
    return bearing_model().assess(
        judder.Measurement(source, Metadata.given({"rpm": 1800, "bearing": 6205}))
    )


def test_blocks_of_any_size_give_one_answer():
    samples = recorded("inner", duration_s=20).samples
    whole, pieces = streamed([samples]), streamed(np.array_split(samples, 37, axis=1))
    assert len(whole.windows) == 2
    assert pieces.probabilities == whole.probabilities


def test_a_long_recording_streams_and_a_late_fault_is_not_averaged_away():
    healthy, outer = (recorded(each, duration_s=256 / 30).samples for each in ("healthy", "outer"))
    tracemalloc.start()
    answer = streamed([healthy] * 56 + [outer] * 4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 40 * healthy.nbytes
    assert answer.label == "unknown"
    assert "4 of its 60 segments show an outer-race fault" in answer.notes[0]
    assert "from 478 s on" in answer.notes[0]
    assert (answer.evidence.fault, round(answer.evidence.start_s)) == ("outer", 478)


def test_a_stop_within_a_recording_is_left_out():
    inner = recorded("inner", duration_s=256 / 30).samples
    answer = streamed([0 * inner, 0 * inner, inner])
    assert answer.label == "inner"
    assert answer.evidence.start_s == pytest.approx(512 / 30)


@pytest.mark.parametrize("seed", range(3))
def test_a_stopped_machine_s_noise_gives_neither_the_velocity_nor_the_evidence(seed):
    running = recorded("healthy", seed, duration_s=256 / 30).samples[0]
    still = np.random.default_rng(0).normal(0, 1e-4, 3 * len(running))
    alone, answer = (diagnosed(each, unit="g") for each in (running, np.r_[still, running]))
    assert answer.velocity_mm_s == pytest.approx(alone.velocity_mm_s)
    assert answer.evidence.start_s == pytest.approx(3 * 256 / 30)


def test_a_signal_that_cannot_be_measured_gets_no_zone():
    for samples in (ringing(107.5).clip(-0.5, 0.5), ringing(107.5)[:100]):
        answer = diagnosed(samples, unit="g", machine_class="large-rigid")
        assert (answer.velocity_mm_s, answer.zone) == (None, None)
        assert "--unit" not in " ".join(answer.notes)


def test_a_unit_that_overrules_the_recording_s_is_noted():
    same, other = (judder.diagnose(recorded("outer"), unit=each, **TOLD) for each in ("G", "m/s2"))
    assert same.notes == []
    assert other.notes == ["Used the given unit, m/s2, though the recording says g."]


def test_an_overload_and_a_row_s_wrong_machine_class_name_their_recording():
    with pytest.raises(DataError, match=r"the recording reaches 9\.9e\+37"):
        diagnosed(np.r_[ringing(107.5), 9.9e37])
    data = judder.Dataset.from_recordings([recorded("outer")], machine_class=["huge"])
    [error] = diagnose_all(data, **TOLD)
    assert str(error).startswith("simulated outer bearing: The machine class must be")


@pytest.mark.parametrize(
    ("unit", "mm_s"), [("g", 9806.65 / 100 / np.pi), ("mm/s", 1), ("um", 0.1 * np.pi)]
)
def test_velocity_is_that_of_the_band_alone(unit, mm_s):
    tones = sum(np.sqrt(2) * np.sin(2 * np.pi * hz * TIME) for hz in (3, 50, 2000))
    answer = diagnosed(tones, unit=unit, machine_class="medium-rigid")
    assert answer.velocity_mm_s == pytest.approx(mm_s, rel=0.02)
    assert answer.zone == ("D" if unit == "g" else "A")


def test_no_unit_gives_no_velocity():
    answer = diagnosed(ringing(107.5), machine_class="large-rigid")
    assert (answer.velocity_mm_s, answer.zone) == (None, None)
    assert "--unit" in answer.notes[0]


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"rpm": None}, DataError, "--rpm"),
        ({"bearing": None}, DataError, "--bearing"),
        ({"sample_rate": None}, DataError, "--sample-rate"),
        ({"sample_rate": 1000}, DataError, "Record at 1,625 Hz"),
        ({"rpm": float("nan")}, UsageError, "rpm must be"),
        ({"bearing": "9999"}, UsageError, "not in the catalogue"),
        ({"bearing": Orders(107, 162)}, UsageError, "not Hz"),
        ({"unit": "V"}, UsageError, "unit must be"),
        ({"machine_class": "huge"}, UsageError, "medium-rigid"),
    ],
)
def test_what_is_missing_or_wrong_is_named(options, error, words):
    with pytest.raises(error, match=words):
        diagnosed(ringing(107.5), **options)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plant")
    rows = ["file,rpm,bearing,sample_rate", "gone.npy,1800,6205,12000"]
    for condition in CONDITIONS:
        np.save(folder / f"{condition}&co.npy", recorded(condition).samples[0])
        rows.append(f"{condition}&co.npy,1780,SKF 6205-2RS,12000")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder


def test_the_command_answers_in_order_and_goes_on_past_a_bad_file(cli, folder, tmp_path):
    run = cli("diagnose", folder, "--json", "--unit", "g", "--report", tmp_path / "r.html")
    failed, *answers = run.json
    assert (run.status, set(failed)) == (1, {"file", "error"})
    assert tuple(each["label"] for each in answers) == CONDITIONS
    assert [line["name"] for line in answers[1]["evidence"]["lines"]] == [
        "BPFI",
        "BPFO",
        "2×BSF",
        "FTF",
    ]
    assert answers[1]["velocity_mm_s"] > 0
    page = (tmp_path / "r.html").read_text("utf-8")
    assert page.count("<img") == 4
    assert html.escape("inner&co") in page
    assert "inner&co" not in page


def test_the_terminal_shows_the_evidence(cli, folder):
    told = ("--sample-rate", RATE, "--rpm", 1750, "--bpfo", 3.585, "--bpfi", 5.415)
    one, many = cli("diagnose", folder / "outer&co.npy", *told), cli("diagnose", folder)
    assert re.search(r"outer \(\d+%\)\nSpeed: 1[78]\d\d.*\nEnvelope: \d+–\d+ Hz", one.out)
    assert re.search(r"inner +1[78]\d\d rpm, BPFI 16\d", many.out)
    assert cli("diagnose", folder, *told, "--bearing", "6205").status == 2


def test_the_built_in_model_is_an_ordinary_small_file_that_needs_no_training_library(folder):
    assert BEARING.stat().st_size < 2_000_000
    assert judder.load(BEARING).predict(recorded("inner"), **TOLD).label == "inner"
    code = (
        "import sys, judder;"
        "judder.diagnose(sys.argv[1], sample_rate=12000, rpm=1800, bearing=6205);"
        "assert not {'torch', 'sklearn', 'scipy.signal', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, folder / "ball&co.npy"], check=True)


def test_the_docs_example_runs():
    text = (Path(__file__).parents[1] / "docs" / "diagnosis.md").read_text("utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    exec(example, names := {})
    assert names["answer"].label == "outer"


def test_three_real_rigs(shared):
    data = judder.Dataset(shared / name for name in ("cwru", "hit-sm", "mfpt"))
    named = Counter(
        "right" if answer.label == entry.label else "alarm" if entry.label == "healthy" else "wrong"
        for entry, answer in zip(data, diagnose_all(data), strict=True)
        if answer.label not in ("healthy", "unknown")
    )
    assert named["right"] >= 95
    assert named["wrong"] <= 10
    assert named["alarm"] == 0


def test_a_real_stopped_rig(shared):
    path = shared / "formats" / "2004.02.19.06.22.39"
    answer = judder.diagnose(path, sample_rate=20_000, channel="ch1", rpm=2000, bearing="ZA-2115")
    assert answer.label == "unknown"
    assert "stopped" in answer.notes[0]


@pytest.mark.parametrize(("mm_s", "status"), [(1, "ok"), (3.5, "alert"), (18, "danger")])
def test_a_high_velocity_is_a_finding_though_the_bearing_is_healthy(mm_s, status, tmp_path):
    samples = BearingRig("healthy", seed=1).record().samples[0] / 10
    samples += mm_s * 2**0.5 * 2 * np.pi * 30 / 9807 * np.sin(np.arange(len(samples)) * np.pi / 200)
    answer = diagnosed(samples, rpm=1800, unit="g", machine_class="medium-rigid")
    assert (answer.label, answer.status) == ("healthy", status)
    write_diagnosis(tmp_path / "r.html", [answer])
    assert ("vibration is too high" in (tmp_path / "r.html").read_text("utf-8")) == (status != "ok")
