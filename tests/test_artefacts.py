"""Stray and held values are found, and true signals that resemble them are left alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from judder import JudderError, Recording, recording
from judder.io import Source
from judder.physics import BearingRig

COUNT = np.arange(6000)
NOISE = np.random.default_rng(0).normal(size=6000)
WAVE = np.sin(COUNT / 20) + 0.02 * NOISE


def screened(values):
    return Source.of_recording(Recording(values, 1000)).select().read()


@pytest.mark.parametrize("seed", range(60))
def test_a_few_strays_anywhere_are_named_and_replaced(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(recording, "BLOCK_VALUES", rng.choice([1500, 5999, 10_000]))
    gain, offset, marks = [
        (1, 0, [-999]),
        (50, 0, [-999.25, 9999]),
        (1500, 0, [-32768, 32767]),
        (0.01, 9.8, [0]),
        (1, 0, [73.2, -1e6]),
    ][seed % 5]
    clean = (offset + gain * WAVE).astype(np.float32)
    at = np.unique([rng.choice([0, 5999]), *2 * rng.integers(2999, size=rng.choice([0, 1, 12]))])
    damaged = clean.copy()
    damaged[at] = rng.choice(marks, len(at))
    given = damaged.copy()
    found = screened(given)
    assert_allclose(found.samples[0], clean, atol=0.15 * gain)
    assert_array_equal(np.delete(found.samples[0], at), np.delete(clean, at))
    assert_array_equal(given, damaged)
    [note] = found.notes
    assert f"{len(at)} stray" in note
    assert f"at sample {at[0] + 1:,}" in note


@pytest.mark.parametrize("where", [slice(100, 400), slice(100, None, 10), slice(100, 5900)])
@pytest.mark.parametrize("mark", [-9999, -32768, -99])
def test_too_many_missing_readings_are_refused(where, mark):
    damaged = WAVE.copy()
    damaged[where] = mark
    with pytest.raises(JudderError, match=f"sample 101 on.*{mark}"):
        screened(damaged)


def test_a_run_of_an_unknown_far_value_is_named():
    damaged = np.where(COUNT // 10 == 7, -888, WAVE)
    assert "sample 71 on, channel ch1 often holds -888" in screened(damaged).notes[0]


TRUE_SIGNALS = {
    "a knock that rings": 1e-3 * NOISE + (COUNT >= 900) * 0.7 ** abs(COUNT - 900) * np.cos(COUNT),
    "narrow pulses": np.where(COUNT % 200 == 0, 5, 0.003 * NOISE),
    "pulses in a run-up": np.where(np.diff((COUNT / 900) ** 2 // 1, prepend=0), 5, 0.003 * NOISE),
    "pulses on a rail": np.where(COUNT % 300 < 2, 32767, (20 * NOISE).round()),
    "a hammer blow": np.r_[0.01 * NOISE, 120, 410, 150, 0.01 * NOISE],
    "a missing tooth": np.where((COUNT % 70 == 0) & (COUNT % 560 > 0), 5, 0.003 * NOISE),
    "narrow pulses on a rail": np.where(COUNT % 100 == 0, 65535, (20 * NOISE).round()),
    "one digital pulse": 1.0 * (COUNT == 70),
    "a square wave with edges": np.clip(8 * np.sin(COUNT / 7.3), -1, 1),
    "a load that spikes": np.where(COUNT == 900, 140, (4 + 0.4 * NOISE).round()),
    "counts through -999": np.maximum((400 * NOISE).round(), -999),
    "a stop": np.where(COUNT < 3000, 9.8 + 0.01 * WAVE, 0),
    "a slow wave in counts": (30 * np.sin(COUNT / 300)).round(),
    "quiet counts": (0.8 * NOISE).round(),
    "heavy clipping": np.clip(NOISE, -0.3, 0.3),
    "a counter": COUNT // 10,
    "a bearing": BearingRig("outer", seed=0).record(duration_s=1).samples[0],
}


@pytest.mark.parametrize("name", TRUE_SIGNALS)
def test_a_true_signal_is_left_alone(name):
    found = screened(TRUE_SIGNALS[name])
    assert_array_equal(found.samples[0], np.float32(TRUE_SIGNALS[name]))
    assert found.notes == []


@pytest.mark.parametrize("rows", [1.5, 2, 3, 4.6, 16])
@pytest.mark.parametrize("values", [WAVE, (200 * NOISE).round()])
def test_held_values_are_noted_with_their_length(rows, values):
    [note] = screened(values[(COUNT / rows).astype(int)]).notes
    assert f"held for {rows:g} rows" in note


def test_a_quiet_sensor_that_is_held_is_noted_too():
    [note] = screened((1.5 * NOISE).round().repeat(4)).notes
    assert "held for 4 rows" in note
