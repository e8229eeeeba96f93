"""How assets change over their lives. Each task draws its own answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from judder.assessment import UNKNOWN, Assessment
from judder.cells import Cell
from judder.data import Entry
from judder.data.series import in_order, lives, place_of
from judder.errors import DataError
from judder.model import Card
from judder.registry import task_module, task_of
from judder.report.figures import GREY, data_url, short, styled

MOST_ASSETS = 24


@dataclass(frozen=True)
class Trend:
    """One asset's answers in order, or those of all the recordings that have no place in a life."""

    asset: str
    entries: list[Entry]
    answers: list[Any]  # the `Assessment` of the model's task

    @property
    def orders(self) -> list[Cell]:
        return list(map(place_of, self.entries))

    @property
    def numbered(self) -> bool:
        return all(each.number is not None and not each.value for each in self.orders)

    @property
    def places(self) -> np.ndarray:
        ordinals = np.arange(len(self.entries)) + 1
        return np.array([each.number for each in self.orders]) if self.numbered else ordinals


def trends(entries: Sequence[Entry], answers: Sequence[Assessment | DataError]) -> list[Trend]:
    rows: dict[str, list[int]] = {}
    for life in lives(entries):
        answered = [index for index in life if isinstance(answers[index], Assessment)]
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
    """Its task draws the panels, and the first of them has the answers."""
    figure, places, answers = Figure((9.6, 2.8), layout="constrained"), asset.places, asset.answers
    top, *maps = task_module(task_of(card), "figures").draw_trend(figure, card, asset)
    if unknown := [p for p, each in zip(places, answers, strict=True) if each.label == UNKNOWN]:
        style: Any = {"transform": top.get_xaxis_transform(), "color": GREY, "label": "Unknown"}
        top.plot(unknown, [0.03] * len(unknown), "x", **style)
    figure.legend(
        *top.get_legend_handles_labels(), loc="outside upper left", ncols=6, frameon=False
    )
    bottom = (maps or [top])[-1]
    bottom.set_xlabel("Order" if all(asset.orders) else "Recording")
    bottom.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    if all(asset.orders) and not asset.numbered:
        ticks = np.unique(np.linspace(0, len(places) - 1, 6).round().astype(int))
        bottom.set_xticks(ticks + 1, [short(asset.orders[tick].text, 19) for tick in ticks])
    return data_url(figure)


def draw_probabilities(figure: Figure, card: Card, asset: Trend) -> list[Axes]:
    axes = figure.add_subplot(ylabel="Probability (%)", ylim=(-3, 103))
    for label in card.labels:
        shares = [100 * each.probabilities[label] for each in asset.answers]
        axes.plot(asset.places, shares, ".-", lw=1, label=short(label).lstrip("_"))
    return [axes]
