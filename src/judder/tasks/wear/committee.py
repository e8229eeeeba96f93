"""Wear by a committee of small ridge regressions, weighted by their error on held-out tools.

A dozen tools cannot fix the hundred weights of one large model: it learns what sets those tools
apart. Each member here sees the inputs, and one measure of at most three channels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from judder.quality import Floats
from judder.tasks.wear.levels import FIRST, MEAN, NOW, PEAK
from judder.tasks.wear.table import CutTable, Indices
from judder.training.package import graph_of
from judder.transforms.bands import AC_RMS, TOTAL

# Wear shows in a level now, in its growth since the first cut, and in its peak, since wear never
# heals. How hard the cuts have been, at first or on average, sets how fast usage turns into wear.
_LOOKS = [(NOW,), (PEAK,), (NOW, FIRST), (PEAK, FIRST), (NOW, MEAN), (FIRST,), (MEAN,)]
_BEST_CHANNELS = 5  # that are tried in pairs and threes
_SHARPNESS = 8  # a member with 9% more error has half the weight
_GRAPH = """
wear (float[N, F] rows) => (float[N, 1] wear_um) {
    logs = Gemm (rows, slopes, intercepts)
    held = Min (logs, ceiling)
    answers = Exp (held)
    lacking = MatMul (rows, needs)
    zero = Constant <value_float = 0.0> ()
    able = Equal (lacking, zero)
    votes = Where (able, weights, zero)
    weighted = Mul (answers, votes)
    axis = Constant <value_ints = [1]> ()
    total = ReduceSum (weighted, axis)
    count = ReduceSum (votes, axis)
    mean = Div (total, count)
    wear_um = Sub (mean, offset)
}
"""


@dataclass(frozen=True)
class Member:
    columns: Indices
    channels: Sequence[int] = ()
    remembers: bool = False  # whether it needs earlier cuts
    penalty: float = 1.0


@dataclass(frozen=True)
class Fitted:
    member: Member
    coefficients: Floats  # the intercept, then one for each standardised column
    answers: Floats  # for each cut, with its group held out
    # For each group: the mean error on the others, each held out together with that group. So
    # weights that come from it owe nothing to the group that they are then tried on.
    errors: Floats


class Committee:
    """``answers`` and ``answers_alone`` are for held-out groups, with and without earlier cuts."""

    def __init__(self, table: CutTable, preset: str) -> None:
        self.table = table
        self._rows, self._centre, self._scale = table.standardised()
        self._by_group = [np.flatnonzero(table.groups == each) for each in np.unique(table.groups)]
        self.fitted = [self._fit(Member(table.input_columns))]
        {"committee": self._committee, "ridge": self._ridge, "no-sensor": self._no_sensor}[preset]()
        self.answers_alone = self._held_out(alone=True)
        self.answers = np.where(table.first, self.answers_alone, self._held_out(alone=False))

    def graph(self) -> bytes:
        table, count = self.table, len(self.fitted)
        slopes, needs = np.zeros((2, table.rows.shape[1], count))
        for index, each in enumerate(self.fitted):
            slopes[each.member.columns, index] = each.coefficients[1:]
            needs[[1 + channel for channel in each.member.channels], index] = 1
            needs[0, index] = each.member.remembers
        slopes /= self._scale[:, None]
        errors = np.array([np.abs(each.answers - table.wear_um).mean() for each in self.fitted])
        constants = {
            "slopes": slopes,
            "intercepts": [each.coefficients[0] for each in self.fitted] - self._centre @ slopes,
            "ceiling": table.ceiling,
            "needs": needs,
            "weights": _weights(errors),
            "offset": table.offset_um,
        }
        return graph_of(_GRAPH, constants)

    def last_line(self) -> list[float]:
        """The last member's intercept, and its slopes on the columns as they come."""
        columns, coefficients = self.fitted[-1].member.columns, self.fitted[-1].coefficients
        slopes = coefficients[1:] / self._scale[columns]
        return [coefficients[0] - self._centre[columns] @ slopes, *slopes]

    def _no_sensor(self) -> None:
        table = self.table
        if len(table.count_columns):
            columns = np.append(table.input_columns, table.count_columns)
            self.fitted.append(self._fit(Member(columns, remembers=True)))

    def _ridge(self) -> None:
        """All the levels at once. Each channel also stands by, for when another has failed."""
        _, channels, measures = map(range, self.table.level_columns.shape)
        for look in [(NOW,), (NOW, FIRST)]:
            self.fitted += [self._on(look, channels, measures, each) for each in (3, 30)]
        self.fitted += [self._on((NOW,), [each], measures, 3) for each in channels]

    def _committee(self) -> None:
        _, channels, measures = map(range, self.table.level_columns.shape)
        singles = [
            [self._on(look, [channel], [measure]) for look in _LOOKS for measure in measures]
            for channel in channels
        ]
        self.fitted += [each for of_channel in singles for each in of_channel]
        best = sorted(channels, key=lambda c: min(each.errors.mean() for each in singles[c]))
        self.fitted += [
            self._on(look, subset, [measure])
            for size in (2, 3)
            for subset in combinations(best[:_BEST_CHANNELS], size)
            for look in _LOOKS
            for measure in (TOTAL, AC_RMS)
        ]

    def _on(
        self,
        look: Sequence[int],
        channels: Sequence[int],
        measures: Sequence[int],
        penalty: float = 1,
    ) -> Fitted:
        levels = self.table.level_columns[np.ix_(look, channels, measures)]
        columns = np.append(self.table.input_columns, levels)
        return self._fit(Member(columns, channels, tuple(look) != (NOW,), penalty))

    def _fit(self, member: Member) -> Fitted:
        """A group, or a pair, is left out by taking its share from the normal equations."""
        table, count = self.table, len(self._by_group)
        design = np.column_stack([np.ones(len(self._rows)), self._rows[:, member.columns]])
        both = np.column_stack([design, np.log(table.wear_um + table.offset_um)])
        shares = np.array([design[each].T @ both[each] for each in self._by_group])
        whole = shares.sum(axis=0)
        whole[1:, 1:-1] += member.penalty * np.eye(len(member.columns))
        first, second = np.triu_indices(count)
        # Of two groups, both cannot be left out; then the one that is scored is.
        apart = ((first != second) & (count > 2))[:, None, None]
        systems = np.concatenate([whole - shares[first] - apart * shares[second], whole[None]])
        solved = np.linalg.solve(systems[..., :-1], systems[..., -1:])[..., 0]
        without = np.empty((count, count, design.shape[1]))
        without[first, second] = without[second, first] = solved[:-1]
        if count == 2:
            without[1, 0] = without[1, 1]

        answers, errors = np.empty(len(design)), np.zeros(count)
        for group, cuts in enumerate(self._by_group):
            found = np.exp(np.minimum(without[group] @ design[cuts].T, table.ceiling))
            found -= table.offset_um
            answers[cuts] = found[group]
            errors += np.abs(found - table.wear_um[cuts]).sum(axis=1) * (np.arange(count) != group)
        others = len(design) - np.array(list(map(len, self._by_group)))
        return Fitted(member, solved[-1], answers, errors / others)

    def _held_out(self, *, alone: bool) -> Floats:
        """As the graph would answer, had each cut's group never been seen."""
        able = [each for each in self.fitted if not (alone and each.member.remembers)]
        weights = _weights(np.array([each.errors for each in able]))
        groups = np.unique(self.table.groups, return_inverse=True)[1]
        total, votes = np.zeros((2, len(groups)))
        for each, weight in zip(able, weights, strict=True):
            sound = ~self.table.rows[:, [1 + c for c in each.member.channels]].any(axis=1)
            total += weight[groups] * sound * each.answers
            votes += weight[groups] * sound
        return np.asarray(np.maximum(total / votes, 0))


def _weights(errors: Floats) -> Floats:
    ratios = (errors.min(axis=0) + 1e-9) / (errors + 1e-9)
    return np.asarray(np.maximum(ratios**_SHARPNESS, 1e-30))
