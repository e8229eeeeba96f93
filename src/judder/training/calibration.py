"""Temperature scaling (Guo et al., 2017): one number that makes probabilities honest."""

import numpy as np
from numpy.typing import ArrayLike

_TEMPERATURES = np.geomspace(0.25, 32, 141)  # steps of 3.5%, up to where all classes look alike


def fit_temperature(logits: ArrayLike, truth: ArrayLike, groups: ArrayLike | None = None) -> float:
    """What to divide held-out ``(count, classes)`` logits by, to best predict ``truth``.

    Rows of one group, such as an asset, are not independent, so each group weighs the same. A few
    groups that are all right do not prove certainty: as in Platt scaling, the targets allow for
    one more group that goes wrong.
    """
    scores, classes = np.asarray(logits, np.float64), np.asarray(truth)
    rows = np.arange(len(classes))
    _, member, sizes = np.unique(
        rows if groups is None else np.asarray(groups), return_inverse=True, return_counts=True
    )
    slack = 1 / (len(sizes) + 2)
    targets = np.full(scores.shape, slack / (scores.shape[1] - 1))
    targets[rows, classes] = 1 - slack
    targets /= sizes[member, None]

    def loss(temperature: float) -> float:
        scaled = scores / temperature
        return float((targets * (np.logaddexp.reduce(scaled, 1, keepdims=True) - scaled)).sum())

    return float(min(_TEMPERATURES, key=loss))
