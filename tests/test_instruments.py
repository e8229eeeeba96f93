"""What real instruments save: one made-up file of each kind, in instruments/, and its right result.

Unless a row says otherwise, a file has 200 samples at 5000 Hz.
"""

import re
from pathlib import Path

import numpy as np
import pytest

import judder
from judder import JudderError, read, units

FILES = Path(__file__).with_name("instruments")
X, Y, Z = 0.705, 0.353, 0.177  # the RMS of each axis
SERIAL = {"rate": 100, "std": [X, Y, Z], "mean": [0, 0, 9.8]}

READ = {
    "serial-stamped-counts.txt": {"rate": 100, "std": [X * 100, Y * 100], "mean": [512, 512]},
    "serial-stamped.txt": SERIAL,
    "serial-stamped-tabs.txt": SERIAL,
    "serial-plotter.txt": SERIAL | {"rate": None, "names": ["ax", "ay", "az"]},
    "klipper.csv": {
        "rate": 3200,
        "std": [900 * X, 900 * Y, 900 * Z],
        "names": ["accel_x", "accel_y", "accel_z"],
    },
    "scope-settings-beside.csv": {"names": ["CH1"], "unit": "V"},
    "scope-increment.csv": {"names": ["CH1"], "unit": "V", "note": "row number"},
    "chip-time.csv": {"rate": 200, "length": 600, "unit": "g"},
    "catman.asc": {"names": ["MX840_CH 1"], "unit": "m/s2"},
    "phone.xls": {"rate": 400, "unit": "m/s2", "note": "Left out the sheet"},
    "binary.ufb": {"unit": "g"},
    "packed.csv.gz": {"length": 3200, "unit": "g"},
    "packets.csv": {"rate": None, "length": 3200, "unit": "g", "note": "packets.*5000 Hz if no"},
    "held-rows.csv": {"rate": 600, "length": 600, "std": [X, Y], "note": "held for 3 rows"},
    "day-gap.csv": {"length": 3200, "unit": "g", "note": "1 gap.*1 day.*after sample 1,600"},
    "triggered-captures.tdms": {"length": 600, "unit": "g", "note": "2 gap.*2 hour"},
    "sentinel.csv": {"length": 3200, "unit": "g", "note": "of -999, the first at sample 1,501"},
    "cut-exponent.csv": {"length": 3199, "std": [X / 1000], "unit": "g", "note": "cut short"},
    "unknown-scale.tdms": {"std": [705], "mean": [2000], "note": "raw values.*Reciprocal"},
    "units164-mm.uff": {"std": [1000 * X], "unit": "mm/s2"},
    "units164-si-label-g.uff": {"length": 3000, "std": [1.57], "note": "labelled g.*--unit"},
    "same-id.uff": {
        "std": [X, Y, Z],
        "unit": "g",
        "names": ["Time Record 7+X", "Time Record 7+Y", "Time Record 7+Z"],
    },
    "uneven-double-binary.uff": {"unit": "g"},
    "cut-rf64.wav": {"rate": 8000, "length": 1000, "std": [X / 2], "note": "cut short"},
    "unfinished.wav": {"rate": 8000, "length": 2000, "std": [X / 2], "note": "unfinished"},
}
REFUSED = {
    "impulse.json": "is JSON",
    "rate-change.tdms": "changes its rate",
    "segments-rate-change.lvm": "changes its rate",
    "error-cells.xlsx": "line 152: column x holds '#DIV/0!'",
    "spectrum.tdms": "a spectrum",
    "spectrum-no-unit.csv": "a spectrum",
    "audacity-db.txt": "decibels",
    "timetable73.mat": "a MATLAB object",
}


def test_every_file_has_its_result():
    assert {path.name for path in FILES.iterdir()} == {*READ, *REFUSED, "unit-spellings.csv"}


@pytest.mark.parametrize("name", READ)
def test_it_is_read(name):
    found, right = read(FILES / name), {"rate": 5000, "length": 200, "std": [X]} | READ[name]
    assert (found.sample_rate, found.samples.shape[1]) == (right["rate"], right["length"])
    assert found.samples.std(axis=1) == pytest.approx(right["std"], rel=0.02)
    if "mean" in right:
        assert found.samples.mean(axis=1) == pytest.approx(right["mean"], rel=0.01, abs=0.02)
    assert list(found.channels) == right.get("names", list(found.channels))
    for unit in found.units:
        assert units.factor(unit, right["unit"]) == 1 if "unit" in right else unit is None
    assert re.search(right.get("note", "^$"), " ".join(found.notes))


@pytest.mark.parametrize("name", REFUSED)
def test_it_is_refused_with_the_cause(name):
    with pytest.raises(JudderError, match=f"{name}.*{REFUSED[name]}"):
        read(FILES / name)


def test_units_are_known_as_instruments_spell_them():
    found = read(FILES / "unit-spellings.csv")
    assert (found.channels, found.units[4]) == (tuple("ABCDEF"), "m/s²")
    usual = ["mm/s", "in/s", "g", "g", "m/s2", "m/s2"]
    assert list(map(units.factor, found.units, usual)) == [1] * 6


def test_packets_ask_for_the_rate_and_name_both():
    with pytest.raises(JudderError, match=r"no sample rate.*5000 Hz.*5952 Hz.*--sample-rate"):
        judder.diagnose(FILES / "packets.csv", rpm=1800, bearing=6205)


def test_a_sentinel_reaches_no_verdict():
    machine = {"rpm": 3000, "bearing": 6205, "machine_class": "medium-rigid"}
    found, clean = (
        judder.diagnose(FILES / n, **machine) for n in ("sentinel.csv", "packed.csv.gz")
    )
    assert (found.label, found.zone) == (clean.label, clean.zone)
    assert found.velocity_mm_s == pytest.approx(clean.velocity_mm_s, rel=0.01)
    assert "-999" in " ".join(found.notes)


def test_a_unit_in_doubt_gives_no_zone_until_it_is_given():
    path = FILES / "units164-si-label-g.uff"
    machine = {"rpm": 3000, "bearing": 6205, "machine_class": "medium-rigid"}
    assert judder.diagnose(path, **machine).zone is None
    assert judder.diagnose(path, unit="m/s2", **machine).velocity_mm_s == pytest.approx(5, rel=0.05)


def test_an_outer_race_fault_that_is_stamped_in_packets_is_never_a_ball_fault(shared, tmp_path):
    signal = read(shared / "cwru" / "130.mat", channel="DE").samples[0, :60_000]
    count = np.arange(len(signal))
    times = (count - 0.24 * (count % 32)) / 12_000
    np.savetxt(tmp_path / "a.csv", np.c_[times, signal], "%.7f", ",", header="time,x")
    with pytest.raises(JudderError, match="12000 Hz if no sample was lost"):
        judder.diagnose(tmp_path / "a.csv", rpm=1797, bearing=6205)
    answer = judder.diagnose(tmp_path / "a.csv", rpm=1797, bearing=6205, sample_rate=12_000)
    assert answer.label == "outer"
