import csv
import io
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from judder import Dataset, JudderError
from judder.data.series import lives
from judder.data.stages import find_stages
from judder.data.writing import write_manifest

HEADER = ["file", "label", "asset", "sample_rate", "channel", "rpm", "load"]
ROWS = [
    ["inner/é 1.csv", "inner", "pump, left", "12000", "x;y", "1797.5", "0.5"],
    ["inner/2.csv", "inner", "fan", "48000", "", "", "1"],
    ["ok/3.csv", "healthy", 'the "new" one', "12000", "x", "900", ""],
]


def facts(dataset):
    return [
        (
            e.recording,
            e.label,
            e.asset,
            e.metadata.sample_rate,
            list(e.metadata.channel),
            e.metadata.rpm,
        )
        for e in dataset
    ]


def saved(path, rows, separator=",", ending="\n", encoding="utf-8"):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending).writerows(rows)
    path.write_bytes(text.getvalue().encode(encoding))
    return path


@pytest.mark.parametrize("seed", range(100))
def test_any_way_of_saving_gives_the_same_data_set(seed, tmp_path):
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    separator = pick(",", ";", "\t")
    header = [pick(n, n.upper(), f" {n.replace('_', ' ').title()} ") for n in HEADER]
    header[3] = pick(header[3], "Sample Rate (Hz)", "fs")
    rows = [list(row) for row in ROWS]
    rows[0][1] = pick("inner", "Inner ", " INNER")
    for row in rows:
        row[0] = row[0].replace("/", pick("/", "\\"))
        row[3] = pick(row[3], f"{row[3]}.0", f"{row[3][:2]} kHz", f"{row[3][:2]} 000")
        row[5:] = [cell.replace(".", pick(".", ",")) for cell in row[5:]]
    order, extra = rng.permutation(len(HEADER)), [""] * pick(0, 2)
    table = [[row[index] for index in order] + extra for row in [header, *rows]]
    table.insert(rng.integers(5), pick([], [""] * 7))
    table = pick([], [["Trial of 3 March, file list"], []], [[f"sep={separator}"]]) + table
    path = tmp_path / pick("manifest.csv", "list.txt", "manifest.xlsx")
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in table:
            book.active.append(row)
        book.save(path)
    else:
        encoding = pick("utf-8", "utf-8-sig", "utf-16", "cp1252")
        saved(path, table, separator, pick("\n", "\r\n", "\r"), encoding)
    assert facts(Dataset(path)) == facts(Dataset(saved(tmp_path / "clean.csv", [HEADER, *ROWS])))
    assert len(Dataset(path.parent if path.stem == "manifest" else path).where(load=0.5)) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,sample_rate\na.csv,fast", "line 2: sample_rate is 'fast'"),
        ("file;sample_rate\na.csv;12.000", "may be 12000 or 12"),
        ("file,sample_rate\na.csv,0", "out of range"),
        ("file,label\na.csv,inner,big", "line 2 has 3 cells under 2 headers"),
        ("file,label\n\n,inner", "line 3 names no file"),
        ("file,label,Label\na,b,c", "two columns named label"),
        ("name,label\na,b", "no column headed 'file'"),
        ('file,label\na.csv,"x\nb.csv,y', "quote"),
        ("file,Sample Rate (ms)\na.csv,1", "is in 'ms'"),
        ("file,label\n", "lists no recordings"),
    ],
)
def test_a_bad_manifest_names_the_cause(text, message, tmp_path):
    (tmp_path / "manifest.csv").write_text(text)
    with pytest.raises(JudderError, match=message):
        Dataset(tmp_path)


def test_a_preamble_that_says_file_is_not_a_manifest(tmp_path):
    (tmp_path / "a.csv").write_text("File,run7.dat\nx,y\n" + "0.5,0.25\n" * 30)
    assert [entry.recording for entry in Dataset(tmp_path / "a.csv")] == [tmp_path / "a.csv"]


def test_where(tmp_path):
    dataset = Dataset(saved(tmp_path / "m.csv", [HEADER, *ROWS]))
    assert len(dataset.where(load=["1.0", ""])) == 2
    assert len(dataset.where(Label="INNER", sample_rate=12_000)) == 1
    with pytest.raises(JudderError, match=r"no column 'lod'.*load"):
        dataset.where(lod=1)
    with pytest.raises(JudderError, match=r"load = 7.*0\.5, 1, \(empty\)"):
        dataset.where(load=[1, 7])


def test_a_folder_is_labelled_by_its_subfolders_and_clutter_is_ignored(tmp_path):
    clutter = ["Thumbs.db", "inner/._2.csv", "README", "inner/readme.txt", ".git/x", "a.tdms_index"]
    for name in ["inner/10.csv", "inner/2.csv", "Healthy/day 1/2004.02.12", *clutter]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "inner" / "loop").symlink_to(tmp_path)
    found = [(entry.recording.name, entry.label) for entry in Dataset(tmp_path)]
    assert found == [("2004.02.12", "Healthy"), ("2.csv", "inner"), ("10.csv", "inner")]


def test_written_text_is_never_a_formula_and_reads_back_whole(tmp_path):
    rows = [{"file": tmp_path / "=cmd.csv", "label": "=1+1", "asset": "@ä", "offset": -2.5}]
    write_manifest(tmp_path / "manifest.csv", rows)
    assert (tmp_path / "manifest.csv").read_text("utf-8-sig").split()[
        1
    ] == "./=cmd.csv,'=1+1,'@ä,-2.5"
    assert facts(Dataset(tmp_path))[0][:3] == (tmp_path / "=cmd.csv", "=1+1", "@ä")


def test_drafting_a_manifest(cli, tmp_path):
    for name in ["p1/inner_race_1800.npy", "p2/healthy_900.npy", "p2/odd.npy"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        np.save(tmp_path / name, np.ones(9))
    (tmp_path / "p1" / "healthy_1.mat").write_text("broken")
    run = cli("manifest", tmp_path, "--pattern", "{asset}/{label}_{rpm}.npy")
    assert run.status == 1
    assert "sample_rate is missing for 3 of 3" in run.err
    assert "p2/odd.npy" in run.err
    assert "healthy_1.mat cannot be read" in run.err
    found = [(e.label, e.asset, e.metadata.rpm) for e in Dataset(tmp_path)]
    assert found[:2] == [("inner_race", "p1", 1800), ("healthy", "p2", 900)]
    before = (tmp_path / "manifest.csv").read_bytes()
    assert cli("manifest", tmp_path).status == 2
    assert "fits no file" in cli("manifest", tmp_path, "--force", "--pattern", "{a}-{b}").err
    assert (tmp_path / "manifest.csv").read_bytes() == before


def test_updating_a_manifest_keeps_what_was_typed(cli, tmp_path):
    for name in ("old", "new"):
        np.save(tmp_path / name, np.ones(9))
    typed = saved(tmp_path / "manifest.csv", [["File", "Asset", "Oil"], ["old.npy", "P 1", "VG32"]])
    before = typed.read_bytes()
    for _ in range(2):
        assert cli("manifest", tmp_path, "--update").status == 0
        found = [(e.recording.name, e.asset, e.metadata["oil"].text) for e in Dataset(tmp_path)]
        assert found == [("old.npy", "P 1", "VG32"), ("new.npy", "", "")]
    assert (tmp_path / "manifest.1.bak").read_bytes() == before


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8-sig", "utf-16"])
def test_after_an_update_the_users_own_columns_still_count(encoding, cli, tmp_path):
    for name in ("P1_1480", "P2_990"):
        np.save(tmp_path / name, np.ones(9))
    typed = "Kühlwasser\r\n\r\nFile;Asset ID;Speed (RPM);fs [kHz]\r\nP1_1480.npy;P1;1480,5;12\r\n"
    (path := tmp_path / "Manifest.csv").write_text(typed, encoding, newline="")
    options = ["--pattern", "{asset}_{rpm}", "--sample-rate", 8000, "--channel", "ch1"]
    assert cli("manifest", tmp_path, "--update", *options).status == 0
    encoding = encoding.replace("cp1252", "utf-8-sig")
    updated = typed.replace("[kHz]", "[kHz];channel") + "P2_990.npy;P2;990;8000 Hz;ch1\r\n"
    assert path.read_bytes().decode(encoding) == updated
    path.write_text(updated.replace(";P1;1480,5", ";P7;1500"), encoding)
    found = [(e.asset, e.metadata.rpm, e.metadata.sample_rate) for e in Dataset(tmp_path)]
    assert found == [("P7", 1500, 12_000), ("P2", 990, 8000)]


def test_an_update_survives_pasted_headers_and_refuses_an_open_quote(cli, tmp_path):
    np.save(tmp_path / "new", np.ones(9))
    (path := tmp_path / "manifest.csv").write_text("file,label\na.csv,ok\nfile,label\nb.csv,ok\n")
    cli("manifest", tmp_path, "--update", "--sample-rate", 8000)
    assert [entry.recording.name for entry in Dataset(path)] == ["a.csv", "b.csv", "new.npy"]
    path.write_text(typed := 'file,label\na.csv,"6 inch')
    assert "never closed" in cli("manifest", tmp_path, "--update").err
    assert path.read_text() == typed


def test_an_update_never_hides_a_workbook_behind_a_new_manifest(cli, tmp_path):
    book = openpyxl.Workbook()
    for cell in "file", "a.npy":
        book.active.append([cell])
    book.save(tmp_path / "manifest.xlsx")
    assert "Save it as CSV" in cli("manifest", tmp_path, "--update").err
    assert not (tmp_path / "manifest.csv").exists()


@pytest.mark.parametrize(
    "row",
    [
        ",Total,3",
        ",TOTAL: 1 file,",
        "Grand Total,,3",
        "Summe,1,3",
        ",P1 Total,many",
        "Total,1 file,",
        ",Total (min/day),3",
    ],
)
def test_a_row_of_totals_is_no_file(row, tmp_path, caplog):
    (tmp_path / "manifest.csv").write_text(f"asset,file,rpm\nP1,total.csv,3\n{row}\n,Mean,3\n")
    (tmp_path / "Mean").touch()
    assert [entry.recording.name for entry in Dataset(tmp_path)] == ["total.csv", "Mean"]
    assert "line 3 is a row of totals" in caplog.text


def test_a_likely_header_stands_in_for_a_missing_column_only(tmp_path, caplog):
    rows = [["File", "Asset ID", "Speed (RPM)", "Cut", "Order"], ["a.csv", "P1", "1480", "3", "9"]]
    [entry] = Dataset(saved(tmp_path / "m.csv", rows))
    assert (entry.asset, entry.metadata.rpm, entry.metadata["order"].text) == ("P1", 1480, "9")
    assert "asset_id stands in" in caplog.text
    assert entry.metadata["speed"].text == "1480"


def test_overruled_speeds_and_manifests_are_noted(tmp_path, caplog):
    saved(tmp_path / "manifest.csv", [HEADER, *ROWS])
    (tmp_path / "manifest.xlsx").touch()
    Dataset(tmp_path, rpm=1800)
    assert "not manifest.xlsx" in caplog.text
    assert "1800 rpm, though the manifest says 900." in caplog.text


def test_loose_files_of_an_asset_go_by_their_numbers():
    files = Dataset(["cut 1.csv", "cut 10.csv", "cut 2.csv"], asset="T1").entries
    assert lives(files) == [[0, 2, 1]]


def wear_table(path, rows):
    header = ["file", *(f"Flute {n + 1}" for n in range(len(rows[0])))]
    return Dataset(saved(Path(path, "m.csv"), [header, *(["a", *row] for row in rows)]))


def test_the_flute_rule_decides_the_stage(tmp_path):
    dataset = wear_table(tmp_path, [[90, 100, 170], ["", "", ""], [150, 150, 150]])
    for rule, labels in [("mean", ["normal", "", "severe"]), ("worst", ["severe", "", "severe"])]:
        assert [e.label for e in find_stages(dataset, [80, 150], rule).label(dataset)] == labels
    with pytest.raises(JudderError, match="rising"):
        find_stages(dataset, [150, 80])
    with pytest.raises(JudderError, match="millimetres"):
        find_stages(dataset, "0.08,0.15")


def test_em_gives_ordered_stages_where_a_wide_cluster_surrounds_a_narrow_one(tmp_path):
    rng = np.random.default_rng(0)
    wear = np.sort(
        np.abs([*rng.normal(50, 4, 80), *rng.normal(95, 3, 120), *rng.normal(150, 35, 100)])
    )
    dataset = wear_table(tmp_path, wear[:, None].tolist())
    stages = find_stages(dataset, "em")
    assert 55 < stages.limits_um[0] < 90 < 98 < stages.limits_um[1] < 125
    ranks = [stages.names.index(entry.label) for entry in stages.label(dataset)]
    assert ranks == sorted(ranks)
