"""Delimited text as people really save it."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from judder import JudderError, read, recording
from judder.io import text


@pytest.fixture
def in_pieces(seed, monkeypatch):
    """For odd seeds, read as a large file is read."""
    if seed % 2:
        monkeypatch.setattr(text, "_WHOLE", 0)
        monkeypatch.setattr(text, "_PIECE", 900)


@pytest.fixture
def parse(tmp_path):
    def parse(lines, **options):
        (tmp_path / "a.csv").write_text("\n".join(lines) + "\n", encoding="utf-8")
        return read(tmp_path / "a.csv", **options)

    return parse


def values(count):
    return [f"{value:.4f}" for value in np.random.default_rng(0).normal(size=count)]


def random_file(rng):
    """A table saved in a random way: its bytes, and the cells, names, units and rate within."""

    def pick(*options):
        return options[rng.integers(len(options))]

    count, length = pick(1, 2, 3, 7), pick(40, 119, 121, 700)
    separator = pick(",", ";", "\t", "|", " ", "   ", ", ")
    comma = "," not in separator and pick(True, False)
    style, scale = pick("{:.6f}", "{:.5e}", "{:+.4f}", "{:g}"), pick(1, 1e-2, 50)
    cells = [[style.format(scale * v) for v in row] for row in rng.normal(size=(length, count))]
    header, timed = pick((False, False), (True, False), (True, True))
    names = [f"Kanal_ä{n}" if header else f"ch{n + 1}" for n in range(count)]
    unit = pick(None, "g", "m/s²") if header else None
    rows, titles, units = [list(row) for row in cells], list(names), [unit] * count
    if timed:
        rows = [[f"{n * 0.4:.1f}", *row] for n, row in enumerate(rows)]
        titles, units = ["Zeit", *titles], ["ms", *units]
    if comma:
        rows = [[cell.replace(".", ",") for cell in row] for row in rows]
    if unit and pick(True, False):
        rows = [titles, units, *rows]
    elif header:
        rows = [[f"{t} [{u}]" if u else t for t, u in zip(titles, units, strict=True)], *rows]
    if separator in ",;" and pick(True, False, False):
        rows = [[f'"{cell}"' for cell in row] for row in rows]
    trailing = pick("", "", separator) if count > 1 else ""
    lines = [separator.join(row) + trailing for row in rows]
    for _ in range(pick(0, 0, 3)):
        lines.insert(rng.integers(len(lines) + 1), "")
    preamble = pick(
        [],
        ["Messung: Pumpe 3", ""],
        ["# logged by DAQ v2.1", "# operator: unknown, shift 2"],
        [f"Setting {n}:{separator}{n}" for n in range(150)] + ["----"],
    )
    content = pick("\n", "\r\n", "\r").join([*preamble, *lines, *pick([], [""], ["", ""])])
    data = content.encode(pick("utf-8", "utf-8-sig", "utf-16", "cp1252"))
    return data, cells, names, unit, 2500 if timed else None


@pytest.mark.parametrize("seed", range(300))
def test_any_way_of_saving_gives_the_same_recording(seed, in_pieces, tmp_path):
    data, cells, names, unit, rate = random_file(np.random.default_rng(seed))
    path = tmp_path / ["a.csv", "a.txt", "a.dat", "a"][seed % 4]
    path.write_bytes(data)
    found = read(path)
    assert_array_equal(found.samples, np.array(cells, np.float32).T)
    assert (list(found.channels), set(found.units), found.sample_rate) == (names, {unit}, rate)


@pytest.mark.parametrize("seed", range(120))
def test_one_bad_cell_anywhere_names_its_line(seed, in_pieces, parse, monkeypatch):
    monkeypatch.setattr(recording, "BLOCK_VALUES", 200)
    rng = np.random.default_rng(seed)
    count, length = rng.integers(2, 5), rng.choice([8, 130, 400])
    rows = np.reshape(values(count * length), (length, count)).tolist()
    row, column = rng.choice([0, 1, length - 1, rng.integers(length)]), rng.integers(count)
    bad = rng.choice(["", "NaN", "inf", "oops", "#N/A", "1e999", "1.2.3", "missing", "extra"])
    rows[row][column : column + 1] = {"missing": [], "extra": ["1.5", "2.5"]}.get(bad, [bad])
    lines = ["A title", "", ",".join(f"c{n}" for n in range(count)), *map(",".join, rows)]
    with pytest.raises(JudderError, match=rf"a\.csv, line {row + 4}:"):
        parse(lines)


@pytest.mark.parametrize(
    ("header", "step"),
    [
        ("time", 1e-3),
        ("t", 1e-3),
        ("Time (ms)", 1),
        ("time_us", 1e3),
        ("Zeit [s]", 1e-3),
        ("時間 [ms]", 1),
        ("Time in ms", 1),
    ],
)
def test_a_time_column_gives_the_rate_and_is_no_channel(header, step, parse):
    found = parse([f"{header},x", *(f"{5 + n * step:g},{x}" for n, x in enumerate(values(99)))])
    assert (found.channels, found.sample_rate, found.notes) == (("x",), 1000, [])


@pytest.mark.parametrize(
    ("rate", "digits"), [(12000, 6), (12000, 4), (8000, 4), (25600, 5), (51200, 3), (48828.125, 9)]
)
def test_rounded_times_give_the_true_rate_and_no_false_alarm(rate, digits, parse):
    found = parse(["time,x", *(f"{n / rate:.{digits}f},{x}" for n, x in enumerate(values(20_000)))])
    assert found.sample_rate == pytest.approx(rate, rel=1e-5)
    assert found.notes == []


@pytest.mark.parametrize(
    "style",
    ["%Y-%m-%dT%H:%M:%S.%fZ", "%Y-%m-%d %H:%M:%S.%f", "%d.%m.%Y %H:%M:%S,%f", "%H:%M:%S.%f"],
)
@pytest.mark.parametrize("header", [["when;x"], []])
def test_time_stamps_give_the_rate_across_midnight(style, header, parse):
    start = datetime(2024, 2, 1, 23, 59, 59, 900_000)
    stamps = (start + timedelta(microseconds=500 * n) for n in range(400))
    found = parse(
        [*header, *(f"{s:{style}};{x}" for s, x in zip(stamps, values(400), strict=True))]
    )
    assert (found.samples.shape, found.sample_rate, found.notes) == ((1, 400), 2000, [])


def test_gaps_and_jitter_are_reported_and_do_not_bend_the_rate(parse, monkeypatch):
    monkeypatch.setattr(recording, "BLOCK_VALUES", 600)
    times = np.arange(1000) / 1000 + 0.5 * (np.arange(1000) >= 300)
    found = parse(["time,x", *map("{:.3f},{}".format, times, values(1000))])
    assert found.sample_rate == 1000
    assert "1 gap(s) or jump(s), 0.5 s in all, the first after sample 300" in found.notes[0]
    times = (np.arange(1000) + np.random.default_rng(0).uniform(-0.2, 0.2, 1000)) / 1000
    found = parse(["time,x", *map("{:.6f},{}".format, times, values(1000))])
    assert found.sample_rate == 1000
    assert "jitter" in found.notes[0]
    with pytest.raises(JudderError, match="backwards"):
        parse(["time,x", *map("{:.6f},{}".format, times[::-1], values(1000))])


@pytest.mark.parametrize("header", [[], ["timestamp,ch2"], [",ch2"], ["index,ch2"], [",0"]])
def test_a_ramp_of_unknown_unit_is_no_channel_and_gives_no_rate(header, parse):
    found = parse([*header, *(f"{n},{x}" for n, x in enumerate(values(50)))])
    assert (found.channels, found.sample_rate, found.samples.shape) == (("ch2",), None, (1, 50))
    assert "unknown unit" in found.notes[0]


def test_a_temperature_is_not_time(parse):
    found = parse(["T [°C],x", *(f"{20 + n / 10},{x}" for n, x in enumerate(values(50)))])
    assert found.channels == ("T", "x")


@pytest.mark.parametrize(
    ("line", "rate"),
    [
        ("Sample Rate: 12000 Hz", 12000),
        ("# fs = 25.6 kHz", 25600),
        ("Sampling frequency [Hz],5000", 5000),
        ("Sample interval;0,5;ms", 2000),
        ("Shaft rate: 25 Hz", None),
        ("Sample rate: 12,000", None),
    ],
)
def test_a_rate_in_the_preamble_is_used_only_if_it_is_clear(line, rate, parse):
    found = parse([line, *(f"{x},{x}" for x in values(50))])
    assert (found.sample_rate, found.samples.shape) == (rate, (2, 50))


def test_ambiguous_commas_are_refused_with_the_cause(parse):
    pairs = [f"{n % 7 + 1},{n % 5 + 11}" for n in range(50)]
    with pytest.raises(JudderError, match="two columns, or one number with a decimal comma"):
        parse(pairs)
    assert parse(["a,b", *pairs]).samples.shape == (2, 50)
    assert parse(["a", *pairs]).samples[0, 0] == pytest.approx(1.11)
    with pytest.raises(JudderError, match="thousands"):
        parse(["a\tb", *["1,234\t987", "456\t2,345"] * 20])


@pytest.mark.parametrize("cell", ["1.234,5", "1 234", "0.12 g", "(0.5)"])
def test_a_column_of_dressed_up_numbers_is_refused_not_dropped(cell, parse):
    with pytest.raises(JudderError, match="line 2: column a"):
        parse(["a;b", *(f"{cell};{x}" for x in values(50))])


def test_text_columns_and_a_cut_last_line_are_left_out_with_a_note(tmp_path):
    rows = "".join(f"{x},ok,{x}\n" for x in values(200))
    (tmp_path / "a.csv").write_text(f"a,state,b\n{rows}0.1")
    found = read(tmp_path / "a.csv")
    assert (found.channels, found.samples.shape) == (("a", "b"), (2, 200))
    assert "state holds text at the start" in found.notes[0]
    assert "cut short" in found.notes[1]


@pytest.mark.parametrize(
    "times",
    [
        np.arange(3200) // 32 * 3 + np.arange(3200) % 32 / 1000,
        np.flatnonzero(np.random.default_rng(0).random(3400) > 0.05)[:3200] / 1000,
    ],
)
def test_frequent_gaps_do_not_bend_the_rate(times, parse):
    found = parse(["time,x", *map("{:.3f},{}".format, times, values(3200))])
    assert (found.sample_rate, "gap" in found.notes[0]) == (1000, True)


def test_times_of_fixed_digits_raise_no_false_alarm(parse):
    found = parse(["time,x", *(f"{n / 25_600:g},{n % 7}" for n in range(300_000))])
    assert (found.sample_rate, found.notes) == (25_600, [])


@pytest.mark.parametrize(
    ("heading", "row", "names", "rate"),
    [
        (["Time,a"], "20200101 10:00:{t:06.3f},{x}", ["a"], 1000),
        (["Time,a"], "01-JAN-2020 10:00:{t:06.3f} CET,{x}", ["a"], 1000),
        (["Time,a,gx,gy", "ms,g,dps,dps"], "{n},{x},{x},{x}", ["a", "gx", "gy"], 1000),
        (["x-axis,1", "second,Volt"], "{t},{x}", ["ch2"], 1000),
        (["Time (s)  Acc X (g)  Acc Y (g)"], "{t}  {x}  {x}", ["Acc X", "Acc Y"], 1000),
        (["time,seconds_elapsed,a"], "1700000000{n:03}000000,{t},{x}", ["a"], 1000),
        (["millis,a"], "{n},{x}", ["a"], 1000),
        (["fs=12000, rpm=1800", "a,b"], "{x},{x}", ["a", "b"], 12_000),
        (["Sample rate (MHz): 1", "a"], "{x}", ["a"], 1e6),
        (["Sample rate: 500", "time,a"], "{t},{x}", ["a"], None),
        (["time,a"], "1700000000{n:03},{x}", ["a"], None),
        (["Elapsed,a"], "{t},{x}", ["a"], None),
        ([], "{n},{t},{x}", ["ch3"], None),
        (["0,1"], "{x}12345,{x}67891", ["ch1", "ch2"], None),
    ],
)
def test_exports_of_real_loggers(heading, row, names, rate, parse):
    found = parse(
        [*heading, *(row.format(n=n, t=n / 1000, x=x) for n, x in enumerate(values(300)))]
    )
    assert (list(found.channels), found.sample_rate, found.samples.shape[1]) == (names, rate, 300)


def test_a_slow_wave_is_not_taken_for_a_clock(parse):
    found = parse([f"{np.sin(n / 2000):.6f},{x}" for n, x in enumerate(values(9000))])
    assert found.channels == ("ch1", "ch2")


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["t,x", *(f"{max(n, 2 * n - 900) / 1000},1.5" for n in range(1800))], "changes its rate"),
        (["t,a,t,b", *(f"{n / 1000},0.5,{n / 100},1.5" for n in range(99))], "different rates"),
        (["t,axis,g", *(f"{n // 3},{'xyz'[n % 3]},0.5" for n in range(99))], "take turns"),
        (["f [Hz],level", *(f"{n},0.5" for n in range(99))], "spectrum"),
        (["a\tb", *["0.5\t12"] * 300, "0.5\t3,943"], "line 302"),
        (["a,b", *["NaN,0.5"] * 300, "0.5,0.5"], "line 2"),
    ],
)
def test_tables_that_would_mislead_are_refused(lines, message, parse):
    with pytest.raises(JudderError, match=message):
        parse(lines)
