import numpy as np
import pytest
from scipy import signal

from judder.physics import Bearing, BearingRig, Cutter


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
