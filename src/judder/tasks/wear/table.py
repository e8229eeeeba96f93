"""The cuts that a wear model learns from, as one table."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from judder.data.corpus import Item
from judder.data.findings import linked
from judder.data.series import lives
from judder.data.stages import LEAST_WEAR_UM, TOO_LITTLE
from judder.errors import DataError
from judder.quality import Floats
from judder.tasks.wear.card import LOUD_DB, QUIET_DB, Life, Range, ceiling, row
from judder.tasks.wear.inputs import Input, terms
from judder.tasks.wear.levels import VIEWS, ToolHistory
from judder.transforms.bands import AC_RMS, TOTAL

Indices = NDArray[np.intp]

LEAST_CUTS = 6  # so that each of the segments that are held out has one
MAX_TERMS = 100  # more than any set of tools could fix
_MOST_GROUPS = 16  # the committee holds out every pair of them, so its cost grows with the square
_SEGMENTS = 5  # of wear, which are held out where there is only one tool
_LIFE_STEPS = 12  # enough for run-in, steady wear and runaway to have their own pace
_MOST_CODES = 5  # different numbers that a column of text may hold, such as grades of steel


@dataclass(frozen=True)
class CutTable:
    """A `row` for each measured cut. Unmeasured cuts count only through the later ones' history."""

    items: list[Item]
    rows: Floats  # NaN for a channel that was not sound
    wear_um: Floats
    first: NDArray[np.bool_]  # whether a cut has no earlier ones
    groups: Indices  # what is held out together: tools, if there are several
    held_out: str
    inputs: list[Input]
    range: Range
    life: Life | None
    new_um: float
    left_out: list[str]  # the files that hold no cut
    # Of the rows:
    input_columns: Indices
    count_columns: Indices
    level_columns: Indices  # (views, channels, measures)

    @property
    def offset_um(self) -> float:
        """Models work on log(wear + offset): errors grow with wear, but do not vanish with it."""
        return 0.4 * float(self.wear_um.mean())

    @property
    def ceiling(self) -> float:
        return ceiling(float(self.wear_um.max()), self.offset_um)

    def standardised(self) -> tuple[Floats, Floats, Floats]:
        """The rows with no gaps, and the centre and scale that were taken out of each column."""
        rows = np.ma.masked_invalid(self.rows)
        centre, scale = rows.mean(axis=0).filled(0), rows.std(axis=0).filled(0)
        scale[scale < 1e-6] = np.inf
        return np.nan_to_num((self.rows - centre) / scale), centre, scale


def tabulate(levels: Mapping[Item, Floats], columns: Sequence[str], rule: str) -> CutTable:
    """From each cut's steady levels."""
    items = list(levels)
    wear = {i: um for i in items if (um := i.entry.metadata.measured_wear_um(rule)) is not None}
    _require_enough(list(wear.values()))
    inputs = [_input(column, wear) for column in columns]
    usual = _range(levels, wear, [each.column for each in inputs if each.kind != "usage"])
    shape = levels[items[0]].shape
    kept, rows, counts, left_out, curves = [], [], [], [], []
    for life in lives([item.entry for item in items]):
        history, curve = ToolHistory.new(shape), []
        for item in (items[index] for index in life):
            sound, outside_db = usual.check(levels[item], item.profile)
            if outside_db or not item.profile.trusted.any():
                left_out.append(item.entry.name)
                continue
            cuts, history = history.cuts, history.after(levels[item], sound)
            if item in wear:
                input_terms = terms(inputs, item.entry.metadata, item.entry.name, cuts)
                views = np.where(sound[:, None], history.views, np.nan)
                rows.append(row(False, sound, input_terms, views))
                kept.append(item)
                counts.append(cuts)
                curve.append((cuts, wear[item]))
        curves += [np.array(curve).T] * (len(curve) > 1)
    measured = np.array([wear[item] for item in kept])
    _require_enough(measured.tolist())
    if sum(map(len, input_terms)) > MAX_TERMS:
        raise DataError(
            f"The inputs make {sum(map(len, input_terms))} terms, and the limit is {MAX_TERMS}. "
            "Name fewer, and none that has a different text for most rows."
        )
    new_um = -1.0  # with no tool seen from new, no first cut can be a reference
    if curves:
        new_um = float(np.quantile([each[1, 0] for each in curves], 0.75) + 0.1 * measured.mean())
    sizes = [1 + shape[0], *map(len, input_terms)]
    _, of_inputs, of_counts, of_levels = np.split(np.arange(len(rows[0])), np.cumsum(sizes))
    return CutTable(
        kept,
        np.array(rows),
        measured,
        np.array(counts) == 0,
        *_groups(kept, measured),
        inputs,
        usual,
        _life(curves),
        new_um,
        left_out,
        of_inputs,
        of_counts,
        of_levels.reshape(len(VIEWS), *shape),
    )


def tools(items: Sequence[Item], column: str = "asset") -> Indices:
    """A number for each cut, shared by those with one value in a column, or with one signal."""
    keys = [(item.entry.metadata[column], item.origin) for item in items]
    return np.unique(linked(keys), return_inverse=True)[1]


def _groups(items: Sequence[Item], wear: Floats) -> tuple[Indices, str]:
    found = tools(items)
    if count := found.max():
        return found % _MOST_GROUPS, f"{count + 1} held-out tools"
    segments = wear.argsort(kind="stable").argsort() * _SEGMENTS // len(wear)
    return segments, "held-out ranges of wear, with no second tool to show how tools differ"


def _require_enough(wear: Sequence[float]) -> None:
    if len(wear) < LEAST_CUTS or len(set(wear)) < 2:
        raise DataError(
            f"Learning wear takes at least {LEAST_CUTS} usable cuts with measured wear that "
            f"varies; there are {len(wear)}. Fill in the wear_um column for more of them."
        )
    if max(wear) < LEAST_WEAR_UM:
        raise DataError(f"The most wear is {max(wear):g}, which is {TOO_LITTLE}")


def _input(column: str, wear: Mapping[Item, float]) -> Input:
    cells = [item.entry.metadata[column] for item in wear]
    words = [item for item, cell in zip(wear, cells, strict=True) if cell.number is None]
    if words and len({cell.number for cell in cells} - {None}) > _MOST_CODES:
        raise DataError(
            f"{words[0].entry.name}: {column} is {words[0].entry.metadata[column].text!r}, amid "
            "numbers. Correct it, or empty the cell to leave that cut out."
        )
    if words:
        values = tuple({c: c.text for c in sorted(cells, key=lambda cell: cell.text)}.values())
        plain = Input(column=column, kind="text", values=values)
    else:
        numbers = np.array([cell.number for cell in cells], float)
        by_tool = tools(list(wear))
        # Usage is what rises with wear within each tool, as a condition has no reason to.
        own, worn = (_centred(each, by_tool) for each in (numbers, np.array([*wear.values()])))
        rises = own @ worn > 0.4 * np.linalg.norm(own) * np.linalg.norm(worn)
        usage = rises and numbers.min() >= 0 and len(set(numbers)) > 3 and own.std() > 1e-9
        span = (numbers.min(), numbers.max())
        plain = Input(column=column, kind="usage" if usage else "number", span=span)
        if usage:
            return plain.model_copy(update={"scale": (float(np.sqrt(numbers.max())),)})
    read = np.array([plain.read(item.entry.metadata, item.entry.name) for item in wear])
    scale = np.where(np.ptp(read, axis=0) > 0, read.std(axis=0), 1)
    fitted = {"centre": tuple(read.mean(axis=0).tolist()), "scale": tuple(scale.tolist())}
    return plain.model_copy(update=fitted)


def _centred(values: Floats, groups: Indices) -> Floats:
    return np.asarray(values - (np.bincount(groups, values) / np.bincount(groups))[groups])


def _range(
    levels: Mapping[Item, Floats], wear: Mapping[Item, float], conditions: Sequence[str]
) -> Range:
    """The levels of real cuts. Those of air cuts and corrupt files lie beyond an empty gap.

    What is usual for a tool, a set of conditions, the newest cuts or the most worn is real.
    """
    kinds: defaultdict[Hashable, list[Item]] = defaultdict(list)
    for item in wear:
        kinds[item.entry.asset].append(item)
    by_wear, count = sorted(wear, key=wear.__getitem__), len(kinds)
    for item in wear:
        kinds[tuple(item.entry.metadata[column] for column in conditions)].append(item)
    sets = [each for each in kinds.values() if len(each) >= 3] + [by_wear[:count], by_wear[-count:]]
    broad = {item: levels[item][:, [TOTAL, AC_RMS]] for item in wear}
    anchors = [np.median([broad[item] for item in each], axis=0) for each in sets]
    low, high = np.min(anchors, axis=0), np.max(anchors, axis=0)
    ranked = np.sort(list(broad.values()), axis=0)
    for quieter, louder in zip(ranked[::-1], ranked, strict=True):
        low = np.where(quieter >= low - QUIET_DB, np.minimum(low, quieter), low)
        high = np.where(louder <= high + LOUD_DB, np.maximum(high, louder), high)
    return Range(low_db=low.round(2).tolist(), high_db=high.round(2).tolist())


def _life(curves: Sequence[Floats]) -> Life | None:
    """From each tool's cut numbers and wear: the cuts that they spent in each step of wear."""
    if not curves:
        return None
    edges = np.linspace(0, max(wear.max() for _, wear in curves), _LIFE_STEPS + 1)
    spent, covered = np.zeros((2, _LIFE_STEPS))
    for cuts, wear in curves:
        rising = np.maximum.accumulate(wear) + 1e-6 * cuts
        spent += np.diff(np.interp(edges, rising, cuts))
        covered += np.diff(np.clip(edges, wear[0], wear.max()))
    if not len(seen := np.flatnonzero(covered)):
        return None
    pace = np.interp(np.arange(_LIFE_STEPS + 1), seen, spent[seen] / covered[seen])
    edges = np.append(edges, 10 * edges[-1])  # past the data, at the last pace
    return Life(wear_um=edges.tolist(), cuts=[0, *np.cumsum(pace * np.diff(edges)).tolist()])
