"""Other text files of the kinds in instruments/: printed rows, settings, stamps and cut ends."""

import json
from datetime import datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose

from judder import JudderError, read, recording, units
from judder.io import text

SAMPLES = np.random.default_rng(0).normal(size=(2, 300)).round(3)
START = datetime(2026, 3, 1, 9, 59, 59)


@pytest.fixture
def parse(tmp_path):
    def parse(lines, end="\n", encoding="utf-8"):
        (tmp_path / "a.txt").write_text("\n".join(lines) + end, encoding)
        return read(tmp_path / "a.txt")

    return parse


def rows(row):
    """At 100 Hz. x and y are samples, and i and j the same as counts."""
    return [
        row.format(
            n=n,
            t=n / 100,
            ms=10 * n,
            at=START + timedelta(seconds=n / 100),
            x=x,
            y=y,
            i=round(512 + 50 * x),
            j=round(512 + 50 * y),
        )
        for n, (x, y) in enumerate(SAMPLES.T.tolist())
    ]


@pytest.mark.parametrize("pieces", [False, True])
@pytest.mark.parametrize(
    ("heading", "row", "names", "rate"),
    [
        ([], "[{at:%H:%M:%S.%f}] {x}, {y}", "ch2 ch3", 100),
        ([], "{at:%H:%M:%S.%f} > {x} {y}", "ch2 ch3", 100),
        ([], "{at:%Y-%m-%d %H:%M:%S,%f} - {x};{y}", "ch2 ch3", 100),
        ([], "{at:%H:%M:%S.%f}\t{x},{y}", "ch2 ch3", 100),
        ([], "{at:%H:%M:%S.%f} | {x},{y}", "ch2 ch3", 100),
        (["09:59:58.0 -> Ready!", "09:59:58.1 -> a,b"], "{at:%H:%M:%S.%f} -> {x},{y}", "a b", 100),
        (["x:.3 a2:0.1"], "{at:%H:%M:%S.%f} -> a1:{x} a2:{y}", "a1 a2", 100),
        (["Sample rate: 100 Hz"], "AcX = {x:7} | AcY = {y:7}", "AcX AcY", 100),
        ([], "X: {x} g\tY: {y} m/s^2", "X Y", None),
        ([], "time={t};x={x};y={y}", "x y", 100),
        ([], '{{"millis": {ms}, "ax": {x}, "ay": {y}}}', "ax ay", 100),
        ([], "({x}, {y})", "ch1 ch2", None),
        ([], "{ms}: {x},{y}", "ch2 ch3", None),
        (["time,x,y,unused"], "{t},{x},{y},", "x y", 100),
        (["#t x y"], "{t} {x} {y}", "x y", 100),
        (["// time,x,y"], "{t},{x},{y}", "x y", 100),
        (["#Time,#X,#Y"], "{t},{x},{y}", "X Y", 100),
        (["at,x,y"], "{at:%M:%S.%f},{x},{y}", "x y", None),
        (["x,y,t0 = -0.1s,tInc = 1e-02,"], "{x},{y},,,", "x y", 100),
        (["X,x,y,Start,Increment", "Sequence,V,V,0,0.01"], "{n},{x},{y},", "x y", 100),
        (["Name,x,y", "Unit,g,g", "time,x,y"], "{t},{x},{y}", "x y", 100),
        (["t;x;y", "s;g;g", "a;b;c", "", "Range: 1;Range: 5;Range: 5"], "{t};{x};{y}", "x y", 100),
        (["t;x;y", "s;g;g", "1;2;x", "on;on;on", "none;IEPE;IEPE"], "{t};{x};{y}", "x y", 100),
        (["Gain: 20 dB", "Level in dB: off"], "{x},{y}", "ch1 ch2", None),
    ],
)
def test_a_layout_gives_its_samples(heading, row, names, rate, pieces, parse, monkeypatch):
    if pieces:
        monkeypatch.setattr(text, "_WHOLE", 0)
        monkeypatch.setattr(text, "_PIECE", 900)
    found = parse([*heading, *rows(row)], end="" if pieces else "\r\n")
    assert (" ".join(found.channels), found.sample_rate) == (names, rate)
    assert_allclose(found.samples, SAMPLES, atol=1e-6)


def test_printed_rows_keep_their_units_and_their_decimal_commas(parse):
    assert parse(rows("X: {x} g, Y[mm/s]: {y}")).units == ("g", "mm/s")
    found = parse([row.replace(".", ",") for row in rows("X={x}; Y={y}")])
    assert_allclose(found.samples, SAMPLES, atol=1e-6)


@pytest.mark.parametrize(
    "row", ["[{at:%H:%M:%S.%f}] {i},{j}", "{ms} -> {i:04},{j:04}", "{i:04},{j:04}"]
)
def test_two_counts_are_not_one_number(row, parse):
    assert_allclose(parse(rows(row)).samples, 512 + 50 * SAMPLES, atol=0.51)


@pytest.mark.parametrize("banner", [[], ["ADXL335 ready"]])
@pytest.mark.parametrize("row", ["{at:%H:%M:%S.%f}\t{i},{j}", "A: {i},{j}", "{i},{j}"])
def test_many_pairs_tell_by_their_digits_and_a_few_are_refused(row, banner, parse):
    assert_allclose(parse(banner + rows(row)).samples, 512 + 50 * SAMPLES, atol=0.51)
    with pytest.raises(JudderError, match="two columns, or one number"):
        parse(rows(row)[:50])


@pytest.mark.parametrize("cell", ["load=50", "WT901(f1:3c:9a:07)", "seq:{n}"])
@pytest.mark.parametrize("separator", ",\t")
def test_a_column_of_text_with_numbers_in_it_is_only_text(cell, separator, parse):
    lines = ["at,tag,x [g],y [g]", *rows(f"{{at:%Y-%m-%d %H:%M:%S.%f}},{cell},{{x}},{{y}}")]
    found = parse([line.replace(",", separator) for line in lines])
    assert (found.channels, found.units, found.sample_rate) == (("x", "y"), ("g", "g"), 100)


def test_a_torn_first_row_is_left_out_with_a_note(parse):
    found = parse(["10:00:00.000 -> .25,0.5", *rows("{at:%H:%M:%S.%f} -> {x},{y},{x}")])
    assert (found.samples.shape, "above line 2" in found.notes[0]) == ((3, 300), True)


def test_a_header_settles_it(parse):
    few = rows("{at:%H:%M:%S.%f}\t{i},{j}")[:50]
    assert [len(parse([top, *few]).channels) for top in ("time\ta,b", "time\ta")] == [2, 1]
    assert len(parse(["Zeit\tLager 1, axial", *(row.replace(".", ",") for row in few)]).units) == 1


@pytest.mark.parametrize("line", ["y:0.5,x:0.25", "x:0.5", "x:nan,y:0.5", "Sensor reset"])
def test_a_printed_row_unlike_the_others_is_named(line, parse):
    lines = rows("x:{x},y:{y}")
    with pytest.raises(JudderError, match="line 201"):
        parse([*lines[:200], line, *lines[200:]])


SETTINGS = ["Record Length,300", "Sample Interval,1e-2", ",", "Source,{}", "Vertical Units,V"]


def beside(row, blank=","):
    return [
        line.replace("A", setting.format("CH1")).replace("B", setting.format("CH2"))
        for line, setting in zip(rows(row), SETTINGS + [blank] * 295, strict=True)
    ]


@pytest.mark.parametrize(
    ("lines", "names"),
    [
        (beside("A,,{t},{x},,B,,{t},{y}"), ("CH1", "CH2")),
        (beside("A,{t},{x},{y}"), ("ch4", "ch5")),
        ([line.rstrip(",") for line in beside("{x},{y},,A")], ("ch1", "ch2")),
        (["x,y,,Model,S1", *beside("{x},{y},,A")], ("x", "y")),
    ],
)
def test_settings_beside_the_samples_lose_no_row(lines, names, parse):
    found = parse(lines)
    assert (found.channels, found.sample_rate, found.notes) == (names, 100, [])
    assert_allclose(found.samples, SAMPLES, atol=1e-6)


def test_a_channel_that_ends_early_is_not_taken_for_settings(parse):
    with pytest.raises(JudderError, match="line 22: column z is empty"):
        parse(["x,state,z,y", *rows("{x},ok,1.5,{y}")[:20], *rows("{x},,,{y}")[20:]])


@pytest.mark.parametrize(
    ("style", "step_ms", "start_ms"),
    [
        ("{}:{}:{}:{}", 5, 0),
        ("{}:{}:{}:{}", 5, 500),
        ("{}:{}:{}.{}", 5, 0),
        ("{}:{}:{}.{}", 20, 500),
        ("{:02}:{:02}:{:02}:{:03}", 1, 500),
    ],
)
def test_a_clocks_unpadded_fields_give_the_rate(style, step_ms, start_ms, parse):
    stamps = (START + timedelta(milliseconds=start_ms + step_ms * n) for n in range(1200))
    fields = (style.format(s.hour, s.minute, s.second, s.microsecond // 1000) for s in stamps)
    found = parse(["at,x", *(f"2026-3-1 {each},{n % 7}.5" for n, each in enumerate(fields))])
    assert (found.sample_rate, found.notes) == (1000 / step_ms, [])


@pytest.mark.parametrize(
    "style",
    [
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%d.%m.%Y %H:%M:%S,%f",
        "%m/%d/%Y %I:%M:%S.%f %p",
        "%d-%b-%Y %H:%M:%S.%f",
        "%d.%m.%y;%H:%M:%S.%f",
        "%H:%M:%S.%f;%Y-%m-%d",
    ],
)
@pytest.mark.parametrize(
    ("hours", "said"), [(0, ""), (13, "13 hour"), (24, "1 day"), (72, "3 day")]
)
@pytest.mark.parametrize(
    "start", [datetime(2026, 1, 31, 23, 59, 59), datetime(2026, 3, 4, 12, 59, 59)]
)
def test_a_gap_is_measured_however_its_dates_are_written(
    style, hours, said, start, parse, monkeypatch
):
    monkeypatch.setattr(recording, "BLOCK_VALUES", 400)
    stamps = (start + timedelta(seconds=n / 100, hours=hours * (n >= 200)) for n in range(300))
    found = parse([f"{stamp:{style}};{x}" for stamp, x in zip(stamps, SAMPLES[0], strict=True)])
    assert (found.sample_rate, len(found.notes)) == (100, bool(hours))
    assert said in "".join(found.notes)


def timed(times):
    return ["time,x", *(f"{t:.7f},{n % 11}.5" for n, t in enumerate(times))]


@pytest.mark.parametrize(("size", "count"), [(1000, 8), (4096, 3)])
def test_a_few_long_packets_leave_the_rate_open_too(size, count, parse):
    packet, place = np.divmod(np.arange(size * count), size)
    assert parse(timed(packet + place * 2e-5)).sample_rate is None


def test_a_fraction_of_fixed_width_after_a_colon_is_a_fraction(parse):
    lines = [f"10:15:{n // 1000:02}:{n % 1000 * 10:04},{n % 7}.5" for n in range(500, 2500)]
    assert (parse(lines).sample_rate, parse(lines).notes) == (1000, [])


def test_counts_do_not_take_the_unit_of_their_scale(parse):
    assert parse(["Vertical Units,V", "Vertical Scale,0.5", *rows("{i},")]).units == (None,)


@pytest.mark.parametrize("seed", range(60))
def test_packets_give_the_true_rate_or_none(seed, parse):
    rng = np.random.default_rng(seed)
    size, share = rng.choice([2, 8, 32, 200, 1000]), rng.choice([0, 0.02, 0.5, 0.84, 0.95])
    sizes = rng.integers(size // 2 + 1, 2 * size, 3000) if seed % 2 else np.full(3000, size)
    firsts = np.repeat(np.cumsum(sizes) - sizes, sizes)[:20_000]
    steps = share * (np.arange(len(firsts)) - firsts)
    steps += (seed % 3 == 0) * share * rng.uniform(0, 0.5, len(steps))
    found = parse(timed((firsts + steps) / 5000))
    if found.sample_rate:
        assert found.sample_rate == pytest.approx(5000, rel=0.03)
    else:
        assert "packets" in found.notes[0]


@pytest.mark.parametrize(
    "times",
    [
        np.arange(8000) / 5000 + np.arange(8000) // 1000 * 60,
        np.arange(8000) / 5000 + np.searchsorted([900, 4000, 4500, 7000], np.arange(8000)) * 0.1,
        np.arange(8000) % 1000 / 5000,
    ],
)
def test_true_gaps_keep_the_rate(times, parse):
    found = parse(timed(times))
    assert (found.sample_rate, "gap" in found.notes[0]) == (5000, True)


@pytest.mark.parametrize("row", ["{x:.4e}", "{t},{x:.3f}", "{t};{i}", "x:{x:.3e}", "{t} {x:.2E}"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_that_is_cut_anywhere_in_its_last_line_gives_only_true_samples(row, encoding, parse):
    *lines, last = rows(row)
    whole = parse([*lines, last], "", encoding)
    assert whole.samples.shape[1] == 300
    for length in range(1, len(last)):
        found = parse([*lines, last[:length]], "", encoding)
        assert_allclose(found.samples, whole.samples[:, :-1])
        assert "cut short" in " ".join(found.notes)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (json.dumps({"x": SAMPLES.T.tolist()}, indent=1).split("\n"), "JSON"),
        (json.dumps(SAMPLES[0].tolist(), indent=0).split("\n"), "JSON"),
        (["[", *rows("[{x}, {y}],"), "]"], "JSON"),
        ([json.dumps(np.tile(SAMPLES, 50).tolist())], "JSON"),
        (rows('{{"t": {t}, "x": [{x}, {y}]}}'), "JSON"),
        ([",".join(map(str, row)) for row in SAMPLES], "300 columns and only 2 row"),
        (["Frequenz;Amplitude", *rows("{t};{x}")], "spectrum"),
        (["index,Hz,X", *rows("{n},{t},{x}")], "spectrum"),
        (["X,FFT,Start,Increment", "Sequence,V,0,12", *rows("{n},{i},")], "spectrum"),
        ([f"{part}: {row}" for row in rows("{x},{y}") for part in ("Acc", "Gyro")], "take turns"),
        (["Order,mm/s", *rows("{t},{x}")], "spectrum"),
        (["fft_x,fft_y", *rows("{i},{j}")], "spectrum"),
        (["Horizontal Units,Hz", *rows("{t},{x}")], "spectrum"),
        (["time,level [dBFS]", *rows("{t},{x}")], "decibels"),
        (["x (g²/Hz)", *rows("{i}")], "spectrum"),
        (["Werte in dB", "", *rows("{i}.5")], "decibels"),
        (["Left then right, on alternate lines.", *rows("{x}")], "take turns"),
    ],
)
def test_what_is_no_table_of_samples_is_refused(lines, message, parse):
    with pytest.raises(JudderError, match=message):
        parse(lines)


def test_a_frequency_or_a_level_beside_a_waveform_is_a_channel(parse):
    found = parse(["time,freq [Hz],x,AE [dB]", *rows("{t},{ms},{x},{i}")])
    assert found.channels == ("freq", "x", "AE")


@pytest.mark.parametrize(
    ("spelled", "usual"),
    [
        *[(each, "m/s2") for each in ["m/s²", "m·s⁻²", "m s^-2", "m/s**2", "M/SEC^2", "㎨"]],
        *[(each, "g") for each in ["G-s", "G\u2019s", "g peak", "g_pk", "gPk", "g 0-pk"]],
        *[(each, "in/s") for each in ["inch/sec", "in./sec.", "IPS pk", "in per second"]],
        ("µm/sec", "um/s"),
        ("mm/Sek", "mm/s"),
    ],
)
def test_spellings_of_a_unit(spelled, usual):
    assert units.factor(spelled, usual) == 1


@pytest.mark.parametrize("spelled", ["g pk-pk", "g rms", "mV/g", "in", "pk"])
def test_what_is_not_the_samples_unit_converts_to_none(spelled):
    assert units.quantity(spelled) is None


@pytest.mark.parametrize("padding", range(3))
def test_utf_8_is_kept_wherever_its_first_bytes_end(padding, parse):
    found = parse(["x [m/s²],y" + " " * padding, *rows("{x}," + "正常" * 20)])
    assert found.units == ("m/s²",)
