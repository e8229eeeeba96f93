"""One contract for every format, then each format's own traps."""

import gzip
import pickle
import re
import struct
import tempfile
import zipfile
from datetime import datetime, timedelta

import h5py
import hdf5storage
import numpy as np
import openpyxl
import polars as pl
import pytest
import pyuff
import scipy.io
import soundfile
from nptdms import ChannelObject, TdmsWriter
from numpy.testing import assert_allclose, assert_array_equal

import judder
import writers
from judder import JudderError, read, recording
from judder.io import FORMATS, tdms_segments

RATE = 4000
SAMPLES = np.random.default_rng(0).uniform(-0.9, 0.9, (2, 600)).astype(np.float32)
X, Y = SAMPLES


@pytest.fixture(params=writers.FORMATS)
def written(request, tmp_path):
    write, *expected = writers.FORMATS[request.param]
    folder = tmp_path / "mesure [1] é"
    folder.mkdir()
    write(folder / request.param, SAMPLES, RATE)
    return folder / request.param, *expected


def test_every_reader_is_under_the_contract():
    tested = {FORMATS.get("." + name.lower().rpartition(".")[2]) for name in writers.FORMATS}
    assert tested == {None, *FORMATS.values()}


def test_samples_and_metadata_come_back_and_nothing_is_written(written):
    path, names, has_rate, has_unit = written
    found = read(path)
    assert found.samples.dtype == np.float32
    assert_allclose(found.samples, SAMPLES, atol=1e-6)
    assert list(found.channels) == names
    assert found.sample_rate == (RATE if has_rate else None)
    assert found.units == (("g", "g") if has_unit else (None, None))
    assert found.notes == []
    assert list(path.parent.iterdir()) == [path]


def test_selection_is_in_the_order_asked_and_a_given_rate_wins(written):
    path, names, has_rate, _ = written
    found = read(path, channel=names[::-1], sample_rate=999)
    assert_allclose(found.samples, SAMPLES[::-1], atol=1e-6)
    assert found.sample_rate == 999
    assert any("4000 Hz" in note for note in found.notes) == has_rate
    with pytest.raises(JudderError, match=f"no channel 'z'.*{names[1]}"):
        read(path, channel="z")


def test_block_size_changes_nothing(written, monkeypatch):
    whole = read(written[0])
    monkeypatch.setattr(recording, "BLOCK_VALUES", 140)
    assert_array_equal(read(written[0]).samples, whole.samples)


def test_a_cut_file_is_refused_by_name_or_gives_only_true_samples(written):
    path = written[0]
    whole = path.read_bytes()
    for size in [0, 1, 30, *np.random.default_rng(1).integers(len(whole), size=8)]:
        path.write_bytes(whole[:size])
        try:
            found = read(path).samples
        except JudderError as error:
            assert path.name in str(error)
        else:  # a number in text may lose its last digits
            assert_allclose(found[:, :-1], SAMPLES[: len(found), : found.shape[1] - 1], atol=1e-6)


def test_a_foreign_file_is_refused_by_name(written):
    written[0].write_bytes(np.random.default_rng(2).bytes(5000))
    with pytest.raises(JudderError, match=written[0].name):
        read(written[0])


@pytest.mark.parametrize(  # the other formats' writers cannot write NaN
    "name", [name for name in writers.FORMATS if not re.search("WAV|flac|uff|bwf|aiff", name)]
)
def test_nan_is_refused_with_its_place(name, tmp_path):
    damaged = SAMPLES.copy()
    damaged[1, 299] = np.nan
    writers.FORMATS[name][0](tmp_path / name, damaged, RATE)
    with pytest.raises(JudderError, match=r"sample 300|line 3[0-2]\d"):
        read(tmp_path / name)
    if not name.endswith((".lvm", "lvm.txt", ".xlsx")):  # which are checked whole
        assert read(tmp_path / name, channel=writers.FORMATS[name][1][0]).samples.shape == (1, 600)


def save_mat(path, variables, version="5"):
    if version == "5":
        scipy.io.savemat(path, variables, do_compression=True)
    else:
        hdf5storage.savemat(str(path), variables, format="7.3", store_python_metadata=False)
    return path


@pytest.mark.parametrize("version", ["5", "7.3"])
@pytest.mark.parametrize(
    ("variables", "names", "rate"),
    [
        ({"fs": 4000.0, "x": SAMPLES}, ["ch1", "ch2"], 4000),
        ({"Fs": 4000.0, "x": SAMPLES.T.copy()}, ["ch1", "ch2"], 4000),
        ({"s": {"a": X, "b": Y, "rate": 25.0, "sr": 4000.0, "note": "hi"}}, ["s.a", "s.b"], 4000),
        ({"a": X, "b": Y, "rate": 25.0}, ["a", "b"], None),
        ({"a": X, "b": Y, "meta": {"dt": 0.00025}}, ["a", "b"], 4000),
        ({"a": X, "b": Y, "t": np.arange(600) / 4000}, ["a", "b"], 4000),
        ({"a": X, "b": Y, "gains": np.array([1.0, 3.0, 2.0])}, ["a", "b"], None),
        ({"m": np.column_stack([np.arange(600) / 7, X, Y])}, ["ch2", "ch3"], None),
    ],
)
def test_mat_layouts(variables, names, rate, version, tmp_path):
    found = read(save_mat(tmp_path / "a.mat", variables, version))
    assert (list(found.channels), found.sample_rate) == (names, rate)
    assert_array_equal(found.samples, SAMPLES)


def test_mat_prefers_its_own_number_and_says_so(tmp_path):
    both = {"X098_DE_time": X, "X099_DE_time": Y, "X099RPM": 1750, "ans": X[:300]}
    found = read(save_mat(tmp_path / "99.mat", both))
    assert found.channels == ("X099_DE_time",)
    assert "X098_DE_time" in found.notes[0]
    assert_array_equal(read(tmp_path / "99.mat", channel="DE").samples[0], Y)
    assert_array_equal(read(tmp_path / "99.mat", channel="X098_DE_time").samples[0], X)
    found = read(save_mat(tmp_path / "174.mat", {"X173_DE_time": X}))
    assert "X173_DE_time" in found.notes[0]


def test_variables_of_different_lengths_need_a_choice(tmp_path):
    with pytest.raises(JudderError, match=r"different lengths.*a \(600 samples\), b \(300"):
        read(save_mat(tmp_path / "a.mat", {"a": X, "b": Y[:300]}))


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT"])
def test_wav_amplitude_is_the_same_at_every_depth(subtype, tmp_path):
    sine = 0.5 * np.sin(np.arange(4000) / 3)
    soundfile.write(tmp_path / "a.wav", sine, RATE, subtype)
    found = read(tmp_path / "a.wav")
    assert_allclose(found.samples[0], sine, atol=0.01)
    assert found.units == (None,)


@pytest.mark.parametrize("name", ["a.WAV", "a.tdms"])
def test_a_crash_loses_only_the_end_and_is_reported(name, tmp_path):
    path = tmp_path / name
    writers.FORMATS[name][0](path, SAMPLES, RATE)
    path.write_bytes(path.read_bytes()[:-203])
    found = read(path)
    assert 500 < found.samples.shape[1] < 600
    assert_allclose(found.samples, SAMPLES[:, : found.samples.shape[1]], atol=1e-6)
    assert "cut short" in found.notes[0]


@pytest.mark.parametrize("cut", [0, 203])
def test_large_tdms_chunks_are_read_in_place_as_nptdms_reads_them(cut, tmp_path, monkeypatch):
    scale = {"NI_Scaling_Status": "unscaled", "NI_Number_Of_Scales": 1, "wf_increment": 0.01}
    scale |= {"NI_Scale[0]_Scale_Type": "Linear", "NI_Scale[0]_Linear_Slope": 0.5}
    scale |= {"NI_Scale[0]_Linear_Y_Intercept": 1.0}
    counts = (SAMPLES * 1000).astype(np.int16)
    with TdmsWriter(tmp_path / "a.tdms") as writer:
        for _ in range(2):
            channels = [ChannelObject("g", str(n), row, scale) for n, row in enumerate(counts)]
            writer.write_segment([ChannelObject("g", "log", ["on", "off"]), *channels])
    whole = (tmp_path / "a.tdms").read_bytes()
    (tmp_path / "a.tdms").write_bytes(whole[: len(whole) - cut])
    expected = read(tmp_path / "a.tdms").samples
    assert_array_equal(expected[:, :600], counts / 2 + 1)
    monkeypatch.setattr(tdms_segments, "_LARGE_CHUNK_BYTES", 1)
    monkeypatch.setattr(recording, "BLOCK_VALUES", 140)
    assert_array_equal(read(tmp_path / "a.tdms").samples, expected)


def test_different_rates_are_never_stacked(tmp_path):
    fast, slow = {"wf_increment": 0.001}, {"wf_increment": 0.1}
    with TdmsWriter(tmp_path / "a.tdms") as writer:
        writer.write_segment([ChannelObject("g", "a", X, fast), ChannelObject("g", "b", Y, slow)])
    for options in [{}, {"sample_rate": 1000}, {"channel": ["g/a", "g/b"]}]:
        with pytest.raises(JudderError, match=r"different rates.*1000 Hz.*10 Hz"):
            read(tmp_path / "a.tdms", **options)
    assert read(tmp_path / "a.tdms", channel="b").sample_rate == 10


@pytest.mark.parametrize(("function", "name"), [(4, "FRF"), (9, "PSD")])
def test_uff_that_is_not_a_time_signal_is_refused_by_name(function, name, tmp_path):
    writers.uff(tmp_path / "a.uff", SAMPLES, RATE, function=function)
    with pytest.raises(JudderError, match=f"{name}.*not a time signal"):
        read(tmp_path / "a.uff")


def test_lvm_obeys_its_separators_and_counts_its_rows(tmp_path):
    writers.lvm(tmp_path / "a.lvm", SAMPLES, RATE)
    text = (tmp_path / "a.lvm").read_text().replace(".", ",").replace("\t600", "\t8")
    (tmp_path / "a.lvm").write_text(text.replace("\n", " \r\n"), newline="")
    assert_allclose(read(tmp_path / "a.lvm").samples, SAMPLES, atol=1e-6)


class Trap:
    def __reduce__(self):
        return pytest.fail, ("something was unpickled",)


def test_nothing_is_unpickled(tmp_path):
    writers.lvm(tmp_path / "a.lvm", SAMPLES, RATE)
    (tmp_path / "a.lvm.pkl").write_bytes(pickle.dumps(Trap()))
    assert read(tmp_path / "a.lvm").samples.shape == (2, 600)
    np.save(tmp_path / "a.npy", np.array([Trap()]))
    np.savez(tmp_path / "a.npz", x=np.array([Trap()]))
    for name in ("a.npy", "a.npz"):
        with pytest.raises(JudderError, match="pickled"):
            read(tmp_path / name)


def test_hdf5_tables_are_read_and_other_files_are_not(tmp_path):
    writers.hdf5(tmp_path / "other.h5", SAMPLES, RATE)
    (tmp_path / "secret").write_bytes(bytes(4800))
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["log"] = np.rec.fromarrays([np.arange(600) / RATE, X], names="time,acc")
        file["link"] = h5py.ExternalLink(str(tmp_path / "other.h5"), "rig")
        file.create_dataset("raw", (600,), "f8", external=[(str(tmp_path / "secret"), 0, 4800)])
    found = read(tmp_path / "a.h5")
    assert (found.channels, found.sample_rate) == (("log/acc",), RATE)


def test_time_stamps_in_parquet_and_excel_give_the_rate(tmp_path):
    stamps = [datetime(2024, 3, 14, 23, 59, 59) + timedelta(milliseconds=4 * n) for n in range(600)]
    pl.DataFrame({"at": stamps, "x": X, "state": ["on"] * 600}).write_parquet(
        tmp_path / "a.parquet"
    )
    book = openpyxl.Workbook()
    book.active.append(["Made by", "the logger", 2])
    sheet = book.create_sheet("data")
    for row in [("at", "x"), *zip(stamps, (X * 1e-9).tolist(), strict=True)]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    for name, scale in [("a.parquet", 1), ("a.xlsx", 1e-9)]:
        found = read(tmp_path / name)
        assert (found.channels, found.sample_rate) == (("x",), 250)
        assert_allclose(found.samples[0], X * scale, rtol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((SAMPLES.T,), "samples.T"),
        (([1, np.inf],), "sample 2 of channel ch1 is infinite"),
        (([1j, 2],), "real numbers"),
        ((X, 0), "positive"),
        ((SAMPLES, 1, ["a"]), "1 entries for 2"),
    ],
)
def test_a_recording_checks_what_it_is_given(arguments, message):
    with pytest.raises(JudderError, match=message):
        judder.Recording(*arguments)


def test_a_tdms_time_channel_times_only_channels_of_its_length(tmp_path):
    with TdmsWriter(tmp_path / "a.tdms") as writer:
        time, fast = np.arange(60) / 100, {"wf_increment": 0.001}
        channels = [("Time", time, {}), ("slow", X[:60], {}), ("fast", Y, fast)]
        writer.write_segment([ChannelObject("g", *each) for each in channels])
    rates = [read(tmp_path / "a.tdms", channel=name).sample_rate for name in ("slow", "fast")]
    assert rates == [100, 1000]


def test_a_setting_and_a_time_vector_that_disagree_give_no_rate(tmp_path):
    found = read(save_mat(tmp_path / "a.mat", {"x": X, "t": np.arange(600.0), "fs": 1000}))
    assert (found.sample_rate, "neither is used" in found.notes[0]) == (None, True)


def test_a_compressed_file_leaves_no_copy_and_may_not_swell_or_nest(tmp_path, monkeypatch):
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    monkeypatch.setattr("judder.io.limits._ANY_EXPANSION_BYTES", 1 << 20)
    writers.compressed(path := tmp_path / "a.csv.gz", SAMPLES, RATE)
    assert read(path).name == str(path)
    for content, message in [(path.read_bytes(), "twice"), (bytes(9 << 20), "200 times")]:
        path.write_bytes(gzip.compress(content))
        with pytest.raises(JudderError, match=message):
            read(path)
    assert list((tmp_path / "temp").iterdir()) == []


def test_an_open_document_sheet_is_read(tmp_path):
    cell = '<table:table-cell office:value-type="float" office:value="{}"/>'
    rows = "".join(f"<table:table-row>{cell.format(x)}</table:table-row>" for x in X)
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as file:
        file.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        file.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        file.writestr("content.xml", f'<table:table table:name="a">{rows}</table:table>')
    assert_allclose(read(tmp_path / "a.ods").samples[0], X)


@pytest.mark.parametrize("row", [1, 300, 600])
def test_a_row_of_a_spreadsheets_errors_is_refused(row, tmp_path):
    book = openpyxl.Workbook()
    for number, cells in enumerate([("x", "y"), *SAMPLES.T.tolist()]):
        book.active.append(["#N/A", "#REF!"] if number == row else cells)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(JudderError, match=f"line {row + 1}"):
        read(tmp_path / "a.xlsx")


@pytest.mark.parametrize("subtype", ["PCM_U8", "PCM_24", "FLOAT"])
@pytest.mark.parametrize("stated", [0, 1200, 0xFFFFFFFF])
def test_a_wav_whose_header_was_never_finished_is_read_whole(subtype, stated, tmp_path):
    soundfile.write(path := tmp_path / "a.wav", SAMPLES.T[:601].repeat(2, 0), RATE, subtype)
    whole, data = read(path), bytearray(path.read_bytes())
    at = data.index(b"data") + 4
    data[4:8], data[at : at + 4] = (
        struct.pack("<I", min(n, 2**32 - 1)) for n in (stated + at - 4, stated)
    )
    path.write_bytes(data)
    found = read(path)
    assert_array_equal(found.samples, whole.samples)
    assert "unfinished" in found.notes[0]


@pytest.mark.parametrize("tail", [b"LIST\x04\0\0\0INFO", b"TAG" + bytes(125), b"\0", bytes(512)])
def test_what_follows_a_wavs_samples_is_not_read_as_more(tail, tmp_path):
    writers.audio(path := tmp_path / "a.wav", SAMPLES, RATE)
    path.write_bytes(path.read_bytes() + tail)
    assert (read(path).samples.shape, read(path).notes) == ((2, 600), [])


def segments(path, *properties, values=X):
    with TdmsWriter(path) as writer:
        for each in properties:
            writer.write_segment([ChannelObject("g", "x", values, {"wf_increment": 0.001} | each)])
    return path


@pytest.mark.parametrize(
    ("starts_s", "gaps"), [([0, 0, 0], 0), ([0, 0.61, 1.19], 0), ([0, 0.6, 2], 1), ([0, 0, 9], 1)]
)
def test_tdms_segments_that_do_not_follow_on_are_noted(starts_s, gaps, tmp_path):
    stamps = ({"wf_start_time": datetime(2026, 1, 2) + timedelta(seconds=s)} for s in starts_s)
    notes = read(segments(tmp_path / "a.tdms", *stamps)).notes
    assert ["1 gap" in note and "sample 1,200" in note for note in notes] == [True] * gaps


@pytest.mark.parametrize("key", ["unit_string", "NI_Scale[0]_Linear_Slope"])
def test_a_tdms_channel_that_changes_its_unit_or_scale_is_refused(key, tmp_path):
    with pytest.raises(JudderError, match="changes its unit or scale"):
        read(segments(tmp_path / "a.tdms", {key: "g"}, {key: "V"}))


def test_raw_counts_never_get_the_unit_of_their_scale(tmp_path):
    counts = (1000 * X).astype(np.int16)
    raw = {"unit_string": "g", "NI_Scaling_Status": "unscaled"}
    np.savez(tmp_path / "a.npz", x=counts, unit="g", sensitivity=0.004)
    for path in segments(tmp_path / "a.tdms", raw, values=counts), tmp_path / "a.npz":
        assert (read(path).units, "scale" in read(path).notes[0]) == ((None,), True)
    scaled = raw | {"NI_Scaling_Status": "scaled", "NI_Scale[0]_Scale_Type": "Reciprocal"}
    assert read(segments(tmp_path / "b.tdms", scaled)).units == ("g",)


def test_a_spectrum_beside_a_waveform_is_left_out_and_alone_is_refused(tmp_path):
    spectrum = {"freq": np.arange(600) * 2.0, "amplitude": np.abs(Y)}
    found = read(save_mat(tmp_path / "a.mat", {"x": X, "fs": RATE} | spectrum))
    assert (found.channels, "a spectrum" in found.notes[0]) == (("x",), True)
    with TdmsWriter(tmp_path / "a.tdms") as writer:
        writer.write_segment([ChannelObject("g", *each) for each in spectrum.items()])
    for path in tmp_path / "a.tdms", save_mat(tmp_path / "b.mat", spectrum):
        with pytest.raises(JudderError, match="a spectrum"):
            read(path)


@pytest.mark.parametrize(("time", "gaps"), [("10:00:00,15", 0), ("10:00:00", 0), ("11:00:00", 1)])
def test_lvm_segments_that_do_not_follow_on_are_noted(time, gaps, tmp_path):
    lines = ["LabVIEW Measurement|", "Separator|Tab", "X_Columns|No", "***End_of_Header***|"]
    lines.insert(2, "Decimal_Separator|.")
    for start in "10:00:00", time:
        lines += ["|", "Channels|1|", "Samples|600|", "Date|2026/01/02|", f"Time|{start}|", "X0|0|"]
        lines += ["Delta_X|0.00025|", "***End_of_Header***||", "X_Value|x|Comment"]
        lines += [f"|{x}" for x in X]
    (tmp_path / "a.lvm").write_text("\n".join(lines).replace("|", "\t"))
    found = read(tmp_path / "a.lvm")
    assert (found.samples.shape, ["1 hour" in n for n in found.notes]) == ((1, 1200), [True] * gaps)


@pytest.mark.parametrize("even", [0, 1])
@pytest.mark.parametrize(  # pyuff cannot write single binary, which instruments/binary.ufb is
    ("binary", "double"), [(0, False), (0, True), (1, True)]
)
def test_uff_is_read_as_pyuff_reads_it(binary, even, double, tmp_path):
    writers.uff(tmp_path / "a.uff", SAMPLES[:, :599], RATE)
    sets = pyuff.UFF(str(tmp_path / "a.uff")).read_sets()
    form = {"binary": binary, "abscissa_spacing": even, "ord_data_type": 4 if double else 2}
    file = pyuff.UFF(str(tmp_path / "b.uff"))
    file.write_sets([each | form for each in sets], force_double=double)
    found = read(tmp_path / "b.uff")
    assert_allclose(found.samples, [each["data"] for each in file.read_sets()], rtol=1e-6)
    assert (found.sample_rate, found.notes) == (RATE, [])


@pytest.mark.parametrize(
    ("metre", "label", "unit"),
    [
        (1, "NONE", "m/s²"),
        (39.3700787, "NONE", "in/s²"),
        (1000, "mm/s^2", "mm/s^2"),
        (1000, "m/s2", None),
        (1, "V", "V"),
        (7, "NONE", None),
    ],
)
def test_a_uff_unit_comes_from_its_label_and_its_units_set(metre, label, unit, tmp_path):
    writers.uff(path := tmp_path / "a.uff", SAMPLES, RATE)
    text = path.read_text().replace(" g ".ljust(8), f" {label}".ljust(8))
    text = text.replace("g\n".rjust(8), f"{label}\n".rjust(8))
    path.write_text(f"    -1\n   164\n         9\n  {metre:.17E}  1.0D+00  1.0D+00\n    -1\n{text}")
    assert read(path).units == (unit, unit)


def test_a_run_up_with_its_speed_in_hz_is_no_spectrum(tmp_path):
    signals = {"x": X + 9.8, "freq": np.linspace(10, 30, 600)}
    with TdmsWriter(tmp_path / "a.tdms") as writer:
        step = {"wf_increment": 1 / RATE}
        writer.write_segment([ChannelObject("g", *each, step) for each in signals.items()])
    for path in tmp_path / "a.tdms", save_mat(tmp_path / "a.mat", signals | {"fs": RATE}):
        assert (len(read(path).channels), read(path).notes) == (2, [])


@pytest.mark.parametrize(
    ("name", "subtype"), [("a.wav", "ULAW"), ("a.w64", None), ("a.aiff", None)]
)
def test_other_kinds_of_audio_that_are_cut_short_say_so(name, subtype, tmp_path):
    soundfile.write(path := tmp_path / name, X, RATE, subtype)
    path.write_bytes(path.read_bytes()[:-200])
    assert "cut short" in read(path).notes[0]
