import numpy as np
import pytest
from scipy import signal

from judder.errors import DataError
from judder.metadata import Metadata
from judder.physics import CATALOGUE, Bearing, BearingRig, Cutter, RandomMachine, find_bearing
from judder.physics.catalogue import orders_of
from judder.physics.severity import zone, zone_limits


def test_fault_orders_of_a_6205():
    bearing = Bearing(9, 0.3126 * 25.4, 1.537 * 25.4)
    found = (bearing.bpfo, bearing.bpfi, bearing.bsf, bearing.ftf)
    assert found == pytest.approx((3.5848, 5.4152, 2.3567, 0.3983), abs=1e-4)


def envelope_orders(condition, seed):
    samples = BearingRig(condition, seed=seed).record(rpm=1500, duration_s=4).samples[0]
    band = signal.sosfiltfilt(signal.butter(4, 1000, "high", fs=12_000, output="sos"), samples)
    orders, power = signal.welch(np.abs(signal.hilbert(band)), 12_000 / 25, nperseg=12_000)
    return orders, power / np.median(power[(orders > 1) & (orders < 12)])


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("condition", "order", "sideband"),
    [("outer", 3.585, None), ("inner", 5.415, 1), ("ball", 4.714, 0.398)],
)
def test_each_fault_rings_at_its_own_order_with_its_sidebands(condition, order, sideband, seed):
    orders, power = envelope_orders(condition, seed)
    found = orders[np.argmax(power * ((orders > 3) & (orders < 6)))]
    assert found == pytest.approx(order, rel=0.02)
    if sideband:
        assert power[np.abs(orders - found - sideband) < 0.06].max() > 20


def test_a_healthy_bearing_has_no_fault_lines():
    orders, power = envelope_orders("healthy", 0)
    assert power[(orders > 2) & (orders < 12)].max() < 8


def test_assets_differ_and_seeds_repeat():
    first, again, other = (BearingRig("inner", seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first.record().samples, again.record().samples)
    assert not np.array_equal(first.record().samples, first.record(seed=1).samples)
    assert first.modes.frequencies_hz[0] != other.modes.frequencies_hz[0]


def test_milling_has_tooth_passing_runout_and_force_that_grows_with_wear():
    cutter = Cutter(seed=0)
    wear = [cutter.wear_um(life) for life in np.linspace(0, 1, 6)]
    cuts = [cutter.cut(each, duration_s=1) for each in wear]
    assert np.all(np.diff(wear) > 0)
    assert np.all(np.diff([cut.samples[0].std() for cut in cuts]) > 0)
    spectrum = np.abs(np.fft.rfft(cuts[2].samples[0] * np.hanning(50_000)))
    assert 10 + spectrum[10:].argmax() == 520
    assert spectrum[172:175].max() > 20 * np.median(spectrum[100:400])


@pytest.mark.parametrize(
    "text",
    [
        "6205",
        "SKF 6205-2RS",
        "skf6205 2z/c3",
        "6205ZZ",
        "62052RS",
        "6205.0",
        "9x7.94/39.04",
        "9 × 7,94 / 39,04",
    ],
)
def test_a_bearing_is_found_however_it_is_spelled(text):
    assert find_bearing(text) == Bearing(9, 7.94, 39.04)


@pytest.mark.parametrize(
    "text", ["16205", "62050", "NU205", "", "9x39.04/7.94", "9x0/0", "9x7/39@90"]
)
def test_no_other_bearing_is_taken_for_it(text):
    with pytest.raises(DataError, match="bearing"):
        find_bearing(text)


def test_the_catalogue_agrees_with_published_orders():
    published = {"6203": (3.0530, 4.9469, 1.9937, 0.3817), "ER-16K": (3.572, 5.428, 2.32, 0.3969)}
    for name, orders in published.items():
        assert orders_of(name) == pytest.approx(orders, abs=3e-3)
    assert all(find_bearing(name) is bearing for name, bearing in CATALOGUE.items())


def test_two_orders_imply_the_others_and_win_over_a_designation():
    found = orders_of("6203", {"bpfo": 3.5848, "bpfi": 5.4152})
    assert found == pytest.approx(Bearing().orders, abs=1e-3)


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ({"bpfo": "107.4", "bpfi": "162.2"}, "not Hz"),
        ({"bpfo": "5.4", "bpfi": "3.6"}, "bpfi is the greater"),
        ({"bpfo": "3.585", "bpfi": "5.415", "bsf": "4.714"}, "twice"),
        ({"bpfo": "3.585", "bpfi": "5.415", "ftf": "11.9"}, "ftf is 11.9"),
        ({"bpfo": "3.585"}, "both"),
        ({}, "--bearing"),
    ],
)
def test_impossible_orders_are_refused(cells, words):
    with pytest.raises(DataError, match=words):
        Metadata.given(cells | {"rpm": 1800}).machine.kinematics()


def test_a_zone_includes_its_upper_limit():
    assert [zone(each, zone_limits("medium-rigid")) for each in (1.4, 1.41, 2.81, 4.51)] == list(
        "ABCD"
    )
    assert zone(4.51, zone_limits("Large Flexible")) == "B"


def test_a_machine_repeats_whatever_was_recorded_before():
    first, again = RandomMachine(3), RandomMachine(3)
    again.record("ball")
    assert np.array_equal(first.record("inner").samples, again.record("inner").samples)
    machines = [RandomMachine(seed) for seed in range(20)]
    assert max(each.rpm for each in machines) > 5 * min(each.rpm for each in machines)
    assert len({each.sample_rate for each in machines}) > 5


def test_the_6204_has_its_makers_orders():
    assert find_bearing("6204").orders[:2] == pytest.approx((3.052, 4.948), abs=1e-3)
