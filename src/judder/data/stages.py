"""Wear stages from measured flank wear: by given limits, or by EM as the P2ViT paper does."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, cast, get_args

import numpy as np

from judder.data.dataset import Dataset
from judder.data.entry import Entry
from judder.errors import DataError, UsageError, listing, require
from judder.schema import Schema

Rule = Literal["mean", "worst"]
Limits = str | Sequence[float]  # as text: "em", or "200,450"

LEAST_WEAR_UM = 3
TOO_LITTLE = "too little to measure in µm. Multiply figures in millimetres by 1000."

_NAMES = {1: ("normal", "severe"), 2: ("initial", "normal", "severe")}


class Stages(Schema):
    """A stage runs from its limit, inclusive, to the next. ``rule`` combines the flutes' wear."""

    limits_um: tuple[float, ...]
    rule: Rule
    labels: tuple[str, ...] = ()  # the user's own names for them

    @property
    def names(self) -> tuple[str, ...]:
        count = len(self.limits_um)
        numbered = tuple(f"stage {number}" for number in range(1, count + 2))
        return self.labels or _NAMES.get(count) or numbered

    def of(self, wear_um: float) -> str:
        return self.names[bisect_right(self.limits_um, wear_um)]

    def describe(self) -> str:
        later = zip(self.names[1:], self.limits_um, strict=True)
        return (
            f"Wear stages, by the {self.rule} flute: {self.names[0]}, then "
            f"{listing(f'{name} from {limit:g} µm' for name, limit in later)}."
        )

    def label(self, dataset: Dataset) -> Dataset:
        """The data set with each measured cut's stage as its label, and no label on the others."""
        wear = (entry.metadata.measured_wear_um(self.rule) for entry in dataset)
        labels = ("" if each is None else self.of(each) for each in wear)
        return Dataset(e.given(label=label) for e, label in zip(dataset, labels, strict=True))


def measured(dataset: Dataset, rule: str = "mean") -> list[tuple[Entry, float]]:
    """The cuts whose wear was measured, each with that wear."""
    return [(e, um) for e in dataset if (um := e.metadata.measured_wear_um(rule)) is not None]


def find_stages(dataset: Dataset, limits: Limits, rule: str = "mean") -> Stages:
    if rule not in get_args(Rule):
        raise UsageError(f"wear_rule must be mean or worst, not {rule!r}.")
    wear = [value for _, value in measured(dataset, rule)]
    if not wear:
        raise DataError("Stages need measured wear: a wear_um column, or flute_1, flute_2, ...")
    if isinstance(limits, str):
        limits = _em_limits(wear) if limits.lower() == "em" else _listed(limits)
    if not len(limits) or not all(low < high for low, high in pairwise([0, *limits, np.inf])):
        raise UsageError(f"Wear limits must be positive and rising, not {listing(limits)}.")
    if max(limits) < LEAST_WEAR_UM <= max(wear):
        raise UsageError(f"The stages' limits, {listing(limits)}, are {TOO_LITTLE}")
    return Stages(limits_um=tuple(limits), rule=cast("Rule", rule))


def _listed(text: str) -> list[float]:
    try:
        return [float(limit) for limit in text.split(",")]
    except ValueError:
        raise UsageError(f"--stages takes em, or limits such as 200,450; not {text!r}.") from None


def labelled_stages(dataset: Dataset, rule: str) -> Stages | None:
    """The stages that a manifest's labels are, if each label has a range of wear to itself."""
    wear = defaultdict(list)
    for entry, value in measured(dataset, rule):
        if entry.label:
            wear[entry.label].append(value)
    labels = sorted(wear, key=lambda label: min(wear[label]))
    if len(labels) < 2 or any(max(wear[a]) >= min(wear[b]) for a, b in pairwise(labels)):
        return None
    limits = tuple(min(wear[label]) for label in labels[1:])
    return Stages(limits_um=limits, rule=cast("Rule", rule), labels=tuple(labels))


def _em_limits(wear: Sequence[float]) -> list[float]:
    """Fit three Gaussians, and put a limit where each gives way to the next.

    Labelling by the likeliest component would not do: a wide one wins on both sides of a narrow
    one, which gives stages out of order.
    """
    require("learn", "Finding stages by EM")
    from sklearn.mixture import GaussianMixture

    if len(set(wear)) < 6:
        raise DataError("EM needs at least 6 different wear values. Give limits: --stages 200,450")
    values = np.array(wear)[:, None]
    mixture = GaussianMixture(3, n_init=5, random_state=0).fit(values)
    limits = []
    for lower, upper in pairwise(np.argsort(mixture.means_[:, 0])):
        between = np.linspace(mixture.means_[lower, 0], mixture.means_[upper, 0], 1002)[1:-1]
        spreads = np.sqrt(mixture.covariances_[[lower, upper], 0, 0])
        distances = (between[:, None] - mixture.means_[[lower, upper], 0]) / spreads
        density = np.log(mixture.weights_[[lower, upper]] / spreads) - distances**2 / 2
        crossing = min(int((density[:, 0] > density[:, 1]).sum()), len(between) - 1)
        limits.append(float(f"{between[crossing]:.4g}"))
    return limits
