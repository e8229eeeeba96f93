from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.svm import SVC

import judder
from judder import JudderError, nets
from judder.model import Graph
from judder.nets.baselines import Pool
from judder.tasks.classify.classical import fit_svm
from judder.tasks.classify.presets import BASELINES, PRESETS, preset_name
from judder.transforms import features
from support import tones

# Published counts in millions, with the ImageNet head of 1,000 classes.
PARAMETERS = {
    "alexnet": 61.1,
    "densenet": 8.0,
    "efficientnet": 7.8,
    "googlenet": 6.6,
    "mobilenet": 4.2,
    "resnet": 21.8,
    "resnext": 25.0,
    "shufflenet": 2.3,
    "squeezenet": 1.25,
    "vgg": 138.4,
    "vit-b16": 86.6,
}


@pytest.mark.parametrize("name", BASELINES)
def test_every_baseline_is_the_published_network_and_trains_exports_and_predicts(name, monkeypatch):
    recipe = replace(PRESETS[name].recipe, batch=2, steps=(1, 1), final_epochs=0)
    monkeypatch.setitem(PRESETS, name, replace(PRESETS[name], recipe=recipe))
    built, real = [], nets.Baseline
    monkeypatch.setattr(nets, "Baseline", lambda *a, **k: built.append(real(*a, **k)) or built[0])
    monkeypatch.setattr("judder.tasks.classify.fit._EXPORT_WINDOWS", 2)
    data = tones(assets=1, seconds=0.15)
    model = judder.train(data, model=name, epochs=1, progress=False)
    assert sum(model.predict(data.entries[0]).probabilities.values()) == pytest.approx(1)
    [net] = built
    count = sum(each.numel() for each in net.body.parameters()) + 1000 * net.head.in_features
    assert count / 1e6 == pytest.approx(PARAMETERS[name], rel=0.01)


def test_a_baseline_with_dropout_repeats_under_a_seed_and_can_be_fine_tuned(monkeypatch):
    recipe = replace(PRESETS["squeezenet"].recipe, batch=4, steps=(2, 2))
    monkeypatch.setitem(PRESETS, "squeezenet", replace(PRESETS["squeezenet"], recipe=recipe))
    data, options = tones(assets=1, seconds=0.15), {"epochs": 1, "progress": False}
    first, again = (judder.train(data, model="squeezenet", **options) for _ in range(2))
    assert first.member("weights.safetensors") == again.member("weights.safetensors")
    three = tones(("healthy", "inner", "outer"), assets=1, seconds=0.15)
    assert len(judder.train(three, from_model=first, **options).labels) == 3


def test_pretrained_weights_are_used_on_request_and_their_absence_is_said(monkeypatch):
    import timm

    asked, real = [], timm.create_model

    def create(name, pretrained, **options):
        asked.append(pretrained)
        if len(asked) > 1 and pretrained:
            raise ConnectionError
        return real("test_resnet", **options)

    monkeypatch.setattr(timm, "create_model", create)
    data, options = tones(assets=1, seconds=0.15), {"epochs": 1, "progress": False}
    model = judder.train(data, model="resnet", pretrained=True, **options)
    assert judder.train(data, from_model=model, **options).card.pretrained
    assert asked == [True, False]  # a stored model needs no download
    with pytest.raises(JudderError, match="cannot be downloaded"):
        judder.train(data, model="resnet", pretrained=True, **options)
    with pytest.raises(JudderError, match="--pretrained is for"):
        judder.train(data, model="serevit", pretrained=True)


def test_baselines_answer_to_their_usual_names():
    given = ["ResNet-34", "vgg16", "ViT-B/16", "vit", "efficientnet_b1", "resnext50", "SVM"]
    own = ["resnet", "vgg", "vit-b16", "vit", "efficientnet", "resnext", "svm"]
    assert list(map(preset_name, given)) == own
    with pytest.raises(JudderError, match="not 'resnet50'"):
        preset_name("resnet50")


@pytest.mark.parametrize("side", [1, 2, 7, 13])
def test_pooling_matches_torch(side):
    x = torch.rand(2, 3, side, side + 1)
    assert_allclose(Pool(6)(x), torch.nn.functional.adaptive_avg_pool2d(x, 6), atol=1e-6)


def test_the_svms_graph_gives_scikit_learns_machines():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 1, 1, 5)).astype(np.float32)
    targets, batches = (rows[:, 0, 0, 0] > 0).astype(int), iter(np.arange(200).reshape(4, 50))
    sampler = SimpleNamespace(windows=1, draw=lambda *_: (rows[at := next(batches)], targets[at]))
    frontend = SimpleNamespace(shape=(1, 1, 5), views=1, images=lambda each: each)
    found = Graph(fit_svm(frontend, 2, rng, sampler)[1])(rows)
    flat = rows.reshape(200, 5)
    machine = SVC(C=10, gamma=1 / flat.var(axis=0, ddof=1).sum()).fit(flat, targets)
    assert_allclose(found[:, 1], machine.decision_function(flat), atol=5e-3)


def test_features_follow_their_definitions_and_only_levels_follow_gain():
    x = np.random.default_rng(0).laplace(size=2000).astype(np.float32)
    found = dict(zip(features.names(2000), 10 ** (features.features(x) / 20), strict=True))
    assert found["the RMS"] == pytest.approx(x.std(), rel=1e-4)
    assert found["the kurtosis"] == pytest.approx(stats.kurtosis(x, fisher=False), rel=1e-4)
    assert sum(v**2 for k, v in found.items() if "band" in k) == pytest.approx(1, rel=1e-4)
    change = features.features(1000 * x + 5) - features.features(x)
    assert_allclose(
        change, [60] * features.LEVELS + [0] * (len(change) - features.LEVELS), atol=0.01
    )
    assert np.isfinite(features.features(np.zeros(50, np.float32))).all()
