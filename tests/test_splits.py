"""What may be learned from, and what is held out."""

import numpy as np
import pytest
import soundfile

from judder import Dataset, JudderError, Recording
from judder.data.corpus import Corpus, Part
from judder.data.splits import Leakage, cross_validation, explain, validation
from judder.data.store import Store
from judder.quality import Profile
from judder.transforms import resample
from support import RATE, tone, tones


@pytest.fixture
def gather():
    with Store() as store:
        yield lambda data: Corpus.gather(Dataset(data), store, classes=True)


def noise(count, seed=0, length=2000):
    rows = np.random.default_rng(seed).normal(size=(count, length))
    return [Recording(row, RATE, name=f"r{index}") for index, row in enumerate(rows)]


def folds(corpus, group_by="asset", seed=0):
    parts = [Part(item) for item in corpus.items]
    return cross_validation(parts, group_by=group_by, folds=5, window_s=0.128, seed=seed)


def evidence(splits):
    pairs = (zip(split.test, split.leakages(), strict=True) for split in splits)
    return explain((part.item.label, leakage) for each in pairs for part, leakage in each)


@pytest.mark.parametrize("seed", range(25))
def test_assets_stay_whole_and_each_recording_is_scored_once(seed, gather):
    rng = np.random.default_rng(seed)
    rows = [
        (c, f"{c}{a}")
        for c in "abc"
        for a in range(rng.integers(2, 8))
        for _ in range(rng.integers(1, 4))
    ]
    if seed % 2:  # as with tools, each asset goes through every class
        rows = [(label, asset[1:]) for label, asset in rows]
    labels, assets = zip(*rows, strict=True)
    corpus = gather(
        Dataset.from_recordings(noise(len(rows), length=300), label=labels, asset=assets)
    )
    splits = folds(corpus, seed=seed)
    tested = [part.item for split in splits for part in split.test]
    assert sorted(map(id, tested)) == sorted(map(id, corpus.items))
    held = validation([Part(item) for item in corpus.items], window_s=0.1, seed=seed)
    for split in [*splits, held]:
        assert not {p.item.entry.asset for p in split.train} & {
            p.item.entry.asset for p in split.test
        }
        assert {part.item.label for part in split.train} == set("abc")
    assert evidence(splits)[0] == "held-out assets"


def test_a_weaker_split_says_what_it_does_not_show(gather):
    assert evidence(folds(gather(tones(each=2)), "run"))[0] == "seen assets"
    assert evidence(folds(gather(tones(assets=1, each=3))))[0] == "seen assets"
    kind, words = evidence(folds(gather(Dataset.from_recordings(noise(6), label=list("aaabbb")))))
    assert (kind, "no asset column" in words) == ("held-out recordings", True)

    splits = folds(gather(tones(assets=1)))
    assert evidence(splits)[0] == "held-out time"
    for split in splits:
        for test in split.test:
            same = [part for part in split.train if part.item is test.item]
            assert same
            assert all(part.stop <= test.start or part.start >= test.stop for part in same)


def test_only_the_class_with_one_asset_falls_back(gather):
    data = [tones(["healthy"], assets=1, each=4), tones(["inner", "outer"], seed=1)]
    kind, words = evidence(folds(gather(data)))
    assert kind == Leakage.SEEN_ASSET
    assert words.startswith("For inner, outer: scored on assets that training never saw")


@pytest.mark.parametrize("seed", range(5))
def test_copies_are_found_by_content_and_never_straddle_a_split(seed, gather, tmp_path):
    recordings = noise(8, seed)
    np.savetxt(tmp_path / "copy.txt", 9.81 * recordings[0].samples[0], "%.3f")
    soundfile.write(tmp_path / "copy.wav", recordings[0].samples[0] / 8, RATE)
    (tmp_path / "m.csv").write_text("file,label,asset,fs\ncopy.txt,a,x,2000\ncopy.wav,b,y,\n")
    originals = Dataset.from_recordings(recordings, label=list("aaaabbbb"), asset=range(8))
    corpus = gather([originals, tmp_path / "m.csv"])
    assert sum("Duplicates" in note and "different labels" in note for note in corpus.notes) == 1
    copies = {corpus.items[index] for index in (0, 8, 9)}
    for split in folds(corpus, seed=seed):
        assert len(copies & {part.item for part in split.test}) in (0, 3)


def test_a_wild_recording_is_skipped_but_a_loud_class_is_not(gather):
    def scaled(gains, labels):
        rows = [
            Recording(r.samples * g, RATE, name=r.name)
            for r, g in zip(noise(6), gains, strict=True)
        ]
        return gather(Dataset.from_recordings(rows, label=list(labels)))

    corpus = scaled([1, 1, 1, 1, 1, 5000], "aaabbb")
    assert (len(corpus.items), corpus.failures) == (5, [])
    assert "Skipped r5" in corpus.notes[0]
    assert len(scaled([1, 1, 1, 1, 1, 5000], "aaaaab").items) == 6
    assert len(scaled([1, 100, 1, 1, 1, 1], "aaabbb").items) == 6


def test_channels_are_matched_by_name_across_files(gather):
    x, y, z = (recording.samples[0] for recording in noise(3))
    layouts = [([x, y], ["X101_a", "X101_b"]), ([x, z], ["X102_a", "X102_b"])]
    layouts += [([x, y, z], ["b", "extra", "a"]), ([z, z], ["a", "c"])]
    recordings = [Recording(rows, RATE, names) for rows, names in layouts]
    corpus = gather(Dataset.from_recordings(recordings, label=list("pqpq")))
    assert corpus.channels == ("a", "b")
    assert np.array_equal(corpus.items[2].signal.read().samples, [z, x])
    assert "no channel 'b'" in corpus.failures[0]["error"]


def test_noise_is_added_at_the_snr_asked_for(gather):
    corpus = gather(tones(seconds=10))
    clean = corpus.items[0].signal.read().samples
    corpus.add_noise(10, RATE, seed=0)
    added = corpus.items[0].signal.read().samples - clean
    assert 10 * np.log10(clean.var() / added.var()) == pytest.approx(10, abs=0.2)


def test_too_little_to_hold_out_is_said(gather):
    with pytest.raises(JudderError, match="too little to hold any out"):
        folds(gather(tones(assets=1, seconds=0.2)))


@pytest.mark.parametrize("seed", range(5))
def test_a_profile_matches_numpy_however_it_is_fed(seed):
    rng = np.random.default_rng(seed)
    samples = (rng.normal(size=(2, 3000)) + np.array([[0], [1e4]])).astype(np.float32)
    whole, pieces = Profile("ab"), Profile("ab")
    whole.add(samples)
    for block in np.split(samples, np.unique(rng.integers(1, 3000, 9)), axis=1):
        pieces.add(block)
    exact = samples.astype(float)
    assert pieces.mean == pytest.approx(exact.mean(1))
    assert pieces.std == pytest.approx(exact.std(1))
    assert pieces.rms == pytest.approx(np.sqrt((exact**2).mean(1)))
    assert pieces.fingerprint == pytest.approx(whole.fingerprint)


@pytest.mark.parametrize(
    ("samples", "problem"),
    [
        (tone("inner", 0), None),
        (np.sin(np.arange(4000) * np.pi / 4), None),
        (np.round(100 * np.sin(np.arange(4000) / 50)), None),
        (np.round(3 * tone("inner", 0)), None),
        (np.arange(4000) // 100 % 2, None),
        (np.clip(tone("inner", 0), -0.8, 0.8), "clipped"),
        (np.clip(2 * np.sin(np.arange(4000) * np.pi / 10), -1, 1), "clipped"),
        (np.minimum(noise(1)[0].samples[0], 2.2), "clipped"),
        (np.append(tone("inner", 0), np.zeros(999)), "flat"),
        (np.full(99, 3.0), "dead"),
    ],
)
def test_sensor_problems(samples, problem):
    profile = Profile(["x"])
    profile.add(Recording(samples).samples)
    assert [problem in note for note in profile.problems() if problem] == [True] * bool(problem)
    assert len(profile.problems()) == bool(problem)


def test_noise_does_not_give_the_rate_away(gather):
    corpus = gather([tones(["healthy"], 1, rate=4 * RATE), tones(["inner"], 1)])
    corpus.add_noise(-10, RATE, seed=0)
    fast, slow = (
        resample(item.signal.read().samples, sample_rate=item.sample_rate, to=RATE).std()
        for item in corpus.items
    )
    assert fast == pytest.approx(slow, rel=0.07)


def test_channels_of_one_file_stay_together(gather, tmp_path):
    rows = ["file,label,channel,fs"]
    for n in range(4):
        np.save(tmp_path / f"{n}.npy", np.random.default_rng(n).normal(size=(2, 999)))
        rows += [f"{n}.npy,{'ab'[n % 2]},ch{channel},2000" for channel in (1, 2)]
    (tmp_path / "manifest.csv").write_text("\n".join(rows))
    for split in folds(gather(tmp_path)):
        assert not {p.item.entry.name for p in split.train} & {
            p.item.entry.name for p in split.test
        }


def test_assets_that_share_a_signal_are_one_asset(gather):
    recordings = noise(12)
    recordings[2] = Recording(recordings[0].samples, RATE)
    data = Dataset.from_recordings(
        recordings, label=list("aaaaaabbbbbb"), asset=list("AABBCCDDEEFF")
    )
    assert evidence(folds(gather(data)))[0] == "held-out assets"


def test_a_known_unit_makes_no_outlier(gather):
    rows = [Recording(r.samples, RATE, units="g") for r in noise(5)]
    rows[4] = Recording(rows[4].samples * 1000, RATE, units="mg")
    assert len(gather(Dataset.from_recordings(rows, label=list("aabbb"))).items) == 5
