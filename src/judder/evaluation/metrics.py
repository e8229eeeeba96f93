"""Scores from a confusion matrix, and intervals over assets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.int64]

_DRAWS = 4000  # of the bootstrap, which puts each end of an interval within about a point


@dataclass(frozen=True)
class ClassScores:
    """Eqs. 16 to 19 of the P2ViT paper; specificity is TN / (TN + FP). 0 / 0 counts as 0."""

    precision: float
    recall: float
    specificity: float
    f1: float
    support: int


@dataclass(frozen=True)
class Scores:
    count: int
    accuracy: float
    interval: tuple[float, float]  # 95%, over assets
    chance: float  # the accuracy of always answering the commonest class
    macro: ClassScores  # the mean over the classes that occur; its recall is balanced accuracy
    classes: dict[str, ClassScores]
    confusion: list[list[int]]  # rows are true classes and columns are answers


def scores(by_asset: Sequence[Counts], labels: Sequence[str]) -> Scores:
    """From one confusion matrix for each asset."""
    confusion = np.sum(by_asset, axis=0)
    total, hits = int(confusion.sum()), np.diag(confusion)
    support, answered = confusion.sum(axis=1), confusion.sum(axis=0)
    table = np.array(
        [
            hits / np.maximum(answered, 1),
            hits / np.maximum(support, 1),
            (total - support - answered + hits) / np.maximum(total - support, 1),
            2 * hits / np.maximum(support + answered, 1),
        ]
    )

    def row(values: NDArray[np.float64], count: int) -> ClassScores:
        precision, recall, specificity, f1 = values.tolist()
        return ClassScores(precision, recall, specificity, f1, count)

    return Scores(
        count=total,
        accuracy=float(hits.sum() / total),
        interval=interval([int(np.trace(m)) for m in by_asset], [int(m.sum()) for m in by_asset]),
        chance=float(support.max() / total),
        macro=row(table[:, support > 0].mean(axis=1), total),
        classes={label: row(table[:, n], int(support[n])) for n, label in enumerate(labels)},
        confusion=confusion.tolist(),
    )


def interval(right: Sequence[int], totals: Sequence[int]) -> tuple[float, float]:
    """A 95% interval for accuracy, by a Bayesian bootstrap (Rubin, 1981) of whole assets.

    Half an asset that is all right and half an asset that is all wrong are added, so that a
    perfect score on a few assets keeps a wide interval. When every asset is all right or all
    wrong, this is Jeffreys' interval for that many trials.
    """
    usual = float(np.mean(totals))
    kinds, counts = np.unique(np.array([right, totals]).T, axis=0, return_counts=True)
    kinds = np.vstack([kinds, [[usual, usual], [0, usual]]])
    weights = np.random.default_rng(0).gamma([*counts, 0.5, 0.5], size=(_DRAWS, len(kinds)))
    hits, tries = (weights @ kinds).T
    low, high = np.quantile(hits / tries, [0.025, 0.975]).tolist()
    accuracy = sum(right) / sum(totals)
    return min(low, accuracy), max(high, accuracy)
