"""Figures of how assets change over their lives: wear, health, and the classes' probabilities."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from judder.data import Entry
from judder.data.series import in_order, lives
from judder.data.stages import Stages, wear_um
from judder.errors import DataError
from judder.evaluation.novelty import NoveltyEvaluation
from judder.evaluation.wear import WearEvaluation
from judder.io.strings import is_number, to_number
from judder.model import Card, Prediction
from judder.model.novelty import ANOMALOUS, NoveltyCard
from judder.model.prediction import UNKNOWN
from judder.model.wear import WearCard
from judder.report.figures import BLUE, ORANGE, data_url, short, styled

MOST_ASSETS = 24
_GREY = "#7a8490"
_DRAWN_CHANNELS = 4


@dataclass(frozen=True)
class Trend:
    """One asset's answers in order, or those of all the recordings that have no place in a life."""

    asset: str
    entries: list[Entry]
    answers: list[Any]  # the `Prediction` of the model's task

    @property
    def orders(self) -> list[str]:
        return [entry.cells.get("order", "") for entry in self.entries]

    @property
    def numbered(self) -> bool:
        return all(map(is_number, self.orders))

    @property
    def places(self) -> np.ndarray:
        ordinals = np.arange(len(self.entries)) + 1
        return np.array(list(map(to_number, self.orders))) if self.numbered else ordinals


def trends(entries: Sequence[Entry], answers: Sequence[Prediction | DataError]) -> list[Trend]:
    rows: dict[str, list[int]] = {}
    for life in lives(entries):
        answered = [index for index in life if isinstance(answers[index], Prediction)]
        rows.setdefault(entries[life[0]].asset, []).extend(answered)
    if unnamed := rows.get(""):  # each was judged alone, but they are still drawn by their order
        rows[""] = [unnamed[rank] for rank in in_order([entries[i] for i in unnamed])]
    return [
        Trend(asset, [entries[i] for i in each], [answers[i] for i in each])
        for asset, each in rows.items()
        if each
    ]


@styled()
def trend(card: Card, asset: Trend) -> str:
    channels = min(len(card.channels), _DRAWN_CHANNELS) if isinstance(card, NoveltyCard) else 0
    figure = Figure((9.6, 2.8 + 1.4 * channels), layout="constrained")
    ratios = [2] + [1.15] * channels
    grid = figure.subplots(1 + channels, sharex=True, squeeze=False, height_ratios=ratios)
    top, *maps = grid[:, 0]
    places, answers = asset.places, asset.answers
    if isinstance(card, WearCard):
        true = [wear_um(entry, card.stages.rule) for entry in asset.entries]
        _wear(top, places, true, [each.no_sensor_um for each in answers], answers, card.stages)
        top.set_ylabel("Flank wear (µm)")
    elif isinstance(card, NoveltyCard):
        _scores(top, places, answers)
        _changes(figure, maps, card, asset)
    else:
        for label in card.labels:
            shares = [100 * each.probabilities[label] for each in answers]
            top.plot(places, shares, ".-", lw=1, label=short(label).lstrip("_"))
        top.set(ylabel="Probability (%)", ylim=(-3, 103))
    if unknown := [p for p, each in zip(places, answers, strict=True) if each.label == UNKNOWN]:
        style: Any = {"transform": top.get_xaxis_transform(), "color": _GREY, "label": "Unknown"}
        top.plot(unknown, [0.03] * len(unknown), "x", **style)
    figure.legend(
        *top.get_legend_handles_labels(), loc="outside upper left", ncols=6, frameon=False
    )
    bottom = (maps or [top])[-1]
    bottom.set_xlabel("Order" if all(asset.orders) else "Recording")
    bottom.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    if all(asset.orders) and not asset.numbered:
        ticks = np.unique(np.linspace(0, len(places) - 1, 6).round().astype(int))
        bottom.set_xticks(ticks + 1, [short(asset.orders[tick], 19) for tick in ticks])
    return data_url(figure)


@styled()
def tools(result: WearEvaluation) -> str:
    """Each tool's measured and predicted wear. Cuts of no tool go in order of wear."""
    shown = list(result.by_tool.items())[:MOST_ASSETS]
    columns = min(len(shown), 4 if len(shown) > 6 else 3 - (len(shown) == 4))
    rows = -(-len(shown) // columns)
    figure = Figure((9.6, 0.9 + 2.1 * rows), layout="constrained")
    for index, (asset, cuts) in enumerate(shown, 1):
        axes = figure.add_subplot(rows, columns, index)
        places = np.array([cut.number for cut in cuts])
        if len(set(places)) < len(places):
            cuts, places = sorted(cuts, key=lambda cut: cut.true_um or 0), np.arange(len(cuts)) + 1
        true, baseline = [cut.true_um for cut in cuts], [cut.baseline_um for cut in cuts]
        _wear(axes, places, true, baseline, cuts, result.stages)
        axes.set_title(short(asset or "No tool named, in order of wear", 32), loc="left")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside upper left", ncols=5, frameon=False
    )
    figure.supxlabel("Cut", fontsize=9)
    figure.supylabel("Flank wear (µm)", fontsize=9)
    return data_url(figure)


@styled()
def scores(result: NoveltyEvaluation) -> str:
    """Every recording's anomaly score, in a row for each class."""
    figure = Figure((9.6, 1 + 0.4 * len(result.classes)), layout="constrained")
    axes, rng = figure.subplots(), np.random.default_rng(0)
    for row, label in enumerate(result.classes):
        own = [each for each in result.answers if each.true == label and each.anomaly_score]
        colours = [ORANGE if each.label == ANOMALOUS else BLUE for each in own]
        heights = row + rng.uniform(-0.25, 0.25, len(own))
        axes.scatter([each.anomaly_score or 0 for each in own], heights, 12, colours)
    axes.axvline(1, color=_GREY, lw=1, ls="--")
    axes.set_yticks(range(len(result.classes)), [short(label) for label in result.classes])
    axes.set(xscale="log", xlabel="Anomaly score (1 is the threshold)")
    axes.set_ylim(len(result.classes) - 0.5, -0.5)
    _plain_log(axes.xaxis)
    return data_url(figure)


def _wear(
    axes: Axes,
    places: np.ndarray,
    true: Sequence[float | None],
    baseline: Sequence[float | None],
    answers: Sequence[Any],
    stages: Stages,
) -> None:
    table = [(each.wear_um, *(each.wear_interval_um or (None, None))) for each in answers]
    found, low, high = np.array(table, float).T
    for number, limit in enumerate(stages.limits_um):
        axes.axhline(limit, color=_GREY, lw=0.6, ls=":", label=None if number else "Stage limits")
    known = ~np.isnan(found)
    band: Any = {
        "color": BLUE,
        "alpha": 0.18,
        "lw": 8 * (known.sum() == 1),
        "label": "90% interval",
    }
    axes.fill_between(places[known], low[known], high[known], **band)
    axes.plot(places[known], found[known], ".-", color=BLUE, lw=1.2, ms=3, label="Predicted")
    if any(each is not None for each in true):
        axes.plot(places, np.array(true, float), "o", color="#1c2430", ms=2.5, label="Measured")
    axes.plot(places, np.array(baseline, float), "--", color=ORANGE, lw=1, label="No sensors")
    axes.set_ylim(bottom=0)


def _scores(axes: Axes, places: np.ndarray, answers: Sequence[Any]) -> None:
    values = np.maximum(np.array([each.anomaly_score for each in answers], float), 0.05)
    alarms = np.array([each.label == ANOMALOUS for each in answers])
    axes.axhline(1, color=_GREY, lw=1, ls="--", label="Threshold")
    axes.plot(places, values, color=_GREY, lw=0.6)
    axes.plot(places[~alarms], values[~alarms], ".", color=BLUE, label="Healthy")
    axes.plot(places[alarms], values[alarms], ".", color=ORANGE, label="Anomalous")
    axes.set(yscale="log", ylabel="Anomaly score")
    _plain_log(axes.yaxis)


def _plain_log(axis: Any) -> None:
    """Ticks at 1, 2 and 5, since the styles draw no powers."""
    axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(NullFormatter())


def _changes(figure: Figure, panels: Sequence[Axes], card: NoveltyCard, asset: Trend) -> None:
    """Each band's change from healthy, for the channels that changed most."""
    bands = card.frontend.bands_hz
    gap = np.full((len(card.channels), len(bands)), np.nan)
    changes = np.array(
        [gap if each.change_db is None else each.change_db for each in asset.answers]
    )
    sizes = np.abs(np.nan_to_num(changes))
    most = max(float(np.quantile(sizes, 0.99)), 6)
    ticks = np.linspace(0, len(bands) - 1, 4).round().astype(int)
    places = asset.places
    half = np.ptp(places) / len(places) / 2 or 0.5  # so that a lone recording has a width
    columns = np.r_[places[0] - half, (places[1:] + places[:-1]) / 2, places[-1] + half]
    rows = np.arange(len(bands) + 1) - 0.5
    for axes, channel in zip(
        panels, sorted(np.argsort(-sizes.sum(axis=(0, 2)))[: len(panels)]), strict=True
    ):
        style: Any = {"cmap": "RdBu_r", "vmin": -most, "vmax": most, "rasterized": True}
        image = axes.pcolormesh(columns, rows, changes[:, channel].T, **style)
        axes.set_yticks(ticks, [f"{float(f'{np.mean(bands[tick]):.2g}'):g}" for tick in ticks])
        axes.set_title(short(card.channels[channel], 60), loc="left")
        axes.set_ylabel("Hz")
    figure.colorbar(image, ax=panels, label="Change from healthy (dB)", aspect=25, pad=0.01)
