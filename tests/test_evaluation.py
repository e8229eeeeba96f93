import base64
import re

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

import judder
from judder import Dataset, JudderError, Recording
from judder.evaluation import compare
from judder.evaluation.metrics import interval, scores
from judder.report import write_evaluation
from judder.tasks.classify.sampler import Sampler
from support import RATE, tone, tones


@pytest.mark.parametrize("seed", range(10))
def test_scores_match_scikit_learn(seed):
    true, said = np.random.default_rng(seed).integers(3, size=(2, 25))
    found = scores([metrics.confusion_matrix(true, said)], "abc")
    expected = metrics.precision_recall_fscore_support(true, said, zero_division=0)
    for index, each in enumerate(found.classes.values()):
        assert (each.precision, each.recall, each.f1, each.support) == pytest.approx(
            [column[index] for column in expected]
        )
        assert each.specificity == pytest.approx(metrics.recall_score(true != index, said != index))
    assert found.macro.recall == pytest.approx(metrics.balanced_accuracy_score(true, said))
    assert (found.accuracy, found.chance) == (np.mean(true == said), np.bincount(true).max() / 25)


def test_intervals_count_assets_not_windows():
    jeffreys = stats.beta.ppf([0.025, 0.975], 7.5, 3.5)
    assert interval([500] * 7 + [0] * 3, [500] * 10) == pytest.approx(jeffreys, abs=0.02)
    low, high = interval([1000] * 4, [1000] * 4)
    assert (low < 0.6, high) == (True, 1)


def test_coloured_noise_with_random_labels_scores_at_chance():
    """Each file is easy to recognise, so any leak between the sides would score near 100%."""
    rng, recordings = np.random.default_rng(0), []
    for _ in range(48):
        colour = 10 ** np.interp(np.linspace(0, 9, 2049), range(10), rng.normal(0, 0.5, 10))
        recordings.append(
            Recording(np.fft.irfft(np.fft.rfft(rng.normal(size=4096)) * colour), RATE)
        )
    data = Dataset.from_recordings(recordings, label=rng.permutation(list("abc") * 16))
    result = judder.evaluate(data, model="serevit", folds=3, examples=False, progress=False)
    assert min(history[-1].accuracy for history in result.histories) > 0.8
    assert result.recordings.interval[0] <= result.recordings.chance == pytest.approx(1 / 3)
    assert result.windows.accuracy < 0.5
    assert not result.convincing


def test_nothing_that_is_scored_is_used_to_fit_scale_or_stop(monkeypatch):
    used, real = [], Sampler.__init__

    def spy(self, plan, parts, labels):
        used.append({part.item.entry.name for part in parts})
        real(self, plan, parts, labels)

    monkeypatch.setattr(Sampler, "__init__", spy)
    results = compare(tones(), ["serevit", "vit"], epochs=1, progress=False)
    folds = [[(answer.file, answer.fold) for answer in result.answers] for result in results]
    assert folds[0] == folds[1]
    assert len(used) == 2 * 3 * 3  # models, folds, and samplers: training, validation and both
    for file, fold in folds[0]:
        assert all(file not in names for names in used[3 * fold - 3 : 3 * fold])


def test_scoring_a_trained_model_says_what_it_has_seen(model, data):
    def split(data, **options):
        return judder.evaluate(data, from_model=model, progress=False, **options).split

    assert split(data) == split(data, snr_db=10) == "leaky"
    assert split(tones(seconds=1)) == "seen assets"
    assert split(tones(seed=1)) == "held-out assets"


def test_heavy_noise_lowers_the_score(model):
    clean, noisy = (
        judder.evaluate(tones(seed=1), from_model=model, snr_db=snr, progress=False)
        for snr in (None, -30)
    )
    assert (clean.windows.accuracy, noisy.windows.accuracy < 0.8) == (1, True)
    assert "-30 dB SNR" in noisy.verdict


def test_a_class_that_the_model_lacks_counts_as_wrong(model):
    result = judder.evaluate(tones(["inner", "outer"], seed=1), from_model=model, progress=False)
    assert (result.accuracy, result.labels) == (0.5, ["healthy", "inner", "outer"])
    with pytest.raises(JudderError, match="none of the model's"):
        judder.evaluate(tones(["outer"]), from_model=model, progress=False)


def test_the_report_is_offline_starts_with_the_verdict_and_keeps_text_as_text(tmp_path):
    names = ["<script>alert(1)</script>", r"$\bad{$ 内圈"]
    recordings = [
        Recording(tone(label, n), RATE, name=f"<b>{n}")
        for n, label in enumerate(["healthy", "inner"] * 2)
    ]
    data = Dataset.from_recordings(recordings, label=names * 2, asset=["<i>a", "<i>a", "b", "b"])
    result = judder.evaluate(data, model="serevit", epochs=1, progress=False)
    write_evaluation(tmp_path / "r.html", result)
    page = (tmp_path / "r.html").read_text("utf-8")
    assert not re.search(r"<(script|b|i|link)\b|https?:", page)
    sections = [result.verdict, "What it is shown", "Training curves", "Confusion", "attends to"]
    assert sorted(sections, key=page.index) == sections
    images = [
        base64.b64decode(each).decode() for each in re.findall(r'src="data:[^,]*,([^"]*)', page)
    ]
    assert len(images) == 3
    assert names[1] in images[0]
    assert "<script>" not in images[0]
    assert np.sum(result.head_shares, axis=1) == pytest.approx([1, 1, 1])


def test_a_class_that_is_never_scored_is_named_and_a_flat_segment_is_scored():
    flat = Recording(np.append(tone("inner", 5), np.zeros(4000)), RATE)
    data = [tones(["healthy"]), Dataset.from_recordings([flat], label=["inner"])]
    data.append(tones(["outer"], assets=1, seconds=0.2))
    result = judder.evaluate(data, folds=2, epochs=1, progress=False)
    assert (result.recordings.classes["inner"].support, result.convincing) == (2, False)
    assert "says nothing of outer" in result.meaning
    assert "by asset, except for inner" in result.method
