"""Work that is shared among threads gives what one thread would."""

import subprocess
import sys
import threading
import time
from itertools import count, islice

import numpy as np
import pytest

import judder
from judder import threads
from judder.physics import BearingRig
from judder.threads import pieces, threaded
from judder.transforms import scalogram, spectrogram
from support import RATE, tone


@pytest.fixture(autouse=True)
def several(monkeypatch):
    monkeypatch.setattr(threads, "cores", lambda: 4)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)


def test_results_keep_their_order_even_when_calls_nest():
    workers = set()

    def square(number):
        workers.add(threading.get_ident())
        time.sleep(number % 3 / 1000)
        return number**2

    found = threaded(lambda most: list(threaded(square, range(most))), range(20))
    assert list(found) == [[n**2 for n in range(most)] for most in range(20)]
    assert len(workers) > 1


def test_it_reads_only_a_little_ahead_and_passes_errors_on():
    numbers = count()
    assert list(islice(threaded(abs, numbers), 5)) == [0, 1, 2, 3, 4]
    assert next(numbers) < 20
    with pytest.raises(ZeroDivisionError):
        list(threaded(lambda number: 1 / (number - 30), range(50)))


def test_pieces_cover_a_length_evenly():
    for length in range(40):
        for most in range(1, 12):
            parts = [range(length)[each] for each in pieces(length, most)]
            assert [n for part in parts for n in part] == list(range(length))
            assert all(most / 2 <= len(part) <= most for part in parts[1:])


def test_answers_do_not_depend_on_the_number_of_threads(model, monkeypatch):
    windows = np.random.default_rng(0).normal(size=(70, 2048))
    long = np.r_[tone("healthy", 0, seconds=20), tone("inner", 1, seconds=30)]
    bearing = BearingRig("outer", seed=0).record(duration_s=30)

    def results():
        return [
            spectrogram(windows, n_fft=80, hop=31, sample_rate=1),
            scalogram(windows, scales=range(1, 40), width=64),
            model.predict(long, sample_rate=RATE).windows,
            judder.diagnose(bearing, rpm=1800, bearing=6205).windows,
        ]

    shared = results()
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert threads.thread_count() == 1
    for found, expected in zip(shared, results(), strict=True):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("group", "files", "quotas"),
    [
        ("0::/", {"cpu.max": "150000 100000"}, [1.5]),
        ("0::/", {"cpu.max": "max 100000"}, []),
        ("0::/system.slice/judder.service", {"system.slice/cpu.max": "200000 100000"}, [2]),
        ("4:cpu:/docker/1f", {"cpu/cpu.cfs_quota_us": "5\n", "cpu/cpu.cfs_period_us": "10"}, [0.5]),
        ("4:cpu:/", {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, []),
    ],
)
def test_a_containers_quota_is_found(group, files, quotas, tmp_path):
    contents = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (contents | {"proc/self/cgroup": group}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(threads.cpu_quotas(tmp_path)) == quotas


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux pins a process this way")
def test_a_process_that_is_pinned_to_one_core_takes_one_thread():
    program = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]);"
        "from judder.threads import thread_count; print(thread_count())"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).strip() == b"1"


@pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX signals")
def test_a_wait_for_jobs_hears_ctrl_c_once_polars_is_loaded():
    program = """
import os, signal, threading
from concurrent.futures import Future
signal.signal(signal.SIGINT, signal.default_int_handler)
import polars
from judder.threads import finished
threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    list(finished([Future()]))
except KeyboardInterrupt:
    print("heard")
"""
    assert subprocess.check_output([sys.executable, "-c", program], timeout=60).strip() == b"heard"
