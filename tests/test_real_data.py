"""On real recordings, which are not in the repository."""

import numpy as np
import pytest
from matplotlib import mlab

import judder
from judder import Dataset, JudderError, read
from judder.data.inspection import inspect
from judder.data.stages import find_stages
from judder.transforms import scalogram, spectrogram
from support import pywt_scalogram, relative_error

NINE = [0, np.pi / 4, np.pi / 2]
FORMATS = {  # channels, samples, rate, and how the first channel starts
    "raw1.tdms": (7, 2000, 50_000, [-0.18402661, 0.14801477]),
    "raw_timestamps.tdms": (1, 128, 1000, []),
    "Sample_UFF58_ascii.uff": (1, 79_292, 65_536, [-0.0147553]),
    "Sample_UFF58b_bin.uff": (1, 79_292, 65_536, [-0.0147553]),
    "time-history-not-all-columns-filled.uff": (1, 13, 20_000, [-3.81956]),
    "short.lvm": (2, 10, 25_600, [0.914018]),
    "long_single_header_multi_ch.lvm": (3, 16_384, 1023.54, [0.05253]),
    "with_comments.lvm": (3, 9, 1.25, [1.833787]),
    "with_empty_fields.lvm": (3, 7, 1000, [-0.011923]),
    "test-44100Hz-le-1ch-4bytes-rf64.wav": (1, 4410, 44_100, []),
    "test-48000Hz-2ch-64bit-float-le-wavex.wav": (2, 480, 48_000, []),
    "test-8000Hz-le-2ch-1byteu.wav": (2, 800, 8000, []),
    "test-8000Hz-le-3ch-5S-24bit.wav": (3, 5, 8000, [-1]),
    "testdouble_7.4_GLNX86.mat": (1, 9, None, NINE),
    "testhdf5_7.4_GLNX86.mat": (1, 9, None, NINE),
    "teststruct_7.4_GLNX86.mat": (1, 3, None, [2**0.5, np.e, np.pi]),
    "femto-acc.csv": (6, 2560, None, [9]),
    "2004.02.12.10.32.39": (4, 20_480, None, [-0.049]),
    "2004.02.19.06.22.39": (4, 20_480, None, []),
    "seu-preamble.csv": (8, 5, None, [-0.16699]),
}


@pytest.mark.parametrize("name", FORMATS)
def test_field_files(name, shared):
    count, length, rate, start = FORMATS[name]
    found = read(shared / "formats" / name)
    assert (found.samples.shape, found.sample_rate) == ((count, length), rate)
    assert found.samples[0, : len(start)] == pytest.approx(start, rel=1e-5)


def test_the_particulars_of_field_files(shared):
    folder = shared / "formats"
    special = {"Digital_Input.tdms", "non_ascii_header.uff"}
    assert {path.name for path in folder.iterdir()} == set(FORMATS) | special
    (digital,) = inspect(folder / "Digital_Input.tdms").files
    assert [channel.sample_rate for channel in digital.channels] == [2000, 40, 0.8]
    with pytest.raises(JudderError, match="FRF"):
        read(folder / "non_ascii_header.uff")
    text, binary = (read(folder / f"Sample_UFF58{end}.uff") for end in ("_ascii", "b_bin"))
    assert text.units == binary.units == ("Pa",)
    assert np.allclose(text.samples, binary.samples, atol=1e-6)
    assert read(folder / "time-history-not-all-columns-filled.uff").units == ("m/s²",)
    assert abs(read(folder / "test-8000Hz-le-2ch-1byteu.wav").samples.mean()) < 0.01
    assert "empty channels" in read(folder / "with_empty_fields.lvm").notes[0]


@pytest.mark.parametrize(
    "name", ["cwru", "cwru/unseen-size.csv", "paderborn", "hit-sm", "mfpt", "femto", "nasa-milling"]
)
def test_every_manifest_loads_with_rates_and_no_false_duplicates(name, shared):
    files = inspect(shared / name).files
    assert [file.error for file in files if file.error] == []
    assert all(file.channels[0].sample_rate for file in files)
    assert not [note for file in files for note in file.notes if "Duplicates" in note]


def test_a_copy_of_cwru_is_listed_as_its_own_manifest_lists_it(cli, shared, tmp_path):
    def facts(dataset):
        columns = (
            "channel",
            "sample_rate",
            "label",
            "asset",
            "bearing",
            "mils",
            "clock",
            "load_hp",
        )
        return {e.recording.name: [e.metadata[column].text for column in columns] for e in dataset}

    assert cli("fetch", "cwru", "--from", shared / "cwru", "--out", tmp_path).status == 0
    found = facts(Dataset(tmp_path))
    assert found.pop("174.mat")[:2] == ["X173_DE_time", "48000"]
    assert found == facts(Dataset(shared / "cwru"))


@pytest.mark.parametrize(
    "name",
    [
        *(f"cwru/{number}.mat" for number in (97, 105, 118, 130, 144, 209, 3005)),
        "hit-sm/IR8_900.mat",
        "mfpt/OuterRaceFault_vload_1.mat",
        "nasa-milling/case01_run04.npz",
    ],
)
def test_transforms_match_their_oracles(name, shared):
    signal, scales = read(shared / name).samples[0, :5000], np.arange(1, 257)
    found = scalogram(signal, scales=scales, width=224)
    assert relative_error(found, pywt_scalogram(signal, scales, 224)) < 0.01
    expected = 10 * np.log10(mlab.specgram(signal.astype(float), 32, 12_000, noverlap=27)[0])
    assert abs(spectrogram(signal, n_fft=32, hop=5, sample_rate=12_000) - expected).max() < 0.01


@pytest.mark.parametrize("name", ["serevit", "p2vit"])
def test_cwru_at_a_held_out_load(name, shared):
    data = Dataset(shared / "cwru").where(mils=[7, 21, ""], fault_end=["DE", "none"])
    model = judder.train(data.where(load_hp=[0, 1, 2]), model=name, progress=False)
    result = judder.evaluate(data.where(load_hp=3), from_model=model, progress=False)
    assert (result.recordings.count, result.accuracy, result.split) == (11, 1, "seen assets")
    assert result.windows.accuracy >= 0.99


def test_nasa_milling_skips_its_corrupt_cut(cli, shared):
    run = cli(
        "evaluate", shared / "nasa-milling", "--model=p2vit", "--folds=2", "--epochs=3", "--json"
    )
    (result,) = run.json
    assert (run.status, result["recordings"]["count"], result["split"]) == (
        0,
        145,
        "held-out assets",
    )
    assert any("Skipped" in note and "case02_run01" in note for note in result["notes"])


def test_em_stages_of_phm2010_are_in_order(shared):
    rows = np.hstack([read(shared / f"phm2010/c{n}_wear.csv").samples[-3:] for n in (1, 4, 6)])
    cuts = [judder.Recording([0.0])] * rows.shape[1]
    dataset = Dataset.from_recordings(cuts, flute_1=rows[0], flute_2=rows[1], flute_3=rows[2])
    low, high = find_stages(dataset, "em").limits_um
    assert 40 < low < 100 < high < 160
