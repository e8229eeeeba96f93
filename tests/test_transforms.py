import numpy as np
import pytest
from matplotlib import colormaps, mlab
from numpy.testing import assert_allclose

from judder import JudderError, Recording
from judder.io import Source
from judder.transforms import Frontend, Spectrogram, resample, scalogram, spectrogram
from judder.transforms.resampling import low_passed, resampled, windowed
from support import pywt_scalogram, relative_error


@pytest.mark.filterwarnings("ignore:Only one segment")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("length", "n_fft", "hop"),
    [(100, 32, 5), (400, 32, 5), (50, 64, 5), (2048, 80, 31), (333, 33, 33)],
)
def test_spectrogram_equals_matplotlibs(length, n_fft, hop, dtype):
    noise = np.random.default_rng(0).normal(size=(2, 3, length))
    windows = (1e-3 * noise + np.sin(np.arange(length)) + 2).astype(dtype)
    found = spectrogram(windows, n_fft=n_fft, hop=hop, sample_rate=12_000)
    for index in np.ndindex(2, 3):
        power, _, _ = mlab.specgram(
            windows[index].astype(float), n_fft, 12_000, noverlap=n_fft - hop
        )
        assert_allclose(found[index], 10 * np.log10(power), atol=0.01, rtol=0)


def test_silence_and_huge_values_stay_finite():
    assert np.isfinite(spectrogram([[0] * 64, [1e34] * 64], n_fft=32, hop=8, sample_rate=1)).all()


@pytest.mark.parametrize("seed", range(12))
def test_scalogram_is_within_a_percent_of_pywavelets(seed):
    rng = np.random.default_rng(seed)
    length, width, wavelet = 5000, 224, "cgau8"
    scales = np.arange(1, 257)
    if seed:
        length, width = rng.integers(100, 1500), rng.integers(1, 300)
        scales, wavelet = 2 ** rng.uniform(0, 7, 12), f"cgau{rng.integers(1, 9)}"
    signal = rng.normal(size=length)
    found = scalogram(signal, scales=scales, wavelet=wavelet, width=width)
    assert relative_error(found, pywt_scalogram(signal, scales, width, wavelet)) < 0.01


def test_a_strong_resonance_leaks_as_in_pywavelets_unless_the_exact_wavelet_is_asked_for():
    time, scales = np.arange(3000), np.arange(1, 257)
    signal = np.sin(np.pi * time / 110) ** 4 * np.sin(1.8 * time)
    tabled, exact = (pywt_scalogram(signal, scales, 64, precision=each) for each in (16, 21))
    assert relative_error(tabled, exact) > 0.015
    assert relative_error(scalogram(signal, scales=scales, width=64), tabled) < 0.01
    assert relative_error(scalogram(signal, scales=scales, width=64, precision=None), exact) < 0.01


@pytest.mark.parametrize("seed", range(4))
def test_bursts_of_ringing_are_within_a_percent_of_pywavelets(seed):
    rng, time, scales = np.random.default_rng(seed), np.arange(2500), np.arange(1, 257, 3)
    decay = np.exp(-(time % rng.integers(60, 900)) / rng.uniform(5, 60))
    signal = decay * np.sin(rng.uniform(0.5, 2.5) * time) + rng.normal(0, 0.01, len(time))
    found = scalogram(signal, scales=scales, width=112)
    assert relative_error(found, pywt_scalogram(signal, scales, 112)) < 0.01


def test_scalogram_takes_any_batch_shape():
    windows = np.random.default_rng(0).normal(size=(40, 3, 256))
    found = scalogram(windows, scales=[9, 2, 30], width=16)
    assert found.shape == (40, 3, 3, 16)
    assert_allclose(found[37, 1], scalogram(windows[37, 1], scales=[9, 2, 30], width=16), rtol=1e-4)


def test_wrong_settings_are_named():
    with pytest.raises(JudderError, match="cgau1 to cgau8, not 'haar'"):
        scalogram(np.ones(99), scales=[2], wavelet="haar", width=4)
    with pytest.raises(JudderError, match="hop"):
        spectrogram(np.ones(99), n_fft=32, hop=0, sample_rate=1)


def sine(hz, rate):
    return np.sin(2 * np.pi * hz * np.arange(rate) / rate)


def test_resampling_keeps_the_band_and_lets_nothing_alias():
    found = resample(9.8 + sine(1000, 48_000) + sine(10_000, 48_000), sample_rate=48_000, to=12_000)
    assert_allclose(found[200:-200], 9.8 + sine(1000, 12_000)[200:-200], atol=1e-3)
    assert abs(found - 9.8).max() < 1.5


@pytest.mark.parametrize("seed", range(10))
def test_blocks_of_any_size_give_the_same_windows(seed):
    rng = np.random.default_rng(seed)
    samples = rng.normal(size=(2, 5000)).astype(np.float32)
    blocks = np.split(samples, np.unique([1, 3, *rng.integers(1, 5000, 30)]), axis=1)
    rate = rng.choice([1000, 1234, 4000])
    whole, pieces = (
        np.concatenate(list(windowed(low_passed(resampled(each, rate, 1000)), 100, 7)))
        for each in ([samples], blocks)
    )
    assert whole.shape == (round(5000 * 1000 / rate) // 100, 2, 100)
    assert_allclose(pieces, whole, atol=1e-5)


def frontend(**changes):
    transform = Spectrogram(n_fft=32, hop=5, bins=17, remove_mean=False)
    settings = {"sample_rate": 12_000, "low_pass": True, "window": 100, "transform": transform}
    settings |= {"channels": ["x"], "units": [None], "height": 128, "width": 128}
    return Frontend(**settings | changes)


def test_nothing_in_the_band_tells_a_resampled_signal_from_a_native_one():
    def conditioned(rate):
        samples = sum(sine(hz, rate) for hz in (500, 4700, 5300, 5600, 5950))
        signal = Source.of_recording(Recording(samples, rate)).select()
        return np.hstack(list(frontend().condition(signal)))[0, 300:-300]

    assert_allclose(conditioned(48_000), conditioned(12_000), atol=2e-3)
    kept = np.abs(np.fft.rfft(conditioned(12_000)[:6000]))[[250, 2350, 2800]] / 3000
    assert_allclose(kept, [1, 1, 0], atol=1e-3)


def test_the_papers_picture_is_min_max_viridis_enlarged_by_nearest_neighbour():
    windows = np.random.default_rng(0).normal(size=(3, 2, 100)).astype(np.float32)
    images = frontend(channels=["x", "y"], units=[None, None]).images(windows)
    assert images.shape == (6, 3, 128, 128)
    db = 10 * np.log10(mlab.specgram(windows[1, 1].astype(float), 32, 12_000, noverlap=27)[0])
    colours = colormaps["viridis"]((db - db.min()) / np.ptp(db))[..., :3]
    rows, columns = (((np.arange(128) + 0.5) * size / 128).astype(int) for size in db.shape)
    assert_allclose(images[3].transpose(1, 2, 0), 2 * colours[rows][:, columns] - 1, atol=0.02)
