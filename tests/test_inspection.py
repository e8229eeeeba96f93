"""`judder inspect` says first which files cannot be used, and why."""

import numpy as np

from support import RATE, tone


def test_problems_come_before_notes_and_channels(cli, tmp_path):
    for number in range(12):
        np.savez(tmp_path / f"{number}.npz", x=tone("inner", number).clip(max=1.05), fs=RATE)
    np.savez(tmp_path / "wild.npz", x=tone("inner", 20, gain=1e20), fs=RATE)
    np.savez(tmp_path / "short.npz", x=tone("inner", 21)[:13], fs=RATE)
    np.savez(tmp_path / "dead.npz", x=np.zeros(999), fs=RATE)
    np.savez(tmp_path / "unrated.npz", x=tone("inner", 22))
    (tmp_path / "zz.mat").write_text("broken")
    reasons = {"wild": "overload", "short": "Too short", "dead": "dead", "unrated": "--sample-rate"}

    run = cli("inspect", tmp_path, "--report", tmp_path / "r.html")
    assert run.out.startswith(
        "5 of 17 files cannot be used as they are. 12 usable files have notes"
    )
    assert run.err.index("zz.mat") < run.err.index("is clipped")
    page = (tmp_path / "r.html").read_text()
    for top in run.out.partition("\nfile ")[0], page.partition("Notes on")[0]:
        assert all(f"{name}.npz" in top and reason in top for name, reason in reasons.items())
        assert "1.npz" not in top

    files = cli("inspect", tmp_path, "--json").json
    assert sum(bool(file.get("problems")) for file in files) == 4
    assert all(set(file.get("problems", ())) <= set(file.get("notes", ())) for file in files)
    assert cli("inspect", tmp_path / "unrated.npz", "--sample-rate", 9).out.startswith(
        "The file can "
    )


def test_the_two_corrupt_cuts_of_nasa_milling_lead(cli, shared):
    out = cli("inspect", shared / "nasa-milling").out
    assert out.startswith("2 of 167 files cannot be used")
    assert out.partition("\nfile ")[0].count("Training will skip") == 2
