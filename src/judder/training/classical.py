"""The SVM and the forest: fitted by scikit-learn in one go, and run as ONNX like any model."""

import math

import numpy as np
from numpy.typing import NDArray

from judder.model.card import Network
from judder.recording import Samples
from judder.training.sampler import Sampler
from judder.transforms import Frontend

Fitted = tuple[Network | None, bytes, bytes]  # with its ONNX graph and its weights

_MOST_IMAGES, _MOST_VALUES = 3000, 1 << 27  # the SVM's cost grows with the square of its images
_DRAW = 50
_TREES = 100
_SVM_C = 10.0
_FOREST = """
<ir_version: 9, opset_import: ["" : 20, "ai.onnx.ml" : 1]>
forest (float[N, {shape}] images) => (float[N, {classes}] logits) {{
    rows = Flatten (images)
    one = Constant <value = float {{{one}}}> ()
    padded = Add (votes, one)
    logits = Log (padded)
}}
"""


def _images(
    sampler: Sampler, frontend: Frontend, rng: np.random.Generator
) -> tuple[Samples, NDArray[np.int64]]:
    """Images and their classes: about three draws for each window, within limits of memory."""
    most = min(_MOST_IMAGES, _MOST_VALUES // math.prod(frontend.shape)) // frontend.views
    count = min(most, max(3 * sampler.windows, 4 * _DRAW))
    batches = [sampler.draw(_DRAW, rng) for _ in range(math.ceil(count / _DRAW))]
    images = np.concatenate([frontend.images(windows) for windows, _ in batches])
    return images, np.concatenate([classes for _, classes in batches]).repeat(frontend.views)


def fit_svm(frontend: Frontend, classes: int, rng: np.random.Generator, sampler: Sampler) -> Fitted:
    """One machine for each class against the rest, on one kernel matrix."""
    import torch
    from sklearn.svm import SVC

    from judder.nets.svm import rbf
    from judder.training.export import build, export

    images, targets = _images(sampler, frontend, rng)
    rows = torch.from_numpy(images).flatten(1)
    gamma = 1 / max(rows.var(0).sum().item(), 1e-6)
    kernel = rbf(rows, rows, gamma).double().numpy()
    weights, biases = np.zeros((classes, len(rows))), np.full(classes, -1.0)
    for index in np.unique(targets):
        machine = SVC(C=_SVM_C, kernel="precomputed").fit(kernel, targets == index)
        weights[index, machine.support_] = machine.dual_coef_[0]
        biases[index] = machine.intercept_[0]
    used = weights.any(axis=0)
    network = Network(kind="Svm", options={"vectors": int(used.sum()), "gamma": gamma})
    net = build(network, frontend, classes)
    fitted = {"vectors": rows.numpy()[used], "head.weight": weights[:, used], "head.bias": biases}
    net.load_state_dict({name: torch.as_tensor(value) for name, value in fitted.items()})
    return network, *export(net.eval(), images)


def fit_forest(
    frontend: Frontend, classes: int, rng: np.random.Generator, sampler: Sampler
) -> Fitted:
    """An ONNX graph whose logits are the logarithms of the trees' votes."""
    from onnx import parser
    from skl2onnx import to_onnx
    from sklearn.ensemble import RandomForestClassifier

    images, targets = _images(sampler, frontend, rng)
    seed = int(rng.integers(2**32))
    rows = images.reshape(len(images), -1)
    # A weightless row of each class keeps its column, should a rare one never have been drawn.
    forest = RandomForestClassifier(_TREES, min_samples_leaf=2, random_state=seed)
    forest.fit(
        np.concatenate([rows, rows[:1].repeat(classes, 0)]),
        np.append(targets, range(classes)),
        np.append(np.ones(len(rows)), np.zeros(classes)),
    )
    # Only the trees are taken. Any option, even to leave the rest out, makes this far slower.
    converted = to_onnx(forest, rows[:1])
    [trees] = [node for node in converted.graph.node if node.op_type == "TreeEnsembleClassifier"]
    trees.input[:], trees.output[:] = ["rows"], ["winners", "votes"]
    model = parser.parse_model(
        _FOREST.format(shape=", ".join(map(str, images.shape[1:])), classes=classes, one=1 / _TREES)
    )
    model.graph.node.insert(1, trees)
    return None, model.SerializeToString(), b""
