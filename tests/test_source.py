"""The source's own promises: examples that run, one use for each name, and libraries as oracles."""

import doctest
import re
from collections import Counter
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from scipy import fft, signal

import judder
from judder.transforms import resampling
from judder.transforms.envelope import fast_length

ROOT = Path(judder.__file__).parent
SOURCES = {path: path.read_text("utf-8") for path in sorted(ROOT.rglob("*.py"))}
WITH_EXAMPLES = [
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__")
    for path, text in SOURCES.items()
    if ">>> " in text
]


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_the_docstrings_examples_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, attempted = doctest.testmod(import_module(module))
    assert (failed, attempted > 0) == (0, True)


@pytest.mark.parametrize(
    "name", ["Dataset", "Monitor", "Recording", "diagnose", "evaluate", "load", "read", "train"]
)
def test_the_public_api_has_examples(name):
    assert ">>> " in getattr(judder, name).__doc__


def test_no_class_name_is_used_twice():
    names = Counter(re.findall(r"^class _?(\w+)", "\n".join(SOURCES.values()), re.M))
    assert [name for name, count in names.items() if count > 1] == []


def test_the_low_pass_filter_is_scipys():
    ends = 2 * resampling.PASS_BAND, 2 * resampling.STOP_BAND
    count, beta = signal.kaiserord(80, ends[1] - ends[0])
    taps = signal.firwin(count, np.mean(ends), window=("kaiser", beta))
    assert pytest.approx(taps, abs=1e-5) == resampling._TAPS


def test_fast_lengths_are_fast_for_scipy_too():
    for length in np.geomspace(100, 1 << 24, 200).astype(int):
        below, above = fast_length(length), fast_length(length, up=True)
        assert 0.88 * length < below <= length <= above < 1.13 * length
        assert [fft.next_fast_len(each, real=True) for each in (below, above)] == [below, above]
