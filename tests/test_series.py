import numpy as np
import pytest

import judder
from judder.data.series import in_order, lives


def entries(**columns):
    count = len(next(iter(columns.values())))
    recordings = [judder.Recording(np.arange(4.0), 1) for _ in range(count)]
    return judder.Dataset.from_recordings(recordings, **columns).entries


@pytest.mark.parametrize(
    "rising",
    [
        ["2", "9,5", "10"],
        ["2026-03-01", "2026-03-01T12:00+02:00", "2026-03-01 11:00"],
        ["28.02.2026 09:00", "01.03.2026 08:00", "01.03.2026 10:00:30"],
        ["13/02/2026", "1/3/2026", "2/1/2027"],
        ["2/13/26 12:30 AM", "2/13/26 11:00 AM", "2/13/26 1:00 PM"],
        ["2026/3/9 8:00", "2026/3/10 7:00", "2026/11/1 6:00"],
        ["cut 2", "Cut 9", "cut 10"],
        ["run 1 cut 12", "run 2 cut 3", "run 2 cut 10"],
        ["0.5 h", "1.25 h", "1.5 h"],
        ["1,200", "9,000", "1,000,000"],
    ],
)
def test_orders_are_read_as_numbers_and_times(rising):
    rows = entries(order=[rising[2], rising[0], rising[1]], asset=["a"] * 3)
    assert lives(rows) == [[1, 2, 0]]
    assert in_order(rows) == [1, 2, 0]


@pytest.mark.parametrize(
    "unclear",
    [
        ["1/2/2026", "2/1/2026"],
        ["Mon 26/1/26", "Mon 2/2/26"],
        ["12:30 PM", "1:30 PM"],
        ["900", "1,200"],
        ["day -2", "day -1"],
    ],
)
def test_an_unclear_order_gives_no_recording_a_past(unclear, caplog):
    assert lives(entries(order=unclear, asset=["a", "a"])) == [[0], [1]]
    assert "order of a is unclear" in caplog.text


def test_rows_without_a_place_stand_alone():
    rows = entries(order=[2, "", 1, 1, 2, "", ""], asset=["a", "a", "a", "", "", "b", "b"])
    assert lives(rows) == [[2, 0], [1], [3], [4], [5, 6]]
