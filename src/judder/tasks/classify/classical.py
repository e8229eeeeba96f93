"""The SVM and the forest: fitted by scikit-learn in one go, and run as ONNX like any model."""

import math

import numpy as np
from numpy.typing import NDArray

from judder.errors import listing
from judder.recording import Samples
from judder.tasks.classify.card import Architecture
from judder.tasks.classify.sampler import Sampler
from judder.training.package import graph_of
from judder.transforms import Frontend

Fitted = tuple[Architecture | None, bytes]  # with its ONNX graph

_MOST_IMAGES, _MOST_VALUES = 3000, 1 << 27  # the SVM's cost grows with the square of its images
_DRAW = 50  # windows at a time
_TREES = 100  # scikit-learn's default
_SVM_C = 10.0  # a harder margin than the default, since classes of windows seldom overlap
# ``rest`` is the part of -gamma |x - v|² that each support vector v has by itself.
_SVM = """
svm (float[N, {shape}] images) => (float[N, {classes}] logits) {{
    rows = Flatten (images)
    axis = Constant <value_ints = [1]> ()
    squares = ReduceSumSquare (rows, axis)
    own = Mul (squares, gamma)
    crossed = Gemm <transB = 1> (rows, vectors, rest)
    exponents = Sub (crossed, own)
    kernel = Exp (exponents)
    logits = Gemm <transB = 1> (kernel, weights, biases)
}}
"""
_FOREST = """
forest (float[N, {shape}] images) => (float[N, {classes}] logits) {{
    rows = Flatten (images)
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
    """An RBF machine for each class against the rest, on one kernel matrix."""
    from sklearn.metrics.pairwise import rbf_kernel
    from sklearn.svm import SVC

    images, targets = _images(sampler, frontend, rng)
    rows = images.reshape(len(images), -1)
    gamma = 1 / max(float(rows.var(axis=0, ddof=1).sum()), 1e-6)
    kernel = rbf_kernel(rows, gamma=gamma)
    weights, biases = np.zeros((classes, len(rows))), np.full(classes, -1.0)
    for index in np.unique(targets):
        machine = SVC(C=_SVM_C, kernel="precomputed").fit(kernel, targets == index)
        weights[index, machine.support_] = machine.dual_coef_[0]
        biases[index] = machine.intercept_[0]
    used = weights.any(axis=0)
    constants = {"vectors": 2 * gamma * rows[used], "rest": -gamma * (rows[used] ** 2).sum(axis=1)}
    constants |= {"gamma": gamma, "weights": weights[:, used], "biases": biases}
    text = _SVM.format(shape=listing(frontend.shape), classes=classes)
    return Architecture(kind="Svm", options={"vectors": int(used.sum())}), graph_of(text, constants)


def fit_forest(
    frontend: Frontend, classes: int, rng: np.random.Generator, sampler: Sampler
) -> Fitted:
    """An ONNX graph whose logits are the logarithms of the trees' votes."""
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
    text = _FOREST.format(shape=listing(frontend.shape), classes=classes)
    return None, graph_of(text, {"one": 1 / _TREES}, trees)
